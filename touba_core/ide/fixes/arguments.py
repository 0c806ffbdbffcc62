"""Adds the lines that a call or another statement lacks, and the fields that a record lacks."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice

from touba_core.base.codes import Code, Error
from touba_core.base.diagnostic import listing
from touba_core.base.places import Span
from touba_core.base.remedies import Lacks, Remedy
from touba_core.ide.edits import Edit
from touba_core.ide.fixes.fix import TO_DO, Fix, Problem, Trust
from touba_core.ide.fixes.locals import fresh_name, visible_locals
from touba_core.ide.fixes.naming import Naming
from touba_core.ide.fixes.site import Site, holds
from touba_core.ide.fixes.trial import if_it_mends
from touba_core.ide.fixes.values import Value, braced, scalar, value_for
from touba_core.semantics import literals
from touba_core.semantics.remedies import MissingArguments, MissingFields
from touba_core.semantics.symbols import Parameter
from touba_core.semantics.types import DATE, TEXT, Type
from touba_core.syntax import tree

_ARGUMENT_FOR: dict[Code, str] = {
    Error.MissingUserInteractionMessageArgument: "message",
    Error.MissingUserInteractionPromptArgument: "prompt",
    Error.MissingHumanApprovalContextArgument: "context",
}
_RESULT_FOR: dict[Code, str] = {
    Error.MissingUserInteractionResultBinding: "answer",
    Error.MissingHumanApprovalDecisionBinding: "approval",
}
_NOT_TAKEN = (Error.UnknownCallArgument, Error.UnknownTriggerArgument)
_NOT_GIVEN = (Error.MissingExplicitCallArgument, Error.MissingTriggerArgument)
_MOST_NAMES = 4


def add_arguments(p: Problem) -> Iterator[Fix]:
    taker = p.innermost(tree.WithClauses, p.at)
    if isinstance(p.report.remedy, MissingArguments):
        parameters = dict(p.report.remedy.parameters)
    elif name := _ARGUMENT_FOR.get(p.report.code):
        parameters = {name: TEXT}
    else:
        return
    if taker is None:
        return
    naming = Naming(p)
    values = _complete(_arguments(naming, taker, parameters, visible_locals(p, p.at)))
    if values:
        lines = [f"with {name} as {text}{TO_DO if guess else ''}" for name, (text, guess) in values.items()]
        title, trust = _described("argument", values)
        # Beside `with amount as fee`, the local `cents` is not what the author meant to pass.
        if any(holds(taker, at) for at, _ in _reported(p, _NOT_TAKEN)):
            trust = Trust.OFFERED
        yield from if_it_mends(p, title, [add_with_lines(p, taker, lines)], trust, naming)


def rename_argument(p: Problem) -> Iterator[Fix]:
    """An argument that is not taken may be a missing one under another name."""
    taker = p.innermost(tree.WithClauses, p.at) if p.report.code in _NOT_TAKEN else None
    # A near spelling has its own fix.
    if taker is None or p.report.remedy is not None:
        return
    missing = {
        parameter.name: None
        for at, remedy in _reported(p, _NOT_GIVEN)
        if holds(taker, at) and isinstance(remedy, MissingArguments)
        for parameter in remedy.parameters
    }
    for name in islice(missing, _MOST_NAMES):
        yield from if_it_mends(p, f"Change to `{name}`", [p.replace(p.at, name)])


def _reported(site: Site, codes: Collection[Code]) -> Iterator[tuple[Span, Remedy | None]]:
    for found in site.item.facts.diagnostics if site.item.facts else ():
        if found.code in codes and isinstance(found.place, Span):
            yield found.place, found.remedy


def _arguments(
    naming: Naming, taker: tree.WithClauses, parameters: Mapping[str, Type], visible: Mapping[str, Type]
) -> Iterator[tuple[str, Value | None]]:
    items = [each.item.text for each in taker.every(tree.Each)] if not taker.first(tree.With) else []
    items = [item for item in items if item in visible and item not in parameters]
    for name, wanted in parameters.items():
        if isinstance(taker, tree.Trigger):
            yield name, _from_outside(naming.site, taker, Parameter(name, wanted))
        elif items and name not in visible and visible[items[0]].fits(wanted):
            yield name, Value(items.pop(0), is_guess=True)
        else:
            yield name, value_for(naming, name, wanted, visible)


def _from_outside(site: Site, trigger: tree.Trigger, parameter: Parameter) -> Value | None:
    event = trigger.first(tree.Event)
    if event and event.kind.text == "request":
        return Value(f"payload.{parameter.name}", is_guess=True)
    text = None if parameter.type == DATE else scalar(parameter.type)
    # A trigger can pass a date or a member of an enum only as a constant.
    names = (
        name for name, (ref, _) in site.program.entry.scope.names.items() if ref and ref.kind == "constant"
    )
    constants = (name for name in names if (found := site.named(name)) and found.type == parameter.type)
    text = text or next(constants, None)
    return None if text is None else Value(text, is_guess=True)


def add_with_lines(site: Site, taker: tree.WithClauses, lines: Iterable[str]) -> Edit:
    earlier = [line for line in taker.clauses if isinstance(line, tree.With | tree.Each | tree.Runs)]
    return site.add_under(taker, earlier[-1].end if earlier else taker.start, lines)


def add_into(site: Site, statement: tree.Invocation, name: str) -> Edit:
    earlier = [line for line in statement.clauses if not isinstance(line, tree.Outcome)]
    return site.add_under(statement, earlier[-1].end if earlier else statement.start, [f"into {name}"])


def name_result(p: Problem) -> Iterator[Fix]:
    stem = _RESULT_FOR.get(p.report.code)
    if stem and (statement := p.innermost(tree.Invocation, p.at)):
        name = fresh_name(p, stem)
        yield from if_it_mends(p, f"Add `into {name}`", [add_into(p, statement, name)], Trust.PREFERRED)


def complete_parallel(p: Problem) -> Iterator[Fix]:
    statement = p.innermost(tree.Parallel, p.at) if p.report.remedy == Lacks("parallel clauses") else None
    if statement is None:
        return
    bounds = {b.keyword.text: literals.safe_integer(b.value) for b in statement.every(tree.ParallelBound)}
    lines = []
    if "max_concurrency" not in bounds:
        lines.append(f"max_concurrency 1{TO_DO}")
    if "max_items" not in bounds:
        lines.append(f"max_items {max(100, bounds.get('max_concurrency') or 0)}{TO_DO}")
    into = statement.first(tree.Into)
    above = [line.end for line in statement.clauses if into is None or line.end < into.start]
    edits = [p.add_under(statement, max(above, default=statement.start), lines)] if lines else []
    if into is None:
        edits.append(add_into(p, statement, fresh_name(p, "results")))
    # Nothing says what a missing `each` would go through, but the other lines can still be written.
    if not statement.first(tree.Each):
        lists = [name for name, found in visible_locals(p, p.at).items() if found.unwrapped("List")]
        if len(lists) != 1:
            return
        each = f"each {_unknown_local(p, statement) or fresh_name(p, 'item')} in {lists[0]}{TO_DO}"
        edits.insert(0, p.add_under(statement, statement.start, [each]))
    yield from if_it_mends(p, "Add the lines that `parallel` lacks", edits)


def _unknown_local(site: Site, statement: tree.Parallel) -> str | None:
    known = site.item.facts.meanings if site.item.facts else {}
    names = (node.token for node in tree.descendants(statement) if isinstance(node, tree.Name))
    return next((name.text for name in names if name.kind == "lower" and name not in known), None)


def add_fields(p: Problem) -> Iterator[Fix]:
    remedy = p.report.remedy
    if not isinstance(remedy, MissingFields):
        return
    form, symbol = p.innermost(tree.Record, p.at), p.environment.symbol(remedy.record)
    if form is None or symbol is None:
        return
    naming, visible = Naming(p), visible_locals(p, p.at)
    values = _complete(
        (name, value_for(naming, name, symbol.fields[name].type, visible, symbol.fields[name].constraints))
        for name in remedy.names
    )
    if values:
        settings = [f"{name} as {value.text}" for name, value in values.items()]
        if form.settings:
            edit = p.insert(form.settings[-1].end, "".join(f", {setting}" for setting in settings))
        else:
            edit = p.replace(Span(form.name.end, form.end), f" {braced(settings)}")
        title, trust = _described("field", values)
        yield from if_it_mends(p, title, [edit], trust, naming)


def _complete(values: Iterable[tuple[str, Value | None]]) -> dict[str, Value] | None:
    found = {}
    for name, value in values:
        if value is None:
            return None
        found[name] = value
    return found


def _described(noun: str, values: Mapping[str, Value]) -> tuple[str, Trust]:
    plural = "s" if len(values) > 1 else ""
    title = f"Add the {noun}{plural} {listing(values, most=4)}"
    if any(value.is_guess for value in values.values()):
        return f"{title}, with {'placeholders' if plural else 'a placeholder'}", Trust.OFFERED
    return title, Trust.PREFERRED
