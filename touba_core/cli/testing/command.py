"""`touba test`: finding and playing scenarios, its flags, `--generate` and `--save-run`."""

from __future__ import annotations

import asyncio
import os
import re
import sys
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path

import click

from touba_core.base.spans import FileSpan
from touba_core.base.terminal import is_terminal
from touba_core.cli.console import Refusal, near_path, note, say, write_output
from touba_core.cli.inputs import with_snapshot
from touba_core.cli.out_files import check_writable
from touba_core.cli.testing.report import (
    Result,
    junit_case,
    place_of,
    print_entry,
    show_coverage,
    show_result,
    show_total,
    write_junit,
)
from touba_core.manifest.file_kinds import SCENARIO_SUFFIX
from touba_core.project.discovery import files_under
from touba_core.project.disk import MAX_FOLDERS, Unreadable, real_path
from touba_core.project.host_files import host_root, project_around
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.runner.errors import CannotRunError, InputError
from touba_core.runner.json_files import HostFile, program_of
from touba_core.runner.run_lookup import run_named
from touba_core.runner.scenarios.preparation import (
    PreparedScenario,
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
from touba_core.scenarios.judging import judge
from touba_core.scenarios.past_run import WARNING
from touba_core.scenarios.playing import DEFAULT_LIVE_JOBS, DEFAULT_LIVE_SECONDS, DEFAULT_SECONDS
from touba_core.scenarios.recording import CannotSaveError, scenario_of
from touba_core.scenarios.verdicts import Coverage

_A_DAY = 86_400
_MAX_REPEAT, _MAX_JOBS = 1000, 64
_RATE = re.compile(r"([0-9]{1,3}(?:\.[0-9]{1,9})?|\.[0-9]{1,9})(%?)")
# Matches the version key only in the root object.
_VERSION_FIRST = re.compile(r'\ufeff?\s*\{[^{]*"scenario_version"\s*:\s*"touba-')


def _pass_rate(_context: click.Context, _option: click.Parameter, text: str | None) -> Fraction | None:
    if text is None:
        return None
    if (found := _RATE.fullmatch(text)) and (rate := Fraction(found[1]) / (100 if found[2] else 1)) <= 1:
        return rate
    raise click.BadParameter("Write a share from 0 to 1, such as 0.8, or a percentage, such as 80%.")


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
    metavar="SECONDS",
    help=f"Fail a scenario that runs for longer. By default, {DEFAULT_SECONDS}, or "
    f"{DEFAULT_LIVE_SECONDS} for each attempt with a live model.",
)
@click.option(
    "--model",
    metavar="PROVIDER:NAME",
    help="Let this live model decide for each agent that has none of its own in `agent_models`. The scenario "
    "still plays the tools and people.",
)
@click.option(
    "--all-agents",
    "is_for_all",
    is_flag=True,
    help="Let --model decide for the agents in `agent_models` too, as it does in `touba run`.",
)
@click.option(
    "--live",
    "is_live",
    is_flag=True,
    help="Like --model, with the models or the provider of the project's settings, or $TOUBA_MODEL.",
)
@click.option(
    "--repeat",
    type=click.IntRange(1, _MAX_REPEAT),
    metavar="N",
    help="With a live model, make N attempts at each scenario. By default, 1.",
)
@click.option(
    "--jobs",
    type=click.IntRange(1, _MAX_JOBS),
    metavar="N",
    help=f"With a live model, run at most N attempts at a time. By default, {DEFAULT_LIVE_JOBS}.",
)
@click.option(
    "--min-pass-rate",
    callback=_pass_rate,
    metavar="RATE",
    help="With a live model, the share of each scenario's attempts that must pass, as 0.8 or 80%. By "
    "default, all.",
)
@click.option(
    "--save-failures",
    "failures_folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="With a live model, save one failed attempt of each kind here, as a scenario that replays it.",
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
    timeout: int | None,
    model: str | None,
    is_for_all: bool,
    is_live: bool,
    repeat: int | None,
    jobs: int | None,
    min_pass_rate: Fraction | None,
    failures_folder: Path | None,
    folder: Path | None,
    run_id: str | None,
    yes: bool,
) -> None:
    """Run *.scenario.json files, or those under a folder.

    The default PATH is the project around the working directory. No handler or secret is used, and no model
    without --model or --live. Exits 0 if all pass, 1 if one fails, and 2 on bad usage, if there is no
    scenario, or if a live model could not be tested.
    """
    is_live = is_live or model is not None
    if model is not None and not all(part.strip() for part in model.partition(":")):
        raise click.UsageError("--model takes `provider:name`, such as `openai:gpt-6.1-terra`.")
    if is_for_all and model is None:
        raise click.UsageError("--all-agents goes with --model.")
    if is_live and (lists_gaps or folder or run_id is not None):
        raise click.UsageError("--model and --live go with none of --coverage, --generate and --save-run.")
    if not is_live and any(given is not None for given in (repeat, jobs, min_pass_rate, failures_folder)):
        raise click.UsageError(
            "--repeat, --jobs, --min-pass-rate and --save-failures go with --model or --live."
        )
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
    if is_live:
        # Imported here so that a test with no model loads nothing for one.
        from touba_core.cli.testing.live import LiveOptions, run_live

        options = LiveOptions(
            model,
            is_for_all,
            repeat or 1,
            jobs or DEFAULT_LIVE_JOBS,
            timeout or DEFAULT_LIVE_SECONDS,
            Fraction(1) if min_pass_rate is None else min_pass_rate,
            failures_folder,
            junit,
        )
        raise SystemExit(run_live(snapshot, {path: _read(snapshot, path) for path in scenarios}, options))
    coverage, results, timeout = Coverage(), [], timeout or DEFAULT_SECONDS
    for path in scenarios:
        results.append(_play(path, _read(snapshot, path), timeout, coverage))
        show_result(snapshot, results[-1])
    is_generated = folder is None or _generate(snapshot, paths, folder, timeout, coverage, results)
    show_coverage(snapshot, coverage, lists_gaps=lists_gaps)
    if results or is_generated:
        show_total(results)
    if junit:
        write_junit(junit, [junit_case(snapshot, result) for result in results])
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


def _read(snapshot: Snapshot, path: Path) -> PreparedScenario | list[ScenarioMessage]:
    """Makes a scenario's file ready to be played, or says why it cannot be."""
    if not path.name.endswith(SCENARIO_SUFFIX):
        return [ScenarioMessage(FileSpan(path, 0, 0), f"Its name must end in `{SCENARIO_SUFFIX}`.")]
    if isinstance(source := snapshot.files.source(path), Unreadable):
        return [ScenarioMessage(FileSpan(path, 0, 0), f"The file cannot be read: {source.reason}.")]
    return prepare_scenario(snapshot, HostFile(path, "scenario", source.text))


def _play(
    path: Path, case: PreparedScenario | list[ScenarioMessage], seconds: int, coverage: Coverage
) -> Result:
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
    from touba_core.runner.scenarios.generation import Generation, solve, starts_in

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
            case = prepare_scenario(snapshot, HostFile(path, "scenario", text))
            results.append(_play(path, case, seconds, coverage))
            show_result(snapshot, results[-1], is_new=True)
    except CannotRunError as error:
        raise Refusal(f"--generate: {error}") from error
    gaps, count = sorted([*generation.gaps(covers), *generation.never_called()]), len(results) - before
    write_output("\n" if results else "")
    print_entry("Wrote", None, f" {count or 'no'} new scenario{'s' if count > 1 else ''}.")
    for title, is_undecided in (("Cannot be taken", False), ("Undecided", True)):
        if chosen := [gap for gap in gaps if gap.is_undecided == is_undecided]:
            print_entry(
                title, "yellow", ":", (f"{place_of(snapshot, gap.span)}: {gap.message}" for gap in chosen)
            )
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
