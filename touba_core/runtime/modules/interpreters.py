"""Chooses the program that runs a module."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from touba_core.runtime.modules.faults import Fault, ModuleError
from touba_core.runtime.tools.process import find_node

_CHILDREN = Path(__file__).with_name("children")


def is_python(module: Path) -> bool:
    return module.suffix == ".py"


def command_for(module: Path) -> list[str]:
    if is_python(module):
        # With no bytecode, a run writes nothing beside the module, and never misses a quick edit.
        return [_python_for(module), "-B", str(_CHILDREN / "python_child.py")]
    if node := find_node():
        return [node, str(_CHILDREN / "node_child.mjs")]
    raise ModuleError(Fault.UNAVAILABLE, "needs `node`, which is not on the PATH")


def _python_for(module: Path) -> str:
    if chosen := os.environ.get("TOUBA_HOST_PYTHON"):
        return chosen
    for folder in (*module.parents, Path.cwd(), *Path.cwd().parents):
        if os.path.isdir(folder / ".venv"):
            return str(folder / ".venv/bin/python")
    return sys.executable
