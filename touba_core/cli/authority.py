"""`touba authority`: reports what programs can reach, or what has changed since a git ref."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import click

from touba_core.authority.analysis import Analysis
from touba_core.authority.findings import quoted
from touba_core.base.printable import visible
from touba_core.base.refs import module_of, ref_kind
from touba_core.cli.console import Refusal, has_colour, near_path, one_line, write_output
from touba_core.cli.inputs import entries_in, with_snapshot
from touba_core.cli.run.flags import LIMIT_FLAGS, option_of, options_from
from touba_core.compiler.linker import compile_program
from touba_core.manifest.model import Manifest
from touba_core.project.disk import is_json
from touba_core.project.git import GitError
from touba_core.project.host_files import host_root
from touba_core.project.program import Program, Report
from touba_core.project.snapshot import Snapshot, UnreadableError
from touba_core.review import reports, wording
from touba_core.review.analyses import located_findings
from touba_core.review.comparison import Comparison, compare
from touba_core.review.places import SourcePlace
from touba_core.review.reports import Row, RowBuilder
from touba_core.runner.errors import CannotRunError, InputError
from touba_core.runner.files import as_model, read_json
from touba_core.runner.programs import readable_program
from touba_core.runner.runs import Options
from touba_core.runner.setup import find_setup
from touba_core.runner.types import AdmissionError

_LIMITS = [option_of(flag) for flag in LIMIT_FLAGS]
_COLOURS = {"open": "yellow", "guarded": "green", "approval": "green"}


@dataclass
class _Analysed:
    """One of the programs that the command was given, with its analysis."""

    program: Program
    analysis: Analysis
    manifest: Path | None
    # The imported modules that are reported as programs of their own.
    reported_elsewhere: set[str]

    @cached_property
    def entries(self) -> dict[str, Path]:
        """The refs to report, each with the file that declares it."""
        own = (ref for ref in self.analysis.starts if module_of(ref) not in self.reported_elsewhere)
        return {ref: self.program.modules[module_of(ref)].path for ref in own}

    @cached_property
    def rows(self) -> RowBuilder:
        return RowBuilder(self.analysis, self.program)


@click.command("authority")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="PATH...")
@click.option(
    "--manifest",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Count this manifest's approvals and limits. With --against, the default is the project's.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON: {assumes, entries}.")
@click.option("--against", metavar="GIT_REF", help="Print the changes since this ref, as Markdown.")
@with_snapshot
def authority(
    snapshot: Snapshot,
    paths: tuple[Path, ...],
    manifest: Path | None,
    as_json: bool,
    against: str | None,
    **limits: Any,
) -> None:
    """Show what each entry can reach, behind which approvals, and at what worst-case cost.

    Each PATH is a source file or a folder of sources. The limit flags are those of `run`.

    The exit code is 1 if a program has errors, or if authority has widened since --against.
    """
    # Nearly every object lives to the end, and collecting garbage would take a quarter of the time.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    try:
        flags = {
            one.opts[0]: limits[one.name] for one in _LIMITS if one.name and limits[one.name] is not None
        }
        options = Options(**options_from(flags, {}))
        programs = _analyse(snapshot, paths, manifest, options, finds_manifest=against is not None)
        compared = (
            None
            if against is None
            else compare(snapshot, against, paths, entries_in(paths), manifest, options)
        )
    except (AdmissionError, CannotRunError, GitError, UnreadableError) as error:
        raise Refusal(str(error)) from error
    _warn(snapshot, programs)
    if as_json:
        write_output(_json(programs, options, compared))
    elif compared:
        write_output(compared.markdown(lambda place: quoted(f"{near_path(place.path)}:{place.line}")))
    else:
        write_output(_text(programs))
    raise SystemExit(1 if compared and compared.has_widened else 0)


authority.params += _LIMITS


def _warn(snapshot: Snapshot, programs: list[_Analysed]) -> None:
    warnings = [
        finding.report()
        for one in programs
        for finding in located_findings(one.analysis, one.program)
        if str(finding.place.owner) in one.entries
    ]
    if warnings:
        _show_diagnostics(snapshot, warnings)


def _show_diagnostics(snapshot: Snapshot, found: list[Report]) -> None:
    # Imported here because most programs should not pay for loading rich.
    from touba_core.cli import diagnostics

    diagnostics.show(snapshot, found)


def _entries(programs: list[_Analysed]) -> list[dict[str, Any]]:
    """Lists the entries as JSON. One that several programs import appears once, with its highest bounds."""
    found: dict[tuple[str, Path], dict[str, Any]] = {}
    for one in programs:
        for ref, path in one.entries.items():
            entry = reports.entry_json(one.analysis, ref)
            worst = found.setdefault((ref, path), entry)["worst_case"]
            for name, most in entry["worst_case"].items():
                worst[name] = None if None in (most, worst[name]) else max(most, worst[name])
    return list(found.values())


def _json(programs: list[_Analysed], options: Options, compared: Comparison | None) -> str:
    report = {"assumes": reports.assumptions_json(options), "entries": _entries(programs)}
    return one_line(report | compared.as_json() if compared else report) + "\n"


def _analyse(
    snapshot: Snapshot,
    paths: Sequence[Path],
    manifest: Path | None,
    options: Options,
    *,
    finds_manifest: bool,
) -> list[_Analysed]:
    """Compiles and analyses the programs under these paths. Exits with 1 if one has errors."""
    files = entries_in(paths)
    if json_file := next(filter(is_json, files), None):
        raise InputError(f"{json_file} is JSON. Name the `.tb` source instead, which the report refers to.")
    programs = [readable_program(snapshot, file) for file in files]
    if errors := [error for program in programs for error in program.errors]:
        _show_diagnostics(snapshot, errors)
        raise SystemExit(1)
    read = cache(lambda path: as_model(Manifest, read_json(path), path))
    project_manifest = cache(lambda root: find_setup(snapshot, root).manifest)
    asked_for, found = set(files), []
    for file, program in zip(files, programs, strict=True):
        root = host_root(snapshot, file)
        path = manifest or (project_manifest(root) if finds_manifest else None)
        analysis = Analysis(compile_program(program), read(path) if path else None, options)
        others = {name for name, module in program.modules.items() if module.path in asked_for}
        found.append(_Analysed(program, analysis, path, others - {program.entry.name}))
    return found


def _text(programs: list[_Analysed]) -> str:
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

    # A function can reach nothing, and a tool only itself.
    entries = (
        one.rows.entry(ref)
        for one in programs
        for ref in one.entries
        if ref_kind(ref) not in ("function", "tool")
    )
    blocks = list(dict.fromkeys("\n".join(lines(entry, 0)) for entry in entries)) or [
        "There is no trigger, strategy, skill or agent."
    ]
    notes = [wording.assumptions(programs[0].analysis)]
    if programs[0].manifest is None:
        notes.append("Without --manifest, the manifest's approvals and limits are not counted.")
    return "\n\n".join([*blocks, "\n".join(notes)]) + "\n"
