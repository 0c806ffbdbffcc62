"""`--output-format`: results for CI, as GitHub Actions workflow commands or as SARIF 2.1.0."""

from __future__ import annotations

import functools
import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, assert_never
from urllib.parse import quote

import click

from touba_core import __version__
from touba_core.base.codes import is_error
from touba_core.base.printable import visible
from touba_core.base.spans import FileSpan
from touba_core.cli.console import Refusal, indented, write_output
from touba_core.project.disk import real_path
from touba_core.project.program import Report, in_file_order
from touba_core.project.snapshot import Snapshot
from touba_core.syntax.source_file import BYTE_ORDER_MARK

OutputFormat = Literal["github", "sarif"]
Level = Literal["error", "warning", "note"]


class Location(NamedTuple):
    """A place in a file. Lines and columns count from 1, in code points, and the end is exclusive."""

    path: Path
    line: int = 1
    # None for a whole line.
    column: int | None = None
    end_line: int | None = None
    end_column: int | None = None


class Annotation(NamedTuple):
    """One result of a command. Its message is plain text, and may have several lines."""

    code: str
    level: Level
    message: str
    # GitHub's code scanning refuses a result that has none.
    location: Location | None = None
    related: Sequence[tuple[Location, str]] = ()


class LineIndex:
    """Locates offsets in a file's text as git and SARIF do: only LF ends a line, and a BOM is no column."""

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._starts = [int(text.startswith(BYTE_ORDER_MARK)), *(lf.end() for lf in re.finditer("\n", text))]

    def location(self, start: int, end: int) -> Location:
        return Location(self._path, *self._point(start), *self._point(end))

    def _point(self, offset: int) -> tuple[int, int]:
        offset = max(offset, self._starts[0])
        line = bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1] + 1


def annotations_of(snapshot: Snapshot, reports: Iterable[Report]) -> list[Annotation]:
    """Converts the diagnostics of sources, in the order of their files."""
    index_of = functools.cache(lambda path: LineIndex(path, snapshot.source(path).text))

    def location(span: FileSpan) -> Location:
        return index_of(span.path).location(span.start, span.end)

    return [
        Annotation(
            report.code,
            "error" if is_error(report.code) else "warning",
            report.sentences,
            location(report.span),
            [(location(span), message) for span, message in report.related],
        )
        for report in in_file_order(reports)
    ]


def with_output_format(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `--output-format` to a command that has `as_json`, and passes it as None for `text`."""

    @click.option(
        "--output-format",
        type=click.Choice(["text", "github", "sarif"]),
        help="Print annotations for GitHub Actions, or SARIF 2.1.0, on standard output.",
    )
    @functools.wraps(command)
    def wrapper(output_format: str | None, **others: Any) -> None:
        if output_format and others["as_json"]:
            raise click.UsageError("Give only one of --json and --output-format.")
        try:
            command(output_format=None if output_format == "text" else output_format, **others)
        except Refusal as refusal:
            # The runner reads commands on standard error too, and the message may quote a file's name.
            if output_format == "github":
                raise Refusal(*map(_without_commands, refusal.message.split("\n"))) from refusal
            raise

    return wrapper


def write_annotations(output_format: OutputFormat, annotations: Iterable[Annotation]) -> None:
    """Prints the results. With `github`, print no source text besides: it could hold commands."""
    distinct = list({one[:4]: one for one in annotations}.values())
    relative = functools.cache(_in_repository)
    match output_format:
        case "github":
            write_output("".join(_workflow_command(one, relative) for one in distinct))
        case "sarif":
            write_output(indented(_sarif_log(distinct, relative)))
        case _:
            assert_never(output_format)


def _in_repository(path: Path) -> Path:
    """Makes a path relative to its repository, or else to the job's or the working directory if it can.

    The repository around the working directory comes first, since the file's own may be a submodule.
    """
    here, path = real_path(Path()), real_path(path)
    workspace = os.environ.get("GITHUB_WORKSPACE")
    roots = [_work_tree(here), _work_tree(path), real_path(Path(workspace)) if workspace else None, here]
    return next((path.relative_to(root) for root in roots if root and path.is_relative_to(root)), path)


def _work_tree(place: Path) -> Path | None:
    return next((folder for folder in (place, *place.parents) if os.path.exists(folder / ".git")), None)


def _printable(message: str) -> str:
    return "\n".join(map(visible, message.split("\n")))


# GitHub Actions

_DATA_ESCAPES = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_DATA = str.maketrans(_DATA_ESCAPES)
_IN_PROPERTY = str.maketrans(_DATA_ESCAPES | {":": "%3A", ",": "%2C"})


def _workflow_command(annotation: Annotation, relative: Callable[[Path], Path]) -> str:
    def placed(at: Location | None, message: str) -> str:
        return f"{visible(relative(at.path).as_posix())}:{at.line}: {message}" if at else message

    properties: dict[str, object] = {}
    if at := annotation.location:
        properties = {"file": relative(at.path).as_posix(), "line": at.line, "endLine": at.end_line}
        # The runner takes columns only within one line.
        if at.end_line == at.line:
            properties |= {"col": at.column, "endColumn": at.end_column}
    properties["title"] = annotation.code
    listed = ",".join(
        f"{key}={_printable(str(value)).translate(_IN_PROPERTY)}"
        for key, value in properties.items()
        if value
    )
    # The job's log shows only the message, so that names the place too.
    lines = [placed(at, annotation.message), *(placed(*related) for related in annotation.related)]
    data = _printable("\n".join(lines)).translate(_IN_DATA)
    return f"::{'notice' if annotation.level == 'note' else annotation.level} {listed}::{data}\n"


def _without_commands(line: str) -> str:
    """Breaks up both forms of a command: `::name::` at the start of a line, and `##[name]` anywhere."""
    return re.sub(r"^(\s*):(?=:)", r"\1: ", line).replace("##[", "## [")


# SARIF

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def _sarif_log(annotations: Sequence[Annotation], relative: Callable[[Path], Path]) -> dict[str, object]:
    rules = {code: index for index, code in enumerate(sorted({one.code for one in annotations}))}
    driver = {"name": "touba", "version": __version__, "rules": list(map(_sarif_rule, rules))}
    results = [_sarif_result(one, rules[one.code], relative) for one in annotations]
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _sarif_rule(code: str) -> dict[str, object]:
    return {"id": code, "shortDescription": {"text": re.sub("(?<=[a-z])(?=[A-Z])", " ", code).capitalize()}}


def _sarif_result(annotation: Annotation, rule: int, relative: Callable[[Path], Path]) -> dict[str, object]:
    result: dict[str, object] = {
        "ruleId": annotation.code,
        "ruleIndex": rule,
        "level": annotation.level,
        "message": _sarif_message(annotation.message),
    }
    if annotation.location:
        result["locations"] = [_sarif_location(annotation.location, relative)]
    if annotation.related:
        result["relatedLocations"] = [
            {"id": index, **_sarif_location(at, relative), "message": _sarif_message(message)}
            for index, (at, message) in enumerate(annotation.related)
        ]
    return result


def _sarif_message(message: str) -> dict[str, str]:
    """Escapes what SARIF reads as a placeholder, `{0}`, or as a link, `[text](target)`."""
    text = _printable(message).replace("{", "{{").replace("}", "}}")
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", text) if "](" in text else text}


def _sarif_location(at: Location, relative: Callable[[Path], Path]) -> dict[str, object]:
    path = relative(at.path)
    artifact = (
        {"uri": path.as_uri()}
        if path.is_absolute()
        else {"uri": quote(os.fsencode(path.as_posix())), "uriBaseId": "%SRCROOT%"}
    )
    bounds = zip(("startLine", "startColumn", "endLine", "endColumn"), at[1:], strict=True)
    region = {key: value for key, value in bounds if value}
    return {"physicalLocation": {"artifactLocation": artifact, "region": region}}
