"""The run commands, and the settings that they read."""

from __future__ import annotations

import asyncio
import importlib
import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams

from touba_core.ide.running.entries import CannotRunError
from touba_core.ide.running.wording import as_message
from touba_core.manifest.json_values import members_at
from touba_lsp.running import offers
from touba_lsp.running.settings import SECTION
from touba_lsp.server import ToubaServer

_UNTRUSTED = "Nothing runs in a workspace that is not trusted."


def _command(name: str, module: str = "commands", *, starts_nothing: bool = False) -> Callable[..., object]:
    def execute(ls: ToubaServer, *arguments: object) -> object:
        if not (starts_nothing or ls.runs.settings.is_trusted):
            raise JsonRpcInvalidParams(_UNTRUSTED)
        # Imported here to keep the runtime out of the server's start-up.
        commands = importlib.import_module(f"touba_lsp.running.{module}")

        try:
            result = getattr(commands, name)(ls, arguments)
        except CannotRunError as error:
            raise JsonRpcInvalidParams(as_message(str(error))) from None
        return asyncio.create_task(_explained(result)) if inspect.iscoroutine(result) else result

    return execute


async def _explained(work: Awaitable[object]) -> object:
    try:
        return await work
    except CannotRunError as error:
        raise JsonRpcInvalidParams(as_message(str(error))) from None


async def did_change_configuration(ls: ToubaServer, params: types.DidChangeConfigurationParams) -> None:
    if SECTION in (settings := members_at(params.settings)):
        ls.runs.settings.change(settings[SECTION])
    elif ls.client_offers("workspace.configuration"):
        # Such a client says only that something has changed.
        wanted = types.ConfigurationParams([types.ConfigurationItem(section=SECTION)])
        with suppress(JsonRpcException):
            ls.runs.settings.change(next(iter(await ls.workspace_configuration_async(wanted) or ()), None))


def shutdown(ls: ToubaServer, params: None) -> None:
    ls.runs.leave()


COMMANDS = {
    offers.RUN: _command("run"),
    offers.RESUME: _command("resume"),
    offers.RETRY: _command("retry"),
    offers.CANCEL: _command("cancel"),
    offers.RUNS: _command("unfinished", starts_nothing=True),
    offers.STATE: _command("state", starts_nothing=True),
    offers.FORM: _command("form", starts_nothing=True),
    offers.SUBMIT: _command("submit"),
    offers.ENTRIES: _command("entries", "preparing", starts_nothing=True),
    offers.SETUP: _command("setup", "preparing", starts_nothing=True),
    offers.CHECK: _command("check", "preparing", starts_nothing=True),
    offers.PLACES: _command("places", "looking_back", starts_nothing=True),
    offers.EXPLAIN: _command("failure", "looking_back", starts_nothing=True),
    offers.SCENARIOS: _command("listed", "testing", starts_nothing=True),
    offers.TEST: _command("test", "testing"),
    offers.SAVE: _command("save", "saving"),
}
