"""From the arguments of `launch` to a run, by the rules of `touba.run`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

from pygls.exceptions import JsonRpcInvalidParams

from touba_core.debug.source_map import DebugError
from touba_core.ide.running.entries import CannotRunError
from touba_core.runtime import runs
from touba_core.runtime.options import Controls, Options
from touba_core.runtime.outcome import Outcome
from touba_core.runtime.state.store import Store
from touba_core.runtime.values import Object
from touba_lsp.dap.wire import optional
from touba_lsp.running.arguments import parsed
from touba_lsp.running.lacks import undecided
from touba_lsp.running.plans import Plan, has_source, plan_of
from touba_lsp.server import ToubaServer


class Launch(NamedTuple):
    uri: str
    plan: Plan
    start: Callable[[Controls], Awaitable[Outcome]]
    # What a real run lacks. The list is complete once the run has come to its first statement.
    warnings: list[str]


async def launch_of(program: Path, arguments: Object) -> Launch:
    # It is never connected. It only finds the project, and its files, as it would for an editor.
    server = ToubaServer()
    server.runs.settings.initialize(optional(arguments, "settings", dict, {}))
    view = server.documents.view_of(program)
    if not has_source(view):
        raise DebugError(
            f"The `program` must be a Touba source that can be read as UTF-8, and {program} is not."
        )
    try:
        asked = parsed("launch", (arguments | {"uri": view.uri},))
        plan = await plan_of(server.runs, view, asked)
        plan.insist_on(asked.setup_id)
    except (JsonRpcInvalidParams, CannotRunError) as error:
        raise DebugError(getattr(error, "message", str(error))) from None
    # A launch file is used again and again, so an event gets a new id unless it has its own.
    given = asked.event if plan.is_trigger else asked.inputs
    inputs, event = plan.entrance(given or {}, is_new=True)
    start = runs.Start(plan.air.text, plan.entry, inputs, event, program, asked.run_id)
    warnings = [] if asked.rehearse else [lack.text for lack in undecided(plan)]

    async def started(controls: Controls) -> Outcome:
        controls.texts = {Path(path): text for path, text in plan.texts.items()}
        controls.on_warning = warnings.append
        return await runs.start(
            Store(server.runs.root(view)), start, Options.model_validate(plan.options), controls
        )

    return Launch(view.uri, plan, started, warnings)
