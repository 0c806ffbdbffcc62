"""The commands that lead from a run, or from a trace file, to the project's files. They start nothing."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from touba_core.air.digest import digest
from touba_core.base.spans import REF_PATTERN, Ref
from touba_core.ide.host.refs import declaration_of, modules_named
from touba_core.ide.running.compiled import Air, air_of
from touba_core.ide.running.entries import CannotRunError
from touba_core.ide.running.places import Place, Places, first_line
from touba_core.ide.running.rules import Rules, setting_for
from touba_core.ide.running.setup import Setup, find_setup
from touba_core.project.disk import is_json
from touba_core.project.program import Program, locate_in
from touba_core.runtime.advice import explain, explain_event
from touba_lsp.documents import View
from touba_lsp.protocol import plain_location
from touba_lsp.running import offers
from touba_lsp.running.arguments import Arguments, parsed
from touba_lsp.running.commands import view_for
from touba_lsp.running.journals import air_that_ran
from touba_lsp.running.plans import has_source

if TYPE_CHECKING:
    from touba_lsp.server import ToubaServer

_NODE = re.compile(rf"node:graph:(?P<owner>{REF_PATTERN.pattern}):\d+", re.ASCII)
_LONGEST_LINE = 200


async def places(ls: ToubaServer, arguments: tuple[object, ...]) -> dict[str, Any]:
    asked = parsed(offers.PLACES, arguments, "ids")
    view = view_for(ls, asked)
    program, air = await _what_ran(ls, view, asked)
    finder = Places(view.snapshot, program.entry.path, air) if program and air else None

    def place_of(written: str) -> Place | None:
        node = _NODE.fullmatch(written)
        if (ref := Ref.parse(node["owner"] if node else written)) is None:
            return None
        item = program.declaration(ref) if program else declaration_of(view.snapshot, view.path, ref)
        if (name := item and locate_in(item, ref)) is None:
            return None
        if node and finder:
            return finder.of({"owner_ref": str(ref), "node_id": written}, str(ref))
        return Place(name, is_stale=bool(node))

    # In this order, the statements of one declaration come together.
    found = {written: place for written in sorted(asked.ids) if (place := place_of(written))}
    return {
        "source": view.uri_of(program.entry.path) if program and air else None,
        "places": {written: _told(view, place) for written, place in found.items()},
    }


def _told(view: View, place: Place) -> dict[str, Any]:
    span = first_line(view.snapshot, place.span)
    text = view.snapshot.source(span.path).text[span.start : span.end][:_LONGEST_LINE]
    return {"location": plain_location(view.location(span)), "isStale": place.is_stale, "text": text}


def _programs(view: View, asked: Arguments) -> list[Program]:
    if not is_json(view.path):
        return [view.snapshot.program(view.path)] if has_source(view) else []
    entries = modules_named(view.snapshot, view.path, (asked.module_ref or "").removeprefix("module:"))
    return [view.snapshot.program(entry.path) for entry in entries]


async def _what_ran(ls: ToubaServer, view: View, asked: Arguments) -> tuple[Program | None, Air | None]:
    """Today's program, and the AIR that ran if it can still be had."""
    runs, programs = ls.runs, _programs(view, asked)
    if programs and asked.run_id and not is_json(view.path):
        with suppress(CannotRunError):
            root = runs.root(view)
            air = runs.latest_air.get((root, asked.run_id)) or await air_that_ran(runs, root, asked.run_id)
            return programs[0], air
    sound = [program for program in programs if asked.air_digest and not program.errors]

    def unchanged() -> Program | None:
        return next((one for one in sound if digest(air_of(one).document) == asked.air_digest), None)

    if program := await runs.aside(unchanged):
        return program, air_of(program)
    return next(iter(programs), None), None


def failure(ls: ToubaServer, arguments: tuple[object, ...]) -> dict[str, Any] | None:
    asked = parsed(offers.EXPLAIN, arguments, "event")
    view, trace = view_for(ls, asked), {"events": [asked.event]}
    if asked.event is None or (told := explain_event(trace, 0) or explain(trace)) is None:
        return None
    setup = Setup()
    with suppress(CannotRunError):
        setup = find_setup(view.snapshot, ls.runs.root(view), asked.manifest)
    rules = Rules(view.snapshot, view.path, next(iter(_programs(view, asked)), None), setup)
    facts = asked.event.get("payload")
    broken = rules.broken(told.code, facts if isinstance(facts, dict) else {})
    return {
        "code": told.code,
        "cause": told.cause,
        "chain": told.chain,
        "remedy": told.remedy,
        "nodeId": told.node_id,
        "rules": [{"name": name, "location": plain_location(view.location(span))} for name, span in broken],
        "setting": setting_for(told.code),
    }
