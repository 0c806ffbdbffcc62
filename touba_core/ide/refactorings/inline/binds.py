"""Inlines a `bind` at all of its uses, and removes it."""

from __future__ import annotations

from touba_core.base.spans import Span
from touba_core.ide.refactorings.inline.draft import Draft, Replacement
from touba_core.ide.refactorings.inline.evaluation import FirstRead, failures, may_be_result, taken_by_name
from touba_core.ide.refactorings.inline.substitution import substituted
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.semantics.facts import Local
from touba_core.syntax import tree


def local_of(draft: Draft, bind: tree.Bind) -> Local:
    local = draft.facts.meanings[bind.name]
    assert isinstance(local, Local)
    return local


def without_bind(draft: Draft, bind: tree.Bind, *, owns_comments_above: bool = True) -> Draft:
    """The draft with the value at every use. The comments of the `bind` go above the first of them."""
    local, name = local_of(draft, bind), bind.name.text
    if callee := taken_by_name(draft, bind.start).get(name):
        raise RefactoringError(f"`{name}` is passed to `{callee}` by name, so its `bind` has to stay.")
    if may_be_result(draft, bind):
        raise RefactoringError(f"`{draft.name}` can end without `give`, and `{name}` is then its result.")
    ways = failures(bind.value, draft.facts, draft.site.environment)
    if ways and not FirstRead(draft, local, ways).is_first_in(draft.following(bind)):
        raise RefactoringError(
            f"Computing `{name}` can fail {' or '.join(sorted(ways))}. "
            "Once inlined, it would fail only after other code has run, or not at all."
        )
    uses, lines = draft.reads(local), draft.lines(bind)
    if owns_comments_above:
        lines = draft.with_comments_above(lines)
    moved = draft.comments_above(uses[0] if uses else bind, draft.comments(lines))
    edits: list[Replacement] = (
        [(_with_blank_line(draft, bind, lines), ""), moved] if uses else [(lines, moved[1])]
    )
    return substituted(draft, uses, draft, bind, edits)


def _with_blank_line(draft: Draft, bind: tree.Bind, lines: Span) -> Span:
    """The lines and a blank one below, if that would be left under another or at the top of the block."""
    below = draft.lines(Span(lines.end, lines.end))
    above = draft.lines(Span(lines.start - 1, lines.start - 1))
    is_spare = not draft.source(above).strip() or len(draft.indent(above)) < len(draft.indent(bind))
    return Span(lines.start, below.end) if is_spare and not draft.source(below).strip() else lines
