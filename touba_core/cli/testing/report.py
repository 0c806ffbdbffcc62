"""The report of `touba test`: each result, the coverage, and the JUnit file."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

import click

from touba_core.base.diagnostic import shortened
from touba_core.base.printable import visible
from touba_core.base.sequences import common_prefix_length
from touba_core.base.spans import FileSpan
from touba_core.cli.console import Refusal, has_colour, near_path, write_output
from touba_core.cli.out_files import write_file
from touba_core.manifest.file_kinds import SCENARIO_SUFFIX
from touba_core.project.disk import Unreadable
from touba_core.project.snapshot import Snapshot
from touba_core.runner.scenarios.preparation import ScenarioMessage
from touba_core.scenarios.json_layout import one_line
from touba_core.scenarios.verdicts import Coverage, Covered

_MAX_LINE = 400
_CONTEXT = 40
_NOT_XML = re.compile("[\ufffe\uffff]")


class Result(NamedTuple):
    path: Path
    findings: list[ScenarioMessage]
    # None if it could not be played.
    seconds: float | None = None
    # The warnings of a scenario that fails are also among its findings.
    warnings: Sequence[ScenarioMessage] = ()

    @property
    def state(self) -> Literal["passed", "failed", "errored"]:
        return "errored" if self.seconds is None else "failed" if self.findings else "passed"


def print_entry(label: str, colour: str | None, text: str = "", lines: Iterable[str] = ()) -> None:
    head = click.style(label, colour, bold=True) if has_colour(sys.stdout) else label
    write_output("".join([head, visible(text), "\n", *(f"  {visible(line)}\n" for line in lines)]))


def show_result(snapshot: Snapshot, result: Result, *, is_new: bool = False) -> None:
    label = {"passed": "new  " if is_new else "ok   ", "failed": "FAIL ", "errored": "ERROR"}[result.state]
    lines = explanation(snapshot, result)
    print_entry(label, "red" if result.findings else "green", f" {near_path(result.path)}", lines)


def explanation(snapshot: Snapshot, result: Result) -> Iterator[str]:
    if not result.findings:
        yield from (f"{place_of(snapshot, one.span)}: warning: {one.message}" for one in result.warnings)
    for span, message, statement, values in result.findings:
        yield f"{place_of(snapshot, span)}: {message}"
        if values:
            expected, actual = map(one_line, values)
            # Of two long values, the part where they differ is shown.
            same = common_prefix_length(expected, actual)
            start = same - _CONTEXT if same > _MAX_LINE - _CONTEXT else 0
            for label, text in (("expected:", expected), ("actual:  ", actual)):
                yield f"    {label} {'…' if start else ''}{shortened(text[start:], _MAX_LINE)}"
        if statement:
            yield f"    at {place_of(snapshot, statement)}: {_line(snapshot, statement)}"


def place_of(snapshot: Snapshot, span: FileSpan) -> str:
    if isinstance(file := snapshot.files.source(span.path), Unreadable):
        return near_path(span.path)
    number, before = file.line_at(span.start)
    return f"{near_path(span.path)}:{number + 1}:{len(before) + 1}"


def _line(snapshot: Snapshot, span: FileSpan) -> str:
    file = snapshot.source(span.path)
    return shortened(file.line(file.line_at(span.start)[0])[1].strip(), _MAX_LINE // 4)


def show_coverage(snapshot: Snapshot, coverage: Coverage, *, lists_gaps: bool) -> None:
    files = coverage.by_file()
    if not files:
        return
    write_output("\n")
    for path, statements in files.items() if lists_gaps else ():
        print_entry(
            visible(near_path(path)),
            None,
            f": {_coverage_counts(statements.values())}",
            _gaps(snapshot, statements),
        )
    every = [covered for statements in files.values() for covered in statements.values()]
    has_gaps = not all(covered.count and all(covered.branches.values()) for covered in every)
    hint = " --coverage lists the rest." if has_gaps and not lists_gaps else ""
    print_entry("Ran", None, f" {_coverage_counts(every)}.{hint}")


def _coverage_counts(statements: Iterable[Covered]) -> str:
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
            yield f"{place_of(snapshot, span)}: {gap}: {_line(snapshot, span)}"


def show_total(results: list[Result]) -> None:
    failed = sum(bool(result.findings) for result in results)
    print_entry(f"{len(results) - failed} passed, {failed} failed.", "red" if failed else "green")


class JUnitCase(NamedTuple):
    path: Path
    state: Literal["passed", "failed", "skipped", "errored"]
    seconds: float
    # Why it did not pass, in a sentence.
    message: str
    lines: list[str]
    properties: Sequence[tuple[str, str]] = ()


def junit_case(snapshot: Snapshot, result: Result) -> JUnitCase:
    message = result.findings[0].message if result.findings else ""
    lines = list(explanation(snapshot, result)) if result.findings else []
    return JUnitCase(result.path, result.state, result.seconds or 0, message, lines)


def write_junit(path: Path, cases: list[JUnitCase]) -> None:
    try:
        write_file(path, _junit_xml(cases))
    except OSError as error:
        raise Refusal(f"--junit: {path} cannot be written: {error.strerror}.") from error


def _junit_xml(cases: list[JUnitCase]) -> str:
    """Writes the results as JUnit XML, with a suite for each folder."""
    folders: dict[str, list[JUnitCase]] = {}
    for case in cases:
        folders.setdefault(_xml_text(near_path(case.path.parent)), []).append(case)
    root = ElementTree.Element("testsuites", _totals(cases), name="touba test")
    for folder, members in folders.items():
        suite = ElementTree.SubElement(root, "testsuite", _totals(members), name=folder)
        if skipped := sum(case.state == "skipped" for case in members):
            suite.set("skipped", str(skipped))
        suite.extend(_junit_element(case, folder) for case in members)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _junit_element(case: JUnitCase, folder: str) -> ElementTree.Element:
    names = {
        "name": _xml_text(case.path.name.removesuffix(SCENARIO_SUFFIX)),
        "classname": folder,
        "file": _xml_text(near_path(case.path)),
    }
    element = ElementTree.Element("testcase", names, time=f"{case.seconds:.3f}")
    if case.properties:
        properties = ElementTree.SubElement(element, "properties")
        for name, value in case.properties:
            ElementTree.SubElement(properties, "property", name=name, value=_xml_text(value))
    text = "\n".join(map(_xml_text, case.lines))
    if case.state != "passed":
        tag = {"failed": "failure", "errored": "error", "skipped": "skipped"}[case.state]
        ElementTree.SubElement(element, tag, message=_xml_text(case.message)).text = text
    elif text:
        ElementTree.SubElement(element, "system-out").text = text
    return element


def _totals(cases: list[JUnitCase]) -> dict[str, str]:
    states = [case.state for case in cases]
    return {
        "tests": str(len(cases)),
        "failures": str(states.count("failed")),
        "errors": str(states.count("errored")),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }


def _xml_text(text: str) -> str:
    # XML has no way to write most control characters, not even as an escape.
    return _NOT_XML.sub("\ufffd", visible(text))
