"""Checks calls, `parallel` and `on failure`: what may be called, by whom, and with which arguments."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import field

from touba_core.base.codes import Code, Error, Warn
from touba_core.base.diagnostic import MissingPart, Note, Rewrite, listing, respelt, with_article
from touba_core.base.light_dataclasses import light_dataclass
from touba_core.base.refs import Ref
from touba_core.base.spans import Member, Site, Span
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.semantics import literals, permissions
from touba_core.semantics.body.constant_folding import KnownList, report_failure
from touba_core.semantics.body.expressions import Typer
from touba_core.semantics.body.local_scope import ANYTHING, Expected, Locals
from touba_core.semantics.context import Context, declared_here, note, report_repeats
from touba_core.semantics.facts import Local
from touba_core.semantics.fix_hints import MissingArguments, MissingScopes, MissingUses
from touba_core.semantics.symbols import Access, Parameter, Symbol
from touba_core.semantics.types import UNKNOWN, Type
from touba_core.semantics.vocabulary import CALLABLE_KINDS, CALLER_KINDS
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token


@light_dataclass(slots=True, eq=False)
class Body:
    """The state that the statement checks share while one body is checked."""

    c: Context
    declaration: tree.Callable
    owner: Symbol
    uses: Collection[Ref]
    # What a misspelt `uses` line was probably meant to list.
    misspelt_uses: set[Ref | None]
    result: Expected | None
    locals: Locals
    typer: Typer
    # What the body calls, and the memory accesses of those that are tools.
    called: set[Ref] = field(default_factory=set)
    accessed: set[Access] = field(default_factory=set)
    # The type of the value that each call, `bind` and `ask` leaves behind.
    produced: dict[tree.Statement, Type] = field(default_factory=dict)
    # A call whose target is not known may be the one that a `uses` or `memory` line is there for.
    has_unknown_call: bool = False
    # What is visible at the first call, which is all that a fallback can be given.
    locals_at_first_call: dict[str, Local] | None = None

    @property
    def is_function(self) -> bool:
        return self.owner.ref.kind == "function"


def check_repeated_clauses(c: Context, statement: tree.Invocation) -> None:
    """Reports each argument or clause that is given twice under a statement."""
    if len(statement.clauses) < 2:
        return
    names, keywords = [], []
    for line in statement.clauses:
        if isinstance(line, tree.With):
            names.append(line.name)
        elif isinstance(line, tree.Clause) and not isinstance(line, tree.Outcome):
            keywords.append(line.keyword)
    if len(names) > 1:
        report_repeats(c, names, Error.DuplicateCallArgument, "The argument `{}` is given twice.")
    if len(keywords) > 1:
        code = Error.DuplicateCallArgument if isinstance(statement, tree.Parallel) else Error.AstError
        report_repeats(c, keywords, code, "This statement already has its `{}`.")


def check_value(b: Body, line: tree.With, expected: Expected | None) -> Type:
    return b.typer.check(line.value, expected, Error.UnresolvedCallArgumentValue)


def declare_result(b: Body, statement: tree.Invocation, result: Type, *, may_go_unread: bool = False) -> None:
    lines = statement.every(tree.Into)
    if len(lines) == 1:
        b.locals.declare(lines[0].name, result, "into", may_go_unread=may_go_unread)
        return
    for name in {line.name.text: line.name for line in reversed(lines)}.values():
        b.locals.declare(name, result, "into", may_go_unread=True)


def report_unknown(
    c: Context, code: Code, name: Token, callee: str, accepted: Collection[str], notes: Collection[Note] = ()
) -> str | None:
    """Reports an argument that `callee` does not take, and returns the one that was probably meant."""
    meant = nearest(name.text, accepted)
    help = did_you_mean(meant) or (f"It takes {listing(accepted)}." if accepted else "It takes none.")
    c.report(code, name, f"`{callee}` takes no argument `{name.text}`.", help, notes, respelt(meant))
    return meant


def match_parameters(
    c: Context, lines: list[tree.With], target: Symbol, code_if_unknown: Code
) -> tuple[list[tuple[tree.With, Expected]], list[Parameter]]:
    """Matches `with` lines to parameters. Returns each line's expected type, and the missing parameters."""
    # Two parameters may share a name, and one argument must then fit both.
    types: dict[str, dict[Type, None]] = {}
    for parameter, wanted in target.parameters:
        types.setdefault(parameter, {})[wanted] = None
    accounted_for: set[str | None] = set()
    values: list[tuple[tree.With, Expected]] = []
    is_complete = not target.is_unsure_of("takes")
    for line in lines:
        name = line.name
        if name.text in types:
            member = Member(target.ref, name.text)
            c.means(name, member)
            accounted_for.add(name.text)
            for wanted in types[name.text]:
                values.append((line, Expected(wanted, member)))
            continue
        values.append((line, ANYTHING))
        if is_complete:
            notes = [declared_here(target.ref)]
            accounted_for.add(report_unknown(c, code_if_unknown, name, target.ref.name, types, notes))
    if not is_complete or accounted_for.issuperset(types):
        return values, []
    return values, list({p.name: p for p in target.parameters if p.name not in accounted_for}.values())


def report_missing(c: Context, code: Code, at: Token, target: Symbol, missing: list[Parameter]) -> None:
    if missing:
        names = listing(parameter.name for parameter in missing)
        notes = [Note(Member(target.ref, p.name), f"`{p.name}` is declared here.") for p in missing[:3]]
        help = f"Add a line such as `with {missing[0].name} as …`, of type `{missing[0].type}`."
        remedy = MissingArguments(tuple(missing))
        c.report(code, at, f"`{target.ref.name}` is not given {names}.", help, notes, remedy)


def pass_by_name(b: Body, target: Symbol, name: Token, visible: Mapping[str, Local]) -> list[str]:
    """Passes the locals named like the parameters, as a bare call does. Returns the missing names."""
    b.locals.pass_implicitly(name, [visible[p.name] for p in target.parameters if p.name in visible])
    return [
        p.name
        for p in target.parameters
        if not (p.name in visible and visible[p.name].type.fits(p.type)) and not b.c.is_in_damage(p.name)
    ]


_CALLABLE = "something that can be called"
_STAY_PURE = "Make it a skill or a strategy, or take the result as a parameter."


def check_call(b: Body, call: tree.Call) -> Type:
    """Checks a call, and returns the type of its result."""
    c, name = b.c, call.keyword
    check_repeated_clauses(c, call)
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
    # No argument can make such a call valid, so errors in its arguments are not reported.
    was_muted, c.is_muted = c.is_muted, c.is_muted or _is_forbidden_agent_call(b, target)
    if target and is_bare and target.ref.kind in ("function", "tool", "skill"):
        _check_bare_call(b, target, name)
    else:
        _check_arguments(b, call, target, name)
    c.is_muted = was_muted
    if target and is_bare and target.type is None:
        # An agent with no interface sees all that its caller sees.
        b.locals.pass_implicitly(name, list(b.locals.visible.values()))
    result = (target and target.type) or UNKNOWN
    declare_result(b, call, result)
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


def _is_forbidden_agent_call(b: Body, target: Symbol | None) -> bool:
    """Whether a skill or a function is calling an agent, which can never be allowed."""
    return target is not None and target.ref.kind == "agent" and b.owner.ref.kind not in CALLER_KINDS


def _check_authority(b: Body, target: Symbol, name: Token) -> None:
    c, kind = b.c, target.ref.kind
    if kind == "agent":
        permissions.check_caller(c, b.owner.ref, target, name)
        if _is_forbidden_agent_call(b, target):
            return
    if b.is_function:
        if kind != "function":
            message = f"A function calls only functions, and `{name.text}` is {with_article(kind)}."
            c.report(Error.FunctionNotPure, name, message, _STAY_PURE, [declared_here(target.ref)])
        return
    check_listed(b, target.ref, name)
    if kind == "tool":
        permissions.check_scopes(c, b.owner, target, name)


def check_listed(b: Body, target: Ref, name: Token) -> None:
    c, owner = b.c, b.owner.ref
    if target.kind == "function" or target in b.uses or target in b.misspelt_uses:
        return
    if c.is_unsure_of("uses") and c.is_in_damage(name.text):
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
    if missing := pass_by_name(b, target, name, b.locals.visible):
        b.c.report(
            Warn.BareCallMissesArgument,
            name,
            f"No local of the right name and type supplies {listing(missing)} to `{name.text}`.",
            "A call with no lines under it passes the locals that are named like its parameters.",
            [declared_here(target.ref)],
            MissingArguments(target.parameters),
        )


def _check_arguments(b: Body, statement: tree.Invocation, target: Symbol | None, name: Token) -> None:
    lines = statement.every(tree.With)
    if target:
        values, missing = match_parameters(b.c, lines, target, Error.UnknownCallArgument)
        if missing and not statement.is_damaged:
            report_missing(b.c, Error.MissingExplicitCallArgument, name, target, missing)
    else:
        values = [(line, ANYTHING) for line in lines]
    for line, expected in values:
        check_value(b, line, expected)


def check_parallel(b: Body, statement: tree.Parallel) -> Type:
    """Checks a `parallel` statement, and returns the type of its result."""
    c, name = b.c, statement.target
    check_repeated_clauses(c, statement)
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
    was_muted, c.is_muted = c.is_muted, c.is_muted or not items or _is_forbidden_agent_call(b, target)
    _check_arguments(b, statement, target, name)
    c.is_muted = was_muted
    b.locals.end_block(mark)
    result = ((target and target.type) or UNKNOWN).wrapped("List")
    declare_result(b, statement, result, may_go_unread=True)
    return result


def _check_item_count(b: Body, statement: tree.Parallel) -> None:
    each = statement.first(tree.Each)
    items = each and b.typer.known.of(each.collection)
    for bound in statement.every(tree.ParallelBound):
        max_items = literals.safe_integer(bound.value) if bound.keyword.text == "max_items" else None
        if each and max_items and isinstance(items, KnownList) and len(items.elements) > max_items:
            reason = f"the list has {len(items.elements)} items, and `max_items` is {max_items}"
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
    present = {clause.keyword.text for clause in statement.parsed_clauses}
    missing = [word for word in ("each", "max_concurrency", "max_items", "into") if word not in present]
    if missing and not statement.is_damaged:
        message = f"This `parallel` lacks {listing(missing)}."
        c.report(Error.AstError, statement.keyword, message, remedy=MissingPart("parallel clauses"))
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
            notes = note(limit, "The most items that it takes.")
            lower = Rewrite(f"Lower it to {items}", str(items), is_guess=True)
            c.report(Error.AstError, at.value, message, notes=notes, remedy=lower)


def check_handler(b: Body, handler: tree.OnFailure) -> None:
    """Checks a skill's `on failure`. The language checks little here, so most reports are warnings."""
    c = b.c
    fallbacks = [step for step in handler.steps if isinstance(step, tree.Fallback)]
    if b.locals_at_first_call is None:
        if not c.is_unsure_of("do") and b.declaration.first(tree.Do):
            message = f"`{b.owner.ref.name}` makes no call, so this handler never runs."
            c.report(Warn.FailureHandlerNeverRuns, Span(handler.start, handler.family.end), message)
        for fallback in fallbacks:
            if ref := c.find(fallback.target).ref:
                b.called.add(ref)
        return
    for fallback in fallbacks:
        name = fallback.target
        resolution = c.find(name)
        if resolution.ref is None:
            c.report_wrong_name(name, resolution, CALLABLE_KINDS, "a fallback", Error.UnknownReference)
        if target := record_call(b, resolution.certain, name):
            _check_target(b, target, name, b.locals_at_first_call)
        if fallback is not handler.steps[0]:
            message = "Only the first line of a handler is followed, so this one never runs."
            c.report(Warn.FailureHandlerNeverRuns, fallback, message)


def _check_target(b: Body, target: Symbol, name: Token, visible: Mapping[str, Local]) -> None:
    c, kind = b.c, target.ref.kind
    notes = [declared_here(target.ref)]
    if kind not in CALLABLE_KINDS:
        message = f"`{name.text}` is {with_article(target.noun)}, so falling back to it fails."
        c.report(Warn.FallbackNotCallable, name, message, notes=notes)
        return
    check_listed(b, target.ref, name)
    missing = pass_by_name(b, target, name, visible)
    result = b.owner.type
    accesses = tuple(access for access in target.accesses if access not in b.owner.accesses)
    scopes = [f"memory {access}" for access in accesses]
    if kind == "agent":
        message = f"A skill may never call an agent, so the run refuses this fallback to `{name.text}`."
        c.report(Warn.FallbackToAgent, name, message, notes=notes)
    elif missing:
        message = f"No local of the right name and type supplies {listing(missing)} to `{name.text}`."
        help = "A fallback takes its arguments by name from what is visible at the first call."
        c.report(Warn.FallbackSignatureMismatch, name, message, help, notes)
    elif result and not (target.type and target.type.fits(result)):
        given = f"`{target.type}`" if target.type else "nothing"
        message = f"`{name.text}` gives {given}, but `{b.owner.ref.name}` must give `{result}`."
        c.report(Warn.FallbackSignatureMismatch, name, message, notes=notes)
    if kind == "tool" and scopes and not b.owner.is_unsure_of("memory"):
        message = f"`{name.text}` needs {listing(scopes)}, which `{b.owner.ref.name}` lacks."
        help = "Without it the fallback is refused, unless an agent that holds the scope runs the skill."
        c.report(Warn.FallbackScopeMissing, name, message, help, notes, MissingScopes(accesses))
