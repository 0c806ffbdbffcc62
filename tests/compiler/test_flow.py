from tests.compiler.reading import body_of, edges, expressions, nodes, short

TOOLS = """
    tool T
        gives Int
    tool Pay
        takes cents as Int, note as Text
        gives Int
"""
SIZE = "enum Size\n    small\n    medium\n    large\n"


def test_open_ends_of_a_loop_body_go_back_to_the_loop():
    air = body_of(
        """
        for flag in flags
            while flag
                if flag
                    T
        give 1
        """,
        takes="flags as List of Boolean",
        clauses="uses T",
        declarations=TOOLS,
    )
    assert nodes(air)[:2] == ["loop [value:flags, value:flag] loop_has_next:value:flags", "loop value:flag"]
    assert edges(air) == [
        *("3>4 true", "2>3 loop_next", "4>2 loop_next", "3>2 false"),
        *("1>2 loop_next", "2>1 loop_exit", "1>5 loop_exit"),
    ]


def test_a_chain_without_else_leaves_its_last_branch_open():
    air = body_of(
        """
        if a
            bind x as Int = 1
        else if present b as y
            bind z as Int = y
        give 0
        """,
        takes="a as Boolean, b as Optional of Int",
    )
    assert nodes(air)[2:4] == ["branch e1", "bind [e2] y"]
    assert expressions(air) == ["optional_present [value:b] Boolean", "optional_value [value:b] Int"]
    assert edges(air) == [
        "1>2 true",
        "4>5 next",
        "3>4 true",
        "1>3 false",
        "2>6 next",
        "5>6 next",
        "3>6 false",
    ]


def test_a_match_binds_its_subject_and_never_tests_the_last_case():
    air = body_of(
        """
        bind n as Int = 0
        match size
            case Size.large
                give 3
            case Size.small
                bind a as Int = 1
            case Size.medium
                bind b as Int = 2
        give n
        """,
        takes="size as Size",
        declarations=SIZE,
    )
    assert nodes(air)[1:3] == ["bind [value:size] match:temporary:1", "branch e2"]
    assert expressions(air)[2:] == [
        "enum_value small type:Size",
        "binary_op equal [value:match:temporary:1, e3] Boolean",
    ]
    assert edges(air) == [
        *("3>4 true", "5>6 true", "5>7 false", "3>5 false"),
        *("2>3 next", "1>2 next", "6>8 next", "7>8 next"),
    ]


def test_a_match_of_one_case_has_no_branch():
    air = body_of(
        "match one\n    case One.only\n        give 1", takes="one as One", declarations="enum One\n    only"
    )
    assert (edges(air), expressions(air)) == (["1>2 next"], [])


def test_a_match_of_thousands_of_cases_needs_no_recursion():
    members = [f"m{n}" for n in range(2000)]
    cases = "".join(f"    case Big.{member}\n        give 1\n" for member in members)
    air = body_of(
        f"match big\n{cases}", takes="big as Big", declarations="\n    ".join(["enum Big", *members])
    )
    assert edges(air)[-2:] == ["2>4 false", "1>2 next"]


def test_arguments_follow_the_callee_and_a_bare_call_has_none():
    air = body_of(
        """
        Pay
            into paid
            with note as "a" ++ "b"
            with cents as 1 + 2
        Pay
        """,
        clauses="uses Pay",
        declarations=TOOLS,
    )
    assert nodes(air) == ["call_tool tool:Pay [e1, e2] paid", "call_tool tool:Pay"]
    assert expressions(air)[0] == "binary_op add [int:1, int:2] Int"


def test_parallel_lowers_its_collection_first():
    air = body_of(
        """
        parallel Pay
            with note as "x"
            with cents as n * 2
            max_items 9
            into paid
            each n in [1]
            max_concurrency 3
        give sum(paid)
        """,
        clauses="uses Pay",
        declarations=TOOLS,
    )
    assert nodes(air)[0] == "parallel_call tool:Pay [e2, string:x] paid e1 value:n 3 9"


def test_an_approval_takes_expired_before_rejected():
    air = body_of("""
        human.review
            with timeout_ms as (5)
            with role as "lead"
            with context as 1 + 1
            into seen
            on rejected
                give 1
            on expired
                stop
        ask
            with prompt as "How many?"
            into answer
    """)
    graph = air["execution_graphs"][0]
    approval, *_, question = graph["nodes"]
    assert [node["kind"] for node in graph["nodes"][1:3]] == ["stop", "give"]
    assert edges(air) == ["1>2 expired", "1>3 rejected", "1>4 next"]
    assert approval["approval_ref"] == f"approval:{graph['id']}:{approval['id']}"
    assert (approval["approval_mode"], short(approval["context_refs"])) == ("agent_review", "['e1']")
    assert list(approval["approval_policy"].items()) == [
        ("role", "lead"),
        ("timeout_ms_ref", "literal:int:5"),
    ]
    assert question["interaction_ref"] == f"interaction:{graph['id']}:{question['id']}"


def test_an_approval_with_no_policy_has_no_such_key():
    air = body_of("human.approve\n    with context as 1\n    into seen")
    assert "approval_policy" not in air["execution_graphs"][0]["nodes"][0]


def test_a_handler_hangs_off_the_first_call_wherever_it_is_written():
    air = body_of(
        "if true\n    T\nT",
        clauses="uses T\non failure handler\n    stop\n    fallback T",
        declarations=TOOLS,
    )
    graph = air["execution_graphs"][0]
    assert edges(air)[-3:] == ["2>4 failure", "2>5 failure", "2>5 fallback"]
    points = [f"{point['anchor_kind']} {short(point['node_id'])}" for point in air["trace_points"][5:]]
    assert points == ["completion 4", "failure 2", "fallback 5"]
    assert short(graph["nodes"][1]["trace_point_refs"]) == "['4', '7']"
    assert [(path["mode"], path["failure_family"]) for path in graph["failure_paths"]] == [
        ("stop", "handler"),
        ("fallback", "handler"),
    ]
    assert air["definitions"]["skills"][0]["failure_path_refs"] == graph["failure_path_refs"]


def test_a_handler_with_no_call_leaves_nothing():
    air = body_of("give 1", clauses="on failure business\n    fallback Ghost")
    assert (nodes(air), "failure_paths" in air["execution_graphs"][0]) == (["give [int:1]"], False)
