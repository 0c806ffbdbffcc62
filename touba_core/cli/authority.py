"""`touba authority`: reports what programs can reach, or what has changed since a git ref."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import click

from touba_core.authority.findings import quoted
from touba_core.base.printable import visible
from touba_core.base.refs import ref_kind
from touba_core.cli.annotations import (
    Annotation,
    Level,
    Location,
    OutputFormat,
    annotations_of,
    with_output_format,
    write_annotations,
)
from touba_core.cli.console import Refusal, has_colour, near_path, one_line, write_output
from touba_core.cli.inputs import entries_in, with_snapshot
from touba_core.cli.run.flags import LIMIT_FLAGS, option_of, options_from
from touba_core.manifest.model import Manifest
from touba_core.project.disk import is_json, real_path
from touba_core.project.git import GitError
from touba_core.project.host_files import host_root, project_around
from touba_core.project.program import Program, Report
from touba_core.project.snapshot import Snapshot, UnreadableError
from touba_core.review import reports, wording
from touba_core.review.comparison import Change, Comparison, compare
from touba_core.review.places import SourcePlace
from touba_core.review.reports import Row, RowBuilder
from touba_core.review.settings import assumed_limits, find_settings, load_settings, with_raised_limits
from touba_core.review.shared_analysis import AnalysedEntry, analyse_together
from touba_core.runner.errors import CannotRunError, InputError
from touba_core.runner.files import as_model, read_json
from touba_core.runner.programs import readable_program
from touba_core.runner.runs import Options
from touba_core.runner.setup import find_setup
from touba_core.runner.types import AdmissionError

_LIMITS = [option_of(flag) for flag in LIMIT_FLAGS]
_COLOURS = {"open": "yellow", "guarded": "green", "approval": "green"}


@click.command("authority")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
@click.option(
    "--manifest",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Count this manifest's approvals and limits. With --against, the default is the project's.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON: {assumes, entries}.")
@click.option("--against", metavar="GIT_REF", help="Print the changes since this ref, as Markdown.")
@with_output_format
@with_snapshot
def authority(
    snapshot: Snapshot,
    paths: tuple[Path, ...],
    manifest: Path | None,
    as_json: bool,
    against: str | None,
    output_format: OutputFormat | None,
    **limits: Any,
) -> None:
    """Show what each entry can reach, behind which approvals, and at what worst-case cost.

    Each PATH is a source file or a folder of sources. The default is the project around the working
    directory. The limit flags are those of `run`.

    The exit code is 1 if a program has errors, or if authority has widened since --against.
    """
    if output_format and against is None:
        raise click.UsageError(f"--output-format {output_format} needs --against.")
    # Nearly every object lives to the end, and collecting garbage would take a quarter of the time.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    try:
        flags = {
            one.opts[0]: limits[one.name] for one in _LIMITS if one.name and limits[one.name] is not None
        }
        options = Options(**options_from(flags, {}))
        paths = paths or (project_around(snapshot, real_path(Path())),)
        files = entries_in(paths)
        _exit_on_errors(snapshot, files, output_format)
        given = _read_manifest(manifest) if manifest else None
        compared = None
        if against is not None:
            with _collecting_new_garbage():
                compared = compare(snapshot, against, paths, files, manifest, options)
        if compared and output_format:
            write_annotations(output_format, _annotations(compared))
            raise SystemExit(1 if compared.has_widened else 0)
        options = _under_settings(snapshot, files, options, must_be_valid=against is None)
        entries, warnings, analyses = analyse_together(
            _programs(snapshot, files, given, finds_manifest=against is not None), options
        )
    except (AdmissionError, CannotRunError, GitError, UnreadableError) as error:
        raise Refusal(str(error)) from error
    if warnings:
        _show_diagnostics(snapshot, [warning.report() for warning in warnings])
    if as_json:
        _write_json(entries, options, compared)
    elif compared:
        write_output(compared.markdown(lambda place: quoted(f"{near_path(place.path)}:{place.line}")))
    else:
        write_output(_text(entries, wording.assumptions(analyses[0]), has_manifest=manifest is not None))
    raise SystemExit(1 if compared and compared.has_widened else 0)


authority.params += _LIMITS


@contextmanager
def _collecting_new_garbage() -> Iterator[None]:
    """Runs the collector, which alone frees the solver's encodings. It skips the sources checked so far."""
    gc.freeze()
    gc.enable()
    try:
        yield
    finally:
        gc.disable()
        gc.unfreeze()


def _exit_on_errors(snapshot: Snapshot, files: Sequence[Path], output_format: OutputFormat | None) -> None:
    if json_file := next(filter(is_json, files), None):
        raise InputError(f"{json_file} is JSON. Name the `.tb` source instead, which the report refers to.")
    # Programs that share a module share its errors.
    errors: dict[object, Report] = {}
    for file in files:
        errors |= {error[:3]: error for error in readable_program(snapshot, file).errors}
        snapshot.release(file)
    if not errors:
        return
    if output_format:
        write_annotations(output_format, annotations_of(snapshot, errors.values()))
    else:
        _show_diagnostics(snapshot, list(errors.values()))
    raise SystemExit(1)


def _show_diagnostics(snapshot: Snapshot, found: list[Report]) -> None:
    # Imported here because most programs should not pay for loading rich.
    from touba_core.cli import diagnostics

    diagnostics.show(snapshot, found)


def _under_settings(
    snapshot: Snapshot, files: Sequence[Path], options: Options, *, must_be_valid: bool
) -> Options:
    """Raises the limits that no flag gives to the highest in the settings of the sources' projects."""
    roots = dict.fromkeys(host_root(snapshot, file) for file in files)
    # The comparison reports a file that cannot be used.
    for root in roots if must_be_valid else ():
        if path := find_settings(snapshot, root):
            load_settings(snapshot, path)
    return with_raised_limits((one for root in roots for one in assumed_limits(snapshot, root)), options)


def _read_manifest(path: Path) -> Manifest:
    return as_model(Manifest, read_json(path), path)


def _programs(
    snapshot: Snapshot, files: Sequence[Path], given: Manifest | None, *, finds_manifest: bool
) -> Iterator[tuple[Program, Manifest | None]]:
    @cache
    def of_project(root: Path) -> Manifest | None:
        try:
            path = find_setup(snapshot, root).manifest
            return _read_manifest(path) if path else None
        except (AdmissionError, CannotRunError):
            # The comparison reports a project's file that cannot be read.
            return None

    for file in files:
        yield (
            snapshot.program(file),
            given or (of_project(host_root(snapshot, file)) if finds_manifest else None),
        )
        snapshot.release(file)


def _annotations(compared: Comparison) -> Iterator[Annotation]:
    def explanation(rows: Sequence[Row], depth: int) -> Iterator[str]:
        for row in rows:
            where = row.place and f"{near_path(row.place.path)}:{row.place.line}"
            yield "  " * depth + "  ".join(filter(None, [where, row.text, row.note]))
            yield from explanation(row.rows, depth + 1)

    def of_change(change: Change) -> Annotation:
        finding, row = change.finding, change.row
        message = "\n".join([row.text, *explanation(row.rows, 1)])
        level: Level = "error" if finding.is_gain else "note"
        return Annotation(finding.code, level, message, Location(change.path, change.line))

    yield from map(of_change, compared.changes)


def _write_json(entries: list[AnalysedEntry], options: Options, compared: Comparison | None) -> None:
    """Writes one entry at a time, since together their routes can take far more memory than the programs."""
    # One that several programs import appears once, with its highest bounds.
    versions: dict[tuple[str, Path], list[AnalysedEntry]] = {}
    for one in entries:
        versions.setdefault((one.ref, one.path), []).append(one)
    write_output(f'{{"assumes": {one_line(reports.assumptions_json(options))}, "entries": [')
    for index, (first, *others) in enumerate(versions.values()):
        entry = reports.entry_json(first.analysis, first.ref)
        worst = entry["worst_case"]
        for other in others:
            for name, (most, _) in other.analysis.worst_case(other.ref).items():
                worst[name] = None if most is None or worst[name] is None else max(most, worst[name])
        write_output(f"{', ' if index else ''}{one_line(entry)}")
    rest = compared.as_json() if compared else {}
    write_output(
        "]" + "".join(f", {one_line(key)}: {one_line(value)}" for key, value in rest.items()) + "}\n"
    )


def _text(entries: list[AnalysedEntry], assumptions: str, *, has_manifest: bool) -> str:
    is_coloured = has_colour(sys.stdout)
    shown_path = cache(lambda path: visible(near_path(path)))

    # Routes share most of their steps.
    @cache
    def line(text: str, note: str, tone: str, place: SourcePlace | None, depth: int) -> str:
        text, note = text.replace("`", ""), note.replace("`", "")
        where = f"{shown_path(place.path)}:{place.line}" if place else ""
        if is_coloured:
            text = click.style(text, _COLOURS.get(tone), bold=depth == 0 or tone == "open")
            note, where = (part and click.style(part, dim=True) for part in (note, where))
        parts = (where, text, note) if depth > 1 else (text, note, where)
        return "  " * depth + "  ".join(filter(None, parts))

    def lines(row: Row, depth: int) -> Iterator[str]:
        yield line(row.text, row.note, row.tone, row.place, depth)
        for inner in row.rows:
            yield from lines(inner, depth + 1)

    builder = cache(RowBuilder)
    # A function can reach nothing, and a tool only itself.
    rows = (
        builder(one.analysis, one.sources).entry(one.ref)
        for one in entries
        if ref_kind(one.ref) not in ("function", "tool")
    )
    blocks = list(dict.fromkeys("\n".join(lines(row, 0)) for row in rows)) or [
        "There is no trigger, strategy, skill or agent."
    ]
    notes = [assumptions]
    if not has_manifest:
        notes.append("Without --manifest, the manifest's approvals and limits are not counted.")
    return "\n\n".join([*blocks, "\n".join(notes)]) + "\n"
