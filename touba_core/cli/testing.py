"""`touba test`: finding and playing scenarios, its report and JUnit file, `--generate` and `--save-run`."""

from __future__ import annotations

import asyncio
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

import click

from touba_core.base.diagnostic import shortened
from touba_core.base.printable import visible
from touba_core.base.sequences import common_prefix_length
from touba_core.base.spans import FileSpan
from touba_core.cli.console import Refusal, has_colour, is_terminal, near_path, note, say, write_output
from touba_core.cli.inputs import with_snapshot
from touba_core.cli.out_files import check_writable, write_file
from touba_core.manifest.file_kinds import SCENARIO_SUFFIX
from touba_core.project.discovery import files_under
from touba_core.project.disk import MAX_FOLDERS, Unreadable, real_path
from touba_core.project.host_files import host_root, project_around
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.runner.errors import CannotRunError, InputError
from touba_core.runner.json_files import HostFile, program_of
from touba_core.runner.run_lookup import run_named
from touba_core.runner.scenarios import (
    ScenarioMessage,
    check_target,
    files_for,
    past_run,
    prepare_scenario,
    staleness,
    statements_of,
    write_scenario,
)
from touba_core.runner.types import AdmissionError, Cancellation
from touba_core.scenarios.json_layout import one_line
from touba_core.scenarios.judging import judge
from touba_core.scenarios.past_run import WARNING
from touba_core.scenarios.playing import DEFAULT_SECONDS
from touba_core.scenarios.recording import CannotSaveError, scenario_of
from touba_core.scenarios.verdicts import Coverage, Covered

_MAX_LINE = 400
_CONTEXT = 40
_NOT_XML = re.compile("[\ufffe\uffff]")
_A_DAY = 86_400
# Matches the version key only in the root object.
_VERSION_FIRST = re.compile(r'\ufeff?\s*\{[^{]*"scenario_version"\s*:\s*"touba-')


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


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--coverage", "lists_gaps", is_flag=True, help="List the statements and branches that did not run."
)
@click.option(
    "--junit",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the results here, as JUnit XML.",
)
@click.option(
    "--timeout",
    type=click.IntRange(1, _A_DAY),
    default=DEFAULT_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="Fail a scenario that runs for longer.",
)
@click.option(
    "--generate",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write new scenarios here, for the branches that none covers. A PATH may then be a source too.",
)
@click.option(
    "--save-run",
    "run_id",
    metavar="RUN_ID",
    help="Run nothing, and save this run or rehearsal as the new scenario PATH. `last` is the latest.",
)
@click.option("--yes", is_flag=True, help="With --save-run, save the run's values without asking.")
@with_snapshot
def test(
    snapshot: Snapshot,
    paths: tuple[Path, ...],
    lists_gaps: bool,
    junit: Path | None,
    timeout: int,
    folder: Path | None,
    run_id: str | None,
    yes: bool,
) -> None:
    """Run *.scenario.json files, or those under a folder.

    The default PATH is the project around the working directory. No handler, model or secret is used. Exits
    0 if all pass, 1 if one fails, and 2 on bad usage or if there is no scenario.
    """
    if run_id is not None:
        if len(paths) != 1 or lists_gaps or junit or folder:
            raise click.UsageError(
                "--save-run takes one PATH, and none of --coverage, --junit and --generate."
            )
        save_run(snapshot, run_id, paths[0], is_confirmed=yes)
        return
    if yes:
        raise click.UsageError("--yes goes with --save-run.")
    paths = paths or (Path(near_path(project_around(snapshot, real_path(Path())))),)
    scenarios = _scenarios_to_extend(snapshot, paths, folder) if folder else _scenarios_in(snapshot, paths)
    try:
        if junit:
            check_writable(junit, "--junit")
    except InputError as error:
        raise Refusal(str(error)) from error
    coverage, results = Coverage(), []
    for path in scenarios:
        results.append(_play(snapshot, path, timeout, coverage))
        show_result(snapshot, results[-1])
    is_generated = folder is None or _generate(snapshot, paths, folder, timeout, coverage, results)
    show_coverage(snapshot, coverage, lists_gaps=lists_gaps)
    if results or is_generated:
        show_total(results)
    try:
        if junit:
            write_file(junit, junit_xml(snapshot, results))
    except OSError as error:
        raise Refusal(f"--junit: {junit} cannot be written: {error.strerror}.") from error
    raise SystemExit(int(not is_generated or any(result.findings for result in results)))


def _scenarios_in(snapshot: Snapshot, paths: Iterable[Path], *, may_be_none: bool = False) -> list[Path]:
    found: list[Path] = []
    for path in paths:
        if os.path.isdir(path):
            files, is_complete = snapshot.files.disk.walk(real_path(path), ".json")
            files = [*files, *snapshot.files.disk.walk(real_path(path), ".JSON")[0]]
            below = [file for file in files if _is_meant_as_scenario(snapshot, file)]
            if not is_complete:
                raise Refusal(f"{path}: it has over {MAX_FOLDERS:,} folders. Name those with scenarios.")
            if not (below or may_be_none):
                raise Refusal(f"{path}: this folder holds no `*{SCENARIO_SUFFIX}` file")
            found += sorted(below)
        elif not os.path.exists(path):
            raise Refusal(f"{path}: no such file or directory")
        elif not path.name.endswith(SCENARIO_SUFFIX):
            raise Refusal(f"{path}: the name of a scenario ends in `{SCENARIO_SUFFIX}`")
        else:
            found.append(real_path(path))
    return list(dict.fromkeys(found))


def _is_meant_as_scenario(snapshot: Snapshot, path: Path) -> bool:
    # One with a wrong name is found too, so that it fails and is not skipped in silence.
    if path.name.endswith(SCENARIO_SUFFIX):
        return True
    text = snapshot.files.text(path)
    return isinstance(text, str) and bool(_VERSION_FIRST.match(text))


def _play(snapshot: Snapshot, path: Path, seconds: int, coverage: Coverage) -> Result:
    if not path.name.endswith(SCENARIO_SUFFIX):
        return Result(
            path, [ScenarioMessage(FileSpan(path, 0, 0), f"Its name must end in `{SCENARIO_SUFFIX}`.")]
        )
    if isinstance(source := snapshot.files.source(path), Unreadable):
        return Result(
            path, [ScenarioMessage(FileSpan(path, 0, 0), f"The file cannot be read: {source.reason}.")]
        )
    return _play_text(snapshot, path, source.text, seconds, coverage)


def _play_text(snapshot: Snapshot, path: Path, text: str, seconds: int, coverage: Coverage) -> Result:
    case = prepare_scenario(snapshot, HostFile(path, "scenario", text))
    if isinstance(case, list):
        return Result(path, case)
    verdict = asyncio.run(judge(case.stage(seconds), case.scenario))
    coverage.add(statements_of(case.program), verdict)
    return Result(path, case.findings(verdict), verdict.seconds, case.warnings)


def _is_source(path: Path) -> bool:
    return path.suffix == ".tb" and os.path.isfile(path)


def _scenarios_to_extend(snapshot: Snapshot, paths: Sequence[Path], folder: Path) -> list[Path]:
    """Lists the scenarios that count for `--generate`. A source stands for those of its program."""
    others = [path for path in paths if not _is_source(path)]
    found = _scenarios_in(snapshot, [*others, *filter(os.path.isdir, [folder])], may_be_none=True)
    for source in map(real_path, filter(_is_source, paths)):
        around = _scenarios_in(snapshot, [host_root(snapshot, source)], may_be_none=True)
        for path in around:
            if (program := _program_of(snapshot, path)) and any(
                module.path == source for module in program.modules.values()
            ):
                found.append(path)
    return list(dict.fromkeys(found))


def _program_of(snapshot: Snapshot, scenario: Path) -> Program | None:
    text = snapshot.files.text(scenario)
    return program_of(snapshot, HostFile(scenario, "scenario", text)) if isinstance(text, str) else None


def _sources_to_cover(snapshot: Snapshot, path: Path) -> list[Path]:
    """Lists the sources that a PATH means: itself, those under it, its scenarios' or its project's."""
    if _is_source(path):
        return [real_path(path)]
    if os.path.isdir(path) and (below := files_under(snapshot, [real_path(path)]).paths):
        return below
    programs = (_program_of(snapshot, one) for one in _scenarios_in(snapshot, [path], may_be_none=True))
    if named := [program.entry.path for program in programs if program]:
        return named
    if not os.path.isdir(path):
        return []
    return files_under(snapshot, [project_around(snapshot, real_path(path))]).paths


def _generate(
    snapshot: Snapshot,
    paths: Sequence[Path],
    folder: Path,
    seconds: int,
    coverage: Coverage,
    results: list[Result],
) -> bool:
    """Writes and plays new scenarios, and lists what is left. False if a program or manifest is invalid."""
    # Imported here because playing scenarios needs neither the entries nor the authority analysis.
    from touba_core.review.entries import ProjectEntries
    from touba_core.runner.scenario_generation import Generation, solve, starts_in

    projects: dict[Path, list[Path]] = {}
    for source in dict.fromkeys(source for path in paths for source in _sources_to_cover(snapshot, path)):
        projects.setdefault(host_root(snapshot, source), []).append(source)
    try:
        starts = [
            start
            for root, files in projects.items()
            for start in starts_in(ProjectEntries(snapshot, root, files), files)
        ]
        generation = Generation(snapshot, starts, coverage)
    except CannotRunError as error:
        say(("error", "bad"), f": No scenario was generated. {error}")
        return False
    if not starts:
        where = ", ".join(map(str, paths))
        raise Refusal(f"{where}: no entry runs a source here, so there is nothing to generate scenarios for")
    covers, before = list(map(solve, generation.requests)), len(results)
    try:
        for path, text in generation.write(covers, real_path(folder)):
            results.append(_play_text(snapshot, path, text, seconds, coverage))
            show_result(snapshot, results[-1], is_new=True)
    except CannotRunError as error:
        raise Refusal(f"--generate: {error}") from error
    gaps, count = sorted([*generation.gaps(covers), *generation.never_called()]), len(results) - before
    write_output("\n" if results else "")
    _print("Wrote", None, f" {count or 'no'} new scenario{'s' if count > 1 else ''}.")
    for title, is_undecided in (("Cannot be taken", False), ("Undecided", True)):
        if chosen := [gap for gap in gaps if gap.is_undecided == is_undecided]:
            _print(title, "yellow", ":", (f"{_place(snapshot, gap.span)}: {gap.message}" for gap in chosen))
    return True


def save_run(snapshot: Snapshot, run_id: str, path: Path, *, is_confirmed: bool) -> None:
    target = real_path(path.parent) / path.name
    try:
        check_target(target)
        # The project that is to hold the scenario is looked at first, and then those around the shell.
        find = partial(run_named, run_id, project_option="the folder of the scenario")
        if not (found := find(here=target.parent) or find()):
            which = "no run" if run_id == "last" else f"no run `{run_id}`"
            raise Refusal(
                f"There is {which} here. A run that called no tool or model and asked nobody has no journal."
            )
        store, run_id = found
        run = past_run(store, run_id)
        files, manifest = files_for(snapshot, run, target)
        if listed := store.find(run_id):
            say(f"{run_id}: {listed.entry_ref}, started {listed.started_at}")
        _warn(is_confirmed=is_confirmed)
        saved = asyncio.run(scenario_of(run, files, manifest, Cancellation()))
        write_scenario(target, saved.scenario)
    except (CannotRunError, CannotSaveError, AdmissionError) as error:
        raise Refusal(str(error)) from error
    say(("Saved", "good"), f" {near_path(target)}.")
    for text in (*saved.notes, *staleness(snapshot, run)):
        note("note", text)


def _warn(*, is_confirmed: bool) -> None:
    say(("warning", "warning"), f": {WARNING}")
    if not (is_confirmed or is_terminal(sys.stdin)):
        raise Refusal("Nothing was saved. Pass --yes to save these values.")
    if not is_confirmed:
        click.confirm("Save it?", abort=True, err=True)


def _print(label: str, colour: str | None, text: str = "", lines: Iterable[str] = ()) -> None:
    head = click.style(label, colour, bold=True) if has_colour(sys.stdout) else label
    write_output("".join([head, visible(text), "\n", *(f"  {visible(line)}\n" for line in lines)]))


def show_result(snapshot: Snapshot, result: Result, *, is_new: bool = False) -> None:
    label = {"passed": "new  " if is_new else "ok   ", "failed": "FAIL ", "errored": "ERROR"}[result.state]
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
            same = common_prefix_length(expected, actual)
            start = same - _CONTEXT if same > _MAX_LINE - _CONTEXT else 0
            for label, text in (("expected:", expected), ("actual:  ", actual)):
                yield f"    {label} {'…' if start else ''}{shortened(text[start:], _MAX_LINE)}"
        if statement:
            yield f"    at {_place(snapshot, statement)}: {_line(snapshot, statement)}"


def _place(snapshot: Snapshot, span: FileSpan) -> str:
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
        _print(
            visible(near_path(path)),
            None,
            f": {_coverage_counts(statements.values())}",
            _gaps(snapshot, statements),
        )
    every = [covered for statements in files.values() for covered in statements.values()]
    has_gaps = not all(covered.count and all(covered.branches.values()) for covered in every)
    hint = " --coverage lists the rest." if has_gaps and not lists_gaps else ""
    _print("Ran", None, f" {_coverage_counts(every)}.{hint}")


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
            yield f"{_place(snapshot, span)}: {gap}: {_line(snapshot, span)}"


def show_total(results: list[Result]) -> None:
    failed = sum(bool(result.findings) for result in results)
    _print(f"{len(results) - failed} passed, {failed} failed.", "red" if failed else "green")


def junit_xml(snapshot: Snapshot, results: list[Result]) -> str:
    """Writes the results as JUnit XML, with a suite for each folder."""
    folders: dict[str, list[Result]] = {}
    for result in results:
        folders.setdefault(_xml_text(near_path(result.path.parent)), []).append(result)
    root = ElementTree.Element("testsuites", _totals(results), name="touba test")
    for folder, members in folders.items():
        suite = ElementTree.SubElement(root, "testsuite", _totals(members), name=folder)
        for result in members:
            names = {
                "name": _xml_text(result.path.name.removesuffix(SCENARIO_SUFFIX)),
                "classname": folder,
                "file": _xml_text(near_path(result.path)),
            }
            case = ElementTree.SubElement(suite, "testcase", names, time=f"{result.seconds or 0:.3f}")
            if result.findings:
                tag = "error" if result.state == "errored" else "failure"
                fault = ElementTree.SubElement(case, tag, message=_xml_text(result.findings[0].message))
                fault.text = "\n".join(map(_xml_text, explanation(snapshot, result)))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _totals(results: list[Result]) -> dict[str, str]:
    states = [result.state for result in results]
    return {
        "tests": str(len(results)),
        "failures": str(states.count("failed")),
        "errors": str(states.count("errored")),
        "time": f"{sum(result.seconds or 0 for result in results):.3f}",
    }


def _xml_text(text: str) -> str:
    # XML has no way to write most control characters, not even as an escape.
    return _NOT_XML.sub("\ufffd", visible(text))
