"""`touba verify`: proves a project's rules or shows a run that breaks one, and reports the findings."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import click

from touba_core.base.diagnostic import counted
from touba_core.base.printable import visible
from touba_core.base.spans import FileSpan
from touba_core.cli.annotations import OutputFormat, annotations_of, with_output_format, write_annotations
from touba_core.cli.console import Refusal, has_colour, indented, near_path, write_output
from touba_core.cli.inputs import entries_in, with_snapshot
from touba_core.project.byte_spans import ByteIndex
from touba_core.project.disk import is_json, real_path
from touba_core.project.host_files import RULES_FILE, project_around
from touba_core.project.layout import PROJECT_FILE
from touba_core.project.program import Report, in_file_order
from touba_core.project.snapshot import Snapshot
from touba_core.review import witnesses
from touba_core.review.verdicts import FindingResult, RuleResult, Verification
from touba_core.review.verifying import by_project, verify_project

_COLOURS = {"proved": "green", "violated": "red", "unknown": "yellow"}
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
@click.option("--manifest", type=_FILE, help="Use this manifest instead of the project's.")
@click.option("--rules", type=_FILE, help=f"Use this file instead of the project's {RULES_FILE}.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON: {ok, rules, findings}.")
@click.option(
    "--witnesses",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write each counterexample here, as a scenario.",
)
@click.option("--deny-warnings", is_flag=True, help="Also exit with 1 on a finding or any other warning.")
@with_output_format
@with_snapshot
def verify(
    snapshot: Snapshot,
    paths: tuple[Path, ...],
    manifest: Path | None,
    rules: Path | None,
    as_json: bool,
    folder: Path | None,
    deny_warnings: bool,
    output_format: OutputFormat | None,
) -> None:
    """Prove the project's rules for every run, and look for unapproved arguments and possible failures.

    Each PATH is a source or a folder; the default is the project around the working directory. Findings are
    reported for those files. Rules are always judged on all the entries of their project.

    The exit code is 1 if a program has errors or a rule is not proved, and 2 if a file cannot be used.
    """
    projects = _projects(snapshot, paths)
    if rules and len(projects) > 1:
        first, second, *_ = map(near_path, projects)
        raise Refusal(f"--rules applies to one project, but the paths are in both {first} and {second}.")
    manifest, rules = (path and real_path(path) for path in (manifest, rules))
    verified = [
        verify_project(snapshot, root, files, manifest=manifest, rules=rules, needs_valid_files=True)
        for root, files in projects.items()
    ]
    _refuse_bad_files(snapshot, verified, output_format)
    outcome = _Outcome(snapshot, verified, folder, deny_warnings=deny_warnings)
    if output_format:
        outcome.annotate(output_format)
    elif as_json:
        write_output(indented(outcome.as_json()))
    else:
        outcome.show()
    raise SystemExit(0 if outcome.is_ok else 1)


def _projects(snapshot: Snapshot, paths: Sequence[Path]) -> dict[Path, list[Path] | None]:
    """Finds the projects to verify, each with the files that were asked for, or None for all."""
    if not paths:
        root = project_around(snapshot, real_path(Path()))
        paths = [root]
        if snapshot.files.exists(root / PROJECT_FILE) and entries_in(paths):
            return {root: None}
    files = entries_in(paths)
    for file in filter(is_json, files):
        if not os.path.isfile(file):
            raise Refusal(f"{file}: no such file or directory")
        if file.name.endswith(".air.json"):
            raise Refusal(f"{file} is AIR. Name the `.tb` source instead, which the report refers to.")
    # A rules file that is beside none of the sources must not be passed over in silence.
    ruled = [real_path(path) / RULES_FILE for path in paths if os.path.isfile(path / RULES_FILE)]
    return by_project(snapshot, ruled) | by_project(snapshot, files)


def _refuse_bad_files(
    snapshot: Snapshot, verified: Sequence[Verification], output_format: OutputFormat | None
) -> None:
    invalid = [report for one in verified for report in one.invalid]
    errors = [error for one in verified for error in one.errors]
    # No line of a manifest is printed, since someone may have pasted a secret into it.
    drawn = [report for one in verified for report in one.invalid if report.span.path == one.rules_file]
    if invalid and output_format:
        write_annotations(output_format, annotations_of(snapshot, [*invalid, *errors]))
    elif drawn:
        _show_diagnostics(snapshot, [*drawn, *errors])
    lines = [line for one in verified for line in one.unreadable]
    for report in invalid:
        path, start, _ = report.span
        line, before = snapshot.source(path).line_at(start)
        if report in drawn:
            lines.append(f"{near_path(path)} is not valid, so there is no verdict.")
        else:
            lines.append(f"{near_path(path)}:{line + 1}:{len(before) + 1}: {report.code}: {report.sentences}")
    if lines:
        raise Refusal(*dict.fromkeys(lines))


def _show_diagnostics(
    snapshot: Snapshot, reports: Sequence[Report], notes: dict[Report, list[str]] | None = None
) -> None:
    # Imported here because a project with nothing to report should not pay for loading rich.
    from touba_core.cli import diagnostics

    diagnostics.show(snapshot, reports, notes=notes)


class _Outcome:
    """The results of all the projects, in each of the command's formats."""

    def __init__(
        self, snapshot: Snapshot, verified: list[Verification], folder: Path | None, *, deny_warnings: bool
    ) -> None:
        self._snapshot, self._verified, self._deny_warnings = snapshot, verified, deny_warnings
        self._rules = [rule for one in verified for rule in one.rules]
        self._findings = [finding for one in verified for finding in one.findings]
        self._accepted = [pair for one in verified for pair in one.accepted]
        self._errors = in_file_order(error for one in verified for error in one.errors)
        self._warnings = in_file_order(report for one in verified for report in (*one.warnings, *one.advice))
        results: list[RuleResult | FindingResult] = [*self._rules, *self._findings]
        self._results = {report: one for one in results if (report := one.report())}
        self._saved = self._save_witnesses(folder) if folder else {}
        self._index_of = cache(lambda path: ByteIndex(snapshot.source(path)))

    @property
    def is_ok(self) -> bool:
        is_denied = self._deny_warnings and bool(self._findings or self._warnings)
        return all(one.holds for one in self._verified) and not is_denied

    def _save_witnesses(self, folder: Path) -> dict[Report, Path]:
        store = witnesses.WitnessFolder(folder)
        try:
            return {key: store.save(one, one.witness) for key, one in self._results.items() if one.witness}
        except OSError as error:
            raise Refusal(f"A witness cannot be written to {folder}: {error.strerror}.") from error

    def _counterexample(self, report: Report) -> list[str]:
        witness = self._results[report].witness if report in self._results else None
        if witness is None:
            return []
        steps = witness.steps
        lines = ["counterexample:", *(f"{number:>3}. {step}" for number, step in enumerate(steps, 1))]
        return [*lines, f"saved as: {near_path(self._saved[report])}"] if report in self._saved else lines

    # For CI

    def annotate(self, output_format: OutputFormat) -> None:
        reports = [
            report._replace(help="\n".join([report.help or "", *self._counterexample(report)]).rstrip())
            for report in (*self._errors, *self._results, *self._warnings)
        ]
        found = annotations_of(self._snapshot, reports)
        write_annotations(
            output_format, (one._replace(level="error") for one in found) if self._deny_warnings else found
        )

    # For scripts

    def as_json(self) -> dict[str, object]:
        return {
            "ok": self.is_ok,
            "rules": list(map(self._rule_json, self._rules)),
            "findings": list(map(self._finding_json, self._findings)),
            "accepted": [
                self._report_json(found.report()) | {"reason": comment.reason}
                for found, comment in self._accepted
            ],
            "warnings": list(map(self._report_json, self._warnings)),
            "diagnostics": list(map(self._report_json, self._errors)),
            "entries": [ref for one in self._verified for ref in one.entries],
        }

    def _rule_json(self, rule: RuleResult) -> dict[str, object]:
        return {
            "name": rule.name,
            "verdict": rule.verdict,
            "reason": rule.reason,
            "witness": self._witness_json(rule),
            "source_ref": rule.at and self._source_ref(rule.at.span),
        }

    def _finding_json(self, finding: FindingResult) -> dict[str, object]:
        return self._report_json(finding.report()) | {"witness": self._witness_json(finding)}

    def _witness_json(self, result: RuleResult | FindingResult) -> str | None:
        report = result.report()
        return str(self._saved[report]) if report in self._saved else None

    def _report_json(self, report: Report) -> dict[str, object]:
        return {"code": report.code, "message": report.sentences, "source_ref": self._source_ref(report.span)}

    def _source_ref(self, span: FileSpan) -> dict[str, object]:
        return {"source_id": str(span.path), **self._index_of(span.path).span(span.start, span.end)._asdict()}

    # For people

    def show(self) -> None:
        # With an error in a program, each rule's verdict below says all that its diagnostic would.
        shown = [key for key, one in self._results.items() if one.at or not self._errors]
        if reports := [*self._errors, *shown, *self._warnings]:
            _show_diagnostics(self._snapshot, reports, {key: self._counterexample(key) for key in shown})
        lines = [line for one in self._verified for line in self._verdicts(one)]
        write_output("\n".join([*lines, self._summary()]) + "\n")

    def _verdicts(self, project: Verification) -> Iterator[str]:
        source = near_path(project.rules_file or project.root / RULES_FILE)
        yield visible(f"Rules of {source}:" if project.rules_file else f"No rules: there is no {source}.")
        for rule in project.rules:
            verdict, reason = f"{rule.verdict:<8}", visible(rule.reason)
            if has_colour(sys.stdout):
                verdict = click.style(verdict, _COLOURS[rule.verdict], bold=True)
                reason = click.style(reason, dim=True)
            yield f"  {verdict}  {visible(rule.name)}"
            yield f"            {reason}"
        if project.manifest is None and project.entries:
            yield "No manifest: a tool counts as a write only if some route puts it behind an approval."
        yield ""

    def _summary(self) -> str:
        entries = sum(len(one.entries) for one in self._verified)
        proved = sum(rule.verdict == "proved" for rule in self._rules)
        parts = [
            self._errors and counted(len(self._errors), "error"),
            self._rules and f"{proved:,} of {counted(len(self._rules), 'rule')} proved",
            # Nothing was looked for in a program that does not compile.
            (self._findings or not self._errors) and counted(len(self._findings), "finding"),
            self._accepted and f"{len(self._accepted):,} accepted by a comment",
            self._warnings and counted(len(self._warnings), "other warning"),
        ]
        counts = ", ".join(str(part) for part in parts if part)
        return f"Checked {entries:,} {'entry' if entries == 1 else 'entries'}: {counts}."
