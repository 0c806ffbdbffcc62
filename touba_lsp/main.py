"""The `touba-lsp` command."""

from __future__ import annotations

import sys

from touba_lsp import collector


def main() -> None:
    arguments = sys.argv[1:]
    # Each part is imported only when it runs, because start-up time counts for all.
    if arguments[:1] == ["dap"]:
        from touba_lsp.dap.main import main as touba_dap

        touba_dap(arguments[1:])
    elif "--stdio" in arguments or (not arguments and not sys.stdin.isatty()):
        collector.hold_off()
        from touba_lsp.stdio import serve

        sys.exit(serve())
    else:
        from touba_core.cli.main import main as touba

        touba()
