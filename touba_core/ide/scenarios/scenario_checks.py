"""Diagnostics for a scenario, and quick fixes for what is misspelt in it."""

from __future__ import annotations

import json
from collections.abc import Iterator

from touba_core.base.spans import FileSpan
from touba_core.ide.edits import Action, Change, Edit
from touba_core.project.program import Report
from touba_core.project.snapshot import Snapshot
from touba_core.runner.json_files import HostFile, file_report
from touba_core.runner.scenario_checks import scenario_problems


def scenario_diagnostics(snapshot: Snapshot, file: HostFile) -> list[Report]:
    return [file_report(file, problem) for problem in scenario_problems(snapshot, file)]


def scenario_actions(snapshot: Snapshot, file: HostFile, lines: FileSpan) -> Iterator[Action]:
    for problem in scenario_problems(snapshot, file):
        report = file_report(file, problem)
        if isinstance(problem.wanted, str) and lines.start <= report.span.start <= lines.end:
            change = Change([Edit(report.span, json.dumps(problem.wanted))])
            yield Action(f"Change to `{problem.wanted}`", change, fixes=report, is_preferred=True)
