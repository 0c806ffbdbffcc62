import json

import pytest

from tests.compiler.reading import loadable
from tests.support import project, write_files
from touba_core.compiler.linker import program_text
from touba_core.project.layout import LookupOptions
from touba_core.project.workspace import Workspace

SHOP = """
    # file: src/app.tb
    module app
    import skill Ship from shop
    import define Unused from units
    limits run
        max_tool_calls as 5
        max_steps as 100
    type Own
        n is Int
    # file: src/shop.tb
    module shop
    import type Grams, Spare from units
    import tool Weigh from scales
    import define Form from units
    limits run
        max_tool_calls as 5
        max_steps as 50
        max_run_ms as 9
    type Order
        weight is List of Grams
    type Label
        code is Text
    type Unreached
        n is Int
    skill Ship
        takes order as Order
        gives Label
        uses Weigh
        uses Nightly
        do
            human.approve
                with context as Form
                into seen
            Weigh
            stop
    strategy Sweep
        do
            stop
    trigger Nightly
        on schedule "every 1d"
        runs strategy Sweep
        limits
            max_runs_per_day as 1
            timeout_ms as 1
    # file: src/scales.tb
    module scales
    limits run
        max_run_ms as 9
    tool Weigh
        gives Int
        human.approve
    # file: src/units.tb
    module units
    limits run
        max_steps as 1
    define Unused as Int = 0
    define Form as Text = "A1"
    type Grams
        n is Int
    type Spare
        n is Int
"""


def names(definitions):
    return [definition["name"] for definition in definitions]


def test_needs_come_first_the_output_before_the_inputs_and_nothing_unreached():
    air = loadable(SHOP)
    assert names(air["definitions"]["types"]) == ["Own", "Label", "Grams", "Order"]
    assert air["definitions"]["types"][2]["id"] == "type:units/Grams"
    assert (air["definitions"]["strategies"], "triggers" in air["definitions"]) == ([], False)
    assert names(air["imports"]) == ["Ship", "Unused", "Grams", "Weigh"]
    assert air["required_features"] == ["tool_operation_approval"]


def test_a_constant_that_is_only_the_context_of_an_approval_is_linked_last():
    assert names(loadable(SHOP)["definitions"]["constants"]) == ["Unused", "Form"]


def test_the_lowest_limit_wins_with_its_place_among_modules_that_give_a_callable():
    limits = loadable(SHOP)["budgets"]["run"]
    assert [(name, limit["value"], limit["source_ref"]["source_id"]) for name, limit in limits.items()] == [
        ("max_run_ms", 9, "src/scales.tb"),
        ("max_steps", 50, "src/shop.tb"),
        ("max_tool_calls", 5, "src/app.tb"),
    ]


def test_a_chain_of_needs_may_be_longer_than_the_stack():
    types = "".join(f"type T{n}\n    next is T{n + 1}\n" for n in range(1500))
    entry = "# file: a.tb\nmodule a\nimport type T0 from b\n"
    air = loadable(f"{entry}# file: b.tb\nmodule b\n{types}type T1500\n    n is Int")
    assert names(air["definitions"]["types"]) == [f"T{n}" for n in range(1500, -1, -1)]


def test_the_root_of_source_ids_moves_up_to_cover_every_file(tmp_path):
    entry = write_files(
        tmp_path,
        "# file: app/src/a.tb\nmodule a\nimport memory M from b\n# file: lib/b.tb\nmodule b\nmemory M\n",
    )
    snapshot = Workspace(LookupOptions(source_roots=(tmp_path / "lib",))).snapshot
    air = json.loads(program_text(snapshot.program(entry)))
    located = [air["module"], *air["definitions"]["memories"]]
    assert [part["source_ref"]["source_id"] for part in located] == ["app/src/a.tb", "lib/b.tb"]


def test_a_program_with_an_error_has_no_air():
    with pytest.raises(ValueError, match="has no AIR"):
        program_text(project("define A as Int = true").program)
