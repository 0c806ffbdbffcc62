"""Refuses the commands that only the reference toolchain has, and says where its `touba` is."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import NoReturn

from touba_core.cli.console import Refusal

# A script that relies on one is told so, not that it has a typo.
COMMANDS_NOT_OFFERED = (
    *("prepare", "sdk", "package", "explore", "supply-chain", "serve"),
    *("audit", "mcp", "rest", "compensation", "update", "trace"),
)
_LAUNCHER_BYTES = 4096


def refuse_command(name: str) -> NoReturn:
    raise Refusal(f"touba-lsp does not offer `{name}`. The reference toolchain has it.{hidden_reference()}")


def hidden_reference() -> str:
    """A space and a sentence that names another toolchain's `touba` on the PATH, if there is one.

    It is never started. Every installation of ours is a launcher that names our package.
    """
    for folder in filter(os.path.isabs, os.get_exec_path()):
        path = os.path.join(folder, "touba")
        if os.path.isfile(path) and os.access(path, os.X_OK):
            with suppress(OSError), open(path, "rb") as launcher:
                if b"touba_core" not in launcher.read(_LAUNCHER_BYTES):
                    return f" Another `touba` is on the PATH: {path}"
    return ""
