"""The `touba-dap` command."""

from __future__ import annotations

import click

from touba_core import __version__


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="touba-dap %(version)s")
@click.option(
    "--stdio", is_flag=True, expose_value=False, help="It is the only transport, so this changes nothing."
)
def main() -> None:
    """The debug adapter for Touba. An editor starts it, and speaks DAP on standard input and output."""
    # Imported here so that `--version` does not load the runtime.
    from touba_lsp.dap.adapter import serve

    serve()
