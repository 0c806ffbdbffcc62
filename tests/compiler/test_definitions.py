import json

import pytest

from tests.compiler.reading import loadable, unlocated
from tests.support import EXAMPLES, project
from touba_core.air.loader import load
from touba_core.compiler.linker import program_text
from touba_core.project.workspace import Workspace


def definitions(fixture, array):
    return unlocated(loadable(fixture)["definitions"][array])


def in_order(value):
    """Dicts compare without regard to order, and AIR's bytes depend on it."""
    return json.dumps(value)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Float = 2", {"type_ref": "builtin:Float", "literal_int": "2"}),
        ("Float = 1.50", {"type_ref": "builtin:Float", "literal_float": "1.50"}),
        ("Boolean = false", {"type_ref": "builtin:Boolean", "literal_boolean": False}),
        ('Text = ""', {"type_ref": "builtin:Text", "literal_text": ""}),
        ('Date = date("2030-01-31")', {"type_ref": "builtin:Date", "literal_text": "2030-01-31"}),
        ("Size = Size.small", {"type_ref": "type:app/Size", "literal_text": "small"}),
    ],
)
def test_constants(written, expected):
    (found,) = definitions(f"define C as {written}\nenum Size\n    small", "constants")
    assert in_order(found) == in_order({"id": "constant:app/C", "name": "C", **expected})


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Int min 0 max 10 default 0", '"constraints": {"max": 10.0, "min": 0.0}, "default": 0'),
        (
            'Text length 4 format "digits"',
            '"constraints": {"format": "digits", "max_length": 4, "min_length": 4}',
        ),
        (
            "List of Int length 0..2 default []",
            '"constraints": {"max_length": 2, "min_length": 0}, "default": []',
        ),
        ("Float default 2", '"default": 2'),
        ("Float default 2.50", '"default": 2.5'),
        ("Boolean default false", '"default": false'),
        ("Optional of Int default none(Int)", '"default": {"present": false}'),
    ],
)
def test_fields(written, expected):
    (record,) = definitions(f"type R\n    f is {written}", "types")
    assert in_order(record["fields"][0]).split(", ", 2)[2] == expected + "}"


def test_a_small_float_is_not_spelt_as_python_would():
    text = program_text(project("type R\n    f is Float min 0.000001 max 0.00001").program)
    assert '"max": 0.00001,' in text
    assert '"min": 1e-6\n' in text


def test_both_fields_of_one_name_are_listed_and_an_own_type_hides_a_builtin():
    record, _ = definitions("type R\n    f is Int\n    f is List of Text\nenum Text\n    plain", "types")
    assert [field["type_ref"] for field in record["fields"]] == ["builtin:Int", "list:type:app/Text"]


def test_a_bare_approval_on_a_tool_is_an_empty_policy_and_a_required_feature():
    air = unlocated(loadable('tool T\n    description " "\n    gives Int\n    human.approve'))
    assert air["required_features"] == ["tool_operation_approval"]
    assert list(air["definitions"]["tools"][0].items())[2:] == [
        ("signature", {"inputs": [], "output_type": "builtin:Int"}),
        ("approval_policy", {}),
    ]


def test_an_agent_keeps_repeated_uses_and_splits_a_qualified_caller():
    fixture = """
        memory M
        agent A
            memory M write
            callable_by strategy a.b.Run
            callable_by agent A
            responsibility "  Act. "
            uses A
            uses A
    """
    assert in_order(definitions(fixture, "agents")[0]) == in_order(
        {
            "id": "agent:app/A",
            "name": "A",
            "responsibility": "Act.",
            "uses": ["agent:app/A"] * 2,
            "use_refs": [{"target_ref": "agent:app/A"}] * 2,
            "callable_by": [
                {"caller_ref": "strategy:a.b/Run", "caller_kind": "strategy"},
                {"caller_ref": "agent:app/A", "caller_kind": "agent"},
            ],
            "memory_scopes": [{"memory_ref": "memory:app/M", "access": "write"}],
        }
    )


def test_a_trigger_follows_the_parameters_of_its_target():
    air = loadable("""
        define Two as Int = 2
        strategy Run
            takes z as Text, n as Int, a as Text, flag as Boolean
            do
                stop
        trigger Hook
            limits
                timeout_ms as 9
                max_runs_per_day as 3
            with flag as true
            with a as (payload.x).y
            with z as payload.id
            with n as Two
            on request post " /orders "
            runs strategy Run
    """)
    (trigger,) = air["definitions"]["triggers"]
    assert trigger["payload"]["source_ref"]["start_line"] == 13
    assert in_order(list(unlocated(trigger).values())[2:]) == in_order(
        [
            {"kind": "request", "value": "POST /orders"},
            "strategy:app/Run",
            "strategy",
            [
                {"input": "n", "value_ref": "constant:app/Two"},
                {"input": "flag", "value_ref": "literal:bool:true"},
            ],
            {
                "format": "json",
                "content_types": ["application/json"],
                "max_bytes": 65536,
                "map": {"a": "$.x.y", "z": "$.id"},
            },
            {"max_runs_per_day": 3, "timeout_ms": 9},
        ]
    )
    assert air["definitions"]["strategies"][0]["signature"]["output_type"] is None


@pytest.mark.parametrize("path", sorted(EXAMPLES.rglob("*.tb")), ids=lambda path: path.name)
def test_the_air_of_each_example_loads_unchanged(path):
    text = program_text(Workspace().snapshot.program(path))
    assert json.loads(load(text).document.model_dump_json()) == json.loads(text)


def test_air_after_edits_is_that_of_a_fresh_start():
    edited = project((EXAMPLES / "refunds/refunds.tb").read_text())
    program_text(edited.program)
    edited.replace(
        'give "Declined."', 'show\n                    with message as "é"\n                give "No."'
    )
    edited.replace("module refunds\n", "module refunds\n\n# Moved down.\n")
    assert program_text(edited.program) == program_text(project(edited.program.entry.file.text).program)
