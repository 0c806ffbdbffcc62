"""Draws diagnostics in a terminal: the message, the source lines with carets, and the help."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from touba_core.base.codes import is_error
from touba_core.base.printable import visible
from touba_core.base.spans import FileSpan
from touba_core.cli.console import near_path
from touba_core.manifest.file_kinds import SCENARIO_SUFFIX
from touba_core.project.disk import is_json
from touba_core.project.host_files import RULES_FILE
from touba_core.project.program import Report, in_file_order
from touba_core.project.snapshot import Snapshot

# How many characters of a long line are shown before and after the start of the span.
_BEFORE, _AFTER = 100, 140
_MARGIN = "bold blue"
# Drawing is slow, and nobody reads so many.
_MAX_SHOWN = 1000


def show(
    snapshot: Snapshot,
    reports: Iterable[Report],
    notes: Mapping[Report, Sequence[str]] | None = None,
) -> None:
    """Prints diagnostics on standard error. `notes` has further lines to put under some of them.

    Each of those has the form `label: text`, or is indented to go on from the one before.
    """
    console = Console(stderr=True, soft_wrap=True)
    distinct = in_file_order(reports)
    if len(distinct) > _MAX_SHOWN:
        distinct.sort(key=lambda report: not is_error(report.code))
    for report in distinct[:_MAX_SHOWN]:
        console.print(
            Text("\n").join(_lines(snapshot, report, notes.get(report, ()) if notes else ())), end="\n\n"
        )
    if hidden := distinct[_MAX_SHOWN:]:
        console.print(Text(f"{len(hidden):,} more are not shown. `touba check --json` lists every error."))


def _lines(snapshot: Snapshot, report: Report, notes: Sequence[str]) -> Iterator[Text]:
    severity, style = ("error", "bold red") if is_error(report.code) else ("warning", "bold yellow")
    yield Text.assemble((f"{severity}[{report.code}]", style), (f": {visible(report.message)}", "bold"))
    spans = [report.span, *(related.span for related in report.related)]
    gutter = " " * max(len(str(snapshot.source(span.path).line_at(span.start)[0] + 1)) for span in spans)
    yield from _excerpt(snapshot, report.span, gutter, "-->", "^", style)
    for span, message in report.related:
        yield from _excerpt(snapshot, span, gutter, ":::", "-", _MARGIN, message)
    if report.help:
        yield Text.assemble((f"{gutter} = ", _MARGIN), ("help: ", "bold"), visible(report.help))
    for note in notes:
        label, colon, rest = ("", "", note) if note.startswith(" ") else note.partition(":")
        margin = f"{gutter} = " if label else f"{gutter}  "
        yield Text.assemble((margin, _MARGIN), (label + colon, "bold"), visible(rest))


def _excerpt(
    snapshot: Snapshot, span: FileSpan, gutter: str, arrow: str, mark: str, style: str, label: str = ""
) -> Iterator[Text]:
    """Draws the first line of a span, with marks under it."""
    file = snapshot.source(span.path)
    number, before = file.line_at(span.start)
    column, line = len(before), file.line(number)[1]
    before = f"…{before[-_BEFORE:]}" if column > _BEFORE else before
    rest = line[column : column + _AFTER]
    marked, cut = rest[: span.end - span.start], "…" if column + _AFTER < len(line) else ""
    carets = mark * max(cell_len(_shown(marked)), 1)
    yield Text.assemble((f"{gutter}{arrow} ", _MARGIN), f"{short_path(span.path)}:{number + 1}:{column + 1}")
    if not _may_be_quoted(span.path):
        if label:
            yield Text.assemble((f"{gutter} | ", _MARGIN), (visible(label), style))
        return
    yield Text.assemble((f"{gutter} |", _MARGIN))
    yield Text.assemble((f"{number + 1:>{len(gutter)}} | ", _MARGIN), _shown(before + rest + cut))
    yield Text.assemble(
        (f"{gutter} | ", _MARGIN),
        " " * cell_len(_shown(before)),
        (f"{carets} {visible(label)}".rstrip(), style),
    )


def _may_be_quoted(path: Path) -> bool:
    """Whether a file's lines may be printed. Someone may have pasted a secret into a manifest or the like."""
    return not is_json(path) or path.name == RULES_FILE or path.name.endswith(SCENARIO_SUFFIX)


def _shown(source: str) -> str:
    return visible(source.replace("\t", "    "))


def short_path(path: Path) -> str:
    return visible(near_path(path))
