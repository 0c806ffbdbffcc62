"""Answers the client's requests, one at a time."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from inspect import isawaitable
from itertools import count
from typing import Any

from touba_core.base.diagnostic import listing, shortened
from touba_core.debug.debugger import Debugger, Stride, Trouble
from touba_core.debug.live import MAIN
from touba_core.debug.source_map import DebugError, Sources
from touba_core.ide.debug_console import obey
from touba_core.manifest.requirements import name_of
from touba_core.runtime.values import Object
from touba_lsp.dap.breakpoints import Breakpoints
from touba_lsp.dap.launching import launch_of
from touba_lsp.dap.places import Places
from touba_lsp.dap.session import Session, failure_text, reported_fault
from touba_lsp.dap.waits import standing
from touba_lsp.dap.wire import Request, Wire, optional, required

_FILTERS: dict[Trouble, tuple[str, str]] = {
    "refusal": ("Refusals", "A rule, a limit or a budget refuses something."),
    "failure": ("Failures", "A handler, a provider or the program itself fails, even if that is handled."),
}
_SUPPORTED = (
    *("ConfigurationDoneRequest", "TerminateRequest", "RestartRequest", "ExceptionInfoRequest"),
    *("StepBack", "ConditionalBreakpoints", "HitConditionalBreakpoints", "LogPoints"),
    *("EvaluateForHovers", "ClipboardContext", "DelayedStackTraceLoading"),
)
# How long an external write may go on once the client has left. An editor kills us soon after.
_SECONDS_TO_FINISH = 1.5
_RESTARTS_AS_A_REHEARSAL = (
    "The run has written to the outside, so it restarts as a rehearsal. "
    "To run it for real again, stop and start anew."
)


class Adapter:
    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._places = Places({})
        self._breakpoints = Breakpoints(self._places)
        self._troubles: set[Trouble] = set()
        self._session: Session | None = None
        self._launched_with: Object = {}
        # The arguments of a restart that waits for `touba/confirmRestart`.
        self._unconfirmed: Object | None = None
        # A prompt may outlast a restart, and must not answer a wait of the next run.
        self._wait_numbers = count(1)
        self._is_configured = self._stops_on_entry = self._is_plain_run = self._has_written = False
        self._handlers: dict[str, Callable[[Object], Any]] = {
            "initialize": self._initialize,
            "launch": self._launch,
            "restart": self._restart,
            "configurationDone": self._configuration_done,
            "setBreakpoints": self._set_breakpoints,
            "setExceptionBreakpoints": self._set_exception_breakpoints,
            "threads": lambda _: {"threads": self._session.threads if self._session else []},
            "stackTrace": lambda arguments: self._running.inspector.stack_trace(arguments),
            "scopes": lambda arguments: self._running.inspector.scopes(arguments),
            "variables": lambda arguments: self._running.inspector.variables(arguments),
            "exceptionInfo": lambda arguments: self._running.inspector.exception_info(arguments),
            "evaluate": self._evaluate,
            "continue": self._continue,
            "next": partial(self._step, "over"),
            "stepIn": partial(self._step, "in"),
            "stepOut": partial(self._step, "out"),
            "stepBack": lambda arguments: self._debugger.step_back(required(arguments, "threadId", int)),
            "reverseContinue": lambda _: self._debugger.go_back(),
            "pause": lambda _: self._debugger.pause(),
            "terminate": self._terminate,
            "disconnect": self.disconnect,
            "touba/waits": lambda arguments: standing(self._debugger, arguments),
            "touba/command": self._command,
            "touba/confirmRestart": self._confirm_restart,
        }

    async def handle(self, request: Request) -> None:
        self._wire.defer_events()
        try:
            if (handler := self._handlers.get(request.command)) is None:
                raise DebugError(f"touba-dap does not offer `{shortened(request.command)}`.")
            if request.complaint:
                raise DebugError(request.complaint)
            body = handler(optional(request._asdict(), "arguments", dict, {}))
            self._wire.respond(request, await body if isawaitable(body) else body)
        except Exception as error:
            reason = self._redacted(str(error)) if isinstance(error, DebugError) else reported_fault(error)
            self._wire.refuse(request, reason, is_shown=request.command == "launch")

    def interrupt(self) -> None:
        """Any thread may call it."""
        if session := self._session:
            for live in (session.debugger.original, session.debugger.live):
                live.controls.cancellation.request()

    @property
    def _running(self) -> Session:
        if self._session is None or self._session.has_ended:
            raise DebugError("The run has ended." if self._session else "No program has been launched.")
        return self._session

    @property
    def _debugger(self) -> Debugger:
        return self._running.debugger

    def _redacted(self, text: str) -> str:
        return self._session.debugger.redacted(text) if self._session else text

    # Setting up

    def _initialize(self, arguments: Object) -> Object:
        if self._session:
            raise DebugError("`initialize` comes before `launch`.")
        self._places = Places(arguments)
        self._breakpoints = Breakpoints(self._places)
        self._wire.event("initialized")
        filters = [
            {"filter": name, "label": label, "description": description, "default": True}
            for name, (label, description) in _FILTERS.items()
        ]
        return {**{f"supports{name}": True for name in _SUPPORTED}, "exceptionBreakpointFilters": filters}

    async def _launch(self, arguments: Object) -> None:
        if self._session:
            raise DebugError("A program has been launched already.")
        program = self._places.path(required(arguments, "program", str), optional(arguments, "cwd", str, ""))
        self._is_plain_run = optional(arguments, "noDebug", bool, False)
        self._stops_on_entry = optional(arguments, "stopOnEntry", bool, False) and not self._is_plain_run
        uri, plan, start, warnings = await launch_of(program, arguments)
        sources = Sources(plan.snapshot.program(program))
        self._session = session = Session(self._wire, self._places, sources, self._wait_numbers)
        try:
            if outcome := await session.debugger.load(start):
                raise DebugError(self._redacted(failure_text(outcome)))
        except Exception:
            self._session = None
            raise
        self._launched_with, run = arguments, session.debugger.original.run
        about = {"runId": run.id, "entryName": name_of(plan.entry), "isRehearsal": run.options.rehearse}
        self._wire.event("touba/run", uri=uri, **about)
        if run.options.rehearse:
            session.say("This is a rehearsal: you play the tools and the model, and nothing is written.")
        elif plan.writes:
            session.debugger.can_write = True
            tools = listing(map(name_of, plan.writes))
            session.say(f"This is a real run. It can write to the outside, through {tools}.")
        for warning in warnings:
            # A client that confirms a real run has shown these already.
            session.say(f"Warning: {warning}", "console" if arguments.get("confirmRestart") else "important")
        for changed in self._breakpoints.bind(sources):
            self._wire.event("breakpoint", reason="changed", breakpoint=changed)
        self._apply_breakpoints()
        self._begin_if_ready()

    async def _restart(self, arguments: Object) -> None:
        """An editor's own restart would launch again with no question, and so repeat the run's writes."""
        again, old = optional(arguments, "arguments", dict, self._launched_with), self._running
        if not await old.make_way(_SECONDS_TO_FINISH):
            old.say(
                "An external write is under way. It is left to finish, and nothing restarts.", "important"
            )
            return
        self._session, again = None, again | {"runId": None}
        self._has_written |= old.debugger.has_written
        if self._has_written and not again.get("rehearse"):
            old.say(_RESTARTS_AS_A_REHEARSAL, "important")
            again |= {"rehearse": True, "setupId": None}
        self._tell_that_the_stop_is_over()
        if again.get("confirmRestart") and not again.get("rehearse"):
            self._unconfirmed = again
            self._wire.event("touba/restarting")
        else:
            await self._launch_again(again)

    async def _confirm_restart(self, _: Object) -> None:
        again, self._unconfirmed = self._unconfirmed, None
        if again is None:
            raise DebugError("No restart waits to be confirmed.")
        await self._launch_again(again)

    async def _launch_again(self, arguments: Object) -> None:
        try:
            await self._launch(arguments)
        except Exception:
            self._wire.event("terminated")
            raise

    def _configuration_done(self, _: Object) -> None:
        if not self._is_configured:
            self._is_configured = True
            self._begin_if_ready()

    def _begin_if_ready(self) -> None:
        if self._session and self._is_configured:
            self._session.debugger.begin(stops_on_entry=self._stops_on_entry)

    def _set_breakpoints(self, arguments: Object) -> Object:
        told = self._breakpoints.replace(arguments)
        self._apply_breakpoints()
        return {"breakpoints": told}

    def _set_exception_breakpoints(self, arguments: Object) -> Object:
        names = optional(arguments, "filters", list, [])
        names += (required(one, "filterId", str) for one in optional(arguments, "filterOptions", list, []))
        self._troubles = {trouble for trouble in _FILTERS if trouble in names}
        self._apply_breakpoints()
        return {"breakpoints": [{"verified": name in list(_FILTERS)} for name in names]}

    def _apply_breakpoints(self) -> None:
        if self._session and not self._is_plain_run:
            self._session.debugger.set_breakpoints(self._breakpoints.verified)
            self._session.debugger.troubles = self._troubles

    # Moving

    async def _continue(self, _: Object) -> Object:
        await self._debugger.go_on()
        return {"allThreadsContinued": True}

    async def _step(self, stride: Stride, arguments: Object) -> None:
        await self._debugger.go_on(stride, required(arguments, "threadId", int))

    async def _evaluate(self, arguments: Object) -> Object:
        text = required(arguments, "expression", str)
        # A watch is evaluated at every stop, and must never approve anything.
        if text.lstrip().startswith(":") and optional(arguments, "context", str, "repl") == "repl":
            return {"result": await self._obeyed(text), "variablesReference": 0}
        return self._running.inspector.evaluate(arguments)

    async def _obeyed(self, command: str) -> str:
        debugger = self._debugger
        stop, told = debugger.stop, await obey(debugger, command)
        # Even if another has begun, since VS Code describes the oldest stop that it knows of.
        if stop and debugger.stop is not stop:
            self._tell_that_the_stop_is_over()
        return self._redacted(told)

    def _tell_that_the_stop_is_over(self) -> None:
        """Ahead of the response: with only events between them, VS Code applies it to the next stop too."""
        self._wire.event_at_once("continued", threadId=MAIN, allThreadsContinued=True)

    async def _command(self, arguments: Object) -> None:
        """A prompt may outlast its wait, so an answer says which one it means."""
        if (meant := optional(arguments, "wait", int, 0)) and meant != self._debugger.open_wait().number:
            raise DebugError("That wait has been answered already.")
        self._running.say(await self._obeyed(required(arguments, "command", str)))

    # Ending

    def _terminate(self, _: Object) -> None:
        if self._session is None:
            self._unconfirmed = None
            self._wire.event("terminated")
        elif not self._session.has_ended:
            self._debugger.cancel()
            if any(self._debugger.original.handlers.values()):
                self._session.say(
                    "An external write is under way, and is left to finish. Stop again to kill it."
                )

    async def disconnect(self, _: Object) -> None:
        if self._session:
            debugger = self._session.debugger
            debugger.cancel()
            if not await debugger.wait_for_the_end(_SECONDS_TO_FINISH):
                debugger.cancel(spares_writes=False)
                await debugger.wait_for_the_end(_SECONDS_TO_FINISH)
