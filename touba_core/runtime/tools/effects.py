"""Keeps the journal entry of an external write: its id, its request's digest and its state.

The entry is on the disk before a handler starts or a request leaves, so no write is made without a record.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from touba_core.air.digest import digest
from touba_core.manifest.model import Binding
from touba_core.runtime import functions
from touba_core.runtime.branch import Operation
from touba_core.runtime.errors import Authority, Business, Handler, RunError
from touba_core.runtime.frame import Frame
from touba_core.runtime.options import Options
from touba_core.runtime.outcome import Write, WriteState
from touba_core.runtime.protocols import NotStarted, StillRunning, UnusableResult
from touba_core.runtime.state.journal import Journal
from touba_core.runtime.state.ledgers import copy_effect, recorded_effect
from touba_core.runtime.tools import process
from touba_core.runtime.values import Object, without_none

_STATES_BY_PRECEDENCE = ("not_applied", "unknown", "applied")


def earlier_entry(operation: Operation) -> Write | None:
    """The entry of a write that this operation dispatched before a crash or a retry."""
    entry = (operation.begun or {}).get("effect")
    return Write.from_json(entry) if entry else None


def still_running(journal: Journal, call: Object) -> str | None:
    """Says so if an earlier attempt at a write may still be at work. `call` is what its executor recorded."""
    if functions.has_recorded(call):
        return functions.still_running(call, journal.path)
    return process.still_running(call)


def entry_facts(entry: Write, state: str) -> Object:
    named = {"effect_id": entry.effect_id, "request_digest": entry.request_digest}
    return named | {"effect_state": state, "effect_retry_mode": entry.retry_mode}


def unknown_outcome(entry: Write, reason: str) -> RunError:
    must_reconcile = entry.retry_mode == "reconcile"
    code = Handler.EffectReconciliationRequired if must_reconcile else Handler.EffectOutcomeUnknown
    message = f"It is not known whether `{entry.tool_ref}` made its write: {reason}."
    return RunError(code, message, **entry_facts(entry, "unknown"))


def unsettled(entry: Write, reason: str) -> RunError:
    """Builds the failure of a write that gave no result, and that was made or may have been."""
    if entry.state != "applied":
        return unknown_outcome(entry, reason)
    message = f"`{entry.tool_ref}` made its write, but the run has no result to continue with."
    return RunError(Handler.EffectResultUnavailable, message, **entry_facts(entry, "applied"))


def check_resend(earlier: Write, binding: Binding | None) -> None:
    """Refuses to send a write again, unless it is known not to have been made or its key makes that safe."""
    is_write = binding and binding.effect_contract.kind == "external_write"
    is_safe = is_write and earlier.retry_mode == "idempotency_key" and earlier.state != "applied"
    if earlier.state == "dispatched" and not is_safe:
        raise unsettled(earlier, "the run was interrupted while it was under way")
    if earlier.state != "not_applied" and not is_safe:
        raise unsettled(earlier, "its handler did not say, and sending it again could make it twice")


def copy_to_effect_journal(options: Options, entry: Write) -> None:
    if options.effect_journal and not options.rehearse:
        with _as_run_error():
            copy_effect(options.effect_journal, entry.json)


@contextmanager
def _as_run_error() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        message = f"The effect journal cannot be written: {getattr(error, 'strerror', None) or error}."
        raise RunError(Business.EffectJournalWriteFailed, message) from error


class Effect:
    """One attempt at an external write."""

    def __init__(self, frame: Frame, operation: Operation, binding: Binding, resources: list[Object]) -> None:
        self._frame = frame
        self._run = run = frame.run
        self._operation = operation
        self._is_entry_stored = False
        request = without_none(
            air_digest=run.program.digest,
            tool_ref=frame.ref,
            arguments=frame.values,
            resource_bindings=resources,
            configuration_digest=binding.configuration and digest(binding.configuration.values),
        )
        asked = {
            "tool_ref": frame.ref,
            "request_digest": digest(request),
            "retry_mode": binding.effect_contract.retry_mode,
        }
        earlier = earlier_entry(operation)
        self._is_counted = earlier is not None
        self.entry: Write = earlier or self._first_entry(asked, binding)
        self._state_before: WriteState = "unknown" if self.entry.state == "dispatched" else self.entry.state
        if self._state_before != "not_applied" and self.entry.json | asked != self.entry.json:
            message = "The binding has changed since this write was first dispatched."
            raise RunError(Authority.EffectRequestConflict, message, **entry_facts(self.entry, "unknown"))
        self.entry = Write.from_json({k: v for k, v in self.entry.json.items() if k != "is_stated"} | asked)

    def _first_entry(self, asked: Object, binding: Binding) -> Write:
        """A new entry, or the one that the effect journal has from an earlier run with the same id."""
        entry = Write.from_json(self._identity() | asked | {"attempt_count": 0, "state": "not_applied"})
        path = self._run.options.effect_journal
        with _as_run_error():
            row = recorded_effect(path, entry.json) if path else None
        if row:
            entry = Write.from_json(row | {"effect_index": entry.effect_index})
            if entry.state != "not_applied" and entry.retry_mode != "idempotency_key":
                self.entry = entry
                self._note("applied" if entry.is_applied else "unknown")
                self._operation.dispatching(is_write=True)
                check_resend(self.entry, binding)
        return entry

    def _identity(self) -> Object:
        run, branch = self._run, self._frame.branch
        identity = {
            "effect_scope_id": run.id,
            "air_digest": run.program.digest,
            "entry_ref": run.journal.header.entry_ref,
            "effect_index": run.progress.counts.get("effects", 0) + 1,
        }
        # Branches take their numbers in the order of a race, so there the id goes by the place in the branch.
        place = f"{branch.id}#{branch.writes + 1}" if branch.parallel_state else None
        call = {"tool_ref": self._frame.ref, "arguments": self._frame.values}
        effect_id = f"effect:{digest(identity | without_none(effect_index=place) | call)}"
        return without_none(effect_id=effect_id, **identity, branch_place=place, call_digest=digest(call))

    @property
    def for_handler(self) -> Object:
        named = {"effect_id": self.entry.effect_id, "request_digest": self.entry.request_digest}
        return named | {"attempt_index": self.entry.attempt_count + 1}

    def dispatching(self, call_id: str, *, stores_later: bool) -> None:
        """Records the attempt. With `stores_later`, the commit of `started` is the one that stores it."""
        self.entry = self.entry.updated(attempt_count=self.entry.attempt_count + 1, last_call_id=call_id)
        self._note("dispatched")
        if stores_later:
            self._operation.note_dispatch(is_write=True)
            return
        try:
            self._store_entry()
        except RunError:
            self._note(self._state_before)
            raise

    def _store_entry(self) -> None:
        self._operation.dispatching(is_write=True)
        copy_to_effect_journal(self._run.options, self.entry)
        self._is_entry_stored = True

    def started(self, handler: Object) -> None:
        """Records which process or call is about to get the request, since it may outlive the run."""
        self._operation.begin(**(self._operation.begun or {}), handler=handler)
        try:
            if self._is_entry_stored:
                self._run.commit()
            else:
                self._store_entry()
        except RunError as error:
            raise NotStarted(error.code, error.message) from error

    def failed(self, error: RunError) -> None:
        """Records what an executor's failure says about the write."""
        handler = (self._operation.begun or {}).get("handler")
        if isinstance(error, NotStarted):
            self.ended("not_applied")
        else:
            self.ended("applied" if isinstance(error, UnusableResult) else "unknown")
        if isinstance(error, StillRunning):
            self._operation.begin(**(self._operation.begun or {}), handler=handler)

    def ended(self, state: WriteState, receipt: Object | None = None) -> None:
        """Records this attempt's outcome. A handler that declines now does not undo an earlier attempt."""
        self.entry = self.entry.updated(receipt=receipt)
        self._note(max(state, self._state_before, key=_STATES_BY_PRECEDENCE.index))
        # The run's own journal has the outcome, so the result is not lost if the copy fails.
        with suppress(RunError):
            copy_to_effect_journal(self._run.options, self.entry)

    def _note(self, state: WriteState) -> None:
        # A write that is refused before this keeps its number for a retry, which must meet the same conflict.
        if not self._is_counted:
            self._is_counted = True
            self._run.progress.count("effects")
        self.entry = self.entry.updated(state=state)
        self._operation.note_write(may_be_made=state != "not_applied")
        # The arguments tell a person which write to look for in the other system.
        self._operation.begin(effect=self.entry.json, arguments=self._frame.values)
        unknown = self._run.progress.unknown_writes
        if state in ("dispatched", "unknown"):
            unknown[self.entry.effect_id] = self.entry.updated(state="unknown")
        else:
            unknown.pop(self.entry.effect_id, None)
