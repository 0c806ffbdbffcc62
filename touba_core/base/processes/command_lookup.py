"""Finds the program that a binding's `command` names, or an MCP server's."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from touba_core.base.processes.programs import is_absolute, program_at, system_folders, which

# Where installers put `node`, `npx`, `uvx` and `docker`, beyond the system's default path.
_USUAL_FOLDERS = (
    "/usr/local/bin",
    "/opt/homebrew/bin",
    "~/.local/bin",
    "~/.cargo/bin",
    r"C:\Program Files\nodejs",
)


def find_command(command: str) -> str | None:
    """The program for a bare command, or None if there is none. A command with a folder is returned as it is.

    The system's default path comes first, since a host that follows the protocol looks only there, and a
    binding must start the same program under both. `node` stands for the host's own Node, so there the order
    is the other way round.
    """
    if os.path.dirname(command):
        return command
    is_node = command in ("node", "node.exe")
    system, own = system_folders(), os.environ.get("PATH", "").split(os.pathsep)
    # A relative entry would let whatever folder a run starts in supply the program that gets the secrets.
    folders = filter(is_absolute, [*own, *system] if is_node else [*system, *own])
    return which("node" if is_node else command, list(folders))


def server_search_path(folder: Path, first: Sequence[str], inherited: str) -> list[str]:
    """The PATH of an MCP server that starts in `folder`. It serves even when none is `inherited`."""
    folders = [
        *(os.path.abspath(folder / one) for one in first),
        *inherited.split(os.pathsep),
        os.path.dirname(sys.executable),
        *map(os.path.expanduser, _USUAL_FOLDERS),
        *system_folders(),
    ]
    return list(dict.fromkeys(filter(is_absolute, folders)))


def find_on(command: str, search_path: Sequence[str], folder: Path) -> str | None:
    """The program for a command, or None. One that is a relative path counts from `folder`."""
    if os.path.dirname(command):
        return program_at(os.path.abspath(folder / command))
    return which(command, search_path)


def env_interpreter(program: str) -> str | None:
    """The command that a script's first line has `env` look for on the PATH."""
    try:
        with open(program, "rb") as file:
            words = os.fsdecode(file.readline(256)).replace("#!", "#! ", 1).split()
    except (OSError, ValueError):
        return None
    if len(words) < 3 or words[0] != "#!" or os.path.basename(words[1]) != "env":
        return None
    return next((word for word in words[2:] if not word.startswith("-") and "=" not in word), None)
