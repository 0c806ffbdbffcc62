"""Walks a version of a program from one step that matters to the next, on terms instead of values.

It unfolds calls and passes over `bind`s, so neither shows in the steps. It mirrors `runtime.interpreter`.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from enum import IntEnum, auto
from functools import cache, cached_property
from typing import Literal, NamedTuple, assert_never, get_args

from touba_core.air import model as air
from touba_core.air.loader.type_syntax import APPROVAL, FLOAT, INT, LIST, TEXT
from touba_core.air.traversal import reachable
from touba_core.authority.analysis import Analysis
from touba_core.authority.symbolic_terms import NEVER, CannotFollowError, Locals, Term, TermBuilder, Terms
from touba_core.base.refs import value_name, without_kind
from touba_core.runtime.program import CallableDefinition, IndexedGraph, inputs_of, output_of

# Paths that keep different values never join, so their number can double at each branch.
_MAX_VISITS = 50_000


class Detail(IntEnum):
    """How closely two versions must match. Each level follows more programs, and allows fewer edits."""

    # Gives up on values that outlive a loop's pass, and on an agent with no interface outside the entry.
    STEPS = auto()
    # Makes those values, and the inputs that such an agent is sent, part of the steps.
    CARRIED_VALUES = auto()
    # Also unfolds no call, since that can multiply the paths, and assumes no type for a carried local.
    CALLS = auto()


class _Pass(NamedTuple):
    """Any one pass of a loop."""

    node_id: str
    # A term that both versions share.
    item: Term
    # The locals that an earlier pass may have changed, as they were when this one began.
    carried: tuple[tuple[str, Term], ...]


class Frame(NamedTuple):
    ref: str
    # None once the body has run off its end.
    node_id: str | None
    locals: frozenset[tuple[str, Term | None]]
    # What the body gives if it runs off its end. None if that is not known, or cannot matter.
    last: Term | None
    # The locals that may be inputs of the run.
    run_inputs: frozenset[str]
    loops: tuple[_Pass, ...] = ()


class State(NamedTuple):
    frames: tuple[Frame, ...]
    # Whether the innermost frame's node is due, is a call or a loop that now starts, or has given a result.
    phase: Literal["node", "start", "result"] = "node"
    # The call's arguments or its result.
    values: tuple[Term, ...] = ()


class Step(NamedTuple):
    """Something that both versions must do alike."""

    # What is done, and with which terms.
    action: Hashable
    # The states that may follow, given a term for the reply, the result or the loop's item.
    exits: Callable[[Term], Sequence[State]] = lambda _: ()
    type: str = ""
    # A declaration that is called and not unfolded, so that its versions must be compared too.
    callee: str | None = None
    # The callee takes its inputs by name, and some may be missing.
    may_lack_inputs: bool = False
    # Some of those may be of another type than it declares.
    may_be_mistyped: bool = False
    # It only chooses a path, so a failure before it may as well come after it.
    is_branch: bool = False
    # The declaration and node of an `ask`, which gets the same answer each time that a run reaches it.
    question: tuple[str, str] | None = None


class _Body:
    """What the walk needs to know about one graph."""

    def __init__(
        self, graph: IndexedGraph, builder: TermBuilder, taken_by_name: Callable[[str], dict[str, str]]
    ) -> None:
        self.graph, self.builder = graph, builder
        bare = (one for one in graph.nodes.values() if isinstance(one, air.CallingNode) and _is_bare(one))
        # The locals that its callees take by name, with the types that they expect.
        self.by_name = {name: type for one in bare for name, type in taken_by_name(one.target_ref).items()}

    @cached_property
    def needs_last(self) -> set[str | None]:
        """The nodes from which it can run off its end without making another value. None is that end."""
        earlier: dict[str | None, list[str | None]] = {}
        for node in self.graph.nodes.values():
            is_show = node.kind == "user_interaction" and node.interaction_mode != "ask"
            for role in air.exits_of(node) if is_show or node.kind in ("branch", "loop") else ():
                following = self.graph.after(node, role)
                earlier.setdefault(following.id if following else None, []).append(node.id)
        return set(reachable([None], lambda node_id: earlier.get(node_id, ())))

    @cached_property
    def live(self) -> dict[str, set[str]]:
        """The names that each node or a later one may read. Without the others, paths can join again."""
        nodes = list(self.graph.nodes.values())
        names, found = set(self.by_name), {}
        for node in reversed(nodes):
            handles = [*air.handles_of(node), *(node.context_refs if node.kind == "human_approval" else ())]
            names = found[node.id] = names.union(*map(self.builder.names_in, handles))
        return found

    def bound_in(self, loop: air.LoopNode) -> Iterator[str]:
        def following(node_id: str) -> Iterator[str]:
            roles = ("loop_next",) if node_id == loop.id else get_args(air.EdgeRole)
            return (one.id for role in roles if (one := self.graph.after(self.graph.nodes[node_id], role)))

        for node in (self.graph.nodes[node_id] for node_id in reachable([loop.id], following)):
            if node.kind == "loop" and node.arguments:
                yield value_name(node.arguments[1])
            elif name := getattr(node, "result_binding", None):
                yield name


class Unfolding:
    """The steps of one version. It raises `CannotFollowError` where it cannot tell them."""

    def __init__(self, analysis: Analysis, terms: Terms, detail: Detail) -> None:
        self._calls, self._terms, self._detail = analysis.calls, terms, detail
        self.program, self._visits = analysis.calls.program, 0
        self._body, self.is_recursive = cache(self._new_body), cache(self._is_recursive)
        # The terms that may fail and that the latest `step` has evaluated, in order.
        self.evaluated: list[Term] = []
        # The nodes of the frames at that step, and the most frames that there were on the way to it.
        self.place: tuple[str | None, ...] = ()
        self.deepest = 0

    def _new_body(self, ref: str) -> _Body:
        graph = self._calls.graphs[ref]
        builder = TermBuilder(self._terms, self.program, graph)
        builder.evaluated = self.evaluated
        return _Body(graph, builder, self._taken_by_name)

    def _is_recursive(self, ref: str) -> bool:
        return ref in reachable(list(self._calls.callees[ref]), self._calls.callees.__getitem__)

    def _taken_by_name(self, ref: str) -> dict[str, str]:
        """The names that a call with no arguments looks up. An agent with no interface hands them all on."""

        def choices(one: str) -> list[str]:
            agent = self.program.callables.get(one)
            return agent.uses if isinstance(agent, air.Agent) and not inputs_of(agent) else []

        callees = filter(None, map(self.program.callables.get, reachable([ref], choices)))
        return {one.name: one.type_ref for callee in callees for one in inputs_of(callee)}

    def start(self, ref: str, *, may_lack_inputs: bool) -> State:
        given = {
            one.name: self._terms.of(one.type_ref, "input", at, may_be_unset=may_lack_inputs)
            for at, one in enumerate(inputs_of(self.program.callables[ref]))
        }
        return State((self._new_frame(ref, given, frozenset(given)),))

    def _new_frame(self, ref: str, given: dict[str, Term], run_inputs: frozenset[str]) -> Frame:
        body = self._body(ref)
        last = self._terms.nothing if body.graph.entry.id in body.needs_last else None
        return Frame(ref, body.graph.entry.id, frozenset(given.items()), last, run_inputs)

    def is_guarded(self, state: State) -> bool:
        """Whether an `on failure` of these frames may take a failure on the way to the next step."""
        calling = state.frames[:-1] if state.phase == "node" else state.frames
        return any(frame.node_id in self._body(frame.ref).graph.failure_paths for frame in calling)

    def step(self, state: State, *, is_entry: bool, is_guarded: bool) -> Step:
        self.evaluated.clear()
        self.deepest = 0
        found: State | Step = state
        while isinstance(found, State):
            self.place = tuple(frame.node_id for frame in found.frames)
            self.deepest = max(self.deepest, len(self.place))
            # Calls that each call another twice can double the work at every level.
            self._visits += 1
            if self._visits > _MAX_VISITS:
                raise CannotFollowError
            found = self._advance(found, is_entry and len(found.frames) == 1, is_guarded)
        return found

    def _moved(self, state: State, role: air.EdgeRole, result: Term | None = None) -> State:
        """The state after an edge. `result` is the value that the node has made."""
        *outer, frame = state.frames
        body, names = self._body(frame.ref), dict(frame.locals)
        node = body.graph.nodes[frame.node_id or ""]
        if result and (name := getattr(node, "result_binding", None)):
            names[name] = result
        following = body.graph.after(node, role)
        node_id = following.id if following else None
        live = body.live[node_id] if node_id else set()
        kept = frozenset(pair for pair in names.items() if pair[0] in live)
        last = (result or frame.last) if node_id in body.needs_last else None
        return State((*outer, frame._replace(node_id=node_id, locals=kept, last=last)))

    def _advance(self, state: State, is_in_entry: bool, is_guarded: bool) -> State | Step:
        frame = state.frames[-1]
        if frame.node_id is None:
            return self._returned(state, frame.last, is_in_entry, has_run_out=True)
        body, scope = self._body(frame.ref), dict(frame.locals)
        node = body.graph.nodes[frame.node_id]

        def terms(handles: Sequence[str]) -> tuple[Term, ...]:
            return tuple(body.builder.term(handle, scope) for handle in handles)

        match node:
            case air.BindNode():
                return self._moved(state, "next", *terms(node.arguments))
            case air.GiveNode():
                return self._returned(
                    state, next(iter(terms(node.arguments)), self._terms.nothing), is_in_entry
                )
            case air.StopNode():
                return Step("stop")
            case air.BranchNode():
                exits = [self._moved(state, role) for role in air.exits_of(node)]
                return Step(("if", terms([node.condition_ref])), lambda _: exits, is_branch=True)
            case air.LoopNode():
                if current := next((one for one in frame.loops if one.node_id == node.id), None):
                    return self._again(frame, current)
                if state.phase == "node" and self._detail >= Detail.CARRIED_VALUES:
                    return self._before_loop(state, node)
                return self._loop(state, node)
            case air.InteractionNode():
                is_ask = node.interaction_mode == "ask"
                return Step(
                    (node.interaction_mode, terms(node.arguments)),
                    lambda reply: [self._moved(state, "next", reply if is_ask else None)],
                    TEXT,
                    question=(frame.ref, node.id) if is_ask else None,
                )
            case air.ApprovalNode():
                earlier, policy = len(self.evaluated), dict(node.approval_policy or ())
                shown = terms([*air.handles_of(node), *node.context_refs])
                demands = tuple((key, value) for key, value in policy.items() if key != "timeout_ms_ref")
                refusals: tuple[air.EdgeRole, ...] = ("rejected", "expired")
                roles: list[air.EdgeRole] = [
                    "next",
                    *(one for one in refusals if body.graph.after(node, one)),
                ]
                # A computed timeout can be refused, with a failure of another family, before the context.
                may_be_refused = is_guarded and policy.get("timeout_ms_ref")
                own = frozenset(self.evaluated[earlier:]) if may_be_refused else None
                return Step(
                    (node.approval_mode, demands, shown, tuple(roles), own),
                    lambda reply: [self._moved(state, role, reply) for role in roles],
                    APPROVAL,
                )
            case air.CallNode() | air.FallbackNode() | air.ParallelNode():
                return self._call(state, node, is_in_entry, is_guarded)
            case _:
                assert_never(node)

    def _carried_by(self, loop: air.LoopNode, frame: Frame) -> dict[str, Term]:
        """The locals that a pass may leave for a callee to take by name. No expression can read them."""
        body, names = self._body(frame.ref), dict(frame.locals)
        carried = sorted(body.by_name.keys() & set(body.bound_in(loop)))
        return {name: _by_name(names, name, self._terms) for name in carried}

    def _before_loop(self, state: State, node: air.LoopNode) -> Step:
        """The base of an induction: what a loop carries is equal at first, so one term can stand for it."""
        *outer, frame = state.frames
        first, expected = self._carried_by(node, frame), self._body(frame.ref).by_name

        def exits(loop: Term) -> list[State]:
            names = dict(frame.locals)
            for name, term in first.items():
                type_ref = expected[name] if self._detail < Detail.CALLS else ""
                if type_ref and not _fits(term, type_ref):
                    raise CannotFollowError
                names[name] = self._terms.of(type_ref, "carried", loop, name, may_be_unset=term.may_be_unset)
            last = frame.last and self._terms.of("", "last", loop)
            return [State((*outer, frame._replace(locals=frozenset(names.items()), last=last)), "start")]

        return Step(("loop", tuple(first.items()), frame.last), exits)

    def _again(self, frame: Frame, current: _Pass) -> Step:
        """The step of that induction: what a pass leaves for the next one is equal too."""
        names = dict(frame.locals)
        left = {name: _by_name(names, name, self._terms) for name, _ in current.carried}
        if any(term.type and not _fits(left[name], term.type) for name, term in current.carried):
            raise CannotFollowError
        last = frame.last if self._detail >= Detail.CARRIED_VALUES else None
        return Step(("again", current.item, tuple(left.items()), last))

    def _loop(self, state: State, node: air.LoopNode) -> Step:
        """One pass stands for all, since whatever a pass may change is either carried or unknown."""
        *outer, frame = state.frames
        body, is_carrying = self._body(frame.ref), state.phase == "start"
        carried = self._carried_by(node, frame) if is_carrying else {}
        subject = body.builder.term(
            node.arguments[0] if node.arguments else node.condition_ref, dict(frame.locals)
        )
        names = dict(frame.locals) | {name: carried.get(name) for name in body.bound_in(node)}
        after = frame._replace(locals=frozenset(names.items()), last=frame.last if is_carrying else None)

        def exits(item: Term) -> list[State]:
            given = names | {value_name(handle): item for handle in node.arguments[1:]}
            loops = (*frame.loops, _Pass(node.id, item, tuple(carried.items())))
            inside = after._replace(locals=frozenset(given.items()), loops=loops)
            return [
                self._moved(State((*outer, inside)), "loop_next"),
                self._moved(State((*outer, after)), "loop_exit"),
            ]

        return Step(("for" if node.arguments else "while", subject), exits, without_kind(subject.type))

    def _returned(
        self, state: State, value: Term | None, is_in_entry: bool, *, has_run_out: bool = False
    ) -> State | Step:
        output = output_of(self.program.callables[state.frames[-1].ref])
        if is_in_entry and output is None:
            return Step("end")
        if value is None:
            raise CannotFollowError
        if has_run_out and output and not _fits(value, output):
            value = self._terms.of(output, "checked", value, may_fail=True)
            self.evaluated.append(value)
        return State(state.frames[:-1], "result", (value,)) if state.frames[:-1] else Step(("end", value))

    def _call(self, state: State, node: air.CallingNode, is_in_entry: bool, is_guarded: bool) -> State | Step:
        frame = state.frames[-1]
        handler = self._body(frame.ref).graph.failure_paths.get(node.id)
        if (target := self.program.callables.get(node.target_ref)) is None:
            # Only a fallback can name what cannot be called. A `uses` line decides the failure's family.
            uses = getattr(self.program.callables[frame.ref], "uses", ())
            return Step(("refused", node.target_ref, node.target_ref in uses))
        if state.phase == "start":
            return self._invoked(state, node, target, is_in_entry)
        if state.phase == "result":
            after = self._moved(state, "next", state.values[0])
            return Step("unguard", lambda _: [after]) if handler else after
        earlier = len(self.evaluated)
        call = State(state.frames, "start", self._arguments(frame, node, target))
        if handler:
            # Both versions fail at the same point inside, if at all, and then go on from here.
            failed = self._moved(state, "failure" if handler.mode == "stop" else "fallback")
            return Step(("guard", handler.failure_family), lambda _: [call, failed])
        if is_guarded and isinstance(target, air.Agent):
            # Its budget is charged before its arguments are evaluated, and fails with another family.
            return Step(("charge", frozenset(self.evaluated[earlier:])), lambda _: [call])
        return call

    def _arguments(self, frame: Frame, node: air.CallingNode, target: CallableDefinition) -> tuple[Term, ...]:
        builder, scope = self._body(frame.ref).builder, dict(frame.locals)
        if isinstance(node, air.ParallelNode):
            items = builder.term(node.collection_ref, scope)
            return items, *builder.for_each(node.item_binding, items, node.arguments, scope)
        if handles := air.handles_of(node):
            return tuple(builder.term(handle, scope) for handle in handles)
        return tuple(_by_name(scope, one.name, self._terms) for one in inputs_of(target))

    def _invoked(
        self, state: State, node: air.CallingNode, target: CallableDefinition, is_in_entry: bool
    ) -> State | Step:
        frame, inputs, output = state.frames[-1], inputs_of(target), output_of(target) or ""
        group = (node.max_concurrency, node.max_items) if isinstance(node, air.ParallelNode) else None
        is_detailed = self._detail >= Detail.CARRIED_VALUES
        may_lack_inputs = any(value.may_be_unset for value in state.values)
        # The inputs of the run that the callee gets by name, and so may send to a model.
        handed_on, may_be_mistyped = frozenset[str](), False
        if target.id in self._calls.graphs and not group:
            given = dict(zip((one.name for one in inputs), state.values, strict=True))
            may_be_mistyped = not all(_fits(given[one.name], one.type_ref) for one in inputs)
            if _is_bare(node):
                handed_on = frame.run_inputs.intersection(given)
            # A strategy checks its arguments before it starts.
            may_refuse = may_lack_inputs and isinstance(target, air.Strategy)
            is_opaque = self._detail is Detail.CALLS or may_refuse or may_be_mistyped
            if not (is_opaque or self.is_recursive(target.id)):
                return State((*state.frames, self._new_frame(target.id, given, handed_on)))
            handed_on = handed_on if is_detailed else frozenset()
        scope: dict[str, Term] = {}
        if isinstance(target, air.Agent) and not inputs:
            # It sees its caller's locals, and its model is sent those that are inputs of the run.
            if not (is_in_entry or is_detailed):
                raise CannotFollowError
            names, handed_on = dict(frame.locals), frame.run_inputs
            scope = {name: _by_name(names, name, self._terms) for name in self._taken_by_name(target.id)}
        is_allowed = self.permits(frame.ref, target.id)
        return Step(
            (target.id, group, state.values, frozenset(scope.items()), handed_on, is_allowed),
            lambda reply: [State(state.frames, "result", (reply,))],
            LIST + output if group else output,
            target.id,
            may_lack_inputs,
            may_be_mistyped,
        )

    def permits(self, caller_ref: str, target_ref: str) -> bool:
        """Whether a call passes the checks that depend on who makes it."""
        caller, target = self.program.callables[caller_ref], self.program.callables.get(target_ref)
        if isinstance(target, air.Agent):
            return any(rule.caller_ref == caller_ref for rule in target.callable_by)
        if not isinstance(target, air.Tool):
            return True
        scopes = [] if isinstance(caller, air.Function | air.Tool) else caller.memory_scopes
        held = {(one.memory_ref, one.access) for one in scopes}
        return all((one.memory_ref, one.access) in held for one in target.memory_accesses)


def _is_bare(node: air.CallingNode) -> bool:
    return node.kind == "fallback" or not node.arguments


def _fits(value: Term, type_ref: str) -> bool:
    return value.type in (type_ref, NEVER) or (value.type, type_ref) == (INT, FLOAT)


def _by_name(scope: Locals, name: str, terms: Terms) -> Term:
    """The local that a callee takes by its name."""
    if (found := scope.get(name, terms.unset)) is None:
        raise CannotFollowError
    return found
