"""Inlines a `bind` at all of its uses, and removes it."""

from __future__ import annotations

from touba_core.base.spans import Span
from touba_core.ide.refactorings.accepted import accepted_failure, accepted_on, own_expressions
from touba_core.ide.refactorings.failures import reported_failures
from touba_core.ide.refactorings.inline.declaration_draft import DeclarationDraft, Replacement
from touba_core.ide.refactorings.inline.evaluation import FirstRead, may_be_result
from touba_core.ide.refactorings.inline.substitution import substituted
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.semantics.facts import Local
from touba_core.syntax import tree


def local_of(draft: DeclarationDraft, bind: tree.Bind) -> Local:
    local = draft.facts.meanings[bind.name]
    assert isinstance(local, Local)
    return local


def without_bind(
    draft: DeclarationDraft, bind: tree.Bind, *, owns_comments_above: bool = True
) -> DeclarationDraft:
    """The draft with the value at every use. The comments of the `bind` go above the first of them."""
    local, name = local_of(draft, bind), bind.name.text
    if callee := draft.taken_by_name(bind.start).get(name):
        raise RefactoringError(f"`{name}` is passed to `{callee}` by name, so its `bind` has to stay.")
    if may_be_result(draft, bind):
        raise RefactoringError(f"`{draft.name}` can end without `give`, and `{name}` is then its result.")
    ways = draft.failures(bind.value)
    if ways and not FirstRead(draft, local, ways).is_first_in(draft.following(bind)):
        raise RefactoringError(
            f"Computing `{name}` can fail {' or '.join(sorted(ways))}. "
            "Once inlined, it would fail only after other code has run, or not at all."
        )
    uses, lines = draft.reads(local), draft.lines(bind)
    if owns_comments_above:
        lines = draft.with_comments_above(lines)
    target = _keeping_accepted(draft, bind, uses) or next(iter(uses), bind)
    moved = draft.comments_above(target, draft.comments(lines))
    edits: list[Replacement] = (
        [(_with_blank_line(draft, bind, lines), ""), moved] if uses else [(lines, moved[1])]
    )
    return substituted(draft, uses, draft, bind, edits)


def _keeping_accepted(draft: DeclarationDraft, bind: tree.Bind, uses: list[tree.Name]) -> tree.Node | None:
    """The statement that takes the comments of a `bind` with an accepted finding.

    Refuses to let a comment accept a failure that it was not written for.
    """
    name, facts, environment = bind.name.text, draft.facts, draft.site.environment
    readers = {
        next(node for node in draft.ancestors(use) if isinstance(node, tree.Statement | tree.Arm))
        for use in uses
    }
    if not accepted_on(draft.chunk, bind):
        can_fail = reported_failures([bind.value], facts, environment)
        if can_fail and any(accepted_failure(draft.chunk, reader) for reader in readers):
            raise RefactoringError(
                f"A comment accepts a failure where `{name}` is read, and would accept that of `{name}` too."
            )
        return None
    reader = readers.pop() if len(readers) == 1 else None
    if reader is None or reported_failures(own_expressions(reader), facts, environment):
        raise RefactoringError(f"A comment accepts a finding of `{name}`, and would then cover other code.")
    return reader


def _with_blank_line(draft: DeclarationDraft, bind: tree.Bind, lines: Span) -> Span:
    """The lines and a blank one below, if that would be left under another or at the top of the block."""
    below = draft.lines(Span(lines.end, lines.end))
    above = draft.lines(Span(lines.start - 1, lines.start - 1))
    is_spare = not draft.source(above).strip() or len(draft.indent(above)) < len(draft.indent(bind))
    return Span(lines.start, below.end) if is_spare and not draft.source(below).strip() else lines
