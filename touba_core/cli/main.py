"""The group of commands."""

from __future__ import annotations

import click

from touba_core import __version__
from touba_core.cli.check import check
from touba_core.cli.compile import compile_command
from touba_core.cli.fmt import fmt
from touba_core.cli.streams import Refusal

# Commands of the reference toolchain. A script that relies on one is told so, not that it has a typo.
_NOT_OFFERED = ("handler", "init", "inspect", "manifest", "new", "prepare", "run", "sdk", "secret", "trigger")


class _Commands(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _NOT_OFFERED:
            raise Refusal(f"touba-lsp does not offer `{cmd_name}` yet. The reference toolchain has it.")
        return super().get_command(ctx, cmd_name)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="touba-lsp %(version)s")
def main() -> None:
    """Check, compile and format Touba programs.

    Editors start the language server with `touba-lsp --stdio`.
    """


main.add_command(check)
main.add_command(compile_command)
main.add_command(fmt)
