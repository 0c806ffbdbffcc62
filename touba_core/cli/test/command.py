"""`touba test`."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Iterable
from pathlib import Path

import click

from touba_core.base.spans import FileSpan
from touba_core.cli.inputs import with_snapshot
from touba_core.cli.json_text import InputError
from touba_core.cli.out_files import check_writable, write_file
from touba_core.cli.streams import Refusal
from touba_core.cli.test import report
from touba_core.cli.test.junit import junit_xml
from touba_core.cli.test.report import Result
from touba_core.cli.test.saving import save_run
from touba_core.ide.host.json_files import HostFile
from touba_core.ide.running.compiled import air_of
from touba_core.ide.scenarios.cases import Finding, prepared, statements_of
from touba_core.manifest.file_kinds import SCENARIO_SUFFIX
from touba_core.project.disk import MOST_FOLDERS, Unreadable, real_path
from touba_core.project.snapshot import Snapshot
from touba_core.scenarios.judging import judge
from touba_core.scenarios.playing import DEFAULT_SECONDS, Stage
from touba_core.scenarios.verdicts import Coverage

_A_DAY = 86_400
# At the root, with no object before it.
_VERSION_FIRST = re.compile(r'\ufeff?\s*\{[^{]*"scenario_version"\s*:\s*"touba-')


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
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
    run_id: str | None,
    yes: bool,
) -> None:
    """Run *.scenario.json files, or those under a folder.

    No handler, model or secret is used. Exits 0 if all pass, 1 if one fails, and 2 on bad usage or if there
    is no scenario.
    """
    if run_id is not None:
        if len(paths) > 1 or lists_gaps or junit:
            raise click.UsageError("--save-run takes one PATH, and neither --coverage nor --junit.")
        save_run(snapshot, run_id, paths[0], is_agreed=yes)
        return
    if yes:
        raise click.UsageError("--yes goes with --save-run.")
    scenarios = _scenarios_in(snapshot, paths)
    try:
        if junit:
            check_writable(junit, "--junit")
    except InputError as error:
        raise Refusal(str(error)) from error
    coverage, results = Coverage(), []
    for path in scenarios:
        results.append(_tried(snapshot, path, timeout, coverage))
        report.show_result(snapshot, results[-1])
    report.show_coverage(snapshot, coverage, lists_gaps=lists_gaps)
    report.show_total(results)
    try:
        if junit:
            write_file(junit, junit_xml(snapshot, results))
    except OSError as error:
        raise Refusal(f"--junit: {junit} cannot be written: {error.strerror}.") from error
    raise SystemExit(int(any(result.findings for result in results)))


def _scenarios_in(snapshot: Snapshot, paths: Iterable[Path]) -> list[Path]:
    found: list[Path] = []
    for path in paths:
        if os.path.isdir(path):
            files, is_complete = snapshot.files.disk.walk(real_path(path), ".json")
            files = [*files, *snapshot.files.disk.walk(real_path(path), ".JSON")[0]]
            below = [file for file in files if _is_meant_as_scenario(snapshot, file)]
            if not is_complete:
                raise Refusal(f"{path}: it has over {MOST_FOLDERS:,} folders. Name those with scenarios.")
            if not below:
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
    """One with another name is found too, so that it fails and is not passed over."""
    if path.name.endswith(SCENARIO_SUFFIX):
        return True
    text = snapshot.files.text(path)
    return isinstance(text, str) and bool(_VERSION_FIRST.match(text))


def _tried(snapshot: Snapshot, path: Path, seconds: int, coverage: Coverage) -> Result:
    if not path.name.endswith(SCENARIO_SUFFIX):
        return Result(path, [Finding(FileSpan(path, 0, 0), f"Its name must end in `{SCENARIO_SUFFIX}`.")])
    if isinstance(source := snapshot.files.source(path), Unreadable):
        return Result(path, [Finding(FileSpan(path, 0, 0), f"The file cannot be read: {source.reason}.")])
    case = prepared(snapshot, HostFile(path, "scenario", source.text))
    if isinstance(case, list):
        return Result(path, case)
    verdict = asyncio.run(judge(Stage(air_of(case.program).text, case.manifest, seconds), case.scenario))
    coverage.add(statements_of(case.program), verdict)
    return Result(path, case.findings(verdict), verdict.seconds, case.warnings)
