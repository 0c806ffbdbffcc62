"""A project that is too large to check before the first answer, and what the server starts without."""

import json
import pkgutil
import re
import subprocess
from pathlib import Path

from benchmarks.projects import write_project
from tests.lsp.connection import Connection, server_with
from tests.lsp.editor import SERVER
from touba_lsp import features

PROGRESS_AT_ONCE = """
from touba_lsp.diagnostics import sweep
sweep._SHOWN_AFTER_SECONDS = sweep._BETWEEN_REPORTS_SECONDS = 0
"""


def checked(folder, capabilities):
    """Returns what the server says, once the open file shows the error of the module furthest from it."""
    core, *_, last = write_project(folder.resolve(), 80)
    core.write_text(core.read_text().replace("base + 1", "wrong", 1))
    with Connection(server_with(PROGRESS_AT_ONCE)) as server:
        server.start(folder.resolve(), capabilities=capabilities)
        server.open(last, last.read_text().replace("base + 1", "amiss", 1))
        server.wait_for(lambda: core.as_uri() in server.pushed, "the closed file's diagnostics")
        if capabilities:
            server.wait_for(lambda: "end" in kinds_of_progress(server.heard), "the end of the progress")
        assert server.faults == []
    pushes = [one["params"] for one in server.heard if one["method"] == "textDocument/publishDiagnostics"]
    first, second = (
        [d["message"] for d in one["diagnostics"]] for one in pushes if one["uri"] == last.as_uri()
    )
    [own] = first
    assert "`amiss`" in own
    assert (second[0].startswith("In `core.tb`"), second[1:]) == (True, [own])
    return server.heard


def kinds_of_progress(heard):
    return [one["params"]["value"]["kind"] for one in heard if one["method"] == "$/progress"]


def test_the_open_file_comes_first_and_the_rest_shows_progress(tmp_path):
    heard = checked(tmp_path, {"window": {"workDoneProgress": True}})
    first, *between, last = kinds_of_progress(heard)
    assert (first, set(between), last) == ("begin", {"report"}, "end")
    assert len({one["params"]["token"] for one in heard if "rogress" in one["method"]}) == 1


def test_a_client_that_shows_no_progress_is_sent_none(tmp_path):
    assert [one for one in checked(tmp_path, {}) if "rogress" in one["method"]] == []


def test_every_handler_that_is_imported_lazy_exists():
    names = re.findall(r'_(?:lazy|in_file|in_source)\("(.+?)"\)', Path(features.__file__).read_text())
    assert len(names) > 30
    assert all(callable(pkgutil.resolve_name(f"touba_lsp.{name}")) for name in names)


def test_the_server_starts_without_the_features():
    code = "import json, sys, touba_lsp.stdio as s; s.create_server(); print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.run([SERVER[0], "-P", "-c", code], capture_output=True, check=True).stdout)
    features = ("completion", "quick_fixes", "navigation", "rename", "hover", "formatting", "host.checks")
    assert [name for name in loaded if name.removeprefix("touba_core.ide.").startswith(features)] == []
