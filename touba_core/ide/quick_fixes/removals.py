"""Fixes that remove what is unreachable, unused, repeated or not accepted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf

from touba_core.base.codes import Error, Hint, Warn
from touba_core.base.diagnostic import Repeats, shortened
from touba_core.base.spans import Span, Spanned
from touba_core.ide.edits import Edit, insertion
from touba_core.ide.quick_fixes.site import (
    Confidence,
    EditSite,
    Fix,
    SourceProblem,
    first_comment_above,
    fresh_name,
    holds,
    last_comment_below,
    lines_removed,
)
from touba_core.ide.quick_fixes.trial import Trial, if_it_fixes
from touba_core.semantics import literals
from touba_core.semantics.facts import Facts
from touba_core.semantics.vocabulary import POLICY_ARGUMENTS
from touba_core.syntax import tree

_REPEATED_LINES = (
    Warn.DuplicateUses,
    Error.DuplicateCallableByRule,
    Error.DuplicateMemoryScope,
    Error.DuplicateToolMemoryAccess,
)
# The author may be about to write the call that needs one, so fix-all leaves them.
_UNUSED_LINES = (Hint.UnusedUses, Hint.UnusedMemoryScope, Warn.UsesNotCallable)
_NOT_ACCEPTED = (
    Error.UnknownCallArgument,
    Error.UnknownTriggerArgument,
    Error.UnknownUserInteractionArgument,
    Error.UnexpectedUserInteractionResultBinding,
    Error.UnknownRecordField,
    Warn.FailureHandlerNeverRuns,
)
_LINES = (tree.Clause, tree.Case, tree.Setting, tree.Field, tree.Fallback)


def remove_unreachable(p: SourceProblem) -> Iterator[Fix]:
    if p.report.code is Error.UnreachableStatement and (blocks := p.blocks_around(p.at)):
        block, _ = blocks[-1]
        # One statement may declare what the next reads, so they all go together.
        dead = {found.place for found in p.item.diagnostics if found.code is p.report.code}
        first = next(statement for statement in block if Span.of(statement) in dead or holds(statement, p.at))
        edit = p.remove_lines(Span(first.start, block[-1].end))
        yield Fix("Remove the unreachable code", [edit], Confidence.PREFERRED)


def remove_line(p: SourceProblem) -> Iterator[Fix]:
    code = p.report.code
    if code in (*_REPEATED_LINES, *_UNUSED_LINES) and (line := p.innermost(tree.Clause, p.at)):
        confidence = _removal_confidence(p, line) if code in _REPEATED_LINES else Confidence.PREFERRED
        edits = [p.remove_lines(line)]
        # A declaration cannot lose its only line.
        if not Trial(p, edits).added_errors:
            yield Fix(f"Remove `{p.text(line)}`", edits, confidence)


def remove_unaccepted(p: SourceProblem) -> Iterator[Fix]:
    if p.report.code in _NOT_ACCEPTED:
        part, edit = _removal(p, p.at)
        # A call that loses its last line is bare, and passes locals that the author never named.
        if _count_passed(Trial(p, [edit]).facts) <= _count_passed(p.item.facts):
            yield from if_it_fixes(p, f"Remove `{_head(p, part)}`", [edit])


def _count_passed(facts: Facts | None) -> int:
    return sum(map(len, facts.implicit_args.values())) if facts else 0


def remove_repeat(p: SourceProblem) -> Iterator[Fix]:
    remedy = p.report.remedy
    if not isinstance(remedy, Repeats):
        return
    (first, without_first), (repeat, without_repeat) = _removal(p, remedy.first), _removal(p, p.at)
    if p.text(first) == p.text(repeat):
        title = f"Remove the repeated `{_head(p, repeat)}`"
        yield from if_it_fixes(p, title, [without_repeat], _removal_confidence(p, repeat))
        return
    if isinstance(first, tree.Do) and isinstance(repeat, tree.Do):
        yield from if_it_fixes(p, "Join the two `do` blocks", _joined_blocks(p, first, repeat))
    # Of two fields with one name the last holds, and other declarations rely on that.
    if not isinstance(repeat, tree.Field):
        yield from _one_of_two(p, "this", repeat, first, without_repeat)
    yield from _one_of_two(p, "the earlier", first, repeat, without_first)


def _removal_confidence(site: EditSite, repeat: Spanned) -> Confidence:
    """How safe it is to remove a repeat. Only the author knows where a comment on it should go."""
    return Confidence.PREFERRED if site.comments(repeat) else Confidence.SAFE


def _joined_blocks(site: EditSite, first: tree.Do, second: tree.Do) -> list[Edit]:
    """Appends the second `do` block to the first. Its header's comments go above its statements."""
    file, header = site.file, site.line_number(second.start)
    last = last_comment_below(file, header, site.line_number(second.end))
    indent = site.indent_at(first.start) + site.step
    lines = [
        *(indent + comment for comment in site.comments(second.keyword)),
        *(file.line(number)[1] for number in range(header + 1, last + 1)),
    ]
    start, end_of_first = file.line(
        last_comment_below(file, site.line_number(first.start), site.line_number(first.end))
    )
    return [
        insertion(site.snapshot, site.item.path, start + len(end_of_first), "\n" + "\n".join(lines)),
        lines_removed(site, first_comment_above(file, header), last),
    ]


def _one_of_two(p: SourceProblem, which: str, removed: Spanned, kept: Spanned, edit: Edit) -> Iterator[Fix]:
    for fix in if_it_fixes(p, f"Remove {which} `{_head(p, removed)}`", [edit]):
        yield replace(fix, widens_authority=fix.widens_authority or loosens(p, removed, kept))


def fix_unused_local(p: SourceProblem) -> Iterator[Fix]:
    if p.report.code is not Hint.UnusedLocal:
        return
    name = fresh_name(p, f"_{p.text(p.at)}")
    yield from if_it_fixes(p, f"Rename to `{name}`", [p.replace(p.at, name)])
    line = p.nodes_around(p.at)[-1]
    if isinstance(line, tree.Bind | tree.Into):
        yield from if_it_fixes(p, f"Remove `{_head(p, line)}`", [p.remove_lines(line)])


def _removal(site: EditSite, word: Span) -> tuple[Spanned, Edit]:
    """The list element or the line that this word names, and the edit that removes it."""
    path = site.nodes_around(word)
    for node in reversed(path):
        elements = _elements(node)
        if element := next((element for element in elements if holds(element, word)), None):
            if len(elements) > 1 or isinstance(node, tree.Expression):
                return element, site.remove_element(elements, element)
            return element, site.remove_lines(node)
        if isinstance(node, _LINES) and not (isinstance(node, tree.Setting) and _elements(path[-2])):
            return node, site.remove_lines(node)
    return word, site.remove_lines(word)


def _elements(node: tree.Node) -> Sequence[Spanned]:
    match node:
        case tree.Requires(labels=words) | tree.Secrets(handles=words):
            return words
        case tree.Takes():
            return node.parameters
        case tree.Record() | tree.Copy():
            return node.settings
    return []


def _head(site: EditSite, part: Spanned) -> str:
    return shortened(site.text(part).partition("\n")[0].rstrip())


def loosens(site: EditSite, removed: Spanned, kept: Spanned) -> bool:
    """Whether keeping one of two limits, `parallel` bounds or approval policies may allow more."""
    match removed, kept:
        case tree.Limits(settings=old), tree.Limits(settings=new):
            ceilings = {setting.name.text: _ceiling(setting.value) for setting in new}
            return any(_ceiling(setting.value) < ceilings.get(setting.name.text, inf) for setting in old)
        case tree.Setting(value=before), tree.Setting(value=after) if site.innermost(tree.Limits, removed):
            return _ceiling(before) < _ceiling(after)
        case tree.ParallelBound(value=before), tree.ParallelBound(value=after):
            return _ceiling(before) < _ceiling(after)
        case tree.With(name=name, value=before), tree.With(value=after) if name.text in POLICY_ARGUMENTS:
            # Two roles have no order, so either may let in a signer whom the other keeps out.
            is_stricter = _ceiling(after) <= _ceiling(before) < inf
            return isinstance(site.innermost(tree.WithClauses, removed), tree.Approval) and not is_stricter
    return False


def _ceiling(value: tree.Expression) -> float:
    number = literals.safe_integer(value)
    return inf if number is None else number
