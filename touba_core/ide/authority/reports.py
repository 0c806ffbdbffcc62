"""What an editor shows when it is asked about a program, a declaration or a secret."""

from __future__ import annotations

from typing import NamedTuple

from touba_core.authority.differences import named, quoted
from touba_core.authority.plain import assumptions, changes_json, entry_json
from touba_core.ide.authority import markdown, wording
from touba_core.ide.authority.outline import MOST_ROUTES, Row
from touba_core.ide.authority.review import Comparison, Review, Way


class Report(NamedTuple):
    title: str
    sections: list[Row]
    notes: list[str]
    # As `touba authority --json` has them.
    facts: dict[str, object]
    # Those of the notes that say what is missing from the report.
    warnings: list[str]


def report_on(review: Review, comparison: Comparison | None, subject: str | None) -> Report:
    """With a comparison, it is of the changes."""
    if comparison:
        return _of_changes(review, comparison, subject)
    analysis = review.analysis
    entries = [ref for ref in analysis.entries if subject in (None, ref)]
    facts: dict[str, object] = {
        "assumes": assumptions(analysis.options),
        "entries": [entry_json(analysis, ref) for ref in analysis.starts if subject in (None, ref)],
    }
    if subject and not entries:
        return _of_ways(review, subject, facts)
    sections = [review.outline.entry(ref) for ref in entries if not ref.startswith("function:")]
    title = f"Authority of {wording.titled(subject or analysis.document.module.id)}"
    return Report(title, sections, review.notes, facts, _present(review.manifest_warning))


def _of_ways(review: Review, subject: str, facts: dict[str, object]) -> Report:
    by_tool: dict[str, list[Way]] = {}
    for way in review.ways_to(subject):
        by_tool.setdefault(way.tool, []).append(way)
    sections = []
    for tool, ways in by_tool.items():
        rows = [way.review.outline.way(way.ref, tool) for way in ways[:MOST_ROUTES]]
        if others := ways[MOST_ROUTES:]:
            more = f"{len(others):,} more, {sum(not way.is_guarded for way in others):,} with no approval"
            rows.append(Row(more, wording.listed(named(way.ref) for way in others)))
        sections.append(
            Row(f"Who reaches {named(tool)}", place=ways[0].review.sources.place(tool), rows=rows)
        )
    notes = [] if sections else [f"No route to {named(subject)} was found."]
    missing = wording.left_out(review.subject.gaps, [subject])
    title = f"Routes to {named(subject)}{' (incomplete)' if missing else ''}"
    notes += _present(missing, review.notes[0])
    return Report(title, sections, notes, facts, _present(missing, review.manifest_warning))


def _of_changes(review: Review, comparison: Comparison, subject: str | None) -> Report:
    if comparison.changes is None:
        title = f"Authority cannot be compared with {quoted(comparison.ref)}"
        unknown: dict[str, object] = {"against": comparison.ref, "widened": None, "changes": []}
        return Report(title, [], comparison.notes, unknown, comparison.notes)
    found = [change for change in comparison.changes if subject in (None, change.subject)]
    rows = list(map(review.outline.change, found))
    title = markdown.comparison_title(rows, comparison.ref) + (f", in {named(subject)}" if subject else "")
    if comparison.manifest_left_out:
        title += " (the manifest is not compared)"
    sections, facts = markdown.comparison_sections(rows), changes_json(comparison.ref, found)
    return Report(title, sections, comparison.notes, facts, _present(comparison.manifest_left_out))


def _present(*notes: str | None) -> list[str]:
    return [note for note in notes if note]
