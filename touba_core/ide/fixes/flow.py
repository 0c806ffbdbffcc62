"""Completes the paths through a body: the cases of a `match`, and the ends of blocks."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.base.codes import Error, Warn
from touba_core.base.diagnostic import listing, shortened
from touba_core.ide.fixes.fix import TO_DO, Fix, Problem, Trust
from touba_core.ide.fixes.locals import locals_after, visible_locals
from touba_core.ide.fixes.naming import Naming
from touba_core.ide.fixes.site import Site, block_of
from touba_core.ide.fixes.trial import if_it_mends
from touba_core.ide.fixes.values import placeholder
from touba_core.semantics.remedies import MissingCases
from touba_core.semantics.types import Type
from touba_core.syntax import tree

_RUNS_OFF_THE_END = (Error.MissingFunctionReturn, Warn.MayEndWithoutResult)
_OUTCOME_GOES_ON = (Error.HumanApprovalExpirationMustTerminate, Error.HumanApprovalRejectionMustTerminate)
_MOST_LOCALS = 3


def add_cases(p: Problem) -> Iterator[Fix]:
    match = p.innermost(tree.Match, p.at)
    if match is None or not (cases := _missing_cases(p, match)):
        return
    naming = Naming(p)
    if naming.type(p.type_of(match.subject)) is None:
        return
    title = f"Add the case{'s' if cases[1:] else ''} {listing(cases, most=3)}"

    def with_body(statement: str, title: str, trust: Trust) -> Iterator[Fix]:
        lines = [line for case in cases for line in (f"case {case}", f"{p.step}{statement}{TO_DO}")]
        return if_it_mends(p, title, [p.add_under(match, match.end, lines)], trust, naming)

    # A case that is left as it is should end the run. But if every case then ends, what follows the
    # `match` could never run, which is an error. There is no `pass`, so a `bind` stands for one.
    # The other cases may be all that guards that code, so the author must choose to let this one by.
    yield from list(with_body("stop", title, Trust.PREFERRED)) or with_body(
        "bind _unhandled as Boolean = true", f"{title}, going on to the code after the `match`", Trust.OFFERED
    )


def _missing_cases(p: Problem, match: tree.Match) -> tuple[str, ...]:
    if isinstance(p.report.remedy, MissingCases):
        return p.report.remedy.cases
    # With no block at all, the error is the parser's.
    ref = (
        p.type_of(match.subject).declaration if p.report.code is Error.AstError and not match.cases else None
    )
    enum = ref and p.environment.symbol(ref)
    return tuple(f"{enum.ref.name}.{member}" for member in enum.members or ()) if enum else ()


def end_block(p: Problem) -> Iterator[Fix]:
    code = p.report.code
    if code not in (*_RUNS_OFF_THE_END, *_OUTCOME_GOES_ON):
        return
    clause = p.innermost(tree.Clause, p.at)
    if clause is None or not (body := block_of(clause)):
        return
    if code in _RUNS_OFF_THE_END:
        for value, naming, mark in _results(p, locals_after(p, body)):
            edit = p.add_under(clause, clause.end, [f"give {value}{mark}"])
            yield from if_it_mends(p, f"End with `give {shortened(value)}`", [edit], naming=naming)
    trust = Trust.PREFERRED if code in _OUTCOME_GOES_ON else Trust.OFFERED
    yield from if_it_mends(p, "End with `stop`", [p.add_under(clause, clause.end, ["stop"])], trust)


def give_value(p: Problem) -> Iterator[Fix]:
    if p.report.code is Error.MissingGiveValue:
        for value, naming, _ in _results(p, visible_locals(p, p.at)):
            edit = p.insert(p.at.end, f" {value}")
            yield from if_it_mends(p, f"Give `{shortened(value)}`", [edit], naming=naming)


def _results(site: Site, visible: dict[str, Type]) -> Iterator[tuple[str, Naming, str]]:
    """What the declaration could give, each with its imports and the comment that it needs."""
    wanted = site.item.symbol.type if site.item.symbol else None
    if wanted is None:
        return
    fitting = [name for name, found in reversed(visible.items()) if found.fits(wanted)]
    yield from ((name, Naming(site), "") for name in fitting[:_MOST_LOCALS])
    naming = Naming(site)
    if value := placeholder(naming, wanted):
        yield value, naming, TO_DO
