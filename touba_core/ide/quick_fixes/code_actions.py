"""Collects the code actions of a source: quick fixes from every fixer, and fix-all from the safe ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from touba_core.base.codes import Error, Hint
from touba_core.base.spans import FileSpan
from touba_core.ide.edits import Action, ActionKind, Change, Edit, applied, joined
from touba_core.ide.quick_fixes import declare, grants, imports, missing_parts, removals, rewrites
from touba_core.ide.quick_fixes.imports import harmless_removals, is_commented, organize_imports, removal_of
from touba_core.ide.quick_fixes.needed_imports import needed_imports
from touba_core.ide.quick_fixes.site import Confidence, Fixer, SourceProblem, item_at
from touba_core.project.program import Program, Report, in_file_order
from touba_core.project.snapshot import Snapshot
from touba_core.syntax import tree
from touba_core.syntax.source_file import SourceFile

# A menu for more would be of no use, and each fix may check its declaration again.
_MAX_PROBLEMS = 12
_MAX_MENU_CHARACTERS = 50_000

# The fixers that can give a fix of `Confidence.SAFE`.
SAFE_FIXERS: tuple[Fixer, ...] = (
    rewrites.rewrite,
    rewrites.reindent,
    imports.move_up,
    imports.correct_kind,
    imports.remove_import,
    rewrites.read_decision,
    removals.remove_line,
    removals.remove_repeat,
)
# In the order of the menu.
FIXERS: tuple[Fixer, ...] = (
    *SAFE_FIXERS,
    imports.import_name,
    rewrites.respell,
    imports.correct_module,
    grants.grant,
    rewrites.value_for_type,
    rewrites.name_earlier_result,
    rewrites.wrap,
    missing_parts.rename_argument,
    missing_parts.add_arguments,
    missing_parts.add_fields,
    missing_parts.name_result,
    missing_parts.complete_parallel,
    missing_parts.add_cases,
    missing_parts.end_block,
    missing_parts.give_value,
    imports.add_module_line,
    missing_parts.add_responsibility,
    missing_parts.add_body,
    missing_parts.add_family,
    missing_parts.add_gives,
    missing_parts.add_type,
    missing_parts.add_trigger_limits,
    declare.declare_here,
    declare.declare_in_module,
    declare.create_module,
    removals.remove_unreachable,
    removals.remove_unaccepted,
    removals.fix_unused_local,
)

# A line shows one syntax error at a time, so a round may uncover work for the next.
_MAX_ROUNDS = 10
# Each fix checks its declaration again, so one huge declaration full of mistakes would take quadratic time.
_MAX_FIX_ALL_CHARACTERS = 400_000


def source_actions(snapshot: Snapshot, span: FileSpan, wants: Callable[[ActionKind], bool]) -> list[Action]:
    """The actions of the wanted kinds. Only organize imports and fix-all read the whole file."""
    if snapshot.source(span.path).is_refused:
        return []
    others = [
        organize_imports(snapshot, span.path) if wants("source.organizeImports") else None,
        fix_all(snapshot, span.path) if wants("source.fixAll") else None,
    ]
    return [*(quick_fixes(snapshot, span) if wants("quickfix") else ()), *filter(None, others)]


def quick_fixes(snapshot: Snapshot, span: FileSpan) -> list[Action]:
    """The fixes for the diagnostics on the span's lines, starting with those that the span touches."""
    reports = _reports_on_lines(snapshot, span)
    reports.sort(key=lambda report: not _touches(report, span.start, span.end))
    distinct: dict[object, Action] = {}
    tried = 0
    for report in reports[:_MAX_PROBLEMS]:
        for action in fixes_for(snapshot, report):
            distinct.setdefault((action.title, *action.change.edits), action)
        tried += len(problem_of(snapshot, report).item.chunk.text)
        if tried > _MAX_MENU_CHARACTERS:
            break
    return list(distinct.values())


def fixes_for(snapshot: Snapshot, report: Report) -> list[Action]:
    """The fixes for one diagnostic. At most one is preferred, and it comes first."""
    problem = problem_of(snapshot, report)
    fixes = [fix for fixer in FIXERS for fix in fixer(problem)]
    best = next((fix for fix in fixes if fix.confidence and not fix.widens_authority), None)
    fixes.sort(key=lambda fix: fix is not best)
    return [fix.action(report, is_preferred=fix is best) for fix in fixes]


def problem_of(snapshot: Snapshot, report: Report) -> SourceProblem:
    program = snapshot.program(report.span.path)
    return SourceProblem(snapshot, program, item_at(program, report.span.start), report)


def _reports_on_lines(snapshot: Snapshot, span: FileSpan) -> list[Report]:
    program = snapshot.program(span.path)
    file = program.entry.file
    start, _ = file.line(file.line_at(span.start)[0])
    last_start, last_line = file.line(file.line_at(max(span.start, span.end - 1))[0])
    end = last_start + len(last_line)
    # An editor asks at every move of the cursor, which must not wait for all the imports.
    is_settled = snapshot.is_settled(span.path)
    reports = (
        [*program.errors, *_advice(snapshot, program, start, end)] if is_settled else program.own_reports()
    )
    return in_file_order(r for r in reports if r.span.path == span.path and _touches(r, start, end))


def _advice(snapshot: Snapshot, program: Program, start: int, end: int) -> Iterator[Report]:
    """The warnings and hints for these lines. Only those on imports and agents need the whole file."""
    item = item_at(program, start)
    is_agent = isinstance(item.node, tree.Callable) and item.node.kind == "agent"
    if is_agent or isinstance(item.node, tree.Import) or end > item.offset + len(item.chunk.text):
        return iter(snapshot.advice(item.path))
    advice = [(item.offset, found) for found in item.diagnostics if not isinstance(found.code, Error)]
    return program.placed(program.entry, advice)


def _touches(report: Report, start: int, end: int) -> bool:
    return report.span.start <= end and start <= report.span.end


class FixedSource(NamedTuple):
    file: SourceFile
    # The title of each fix that was applied.
    titles: list[str]


def fix_all(snapshot: Snapshot, path: Path) -> Action | None:
    # Repairs come first, and rightly bring to light what a broken line hid. Removals must bring nothing.
    fixed, titles = with_safe_fixes(snapshot, path, keeps_unused_imports=True)
    repaired = snapshot.with_texts({path: fixed.text}) if titles else snapshot
    if any(True for _ in repaired.program(path).entry.unused_imports()):
        thinned, removals = with_safe_fixes(repaired, path, keeps_unused_imports=False)
        if removals and not needed_imports(repaired, {path: thinned.text}):
            fixed, titles = thinned, removals
    edits = list(_difference(path, snapshot.source(path), fixed)) if titles else []
    return Action("Apply all safe fixes", Change(edits), "source.fixAll") if edits else None


def with_safe_fixes(snapshot: Snapshot, path: Path, *, keeps_unused_imports: bool) -> FixedSource:
    """A source with its safe fixes. Whether other files need its unused imports is for `needed_imports`."""
    titles: list[str] = []
    characters_left = _MAX_FIX_ALL_CHARACTERS
    for _ in range(_MAX_ROUNDS):
        edits, made, characters_left = _safe_edits(snapshot, path, characters_left, keeps_unused_imports)
        if not edits:
            break
        titles += made
        snapshot = applied(snapshot, Change(edits))
    return FixedSource(snapshot.source(path), titles)


def _safe_edits(
    snapshot: Snapshot, path: Path, characters_left: int, keeps_unused_imports: bool
) -> tuple[list[Edit], list[str], int]:
    """The edits and titles of the safe fixes that do not overlap, and the budget for the next round."""
    reports = in_file_order([*snapshot.program(path).errors, *snapshot.advice(path)])
    problems = [problem_of(snapshot, report) for report in reports if report.span.path == path]
    edits, titles = [], []
    unused = [one for one in problems if one.report.code is Hint.UnusedImport and not is_commented(one)]
    if unused and not keeps_unused_imports:
        by_edit = {removal_of(one): one for one in unused}
        edits = _non_adjacent(harmless_removals(unused[0], list(by_edit), _non_adjacent))
        titles = [imports.removal_title(by_edit[edit]) for edit in edits]
    taken = _offsets(edits)
    for problem in problems:
        if problem.report.code is Hint.UnusedImport or characters_left < 0:
            continue
        fixes = [fix for fixer in SAFE_FIXERS for fix in fixer(problem)]
        characters_left -= len(fixes) * len(problem.item.chunk.text)
        fix = next(
            (one for one in fixes if one.confidence is Confidence.SAFE and not one.widens_authority), None
        )
        if fix and taken.isdisjoint(offsets := _offsets(fix.edits)):
            taken |= offsets
            edits += fix.edits
            titles.append(fix.title)
    return joined(edits), titles, characters_left


def _offsets(edits: Iterable[Edit]) -> set[int]:
    return {at for span, _ in edits for at in range(span.start, span.end + 1)}


def _non_adjacent(edits: list[Edit]) -> list[Edit]:
    """Drops each edit that touches the one before: both would remove the comma or blank line between."""
    kept: list[Edit] = []
    for edit in edits:
        if not kept or kept[-1].span.end < edit.span.start:
            kept.append(edit)
    return kept


def _difference(path: Path, old: SourceFile, new: SourceFile) -> Iterator[Edit]:
    """An edit for each chunk that changed, so that cursors and marks elsewhere stay put."""
    old_texts, new_texts = ([chunk.text for chunk in file.chunks] for file in (old, new))
    for _, first, last, new_first, new_last in SequenceMatcher(None, old_texts, new_texts).get_opcodes():
        before, after = old_texts[first:last], new_texts[new_first:new_last]
        if len(before) != len(after):
            before, after = ["".join(before)], ["".join(after)]
        start = old.offsets[first]
        for text, replacement in zip(before, after, strict=True):
            if text != replacement:
                yield Edit(FileSpan(path, start, start + len(text)), replacement)
            start += len(text)
