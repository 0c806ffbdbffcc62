"""The entry of one external write. It is on the disk before the handler starts."""

from __future__ import annotations

import sqlite3
from contextlib import suppress

from touba_core.air.digest import digest
from touba_core.manifest.model import Binding
from touba_core.runtime.branch import Operation
from touba_core.runtime.codes import Authority, Business, Handler
from touba_core.runtime.endings import RunError
from touba_core.runtime.frame import Frame
from touba_core.runtime.state.ledgers import copy_effect
from touba_core.runtime.values import Object, without_none


def earlier_entry(operation: Operation) -> Object | None:
    """Of a write that was under way when the run's process died."""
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


class Effect:
    def __init__(self, frame: Frame, operation: Operation, binding: Binding, resources: list[Object]) -> None:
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
        self._earlier = earlier = earlier_entry(operation)
        if earlier and any(earlier[key] != value for key, value in asked.items()):
            message = "The binding has changed since this write was first dispatched."
            raise RunError(Authority.EffectRequestConflict, message, **entry_facts(earlier, "unknown"))
        self.entry: Object = earlier or self._numbered() | asked | {"attempt_count": 0}

    def _numbered(self) -> Object:
        run = self._run
        index = run.progress.count("effects")
        identity = {
            "effect_scope_id": run.id,
            "air_digest": run.program.digest,
            "entry_ref": run.journal.header.entry_ref,
            "effect_index": index,
        }
        return {"effect_id": f"effect:{digest(identity)}", **identity}

    @property
    def for_handler(self) -> Object:
        named = {key: self.entry[key] for key in ("effect_id", "request_digest")}
        return named | {"attempt_index": self.entry["attempt_count"] + 1}

    def dispatching(self, call_id: str) -> None:
        self.entry = self.entry | {"attempt_count": self.entry["attempt_count"] + 1, "last_call_id": call_id}
        self._note("dispatched")
        try:
            self._copy()
            self._operation.dispatching(is_write=True)
        except RunError:
            self.never_started()
            raise

    def never_started(self) -> None:
        """That tells nothing of an earlier attempt."""
        self._note("unknown" if self._earlier else "not_applied")

    def ended(self, state: str, receipt: Object | None = None) -> None:
        self.entry = self.entry | {"receipt": receipt}
        self._note(state)
        # The run's own journal has the outcome, so the result is not lost for the want of a copy.
        with suppress(RunError):
            self._copy()

    def _note(self, state: str) -> None:
        self.entry = self.entry | {"state": state}
        self._operation.note_write(may_be_made=state != "not_applied")
        self._operation.begin(effect=self.entry)
        unknown = self._run.progress.unknown_writes
        if state in ("dispatched", "unknown"):
            unknown[self.entry["effect_id"]] = self.entry | {"state": "unknown"}
        else:
            unknown.pop(self.entry["effect_id"], None)

    def _copy(self) -> None:
        options = self._run.options
        try:
            if options.effect_journal and not options.rehearse:
                copy_effect(options.effect_journal, self.entry)
        except (sqlite3.Error, OSError) as error:
            message = f"The effect journal cannot be written: {getattr(error, 'strerror', None) or error}."
            raise RunError(Business.EffectJournalWriteFailed, message) from error
