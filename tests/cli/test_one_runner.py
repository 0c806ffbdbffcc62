"""The command line and the editor's layer give the same answer, because the runner gives it to both."""

import json

import pytest

from touba_core import api
from touba_core.project.discovery import project_root
from touba_core.project.host_files import host_root
from touba_core.project.workspace import Workspace
from touba_core.runner.errors import CannotRunError
from touba_core.runner.setup import find_setup, state_root

TOTAL = "function Total\n    gives Int\n    do\n        give 7\n"
ASKS = 'module a\n\nstrategy Ask\n    gives Text\n    do\n        ask\n            with prompt as "Who?"\n'
ASKS += "            into name\n        give name\n"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def skill(name, *callees):
    uses = "".join(f"    uses {callee}\n" for callee in callees)
    calls = "".join(f"        {callee}\n            into _{callee.lower()}\n" for callee in callees)
    return f"skill {name}\n    gives Int\n{uses}    do\n{calls}        give 1\n"


def with_totals(folder, own):
    """A program that links the `Total` of two other modules, and may have one of its own."""
    for name in ("One", "Two"):
        write(
            folder / f"{name.lower()}.tb",
            f"module {name.lower()}\n\n{skill('Total')}\n{skill(name, 'Total')}",
        )
    imports = "import skill One from one\nimport skill Two from two\n"
    return write(folder / "main.tb", f"module main\n\n{imports}\n{skill('Both', 'One', 'Two')}\n{own}")


def test_of_several_entries_with_a_name_that_of_the_entry_module_runs(shop):
    source = with_totals(shop.folder / "q", TOTAL)
    assert api.compile(source).compiled.entry("Total") == "function:main/Total"
    assert shop.result("run", source, "--entry", "Total")[1]["result"] == 7


def test_a_name_that_only_other_modules_share_is_refused_with_their_refs(shop):
    source = with_totals(shop.folder / "q", "")
    with pytest.raises(CannotRunError, match="`skill:one/Total` or `skill:two/Total`") as raised:
        api.compile(source).compiled.entry("Total")
    done = shop.touba("run", source, "--entry", "Total")
    assert (done.returncode, str(raised.value) in done.stderr) == (1, True)


def test_a_run_finds_the_manifest_that_the_checks_find(tmp_path):
    source = write(tmp_path / "q/source/a.tb", ASKS)
    manifest = write(tmp_path / "q/touba.manifest.json", "{}")
    snapshot = Workspace().snapshot
    assert host_root(snapshot, source) == project_root(snapshot, source) == state_root(snapshot, source)
    assert find_setup(snapshot, host_root(snapshot, source)).manifest == manifest


@pytest.mark.parametrize("name", ["app.air.json", "app.json", "app.air"])
def test_air_of_any_name_keeps_its_runs_in_its_own_folder_and_not_with_sources_above(tmp_path, name):
    (source := tmp_path / "a.tb").write_text("module a\n")
    (folder := tmp_path / "deployed").mkdir()
    (folder / name).write_text(api.compile(source).air)
    program = api.compile(folder / name)
    assert (program.root, program.state_root) == (folder, folder)


def test_runs_that_were_stored_beside_the_source_are_still_found(shop):
    source = write(shop.folder / "q/source/a.tb", ASKS)
    assert shop.touba("run", source, "--run-id", "old").returncode == 3
    write(shop.folder / "q/touba.manifest.json", "{}")
    assert shop.touba("run", source, "--run-id", "new").returncode == 3
    program = api.compile(source)
    assert (program.root, program.state_root) == (shop.folder / "q", source.parent)
    for cwd in (program.root, source.parent):
        listed = json.loads(shop.touba("runs", "--json", cwd=cwd).stdout)
        assert [run["run_id"] for run in listed] == ["old", "new"]
    answers = json.dumps({listed[0]["waits"][0]["id"]: "Ada"})
    assert shop.result("resume", "old", "--answers-json", answers, cwd=program.root)[1]["result"] == "Ada"
