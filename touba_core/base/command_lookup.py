"""Finds the program that a binding's `command` names."""

from __future__ import annotations

import os
import shutil


def find_command(command: str) -> str | None:
    """The program for a bare command, or None if there is none. A command with a folder is returned as it is.

    The system's default path comes first, since a host that follows the protocol looks only there, and a
    binding must start the same program under both. `node` stands for the host's own Node, so there the order
    is the other way round.
    """
    if os.path.dirname(command):
        return command
    is_node = command in ("node", "node.exe")
    system, own = os.defpath.split(os.pathsep), os.environ.get("PATH", "").split(os.pathsep)
    # A relative entry would let whatever folder a run starts in supply the program that gets the secrets.
    folders = filter(os.path.isabs, [*own, *system] if is_node else [*system, *own])
    name = "node" if is_node else command
    return next(filter(None, (shutil.which(os.path.join(folder, name)) for folder in folders)), None)
