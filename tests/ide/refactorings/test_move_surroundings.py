"""What a move or a rename does to data in JSON, to debug configurations, and to an emptied module."""

import json

import pytest

from tests.ide.refactorings.support import Refactored, selected
from tests.ide.refactorings.test_move import moved
from tests.support import ROOT, write_files
from touba_core.base.spans import FileOffset
from touba_core.ide.edits import applied
from touba_core.ide.refactorings.move import move_declaration, move_obstacles
from touba_core.ide.rename.rename import follow_moves, rename
from touba_core.project.workspace import Workspace

APP = """
# file: src/app.tb
module app

tool Pay
    takes note as Text
    gives Text

strategy Main
    takes note as Text
    uses Pay
    do
        Pay
            with note as note
"""
PAY = "tool:app/Pay"
LAUNCH = ".vscode/launch.json"


def renamed(fixture, name):
    loaded, (path, offset, _) = selected(fixture)
    change = rename(loaded.snapshot, FileOffset(path, offset), name, [ROOT])
    return Refactored(loaded.snapshot, applied(loaded.snapshot, change), None)


def json_files(ref):
    """Each has `ref` where its format holds one, and the tool's first ref as data."""
    configuration = {
        "schema": {"schema_version": "touba-handler-configuration-v1", "fields": {"of": {"type": "string"}}},
        "values": {"of": PAY},
    }
    binding = {
        "handler": {"kind": "process", "command": "python", "args": [PAY]},
        "configuration": configuration,
        "payload_constraints": {"input": {"note": {"allowed_values": [PAY]}}},
    }
    calls = [{"to": ref, "arguments": {"note": PAY}}]
    return {
        "one.scenario.json": {
            "scenario_version": "touba-scenario-v1",
            "program": "src/app.tb",
            "entry": "strategy:app/Main",
            "inputs": {"note": PAY},
            "tools": {ref: [{"when": {"note": PAY}, "value": PAY}]},
            "expect": {"status": "success", "result": f"See {PAY}.", "calls": calls},
        },
        "touba.manifest.json": {"manifest_version": "touba-manifest-v1", "bindings": {ref: binding}},
        "touba.rules.json": {
            "rules_version": "touba-rules-v1",
            "rules": [{"name": PAY, "tool": ref, "when": f'note == "{PAY}"', "max_calls": 1}],
        },
    }


WITH_DATA = APP + "".join(f"# file: {name}\n{json.dumps(value)}\n" for name, value in json_files(PAY).items())


@pytest.mark.parametrize(
    ("change", "old", "name", "ref"),
    [(moved, "tool Pay", "bank", "tool:bank/Pay"), (renamed, "tool Pay", "Send", "tool:app/Send")],
)
def test_data_with_the_text_of_a_ref_stays(change, old, name, ref):
    outcome = change(WITH_DATA.replace(old, old.replace(" ", " $0")), name)
    assert {name: json.loads(outcome.text(name)) for name in json_files(ref)} == json_files(ref)


def test_a_value_for_a_handler_with_the_old_ref_is_reported():
    notes = moved(WITH_DATA.replace("tool Pay", "tool $0Pay"), "bank").result.notes
    assert notes == ["These lines still have an old ref, and must be changed by hand: touba.manifest.json:1."]


def test_data_with_the_text_of_the_new_ref_is_no_grant():
    fixture = WITH_DATA.replace("tool Pay", "tool $0Pay").replace(f"See {PAY}", "tool:bank/Pay")
    assert "tool Pay" in moved(fixture, "bank").text("src/bank.tb")


def launch_file(program, name, ref, parameter="note"):
    return f"""{{
  // Debug strategy:app/Main.
  "configurations": [
    {{"type": "touba", "program": "${{workspaceFolder}}/{program}", /* By name. */ "entry": "{name}",}},
    {{"type": "touba", "program": "{program}", "entry": "{ref}", "inputs": {{"{parameter}": "Main"}}}},
    {{"type": "touba", "program": "{program}"}},
    {{"type": "touba", "program": "${{file}}", "entry": "{ref}"}},
    {{"type": "touba", "program": "src/other.tb", "entry": "Main", "inputs": {{"note": ""}}}},
    {{"type": "node", "program": "src/app.tb", "entry": "strategy:app/Main"}},
  ],
}}"""


OTHER = APP.replace("app", "other")
LAUNCHED = f"# file: {LAUNCH}\n{launch_file('src/app.tb', 'Main', 'strategy:app/Main')}\n"


@pytest.mark.parametrize(
    ("change", "old", "name", "expected"),
    [
        (moved, "strategy Main", "start", ("src/start.tb", "Main", "strategy:start/Main")),
        (moved, "tool Pay", "bank", ("src/app.tb", "Main", "strategy:app/Main")),
        (renamed, "strategy Main", "Start", ("src/app.tb", "Start", "strategy:app/Start")),
        (renamed, "module app", "shop", ("src/shop.tb", "Main", "strategy:shop/Main")),
    ],
)
def test_debug_configurations_follow(change, old, name, expected):
    outcome = change(APP.replace(old, old.replace(" ", " $0")) + OTHER + LAUNCHED, name)
    assert outcome.text(LAUNCH).strip() == launch_file(*expected)


def test_a_program_that_is_relative_to_cwd_gets_no_path_of_this_machine():
    launch = json.dumps({"configurations": [{"type": "touba", "cwd": "src", "program": "app.tb"}]})
    outcome = moved(APP.replace("strategy ", "strategy $0") + f"# file: {LAUNCH}\n{launch}", "start")
    assert outcome.text(LAUNCH).strip() == launch.replace("app.tb", "${workspaceFolder}/src/start.tb")


def test_the_inputs_of_a_debug_configuration_follow_a_parameter():
    outcome = renamed(APP.replace("Main\n    takes ", "Main\n    takes $0") + OTHER + LAUNCHED, "memo")
    assert outcome.text(LAUNCH).strip() == launch_file("src/app.tb", "Main", "strategy:app/Main", "memo")


def test_debug_configurations_follow_a_file_that_the_editor_moves():
    snapshot = selected(f"{APP}$0{OTHER}{LAUNCHED}")[0].snapshot
    change = follow_moves(snapshot, {ROOT / "src/app.tb": ROOT / "src/shop.tb"}, [ROOT])
    text = applied(snapshot, change).source(ROOT / LAUNCH).text
    assert text.strip() == launch_file("src/shop.tb", "Main", "strategy:shop/Main")


def test_the_obstacles_are_known_for_any_module():
    fixture = APP.replace("tool Pay", "tool $0Pay") + OTHER + "# file: src/free.tb\nmodule free\n"
    fixture += "# file: src/bank.tb\nmodule bank\n# file: touba.manifest.json\n"
    loaded, (path, offset, _) = selected(fixture + '{"bindings": {"tool:bank/Pay": {}}}')
    found = move_obstacles(loaded.snapshot, FileOffset(path, offset), ["bank", "free", "other"])
    assert found.keys() == {"bank", "other"}
    assert "rights granted there" in found["bank"]
    assert "already has a tool named `Pay`" in found["other"]


LAST = "# file: src/caps.tb\nmodule caps\n\n# In cents.\ndefine Cap as Int = 50\n"


@pytest.mark.parametrize(
    ("fixture", "reason"),
    [
        (LAST, None),
        (LAST.replace("module caps", "# By us.\nmodule caps"), "it still has comments, imports or `limits`"),
        (LAST + "# file: src/app.tb\nmodule app\n\n# See module:caps.\n", "src/app.tb:3 names it"),
        (
            LAST + f'# file: {LAUNCH}\n{{"configurations": [{{"type": "touba", "program": "src/caps.tb"}}]}}',
            f"{LAUNCH} names it",
        ),
    ],
)
def test_an_emptied_module_can_be_deleted_only_if_nothing_is_lost(tmp_path, fixture, reason):
    path = write_files(tmp_path.resolve(), fixture)
    at = FileOffset(path, path.read_text().index("Cap as"))
    result = move_declaration(Workspace().snapshot, at, "shop", [tmp_path.resolve()])
    notes = [f"src/caps.tb has no declaration left. It is kept because {reason}."] if reason else []
    assert (list(result.change.emptied), result.notes) == ([] if reason else [path], notes)


def test_an_emptied_module_with_unsaved_changes_is_kept():
    result = moved(LAST.replace("Cap as", "$0Cap as"), "shop").result
    assert not result.change.emptied
    assert "unsaved changes" in result.notes[0]
