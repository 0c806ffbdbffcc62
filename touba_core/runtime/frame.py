"""One invocation of a declaration: its values, its budget checks, and its place in the trace."""

from __future__ import annotations

from collections import abc
from copy import copy
from dataclasses import field
from functools import cached_property
from typing import NamedTuple

from touba_core.air import model as air
from touba_core.base.light_dataclasses import light_dataclass
from touba_core.runtime.agents.decisions import Decision
from touba_core.runtime.branch import Branch
from touba_core.runtime.errors import Cancelled, RunError
from touba_core.runtime.evaluator import Evaluator
from touba_core.runtime.program import CallableDefinition, IndexedGraph
from touba_core.runtime.run import Run
from touba_core.runtime.trace import FLOW_EVENTS
from touba_core.runtime.values import Object, Value, without_none

# The budget that a call counts against, by the kind of callee.
_BUDGET_OF_CALL = {"tool": "max_tool_calls", "agent": "max_agent_invocations"}


class Invocation(NamedTuple):
    """A request to invoke a declaration."""

    target: CallableDefinition
    # In the order of the parameters. With none, each takes the caller's value of its name.
    arguments: list[Value]
    branch: Branch
    caller: Frame | None = None
    call_event_id: str | None = None


@light_dataclass(eq=False, repr=False)
class Frame:
    """The state of one invocation."""

    run: Run
    branch: Branch
    definition: CallableDefinition
    # The interpreter's own `invoke`. Graphs, agents and groups call one another, so they reach it here.
    invoke: abc.Callable[[Invocation], abc.Awaitable[Value]]
    caller: Frame | None = None
    call_event_id: str | None = None
    values: Object = field(default_factory=dict)
    # The names whose values came from outside the program. An agent with no interface is sent only these.
    outside_names: set[str] = field(default_factory=set)
    depth: int = 1
    # The innermost agent whose chosen capability is running, and the id of the innermost invocation.
    agent: air.Agent | None = None
    agent_invocation_id: str | None = None
    # Only an agent's own frame has one.
    agent_state: AgentState | None = None
    graph: IndexedGraph | None = None
    node: air.Node | None = None
    # The last value that a node produced, which is the result of a graph that runs out of nodes.
    result: Value = None
    # False while it has emitted nothing since a resume.
    is_scope_announced: bool = False
    # False for the placeholder frame that charges the entry's call to the budgets.
    is_traced_as_call: bool = True
    # It repeats checks that an earlier segment has traced.
    is_silent: bool = False
    # Keys that are added to each of its events from here on.
    facts: Object = field(default_factory=dict)

    @property
    def ref(self) -> str:
        return self.definition.id

    @property
    def caller_ref(self) -> str | None:
        return self.caller.ref if self.caller else None

    @property
    def agent_ref(self) -> str | None:
        return self.agent.id if self.agent else None

    @property
    def caller_facts(self) -> Object:
        """The caller and agent keys of a node's event, in which this frame is the caller."""
        return without_none(caller_ref=self.ref, agent_ref=self.agent_ref)

    @property
    def callee_facts(self) -> Object:
        """The caller and agent keys of a tool's or a budget's event, in which this frame is the callee."""
        return without_none(caller_ref=self.caller_ref, agent_ref=self.agent_ref)

    @property
    def next_node_id(self) -> str | None:
        following = self.graph.after(self.node, "next") if self.graph and self.node else None
        return following.id if following else None

    @cached_property
    def evaluator(self) -> Evaluator:
        assert self.graph is not None
        return Evaluator(self.run.program, self.graph, self.run.options.max_loop_iterations, self.check_time)

    def value(self, handle: str) -> Value:
        return self.evaluator.value(handle, self.values)

    def name(self, name: str, value: Value) -> None:
        self.values[name] = value
        self.outside_names.discard(name)

    def bind(self, name: str | None, value: Value) -> None:
        """Stores a node's result, under its name if it has one."""
        self.result = value
        if name:
            self.name(name, value)

    def add_messages(self, messages: list[Object]) -> None:
        """Adds the texts of `show`. A branch keeps its own until the join, and a replay shows none again."""
        if self.branch.parallel_state or self.branch.is_live:
            self.branch.messages += messages
        if self.branch.parallel_state is None and self.branch.is_live:
            for message in messages:
                self.run.journal.messages.append(message["text"])
                if show := self.run.controls.on_message:
                    show(message["text"])

    def on(self, branch: Branch) -> Frame:
        """Copies this frame to be the caller of one branch of its group."""
        twin = copy(self)
        twin.branch = branch
        return twin

    def placed(self, error: RunError) -> RunError:
        """Adds the running statement and the call chain to an error that lacks them."""
        error.air_ref = error.air_ref or self.statement()
        error.details.setdefault("call_chain", self.chain)
        return error

    async def reached(self) -> None:
        """Lets a debugger stop here."""
        if stepper := self.run.controls.stepper:
            await stepper.reached(self)

    async def failed(self, error: RunError) -> RunError:
        """Places an error, and lets a debugger see the frame before anything is unwound."""
        self.placed(error)
        if stepper := self.run.controls.stepper:
            await stepper.failed(self, error)
        return error

    @property
    def chain(self) -> list[str]:
        return [*(self.caller.chain if self.caller else ()), self.ref]

    @cached_property
    def _context(self) -> Object:
        """The `trace_context` of its events. Spans are numbered lazily, since a replay skips many."""
        parent = self.caller and self.caller._context["span_id"]
        return without_none(
            span_id=self.run.trace.new_span_id(),
            target_ref=self.ref,
            parent_span_id=parent,
            call_event_id=self.call_event_id,
            agent_invocation_id=self.agent_invocation_id,
            agent_ref=self.agent_ref,
        )

    def air_ref(self, node: air.Node | None = None) -> Object | None:
        if self.graph is None:
            return None
        place = node and node.source_ref
        return without_none(
            flow_graph_ref=self.graph.id,
            owner_ref=self.graph.owner_ref,
            node_id=node and node.id,
            source_ref=place and dict(vars(place)),
        )

    def statement(self) -> Object | None:
        """The AIR ref of the innermost running statement, in this frame or in a caller."""
        frame: Frame | None = self
        while frame and not (frame.node and frame.node.source_ref) and frame.caller:
            frame = frame.caller
        return frame.air_ref(frame.node) if frame and frame.node else None

    def emit(
        self, kind: str, payload: Object, air_ref: Object | None = None, message: str | None = None
    ) -> str | None:
        """Emits a trace event and returns its id. A replay emits nothing."""
        if not self.branch.is_live or self.is_silent:
            return None
        if self.is_traced_as_call:
            payload = {**payload, "trace_context": self._context, **self.branch.facts, **self.facts}
        return self.run.trace.emit(kind, payload, air_ref, message)

    def span_facts(self) -> Object:
        """The key that places an event in this frame's span. A replay has none, and opens no span."""
        return {"trace_context": self._context} if self.branch.is_live and not self.is_silent else {}

    def emit_here(self, kind: str, payload: Object) -> str | None:
        return self.emit(kind, payload, self.air_ref(self.node) if self.node else None)

    def emit_failure(self, error: RunError, mode: str, node: air.Node, /, **facts: object) -> None:
        payload = self.placed(error).payload(mode, **facts)
        self.emit("failure_detected", payload, self.air_ref(node), error.message)

    def traces(self, kind: str) -> bool:
        """Whether an event of plain computation is wanted."""
        if not self.branch.is_live:
            return False
        is_function = isinstance(self.definition, air.Function)
        is_brief = is_function and self.run.options.pure_function_detail == "calls"
        if is_brief and kind in FLOW_EVENTS and (self.caller or not kind.startswith("scope")):
            return False
        return self.run.trace.has_room_for_detail()

    def announce_scope(self) -> None:
        if not self.is_scope_announced and self.traces("scope_entered"):
            self.emit("scope_entered", {}, self.air_ref())
        self.is_scope_announced = self.branch.is_live

    def exit_scope(self, status: str) -> None:
        if status == "stopped" or self.traces("scope_exited"):
            where = self.air_ref() or {}
            node_id = self.node.id if self.node and self.node.kind != "fallback" else None
            self.emit("scope_exited", {"status": status}, where | without_none(node_id=node_id))

    async def check_budgets(self, target_ref: str | None = None, *, step: bool = True) -> None:
        """Makes the checks before a node or a call, at a tick, and charges the step and the call."""

        def check() -> None:
            self.check_time(target_ref)
            if kind := _BUDGET_OF_CALL.get(self.run.program.kind_of(target_ref)):
                self.charge(kind, target_ref=target_ref)
            if step:
                self.charge("max_steps")

        await self.branch.checked(check)

    def check_time(self, target_ref: str | None = None) -> None:
        """Raises if the run is cancelled or out of time."""
        run = self.run
        try:
            run.notice_cancellation(self.span_facts)
        except Cancelled:
            if target_ref and (cause := run.controls.cancellation.cause):
                tool = target_ref if run.program.kind_of(target_ref) == "tool" else None
                facts = without_none(target_ref=target_ref, reason=cause.event_reason, tool_ref=tool)
                self.emit_here("dispatch_refused_cancelled", facts | self.callee_facts | self.span_facts())
            raise
        if self.branch.is_live:
            limit = run.limits.get("max_run_ms")
            if limit and (elapsed := int(run.clock.total_ms)) >= limit.value:
                raise self._exceeded("max_run_ms", elapsed, None)
            run.check_trigger_timeout()

    def charge(self, kind: str, *, target_ref: str | None = None, **facts: object) -> None:
        """Counts one use of a budget, or raises if it is used up."""
        progress, limit = self.run.progress, self.run.limits.get(kind)
        if limit and (consumed := progress.counts.get(kind, 0)) >= limit.value:
            raise self._exceeded(kind, consumed, target_ref)
        consumed = progress.count(kind)
        if limit and (kind != "max_steps" or self.traces("budget_consumed")):
            charged = without_none(consumed_value=consumed, target_ref=target_ref, **facts)
            self.emit_here("budget_consumed", limit.facts | charged | self.callee_facts)

    def _exceeded(self, kind: str, consumed: int, target_ref: str | None) -> RunError:
        limit = self.run.limits[kind]
        error = limit.error(consumed)
        facts: Object = (
            limit.facts | without_none(consumed_value=consumed, target_ref=target_ref) | self.callee_facts
        )
        self.emit_here("budget_limit_exceeded", facts | {"reason": "budget_limit_exceeded"})
        if kind == "max_tool_calls":
            error.details["selected_ref"] = target_ref
        if kind in _BUDGET_OF_CALL.values():
            del facts["authority_source"]
            facts["tool_ref" if kind == "max_tool_calls" else "agent_ref"] = target_ref
            self.emit_here("dispatch_refused_budget_exceeded", facts | {"runtime_error_code": error.code})
        return error


@light_dataclass(eq=False, repr=False)
class AgentState:
    """The state of one invocation of an agent."""

    frame: Frame
    agent: air.Agent
    inputs: Object
    descriptors: list[Object]
    observations: list[Object] = field(default_factory=list)
    # None outside the provider's loop.
    step: int | None = None
    # The decision that it is acting on. None while it is being asked.
    decision: Decision | None = None
    # A retry has brought another fixed decision than the one on record, which this invocation acts on.
    is_overruled: bool = False

    async def turn_to(self, decision: Decision | None) -> None:
        self.decision = decision
        await self.frame.reached()

    def emit(self, kind: str, **facts: object) -> str | None:
        return self.frame.emit(f"agent_{kind}", {"agent_ref": self.agent.id} | without_none(**facts))
