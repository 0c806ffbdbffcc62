"""Plays a scenario as a rehearsal, and notes what happens. It leaves no file behind."""

from __future__ import annotations

import asyncio
import tempfile
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from touba_core.manifest.base_models import RunLimits
from touba_core.runtime import runs
from touba_core.runtime.admission import load_program
from touba_core.runtime.branch import Branch
from touba_core.runtime.cancellation import Cancellation
from touba_core.runtime.errors import Halted, RunError
from touba_core.runtime.frame import Frame
from touba_core.runtime.options import Controls, Options
from touba_core.runtime.outcome import Outcome, Wait
from touba_core.runtime.program import LoadedProgram
from touba_core.runtime.protocols import DecisionProvider
from touba_core.runtime.state.exchanges import Exchange
from touba_core.runtime.state.store import Store
from touba_core.runtime.values import Object, Value
from touba_core.scenarios.replies import FailureAfterWrite, ReplyRequest, decision_of, request_of

DEFAULT_SECONDS = 60
# For an attempt with a live model, which may be slow and may have to wait for a rate limit.
DEFAULT_LIVE_SECONDS = 300
# How many such attempts are under way at a time.
DEFAULT_LIVE_JOBS = 4

# Nothing here reads the events of plain computation.
_MAX_PLAIN_EVENTS = 1

loaded = lru_cache(maxsize=4)(load_program)


class ScenarioSetup(NamedTuple):
    """The AIR, manifest and timeout of a scenario. It is JSON, so that it can be sent to another process."""

    air: str
    manifest: str | None = None
    seconds: float = DEFAULT_SECONDS


@dataclass
class Playback:
    """What happened while a scenario was played."""

    program: LoadedProgram
    # Called whenever a node starts.
    on_step: Callable[[], None] | None = None
    requests: list[ReplyRequest] = field(default_factory=list)
    unanswered: list[ReplyRequest] = field(default_factory=list)
    # By a node's id, with "" for how often it started and with a role for how often that edge was taken.
    visits: Counter[tuple[str, str]] = field(default_factory=Counter)
    agent_calls: Counter[str] = field(default_factory=Counter)
    failures: set[str] = field(default_factory=set)
    # For each `parallel` that was ended, the code of the failure, or `RuntimeStopped`.
    group_endings: set[str] = field(default_factory=set)
    # The nodes that ran, in the order of their latest start.
    latest: dict[str, None] = field(default_factory=dict)
    # The requests to live models.
    exchanges: list[Exchange] = field(default_factory=list)
    # The records of the run's journal, by branch and tick.
    journal_records: Mapping[tuple[str, int], Object] = field(default_factory=dict)

    def visit_counts(self) -> list[tuple[str, str, int]]:
        return [(node_id, role, count) for (node_id, role), count in self.visits.items()]

    def note_visit(self, node_id: str, role: str | None) -> None:
        self.visits[node_id, role or ""] += 1
        if role is None:
            self.latest.pop(node_id, None)
            self.latest[node_id] = None
            if self.on_step:
                self.on_step()

    def note_event(self, event: Object) -> None:
        if event["kind"] == "agent_capabilities_listed":
            self.agent_calls[event["payload"]["agent_ref"]] += 1
        elif event["kind"] == "failure_detected":
            self.failures.add(str(event["payload"]["runtime_error_code"]))
        elif event["kind"] == "parallel_join_failed":
            self.group_endings.add(str(event["payload"]["runtime_error_code"]))

    def tool_calls(self, ref: str) -> list[ReplyRequest]:
        """Lists a tool's calls that passed every check and approval, where a real run starts the handler."""
        return [request for request in self.requests if (request.section, request.ref) == ("tools", ref)]

    def count(self, ref: str) -> int:
        """How often a declaration was called."""
        graph = next((graph for graph in self.program.graphs.values() if graph.owner_ref == ref), None)
        if graph is None:
            return len(self.tool_calls(ref)) + self.agent_calls[ref]
        # A body may start with a loop, to which its own edges lead back.
        returns = (
            count
            for (node_id, role), count in self.visits.items()
            if role and node_id in graph.nodes and graph.after(graph.nodes[node_id], role) is graph.entry  # type: ignore[arg-type]
        )
        return self.visits[graph.entry.id, ""] - sum(returns)


class Player:
    """The stepper that answers a scenario's waits. In `parallel`, each call takes as long as any other."""

    def __init__(self, record: Playback, answer: Callable[[ReplyRequest], Value]) -> None:
        self._record, self._answer = record, answer

    async def answer(self, frame: Frame, wait: Wait) -> object:
        request = request_of(wait)
        self._record.requests.append(request)
        try:
            reply = self._answer(request)
        except Halted:
            self._record.requests.pop()
            raise
        except FailureAfterWrite:
            # `on failure` catches nothing after a write, in this branch or around its group.
            frame.branch.writes += 1
            frame.run.progress.count("writes")
            raise
        if reply is None:
            self._record.unanswered.append(request)
        return reply

    async def failed(self, frame: Frame, error: RunError) -> None:
        if not error.was_seen:
            error.was_seen = True
            await _after_calls_under_way(frame)

    async def reached(self, frame: Frame) -> None:
        self._record.journal_records = frame.run.journal.records
        kind = frame.branch.parallel_state and frame.node and frame.node.kind
        if kind == "stop":
            await _after_calls_under_way(frame)
        elif kind == "human_approval":
            # The other branches start their calls while a person thinks.
            await asyncio.sleep(0)

    async def branching(self, frame: Frame, enter: Callable[[int], Awaitable[object]]) -> None:
        pass

    def branch_ended(self, branch: Branch) -> None:
        # A group with a `halted` branch has no result. The runtime takes that for a pause, and would not
        # start the later item that is to end it.
        if branch.parallel_state and not self._record.unanswered:
            branch.parallel_state.is_pausing = False


async def _after_calls_under_way(frame: Frame) -> None:
    """Waits until the calls that other branches have started are answered, as a real run would have to."""
    if frame.branch.parallel_state:
        async with frame.run.answers.one_at_a_time:
            pass


async def play(
    stage: ScenarioSetup,
    scenario: Object,
    answer: Callable[[ReplyRequest], Value],
    cancellation: Cancellation,
    on_step: Callable[[], None] | None = None,
    providers: Mapping[str, DecisionProvider] | None = None,
) -> tuple[Outcome, Playback]:
    """Plays a scenario. `providers` decide for the agents with those refs, and `answer` gives the rest."""
    record = Playback(loaded(stage.air), on_step)
    controls = Controls(
        stepper=Player(record, answer),
        on_event=record.note_event,
        on_visit=record.note_visit,
        max_events=_MAX_PLAIN_EVENTS,
        cancellation=cancellation,
        rehearsal_providers=providers or {},
        on_exchange=record.exchanges.append,
    )
    return await rehearse(stage, scenario, controls, is_stored=False), record


async def rehearse(
    stage: ScenarioSetup, scenario: Object, controls: Controls, *, is_stored: bool = True
) -> Outcome:
    """Runs a scenario's entry with its inputs, limits and choices. The controls' stepper gives replies."""
    # The runtime's messages name the manifest as the scenario does. It is never read from there.
    manifest = Path(scenario["manifest"]) if stage.manifest is not None else None
    controls.texts = {manifest: stage.manifest or ""} if manifest else {}
    controls.agent_decisions = {ref: decision_of(one) for ref, one in scenario.get("choices", {}).items()}
    limits = scenario.get("limits", {})
    options = Options(
        rehearse=True,
        manifest=manifest,
        run_timeout_ms=max(1, int(stage.seconds * 1000)),
        limits=RunLimits(**{key: limits[key] for key in limits if key in RunLimits.model_fields}),
        **{key: limits[key] for key in limits if key not in RunLimits.model_fields},
    )
    if controls.rehearsal_providers:
        # Only the scenario's own timeout ends a slow request.
        options = options.updated(Options(provider_timeout_ms=int((stage.seconds + 1) * 2000)))
    with tempfile.TemporaryDirectory(prefix="touba-scenario-", ignore_cleanup_errors=True) as folder:
        store, program = Store(Path(folder).resolve()), loaded(stage.air)
        start = _start(stage.air, program, scenario)
        return await runs.start(store, start, options, controls, loaded=program, is_stored=is_stored)


def _start(air: str, program: LoadedProgram, scenario: Object) -> runs.Start:
    entry, inputs = scenario["entry"], scenario.get("inputs", {})
    if entry not in program.triggers:
        return runs.Start(air, entry, inputs)
    event = {"trigger_ref": entry, "event_id": "scenario", "source_kind": program.triggers[entry].event.kind}
    body = {"payload": scenario["payload"]} if "payload" in scenario else {}
    return runs.Start(air, event=event | {"arguments": inputs} | body)
