"""`touba check` on a project: its JSON files, which paths select them, and `--deny-warnings`."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from tests.cli.command import touba
from tests.cli.test_output_format import commands, results
from tests.support import write_files
from touba_core.cli.check import check

PROJECT = """
    # file: src/app.tb
    module app
    tool Pay
        description "Moves money."
        gives Text
    strategy Run
        uses Pay
        do
            Pay
                into _number
    # file: touba.manifest.json
    {"manifest_version": "touba-manifest-v1", "bindings": {}}
"""
SCENARIO = '{"scenario_version": "touba-scenario-v1", "program": "../src/gone.tb"}'


@pytest.fixture
def root(tmp_path):
    write_files(tmp_path / "shop", PROJECT)
    return tmp_path / "shop"


def found(*arguments, cwd):
    done = touba("check", "--json", *arguments, cwd=cwd)
    report = json.loads(done.stdout)
    assert report["ok"] == (done.returncode == 0)
    return done.returncode, [one["code"] for one in [*report["diagnostics"], *report["warnings"]]]


def test_a_missing_binding_fails_only_with_deny_warnings(root):
    assert found(cwd=root) == (0, ["ManifestBindingMissing"])
    assert found("--deny-warnings", cwd=root) == (1, ["ManifestBindingMissing"])
    done = touba("check", "--deny-warnings", cwd=root)
    assert "warning[ManifestBindingMissing]" in done.stderr
    assert "--> touba.manifest.json:1:43" in done.stderr
    assert done.stderr.endswith(
        "2 files: no errors, 1 warning.\nThe check fails because of --deny-warnings.\n"
    )


def test_deny_warnings_passes_a_clean_file_and_fails_on_a_warning_of_a_source(root):
    assert found("--deny-warnings", "src/app.tb", cwd=root) == (0, [])
    write_files(root, "strategy Run\n    do\n        give 2")
    assert found("--deny-warnings", "src/app.tb", cwd=root) == (1, ["ResultWithoutGives"])


@pytest.mark.parametrize(("flags", "level"), [((), "warning"), (("--deny-warnings",), "error")])
def test_both_formats_for_ci_mark_the_json_file(root, flags, level):
    github, sarif = (touba("check", "--output-format", one, *flags, cwd=root) for one in ("github", "sarif"))
    [(shown, at, _)] = commands(github.stdout)
    assert (shown, at["file"], at["title"]) == (level, "touba.manifest.json", "ManifestBindingMissing")
    assert [(one["level"], one["ruleId"]) for one in results(sarif.stdout)] == [(level, at["title"])]
    assert github.returncode == sarif.returncode == len(flags)


def test_a_path_selects_the_files_at_or_under_it_and_no_path_the_whole_project(root):
    (root / "scenarios").mkdir()
    (root / "scenarios/a.scenario.json").write_text(SCENARIO)
    everything = found(cwd=root / "src")
    assert everything[0] == 1
    assert {"ScenarioFileMissing", "ManifestBindingMissing"} <= {*everything[1]}
    assert found("shop", cwd=root.parent) == everything
    assert found("src", cwd=root) == (0, [])
    assert found("touba.manifest.json", cwd=root) == (0, ["ManifestBindingMissing"])
    assert found("scenarios", cwd=root) == (1, everything[1][:-1])


def test_each_project_in_a_folder_is_checked_against_its_own_sources(root):
    write_files(root.parent / "other", PROJECT.replace("Pay", "Send"))
    warnings = json.loads(touba("check", "--json", root.parent).stdout)["warnings"]
    assert [("Send" in one["message"], "Pay" in one["message"]) for one in warnings] == [
        (True, False),
        (False, True),
    ]


def test_a_project_with_no_source_yet_is_checked_and_an_empty_folder_is_refused(tmp_path):
    done = touba("check", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (2, f"Error: {tmp_path}: this folder holds no `.tb` file\n")
    (tmp_path / "touba.project.json").write_text("[]")
    assert found(cwd=tmp_path) == (1, ["ProjectConfigInvalid"])


@pytest.mark.parametrize("format", ["--output-format=text", "--output-format=github", "--json"])
def test_a_secret_that_was_pasted_into_a_host_file_is_not_printed(root, format):
    profile = {"secrets_version": "touba-secrets-v1", "secrets": {"KEY": {"value": "hunter2"}}}
    (root / "touba.secrets.dev.json").write_text(json.dumps(profile))
    (root / "touba.manifest.json").write_text('{"manifest_version": "touba-manifest-v1", "env": "hunter2"}')
    done = touba("check", format, cwd=root)
    assert "InvalidSecretsFile" in done.stdout + done.stderr
    assert "hunter2" not in done.stdout + done.stderr


@pytest.mark.parametrize("is_link", [False, True])
def test_a_host_file_that_cannot_be_read_is_not_passed_over(root, is_link):
    if is_link:
        (root / "touba.rules.json").symlink_to("gone")
    else:
        (root / "touba.rules.json").write_text("{}", "utf-16")
    done = touba("check", "--json", cwd=root)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"touba.rules.json: {'no such file' if is_link else 'it is not UTF-8'}" in done.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"manifest_version": 3}', "this is not a JSON file that Touba checks"),
        ('{"air_schema_version": "touba-air-v1"}', "this is compiled AIR"),
        ('{"trace_protocol_version": "touba-trace-v1"}', "this is the trace of a run"),
        (None, "no such file"),
    ],
)
def test_a_named_json_file_that_has_no_checks_is_refused_with_the_cause(root, text, cause):
    if text:
        (root / "other.json").write_text(text)
    done = touba("check", "other.json", "touba.manifest.json", cwd=root)
    assert done.returncode == 2
    assert f"other.json: {cause}" in done.stderr
    assert ("ManifestBindingMissing" in done.stderr, "`module` line" in done.stderr) == (True, False)


def test_a_search_that_stops_short_says_so_and_fails_deny_warnings(tmp_path, monkeypatch):
    write_files(tmp_path, "module app")
    monkeypatch.setattr("touba_core.project.disk.MAX_FOLDERS", 1)
    done = CliRunner().invoke(check, ["--deny-warnings", str(tmp_path)])
    assert done.exit_code == 1
    assert "JSON files in the deepest ones were not checked" in done.stderr


@pytest.mark.parametrize(("path", "other_json"), [("src", False), ("src/app.tb", False), (".", True)])
def test_sources_without_host_files_load_no_pydantic(root, path, other_json):
    if other_json:
        (root / "touba.manifest.json").unlink()
        (root / "package.json").write_text("{}")
    script = "import sys\nfrom touba_core.cli.main import main\ntry: main()\nfinally: print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, "check", path], cwd=root, capture_output=True, text=True
    )
    loaded = done.stdout.split()
    assert (done.returncode, "pydantic" in loaded, "touba_core.ide.edits" in loaded) == (0, False, other_json)
