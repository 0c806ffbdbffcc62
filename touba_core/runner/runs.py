"""Starting a run, and resuming, retrying or cancelling a stored one. It loads the whole runtime."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from touba_core.runner.forms import Form, result_form
from touba_core.runner.history import JournalSummary, Store, program_that_ran
from touba_core.runner.programs import CompiledProgram
from touba_core.runtime import runs
from touba_core.runtime.admission import saved_options
from touba_core.runtime.options import Controls as Controls
from touba_core.runtime.options import Options as Options
from touba_core.runtime.outcome import Outcome, Write
from touba_core.runtime.retry import WriteOutcome as WriteOutcome
from touba_core.runtime.runs import ExpectedRun as ExpectedRun
from touba_core.runtime.runs import refused as refused
from touba_core.runtime.tools.process import kill_all_handlers as kill_all_handlers
from touba_core.runtime.values import Object


@dataclass(frozen=True)
class NewRun:
    """A run that has not started: an entry with its inputs, or a trigger's event."""

    program: CompiledProgram
    options: Options
    # A ref or a name. An event names its own trigger.
    entry: str | None = None
    inputs: object = None
    event: object = None
    # The source or AIR file.
    origin: Path | None = None

    async def start(self, store: Store, controls: Controls, run_id: str | None = None) -> Outcome:
        entry = self.entry if self.event is None else None
        asked = runs.Start(self.program.text, entry, self.inputs, self.event, self.origin, run_id)
        return await runs.start(store, asked, self.options, controls)

    def check_event(self) -> Object:
        """Makes the checks of the event that need no state, and runs nothing. Raises `AdmissionError`."""
        return runs.dry_run(self.program.text, self.event, self.options)


class UnsettledWrite(NamedTuple):
    """A write that a retry cannot safely send again, with the form for the result that it had."""

    write: Write
    form: Form


@dataclass(frozen=True)
class StoredRun:
    """A run that has a journal. The fields that are set on `changes` replace its options."""

    store: Store
    run_id: str

    def options(self) -> Options:
        """The options with which it last ran. Raises `AdmissionError` if they are damaged."""
        listed = self.store.find(self.run_id)
        return saved_options(self.run_id, listed.options) if listed else Options()

    def retryable(self, *, only_records: bool = False) -> JournalSummary:
        """Lists the run, or raises the `AdmissionError` that a retry would get, before anyone is asked."""
        return runs.retryable(self.store, self.run_id, only_records=only_records)

    def unsettled_writes(self, listed: JournalSummary) -> list[UnsettledWrite]:
        program = program_that_ran(self.store, self.run_id)
        writes = (write for write in listed.open_writes if write.needs_outcome)
        return [UnsettledWrite(write, result_form(program, write.tool_ref)) for write in writes]

    async def resume(
        self, controls: Controls, changes: Options | None = None, expected: ExpectedRun | None = None
    ) -> Outcome:
        return await runs.resume(self.store, self.run_id, controls, self._completed(changes), expected)

    async def retry(
        self,
        controls: Controls,
        changes: Options | None = None,
        outcomes: Mapping[str, WriteOutcome] | None = None,
        generation: int | None = None,
    ) -> Outcome:
        return await runs.retry(
            self.store, self.run_id, controls, self._completed(changes), outcomes, generation
        )

    async def cancel(self) -> Outcome:
        return await runs.cancel(self.store, self.run_id)

    def _completed(self, changes: Options | None) -> Options | None:
        """Fills in the saved `limits`, so that changing one limit does not lift the others."""
        if changes is None or "limits" not in changes.model_fields_set:
            return changes
        limits = self.options().limits.model_copy(update=changes.limits.model_dump(exclude_none=True))
        return changes.model_copy(update={"limits": limits})
