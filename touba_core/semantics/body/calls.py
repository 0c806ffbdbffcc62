"""Calls and `parallel`: what may be called, by whom, and with what."""

from __future__ import annotations

from touba_core.base.codes import Error, Warn
from touba_core.base.diagnostic import listing, with_article
from touba_core.base.places import Ref, Site
from touba_core.base.remedies import Lacks, Rewrite
from touba_core.semantics import authority, literals
from touba_core.semantics.body import arguments
from touba_core.semantics.body.expectation import ANYTHING
from touba_core.semantics.body.known_values import KnownList, report_failure
from touba_core.semantics.body.state import Body
from touba_core.semantics.context import declared_here, note
from touba_core.semantics.remedies import MissingArguments, MissingUses
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import UNKNOWN, Type
from touba_core.semantics.vocabulary import CALLABLE_KINDS, CALLER_KINDS
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token

_CALLABLE = "something that can be called"
_STAY_PURE = "Make it a skill or a strategy, or take the result as a parameter."


def check_call(b: Body, call: tree.Call) -> Type:
    """Returns the type of the result."""
    c, name = b.c, call.keyword
    arguments.check_shape(c, call)
    target = _enter(b, c.find_kind(name, CALLABLE_KINDS, _CALLABLE, Error.UnknownReference), name)
    is_bare = not call.clauses and not call.is_damaged
    if target and target.type is None and (target.ref.kind == "strategy" or not is_bare):
        is_strategy = target.ref.kind == "strategy"
        code = Error.StrategyInterfaceRequired if is_strategy else Error.EnrichedAgentCallBlocked
        consequence = (
            "only a host or a trigger can start it" if is_strategy else "it takes no `with` or `into`"
        )
        message = f"The {target.ref.kind} `{name.text}` has no `gives`, so {consequence}."
        c.report(code, name, message, "Declare what it gives.", [declared_here(target.ref)])
        target = None
    if target:
        _check_authority(b, target, name)
    # No argument can mend such a call, so none is held against it.
    was_muted, c.is_muted = c.is_muted, c.is_muted or _is_out_of_reach(b, target)
    if target and is_bare and target.ref.kind in ("function", "tool", "skill"):
        _check_bare_call(b, target, name)
    else:
        _check_arguments(b, call, target, name)
    c.is_muted = was_muted
    if target and is_bare and target.type is None:
        # An agent with no interface sees all that its caller sees.
        b.locals.hand_over(name, list(b.locals.visible.values()))
    result = (target and target.type) or UNKNOWN
    arguments.declare_result(b, call, result)
    return result


def _enter(b: Body, ref: Ref | None, name: Token) -> Symbol | None:
    if b.locals_at_first_call is None:
        b.locals_at_first_call = dict(b.locals.visible)
    return record_call(b, ref, name)


def record_call(b: Body, ref: Ref | None, name: Token) -> Symbol | None:
    target = b.c.symbol(ref)
    if target is None:
        b.has_unknown_call = True
        return None
    b.c.refers(Site("call", target.ref), name)
    b.called.add(target.ref)
    if target.ref.kind == "tool":
        b.accessed.update(target.accesses)
        b.has_unknown_call |= target.is_unsure_of("uses")
    return target


def _is_out_of_reach(b: Body, target: Symbol | None) -> bool:
    """A skill or a function can never be allowed to call an agent."""
    return target is not None and target.ref.kind == "agent" and b.owner.ref.kind not in CALLER_KINDS


def _check_authority(b: Body, target: Symbol, name: Token) -> None:
    c, kind = b.c, target.ref.kind
    if kind == "agent":
        authority.check_caller(c, b.owner.ref, target, name)
    if _is_out_of_reach(b, target):
        return
    if b.is_function:
        if kind != "function":
            message = f"A function calls only functions, and `{name.text}` is {with_article(kind)}."
            c.report(Error.FunctionNotPure, name, message, _STAY_PURE, [declared_here(target.ref)])
        return
    check_listed(b, target.ref, name)
    if kind == "tool":
        authority.check_scopes(c, b.owner, target, name)


def check_listed(b: Body, target: Ref, name: Token) -> None:
    c, owner = b.c, b.owner.ref
    is_in_doubt = c.is_unsure_of("uses") and c.is_in_damage(name.text)
    if target.kind == "function" or target in b.uses or is_in_doubt or target in b.misspelt_uses:
        return
    c.report(
        Error.CapabilityNotDeclaredInUses,
        name,
        f"`{owner.name}` calls the {target.kind} `{name.text}` without listing it in `uses`.",
        f"To allow the call, add `uses {name.text}` to `{owner.name}`.",
        note(b.declaration.name, f"{with_article(owner.kind).capitalize()} may call only what it lists."),
        MissingUses(target),
    )


def _check_bare_call(b: Body, target: Symbol, name: Token) -> None:
    if lacking := arguments.pass_by_name(b, target, name, b.locals.visible):
        b.c.report(
            Warn.BareCallMissesArgument,
            name,
            f"No local of the right name and type supplies {listing(lacking)} to `{name.text}`.",
            "A call with no lines under it passes the locals that are named like its parameters.",
            [declared_here(target.ref)],
            MissingArguments(target.parameters),
        )


def _check_arguments(b: Body, statement: tree.Invocation, target: Symbol | None, name: Token) -> None:
    lines = statement.every(tree.With)
    values = [(line, ANYTHING) for line in lines]
    if target:
        values, missing = arguments.match_parameters(b.c, lines, target, Error.UnknownCallArgument)
        if not statement.is_damaged:
            arguments.report_missing(b.c, Error.MissingExplicitCallArgument, name, target, missing)
    for line, expected in values:
        arguments.check_value(b, line, expected)


def check_parallel(b: Body, statement: tree.Parallel) -> Type:
    """Returns the type of the result."""
    c, name = b.c, statement.target
    arguments.check_shape(c, statement)
    _check_parallel_clauses(b, statement)
    target = _parallel_target(b, name)
    if b.is_function:
        message = "A function cannot use `parallel`."
        c.report(Error.FunctionNotPure, statement.keyword, message, "Use `for`, or make it a skill.")
    elif target:
        _check_authority(b, target, name)
    items = [(each.item, b.typer.element_of(each.collection)) for each in statement.every(tree.Each)]
    _check_item_count(b, statement)
    mark = b.locals.mark()
    for item, item_type in {item.text: (item, item_type) for item, item_type in reversed(items)}.values():
        b.locals.declare(item, item_type, "each", may_go_unread=len(items) > 1)
    # With no `each`, the arguments name an item that was never declared.
    was_muted, c.is_muted = c.is_muted, c.is_muted or not items or _is_out_of_reach(b, target)
    _check_arguments(b, statement, target, name)
    c.is_muted = was_muted
    b.locals.end_block(mark)
    result = ((target and target.type) or UNKNOWN).wrapped("List")
    arguments.declare_result(b, statement, result, may_go_unread=True)
    return result


def _check_item_count(b: Body, statement: tree.Parallel) -> None:
    each = statement.first(tree.Each)
    items = each and b.typer.known.of(each.collection)
    for bound in statement.every(tree.ParallelBound):
        most = literals.safe_integer(bound.value) if bound.keyword.text == "max_items" else None
        if each and most and isinstance(items, KnownList) and len(items.elements) > most:
            reason = f"the list has {len(items.elements)} items, and `max_items` is {most}"
            report_failure(b.c, each.collection, reason, notes=note(bound, "The most items that it takes."))


def _parallel_target(b: Body, name: Token) -> Symbol | None:
    c = b.c
    resolved = c.resolve(name.text).ref
    is_constant = resolved is not None and resolved.kind == "constant"
    code = Error.UnknownReference if is_constant else Error.StrategyInterfaceRequired
    target = _enter(b, c.find_kind(name, CALLABLE_KINDS, _CALLABLE, code), name)
    if target and target.type is None:
        message = f"`parallel` collects results, but the {target.ref.kind} `{name.text}` has no `gives`."
        c.report(code, name, message, "Declare what it gives.", [declared_here(target.ref)])
        return None
    return target


def _check_parallel_clauses(b: Body, statement: tree.Parallel) -> None:
    c = b.c
    present = {clause.keyword.text for clause in statement.every(tree.Clause)}
    missing = [word for word in ("each", "max_concurrency", "max_items", "into") if word not in present]
    if missing and not statement.is_damaged:
        message = f"This `parallel` lacks {listing(missing)}."
        c.report(Error.AstError, statement.keyword, message, remedy=Lacks("parallel clauses"))
    bounds: dict[str, tuple[int, tree.ParallelBound]] = {}
    for bound in statement.every(tree.ParallelBound):
        if value := literals.safe_integer(bound.value):
            bounds.setdefault(bound.keyword.text, (value, bound))
        else:
            c.report(
                Error.AstError, bound.value, f"`{bound.keyword.text}` is from 1 to {literals.SAFE_MAXIMUM}."
            )
    if len(bounds) == 2:
        (concurrency, at), (items, limit) = bounds["max_concurrency"], bounds["max_items"]
        if concurrency > items:
            message = f"`max_concurrency` is {concurrency}, above the {items} of `max_items`."
            notes, lower = (
                note(limit, "The most items that it takes."),
                Rewrite(f"Lower it to {items}", str(items), is_guess=True),
            )
            c.report(Error.AstError, at.value, message, notes=notes, remedy=lower)
