"""One use of `run`, `resume` or `retry`. However it ends, it writes its outputs and exits as it should."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

from touba_core.base.internal_errors import kind_and_place
from touba_core.cli.json_text import indented
from touba_core.cli.messages import note, say
from touba_core.cli.programs import CompileError
from touba_core.cli.run import report
from touba_core.cli.run.attendant import Attendant
from touba_core.cli.run.deliveries import Deliveries
from touba_core.cli.run.flags import Flags
from touba_core.cli.run.output import exit_code
from touba_core.cli.run.places import Sources, sources_of
from touba_core.cli.run.refusals import UsageRefusal, bad_usage
from touba_core.cli.run.settings import controls_from, options_from
from touba_core.cli.run.signals import Signals
from touba_core.cli.run.suggestions import sample_inputs, unnamed_files
from touba_core.runtime import runs
from touba_core.runtime.admission import saved_options
from touba_core.runtime.errors import Admission, AdmissionError, Business
from touba_core.runtime.options import Controls, Options
from touba_core.runtime.outcome import Outcome
from touba_core.runtime.state.store import Listed, Store

_CRASH = {"schema_version": "touba-command-error-v1", "code": "ExecutionInterrupted", "stage": "execution"}
# Their messages say what to do.
_NEED_NO_REMEDY = (Admission.RunPlanInvalid, Admission.AirUnreadable)


@contextmanager
def session_for(flags: Flags) -> Iterator[Session]:
    session = Session(flags)
    try:
        _check_working_directory()
        session.deliveries.check()
        yield session
    except AdmissionError as error:
        session.refuse(error)
    except CompileError as error:
        session.refuse(AdmissionError(Admission.AirInvalid, "air", str(error)), error)
    except Exception as error:
        session.crash(error)


def _check_working_directory() -> None:
    try:
        Path.cwd()
    except OSError as error:
        raise bad_usage(f"The working directory cannot be used: {error.strerror}.") from error


class Session:
    def __init__(self, flags: Flags) -> None:
        self.deliveries = Deliveries(flags)
        self.run_id = runs.new_run_id(rehearse="--rehearse" in flags, wanted=flags.get("--run-id"))
        self._flags = flags
        self._store: Store | None = None
        self._options = Options()
        self._sources = Sources()
        self._shown_waits: set[str] = set()
        self._signals = Signals(self._show_interruption)

    def start(self, store: Store, asked: runs.Start, options: Options) -> NoReturn:
        self._store, self._options, self._sources = store, options, sources_of(asked.origin, time.time())
        controls = self._controls(is_resumed=False)
        outcome = asyncio.run(runs.start(store, asked._replace(run_id=self.run_id), options, controls))
        if outcome.reason == Admission.ArgumentsInvalid and (owner := self._listed()):
            self._end(outcome, self._next_step(store, owner))
        is_misfit = outcome.reason == Business.EntryInputSchemaInvalid
        self._end(
            outcome,
            sample_inputs(asked.air, outcome.result["trace"]["run"]["entry_ref"]) if is_misfit else None,
        )

    def resume(
        self, store: Store, run_id: str, planned: Mapping[str, Any], expected: runs.Expected | None = None
    ) -> NoReturn:
        changes = self._take_up(store, run_id, planned)
        controls = self._controls(is_resumed=True)
        self._end(asyncio.run(runs.resume(store, run_id, controls, changes, expected)))

    def retry(self, store: Store, run: Listed, outcomes: Mapping[str, runs.WriteOutcome]) -> NoReturn:
        changes = self._take_up(store, run.run_id, {})
        controls = self._controls(is_resumed=True)
        self._end(asyncio.run(runs.retry(store, run.run_id, controls, changes, outcomes, run.generation)))

    def _take_up(self, store: Store, run_id: str, planned: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the options that replace those of the journal."""
        self._store, self.run_id, listed = store, run_id, store.find(run_id)
        saved = saved_options(run_id, listed.options) if listed else Options()
        limits = {**saved.limits.model_dump(exclude_none=True), **planned.get("limits", {})}
        changes = {**planned, **options_from(self._flags, {"limits": limits})}
        if listed:
            self._options = saved.model_copy(update=changes)
            self._sources = sources_of(listed.origin, datetime.fromisoformat(listed.started_at).timestamp())
        return changes

    def _next_step(self, store: Store, run: Listed) -> str:
        """For a run whose id was asked for again, which is how someone tries to go on with it."""
        if run.can_retry:
            return f"That run did not complete. To go on with it: {report.retry_command(store, run.run_id)}"
        if not run.is_finished:
            return f"That run has not ended. To go on with it: {report.resume_command(store, run.run_id)}"
        writes = " It made writes, which a new run would make again." if run.writes else ""
        return f"That run has ended, with the status `{run.status}`.{writes}"

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """While nothing runs yet, Ctrl-C just leaves. It must not cancel the run that is about to go on."""
        with self._signals.leaving_at_once():
            yield

    def _controls(self, *, is_resumed: bool) -> Controls:
        self.deliveries.protect_files_of(self._options)
        controls, deliveries = controls_from(self._flags, self._signals.cancellation), self.deliveries
        controls.on_handler, controls.on_warning = self._signals.on_handler, report.show_warning
        attendant = Attendant(self._flags, self._options, self._sources, is_resumed=is_resumed)
        attendant.attend(controls, deliveries.print_message if deliveries.prints_messages_at_once else None)
        self._shown_waits = attendant.shown_waits
        return controls

    def _end(self, outcome: Outcome, suggestion: str | None = None) -> NoReturn:
        assert self._store is not None
        self.deliveries.deliver(outcome, self._store)
        if outcome.failure:
            report.show_failure(outcome, self._sources, with_remedy=True)
            if suggestion := suggestion or unnamed_files(
                outcome.reason, self._store.project_root, self._options
            ):
                note("help", suggestion)
        report.show_ending(outcome, self.deliveries.mode)
        if outcome.status != "success":
            # A run that pauses has not ended, so only what is in doubt is pointed out.
            report.show_writes(
                [one for one in outcome.writes if not outcome.waits or one["state"] != "applied"]
            )
        if outcome.can_retry:
            report.show_retry(self._store, outcome)
        if outcome.generation is not None:
            report.show_pause(outcome, self._store, self._options, self._sources, self._shown_waits)
        report.mark_rehearsal(outcome)
        if self.deliveries.faults and outcome.status == "success":
            self.deliveries.faults.append(
                "The run itself completed. Running it again would repeat its writes."
            )
        self.exit(2 if outcome.reason == Admission.ArgumentsInvalid else exit_code(outcome))

    def refuse(self, error: AdmissionError, errors: CompileError | None = None) -> NoReturn:
        outcome = runs.refused(error, self.run_id)
        self.deliveries.deliver(outcome, None)
        report.show_failure(
            outcome, self._sources, with_remedy=not errors and error.code not in _NEED_NO_REMEDY
        )
        if errors:
            errors.show()
        self.exit(2 if isinstance(error, UsageRefusal) or error.code is Admission.ArgumentsInvalid else 1)

    def crash(self, error: Exception) -> NoReturn:
        cause = (
            f"The system said: {error.strerror}"
            if isinstance(error, OSError)
            else "This is a bug of touba-lsp"
        )
        report.show_headline(_CRASH["code"], f"{cause} ({kind_and_place(error)}).")
        if self.deliveries.mode == "json":
            self.deliveries.print(indented(_CRASH))
        self._show_interruption()
        self.exit(1)

    def _listed(self) -> Listed | None:
        with suppress(AdmissionError):
            return self._store.find(self.run_id) if self._store else None
        return None

    def _show_interruption(self) -> None:
        if self._store and (listed := self._listed()):
            report.show_writes(listed.writes)
            if not listed.is_finished:
                say(("The run was interrupted.", "warning"), " To go on, or to end it with --cancel:")
                say(f"  {report.resume_command(self._store, self.run_id)}")

    def exit(self, code: int) -> NoReturn:
        for fault in self.deliveries.faults:
            say(("error", "bad"), f": {fault}")
        raise SystemExit(code or int(bool(self.deliveries.faults)))
