"""The `touba` command, which loads each subcommand when it is asked for."""

from __future__ import annotations

import os
import sys
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

import click

from touba_core import __version__
from touba_core.base.terminal import prepare_output
from touba_core.cli.process import building_until_exit, skip_pydantic_plugins
from touba_core.cli.reference import COMMANDS_NOT_OFFERED, refuse_command

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# A completion script sets it when it asks for the completions of a word.
COMPLETION_VARIABLE = "_TOUBA_COMPLETE"

# Each is imported only when it is asked for, so that `check` does not pay for loading the runtime.
_COMMANDS = {
    "init": "init:init",
    "new": "init:new",
    "secret": "secret:secret",
    "bind": "bind:bind",
    "import": "import_mcp:import_tools",
    "check": "check:check",
    "compile": "check:compile_command",
    "fmt": "fmt:fmt",
    "run": "run.commands:run",
    "resume": "run.commands:resume",
    "retry": "run.commands:retry",
    "trigger": "run.commands:trigger",
    "runs": "run.history:runs",
    "test": "testing.command:test",
    "authority": "authority:authority",
    "verify": "verify:verify",
    "inspect": "inspect:inspect",
    "manifest": "scaffold:manifest",
    "handler": "scaffold:handler",
    "schema": "schema:schema",
    "doctor": "doctor:doctor",
    "completion": "completion:completion",
    "version": "version:version",
    "explain": "explain.command:explain",
}


@cache
def _imported(module: str) -> ModuleType:
    with building_until_exit():
        return import_module(module)


def _matches(word: str) -> list[str]:
    """Expands a pattern for files, which no Windows shell does.

    click would do it for every argument, and would also replace `$NAME` and `%NAME%` in a run's inputs.
    """
    from glob import glob

    is_pattern = word.endswith((".tb", ".json")) and not os.path.lexists(word)
    return (sorted(glob(word, recursive=True)) if is_pattern else []) or [word]


class _Commands(click.Group):
    def main(self, *arguments: Any, **named: Any) -> Any:
        prepare_output()
        skip_pydantic_plugins()
        if sys.platform == "win32" and not arguments and named.get("args") is None:
            named["args"] = [path for word in sys.argv[1:] for path in _matches(word)]
        try:
            return super().main(*arguments, **named)
        except (Exception, KeyboardInterrupt):
            # A message would land in the middle of the line that the user is typing.
            if os.environ.get(COMPLETION_VARIABLE):
                sys.exit(1)
            raise

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        """Completes a command's name without its description, for which click would import every command."""
        from click.shell_completion import CompletionItem

        names = [CompletionItem(name) for name in _COMMANDS if name.startswith(incomplete)]
        return [*names, *click.Command.shell_complete(self, ctx, incomplete)]

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS_NOT_OFFERED:
            refuse_command(cmd_name)
        if cmd_name not in _COMMANDS:
            return None
        module, _, name = _COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(_imported(f"touba_core.cli.{module}"), name)
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="touba-lsp %(version)s")
def main() -> None:
    """Check, compile, format, run, test and review Touba programs.

    Editors start the language server with `touba-lsp --stdio`.
    """
