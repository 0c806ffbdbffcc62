"""One launched run: the events that report its progress, and the requests that inspect it while stopped."""

from __future__ import annotations

import logging
import traceback
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import TypeVar

from touba_core.base.internal_errors import type_and_location
from touba_core.base.printable import visible
from touba_core.base.refs import name_of
from touba_core.debug.debugger import Debugger, StopEvent, error_kind
from touba_core.debug.evaluation import LONGEST_TEXT, MAX_PREVIEW_LENGTH, Variable
from touba_core.debug.live import MAIN
from touba_core.debug.source_map import DebugError, SourceMap, Spot
from touba_core.debug.stacks import StackFrame
from touba_core.runner.debug_console import wait_prompt
from touba_core.runner.events import EXIT_CANCELLED, exit_code, remedy, verdict
from touba_core.runner.hosting.summary import failure_summary, traceback_advice, truncated
from touba_core.runner.types import Exchange, Object, Outcome, Place, Traceback, Write
from touba_core.runner.waits import question_of, quoted, waits_for, writes_text
from touba_lsp.dap.breakpoints import UNLISTED, ClientLocations
from touba_lsp.dap.wire import Wire, optional, required, without_none

_log = logging.getLogger(__name__)

T = TypeVar("T")

# A text cannot be unfolded, so more of it is shown than of a record.
_MAX_SCALAR = 2000


def failure_text(outcome: Outcome) -> str:
    failure = failure_summary(outcome)
    return f"{failure.code}: {failure.cause} {failure.remedy}" if failure else "The run was cancelled."


def reported_fault(error: BaseException) -> str:
    """Logs and words an internal error by its type and place alone, since its text may hold a secret."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    _log.error("Internal error: %s\n%s", type(error).__name__, frames)
    return f"The debugger had an internal error: {type_and_location(error)}."


class DebugSession:
    """A debugger, and what the client has been told of it."""

    def __init__(
        self, wire: Wire, locations: ClientLocations, sources: SourceMap, wait_numbers: Iterator[int]
    ) -> None:
        self._wire = wire
        self._locations = locations
        self._reported_threads: set[int] = set()
        self.debugger = Debugger(sources, self, wait_numbers)
        self.inspector = Inspector(self.debugger, locations)
        self.has_ended = self._is_restarting = False

    @property
    def threads(self) -> list[Object]:
        debugger = self.debugger
        if self.has_ended:
            return []
        alive = [one.thread for one in debugger.positions.values()] or [*debugger.live.frames]
        mark = " (fork)" if debugger.is_fork else " (rehearsal)" if debugger.is_rehearsal else ""
        return [
            {"id": thread.number, "name": thread.name + mark if thread.number == MAIN else thread.name}
            for thread in alive or debugger.timeline.threads[:1]
        ]

    def say(self, text: str, category: str = "console") -> None:
        self._wire.output(category, "\n".join(map(visible, self.debugger.redacted(text).split("\n"))))

    def stopped(self, stop: StopEvent) -> None:
        debugger = self.debugger
        self.inspector.forget()
        self._report_threads(set(debugger.positions))
        description, text = debugger.focus.decision, None
        if stop.reason == "wait":
            waited = debugger.timeline.waits[stop.moment]
            description = waits_for(waited.wait.kind).capitalize()
            text = visible(debugger.redacted(question_of(waited.wait)))
            self.say(wait_prompt(waited, is_played=debugger.is_rehearsal))
        elif stop.reason == "exception":
            error = debugger.timeline.failures[stop.moment]
            description, text = f"Paused on a {error_kind(error)}", error.code
        elif stop.reason == "return":
            description = "Back from the fork"
            self.say(f"You are back in the {'rehearsal' if debugger.is_rehearsal else 'real run'}.")
        # These labels come first, since an editor cuts a long description short.
        states = {"in the past": debugger.is_in_the_past, "in a fork": debugger.is_fork}
        if marks := [words for words, holds in states.items() if holds]:
            description = ": ".join(filter(None, [", ".join(marks).capitalize(), description]))
        self._wire.event(
            "stopped",
            reason="goto" if stop.reason == "return" else stop.reason,
            description=description,
            text=text,
            threadId=debugger.focus.thread.number,
            allThreadsStopped=True,
            hitBreakpointIds=[one for one in stop.breakpoints if one != UNLISTED] or None,
        )

    def _report_threads(self, alive: set[int]) -> None:
        """Reports the threads that have started or exited. It waits for a stop, since most go unseen."""
        for reason, numbers in (
            ("exited", self._reported_threads - alive),
            ("started", alive - self._reported_threads),
        ):
            for number in sorted(numbers):
                self._wire.event("thread", reason=reason, threadId=number)
        self._reported_threads = alive

    def shown(self, text: str) -> None:
        self._wire.output("stdout", self.debugger.redacted(text))

    def logged(self, text: str, spot: Spot) -> None:
        self._wire.output("console", self.debugger.redacted(text), **self._locations.of(spot))

    def noticed(self, text: str) -> None:
        self.say(text)

    def crashed(self, traceback: Traceback) -> None:
        def write(text: str, place: Place | None) -> None:
            link = self._locations.at(Path(place.path), place.line - 1) if place else {}
            self._wire.output("stderr", text, **link)

        write(f"{traceback.headline()}.", traceback.raised.place if traceback.raised else None)
        for line in traceback.lines:
            write(*line)
        if traceback.withheld:
            self.say(traceback_advice(traceback))

    def asked_model(self, exchange: Exchange) -> None:
        self.say(f"{name_of(exchange.agent_ref)} asked {exchange.model}: {exchange.usage}.")
        # The run may end on it with no stop, at which the variables would show it.
        if exchange.problem and exchange.reply is not None:
            self.say(f"Its reply was refused. It was:\n{truncated(exchange.reply)}")

    def ended(self, outcome: Outcome, *, is_fork: bool) -> None:
        live = self.debugger.live
        subject = "The fork" if is_fork else "The rehearsal" if live.run.options.rehearse else "The run"
        is_cancelled = outcome.status == "cancelled" or (live.has_killed_a_handler and outcome.failure)
        if is_cancelled:
            self.say(f"{subject} {verdict('cancelled', outcome.reason)}.")
        elif outcome.failure:
            self.say(f"{subject} failed with {failure_text(outcome)}", "stderr")
        elif outcome.status == "success":
            self.say(f"{subject} gave {self._result(outcome)}", "stdout")
        else:
            self.say(f"{subject} stopped: {outcome.reason}.")
        if not is_fork:
            self._list_writes(outcome.writes, is_complete=outcome.status == "success")
            if outcome.can_retry and not live.run.options.rehearse and (outcome.writes or not is_cancelled):
                self.say(
                    "To go on from the call that failed, with no finished call repeated, "
                    f"use the Retry lens or code action on the entry. The run is {outcome.run_id}."
                )
            self._exit(EXIT_CANCELLED if is_cancelled else exit_code(outcome))

    def _list_writes(self, writes: list[Write], *, is_complete: bool) -> None:
        """Lists the external writes that were made or may have been."""
        for write in writes:
            named = f"its write {write.effect_id}, with {quoted(write.arguments)}."
            if write.is_applied:
                self.say(f"`{write.tool_ref}` made {named}")
            else:
                self.say(f"It is not known whether `{write.tool_ref}` made {named}", "stderr")
        if writes and not is_complete:
            # An editor shows this category even while its console is hidden.
            warning = f"The run did not complete. {writes_text(writes)} A new real run would write again."
            self.say(warning, "important")

    def _result(self, outcome: Outcome) -> str:
        run = self.debugger.original.run
        entry = run.journal.header.entry_ref
        target = run.program.triggers[entry].target_ref if entry in run.program.triggers else entry
        signature = run.program.callables[target].signature
        result = Variable("", outcome.result["result"], (signature.output_type if signature else None) or "")
        return self.debugger.printer.text(result, LONGEST_TEXT)

    def broke(self, error: BaseException) -> None:
        self.say(reported_fault(error), "stderr")
        self.debugger.cancel()
        if not self.has_ended:
            self._list_writes(self.debugger.original.run.journal.writes(), is_complete=False)
        self._exit(1)

    async def end_for_restart(self, seconds: float) -> bool:
        """Ends the run but not the client's session. If a write outlasts that time, both end after it."""
        self._is_restarting = True
        self.debugger.cancel()
        await self.debugger.wait_until_ended(seconds)
        self._is_restarting = False
        return self.has_ended

    def _exit(self, code: int) -> None:
        if not self.has_ended:
            self.has_ended = True
            self._report_threads(set())
            if not self._is_restarting:
                self._wire.event("exited", exitCode=code)
                self._wire.event("terminated")


class Inspector:
    """Answers the requests that look at a stopped run."""

    def __init__(self, debugger: Debugger, locations: ClientLocations) -> None:
        self._debugger = debugger
        self._locations = locations
        self._numbers = count(1)
        # What the client knows by a number. None is given out twice, so a stale one is refused.
        self._known: dict[int, StackFrame | Variable] = {}
        self._frame_ids: dict[int, list[int]] = {}

    def forget(self) -> None:
        self._known, self._frame_ids = {}, {}

    def stack_trace(self, arguments: Object) -> Object:
        thread = required(arguments, "threadId", int)
        stack = self._debugger.position(thread).stack
        if thread not in self._frame_ids:
            self._frame_ids[thread] = list(map(self._number, stack))
        frames = [
            {"id": number, "name": frame.name, **self._locations.of(frame.spot)}
            for number, frame in zip(self._frame_ids[thread], stack, strict=True)
        ]
        start, levels = (optional(arguments, key, int, 0) for key in ("startFrame", "levels"))
        return {"stackFrames": frames[start:][: levels or None], "totalFrames": len(frames)}

    def scopes(self, arguments: Object) -> Object:
        frame = self._found(required(arguments, "frameId", int), StackFrame)
        scopes = []
        for name, variables in self._debugger.scopes(frame):
            members = Variable(name, {one.name: one for one in variables})
            hint = without_none(presentationHint="locals" if name == "Locals" else None)
            counted = {"variablesReference": self._number(members), "namedVariables": len(variables)}
            scopes.append({"name": name, **counted, "expensive": False, **hint})
        return {"scopes": scopes}

    def variables(self, arguments: Object) -> Object:
        whole = self._found(required(arguments, "variablesReference", int), Variable)
        kind = "indexed" if isinstance(whole.opened.value, list) else "named"
        if optional(arguments, "filter", str, kind) != kind:
            return {"variables": []}
        start, limit = (optional(arguments, key, int, 0) for key in ("start", "count"))
        parts = self._debugger.printer.parts(whole, start, limit or None)
        return {
            "variables": [
                without_none(name=part.name, value=self._text(part), evaluateName=part.expression)
                | self._shape(part)
                for part in parts
            ]
        }

    def evaluate(self, arguments: Object) -> Object:
        if frame_id := optional(arguments, "frameId", int, 0):
            frame = self._found(frame_id, StackFrame)
        else:
            frame = self._debugger.focus.stack[0]
        found = self._debugger.evaluate(required(arguments, "expression", str), frame)
        is_whole = optional(arguments, "context", str, "") in ("clipboard", "repl")
        text = self._debugger.printer.text(found, LONGEST_TEXT) if is_whole else self._text(found)
        return {"result": text, **self._shape(found)}

    def exception_info(self, arguments: Object) -> Object:
        debugger = self._debugger
        position = debugger.position(required(arguments, "threadId", int))
        error = debugger.timeline.failures.get(debugger.current_stop().moment)
        if error is None or position is not debugger.focus:
            raise DebugError("This thread has not stopped at a refusal or a failure.")
        message = debugger.redacted(error.message)
        advice = debugger.redacted(remedy(error.code, error.details))
        details = {"message": message, "typeName": error.code, "fullTypeName": f"{error.family}.{error.code}"}
        mode = "always" if error_kind(error) in debugger.error_filters else "never"
        return {
            "exceptionId": error.code,
            "description": f"{message} {advice}",
            "breakMode": mode,
            "details": details,
        }

    def _text(self, variable: Variable) -> str:
        is_text = isinstance(variable.opened.value, str)
        return self._debugger.printer.text(variable, _MAX_SCALAR if is_text else MAX_PREVIEW_LENGTH)

    def _shape(self, variable: Variable) -> Object:
        shape = without_none(type=variable.type_name or None, variablesReference=0)
        if isinstance(value := variable.opened.value, list | dict) and value:
            shape["indexedVariables" if isinstance(value, list) else "namedVariables"] = len(value)
            shape["variablesReference"] = self._number(variable)
        return shape

    def _number(self, known: StackFrame | Variable) -> int:
        self._known[number := next(self._numbers)] = known
        return number

    def _found(self, number: int, kind: type[T]) -> T:
        self._debugger.current_stop()
        if not isinstance(found := self._known.get(number), kind):
            raise DebugError(
                f"There is no {'frame' if kind is StackFrame else 'variable'} {number} at this stop."
            )
        return found
