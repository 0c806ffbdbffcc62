"""What `touba test` prints."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import click

from touba_core.base.diagnostic import shortened
from touba_core.base.printable import visible
from touba_core.base.sequences import common_start
from touba_core.base.spans import FileSpan
from touba_core.cli.messages import is_terminal, near_path
from touba_core.cli.streams import write_output
from touba_core.ide.scenarios.cases import Finding
from touba_core.project.disk import Unreadable
from touba_core.project.snapshot import Snapshot
from touba_core.scenarios.json_layout import one_line
from touba_core.scenarios.verdicts import Coverage, Covered

_LONGEST_LINE = 400
_CONTEXT = 40


class Result(NamedTuple):
    path: Path
    findings: list[Finding]
    # None if it could not be played.
    seconds: float | None = None
    # Those of a scenario that fails are among its findings.
    warnings: Sequence[Finding] = ()

    @property
    def state(self) -> Literal["passed", "failed", "errored"]:
        return "errored" if self.seconds is None else "failed" if self.findings else "passed"


def _print(label: str, colour: str | None, text: str = "", lines: Iterable[str] = ()) -> None:
    has_colour = (
        is_terminal(sys.stdout) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )
    head = click.style(label, colour, bold=True) if has_colour else label
    write_output("".join([head, visible(text), "\n", *(f"  {visible(line)}\n" for line in lines)]))


def show_result(snapshot: Snapshot, result: Result) -> None:
    label = {"passed": "ok   ", "failed": "FAIL ", "errored": "ERROR"}[result.state]
    lines = explanation(snapshot, result)
    _print(label, "red" if result.findings else "green", f" {near_path(result.path)}", lines)


def explanation(snapshot: Snapshot, result: Result) -> Iterator[str]:
    if not result.findings:
        yield from (f"{_place(snapshot, one.span)}: warning: {one.message}" for one in result.warnings)
    for span, message, statement, values in result.findings:
        yield f"{_place(snapshot, span)}: {message}"
        if values:
            expected, actual = map(one_line, values)
            # Of two long values, the part where they differ is shown.
            same = common_start(expected, actual)
            start = same - _CONTEXT if same > _LONGEST_LINE - _CONTEXT else 0
            for label, text in (("expected:", expected), ("actual:  ", actual)):
                yield f"    {label} {'…' if start else ''}{shortened(text[start:], _LONGEST_LINE)}"
        if statement:
            yield f"    at {_place(snapshot, statement)}: {_line(snapshot, statement)}"


def _place(snapshot: Snapshot, span: FileSpan) -> str:
    if isinstance(file := snapshot.files.source(span.path), Unreadable):
        return near_path(span.path)
    number, before = file.line_at(span.start)
    return f"{near_path(span.path)}:{number + 1}:{len(before) + 1}"


def _line(snapshot: Snapshot, span: FileSpan) -> str:
    file = snapshot.source(span.path)
    return shortened(file.line(file.line_at(span.start)[0])[1].strip(), _LONGEST_LINE // 4)


def show_coverage(snapshot: Snapshot, coverage: Coverage, *, lists_gaps: bool) -> None:
    files = coverage.by_file()
    if not files:
        return
    write_output("\n")
    for path, statements in files.items() if lists_gaps else ():
        _print(
            visible(near_path(path)), None, f": {_shares(statements.values())}", _gaps(snapshot, statements)
        )
    every = [covered for statements in files.values() for covered in statements.values()]
    has_gaps = not all(covered.count and all(covered.branches.values()) for covered in every)
    hint = " --coverage lists the rest." if has_gaps and not lists_gaps else ""
    _print("Ran", None, f" {_shares(every)}.{hint}")


def _shares(statements: Iterable[Covered]) -> str:
    counts, branches = [], list[int]()
    for covered in statements:
        counts.append(covered.count)
        branches += covered.branches.values()
    return " and ".join(
        f"{sum(map(bool, found))} of {len(found)} {noun}"
        for found, noun in ((counts, "statements"), (branches, "branches"))
    )


def _gaps(snapshot: Snapshot, statements: dict[FileSpan, Covered]) -> Iterator[str]:
    for span, covered in statements.items():
        missed = [name for name, count in covered.branches.items() if not count]
        if not covered.count or missed:
            gap = f"never {' or '.join(missed)}" if covered.count else "not run"
            yield f"{_place(snapshot, span)}: {gap}: {_line(snapshot, span)}"


def show_total(results: list[Result]) -> None:
    failed = sum(bool(result.findings) for result in results)
    _print(f"{len(results) - failed} passed, {failed} failed.", "red" if failed else "green")
