"""Takes the spelling or the notation that a diagnostic suggests."""

from __future__ import annotations

import re
from collections.abc import Iterator

from touba_core.base.codes import Error
from touba_core.base.diagnostic import shortened
from touba_core.base.places import Span
from touba_core.base.remedies import Respell, Rewrite
from touba_core.ide.edits import Edit
from touba_core.ide.fixes.fix import Fix, Problem, Trust
from touba_core.ide.fixes.trial import Trial
from touba_core.semantics.remedies import UnknownImport, UnknownLocal, UnknownModule, UnknownName
from touba_core.syntax.formatter.item import format_item

_DECIMAL_POINT = re.compile(r"\d\.\d")


def respell(p: Problem) -> Iterator[Fix]:
    match p.report.remedy:
        case Respell(meant, span, must_exist) if not must_exist or p.named(meant):
            at = span or p.at
        case (
            UnknownName(meant=str(meant))
            | UnknownLocal(str(meant))
            | UnknownModule(str(meant))
            | UnknownImport(str(meant))
        ):
            at = p.at
        case _:
            return
    if isinstance(p.report.remedy, UnknownImport) and meant in p.program.entry.scope.names:
        return
    if tried := _tried(p, at, meant):
        edit, trial = tried
        if any(code.startswith("Duplicate") for code in trial.added_errors):
            return
        # The right name may show an error that the wrong one hid. It may also be a wrong guess.
        trust = Trust.OFFERED if trial.added_errors else Trust.PREFERRED
        yield Fix(f"Change to `{shortened(meant)}`", [edit], trust, trial.adds_grant)


def rewrite(p: Problem) -> Iterator[Fix]:
    remedy = p.report.remedy
    if isinstance(remedy, Rewrite) and (tried := _tried(p, remedy.span or p.at, remedy.text)):
        edit, trial = tried
        # Closing up `1 .5` makes one number of what may have been two.
        is_guess = remedy.is_guess or _joins_digits(p, remedy)
        yield Fix(remedy.title, [edit], Trust.OFFERED if is_guess else Trust.SAFE, trial.adds_grant)


def _joins_digits(p: Problem, remedy: Rewrite) -> bool:
    at, text = remedy.span or p.at, p.item.chunk.text
    return not remedy.text and bool(
        _DECIMAL_POINT.fullmatch(text[: at.start][-1:] + text[at.end : at.end + 2])
    )


def reindent(p: Problem) -> Iterator[Fix]:
    chunk = p.item.chunk
    is_syntax = p.report.code is Error.AstError and any(found.place == p.at for found in chunk.diagnostics)
    formatted = format_item(chunk) if is_syntax and chunk.damage.layout else None
    mends = [mend for mend in formatted.mends if mend.is_indentation] if formatted else []
    edits = [p.replace(mend, mend.text) for mend in mends]
    if edits and (trial := Trial(p, edits)).removes(p.report.code, p.report.message):
        yield Fix("Indent by four spaces for each level", edits, Trust.SAFE, trial.adds_grant)


def _tried(p: Problem, at: Span, text: str) -> tuple[Edit, Trial] | None:
    """None if the new text is at fault too. A line shows one error at a time, so a later one may follow."""
    edit = p.replace(at, text)
    trial = Trial(p, [edit])
    written = Span(at.start, at.start + len(edit.text))
    return None if trial.has_at({p.report.code, Error.AstError}, written) else (edit, trial)
