"""`touba version`, which scripts and the reference's SDKs start to learn what they are talking to."""

from __future__ import annotations

import platform

import click

from touba_core import __version__
from touba_core.cli.console import indented, write_output


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the versions as JSON.")
def version(as_json: bool) -> None:
    """Print the version."""
    facts = {
        "name": "touba-lsp",
        "cli": __version__,
        "python": platform.python_version(),
        # The reference ships its JavaScript SDK as an archive. Our handlers need no SDK.
        "distribution": {"sdk_archive": None},
    }
    write_output(indented(facts) if as_json else f"touba-lsp {__version__}\n")
