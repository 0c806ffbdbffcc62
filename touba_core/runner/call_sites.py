"""Replays a stored run to find what its records are about: which tool, its arguments and its caller.

A record holds only what entered the run from outside. All else follows from the AIR in the journal, so this
works for every format of journal, whatever has become of the source. No branch ever goes live: there is no
manifest, provider or secret here, and nothing is committed.
"""

from __future__ import annotations

import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from touba_core.air import model as air
from touba_core.base.refs import ref_kind, value_name
from touba_core.runtime.admission import load_program
from touba_core.runtime.branch import Branch
from touba_core.runtime.errors import AdmissionError, Business, Ending, RunError, Stopped
from touba_core.runtime.frame import Frame
from touba_core.runtime.interpreter import allow_deep_calls, run_entry, run_event
from touba_core.runtime.options import Controls, Options, saved_options
from touba_core.runtime.outcome import Wait
from touba_core.runtime.run import Host, Run
from touba_core.runtime.secrets import Secrets
from touba_core.runtime.state.journal import Journal, Place, Progress
from touba_core.runtime.state.journal_lock import NoCommitLock
from touba_core.runtime.state.store import Store
from touba_core.runtime.values import Object, Value

# A run that a time limit cut off may have been in an expression that takes hours.
_TIMEOUT_MS = 30_000


class CallSite(NamedTuple):
    """The state of the program as it came to a tool, an approval, a question or an agent's decision."""

    # The tool or the agent, or else the declaration that has the statement.
    ref: str
    caller_ref: str | None
    air_ref: Object | None
    # A call's arguments, an agent's inputs, an approval's context, or a question's `prompt`.
    values: Object


class ReplayedEnding(NamedTuple):
    """Where the records lead, as in a run's result."""

    status: str
    reason: str
    result: Value = None


class _RecordsUsedUp(Exception):
    """Unwinds a branch that has passed its last record."""


class Replay:
    """A run's call sites. It is the `Stepper` of the replay that finds them."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        # A run that ran to its end is followed there, since its journal may lack the result.
        progress = journal.progress
        has_ended = progress.status == "finished"
        self._goes_to_end = has_ended and (progress.ending is None or progress.ending.status == "success")
        self._sites: defaultdict[str, list[tuple[int, CallSite]]] = defaultdict(list)
        self._branches: dict[str, Branch] = {}
        self.ending: ReplayedEnding | None = None

    async def run(self, store: Store) -> None:
        """Replays as far as it can. The records beyond that have no site."""
        stored = self._journal
        try:
            program = load_program(stored.air)
            options = saved_options(stored.header.run_id, stored.progress.options)
        except AdmissionError:
            return
        journal = Journal(stored.path, stored.header, stored.air, Progress())
        journal.records = stored.records
        journal.frontier = dict.fromkeys(["", *stored.frontier], sys.maxsize)
        options = options.updated(Options(run_timeout_ms=_TIMEOUT_MS))
        run = Run(program, options, Controls(stepper=self), Host(Secrets()), NoCommitLock(store, journal))
        root = Branch(run)
        run.clock.start()
        allow_deep_calls()
        ending = None
        try:
            value = await (run_entry(root) if stored.header.event is None else run_event(root))
            ending = ReplayedEnding("success", "completed", value)
        except Stopped as stop:
            ending = ReplayedEnding("stopped", stop.reason)
        except RunError as error:
            if error.code is not Business.InvalidHumanApprovalCheckpoint:
                ending = ReplayedEnding("failure", error.code)
        except (_RecordsUsedUp, Ending, RecursionError, MemoryError):
            pass
        if root.tick == stored.frontier.get("", 0):
            self.ending = ending

    def site_of(self, place: Place) -> CallSite | None:
        name, tick = place
        if name not in self._branches or tick > self._branches[name].tick:
            return None
        sites = self._sites[name]
        later = bisect_left(sites, tick, key=lambda site: site[0])
        return sites[later - 1][1] if later else None

    async def reached(self, frame: Frame) -> None:
        branch = self._branches[frame.branch.id] = frame.branch
        # A context that cannot be evaluated is the statement's own failure, a moment later.
        with suppress(RunError):
            if (values := _values_at(frame)) is not None:
                # An agent with a fixed decision is first heard of after its record.
                is_late = frame.agent_state is not None and frame.agent_state.step is None
                site = CallSite(frame.ref, frame.caller_ref, frame.statement(), dict(values))
                self._sites[branch.id].append((branch.tick - is_late, site))
        if branch.tick >= self._journal.frontier.get(branch.id, 0) + self._goes_to_end:
            raise _RecordsUsedUp

    async def branching(self, frame: Frame, enter: Callable[[int], Awaitable[object]]) -> None:
        for index in branches_of(self._journal, frame.branch.id, frame.branch.groups):
            with suppress(_RecordsUsedUp, Ending):
                await enter(index)

    async def failed(self, frame: Frame, error: RunError) -> None:
        """Does nothing: the failure of an operation is in its record."""

    async def answer(self, frame: Frame, wait: Wait) -> object:
        raise _RecordsUsedUp

    def branch_ended(self, branch: Branch) -> None:
        """Does nothing: a replay enters each branch by itself."""


def branches_of(journal: Journal, parent: str, group: int) -> dict[int, str]:
    """The ids, by index, of the branches that have begun in a branch's group. Groups count from 1."""
    prefix = f"{parent}/group-{group}/" if parent else f"{journal.header.run_id}/parallel-{group}/"
    rests = {name: name.removeprefix(prefix) for name in journal.frontier if name.startswith(prefix)}
    return dict(sorted((int(rest), name) for name, rest in rests.items() if rest.isdecimal()))


def _values_at(frame: Frame) -> Object | None:
    """None where the next tick is plain computation."""
    node = frame.node
    if frame.agent_state:
        return frame.agent_state.inputs
    if isinstance(frame.definition, air.Tool):
        return frame.values
    if isinstance(node, air.ApprovalNode):
        # The handle of a literal or an expression is no name that the author would know.
        return {
            value_name(handle) if ref_kind(handle) == "value" else "context": frame.value(handle)
            for handle in node.context_refs
        }
    if isinstance(node, air.InteractionNode) and node.interaction_mode == "ask" and node.arguments:
        return {"prompt": frame.value(node.arguments[0])}
    return None
