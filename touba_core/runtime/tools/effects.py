"""The entry of one external write: its id, its request's digest and its state.

The entry is on the disk before the handler starts, so that no write is ever made without a record.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from touba_core.air.digest import digest
from touba_core.manifest.model import Binding
from touba_core.runtime.branch import Operation
from touba_core.runtime.codes import Authority, Business, Handler
from touba_core.runtime.endings import RunError
from touba_core.runtime.frame import Frame
from touba_core.runtime.options import Options
from touba_core.runtime.state.ledgers import EffectConflictError, copy_effect, recorded_effect
from touba_core.runtime.tools.process import NotStarted
from touba_core.runtime.values import Object, without_none


def earlier_entry(operation: Operation) -> Object | None:
    """The entry of a write that this operation dispatched before a crash or a retry."""
    return (operation.begun or {}).get("effect")


def entry_facts(entry: Object, state: str) -> Object:
    named = {key: entry[key] for key in ("effect_id", "request_digest")}
    return named | {"effect_state": state, "effect_retry_mode": entry["retry_mode"]}


def unknown_outcome(entry: Object, reason: str) -> RunError:
    code = (
        Handler.EffectReconciliationRequired
        if entry["retry_mode"] == "reconcile"
        else Handler.EffectOutcomeUnknown
    )
    message = f"It is not known whether `{entry['tool_ref']}` made its write: {reason}."
    return RunError(code, message, **entry_facts(entry, "unknown"))


def check_resend(earlier: Object, binding: Binding | None) -> None:
    """Refuses to send a write again, unless it is known not to have been made or its key makes that safe."""
    if earlier["state"] == "applied":
        message = f"`{earlier['tool_ref']}` made its write, but the run has no result to go on with."
        raise RunError(Handler.EffectResultUnavailable, message, **entry_facts(earlier, "applied"))
    is_write = binding and binding.effect_contract.kind == "external_write"
    if earlier["state"] != "not_applied" and not (is_write and earlier["retry_mode"] == "idempotency_key"):
        was_cut_off = earlier["state"] == "dispatched"
        raise unknown_outcome(
            earlier,
            "the run's process died while it was under way"
            if was_cut_off
            else "its handler did not say, and sending it again could make it twice",
        )


def copy_to_effect_journal(options: Options, entry: Object) -> None:
    if options.effect_journal and not options.rehearse:
        with _as_run_error():
            copy_effect(options.effect_journal, entry)


@contextmanager
def _as_run_error() -> Iterator[None]:
    try:
        yield
    except EffectConflictError as error:
        message = (
            f"The effect journal has another request as write {error.row['effect_index']} of the run id "
            f"`{error.row['effect_scope_id']}`, so this one was not sent."
        )
        raise RunError(Authority.EffectRequestConflict, message, effect_id=error.row["effect_id"]) from None
    except (sqlite3.Error, OSError) as error:
        message = f"The effect journal cannot be written: {getattr(error, 'strerror', None) or error}."
        raise RunError(Business.EffectJournalWriteFailed, message) from error


class Effect:
    """One attempt at an external write."""

    def __init__(self, frame: Frame, operation: Operation, binding: Binding, resources: list[Object]) -> None:
        self._frame = frame
        self._run = run = frame.run
        self._operation = operation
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
        self.entry: Object = earlier or self._first_entry(asked, binding)
        # What is known of the write if this attempt never reaches its handler.
        self._state_before = "not_applied" if self.entry["state"] == "not_applied" else "unknown"
        if self._state_before == "unknown" and any(self.entry[key] != asked[key] for key in asked):
            message = "The binding has changed since this write was first dispatched."
            raise RunError(Authority.EffectRequestConflict, message, **entry_facts(self.entry, "unknown"))
        self.entry = {key: value for key, value in self.entry.items() if key != "is_stated"} | asked

    def _first_entry(self, asked: Object, binding: Binding) -> Object:
        """A new entry, or the one that the effect journal has from an earlier run with the same id."""
        entry = self._identity() | asked | {"attempt_count": 0, "state": "not_applied"}
        if path := self._run.options.effect_journal:
            with _as_run_error():
                row = recorded_effect(path, entry)
            if row and row["state"] != "not_applied" and row["retry_mode"] != "idempotency_key":
                self.entry = row
                self._note("applied" if row["state"] == "applied" else "unknown")
                self._operation.dispatching(is_write=True)
                check_resend(self.entry, binding)
            entry = row or entry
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
        place = {"effect_index": [branch.id, branch.writes + 1]} if branch.crew else {}
        request = {"tool_ref": self._frame.ref, "arguments": self._frame.values}
        return {"effect_id": f"effect:{digest(identity | place | request)}", **identity}

    @property
    def for_handler(self) -> Object:
        named = {key: self.entry[key] for key in ("effect_id", "request_digest")}
        return named | {"attempt_index": self.entry["attempt_count"] + 1}

    def dispatching(self, call_id: str) -> None:
        self.entry = self.entry | {"attempt_count": self.entry["attempt_count"] + 1, "last_call_id": call_id}
        self._note("dispatched")
        try:
            self._operation.dispatching(is_write=True)
            copy_to_effect_journal(self._run.options, self.entry)
        except RunError:
            self._note(self._state_before)
            raise

    def started(self, handler: Object) -> None:
        """Stores which process is about to get the request, since it may outlive the run's own."""
        self._operation.begin(**(self._operation.begun or {}), handler=handler)
        try:
            self._run.commit()
        except RunError as error:
            raise NotStarted(error.code, error.message) from error

    def never_started(self) -> None:
        """The handler did not start, which tells nothing of an earlier attempt."""
        self.ended(self._state_before)

    def ended(self, state: str, receipt: Object | None = None) -> None:
        self.entry = self.entry | {"receipt": receipt}
        self._note(state)
        # The run's own journal has the outcome, so the result is not lost for the want of a copy.
        with suppress(RunError):
            copy_to_effect_journal(self._run.options, self.entry)

    def _note(self, state: str) -> None:
        # A write that is refused before this keeps its number for a retry, which must meet the same conflict.
        if not self._is_counted:
            self._is_counted = True
            self._run.progress.count("effects")
        self.entry = self.entry | {"state": state}
        self._operation.note_write(may_be_made=state != "not_applied")
        # The arguments tell a person which write to look for in the other system.
        self._operation.begin(effect=self.entry, arguments=self._frame.values)
        unknown = self._run.progress.unknown_writes
        if state in ("dispatched", "unknown"):
            unknown[self.entry["effect_id"]] = self.entry | {"state": "unknown"}
        else:
            unknown.pop(self.entry["effect_id"], None)
