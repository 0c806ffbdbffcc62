"""One use of `run`, `resume` or `retry`. However it ends, it writes its outputs and exits properly."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

from touba_core import api
from touba_core.base.internal_errors import type_and_location
from touba_core.base.processes import on_hang_up, on_interrupt
from touba_core.base.run_ids import new_run_id
from touba_core.base.terminal import is_terminal
from touba_core.cli.console import indented, note, say
from touba_core.cli.inputs import show_compile_error
from touba_core.cli.run import report
from touba_core.cli.run.flags import Flags, UsageRefusal, bad_usage, controls_from, options_from
from touba_core.cli.run.outputs import RunOutputs
from touba_core.cli.run.prompts import Terminal
from touba_core.cli.run.report import SourceFiles, command_for, sample_inputs, source_files, unnamed_files
from touba_core.cli.run.target import additions
from touba_core.runner.errors import CannotRunError
from touba_core.runner.events import EXIT_CANCELLED, exit_code, standing
from touba_core.runner.history import JournalSummary, Store
from touba_core.runner.runs import (
    Controls,
    ExpectedRun,
    Options,
    WriteOutcome,
    dry_run,
    kill_all_handlers,
    refused,
)
from touba_core.runner.schedules import interval_seconds, merged, scheduled_event, sleep_unless_cancelled
from touba_core.runner.types import SIGNAL, Admission, AdmissionError, Business, Cancellation, Object, Outcome

_CRASH = {"schema_version": "touba-command-error-v1", "code": "ExecutionInterrupted", "stage": "execution"}
# The messages of these refusals already say what to do.
_NEED_NO_REMEDY = (Admission.RunPlanInvalid, Admission.SettingsInvalid, Admission.AirUnreadable)


@contextmanager
def session_for(flags: Flags) -> Iterator[CommandSession]:
    session = CommandSession(flags)
    try:
        _check_working_directory()
        session.outputs.check()
        yield session
    except AdmissionError as error:
        session.refuse(error)
    except api.CompileError as error:
        if error.source is None:
            session.refuse(UsageRefusal(Admission.AirUnreadable, "air", str(error)))
        session.refuse(AdmissionError(Admission.AirInvalid, "air", str(error)), error)
    except Exception as error:
        session.crash(error)


def _check_working_directory() -> None:
    try:
        Path.cwd()
    except OSError as error:
        raise bad_usage(f"The working directory cannot be used: {error.strerror}.") from error


class CommandSession:
    def __init__(self, flags: Flags) -> None:
        self.outputs = RunOutputs(flags)
        self.run_id = new_run_id(rehearse="--rehearse" in flags, wanted=flags.get("--run-id"))
        self._flags = flags
        self._store: Store | None = None
        # Where to look for the host files that a failure suggests.
        self._root = Path()
        self._options = Options()
        self._sources = SourceFiles()
        self._shown_waits: set[str] = set()
        self.signals = Signals(self._show_interruption)

    def start(
        self,
        store: Store,
        program: api.Program,
        options: Mapping[str, Any],
        *,
        entry: str | None,
        inputs: Object | None,
        event: Object | None,
    ) -> NoReturn:
        self._store, self._root, self._options = store, program.root, Options(**options)
        self._sources = source_files(program.path, time.time())
        outcome = api.run(
            program,
            entry=entry,
            inputs=inputs,
            event=event,
            run_id=self.run_id,
            project=store,
            options=options,
            controls=self._controls(is_resumed=False),
        ).outcome
        if outcome.reason == Admission.ArgumentsInvalid and (owner := self._listed()):
            self._end(outcome, self._next_step(store, owner))
        if outcome.reason == Business.EntryInputSchemaInvalid:
            self._end(outcome, sample_inputs(program.compiled, outcome.result["trace"]["run"]["entry_ref"]))
        self._end(outcome)

    def follow_schedule(self, store: Store, program: api.Program, options: Mapping[str, Any]) -> NoReturn:
        """Runs `--trigger` after each interval, until `--max-runs` or the first run that does not succeed."""
        self._store, self._root, self._options = store, program.root, Options(**options)
        self._sources = source_files(program.path, time.time())
        ref, interval = self._flags["--trigger"], 0
        # An event that will be refused is sent at once, and not after an interval that may last days.
        if dry_run(program.air, scheduled_event(ref), self._options)["status"] == "accepted":
            triggers = program.compiled.loaded.document.definitions.triggers
            interval = interval_seconds(next(one.event.value for one in triggers if one.id == ref))
        runs: dict[str, Outcome] = {}
        for _ in range(self._flags["--max-runs"]):
            controls, event = self._controls(is_resumed=False), scheduled_event(ref)
            self.run_id = new_run_id(rehearse=self._options.rehearse, wanted=None)
            sleep_unless_cancelled(interval, self.signals.cancellation)
            runs[event["event_id"]] = outcome = api.run(
                program, event=event, run_id=self.run_id, project=store, options=options, controls=controls
            ).outcome
            if outcome.status != "success":
                break
        self._end(merged(runs))

    def resume(
        self, store: Store, run_id: str, planned: Mapping[str, Any], expected: ExpectedRun | None = None
    ) -> NoReturn:
        changes = self._open(store, run_id, planned)
        controls = self._controls(is_resumed=True)
        run = api.resume(run_id, project=store, expected=expected, options=changes, controls=controls)
        is_late = run.outcome.reason == Admission.HumanApprovalCheckpointAlreadyConsumed
        if is_late and (listed := self._listed()) and listed.is_finished:
            # Whoever comes too late with a decision needs to know which one was taken.
            how = standing(listed.status, listed.reason, [])
            self._end(
                run.outcome, f"The run {how}. To see what it did: {command_for('inspect', store, run_id)}"
            )
        self._end(run.outcome)

    def retry(self, store: Store, listed: JournalSummary, outcomes: Mapping[str, WriteOutcome]) -> NoReturn:
        changes = self._open(store, listed.run_id, {})
        controls = self._controls(is_resumed=True)
        run = api.retry(
            listed.run_id,
            outcomes,
            project=store,
            generation=listed.generation,
            options=changes,
            controls=controls,
        )
        self._end(run.outcome)

    def _open(self, store: Store, run_id: str, planned: Mapping[str, Any]) -> dict[str, Any]:
        """Turns to a stored run, and returns the options that replace those of its journal."""
        self._store, self._root, self.run_id = store, store.project_root, run_id
        changes = {**planned, **options_from(self._flags, planned)}
        if listed := store.find(run_id):
            if "--cancel" not in self._flags:
                changes |= additions(listed, changes)
            self._options = listed.options.model_copy(update=changes)
            self._sources = source_files(listed.origin, datetime.fromisoformat(listed.started_at).timestamp())
        return changes

    def _next_step(self, store: Store, run: JournalSummary) -> str:
        """Advises someone who has reused a run's id, most likely in an attempt to continue that run."""
        if run.can_retry:
            return f"That run did not complete. To continue it: {command_for('retry', store, run.run_id)}"
        if not run.is_finished:
            return f"That run has not ended. To continue it: {command_for('resume', store, run.run_id)}"
        writes = " It made writes, which a new run would make again." if run.writes else ""
        return f"That run has ended, with the status `{run.status}`.{writes}"

    def _controls(self, *, is_resumed: bool) -> Controls:
        self.outputs.protect_files_of(self._options)
        controls, outputs = controls_from(self._flags, self.signals.cancellation), self.outputs
        controls.on_handler, controls.on_warning = self.signals.on_handler, report.show_warning
        terminal = Terminal(self._flags, self._options, self._sources, is_resumed=is_resumed)
        terminal.connect(controls, outputs.print_message if outputs.prints_messages_at_once else None)
        self._shown_waits = terminal.shown_waits
        return controls

    def _end(self, outcome: Outcome, suggestion: str | None = None) -> NoReturn:
        assert self._store is not None
        self.outputs.write(outcome, self._store)
        if outcome.failure:
            # Sample inputs say all that the remedy would.
            is_replaced = suggestion and outcome.reason == Business.EntryInputSchemaInvalid
            report.show_failure(outcome, self._sources, with_remedy=not is_replaced)
            if suggestion := suggestion or unnamed_files(outcome.reason, self._root, self._options):
                note("help", suggestion)
            report.point_to_exchanges(self._store, outcome)
        report.show_ending(outcome, self._store, self._options, self.outputs.mode)
        if outcome.status != "success":
            # A run that pauses has not ended, so only what is in doubt is pointed out.
            report.show_writes([one for one in outcome.writes if not outcome.waits or not one.is_applied])
        if outcome.can_retry:
            report.show_retry(self._store, outcome)
        if outcome.generation is not None:
            report.show_pause(outcome, self._store, self._options, self._sources, self._shown_waits)
        report.mark_rehearsal(outcome)
        if self.outputs.errors and outcome.status == "success":
            self.outputs.errors.append("The run itself completed. Running it again would repeat its writes.")
        self.exit(2 if outcome.reason == Admission.ArgumentsInvalid else exit_code(outcome))

    def refuse(self, error: AdmissionError, errors: api.CompileError | None = None) -> NoReturn:
        outcome = refused(error, self.run_id)
        self.outputs.write(outcome, None)
        is_explained = error.code is Admission.ArgumentsInvalid and isinstance(
            error.__cause__, CannotRunError
        )
        needs_remedy = not (errors or is_explained or error.code in _NEED_NO_REMEDY)
        report.show_failure(outcome, self._sources, with_remedy=needs_remedy)
        if errors:
            show_compile_error(errors)
        self.exit(2 if isinstance(error, UsageRefusal) or error.code is Admission.ArgumentsInvalid else 1)

    def crash(self, error: Exception) -> NoReturn:
        cause = (
            f"The system said: {error.strerror}"
            if isinstance(error, OSError)
            else "This is a bug of touba-lsp"
        )
        report.show_headline(_CRASH["code"], f"{cause} ({type_and_location(error)}).")
        if self.outputs.mode == "json":
            self.outputs.print(indented(_CRASH))
        self._show_interruption()
        self.exit(1)

    def _listed(self) -> JournalSummary | None:
        with suppress(AdmissionError):
            return self._store.find(self.run_id) if self._store else None
        return None

    def _show_interruption(self) -> None:
        if self._store and (listed := self._listed()):
            report.show_writes(listed.writes)
            if not listed.is_finished:
                say(("The run was interrupted.", "warning"), " To continue it, or to end it with --cancel:")
                say(f"  {command_for('resume', self._store, self.run_id)}")

    def exit(self, code: int) -> NoReturn:
        for error in self.outputs.errors:
            say(("error", "bad"), f": {error}")
        raise SystemExit(code or int(bool(self.outputs.errors)))


class Signals:
    """Handles Ctrl-C and SIGTERM. The first lets running handlers finish, so that no write is left unknown.

    They are not the event loop's signal handlers, which would not run while a program only computes.
    """

    def __init__(self, before_exit: Callable[[], None]) -> None:
        self.cancellation = Cancellation()
        self._before_exit = before_exit
        self._handlers: set[object] = set()
        on_interrupt(self._cancel)
        on_hang_up(self._hang_up)

    @contextmanager
    def leaving_at_once(self) -> Iterator[None]:
        """Lets Ctrl-C simply exit while nothing runs yet. It must not cancel the run being retried."""
        on_interrupt(self._leave)
        try:
            yield
        finally:
            on_interrupt(self._cancel)

    def on_handler(self, group: object, binding: object) -> None:
        (self._handlers.discard if binding is None else self._handlers.add)(group)

    def _cancel(self, *_: object) -> None:
        self.cancellation.request(SIGNAL)
        on_interrupt(self._leave)
        # The signal may have come in the middle of a write to the buffered stream.
        with suppress(OSError):
            start = b"\n" if is_terminal(sys.stderr) else b""
            os.write(2, start + b"Cancelling. Running handlers may finish; interrupt again to kill them.\n")

    def _hang_up(self, *_: object) -> None:
        """Closing the terminal leaves the run to be resumed, unless that would cut a handler short."""
        on_hang_up(None)
        (self._cancel if self._handlers else self._leave)()

    def _leave(self, *_: object) -> None:
        on_interrupt(None)
        try:
            kill_all_handlers()
            self._before_exit()
        finally:
            os._exit(EXIT_CANCELLED)
