"""Answers `touba.mcpTools`, which lists an MCP server's tools, and `touba.importMcp`, which imports them."""

from __future__ import annotations

import asyncio
import re
import shlex
import sys
import uuid
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams

from touba_core.base.diagnostic import listing
from touba_core.base.printable import visible
from touba_core.manifest.json_values import members_at, string_at, value_at
from touba_core.manifest.mcp.binding import Server
from touba_core.project.host_files import host_root, project_around
from touba_core.runner.binding.gaps import ProjectBindings
from touba_core.runner.binding.plans import PlannedFile
from touba_core.runner.errors import CannotRunError, InputError
from touba_core.runner.hosting.child import Child, WorkerError
from touba_core.runner.hosting.import_jobs import Failure, Offer
from touba_core.runner.mcp_import.listing import by_name
from touba_core.runner.mcp_import.plans import Consent, ImportPlan, PlannedTool, plan_import
from touba_core.runner.mcp_import.request import ImportRequest, parsed_server
from touba_lsp.connection import as_message
from touba_lsp.documents import View
from touba_lsp.handlers.planned_files import CANCEL, Declined, apply_files, choice
from touba_lsp.server import ToubaServer

_SOURCE = "uri, module, server?: string, secrets?: [string]"
_LIST_USAGE = f"touba.mcpTools takes one object: {{{_SOURCE}}}."
_IMPORT_USAGE = (
    f"touba.importMcp takes one object: {{{_SOURCE}, listing?: string, tools?: [name], grant?: [name], "
    "readOnly?: [name], force?: boolean, interactive?: boolean}."
)
_ASSIGNMENT = re.compile(r"\w+=.*", re.DOTALL)
_HINTS = {
    "readOnlyHint": "read-only",
    "destructiveHint": "destructive",
    "idempotentHint": "idempotent",
    "openWorldHint": "open world",
}
_MAX_KEPT_OFFERS, _MAX_LINE_LENGTH, _MAX_TOLD = 4, 300, 5

# The latest offers with their projects' roots, by the tokens that the client was given.
_offers: dict[str, tuple[Path, Offer]] = {}


class _Asked(NamedTuple):
    uri: str
    module: str
    server: str | None
    secrets: list[str]
    token: str | None
    # Each of these three holds the server's names of tools.
    tools: list[str]
    grant: list[str]
    read_only: list[str]
    force: bool
    interactive: bool


def list_tools(ls: ToubaServer, *arguments: object) -> asyncio.Task[object]:
    return _started(ls, _list, _parsed(arguments, _LIST_USAGE))


def import_tools(ls: ToubaServer, *arguments: object) -> asyncio.Task[object]:
    return _started(ls, _import, _parsed(arguments, _IMPORT_USAGE))


def _started(
    ls: ToubaServer, work: Callable[[ToubaServer, _Asked], Awaitable[object]], asked: _Asked
) -> asyncio.Task[object]:
    async def answer() -> object:
        try:
            return await work(ls, asked)
        except Declined:
            return None
        except CannotRunError as error:
            raise JsonRpcInvalidParams(as_message(str(error))) from None

    if not ls.settings.is_trusted:
        raise JsonRpcInvalidParams("Nothing runs in a workspace that is not trusted.")
    return asyncio.create_task(answer())


def _parsed(arguments: Sequence[object], usage: str) -> _Asked:
    given = members_at(arguments[0]) if len(arguments) == 1 else {}

    def text(key: str) -> str | None:
        if not isinstance(value := given.get(key), str | None):
            raise JsonRpcInvalidParams(usage)
        return value

    def texts(key: str) -> list[str]:
        values = [] if given.get(key) is None else given[key]
        if not (isinstance(values, list) and all(isinstance(one, str) for one in values)):
            raise JsonRpcInvalidParams(usage)
        return values

    if not ((uri := text("uri")) and (module := text("module"))):
        raise JsonRpcInvalidParams(usage)
    source = (uri, module, text("server"), texts("secrets"), text("listing"))
    choices = (texts("tools"), texts("grant"), texts("readOnly"))
    return _Asked(*source, *choices, given.get("force") is True, given.get("interactive") is True)


def command_words(text: str, platform: str = sys.platform) -> list[str]:
    """Splits a command line. On Windows, backslashes and apostrophes are ordinary characters of a path."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if platform == "win32":
        lexer.escape, lexer.quotes = "", '"'
    return list(lexer)


def _server(asked: _Asked) -> Server | None:
    """Reads a URL, a command as a shell would split it, or either after the options of `touba import mcp`."""
    if asked.server is None:
        if asked.secrets:
            raise InputError("Give the server together with its secrets.")
        return None
    try:
        words = command_words(asked.server)
    except ValueError:
        raise InputError("The server's command has a quote that is not closed, or ends with `\\`.") from None
    if words and _ASSIGNMENT.fullmatch(words[0]):
        raise InputError(
            "No shell runs the command, so it cannot start with a variable. Give a key as a secret's handle, "
            "and any other variable as `--env NAME=VALUE -- COMMAND`."
        )
    if words and words[0].lower().startswith(("http://", "https://")):
        words = ["--url", *words]
    elif words and not words[0].startswith("--"):
        words = ["--", *words]
    is_http = parsed_server(words).url is not None
    return parsed_server([*(word for one in asked.secrets for word in _secret_option(one, is_http)), *words])


def _secret_option(secret: str, is_http: bool) -> tuple[str, str]:
    if is_http:
        return "--secret-header" if "=" in secret else "--bearer", secret
    return "--secret-env", secret if "=" in secret else f"{secret}={secret}"


def _project_view(ls: ToubaServer, uri: str) -> tuple[View, Path]:
    """The files as they are now, with unsaved buffers, and the root of the project at a file or folder."""
    ls.watch.refresh()
    view = ls.documents.view(uri)
    if view is None or not view.path.is_absolute():
        raise InputError("Save this file in a project first, or name the project's folder.")
    if view.path.suffix == ".tb":
        return view, host_root(view.snapshot, view.path)
    if not (folder := view.path if view.path.is_dir() else view.path.parent).is_dir():
        raise InputError(f"{folder} is not a folder.")
    return view, project_around(view.snapshot, folder)


async def _offer(ls: ToubaServer, asked: _Asked) -> tuple[Path, Offer]:
    request, (view, root) = ImportRequest(asked.module, _server(asked)), _project_view(ls, asked.uri)
    buffers = {path: file.text for path, file in view.snapshot.files.buffers.items() if path.is_absolute()}
    child = Child("touba_core.runner.hosting.import_jobs:offer")
    try:
        found: Offer | Failure = await child.run_for_request(root, buffers, request)
    except WorkerError as error:
        raise CannotRunError(f"The server's tools could not be listed. {error}") from None
    if isinstance(found, Offer):
        return root, found
    if lines := found.output.strip().splitlines():
        text = "\n".join(["The MCP server printed:", *map(visible, lines)])
        ls.window_log_message(types.LogMessageParams(types.MessageType.Warning, text))
        raise CannotRunError(f"{found.message} Its last output: {_line(lines[-1])}")
    raise CannotRunError(found.message)


def _line(text: str) -> str:
    """A server's text as one short line, with no character that hides or reorders others."""
    line = visible(" ".join(text.split()))
    return line if len(line) <= _MAX_LINE_LENGTH else f"{line[:_MAX_LINE_LENGTH]}…"


def _lacks(tool: PlannedTool) -> str:
    return (
        " ".join(f"{label}: {text}." for label, text in tool.lacks.described())
        if tool.lacks.adds_rights
        else ""
    )


async def _list(ls: ToubaServer, asked: _Asked) -> object:
    token = uuid.uuid4().hex
    _, offer = _offers[token] = await _offer(ls, asked)
    for stale in list(_offers)[:-_MAX_KEPT_OFFERS]:
        del _offers[stale]
    preview, listed = offer.preview, by_name(offer.listing.tools)
    return {
        "listing": token,
        "tools": [_row(tool, listed[tool.wire_name], offer) for tool in preview.tools],
        "skipped": [{"wireName": _line(name), "reason": _line(reason)} for name, reason in preview.skipped],
        "changes": list(map(_line, preview.changes)),
        "warnings": list(map(_line, preview.warnings)),
    }


def _row(tool: PlannedTool, listed: object, offer: Offer) -> dict[str, object]:
    return {
        "name": tool.name,
        "wireName": tool.wire_name,
        "description": _line(string_at(listed, "description") or ""),
        "hints": [word for key, word in _HINTS.items() if value_at(listed, "annotations", key) is True],
        "isIncluded": tool.wire_name in offer.included,
        "isReadOnly": tool.is_read_only,
        "suggestsReadOnly": tool.suggests_read_only,
        "lacks": _lacks(tool),
    }


async def _import(ls: ToubaServer, asked: _Asked) -> object:
    if asked.token is None:
        root, offer = await (_offer_with_progress if asked.interactive else _offer)(ls, asked)
    elif asked.token in _offers and _offers[asked.token][1].listing.request.module == asked.module:
        root, offer = _offers[asked.token]
    else:
        raise InputError("That list of tools is no longer known, so nothing was written. Import again.")
    if asked.interactive:
        asked = await _agreed(ls, asked, offer)
    view, _ = _project_view(ls, asked.uri)
    project = ProjectBindings(view.snapshot, root)
    plan = _plan(project, offer, asked)
    try:
        edited = await apply_files(ls, view, project, plan.files, "Import MCP tools")
    finally:
        ls.watch.refresh()
    message, source = as_message(" ".join(_result(project, plan, edited))), view.uri_of(plan.source)
    if asked.interactive:
        ls.show_message(types.MessageType.Info, message)
        if ls.client_supports("window.show_document.support"):
            with suppress(JsonRpcException):
                await ls.window_show_document_async(types.ShowDocumentParams(source, take_focus=True))
    return {
        "source": source,
        "imported": [tool.ref for tool in plan.tools],
        "written": [view.uri_of(file.path) for file in plan.files if file not in edited],
        "edited": [view.uri_of(file.path) for file in edited],
        "message": message,
    }


async def _offer_with_progress(ls: ToubaServer, asked: _Asked) -> tuple[Path, Offer]:
    if not ls.client_supports("window.work_done_progress"):
        return await _offer(ls, asked)
    progress, token = ls.work_done_progress, uuid.uuid4().hex
    try:
        await progress.create_async(token)
    except JsonRpcException:
        return await _offer(ls, asked)
    progress.begin(
        token, types.WorkDoneProgressBegin("Asking the MCP server for its tools", cancellable=True)
    )
    work, button = asyncio.create_task(_offer(ls, asked)), progress.tokens[token]
    button.add_done_callback(lambda _: work.cancel())
    try:
        return await work
    except asyncio.CancelledError:
        if button.done():
            raise Declined from None
        raise
    finally:
        progress.tokens.pop(token, None)
        progress.end(token, types.WorkDoneProgressEnd())


async def _agreed(ls: ToubaServer, asked: _Asked, offer: Offer) -> _Asked:
    """Asks with standard prompts. Those have no lists, so the client's own choice of tools stands."""
    preview, chosen = offer.preview, {*offer.included, *asked.tools}
    tools = [tool for tool in preview.tools if tool.wire_name in chosen or not chosen]
    question = [f"Import {listing(tool.name for tool in tools)} into {asked.module}?"]
    question += _some("The server has changed.", preview.changes)
    question += _some("Warning:", preview.warnings)
    if not await choice(ls, " ".join(question), {"Import": True, CANCEL: False}, "touba import mcp"):
        raise Declined
    granted: list[str] = []
    for rights in dict.fromkeys(filter(None, map(_lacks, tools))):
        group = [tool for tool in tools if _lacks(tool) == rights]
        names = listing((tool.name for tool in group), max_shown=len(group))
        answers = {"Leave it": False, "Grant": True}
        if await choice(ls, f"Grant this to {names}? {rights}", answers, "touba import mcp"):
            granted += (tool.wire_name for tool in group)
    return asked._replace(grant=granted, force=True)


def _some(opening: str, sentences: Sequence[str]) -> Iterator[str]:
    if sentences:
        yield opening
        yield from (f"{_line(one).rstrip('.')}." for one in sentences[:_MAX_TOLD])
    if len(sentences) > _MAX_TOLD:
        yield f"And {len(sentences) - _MAX_TOLD} more."


def _plan(project: ProjectBindings, offer: Offer, asked: _Asked) -> ImportPlan:
    """Plans on the files as they are now, and grants only what the offer said that a tool lacks."""
    shown = {name: tool for tool in offer.preview.tools for name in (tool.name, tool.wire_name)}
    # As in a terminal, a first import that leaves no tool out also takes those that the server adds later.
    is_whole = not offer.included and all(tool.wire_name in asked.tools for tool in offer.preview.tools)
    request = replace(
        offer.listing.request, tools=tuple(asked.tools), wants_all=is_whole, is_forced=asked.force
    )
    chosen, consent = replace(offer.listing, request=request), Consent(read_only=asked.read_only)
    plan = plan_import(project, chosen, consent)
    if not asked.grant:
        return plan
    now = {tool.wire_name: _lacks(tool) for tool in plan.tools}
    for tool in (shown[name] for name in asked.grant if name in shown):
        if now.get(tool.wire_name) not in (None, "", _lacks(tool)):
            raise InputError(
                f"What `{tool.name}` requires changed while you were being asked, so nothing was written. "
                "Import again."
            )
    return plan_import(project, chosen, replace(consent, granted=asked.grant))


def _result(project: ProjectBindings, plan: ImportPlan, edited: list[PlannedFile]) -> Iterator[str]:
    # It comes first, since an editor may show only the start of a message.
    if edited:
        yield f"Save {listing(project.shown(file.path) for file in edited)} to finish."
    if plan.files:
        yield f"Imported {listing(tool.name for tool in plan.tools)}."
    else:
        yield f"{project.shown(plan.source)} is up to date."
    if lacking := [tool.name for tool in plan.tools if tool.lacks.adds_rights]:
        yield f"No call of {listing(lacking, 'or')} is allowed until you complete its binding."
    yield from _some("Warning:", plan.warnings)
    if plan.files:
        yield from _some("Left out:", plan.omissions)
