"""Matches `with` and `into` lines against what a statement takes."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from touba_core.base.codes import Code, Error
from touba_core.base.diagnostic import Note, listing
from touba_core.base.places import Member
from touba_core.base.remedies import respelt
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.semantics.body.expectation import ANYTHING, Expected
from touba_core.semantics.body.state import Body
from touba_core.semantics.context import Context, declared_here
from touba_core.semantics.facts import Local
from touba_core.semantics.remedies import MissingArguments
from touba_core.semantics.repeats import report_repeats
from touba_core.semantics.symbols import Parameter, Symbol
from touba_core.semantics.types import Type
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token


def check_shape(c: Context, statement: tree.Invocation) -> None:
    """Nothing under a statement is given twice."""
    if len(statement.clauses) < 2:
        return
    names = (line.name for line in statement.every(tree.With))
    report_repeats(c, names, Error.DuplicateCallArgument, "The argument `{}` is given twice.")
    others = (
        line.keyword
        for line in statement.every(tree.Clause)
        if not isinstance(line, tree.With | tree.Outcome)
    )
    code = Error.DuplicateCallArgument if isinstance(statement, tree.Parallel) else Error.AstError
    report_repeats(c, others, code, "This statement already has its `{}`.")


def check_value(b: Body, line: tree.With, expected: Expected | None) -> Type:
    return b.typer.check(line.value, expected, Error.UnresolvedCallArgumentValue)


def declare_result(b: Body, statement: tree.Invocation, result: Type, *, may_go_unread: bool = False) -> None:
    lines = statement.every(tree.Into)
    for name in {line.name.text: line.name for line in reversed(lines)}.values():
        b.locals.declare(name, result, "into", may_go_unread=may_go_unread or len(lines) > 1)


def report_unknown(
    c: Context, code: Code, name: Token, taker: str, accepted: Collection[str], notes: Collection[Note] = ()
) -> str | None:
    """Reports an argument that `taker` does not take, and returns the one that was probably meant."""
    meant = nearest(name.text, accepted)
    help = did_you_mean(meant) or (f"It takes {listing(accepted)}." if accepted else "It takes none.")
    c.report(code, name, f"`{taker}` takes no argument `{name.text}`.", help, notes, respelt(meant))
    return meant


def match_parameters(
    c: Context, lines: list[tree.With], target: Symbol, code_if_unknown: Code
) -> tuple[list[tuple[tree.With, Expected]], list[Parameter]]:
    """What each value must be, and which parameters have no line."""
    # Two parameters may share a name, and one argument must then fit both.
    types: dict[str, dict[Type, None]] = {}
    for parameter in target.parameters:
        types.setdefault(parameter.name, {})[parameter.type] = None
    accounted_for: set[str | None] = set()
    values: list[tuple[tree.With, Expected]] = []
    is_complete = not target.is_unsure_of("takes")
    for line in lines:
        name = line.name
        if name.text in types:
            member = Member(target.ref, name.text)
            c.means(name, member)
            accounted_for.add(name.text)
            values += ((line, Expected(wanted, member)) for wanted in types[name.text])
            continue
        values.append((line, ANYTHING))
        if is_complete:
            notes = [declared_here(target.ref)]
            accounted_for.add(report_unknown(c, code_if_unknown, name, target.ref.name, types, notes))
    missing = {p.name: p for p in target.parameters if p.name not in accounted_for and is_complete}
    return values, list(missing.values())


def report_missing(c: Context, code: Code, at: Token, target: Symbol, missing: list[Parameter]) -> None:
    if missing:
        names = listing(parameter.name for parameter in missing)
        notes = [Note(Member(target.ref, p.name), f"`{p.name}` is declared here.") for p in missing[:3]]
        help = f"Add a line such as `with {missing[0].name} as …`, of type `{missing[0].type}`."
        remedy = MissingArguments(tuple(missing))
        c.report(code, at, f"`{target.ref.name}` is not given {names}.", help, notes, remedy)


def pass_by_name(b: Body, target: Symbol, name: Token, visible: Mapping[str, Local]) -> list[str]:
    """A call with no arguments hands over the locals named like the parameters. Returns those it lacks."""
    b.locals.hand_over(name, [visible[p.name] for p in target.parameters if p.name in visible])
    return [
        p.name
        for p in target.parameters
        if not (p.name in visible and visible[p.name].type.fits(p.type)) and not b.c.is_in_damage(p.name)
    ]
