"""The commands that put a trace's events in words, and lead from them to the project's files."""

from __future__ import annotations

import os
from contextlib import suppress

from touba_core.base.refs import Ref, module_of, node_owner
from touba_core.ide.host.json_files import declaration_of, modules_named
from touba_core.ide.run_failures import FailureLocator, RuleFinder, StatementPlace, first_line, setting_for
from touba_core.project.disk import is_json
from touba_core.project.host_files import host_root
from touba_core.project.program import Program, locate_in
from touba_core.runner.errors import CannotRunError
from touba_core.runner.events import explain, explain_event, label_of
from touba_core.runner.hosting.journals import air_that_ran
from touba_core.runner.hosting.plans import has_source
from touba_core.runner.programs import CompiledProgram, compiled
from touba_core.runner.setup import Setup, find_setup
from touba_core.runner.types import Object
from touba_lsp.documents import View
from touba_lsp.protocol import location_json
from touba_lsp.run_arguments import RunArguments
from touba_lsp.running.commands import view_for
from touba_lsp.running.remedies import HostFiles, remedy_commands
from touba_lsp.server import ToubaServer

_MAX_LINE = 200


async def places(ls: ToubaServer, asked: RunArguments) -> Object:
    view = view_for(ls, asked)
    program, air = await _what_ran(ls, view, asked)
    locator = FailureLocator(view.snapshot, program.entry.path, air) if program and air else None

    def place_of(written: str) -> StatementPlace | None:
        owner = node_owner(written)
        if (ref := owner or Ref.parse(written)) is None:
            return None
        item = program.declaration(ref) if program else declaration_of(view.snapshot, view.path, ref)
        if (name := item and locate_in(item, ref)) is None:
            return None
        if owner and locator:
            return locator.of({"owner_ref": str(ref), "node_id": written}, str(ref))
        return StatementPlace(name, is_stale=bool(owner))

    # In this order, the statements of one declaration come together.
    found = {written: place for written in sorted(asked.ids) if (place := place_of(written))}
    return {
        "source": view.uri_of(program.entry.path) if program and air else None,
        "places": {written: _place_reply(view, place) for written, place in found.items()},
    }


def _place_reply(view: View, place: StatementPlace) -> Object:
    span = first_line(view.snapshot, place.span)
    text = view.snapshot.source(span.path).text[span.start : span.end][:_MAX_LINE]
    return {"location": location_json(view.location(span)), "isStale": place.is_stale, "text": text}


def _programs(view: View, asked: RunArguments) -> list[Program]:
    if not is_json(view.path):
        return [view.snapshot.program(view.path)] if has_source(view.snapshot, view.path) else []
    entries = modules_named(
        view.snapshot, view.path, module_of(asked.module_ref or "") or asked.module_ref or ""
    )
    return [view.snapshot.program(entry.path) for entry in entries]


async def _what_ran(
    ls: ToubaServer, view: View, asked: RunArguments
) -> tuple[Program | None, CompiledProgram | None]:
    """Returns today's program, and the AIR that ran if it can still be had."""
    runs, programs = ls.runs, _programs(view, asked)
    if programs and asked.run_id and not is_json(view.path):
        with suppress(CannotRunError):
            root = runs.root(view)
            air = runs.recent_airs.get((root, asked.run_id)) or await air_that_ran(runs, root, asked.run_id)
            return programs[0], air
    sound = [program for program in programs if asked.air_digest and not program.errors]

    def unchanged() -> Program | None:
        return next((one for one in sound if compiled(one).loaded.digest == asked.air_digest), None)

    if program := await runs.in_thread(unchanged):
        return program, compiled(program)
    return next(iter(programs), None), None


def label_events(_: ToubaServer, asked: RunArguments) -> list[Object]:
    return [label_of(event)._asdict() for event in asked.events]


def explain_failure(ls: ToubaServer, asked: RunArguments) -> Object | None:
    view, trace = view_for(ls, asked), {"events": [asked.event]}
    if asked.event is None or (found := explain_event(trace, 0) or explain(trace)) is None:
        return None
    setup, program = Setup(), next(iter(_programs(view, asked)), None)
    is_in_a_project = view.path.is_absolute() and not os.path.isdir(view.path)
    root = host_root(view.snapshot, view.path) if is_in_a_project else ls.runs.root(view)
    with suppress(CannotRunError):
        setup = find_setup(view.snapshot, root, asked.manifest)
    rules = RuleFinder(view.snapshot, view.path, program, setup)
    facts = asked.event.get("payload")
    broken = rules.broken(found.code, facts if isinstance(facts, dict) else {})
    source = ls.documents.view_of(program.entry.path) if program and is_json(view.path) else view
    files = HostFiles(root, setup.manifest, setup.secrets)
    commands = remedy_commands(source, files, found.code, found.remedy, found.chain)
    return {
        "code": found.code,
        "cause": found.cause,
        "chain": found.chain,
        "remedy": found.remedy,
        "nodeId": found.node_id,
        "rules": [{"name": name, "location": location_json(view.location(span))} for name, span in broken],
        "setting": setting_for(found.code),
        "actions": [
            {"title": one.title, "command": one.command, "arguments": one.arguments}
            for one in (commands if ls.settings.is_trusted else ())
        ],
    }
