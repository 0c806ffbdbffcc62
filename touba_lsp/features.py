"""Puts the server together."""

from __future__ import annotations

import importlib
import pkgutil

from touba_lsp import handlers, previews
from touba_lsp.handlers import actions, air, running
from touba_lsp.server import ToubaServer


def create_server() -> ToubaServer:
    server = ToubaServer()
    for module in pkgutil.iter_modules(handlers.__path__, f"{handlers.__name__}."):
        for method, handler, options in importlib.import_module(module.name).FEATURES:
            server.feature(method, options)(handler)
    server.command(previews.COMMAND)(air.preview_air)
    server.command(actions.COMMAND)(actions.apply_action)
    for name, command in running.COMMANDS.items():
        server.command(name)(command)
    return server
