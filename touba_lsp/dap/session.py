"""What happens in the debugger, as events."""

from __future__ import annotations

import logging
import shlex
import traceback
from collections.abc import Iterator

from touba_core.base.internal_errors import kind_and_place
from touba_core.base.printable import visible
from touba_core.cli.run.output import exit_code
from touba_core.cli.run.signals import EXIT_CANCELLED
from touba_core.debug.debugger import Debugger, Stop, trouble_of
from touba_core.debug.evaluation import LONGEST_TEXT, Variable
from touba_core.debug.live import MAIN
from touba_core.debug.source_map import Sources, Spot
from touba_core.ide.debug_console import asking
from touba_core.ide.running.summary import summary_of
from touba_core.ide.running.wording import question_of, quoted, waits_for, writes_text
from touba_core.runtime.outcome import Outcome
from touba_core.runtime.program import output_of
from touba_core.runtime.values import Object
from touba_lsp.dap.inspecting import Inspector
from touba_lsp.dap.places import Places
from touba_lsp.dap.wire import Wire

_log = logging.getLogger(__name__)


def failure_text(outcome: Outcome) -> str:
    failure = summary_of(outcome).failure
    return (
        f"{failure['code']}: {failure['cause']} {failure['remedy']}" if failure else "The run was cancelled."
    )


def reported_fault(error: BaseException) -> str:
    """The text of an exception may hold any value, so only its kind and its place are logged and told."""
    places = "".join(traceback.format_tb(error.__traceback__))
    _log.error("Internal error: %s\n%s", type(error).__name__, places)
    return f"The debugger has a fault: {kind_and_place(error)}."


class Session:
    """A debugger, and what the client has been told of it."""

    def __init__(self, wire: Wire, places: Places, sources: Sources, wait_numbers: Iterator[int]) -> None:
        self._wire = wire
        self._places = places
        self._told_threads: set[int] = set()
        self.debugger = Debugger(sources, self, wait_numbers)
        self.inspector = Inspector(self.debugger, places)
        self.has_ended = self._is_making_way = False

    @property
    def threads(self) -> list[Object]:
        debugger = self.debugger
        if self.has_ended:
            return []
        alive = [one.thread for one in debugger.positions.values()] or [*debugger.live.frames]
        mark = " (fork)" if debugger.is_fork else " (rehearsal)" * debugger.is_rehearsal
        return [
            {"id": thread.number, "name": thread.name + mark * (thread.number == MAIN)}
            for thread in alive or debugger.timeline.threads[:1]
        ]

    def say(self, text: str, category: str = "console") -> None:
        self._wire.output(category, "\n".join(map(visible, self.debugger.redacted(text).split("\n"))))

    def stopped(self, stop: Stop) -> None:
        debugger = self.debugger
        self.inspector.forget()
        self._tell_of_threads(set(debugger.positions))
        description, text = debugger.focus.decision, None
        if stop.reason == "wait":
            waited = debugger.timeline.waits[stop.moment]
            description = waits_for(waited.wait.kind).capitalize()
            text = visible(debugger.redacted(question_of(waited.wait._asdict())))
            self.say(asking(waited, is_played=debugger.is_rehearsal))
        elif stop.reason == "exception":
            error = debugger.timeline.failures[stop.moment]
            description, text = f"Paused on a {trouble_of(error)}", error.code
        elif stop.reason == "return":
            description = "Back from the fork"
            self.say(f"You are back in the {'rehearsal' if debugger.is_rehearsal else 'real run'}.")
        # They come first, since an editor cuts a long description short.
        if marks := ["in the past"] * debugger.is_in_the_past + ["in a fork"] * debugger.is_fork:
            description = ": ".join(filter(None, [", ".join(marks).capitalize(), description]))
        self._wire.event(
            "stopped",
            reason="goto" if stop.reason == "return" else stop.reason,
            description=description,
            text=text,
            threadId=debugger.focus.thread.number,
            allThreadsStopped=True,
            hitBreakpointIds=list(stop.breakpoints) or None,
        )

    def _tell_of_threads(self, alive: set[int]) -> None:
        """Only at a stop, since most branches come and go unseen."""
        for reason, numbers in (
            ("exited", self._told_threads - alive),
            ("started", alive - self._told_threads),
        ):
            for number in sorted(numbers):
                self._wire.event("thread", reason=reason, threadId=number)
        self._told_threads = alive

    def shown(self, text: str) -> None:
        self._wire.output("stdout", self.debugger.redacted(text))

    def logged(self, text: str, spot: Spot) -> None:
        self._wire.output("console", self.debugger.redacted(text), **self._places.of(spot))

    def noticed(self, text: str) -> None:
        self.say(text)

    def ended(self, outcome: Outcome, *, is_fork: bool) -> None:
        live = self.debugger.live
        subject = "The fork" if is_fork else "The rehearsal" if live.run.options.rehearse else "The run"
        is_cancelled = outcome.status == "cancelled" or (live.has_killed_a_handler and outcome.failure)
        if is_cancelled:
            self.say(f"{subject} {'timed out' if outcome.reason == 'timeout' else 'was cancelled'}.")
        elif outcome.failure:
            self.say(f"{subject} failed with {failure_text(outcome)}", "stderr")
        elif outcome.status == "success":
            self.say(f"{subject} gave {self._result(outcome)}", "stdout")
        else:
            self.say(f"{subject} stopped: {outcome.reason}.")
        if not is_fork:
            self._list_writes(outcome.writes, is_complete=outcome.status == "success")
            if outcome.can_retry and not live.run.options.rehearse and (outcome.writes or not is_cancelled):
                root = live.run.custody.store.project_root
                command = shlex.join(["touba", "retry", outcome.run_id, "--project", str(root)])
                self.say(f"To go on from the call that failed, with no finished call repeated: {command}")
            self._exit(EXIT_CANCELLED if is_cancelled else exit_code(outcome))

    def _list_writes(self, writes: list[Object], *, is_complete: bool) -> None:
        """Lists the external writes that were made or may have been."""
        for write in writes:
            named = f"its write {write['effect_id']}, with {quoted(write['arguments'])}."
            if write["state"] == "applied":
                self.say(f"`{write['tool_ref']}` made {named}")
            else:
                self.say(f"It is not known whether `{write['tool_ref']}` made {named}", "stderr")
        if writes and not is_complete:
            # An editor shows this category even while its console is hidden.
            warning = f"The run did not complete. {writes_text(writes)} A new real run would write again."
            self.say(warning, "important")

    def _result(self, outcome: Outcome) -> str:
        run = self.debugger.original.run
        entry = run.journal.header.entry_ref
        target = run.program.triggers[entry].target_ref if entry in run.program.triggers else entry
        result = Variable("", outcome.result["result"], output_of(run.program.callables[target]) or "")
        return self.debugger.printer.text(result, LONGEST_TEXT)

    def broke(self, error: BaseException) -> None:
        self.say(reported_fault(error), "stderr")
        self.debugger.cancel()
        if not self.has_ended:
            self._list_writes(self.debugger.original.run.journal.writes(), is_complete=False)
        self._exit(1)

    async def make_way(self, seconds: float) -> bool:
        """Ends the run but not the client's session. If a write outlasts that time, both end after it."""
        self._is_making_way = True
        self.debugger.cancel()
        await self.debugger.wait_for_the_end(seconds)
        self._is_making_way = False
        return self.has_ended

    def _exit(self, code: int) -> None:
        if not self.has_ended:
            self.has_ended = True
            self._tell_of_threads(set())
            if not self._is_making_way:
                self._wire.event("exited", exitCode=code)
                self._wire.event("terminated")
