"""Puts the server together."""

from __future__ import annotations

import importlib
import pkgutil

from touba_lsp import handlers
from touba_lsp.server import ToubaServer


def create_server() -> ToubaServer:
    server = ToubaServer()
    for found in pkgutil.iter_modules(handlers.__path__, f"{handlers.__name__}."):
        module = importlib.import_module(found.name)
        for method, handler, options in getattr(module, "FEATURES", ()):
            server.feature(method, options)(handler)
        for name, command in getattr(module, "COMMANDS", {}).items():
            server.command(name)(command)
    return server
