import json

import pytest

from tests.cli.command import touba
from tests.support import EXAMPLES, write_files

FORBIDDEN_CALL = """
    # file: src/app.tb
    module app
    import agent Reviewer from desk.agents

    strategy Run
        uses Reviewer
        do
            Reviewer
            while (true)
                show
                    with message as "支払い" ++ totl
    # file: src/desk/agents.tb
    module desk.agents

    agent Reviewer
        responsibility "Review."
"""


def report_of(*arguments):
    done = touba("check", "--json", *arguments)
    return done.returncode, json.loads(done.stdout)


def test_the_examples_are_clean_under_both_names_of_the_command():
    files = [path for kind in ("*.tb", "touba.*.json", "*.scenario.json") for path in EXAMPLES.rglob(kind)]
    count = sum(".touba" not in path.parts for path in files)
    assert report_of(EXAMPLES) == (0, {"ok": True, "diagnostics": [], "warnings": []})
    done = touba("check", EXAMPLES, program="touba-lsp")
    assert (done.returncode, done.stderr) == (0, f"Checked {count} files: no errors, no warnings.\n")


def test_what_a_terminal_shows(tmp_path, snapshot):
    write_files(tmp_path, FORBIDDEN_CALL)
    done = touba("check", ".", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == snapshot


def test_colour_is_for_terminals(tmp_path):
    entry = write_files(tmp_path, FORBIDDEN_CALL)
    assert "\x1b[1;31m^^^^^^^^\x1b[0m" in touba("check", entry, FORCE_COLOR="1", TERM="xterm").stderr


def test_source_text_cannot_steer_the_terminal(tmp_path):
    entry = write_files(tmp_path / "a\x1b[2J", 'define A as Int = "[red]x[/red]" # \x1b]0;title\x07')
    shown = touba("check", entry).stderr
    assert '"[red]x[/red]" # <U+001B>]0;title<U+0007>' in shown
    assert "\x1b" not in shown


def test_a_very_long_line_is_cut_around_the_error(tmp_path):
    entry = write_files(tmp_path, f'define A as Text = "{"a" * 5000}\\q{"b" * 5000}"')
    source, carets = touba("check", entry).stderr.splitlines()[3:5]
    assert len(source) < 300
    assert source[carets.index("^") :].startswith("\\q")


def test_json_counts_bytes_from_zero_and_names_a_shared_fault_once(tmp_path):
    write_files(
        tmp_path,
        """
        # file: src/a.tb
        module a
        import define Name from b
        # file: src/b.tb
        module b\r
        define Name as Text = "é" 1
        """,
    )
    code, report = report_of(tmp_path, tmp_path / "src/../src/b.tb")
    (entry,) = report["diagnostics"]
    assert (code, report["ok"], list(entry)) == (1, False, ["code", "message", "source_ref"])
    assert entry["source_ref"] == {
        "source_id": str(tmp_path / "src/b.tb"),
        "start_byte": 37,
        "end_byte": 38,
        "start_line": 1,
        "start_column": 27,
        "end_line": 1,
        "end_column": 28,
    }


def test_warnings_do_not_fail_and_hints_are_left_out(tmp_path):
    entry = write_files(tmp_path, "strategy Run\n    do\n        bind n as Int = 1\n        give 2")
    code, report = report_of(entry)
    assert (code, [warning["code"] for warning in report["warnings"]]) == (0, ["ResultWithoutGives"])


def test_hidden_folders_and_node_modules_are_not_searched(tmp_path):
    write_files(tmp_path, "# file: a.tb\nmodule a\n# file: .git/b.tb\n?\n# file: node_modules/c.tb\n?\n")
    (tmp_path / ".#a.tb").symlink_to("lock")
    assert touba("check", tmp_path).stderr == "Checked 1 file: no errors, no warnings.\n"


def test_a_python_environment_is_not_searched(tmp_path):
    write_files(tmp_path, "# file: a.tb\nmodule a\n# file: env/b.tb\n?\n# file: env/lib/c.tb\n?\n")
    (tmp_path / "env/pyvenv.cfg").touch()
    assert touba("check", tmp_path).stderr == "Checked 1 file: no errors, no warnings.\n"


def test_flags_add_roots_modules_and_package_interfaces(tmp_path):
    entry = write_files(
        tmp_path, "# file: app/a.tb\nmodule a\nimport memory M from b\n# file: lib/b.tb\nmodule b\nmemory M\n"
    )
    interfaces = tmp_path / "interfaces.json"
    interfaces.write_text(json.dumps([{"name": "lib", "source_root": str(tmp_path / "lib"), "exports": []}]))

    def codes(*flags):
        return [found["code"] for found in report_of(entry, *flags)[1]["diagnostics"]]

    assert codes() == ["ImportModuleNotFound"]
    assert codes("--module-source", tmp_path / "lib/b.tb") == []
    assert codes("--source-root", tmp_path / "lib", "--package-interfaces", interfaces) == [
        "PackageExportMissing"
    ]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent.tb", "no such file"),
        ("latin.tb", "latin.tb: it is not UTF-8"),
        ("importer.tb", "latin.tb: it is not UTF-8"),
        ("loop.tb", "symbolic links"),
        ("dangling.tb", "dangling.tb: "),
        ("empty", "holds no `.tb` file"),
    ],
)
def test_what_cannot_be_read_exits_2_with_the_cause_and_no_json(tmp_path, name, cause):
    (tmp_path / "latin.tb").write_bytes(b"module latin # caf\xe9")
    (tmp_path / "importer.tb").write_text("module importer\nimport memory M from latin\n")
    (tmp_path / "loop.tb").symlink_to("loop.tb")
    (tmp_path / "dangling.tb").symlink_to("gone")
    (tmp_path / "empty").mkdir()
    done = touba("check", "--json", tmp_path / name)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_a_terminal_shows_a_thousand_diagnostics_and_counts_the_rest(tmp_path):
    entry = write_files(tmp_path, "".join(f"define A{n} as Int = true\n" for n in range(1200)))
    shown = touba("check", entry).stderr
    assert shown.count("error[") == 1000
    assert "200 more are not shown" in shown
    assert shown.endswith("1,200 errors, no warnings.\n")


def test_a_command_of_the_reference_is_refused_by_name():
    done = touba("prepare", "--mode", "check")
    assert done.returncode == 2
    assert "does not offer `prepare`" in done.stderr


def test_the_server_command_tells_its_version():
    assert touba("--version", program="touba-lsp").stdout.startswith("touba-lsp 0.")
