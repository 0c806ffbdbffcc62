"""Quick fixes for what is misspelt in a scenario."""

from __future__ import annotations

import json
from collections.abc import Iterator

from touba_core.base.places import FileSpan
from touba_core.ide.edits import Action, Change, Edit
from touba_core.ide.host.checks import file_report
from touba_core.ide.host.files import HostFile
from touba_core.ide.scenarios.checks import problems
from touba_core.project.snapshot import Snapshot


def scenario_actions(snapshot: Snapshot, file: HostFile, lines: FileSpan) -> Iterator[Action]:
    for problem in problems(snapshot, file):
        report = file_report(file, problem)
        if isinstance(problem.wanted, str) and lines.start <= report.span.start <= lines.end:
            change = Change([Edit(report.span, json.dumps(problem.wanted))])
            yield Action(f"Change to `{problem.wanted}`", change, fixes=report, is_preferred=True)
