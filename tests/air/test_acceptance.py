"""What the loader must let through: all that the compiler emits, and what the contract leaves free."""

import json

import pytest

from tests.air.documents import DISPATCH, HEAVIER, REMOVED, SEND, changed, loaded, valid
from tests.support import compiled
from touba_core.air.digest import digest, render
from touba_core.air.loader import load
from touba_core.air.model import GiveNode

PROGRAMS = {
    "an Int bound as a Float": """
        function Half
            gives Float
            do
                bind x as Float = 1
                bind y as Float = x
                bind n as Int = 1
                give x + 1 + (y * y) + (n // 2)
    """,
    "a Float constant and default written as integers": """
        define Rate as Float = 2
        type Tiny
            step is Float min 0.0000001 default 0.0000002
            whole is Float default 3
        function Scale
            gives Float
            do
                give Rate * 2 + record Tiny { }.step
    """,
    "the sum of a parallel result, named like its item": """
        function Same
            takes n as Int
            gives Int
            do
                give n
        skill Total
            takes ns as List of Int
            gives Int
            do
                parallel Same
                    each n in ns
                    with n as n + 1
                    max_concurrency 1
                    max_items 5
                    into doubled
                parallel Same
                    each n in doubled
                    with n as n + 1
                    max_concurrency 1
                    max_items 5
                    into n
                give sum(n) + sum(doubled)
    """,
    "one name with two types in sibling blocks": """
        function Either
            takes flag as Boolean
            gives Text
            do
                if flag
                    bind x as Text = "a"
                    bind y as Text = x
                    give x ++ y
                else
                    bind x as List of Int = [1]
                    bind y as List of Int = x
                    give text(sum(x) + sum(sort(y)))
    """,
    "a comprehension item that shadows a local": """
        function Totals
            takes x as List of List of Int, label as Text
            gives List of Int
            do
                give concat([sum([x + 1 for x in x]) for x in x], [label * 2 for label in [1]])
    """,
    "a parameter and a field declared twice": """
        type Pair
            a is Text
            a is Int
        strategy Twice
            takes n as Float, n as Int, pair as Pair
            gives Int
            do
                give n // pair.a
        strategy Caller
            uses Twice
            do
                Twice
                    with n as 1
                    with pair as record Pair { a as 1 }
                    into result
    """,
    "types named like built-in ones": """
        type Text
            size is Int
        type Approval
            by is Text
        function Size
            takes approval as Approval
            gives Int
            do
                give approval.by.size + 1
    """,
    "a copy of an approval, and a computed timeout": """
        strategy Ask
            gives Text
            do
                bind wait as Int = 5
                human.approve
                    with context as 1
                    with timeout_ms as wait
                    into answer
                give copy answer { decision as "no" }.decision
    """,
    "an approval in a loop, with a loop and an approval in its outcome": """
        strategy Ask
            takes items as List of Text
            do
                for item in items
                    human.approve
                        with context as item
                        into first
                        on rejected
                            for other in items
                                human.review
                                    with context as other
                                    into second
                                    on expired
                                        stop
                            give
    """,
    "a failure handler on a call in an outcome": """
        tool Notify
            gives Text
        skill Ask
            gives Text
            uses Notify
            do
                human.approve
                    with context as 1
                    into answer
                    on rejected
                        Notify
                        stop
                give "yes"
            on failure handler
                fallback Notify
    """,
    "texts that Python would take for blank": r"""
        agent Quiet
            responsibility "\u001c"
    """,
}


@pytest.mark.parametrize("source", PROGRAMS.values(), ids=PROGRAMS)
def test_a_compiled_program_loads_unchanged(source):
    document = compiled(source)
    assert json.loads(render(loaded(document).document)) == document


def test_encoding_key_order_and_whitespace_are_free():
    text = json.dumps(valid(), sort_keys=True, indent="\t")
    for data in (text, text.encode(), f"\ufeff{text}", text.encode("utf-8-sig")):
        document, found_digest = load(data)
        assert (json.loads(render(document)), found_digest) == (valid(), digest(valid()))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("$.imports", [7, {"kind": None}]),
        ("$.definitions.triggers[0].event", "whenever"),
        ("$.definitions.triggers", [None, {}]),
        ("$.definitions.memories", REMOVED),
        ("$.module.source_ref", {"start_line": "one"}),
        ("$.budgets.run.max_steps.source_ref", {}),
        (f"{SEND}.nodes[0].source_ref.end_byte", None),
        ("$.module.extra", 1),
        ("$.definitions.tools[0].binding_ref", "host"),
        (f"{SEND}.extra", 1),
        (f"{SEND}.nodes[0].extra", 1),
        (f"{HEAVIER}.expressions[1].extra", 1),
        (f"{SEND}.nodes[1].target_ref", "tool:app/Lost"),
        (f"{SEND}.nodes[3].target_ref", "tool:app/Lost"),
        (f"{DISPATCH}.nodes[6].target_ref", "agent:app/Lost"),
        (f"{SEND}.nodes[2].arguments[0]", "literal:number:1e-7"),
        (f"{SEND}.nodes[2].arguments[0]", "literal:int:-9007199254740991"),
        (f"{DISPATCH}.edges[0].to_node_id", "node:graph:strategy:app/Dispatch:3"),
    ],
)
def test_what_the_contract_leaves_free_loads_and_counts_in_the_digest(path, value):
    document = changed({path: value})
    assert loaded(document).digest == digest(document) != digest(valid())


def test_a_malformed_trigger_or_location_is_left_out():
    document = loaded(changed({"$.definitions.triggers[0].limits": 1, "$.module.source_ref": {}})).document
    assert (document.definitions.triggers, document.module.source_ref) == ([], None)


@pytest.mark.timeout(30)
def test_long_chains_need_neither_recursion_nor_quadratic_time():
    count = 20_000
    document = valid()
    graph = document["execution_graphs"][4]
    graph["entry_node_id"] = "ask0"
    graph["nodes"] = [{"id": f"ask{count}", "kind": "give", "arguments": ["expr:0"]}]
    graph["expressions"] = [
        {"id": str(count), "kind": "literal_int", "literal_int": "1", "type_ref": "builtin:Int"}
    ]
    for n in range(count):
        graph["nodes"] += [{"id": f"ask{n}", "kind": "human_approval"}, {"id": f"stop{n}", "kind": "stop"}]
        graph["edges"] += [
            {"from_node_id": f"ask{n}", "to_node_id": f"ask{n + 1}", "role": "next"},
            {"from_node_id": f"ask{n}", "to_node_id": f"stop{n}", "role": "rejected"},
        ]
        operands = [f"expr:{n + 1}"] * 2
        graph["expressions"].append(
            {
                "id": str(n),
                "kind": "binary_op",
                "operator": "add",
                "operands": operands,
                "type_ref": "builtin:Int",
            }
        )
    assert len(loaded(document).document.execution_graphs[4].nodes) == 2 * count + 1


def test_a_loaded_node_keeps_only_the_keys_of_its_kind():
    document = valid()
    nodes = document["execution_graphs"][2]["nodes"]
    index, give = next((index, node) for index, node in enumerate(nodes) if node["kind"] == "give")
    as_compiled = dict(give)
    give["target_ref"] = nodes[0]["target_ref"]
    node = loaded(document).document.execution_graphs[2].nodes[index]
    assert isinstance(node, GiveNode)
    assert node.model_dump() == as_compiled
