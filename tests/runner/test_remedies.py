"""Editors, the debugger and the Python API show the core's messages, so those may name no flag."""

import ast
import re
from pathlib import Path

import click

import touba_core
from touba_core.cli.main import main
from touba_core.cli.run.remedies import with_flags
from touba_core.runtime.advice import REMEDIES, remedy

ROOT = Path(touba_core.__file__).parents[1]
FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*")
# The work of commands that only the terminal has.
ONLY_FOR_THE_TERMINAL = ("doctor", "local_secrets", "new_project")
NOT_SHOWN_IN_EDITORS = (
    "touba_core/cli/",
    *(f"touba_core/runner/{name}.py" for name in ONLY_FOR_THE_TERMINAL),
    # The command lines of the server and the debug adapter themselves.
    *("touba_lsp/main.py", "touba_lsp/dap/main.py"),
    # The arguments of git, of a handler's interpreter, and of uv.
    *("touba_core/project/git.py", "touba_core/manifest/consistency.py", "touba_core/base/installation.py"),
)
# These describe an MCP server in a manifest and in an editor's prompt too. The last is an argument of `npx`.
OF_A_SERVER = {"--url", "--env", "--secret-env", "--header", "--secret-header", "--bearer", "--path", "--yes"}
# A flag of another program is that program's remedy in every front end.
OTHER_PROGRAMS = ("git fetch --unshallow",)


def flags_in(source):
    """The flags in a module's strings, apart from its docstrings."""
    tree = ast.parse(source)
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    texts = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in docstrings)
    for node in texts:
        if isinstance(text := node.value, str) and not any(words in text for words in OTHER_PROGRAMS):
            yield from ((node.lineno, flag) for flag in FLAG.findall(text))


def test_no_message_outside_the_command_line_names_a_flag():
    paths = (path for package in ("touba_core", "touba_lsp") for path in (ROOT / package).rglob("*.py"))
    sources = {path.relative_to(ROOT).as_posix(): path.read_text() for path in paths}
    shared = {name: source for name, source in sources.items() if not name.startswith(NOT_SHOWN_IN_EDITORS)}
    suspects = {name: source for name, source in shared.items() if FLAG.search(source)}
    found = ((name, line, flag) for name, source in suspects.items() for line, flag in flags_in(source))
    assert [one for one in found if not ("mcp" in one[0] and one[2] in OF_A_SERVER)] == []
    exempt = re.compile(rf"runner(\.| import .*)\b({'|'.join(ONLY_FOR_THE_TERMINAL)})\b")
    assert [name for name, source in shared.items() if exempt.search(source)] == []


def test_the_search_finds_a_flag_however_its_message_is_built():
    source = '"""Like --doc."""\nraise Error(f"Pass `--model` to {x}.", ["touba", "--project"], "a--b")'
    assert sorted(flags_in(source)) == [(2, "--model"), (2, "--project")]


def test_no_remedy_sends_an_editors_user_to_a_terminal():
    assert [code for code in REMEDIES if re.search(r"`touba |\bflags?\b", remedy(code, {}))] == []


def test_the_terminal_adds_only_flags_and_commands_that_it_has():
    context = click.Context(main)
    commands = [main.get_command(context, name) for name in ("run", "resume", "retry")]
    flags = {"--help", *(name for command in commands for one in command.params for name in one.opts)}
    added = " ".join(with_flags(code, remedy(code, {})) for code in REMEDIES)
    assert "--max-agent-steps" in FLAG.findall(added)
    assert set(FLAG.findall(added)) <= flags
    assert set(re.findall(r"`touba (\w+)", added)) <= set(main.list_commands(context))


def test_a_flag_is_not_offered_for_a_limit_that_the_program_sets():
    facts = {"budget_kind": "max_steps", "budget_authority_source": "air"}
    assert "--" not in with_flags("StepBudgetExceeded", remedy("StepBudgetExceeded", facts))
