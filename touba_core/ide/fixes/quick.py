"""The quick fixes for the diagnostics on some lines of a source."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.base.codes import Error
from touba_core.base.places import FileSpan
from touba_core.ide.edits import Action
from touba_core.ide.fixes import (
    arguments,
    authority,
    clauses,
    conversions,
    declaring,
    flow,
    header,
    importing,
    removals,
    results,
    spelling,
    unused_imports,
)
from touba_core.ide.fixes.fix import Fixer, Problem
from touba_core.ide.fixes.site import item_at
from touba_core.project.program import Program, Report, in_file_order
from touba_core.project.snapshot import Snapshot
from touba_core.syntax import tree

# A menu for more would be of no use, and each fix may check its declaration again.
_MOST_PROBLEMS = 12
_MOST_CHARACTERS_TRIED = 50_000

# Those that can give a fix of `Trust.SAFE`.
SAFE_FIXERS: tuple[Fixer, ...] = (
    spelling.rewrite,
    spelling.reindent,
    header.move_up,
    importing.correct_kind,
    unused_imports.remove_import,
    conversions.read_decision,
    removals.remove_line,
    removals.remove_repeat,
)
# In the order of the menu.
FIXERS: tuple[Fixer, ...] = (
    *SAFE_FIXERS,
    importing.import_name,
    spelling.respell,
    importing.correct_module,
    authority.grant,
    results.value_for_type,
    results.name_earlier_result,
    conversions.wrap,
    arguments.rename_argument,
    arguments.add_arguments,
    arguments.add_fields,
    arguments.name_result,
    arguments.complete_parallel,
    flow.add_cases,
    flow.end_block,
    flow.give_value,
    header.add_module_line,
    clauses.add_responsibility,
    clauses.add_body,
    clauses.add_family,
    clauses.add_gives,
    clauses.add_type,
    clauses.add_trigger_limits,
    declaring.declare_here,
    declaring.declare_in_module,
    declaring.create_module,
    removals.remove_unreachable,
    removals.remove_refused,
    removals.settle_unused_local,
)


def quick_fixes(snapshot: Snapshot, span: FileSpan) -> list[Action]:
    """Those of the diagnostics that the span touches come before those of the rest of its lines."""
    reports = _reports_on_lines(snapshot, span)
    reports.sort(key=lambda report: not _touches(report, span.start, span.end))
    distinct: dict[object, Action] = {}
    tried = 0
    for report in reports[:_MOST_PROBLEMS]:
        for action in fixes_for(snapshot, report):
            distinct.setdefault((action.title, *action.change.edits), action)
        tried += len(problem_of(snapshot, report).item.chunk.text)
        if tried > _MOST_CHARACTERS_TRIED:
            break
    return list(distinct.values())


def fixes_for(snapshot: Snapshot, report: Report) -> list[Action]:
    """The preferred one comes first. An editor applies it unseen, so there is one at most."""
    problem = problem_of(snapshot, report)
    fixes = [fix for fixer in FIXERS for fix in fixer(problem)]
    best = next((fix for fix in fixes if fix.trust and not fix.widens_authority), None)
    fixes.sort(key=lambda fix: fix is not best)
    return [fix.action(report, is_preferred=fix is best) for fix in fixes]


def problem_of(snapshot: Snapshot, report: Report) -> Problem:
    program = snapshot.program(report.span.path)
    return Problem(snapshot, program, item_at(program, report.span.start), report)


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
    """Only that on imports and agents needs a look at the whole file."""
    item = item_at(program, start)
    is_agent = isinstance(item.node, tree.Callable) and item.node.kind == "agent"
    if is_agent or isinstance(item.node, tree.Import) or end > item.offset + len(item.chunk.text):
        return iter(snapshot.advice(item.path))
    own = [*item.chunk.diagnostics, *(item.facts.diagnostics if item.facts else ())]
    advice = [(item.offset, found) for found in own if not isinstance(found.code, Error)]
    return program.placed(program.entry, advice)


def _touches(report: Report, start: int, end: int) -> bool:
    return report.span.start <= end and start <= report.span.end
