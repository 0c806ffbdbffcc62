"""Makes a scenario ready to be played, and places its verdict in the files."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

from touba_core.base.codes import HostError
from touba_core.base.spans import FileSpan
from touba_core.ide.host.checks import file_report, span_of
from touba_core.ide.host.json_files import HostFile
from touba_core.ide.running.compiled import air_of
from touba_core.ide.scenarios.scenario_checks import problems, read_scenario
from touba_core.ide.scenarios.scenario_files import program_of
from touba_core.manifest.json_values import JsonPath, Problem, members_at
from touba_core.project.program import Program, in_file_order
from touba_core.project.snapshot import Snapshot
from touba_core.scenarios.verdicts import Statements, Verdict

# Of a program. The first is often only an effect: a wrong line end or blank hides the line that it asks for.
_MOST_ERRORS = 3


class Finding(NamedTuple):
    # In the scenario.
    span: FileSpan
    message: str
    # In a source.
    statement: FileSpan | None = None
    # What was expected and what was found.
    values: tuple[Any, Any] | None = None


class Case(NamedTuple):
    file: HostFile
    scenario: dict[str, Any]
    program: Program
    manifest: str | None
    # They often tell why it fails, or that it passes for another reason than was meant.
    warnings: list[Finding]

    def findings(self, verdict: Verdict) -> list[Finding]:
        spans = statements_of(self.program).spans
        found = [
            Finding(_span(self.file, path), message, spans.get(node_id or ""), values)
            for path, message, node_id, values in verdict.mismatches
        ]
        return found and [*found, *self.warnings]


@lru_cache(maxsize=8)
def statements_of(program: Program) -> Statements:
    return Statements(program, air_of(program).document)


def prepared(snapshot: Snapshot, file: HostFile) -> Case | list[Finding]:
    """Or else why it cannot be played."""
    reports = in_file_order(file_report(file, problem) for problem in problems(snapshot, file))
    findings = [Finding(report.span, report.sentences) for report in reports]
    if any(isinstance(report.code, HostError) for report in reports):
        return findings
    program, at = program_of(snapshot, file), _span(file, ("program",))
    if program is None:
        return [Finding(at, "Save this file first, since its paths count from its folder.")]
    if errors := in_file_order(program.errors):
        count = "an error" if len(errors) == 1 else f"{len(errors)} errors"
        first, *others = errors[:_MOST_ERRORS]
        return [
            Finding(at, f"The program has {count}. {first.sentences}", first.span),
            *(Finding(at, error.sentences, error.span) for error in others),
        ]
    path = file.path_at("manifest")
    manifest = path and snapshot.files.text(path)
    scenario = members_at(read_scenario(file.text)[0])
    return Case(file, scenario, program, manifest if isinstance(manifest, str) else None, findings)


def _span(file: HostFile, path: JsonPath) -> FileSpan:
    # What the file lacks altogether is marked where it says what it expects.
    is_there = file.root and file.root.get(str(path[0]))
    return span_of(file, Problem(HostError.ScenarioInvalid, path if is_there else ("expect", "status"), ""))
