"""The `touba-lsp` command."""

from __future__ import annotations

import sys


def main() -> None:
    arguments = sys.argv[1:]
    # Each half is imported only when it runs, because start-up time counts for both.
    if "--stdio" in arguments or (not arguments and not sys.stdin.isatty()):
        from touba_lsp.stdio import serve

        sys.exit(serve())
    else:
        from touba_core.cli.main import main as touba

        touba()
