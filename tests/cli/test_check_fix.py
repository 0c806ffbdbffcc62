"""`touba check --fix`: what it changes, what it leaves, and how it writes."""

import codecs
import json
import os

import pytest
from click.testing import CliRunner

from tests.cli.command import touba
from tests.cli.test_output_format import commands
from tests.support import files_of, write_files
from touba_core.cli.check import check
from touba_core.ide.project_check import Selection, fix_selection
from touba_core.project.workspace import Workspace

LIBRARY = "module lib\n\ndefine One as Int = 1\ndefine Two as Int = 2\n"
BROKEN = """module app

import define One, Two from lib

# Whether both hold, café or not.
function Both
    takes a as Boolean, b as Boolean
    gives Boolean
    do
        bind both as Boolean = a && b
        give both && One == 1  # the last is always so
"""
FIXED = BROKEN.replace("&&", "and").replace(", Two", "")
# An importer relies on `middle` to load the module that `callable_by` names.
LOADED_FOR_ANOTHER = """
    # file: src/app.tb
    module app
    import define One from middle
    import agent Clerk from agents
    strategy Run
        uses Clerk
        do
            bind _one as Int = One
            Clerk
    # file: src/middle.tb
    module middle
    import define Hour from night
    define One as Int = 1
    # file: src/night.tb
    module night
    define Hour as Int = 3
    strategy Night
        gives Int
        do
            give 1
    # file: src/agents.tb
    module agents
    agent Clerk
        responsibility "File it."
        callable_by strategy app.Run
        callable_by strategy night.Night
"""


@pytest.fixture
def app(tmp_path):
    return write_files(tmp_path, f"# file: src/app.tb\n{BROKEN}# file: src/lib.tb\n{LIBRARY}")


def state(folder):
    return {path: (path.read_bytes(), path.stat().st_ino) for path in folder.rglob("*") if path.is_file()}


def test_it_says_what_it_changed_and_a_second_run_changes_nothing(app, tmp_path):
    done = touba("check", "--fix", cwd=tmp_path)
    assert (done.returncode, app.read_text("utf-8")) == (0, FIXED)
    assert done.stderr.splitlines() == [
        "Fixed src/app.tb: Write `and` (2 times). Remove the unused import of `Two`.",
        "Checked 2 files: no errors, no warnings.",
    ]
    before = state(tmp_path)
    assert touba("check", "--fix", cwd=tmp_path).stderr == "Checked 2 files: no errors, no warnings.\n"
    assert state(tmp_path) == before


def test_it_keeps_the_mark_the_line_endings_and_the_permissions(app):
    def saved(text):
        return codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()

    line = "import define One, Two from lib\n"
    app.write_bytes(saved(BROKEN.replace(f"{line}\n", "") + f"\n{line}"))
    app.chmod(0o750)
    assert touba("check", "--fix", app).returncode == 0
    assert (app.read_bytes(), app.stat().st_mode & 0o777) == (saved(FIXED), 0o750)


def test_it_needs_no_second_run_for_a_line_with_many_mistakes(app):
    app.write_text(BROKEN.replace("a && b", " && ".join("ab" * 15)), "utf-8")
    assert touba("check", "--fix", app).returncode == 0


def test_what_is_left_is_reported_where_it_now_is(app):
    app.write_text(
        BROKEN.replace("One, Two from lib\n", "One from lib\nimport define Two from lib\n")
        + "define C as Txt = 1\n",
        "utf-8",
    )
    done = touba("check", "--fix", "--json", app)
    report = json.loads(done.stdout)
    [left] = report["diagnostics"]
    assert (done.returncode, left["code"]) == (1, "UnknownTypeReference")
    assert app.read_bytes()[left["source_ref"]["start_byte"] : left["source_ref"]["end_byte"]] == b"Txt"
    assert [(one["path"], len(one["fixes"])) for one in report["fixed"]] == [(str(app), 3)]


def test_it_grants_nothing_guesses_nothing_and_drops_no_comment(tmp_path):
    write_files(
        tmp_path,
        f"""# file: src/lib.tb\n{LIBRARY}# file: src/app.tb
module app
import define One from lib  # for later
agent Clerk
    responsibility "File it."
tool Pay
strategy Run
    uses Clerk
    gives Integr
    do
        Clerk
        Pay
        give [1,000]
# file: touba.manifest.json
{{"manifest_version": "touba-manifest-v1", "bindings": {{}}}}
""",
    )
    before = state(tmp_path)
    done = touba("check", "--fix", cwd=tmp_path)
    assert (done.returncode, state(tmp_path)) == (1, before)
    assert done.stderr == touba("check", cwd=tmp_path).stderr


@pytest.mark.parametrize("path", [".", "src/middle.tb"])
def test_an_unused_import_that_another_program_needs_is_kept(tmp_path, path):
    write_files(
        tmp_path,
        LOADED_FOR_ANOTHER + "    # file: src/z.tb\n    module z\n    import define One from middle\n",
    )
    done = touba("check", "--fix", path, cwd=tmp_path)
    assert (tmp_path / "src/middle.tb").read_text() == files_of(LOADED_FOR_ANOTHER)["src/middle.tb"]
    assert "Note: src/middle.tb: Its unused imports were kept. Without them, `" in done.stderr
    assert ("import" in (tmp_path / "src/z.tb").read_text()) == (path != ".")


@pytest.mark.parametrize("own", ["", "strategy Own\n    gives Int\n    do\n        give 2\n"])
def test_a_run_starts_at_the_same_entry_afterwards(tmp_path, own):
    job = "strategy Job\n    gives Int\n    do\n        give 1\n"
    app = write_files(
        tmp_path, f"# file: a.tb\nmodule a\nimport strategy Job from b\n{own}# file: b.tb\nmodule b\n{job}"
    )
    done = touba("check", "--fix", app)
    assert ("would start at another entry" in done.stderr) == ("import" in app.read_text()) == (not own)
    assert touba("run", app, "--output", "result", cwd=tmp_path).stdout == ("2\n" if own else "1\n")


def test_an_unused_import_that_a_scenario_needs_is_kept_and_the_rest_is_fixed(app, tmp_path):
    write_files(
        tmp_path, "# file: src/jobs.tb\nmodule jobs\nstrategy Job\n    gives Int\n    do\n        give 1\n"
    )
    line = "import strategy Job from jobs\nimport define"
    own = "strategy Own\n    gives Int\n    do\n        give 2\n"
    app.write_text(BROKEN.replace(", Two", "").replace("import define", line) + own, "utf-8")
    scenario = {
        "scenario_version": "touba-scenario-v1",
        "program": "src/app.tb",
        "entry": "strategy:jobs/Job",
    }
    (tmp_path / "job.scenario.json").write_text(json.dumps(scenario | {"expect": {"status": "success"}}))
    done = touba("check", "--fix", cwd=tmp_path)
    assert (done.returncode, app.read_text("utf-8")) == (0, FIXED.replace("import define", line) + own)
    assert "`job.scenario.json` would have the problem" in done.stderr


@pytest.mark.parametrize(
    ("folder", "project"),
    [("vendor/tax", '{"packages": [{"manifest": "vendor/tax/touba.package.json"}]}'), ("packages/tax", "{")],
)
def test_an_installed_package_is_not_touched(tmp_path, folder, project):
    (tmp_path / "touba.project.json").write_text(project)
    source = write_files(tmp_path / folder, f"# file: src/app.tb\n{BROKEN}# file: src/lib.tb\n{LIBRARY}")
    (tmp_path / folder / "touba.package.json").write_text('{"name": "tax"}')
    before = state(tmp_path)
    for path in (tmp_path, source):
        assert "It belongs to an installed package" in touba("check", "--fix", path).stderr
    assert state(tmp_path) == before


def test_the_author_of_a_package_can_fix_it(app, tmp_path):
    (tmp_path / "touba.package.json").write_text('{"name": "tax"}')
    touba("check", "--fix", cwd=tmp_path)
    assert app.read_text("utf-8") == FIXED


def test_only_the_selected_files_change(app, tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links/app.tb").symlink_to(app)
    before = state(tmp_path)
    assert "lies outside" in touba("check", "--fix", "links", cwd=tmp_path).stderr
    touba("check", "--fix", "src/lib.tb", cwd=tmp_path)
    assert state(tmp_path) == before


def test_a_file_that_is_saved_meanwhile_is_left(app):
    workspace = Workspace()
    workspace.snapshot.source(app)
    app.write_text(BROKEN + "# Saved just now.\n", "utf-8")
    fixes = fix_selection(workspace, Selection([app], {}))
    assert (fixes.applied, app.read_text("utf-8")) == ({}, BROKEN + "# Saved just now.\n")
    assert "changed while it was being fixed" in fixes.failed[app]


def test_a_read_only_file_exits_2_and_the_others_are_fixed(app, tmp_path, monkeypatch):
    (other := app.with_name("other.tb")).write_text(BROKEN.replace("app", "other"), "utf-8")
    # Permissions would not stop root.
    monkeypatch.setattr(os, "access", lambda path, *_, **__: path != app)
    done = CliRunner().invoke(check, ["--fix", str(tmp_path)])
    assert (done.exit_code, app.read_text("utf-8"), "&&" in other.read_text("utf-8")) == (2, BROKEN, False)
    assert "app.tb: It cannot be written: Permission denied." in done.stderr


def test_on_github_a_fix_is_a_notice_and_nothing_else_is_printed(app, tmp_path):
    done = touba("check", "--fix", "--output-format", "github", cwd=tmp_path)
    [(level, at, _)] = commands(done.stdout)
    assert (level, at["file"], at["title"], done.stderr) == ("notice", "src/app.tb", "Fixed", "")


@pytest.fixture
def generated(tmp_path):
    """A project's generated module, from before its tool's parameter was renamed and a mistake was made."""
    source = write_files(
        tmp_path, 'tool Pay\n    description "Moves money."\n    takes cents as Int\n    gives Text\n'
    )
    (tmp_path / "touba.manifest.json").write_text('{"manifest_version": "touba-manifest-v1", "bindings": {}}')
    assert touba("handler", "generate", cwd=tmp_path).returncode == 0
    source.write_text(source.read_text().replace("cents as Int", "pence as Int;"))
    return tmp_path / "handlers/touba_tools.py"


def test_generated_code_is_updated_from_the_fixed_sources(generated, tmp_path):
    generated.write_bytes(codecs.BOM_UTF8 + generated.read_bytes().replace(b"\n", b"\r\n"))
    done = touba("check", "--fix", cwd=tmp_path)
    assert (done.returncode, "GeneratedCodeOutdated" in done.stderr) == (0, False)
    assert "Fixed handlers/touba_tools.py: Update the generated code." in done.stderr
    updated, before = generated.read_bytes(), state(tmp_path)
    assert "Fixed" not in touba("check", "--fix", cwd=tmp_path).stderr
    assert state(tmp_path) == before
    generated.unlink()
    touba("handler", "generate", cwd=tmp_path)
    assert b"pence" in updated
    assert updated == codecs.BOM_UTF8 + generated.read_bytes().replace(b"\n", b"\r\n")


def test_generated_code_is_selected_by_its_manifest_and_not_by_the_sources(generated, tmp_path):
    touba("check", "--fix", "src", cwd=tmp_path)
    assert "pence" not in generated.read_text()
    touba("check", "--fix", "touba.manifest.json", cwd=tmp_path)
    assert "pence" in generated.read_text()


def test_a_missing_module_that_a_handler_imports_is_generated(generated, tmp_path):
    generated.unlink()
    (tmp_path / "handlers/pay.py").write_text("from touba_tools import Pay\n")
    binding = {"handler": {"kind": "process", "command": "python3", "args": ["handlers/pay.py"], "cwd": "."}}
    manifest = {"manifest_version": "touba-manifest-v1", "bindings": {"tool:app/Pay": binding}}
    (tmp_path / "touba.manifest.json").write_text(json.dumps(manifest))
    assert "Generate the missing file" in touba("check", "--fix", cwd=tmp_path).stderr
    assert "pence" in generated.read_text()


def test_the_generated_code_of_an_installed_package_is_not_touched(generated, tmp_path):
    touba("check", "--fix", "src", cwd=tmp_path)
    (package := tmp_path / "vendor/tax").mkdir(parents=True)
    for name in ("src", "handlers", "touba.manifest.json"):
        (tmp_path / name).rename(package / name)
    (package / "touba.package.json").write_text('{"name": "tax"}')
    (tmp_path / "touba.project.json").write_text('{"packages": [{"path": "vendor/tax"}]}')
    before = state(tmp_path)
    assert (
        "touba_tools.py: It belongs to an installed package" in touba("check", "--fix", cwd=tmp_path).stderr
    )
    assert state(tmp_path) == before
