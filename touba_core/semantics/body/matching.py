"""Holds the cases of a `match` against its enum."""

from __future__ import annotations

from touba_core.base.codes import Error
from touba_core.base.diagnostic import listing
from touba_core.base.remedies import Respell
from touba_core.base.spelling import did_you_mean
from touba_core.semantics.body.expectation import conversion
from touba_core.semantics.body.records import enum_member
from touba_core.semantics.body.state import Body
from touba_core.semantics.context import Context, declared_here, note
from touba_core.semantics.remedies import MissingCases, MissingImport
from touba_core.semantics.repeats import report_repeats
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import UNKNOWN
from touba_core.syntax import tree


def check_cases(b: Body, match: tree.Match) -> bool:
    """Returns whether the cases are all valid, and cover the enum."""
    c = b.c
    subject = b.typer.check(match.subject, None, Error.InvalidBranchCondition)
    enum = c.symbol(subject.declaration)
    cases = [case for case in match.cases if isinstance(case, tree.Case)]
    if enum is None or enum.members is None:
        if subject is not UNKNOWN:
            help = conversion(subject, subject.unwrapped("Optional") or UNKNOWN) or "Compare it with `if`."
            c.report(Error.MatchRequiresEnum, match.subject, f"`match` takes an enum, not `{subject}`.", help)
        for case in cases:
            c.find(case.enum)
        return False
    covered = [case.member for case in cases if _names_member(c, case, enum)]
    report_repeats(c, covered, Error.DuplicateMatchCase, "`{}` already has a case.")
    names = {member.text for member in covered}
    missing = [f"{enum.ref.name}.{member}" for member in enum.members if member not in names]
    # A case that is in error was probably meant for the member that is left.
    if len(missing) > len(match.cases) - len(covered) and not c.damage.layout and not enum.doubts:
        message = f"This `match` has no case for {listing(missing)}."
        help = "Every member needs a case; there is no default."
        remedy = MissingCases(tuple(missing))
        c.report(Error.NonExhaustiveMatch, match.keyword, message, help, [declared_here(enum.ref)], remedy)
    return not missing and len(names) == len(match.cases)


def _names_member(c: Context, case: tree.Case, enum: Symbol) -> bool:
    qualifier = case.enum
    resolution = c.find(qualifier)
    if resolution.certain == enum.ref:
        return enum_member(c, enum, qualifier, case.member)
    if not resolution.is_doubtful:
        name, module = enum.ref.name, enum.ref.module
        if qualifier.text != name:
            message, help = f"The subject is a `{name}`, not a `{qualifier.text}`.", did_you_mean(name)
        elif resolution.ref:
            message, help = f"The subject is the `{name}` of `{module}`, not the one named here.", None
        else:
            message, help = f"`{name}` is not imported here.", f"Add `import type {name} from {module}`."
        remedy = Respell(name) if qualifier.text != name else MissingImport(enum.ref)
        notes = note(enum.ref, "The subject's enum.")
        c.report(Error.MatchCaseTypeMismatch, qualifier, message, help, notes, remedy)
    return False
