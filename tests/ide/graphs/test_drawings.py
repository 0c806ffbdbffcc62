import json
from textwrap import dedent, indent

from tests.editors.vscode.large_program import write_large_project
from tests.programs import valid_programs
from tests.support import project
from touba_core.base.refs import Ref
from touba_core.base.spans import FileOffset
from touba_core.compiler.linker import program_text
from touba_core.ide.graphs.drawing import DrawingLocator, declaration_at
from touba_core.ide.graphs.program_map import drawing_of, fingerprints
from touba_core.project.workspace import Workspace

SHOP = """
    memory Orders

    enum Size
        small
        large

    tool Pay
        takes cents as Int
        gives Text
        requires memory_write
        uses memory Orders write
        human.approve
            with role as "treasurer"

    tool Look
        description "Looks."
        gives Optional of Int
        requires memory_read
        uses memory Orders read

    tool Apologise
        gives Text

    function Half
        takes cents as Int
        gives Int
        do
            give cents // 2

    function Fee
        takes cents as Int
        gives Int
        do
            Half
                with cents as cents
                into half
            give half

    skill Settle
        takes size as Size
        gives Text
        uses Look
        uses Pay
        uses Apologise
        memory Orders read
        memory Orders write
        do
            Look
                into found
            if present found as cents  # Is there any?
                parallel Pay
                    each part in [cents]
                    with cents as part
                    max_concurrency 1
                    max_items 2
                    into receipts
                for receipt in receipts
                    show
                        with message as f"é🙂 # {receipt}"
            match size
                case Size.small
                    give "small"
                case Size.large
                    human.approve
                        with context as size
                        with role as "lead"
                        into _approval
                        on rejected
                            stop
                    give "large"
        on failure handler
            fallback Apologise

    agent Clerk
        responsibility "Looks things up."
        gives Int
        uses Look
        memory Orders read
        callable_by strategy Main

    strategy Main
        gives Int
        uses Clerk
        uses Pay
        memory Orders read
        do
            Clerk
                into cents
            Fee
                with cents as cents
                into fee
            give fee

    trigger Daily
        on schedule "every 1d"
        runs strategy Main
        limits
            max_runs_per_day as 1
            timeout_ms as 1000
"""
SETTLE = Ref("skill", "app", "Settle")


def arrows(drawing):
    labels = {node.id: node.label for node in drawing.nodes}
    return {f"{labels[e.source]} -{e.label or e.role}-> {labels[e.target]}" for e in drawing.edges}


def node_named(drawing, label):
    (node,) = (node for node in drawing.nodes if node.label == label)
    return node


def cursor_on(loaded, needle):
    return FileOffset(loaded.entry, loaded.snapshot.source(loaded.entry).text.index(needle))


def test_a_flow_reads_like_its_source():
    drawing = drawing_of(project(SHOP).program, SETTLE)
    assert arrows(drawing) == {
        "Settle -start-> Look",
        "Look -next-> if present found as cents",
        "Look -handler failure-> fallback Apologise",
        "if present found as cents -true-> bind cents",
        "if present found as cents -false-> match size",
        "bind cents -next-> parallel Pay",
        "parallel Pay -next-> for receipt in receipts",
        "for receipt in receipts -each-> show",
        "show -loop_next-> for receipt in receipts",
        "for receipt in receipts -done-> match size",
        "match size -next-> case Size.small",
        'case Size.small -true-> give "small"',
        "case Size.small -case Size.large-> human.approve",
        "human.approve -rejected-> stop",
        'human.approve -approved-> give "large"',
        "fallback Apologise -next-> end",
    }
    assert {node.label: node.note for node in drawing.nodes if node.note} == {
        "Look": "into found",
        "parallel Pay": "each part in [cents]",
        "show": 'f"é🙂 # {receipt}"',
        "human.approve": "by lead",
    }
    assert [node.label for node in drawing.nodes if node.needs_approval] == ["parallel Pay", "human.approve"]
    assert node_named(drawing, "human.approve").details[-2:] == (
        "into _approval",
        "With no 'on expired', that outcome stops the run.",
    )


def flow_of_body(body):
    source = f"""
tool Ping
    gives Text

strategy Work
    takes is_on as Boolean
    uses Ping
    do
{indent(dedent(body).strip(), " " * 8)}
"""
    program = project(source).program
    assert not program.errors
    return drawing_of(program, Ref("strategy", "app", "Work"))


def test_each_way_past_the_last_statement_leads_to_the_end():
    assert arrows(
        flow_of_body("""
            if is_on
                human.approve
                    with context as is_on
                    into _approval
                    on rejected
                        stop
            else if not is_on
                for _one in [1]
                    if is_on
                        Ping
        """)
    ) == {
        "Work -start-> if is_on",
        "if is_on -true-> human.approve",
        "human.approve -rejected-> stop",
        "human.approve -approved-> end",
        "if is_on -false-> if not is_on",
        "if not is_on -true-> for _one in [1]",
        "if not is_on -false-> end",
        "for _one in [1] -each-> if is_on",
        "for _one in [1] -done-> end",
        "if is_on -true-> Ping",
        "if is_on -false-> for _one in [1]",
        "Ping -loop_next-> for _one in [1]",
    }
    assert "end" not in [node.label for node in flow_of_body("stop").nodes]


def test_a_while_loop_tests_its_condition():
    assert arrows(flow_of_body("while is_on\n    Ping")) == {
        "Work -start-> while is_on",
        "while is_on -true-> Ping",
        "Ping -loop_next-> while is_on",
        "while is_on -false-> end",
    }


def test_only_the_first_line_of_a_handler_is_taken():
    source = SHOP.replace(
        "            fallback Apologise", "            stop\n            fallback Apologise"
    )
    drawing = drawing_of(project(source).program, SETTLE)
    assert {arrow for arrow in arrows(drawing) if "fallback" in arrow or "failure" in arrow} == {
        "Look -handler failure-> stop",
        "Look -never taken-> fallback Apologise",
    }


def test_the_map_shows_what_is_called_and_leaves_functions_to_the_details():
    drawing = drawing_of(project(SHOP).program, None)
    assert arrows(drawing) == {
        "Daily -runs-> Main",
        "Main -calls-> Clerk",
        "Clerk -uses-> Look",
        "Settle -calls-> Look",
        "Settle -calls-> Pay",
        "Settle -fallback-> Apologise",
        "Look -reads-> Orders",
        "Pay -writes-> Orders",
    }
    assert node_named(drawing, "Main").details == ("gives Int", "memory Orders read", "Functions: Fee, Half")
    assert node_named(drawing, "Look").details == ("Looks.", "gives Optional of Int", "requires memory_read")
    assert [node.label for node in drawing.nodes if node.needs_approval] == ["Settle", "Pay"]


def test_a_declaration_with_no_body_shows_the_routes_through_it():
    program = project(SHOP).program
    assert arrows(drawing_of(program, Ref("agent", "app", "Clerk"))) == {
        "Daily -runs-> Main",
        "Main -calls-> Clerk",
        "Clerk -uses-> Look",
        "Look -reads-> Orders",
    }
    for ref in (Ref("type", "app", "Size"), Ref("tool", "app", "Clerk"), Ref("tool", "other", "Pay")):
        assert drawing_of(program, ref) is None


def test_the_cursor_finds_the_innermost_statement_of_its_line():
    loaded = project(SHOP)
    drawing, places = drawing_of(loaded.program, SETTLE), DrawingLocator(loaded.program, loaded.program)
    expected = {
        "uses Apologise": "Settle",
        "into found": "Look",
        "cents  # Is": "if present found as cents",
        "there any": "if present found as cents",
        "    for receipt": "for receipt in receipts",
        "on rejected": "human.approve",
        "stop": "stop",
    }
    assert {text: places.node_at(drawing, cursor_on(loaded, text)).label for text in expected} == expected
    assert places.node_at(drawing, cursor_on(loaded, "give half")) is None
    assert declaration_at(loaded.program, cursor_on(loaded, "\ntool Pay")) is None


def test_a_line_without_code_stands_for_no_node():
    loaded = project(SHOP)
    loaded.replace("        match size\n", "        # Why.\n\n        match size\n")
    drawing, places = drawing_of(loaded.program, SETTLE), DrawingLocator(loaded.program, loaded.program)
    for needle in ("Why.", "\n        match size"):
        assert places.node_at(drawing, cursor_on(loaded, needle)) is None


def test_a_stale_drawing_leads_to_where_its_statements_are_now():
    loaded = project(SHOP)
    good = loaded.program
    drawing = drawing_of(good, SETTLE)

    def leads_to(label):
        span = DrawingLocator(good, loaded.program).span_of(node_named(drawing, label))
        return span and loaded.text_of(span)

    loaded.replace("memory Orders\n", "memory Orders\nmemory\n\n")
    loaded.replace("        match size\n", "        mat\n        match size\n")
    assert loaded.program.errors
    for label in ("Look", "for receipt in receipts", "match size", "stop"):
        assert leads_to(label) == label
    assert DrawingLocator(good, loaded.program).node_at(drawing, cursor_on(loaded, "stop")).label == "stop"
    loaded.replace("match size", "match (")
    assert (leads_to("match size"), leads_to("stop")) == ("Settle", "stop")
    loaded.replace("skill Settle", "skill Other")
    assert leads_to("stop") is None


def test_a_fingerprint_changes_with_the_code_alone():
    loaded = project(SHOP)
    before = fingerprints(loaded.program)
    loaded.replace("        match size\n", "\n        # Why.\n        match  size\n")
    assert fingerprints(loaded.program) == before
    loaded.replace("            for receipt in receipts\n                show\n    ", "            show\n")
    assert [ref for ref, one in fingerprints(loaded.program).items() if one != before[ref]] == [SETTLE]


def check_against_air(program, origin):
    air, places = json.loads(program_text(program)), DrawingLocator(program, program)
    links = set()
    for graph in air["execution_graphs"]:
        owner = graph["owner_ref"]
        drawing = drawing_of(program, Ref.parse(owner))
        text = program.modules[Ref.parse(owner).module].file.text
        statements = [node for node in drawing.nodes[1:] if node.kind != "end"]
        edges = {edge[:3] for edge in drawing.edges if edge.target != f"end:{owner}"}
        assert {
            node.kind for node in statements if node.id not in {edge.source for edge in drawing.edges}
        } <= {"give", "stop", "fallback"}, origin
        assert [(n.id, n.kind) for n in statements] == [(n["id"], n["kind"]) for n in graph["nodes"]]
        assert edges == {(owner, graph["entry_node_id"], "start")} | {
            (edge["from_node_id"], edge["to_node_id"], edge["role"].replace("fallback", "failure"))
            for edge in graph["edges"]
        }, origin
        for node, compiled in zip(statements, graph["nodes"], strict=True):
            _, start, end = places.span_of(node)
            assert len(text[:start].removeprefix("\ufeff").encode()) == compiled["source_ref"]["start_byte"]
            assert node.label in (text[start:end], f"bind {text[start:end]}"), origin
            assert start < end
            assert "\n" not in node.label
            links.add((owner, compiled.get("target_ref")))
    arrays = ("triggers", "strategies", "agents", "skills", "tools", "memories")
    mapped = {one["id"]: one for array in arrays for one in air["definitions"].get(array, ())}
    for ref, one in mapped.items():
        links.add((ref, one.get("target_ref")))
        links |= {(ref, access["memory_ref"]) for access in one.get("memory_accesses", ())}
        links |= {(ref, used) for used in one.get("uses", ()) if ref.startswith("agent:")}
        assert ref in {node.id for node in drawing_of(program, Ref.parse(ref)).nodes}, origin
    drawing = drawing_of(program, None)
    assert sorted(node.id for node in drawing.nodes) == sorted(mapped), origin
    assert {edge[:2] for edge in drawing.edges} == {link for link in links if mapped.keys() >= {*link}}, (
        origin
    )


def test_every_drawing_agrees_with_the_air():
    for sample in valid_programs():
        check_against_air(project(sample.fixture).program, sample.origin)


def test_the_large_program_agrees_too(tmp_path):
    program = Workspace().snapshot.program(write_large_project(tmp_path))
    check_against_air(program, "the large program")
    assert len(drawing_of(program, None).nodes) >= 60
