"""The `touba-lsp` command."""

from __future__ import annotations

import sys

from touba_lsp import gc_tuning


def main() -> None:
    arguments = sys.argv[1:]
    # Each part is imported only when it runs, to keep the start-up of each short.
    if arguments[:1] == ["dap"]:
        from touba_lsp.dap.main import main as touba_dap

        touba_dap(arguments[1:])
    elif "--stdio" in arguments or (not arguments and not sys.stdin.isatty()):
        gc_tuning.pause()
        from touba_lsp.stdio import serve

        sys.exit(serve())
    else:
        from touba_core.cli.main import main as touba

        touba()
