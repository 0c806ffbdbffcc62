"""The completion scripts, in real shells."""

import os
import shutil
import subprocess

import pytest

from tests.cli.command import SCRIPTS, touba

# Calls the function that the script has registered, as bash does at a Tab. Outside a real completion
# `compopt` fails, so this one prints which of bash's own completions was asked for.
BASH = """
eval "$(touba completion bash)"
compopt() { echo "<$2>"; }
COMP_WORDS=(touba "$@") COMP_CWORD=$#
$(complete -p touba | sed 's/.*-F \\([^ ]*\\).*/\\1/') touba
printf '%s\\n' "${COMPREPLY[@]}"
"""


def in_shell(name, script, *arguments, cwd):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed.")
    variables = os.environ | {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}", "HOME": str(cwd)}
    done = subprocess.run(
        [name, "-c", script, *arguments], capture_output=True, text=True, cwd=cwd, env=variables
    )
    if "older than 4.4" in done.stderr:
        pytest.skip("Completion needs bash 4.4.")
    assert done.stderr == ""
    return done.stdout.split()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("projet d'été")
    (root / "main.tb").write_text(
        "module main\nstrategy Go\n    do\n        human.approve\n"
        "            with context as 1\n            into signed\n"
    )
    done = touba("run", "main.tb", "--run-id", "order-7", cwd=root)
    assert (root / ".touba/state/runs/order-7.sqlite").exists(), done.stderr
    return root


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("re", ["resume", "retry"]),
        ("--v", ["--version"]),
        ("runs p", ["prune"]),
        ("check --js", ["--json"]),
        ("check ma", ["<default>"]),
        ("explain UnknownTypeR", ["UnknownTypeReference"]),
        ("explain neov", ["neovim"]),
        ("resume or", ["order-7"]),
        ("inspect or", ["order-7"]),
        ("inspect ma", ["<default>"]),
        ("retry --project missing or", []),
        ("serve --", []),
    ],
)
def test_bash_completes(project, line, expected):
    assert in_shell("bash", BASH, "bash", *line.split(), cwd=project) == expected


def test_fish_completes(project):
    script = "touba completion fish | source; complete -C 'touba resume or'; complete -C 'touba check ma'"
    assert in_shell("fish", script, cwd=project) == ["order-7", "main.tb"]


def test_completing_a_command_loads_none_of_them():
    done = touba(_TOUBA_COMPLETE="bash_complete", COMP_WORDS="touba ", COMP_CWORD="1", PYTHONVERBOSE="1")
    assert "plain,check" in done.stdout
    assert "touba_core.cli.main" in done.stderr
    assert "touba_core.cli.check" not in done.stderr
