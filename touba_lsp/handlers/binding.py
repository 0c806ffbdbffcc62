"""Answers `touba.bind`, the command behind the code action that binds a tool."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams

from touba_core.base.diagnostic import listing
from touba_core.ide.host.context import HostContext
from touba_core.ide.host.host_actions import LANGUAGE_NAMES
from touba_core.ide.host.json_files import host_file
from touba_core.project.disk import is_json, real_path
from touba_core.project.host_files import host_root
from touba_core.runner.binding.gaps import Gaps, ProjectBindings
from touba_core.runner.binding.plans import (
    KEY_QUESTION,
    MEANINGS,
    WRITES_QUESTION,
    Answers,
    Effect,
    Plan,
    PlannedFile,
    plan_bindings,
    replanned,
)
from touba_core.runner.errors import CannotRunError, InputError
from touba_lsp.connection import as_message
from touba_lsp.documents import View, path_of
from touba_lsp.handlers.planned_files import CANCEL, Declined, apply_files, choice
from touba_lsp.server import ToubaServer

Meaning = TypeVar("Meaning")

_USAGE = "touba.bind takes one object: {uri, tools?: [ref or name], manifest?: uri}."
_GRANT = {"Leave it": False, "Grant": True}
_MAX_LISTED_FILES = 8


class _Asked(NamedTuple):
    uri: str
    tools: list[str]
    manifest: Path | None


def bind(ls: ToubaServer, *arguments: object) -> asyncio.Task[dict[str, list[str]]]:
    return asyncio.create_task(_bind(ls, _parsed(arguments)))


def _parsed(arguments: tuple[object, ...]) -> _Asked:
    match arguments:
        case [{"uri": str(uri), **given}]:
            tools, manifest = given.get("tools") or [], given.get("manifest")
        case _:
            raise JsonRpcInvalidParams(_USAGE)
    if not (isinstance(tools, list) and all(isinstance(one, str) for one in tools)):
        raise JsonRpcInvalidParams(_USAGE)
    if manifest is None:
        return _Asked(uri, tools, None)
    if not (isinstance(manifest, str) and path_of(manifest).is_absolute()):
        raise JsonRpcInvalidParams(_USAGE)
    return _Asked(uri, tools, real_path(path_of(manifest)))


async def _bind(ls: ToubaServer, asked: _Asked) -> dict[str, list[str]]:
    try:
        plan = await _agreed_plan(ls, _surveyed(ls, asked)[1], asked)
        view, project = _surveyed(ls, asked)
        plan = replanned(project, plan)
        edited = await apply_files(ls, view, project, plan.files, "Bind")
    except Declined:
        return {"bound": [], "written": [], "edited": []}
    except CannotRunError as error:
        raise JsonRpcInvalidParams(as_message(str(error))) from None
    finally:
        ls.watch.refresh()
    ls.show_message(types.MessageType.Info, as_message(_result(project, plan, edited)))
    if plan.stubs and ls.client_supports("window.show_document.support"):
        with suppress(JsonRpcException):
            shown = types.ShowDocumentParams(view.uri_of(plan.stubs[0]), take_focus=True)
            await ls.window_show_document_async(shown)
    return {
        "bound": [tool.ref for tool in plan.answers.tools],
        "written": [view.uri_of(file.path) for file in plan.files if file not in edited],
        "edited": [view.uri_of(file.path) for file in edited],
    }


def _surveyed(ls: ToubaServer, asked: _Asked) -> tuple[View, ProjectBindings]:
    """The project as it is now, with its unsaved buffers."""
    ls.watch.refresh()
    view = ls.view(asked.uri)
    if view is None or not view.path.is_absolute():
        raise InputError("Save this file in a project first, since its bindings are kept beside it.")
    snapshot, manifest, sources = view.snapshot, asked.manifest, [view.path]
    if is_json(view.path):
        file = host_file(snapshot, view.path)
        sources = [entry.path for entry in HostContext(snapshot, file).entries] if file else []
        manifest = manifest or (view.path if file and file.kind == "manifest" else None)
    return view, ProjectBindings(snapshot, host_root(snapshot, view.path), manifest, sources)


async def _agreed_plan(ls: ToubaServer, project: ProjectBindings, asked: _Asked) -> Plan:
    tools: list[Gaps] = []
    effects: dict[str, Effect] = {}
    if not (wanting := project.wanting(asked.tools)):
        ls.show_message(types.MessageType.Info, "There is nothing to bind: no tool here lacks anything.")
        raise Declined
    for tool in wanting:
        if tool.is_unbound:
            effects[tool.ref] = await _asked_effect(ls, tool)
        # For a single tool, the question about the files is enough.
        elif tool.widens_binding and len(wanting) > 1 and not await _choice(ls, _requirements(tool), _GRANT):
            continue
        tools.append(tool)
    if not tools:
        raise Declined
    language = None
    if project.needs_language(tools):
        languages = {name: one for one, name in LANGUAGE_NAMES.items()}
        language = await _choice(ls, "Which language are the handlers in?", languages)
    plan = plan_bindings(project, Answers(tools, effects, language))
    if not await _choice(ls, _consent_question(project, plan), {"Write the files": True, CANCEL: False}):
        raise Declined
    return plan


async def _asked_effect(ls: ToubaServer, tool: Gaps) -> Effect:
    if not await _choice(
        ls, f"{_requirements(tool)} {WRITES_QUESTION}", {"No": False, "Yes, it writes": True}
    ):
        return "read-only"
    effects: dict[str, Effect] = {"No, or not sure": "writes", "Yes, it takes one": "idempotent"}
    return await _choice(ls, f"{tool.name} writes to another service. {KEY_QUESTION}", effects)


def _requirements(tool: Gaps) -> str:
    facts = " ".join(f"{label}: {text}." for label, text in tool.described())
    if not facts:
        return f"{tool.name} requires no permission, secret or memory."
    return f"{tool.name} requires {'the following' if tool.is_unbound else 'more than it has'}. {facts}"


def _consent_question(project: ProjectBindings, plan: Plan) -> str:
    tools, effects = plan.answers.tools, plan.answers.effects
    if len(tools) > 1:
        opening = f"Bind {listing(tool.name for tool in tools)}?"
    elif (tool := tools[0]).is_unbound:
        opening = f"Bind {tool.name} as a tool that {MEANINGS[effects[tool.ref]]}?"
    else:
        opening = _requirements(tool) if tool.adds_rights else f"Complete the binding of {tool.name}?"
    groups = {
        "creates": [file.path for file in plan.files if file.old is None],
        "updates": [file.path for file in plan.files if file.old is not None],
        "keeps": plan.kept,
    }
    sentences = (
        f"This {verb} {listing(map(project.shown, reversed(paths)), max_shown=_MAX_LISTED_FILES)}."
        for verb, paths in groups.items()
        if paths
    )
    warning = plan.answers.read_only_warning
    return " ".join(filter(None, [opening, warning and f"Warning: {warning}", *sentences]))


async def _choice(ls: ToubaServer, question: str, meanings: Mapping[str, Meaning]) -> Meaning:
    return await choice(ls, question, meanings, "touba bind")


def _result(project: ProjectBindings, plan: Plan, edited: list[PlannedFile]) -> str:
    tools = plan.answers.tools
    sentences = [f"Bound {listing(tool.name for tool in tools)}.", plan.drafts_note]
    if edited:
        sentences.append(f"Save {listing(project.shown(file.path) for file in edited)} to keep that.")
    # The server never reads the store, so it cannot tell whether a value is set.
    if project.reads_store and (handles := dict.fromkeys(one for tool in tools for one in tool.unlisted)):
        commands = listing(f"touba secret set {handle}" for handle in handles)
        sentences.append(f"Unless you have already, run {commands} in a terminal.")
    if plan.stubs:
        sentences.append(f"Write the handler in {listing(map(project.shown, plan.stubs))}.")
    return " ".join(filter(None, sentences))
