"""Executes an entry symbolically: every run at once, with the paths merged where they join.

It mirrors `runtime.interpreter`, and inlines each call. A local never changes and none leaves a loop, so an
iteration depends on the earlier ones only in that they must have completed.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, assert_never, get_args

from touba_core.air import model as air
from touba_core.air.loader.definitions import MAX_TIMEOUT_MS
from touba_core.air.loader.type_syntax import APPROVAL, FLOAT, INT, LIST
from touba_core.air.traversal import reachable
from touba_core.authority.analysis import Analysis
from touba_core.authority.shapes import Shapes, binding_terms
from touba_core.base.refs import name_of, value_name
from touba_core.runtime.interpreter import MAX_DEPTH
from touba_core.runtime.program import CallableDefinition, IndexedGraph, inputs_of, output_of
from touba_core.verification.events import Test, ever, requests_in
from touba_core.verification.expressions import Evaluator, Locals, Missing, Theories
from touba_core.verification.logic import Index, NotEncodableError
from touba_core.verification.paths import Path, Recorder, Return, joined
from touba_core.verification.requests import Requests
from touba_core.verification.results import Statement, Turn
from touba_core.verification.terms import (
    Formula,
    Term,
    all_of,
    any_of,
    between,
    equal,
    negated,
    smaller,
    substituted,
)
from touba_core.verification.unknowns import ARGUMENTS, Unknowns
from touba_core.verification.values import (
    CONSTANT,
    MODEL,
    OUTSIDE,
    List,
    Record,
    Value,
    fingerprint,
    first_of,
    origin_of,
    value_at,
)

_FAMILIES = ("authority", "business", "handler", "provider")
# How deep a witness follows recursion.
_MAX_RECURSION = 4


class Sharing(NamedTuple):
    """Makes two versions use the same unknowns for the same input, and for their nth identical request."""

    # This version's refs as the other has them.
    renamed: Mapping[str, str]
    # For a trigger, where each parameter's value comes from.
    sources: Mapping[str, str]


class _State(NamedTuple):
    path: Path
    locals: Locals
    # The last value that a node produced, which a body gives if it runs out. `...` if that is not known.
    last: Any = None

    def binding(self, path: Path, name: str | None, value: Value | None) -> _State:
        """The state after a node.

        A call that declares no result, and so has no `value`, may still give one.
        """
        return _State(path, {**self.locals, name: value} if name and value else self.locals, value or ...)


@dataclass
class _Frame:
    definition: CallableDefinition
    graph: IndexedGraph
    evaluator: Evaluator
    positions: dict[str, int]
    returns: list[Return] = field(default_factory=list)


_Exits = Iterator[tuple[air.EdgeRole, _State]]


class Execution:
    """All the runs of one entry.

    A trigger's are those of its strategy, since an event can give any argument.
    """

    def __init__(
        self,
        theories: Theories,
        analysis: Analysis,
        entry: str,
        is_write: Callable[[str], bool],
        sharing: Sharing | None = None,
    ) -> None:
        self.theories, self.logic = theories, theories.logic
        self.program = program = analysis.calls.program
        self._analysis = analysis
        self.unknowns = Unknowns(self.logic, theories.texts, program.types)
        self._run = Recorder(self.logic, Statement(entry), uses_keys=sharing is not None)
        self._requests = Requests(
            self._run, self.unknowns, analysis, is_write, sharing.renamed if sharing else {}
        )
        # The declarations that are being run, outermost first, and the arguments of each.
        self._stack: list[CallableDefinition] = []
        self._given: list[dict[str, Value]] = []
        # The recursive declarations whose activations are being summarised.
        self._summarised: set[str] = set()
        # When a run takes each turn. The indices of the loops around it are left free.
        self.turns: dict[Turn, list[Formula]] = defaultdict(list)
        self.events = self._run.events
        self.trigger = program.triggers.get(entry)
        self.target = program.callables[self.trigger.target_ref if self.trigger else entry]
        self.inputs = Record(ARGUMENTS, {})
        for one in inputs_of(self.target):
            with self.logic.named(("input", one.name, sharing.sources.get(one.name)) if sharing else None):
                self.inputs.fields[one.name] = self.unknowns.value(one.type_ref, one.name, OUTSIDE)

    def run(self, start: Formula = True) -> Execution:
        """Encodes the runs, which begin only if `start` holds."""
        try:
            self._invoke(self.target, self.inputs.fields, Path().also(start))
        except NotEncodableError as error:
            error.statement = self._run.statement
            raise
        return self

    @cached_property
    def read_fields(self) -> set[str | None]:
        graphs = self._analysis.calls.graphs.values()
        return {expression.field_name for graph in graphs for expression in graph.expressions.values()}

    def readable_part(self, reply: Value) -> Value:
        """The part of a reply that a witness gives. Of an approval, that is its signer and what is read."""
        if not isinstance(reply, Record) or reply.type != APPROVAL:
            return reply
        read = (self.read_fields - {"decision"}) | {"subject_ref"}
        return Record(ARGUMENTS, {name: field for name, field in reply.fields.items() if name in read})

    # Calls

    def _invoke(self, target: CallableDefinition, arguments: Locals, path: Path) -> Return | None:
        if not path:
            return None
        caller = self._stack[-1] if self._stack else None
        is_refused = isinstance(target, air.Agent) and not (
            isinstance(caller, air.Strategy | air.Agent)
            and any(rule.caller_ref == caller.id for rule in target.callable_by)
        )
        if is_refused or len(self._stack) >= MAX_DEPTH:
            self._run.fail(path, "authority")
            return None
        if repeats := sum(target is one for one in self._stack):
            if self.logic.bound is None:
                return self._recursion(target, arguments, path)
            if repeats > (self.logic.bounded(most=_MAX_RECURSION) or 0):
                self.logic.assume(negated(path.formula))
                return None
        return self._enter(target, arguments, path)

    def _enter(self, target: CallableDefinition, arguments: Locals, path: Path) -> Return | None:
        given = {name: value for name, value in arguments.items() if not isinstance(value, Missing)}
        if len(given) < len(arguments) and not isinstance(target, air.Function | air.Skill):
            self._run.fault(path, True, f"calls `{target.name}` without all its arguments")
            return None
        if isinstance(target, air.Tool):
            return Return(*self._requests.tool(path, target, Record(ARGUMENTS, given), self._stack))
        statement = self._run.statement
        if isinstance(target, air.Agent) and target.signature is None:
            # Its model is sent some of what its caller was given.
            given = self._given[-1]
        self._stack.append(target)
        self._given.append(given)
        if isinstance(target, air.Agent):
            returns = self._agent(target, Record(ARGUMENTS, given), path)
        else:
            graph = self._analysis.calls.graphs[target.id]
            positions = {node_id: position for position, node_id in enumerate(graph.nodes)}
            frame = _Frame(target, graph, Evaluator(self.theories, self.program, graph), positions)
            self._walk(frame, graph.entry, _State(path, arguments), None)
            returns = frame.returns
        self._stack.pop()
        self._given.pop()
        self._run.statement = statement
        return self._joined(returns)

    def _joined(self, returns: Sequence[Return]) -> Return | None:
        if not (returns := [one for one in returns if one.path]):
            return None
        path, conditions = joined([one.path for one in returns])
        options = [(when, one.value) for when, one in zip(conditions, returns, strict=True) if one.value]
        return Return(path, first_of(self.logic, options) if options else None)

    def _recursion(self, target: CallableDefinition, arguments: Locals, path: Path) -> Return:
        """Covers a recursive call by any number of activations with any arguments, and then any result."""
        given = Record(
            ARGUMENTS, {name: one for name, one in arguments.items() if not isinstance(one, Missing)}
        )
        origin = origin_of(self.logic, given) if isinstance(target, air.Function) else MODEL
        logic, output = self.logic, output_of(target)
        key = self._run.new_key(lambda: (self._behaviour_of(target), fingerprint(logic, given)))
        with logic.named(key):
            activations, returns = logic.unknown("activations"), logic.unknown("returns", "bool")
            result = self.unknowns.value(output, target.name, origin) if output else None
        if target.id not in self._summarised:
            self._summarised.add(target.id)
            loop = self._run.new_loop(path, "recursion", logic.index(activations, None))
            loop.key = key
            with self._run.inside(loop), self._run.catching(()):
                with logic.named(key and (key, "arguments")):
                    inputs = self.unknowns.arguments(inputs_of(target), origin).fields
                self._enter(target, inputs, path.also(loop.index.is_in_range))
            self._summarised.remove(target.id)
        return Return(self._run.interrupted(path.also(returns), _FAMILIES), result)

    def _behaviour_of(self, target: CallableDefinition) -> Hashable:
        """Equal in two versions only if a declaration does the same in both, given the same replies."""
        shapes, manifest = Shapes(self._analysis.document), self._analysis.manifest
        bindings = tuple(binding_terms(manifest, ref) for ref in shapes.closure(target.id))
        return shapes.fingerprint(target.id), bindings

    def _agent(self, agent: air.Agent, inputs: Record, path: Path) -> list[Return]:
        callables = self.program.callables
        targets = [callables[ref] for ref in dict.fromkeys(agent.uses) if ref in callables]
        returns: list[Return] = []

        steps = self.logic.bounded(most=self._analysis.options.max_agent_steps) if targets else 0
        index = self._open_ended(None if self.logic.bound is None or steps is None else steps + 1)

        def step(start: Path) -> list[Path]:
            going_on = []
            for target, chosen, reply in self._requests.agent_step(start, agent, inputs, targets):
                if target is None:
                    returns.append(Return(chosen, reply if output_of(agent) else None))
                    continue
                if self.logic.bound is not None:
                    # A witness keeps its last step for the answer.
                    self.logic.assume(negated(all_of(chosen.formula, index.variable == steps)))
                if isinstance(reply, Record) and (result := self._invoke(target, reply.fields, chosen)):
                    going_on.append(result.path)
            return going_on

        self._run.iterate(self._run.new_loop(path, "agent", index), path, step, returns)
        return returns

    # Loops

    def _open_ended(self, most: int | None) -> Index:
        """The index of a loop that only the host's limit ends, which a proof must not rely on."""
        return self.logic.index(self.theories.host_limit if most is None else most, most)

    def _loop(self, frame: _Frame, node: air.LoopNode, state: _State) -> _Exits:
        # A local whose block has ended may be bound again in the body.
        rebound = _names_bound_by([node, *_body_of(frame.graph, node)])
        names = {name: value for name, value in state.locals.items() if name not in rebound}
        if node.arguments:
            items = frame.evaluator.items(node.arguments[0], state.locals)
            index, names[value_name(node.arguments[1])] = items.opened(self.logic)
            path = self._survived(frame, state.path)
            loop = self._run.new_loop(path, "for", index, items)
        else:
            condition = frame.evaluator.scalar(node.condition_ref, state.locals).term
            path = self._survived(frame, state.path)
            # No local changes, so the loop either does not start, or does not come to its end.
            yield "loop_exit", state._replace(path=path.also(negated(condition)))
            path = path.also(condition)
            loop = self._run.new_loop(path, "while", self._open_ended(self.logic.bounded()))

        def body(start: Path) -> list[Path]:
            self._note(node, "loop_next", start)
            first = frame.graph.after(node, "loop_next")
            return self._walk(frame, first, _State(start, names, ...), node) if first and start else []

        completed = self._run.iterate(loop, path, body, frame.returns)
        if node.arguments:
            kept = {name: value for name, value in names.items() if name not in rebound}
            yield "loop_exit", _State(completed, kept, ...)

    def _parallel(self, frame: _Frame, node: air.ParallelNode, state: _State) -> _Exits:
        logic, target = self.logic, self.program.callables[node.target_ref]
        items = frame.evaluator.items(node.collection_ref, state.locals)
        path = self._survived(frame, state.path)
        self._run.fail(path.also(items.length > node.max_items), "authority")
        index, item = items.opened(logic)
        if index.most is None or index.most > node.max_items:
            index = index._replace(length=smaller(index.length, node.max_items), most=node.max_items)
        scope = {**state.locals, value_name(node.item_binding): item}
        given = frame.evaluator.for_each(node.arguments, scope, index)
        path = self._survived(frame, path.also(items.length <= node.max_items))
        results: list[Value] = []
        self._requests.result_name = node.result_binding

        def branch(start: Path) -> list[Path]:
            with self._run.branch_of_group(self._families_of(target)):
                found = self._invoke(target, _by_parameter(target, given), self._run.interrupted(start))
            results.extend(filter(None, [found and found.value]))
            return [found.path] if found else []

        def group(start: Path) -> Return:
            with self._run.group():
                completed = self._run.iterate(
                    self._run.new_loop(start, "parallel", index, items), start, branch, []
                )
            output = output_of(target) or ""
            result = results[0] if results else self.unknowns.value(output, "nothing", CONSTANT)
            new = logic.index(index.length, index.most)
            own = [(items.index.variable, new.variable)]
            indices = tuple(substituted(one, own) for one in items.source_indices)
            result = value_at(result, [(index.variable, new.variable)])
            return Return(completed, List(LIST + output, new, result, items.origin, indices))

        return self._handled(frame, node, state._replace(path=path), group)

    def _families_of(self, target: CallableDefinition) -> Iterator[str]:
        """The families that only a tool, a model or a question can fail with, if a call reaches one."""
        calls = self._analysis.calls
        for ref in reachable([target.id], calls.callees.__getitem__):
            asks = any(one.node.kind == "user_interaction" for one in calls.bodies.get(ref, ()))
            if calls.kinds[ref] == "tool":
                yield "handler"
            elif asks or calls.kinds[ref] == "agent":
                yield "provider"

    # Bodies

    def _walk(self, frame: _Frame, first: air.Node, state: _State, loop: air.LoopNode | None) -> list[Path]:
        """Runs a body or one iteration of a loop. Gives the paths that lead back to that loop."""
        arriving, back = {first.id: [state]}, []
        # Every edge but those leads to a later node, so each node's paths are all known when it is due.
        due = [(frame.positions[first.id], first.id)]
        while due:
            node = frame.graph.nodes[heapq.heappop(due)[1]]
            statement = self._run.statement = Statement(frame.definition.id, node.source_ref)
            self.logic.grow()
            state = _merged(arriving.pop(node.id))
            self._note(node, "", state.path)
            for role, after in list(self._visit(frame, node, state)):
                self._run.statement = statement
                following = frame.graph.after(node, role)
                if not after.path:
                    continue
                self._note(node, role, after.path)
                if following is None:
                    self._run_out(frame, after)
                elif following is loop:
                    back.append(after.path)
                elif following.id in arriving:
                    arriving[following.id].append(after)
                else:
                    arriving[following.id] = [after]
                    heapq.heappush(due, (frame.positions[following.id], following.id))
        return back

    def _note(self, node: air.Node, role: str, path: Path) -> None:
        self.turns[Turn(node.id, role)].append(path.formula)

    def _survived(self, frame: _Frame, path: Path) -> Path:
        """The path on which none of the expressions that have just been evaluated fails."""
        for condition, problem, is_routine in frame.evaluator.failures:
            path = self._run.fault(path, condition, problem, is_routine=is_routine)
        frame.evaluator.failures.clear()
        return path

    def _evaluated(self, frame: _Frame, handles: list[str], state: _State) -> tuple[list[Value], Path]:
        values = [frame.evaluator.value(handle, state.locals) for handle in handles]
        return values, self._survived(frame, state.path)

    def _visit(self, frame: _Frame, node: air.Node, state: _State) -> _Exits:
        match node:
            case air.BindNode():
                (value,), path = self._evaluated(frame, node.arguments, state)
                yield "next", state.binding(path, node.result_binding, value)
            case air.BranchNode():
                condition = frame.evaluator.scalar(node.condition_ref, state.locals).term
                path = self._survived(frame, state.path)
                self._run.add(Test(path.formula, self.logic.scope, self._run.statement, node, condition))
                yield "true", state._replace(path=path.also(condition))
                yield "false", state._replace(path=path.also(negated(condition)))
            case air.GiveNode():
                values, path = self._evaluated(frame, node.arguments, state)
                frame.returns.append(Return(path, values[0] if output_of(frame.definition) else None))
            case air.StopNode():
                pass
            case air.LoopNode():
                yield from self._loop(frame, node, state)
            case air.ParallelNode():
                yield from self._parallel(frame, node, state)
            case air.CallNode() | air.FallbackNode():
                yield from self._call(frame, node, state)
            case air.InteractionNode():
                (text,), path = self._evaluated(frame, node.arguments, state)
                if node.interaction_mode == "show":
                    yield "next", state._replace(path=path)
                else:
                    path, answer = self._requests.question(path, text, node.result_binding or "")
                    yield "next", state.binding(path, node.result_binding, answer)
            case air.ApprovalNode():
                yield from self._approval(frame, node, state)
            case _:
                assert_never(node)

    def _approval(self, frame: _Frame, node: air.ApprovalNode, state: _State) -> _Exits:
        policy, path = dict(node.approval_policy or ()), state.path
        timeout: Term | None = None
        if handle := policy.get("timeout_ms_ref"):
            if self._run.is_in_group:
                self._run.fault(path, True, "computes an approval's timeout inside `parallel`", "authority")
                return
            timeout = frame.evaluator.scalar(handle, state.locals).term
            is_outside = negated(between(1, timeout, MAX_TIMEOUT_MS))
            problem = f"computes a `timeout_ms` that is not from 1 to {MAX_TIMEOUT_MS}"
            path = self._run.fault(self._survived(frame, path), is_outside, problem, "authority")
        (context,), path = self._evaluated(frame, node.context_refs, state._replace(path=path))
        name = node.result_binding or ""
        request = self._requests.approval(path, frame.definition.id, context, policy, name, timeout)
        roles: tuple[air.EdgeRole, ...] = ("next", "rejected", "expired")
        for outcome, role in enumerate(roles):
            if role == "next" or frame.graph.after(node, role):
                decided = self._run.interrupted(path.also(equal(request.outcome, outcome)))
                yield role, state.binding(decided, name, request.reply)

    def _call(self, frame: _Frame, node: air.CallNode | air.FallbackNode, state: _State) -> _Exits:
        if (target := self.program.callables.get(node.target_ref)) is None:
            self._run.fault(state.path, True, f"falls back to `{name_of(node.target_ref)}`, which cannot run")
            return iter(())
        given, path = self._evaluated(frame, air.handles_of(node), state)
        arguments = _by_parameter(target, given) if given else self._by_name(frame, target, state.locals)
        self._requests.result_name = node.result_binding
        return self._handled(
            frame, node, state._replace(path=path), lambda start: self._invoke(target, arguments, start)
        )

    def _by_name(self, frame: _Frame, target: CallableDefinition, names: Locals) -> Locals:
        """The arguments of a call that states none: the caller's values with the parameters' names."""
        arguments: dict[str, Value | Missing] = {}
        for name, type_ref in ((one.name, one.type_ref) for one in inputs_of(target)):
            found = names.get(name)
            # The runtime also passes a local whose block has ended.
            is_doubtful = found is None and name in _names_bound_by(list(frame.graph.nodes.values()))
            if is_doubtful or not (found is None or isinstance(found, Missing) or _has_type(found, type_ref)):
                raise NotEncodableError(f"`{name}` is passed by name, out of its block or as another type")
            arguments[name] = found or Missing(self.unknowns.value(type_ref, name, CONSTANT))
        return arguments

    def _handled(
        self, frame: _Frame, node: air.CallingNode, state: _State, call: Callable[[Path], Return | None]
    ) -> _Exits:
        """Makes a call, and routes the failures that its `on failure` catches."""
        run, handler = self._run, frame.graph.failure_paths.get(node.id)
        if handler is None:
            if result := call(state.path):
                yield "next", state.binding(result.path, node.result_binding, result.value)
            return
        earlier_events, family = len(run.events), handler.failure_family
        with self._catching(family) as caught:
            result = call(run.interrupted(state.path))
        if result:
            yield "next", state.binding(run.interrupted(result.path), node.result_binding, result.value)
        if caught:
            depth, calls = len(self.logic.scope), requests_in(run.events[earlier_events:], "tool")
            writes = (
                ever(self.logic, one, one.succeeds, depth) for one in calls if self._is_external(one.ref)
            )
            failed = run.interrupted(joined(caught)[0].also(negated(any_of(*writes))))
            yield ("failure" if handler.mode == "stop" else "fallback"), state._replace(path=failed)

    @contextmanager
    def _catching(self, family: str) -> Iterator[list[Path]]:
        run, caught = self._run, list[Path]()
        earlier = len(run.failures)
        with run.catching((*run.handled, family)):
            yield caught
        caught += (path for path, kind in run.failures[earlier:] if kind == family and path)
        run.failures[earlier:] = [one for one in run.failures[earlier:] if one[1] != family]

    def _is_external(self, tool: str) -> bool:
        binding = self._analysis.manifest and self._analysis.manifest.bindings.get(tool)
        return bool(binding and binding.effect_contract.kind == "external_write")

    def _run_out(self, frame: _Frame, state: _State) -> None:
        """Ends a body that has no more statements. It gives the last value that one of them produced."""
        output, last, path = output_of(frame.definition), state.last, state.path
        if output is None:
            frame.returns.append(Return(path, None))
        elif last is not None and last is not ... and _has_type(last, output):
            frame.returns.append(Return(path, last))
        else:
            # As JSON, a value of another type may still fit.
            fails = last is None or self.logic.unknown("mismatch", "bool")
            path = self._run.fault(path, fails, "reaches its end without giving a result")
            frame.returns.append(Return(path, self.unknowns.value(output, "last", MODEL)))


def _by_parameter(target: CallableDefinition, given: list[Value]) -> dict[str, Value]:
    return {parameter.name: value for parameter, value in zip(inputs_of(target), given, strict=True)}


def _has_type(value: Value, type_ref: str) -> bool:
    return value.type == type_ref or value.type.replace(INT, FLOAT) == type_ref


def _merged(states: list[_State]) -> _State:
    """Joins paths. No local that is still visible can differ between them."""
    first, *others = states
    if not others:
        return first
    names = {
        name: value
        for name, value in first.locals.items()
        if all(one.locals.get(name) is value for one in others)
    }
    last = first.last if all(one.last is first.last for one in others) else ...
    return _State(joined([one.path for one in states])[0], names, last)


def _body_of(graph: IndexedGraph, loop: air.LoopNode) -> list[air.Node]:
    def following(node_id: str) -> Iterator[str]:
        roles = ("loop_next",) if node_id == loop.id else get_args(air.EdgeRole)
        return (node.id for role in roles if (node := graph.after(graph.nodes[node_id], role)))

    return [graph.nodes[node_id] for node_id in reachable([loop.id], following)[1:]]


def _names_bound_by(nodes: list[air.Node]) -> set[str]:
    items = (value_name(node.arguments[1]) for node in nodes if node.kind == "loop" and node.arguments)
    return {*items, *filter(None, (getattr(node, "result_binding", None) for node in nodes))}
