"""The `touba` command, which loads each subcommand when it is asked for."""

from __future__ import annotations

import gc
from functools import cache
from importlib import import_module
from types import ModuleType

import click

from touba_core import __version__
from touba_core.cli.reference import COMMANDS_NOT_OFFERED, refuse_command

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
    "test": "testing:test",
    "authority": "authority:authority",
    "verify": "verify:verify",
    "inspect": "inspect:inspect",
    "manifest": "scaffold:manifest",
    "handler": "scaffold:handler",
    "schema": "schema:schema",
    "doctor": "doctor:doctor",
    "version": "version:version",
    "explain": "explain:explain",
}


@cache
def _imported(module: str) -> ModuleType:
    """Imports a module, and hides what that has built from the cycle collector.

    Classes and functions are never garbage, and walking them would take a quarter of a short run's time.
    """
    gc.disable()
    try:
        return import_module(module)
    finally:
        gc.freeze()
        gc.enable()


class _Commands(click.Group):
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
