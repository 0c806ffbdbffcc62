"""Serves DAP on standard input and output, and answers the client's requests one at a time."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from functools import partial
from inspect import isawaitable
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, NoReturn

from touba_core.base.diagnostic import listing, shortened
from touba_core.base.processes import on_termination
from touba_core.base.refs import name_of
from touba_core.debug.debugger import Debugger, ErrorKind, StepKind
from touba_core.debug.live import MAIN, WaitPoint
from touba_core.debug.source_map import DebugError, SourceMap
from touba_core.project.program import Program
from touba_core.project.workspace import Workspace
from touba_core.runner import runs
from touba_core.runner.debug_console import answer_choices, run_command
from touba_core.runner.errors import CannotRunError
from touba_core.runner.history import Store
from touba_core.runner.hosting.host import RunHost
from touba_core.runner.hosting.plans import Plan, has_source, plan_start
from touba_core.runner.hosting.preflight import model_warnings
from touba_core.runner.runs import Controls, kill_all_handlers
from touba_core.runner.scenarios.debugging import play_in_debugger, scenario_to_debug
from touba_core.runner.setup import state_root
from touba_core.runner.types import Object, Outcome
from touba_core.runner.waits import question_of, quoted
from touba_lsp.dap.breakpoints import Breakpoints, ClientLocations
from touba_lsp.dap.session import DebugSession, failure_text, reported_fault
from touba_lsp.dap.wire import Request, Wire, optional, parse_request, required
from touba_lsp.pipes import bodies, take_pipes
from touba_lsp.run_arguments import parse_arguments
from touba_lsp.settings import EditorSettings

_FILTERS: dict[ErrorKind, tuple[str, str]] = {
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


class _Launch(NamedTuple):
    plan: Plan
    start: Callable[[Controls], Awaitable[Outcome]]
    # What a real run lacks. The list is complete once the run has come to its first statement.
    warnings: list[str]


class Adapter:
    """The state of one client, which outlasts restarts of the run, and the handlers of its requests."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._locations = ClientLocations({})
        self._breakpoints = Breakpoints(self._locations)
        self._troubles: set[ErrorKind] = set()
        self._session: DebugSession | None = None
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
            "reverseContinue": lambda _: self._debugger.reverse_continue(),
            "pause": lambda _: self._debugger.pause(),
            "terminate": self._terminate,
            "disconnect": self.disconnect,
            "touba/waits": self._waits,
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
        """Cancels the run from any thread."""
        if session := self._session:
            for live in (session.debugger.original, session.debugger.live):
                live.controls.cancellation.request()

    @property
    def _running(self) -> DebugSession:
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
        self._locations = ClientLocations(arguments)
        self._breakpoints = Breakpoints(self._locations)
        self._wire.event("initialized")
        filters = [
            {"filter": name, "label": label, "description": description, "default": True}
            for name, (label, description) in _FILTERS.items()
        ]
        return {**{f"supports{name}": True for name in _SUPPORTED}, "exceptionBreakpointFilters": filters}

    async def _launch(self, arguments: Object) -> None:
        if self._session:
            raise DebugError("A program has been launched already.")
        key = "program" if arguments.get("scenario") is None else "scenario"
        path = self._locations.path(required(arguments, key, str), optional(arguments, "cwd", str, ""))
        self._is_plain_run = optional(arguments, "noDebug", bool, False)
        self._stops_on_entry = optional(arguments, "stopOnEntry", bool, False) and not self._is_plain_run
        session = await (self._load_scenario(path) if key == "scenario" else self._load_run(path, arguments))
        self._launched_with, sources = arguments, session.debugger.sources
        if spot := self._breakpoints.stop_at(arguments, sources):
            line = spot.module.file.line_start(spot.span.start)[0] + 1
            session.say(f"Continue runs to line {line} of {spot.span.path.name}.")
        for changed in self._breakpoints.bind(sources):
            self._wire.event("breakpoint", reason="changed", breakpoint=changed)
        self._apply_breakpoints()
        self._begin_if_ready()

    async def _load(self, program: Program, start: Callable[[Controls], Awaitable[Outcome]]) -> DebugSession:
        """Brings a run to its first statement."""
        sources = SourceMap(program)
        self._session = session = DebugSession(self._wire, self._locations, sources, self._wait_numbers)
        try:
            if outcome := await session.debugger.load(start):
                raise DebugError(self._redacted(failure_text(outcome)))
        except Exception:
            self._session = None
            raise
        return session

    async def _load_scenario(self, path: Path) -> DebugSession:
        try:
            case = scenario_to_debug(Workspace().snapshot, path)
        except CannotRunError as error:
            raise DebugError(str(error)) from None
        session = await self._load(case.program, partial(play_in_debugger, case, self._say))
        session.say(f"This is a rehearsal: {path.name} gives the replies, and nothing is written.")
        if description := case.scenario.get("description"):
            session.say(description)
        return session

    def _say(self, text: str) -> None:
        if self._session:
            self._session.say(text)

    async def _load_run(self, program: Path, arguments: Object) -> DebugSession:
        plan, start, warnings = await _prepare(program, arguments)
        session = await self._load(plan.snapshot.program(program), start)
        run = session.debugger.original.run
        about = {"runId": run.id, "entryName": name_of(plan.entry), "isRehearsal": run.options.rehearse}
        self._wire.event("touba/run", uri=program.as_uri(), **about)
        if run.options.rehearse:
            session.say("This is a rehearsal: you play the tools and the model, and nothing is written.")
        elif plan.writes:
            session.debugger.can_write = True
            tools = listing(map(name_of, plan.writes))
            session.say(f"This is a real run. It can write to the outside, through {tools}.")
        for warning in warnings:
            # A client that confirms a real run has shown these already.
            session.say(f"Warning: {warning}", "console" if arguments.get("confirmRestart") else "important")
        return session

    async def _restart(self, arguments: Object) -> None:
        """Restarts in place. An editor's own restart would launch again unasked, and repeat the writes."""
        again, old = optional(arguments, "arguments", dict, self._launched_with), self._running
        if not await old.end_for_restart(_SECONDS_TO_FINISH):
            old.say(
                "An external write is under way. It is left to finish, and nothing restarts.", "important"
            )
            return
        self._session, again = None, again | {"runId": None}
        self._has_written |= old.debugger.has_written
        if self._has_written and not again.get("rehearse"):
            old.say(_RESTARTS_AS_A_REHEARSAL, "important")
            again |= {"rehearse": True, "setupId": None}
        self._report_continued()
        if again.get("confirmRestart") and not (again.get("rehearse") or again.get("scenario")):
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
        reply = self._breakpoints.replace(arguments)
        self._apply_breakpoints()
        return {"breakpoints": reply}

    def _set_exception_breakpoints(self, arguments: Object) -> Object:
        names = optional(arguments, "filters", list, [])
        names += (required(one, "filterId", str) for one in optional(arguments, "filterOptions", list, []))
        self._troubles = {trouble for trouble in _FILTERS if trouble in names}
        self._apply_breakpoints()
        return {"breakpoints": [{"verified": name in list(_FILTERS)} for name in names]}

    def _apply_breakpoints(self) -> None:
        if self._session and not self._is_plain_run:
            self._session.debugger.set_breakpoints(self._breakpoints.verified)
            self._session.debugger.error_filters = self._troubles

    # Moving

    async def _continue(self, _: Object) -> Object:
        await self._debugger.step_or_continue()
        return {"allThreadsContinued": True}

    async def _step(self, stride: StepKind, arguments: Object) -> None:
        await self._debugger.step_or_continue(stride, required(arguments, "threadId", int))

    async def _evaluate(self, arguments: Object) -> Object:
        text = required(arguments, "expression", str)
        # A watch is evaluated at every stop, and must never approve anything.
        if text.lstrip().startswith(":") and optional(arguments, "context", str, "repl") == "repl":
            return {"result": await self._run_command(text), "variablesReference": 0}
        return self._running.inspector.evaluate(arguments)

    async def _run_command(self, command: str) -> str:
        debugger = self._debugger
        stop, reply = debugger.stop, await run_command(debugger, command)
        # Report it even if another stop has begun, since VS Code describes the oldest that it knows of.
        if stop and debugger.stop is not stop:
            self._report_continued()
        return self._redacted(reply)

    def _report_continued(self) -> None:
        """Sends `continued` before the response. Sent later, VS Code would apply it to the next stop too."""
        self._wire.event_at_once("continued", threadId=MAIN, allThreadsContinued=True)

    def _waits(self, arguments: Object) -> Object:
        debugger = self._debugger
        is_played = optional(arguments, "forFork", bool, False) or debugger.is_rehearsal
        waited = debugger.live.open_wait
        return {
            "waits": [
                _wait_reply(debugger, one, is_played=is_played) for one in debugger.timeline.waits.values()
            ],
            "open": waited and waited.number,
            "isRehearsal": debugger.is_rehearsal,
            "isFork": debugger.is_fork,
        }

    async def _command(self, arguments: Object) -> None:
        """Runs a console command for the client's own prompt, which names the wait that it may outlast."""
        if (meant := optional(arguments, "wait", int, 0)) and meant != self._debugger.open_wait().number:
            raise DebugError("That wait has been answered already.")
        self._running.say(await self._run_command(required(arguments, "command", str)))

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
            if not await debugger.wait_until_ended(_SECONDS_TO_FINISH):
                debugger.cancel(spares_writes=False)
                await debugger.wait_until_ended(_SECONDS_TO_FINISH)


def _wait_reply(debugger: Debugger, waited: WaitPoint, *, is_played: bool) -> Object:
    redacted = debugger.redacted
    return {
        "number": waited.number,
        "kind": waited.wait.kind,
        "question": redacted(question_of(waited.wait)),
        "deadline": waited.wait.deadline,
        "answer": None if waited.answer is None else redacted(quoted(waited.answer)),
        "offers": [
            choice._replace(title=redacted(choice.title), words=redacted(choice.words))._asdict()
            for choice in answer_choices(waited.wait, is_played=is_played)
        ],
    }


async def _prepare(program: Path, arguments: Object) -> _Launch:
    """Plans the run that `launch` asks for, by the rules of `touba.run`."""
    settings, snapshot = EditorSettings(), Workspace().snapshot
    settings.initialize(optional(arguments, "settings", dict, {}))
    if not has_source(snapshot, program):
        raise DebugError(
            f"The `program` must be a Touba source that can be read as UTF-8, and {program} is not."
        )
    root = state_root(snapshot, program)
    try:
        asked = parse_arguments("launch", (arguments | {"uri": program.as_uri()},))
        plan = await plan_start(RunHost(settings), snapshot, root, program, asked)
        plan.require_setup(asked.setup_id)
    except CannotRunError as error:
        raise DebugError(str(error)) from None
    # A launch file is used again and again, so an event gets a new id unless it has its own.
    given = asked.event if plan.is_trigger else asked.inputs
    inputs, event = plan.inputs_and_event(given or {}, is_new=True)
    new = runs.Start(plan.air.text, plan.entry, inputs, event, program, asked.run_id)
    warnings = [] if asked.rehearse else [warning.text for warning in model_warnings(plan)]

    async def start(controls: Controls) -> Outcome:
        controls.texts, controls.on_warning = plan.texts, warnings.append
        controls.show_tracebacks = settings.shows_tracebacks
        return await runs.start(Store(root), new, plan.options, controls)

    return _Launch(plan, start, warnings)


def serve() -> NoReturn:
    reader, writer = take_pipes()
    try:
        asyncio.run(_serve(reader, Adapter(Wire(writer))))
    finally:
        kill_all_handlers()
    # Python's own exit would wait for the lock of the pipe that the other thread is reading.
    os._exit(0)


async def _serve(reader: BinaryIO, adapter: Adapter) -> None:
    loop = asyncio.get_running_loop()
    requests: asyncio.Queue[Request | None] = asyncio.Queue()

    def leave(*_: object) -> None:
        adapter.interrupt()
        loop.call_soon_threadsafe(requests.put_nowait, None)

    def read() -> None:
        try:
            for request in filter(None, map(parse_request, bodies(reader))):
                # One long expression could keep the loop from ever reading this request.
                if request.command in ("terminate", "disconnect"):
                    adapter.interrupt()
                loop.call_soon_threadsafe(requests.put_nowait, request)
        finally:
            leave()

    on_termination(leave)
    threading.Thread(target=read, daemon=True).start()
    while request := await requests.get():
        await adapter.handle(request)
        if request.command == "disconnect":
            return
    await adapter.disconnect({})
