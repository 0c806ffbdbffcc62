"""Finds the values that pass to a parameter by name, which no rename or refactoring may change."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from touba_core.base.refs import Ref
from touba_core.base.spans import FileSpan, Member
from touba_core.ide.navigation.references import CheckedModule
from touba_core.project.module import Item
from touba_core.project.program import Program
from touba_core.semantics.facts import Facts, Local
from touba_core.semantics.symbols import Parameter, Symbol
from touba_core.semantics.types import Type
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token


class PassedValue(NamedTuple):
    """A local or a parameter that may be passed on."""

    meaning: Local | Member
    declared_at: FileSpan
    type: Type


class NameLink(NamedTuple):
    """A value that passes to a parameter only because the two have the same name.

    A bare call and a fallback pass values that way. So does an agent whose choice comes with no arguments, as
    it always does when the agent has one capability and the run has no model.
    """

    # The name of the callee in the call, the `fallback` or the agent's `uses` line.
    site: FileSpan
    value: PassedValue
    callee: Ref
    parameter: Parameter
    # The agent that passes it, if it is not a call.
    agent: Ref | None = None


# A name has several values where each of several blocks declares it.
_Scope = Mapping[str, list[PassedValue]]


def links_in(sources: Iterable[CheckedModule]) -> Iterator[NameLink]:
    """The links of every value that these modules declare."""
    for program, module in sources:
        for item in module.items():
            if item.facts and (symbol := item.symbol):
                for name in item.facts.implicit_args:
                    yield from links_at(program, item, name)
                if symbol.ref.kind == "agent" and _has_interface(symbol):
                    yield from _of_agent(program, item, _parameters(item), {symbol.ref})


def _has_interface(agent: Symbol) -> bool:
    return bool(agent.parameters or agent.type)


def links_at(program: Program, item: Item, name: Token) -> Iterator[NameLink]:
    """The links of one call or fallback, given the name of its target. A call with arguments has none."""
    facts = item.facts
    if facts is None or name not in facts.implicit_args:
        return
    ref = facts.meanings.get(name)
    callee = program.declaration(ref) if isinstance(ref, Ref) else None
    if not (callee and (symbol := callee.symbol)):
        return
    scope = _scope_at(item, facts, name, facts.implicit_args[name])
    if symbol.ref.kind != "agent":
        yield from _passed(item.span(name), scope, symbol)
    elif not _has_interface(symbol):
        yield from _of_agent(program, callee, scope, {symbol.ref})


def _of_agent(program: Program, agent: Item, scope: _Scope, seen: set[Ref]) -> Iterator[NameLink]:
    """The links through an agent's `uses` lines. An agent with no interface has the scope of its caller."""
    assert agent.facts
    assert agent.symbol
    for site, span in agent.facts.sites.items():
        used = program.declaration(site.target) if site.role == "uses" else None
        if not (used and (symbol := used.symbol)):
            continue
        if symbol.ref.kind == "agent" and not _has_interface(symbol):
            if symbol.ref not in seen:
                seen.add(symbol.ref)
                yield from _of_agent(program, used, scope, seen)
        # With even one parameter missing, a choice that has no arguments is refused, and passes nothing.
        elif all(parameter.name in scope for parameter in symbol.parameters):
            yield from _passed(agent.span(span), scope, symbol, agent.symbol.ref)


def _passed(site: FileSpan, scope: _Scope, callee: Symbol, agent: Ref | None = None) -> Iterator[NameLink]:
    for parameter in callee.parameters:
        yield from (
            NameLink(site, one, callee.ref, parameter, agent) for one in scope.get(parameter.name, ())
        )


def _parameters(item: Item) -> dict[str, list[PassedValue]]:
    assert item.symbol
    assert isinstance(item.node, tree.Declaration)
    types = dict(item.symbol.parameters)
    return {
        name.text: [PassedValue(Member(item.symbol.ref, name.text), item.span(name), types[name.text])]
        for name in tree.member_names(item.node)
        if name.text in types
    }


def _scope_at(item: Item, facts: Facts, callee: Token, visible: list[Local]) -> _Scope:
    """The values that a call can pass by name, including locals of ended blocks, which a run keeps."""
    scope, end = _parameters(item), _end_of_what_ran_before(item.node, callee)
    hiding = {local.name.text: local for local in visible}
    for name, local in facts.meanings.items():
        if not isinstance(local, Local) or local.name is not name or local.origin == "comprehension":
            continue
        if name.start < end and hiding.get(name.text, local) is local:
            scope.setdefault(name.text, []).append(PassedValue(local, item.span(name), local.type))
    return scope


def _end_of_what_ran_before(declaration: tree.Item, callee: Token) -> int:
    """The end of the code that may run before a call: its whole loop. A fallback replaces the first call."""
    around = tree.nodes_around(declaration, callee)
    if isinstance(around[-1], tree.Fallback):
        calls = (one for one in tree.descendants(declaration) if isinstance(one, tree.Call | tree.Parallel))
        around = tree.nodes_around(declaration, next(calls, around[-1]))
    loop = next((node for node in around if isinstance(node, tree.For | tree.While)), None)
    return loop.end if loop else around[-1].start
