"""`touba test --model` and `--live`: the attempts at each scenario, their report, and saving the failures."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Iterator, Mapping
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from touba_core.cli.console import Refusal, near_path, say, write_output
from touba_core.cli.testing.report import JUnitCase, Result, explanation, junit_case, print_entry, write_junit
from touba_core.project.disk import real_path
from touba_core.project.snapshot import Snapshot
from touba_core.runner.errors import CannotRunError, InputError
from touba_core.runner.scenarios.live import (
    agents_of,
    deciders_for,
    files_of,
    path_for_attempt,
    scenario_of_attempt,
    who_decides,
)
from touba_core.runner.scenarios.preparation import PreparedScenario, ScenarioMessage, write_scenario
from touba_core.scenarios.live.session import Deciders, LiveSession
from touba_core.scenarios.live.verdicts import Attempt, LiveVerdict, State, Usage, summary
from touba_core.scenarios.recording import CannotSaveError

_INTERRUPTED = 130
# How many other wordings of a failure are shown, after the first in full.
_MAX_VARIANTS = 2
_LABELS: dict[State, tuple[str, str]] = {
    "passed": ("ok   ", "green"),
    "failed": ("FAIL ", "red"),
    "skipped": ("skip ", "yellow"),
    "errored": ("ERROR", "red"),
}


class LiveOptions(NamedTuple):
    # None leaves the choice to each project's settings.
    model: str | None
    # Whether `model` also replaces `agent_models`.
    is_for_all: bool
    repeat: int
    jobs: int
    seconds: int
    min_pass_rate: Fraction
    failures_folder: Path | None
    junit: Path | None


def run_live(
    snapshot: Snapshot, cases: Mapping[Path, PreparedScenario | list[ScenarioMessage]], options: LiveOptions
) -> int:
    """Tests the scenarios and prints the report. It returns the exit code, or raises `Refusal`."""
    ready = {path: case for path, case in cases.items() if isinstance(case, PreparedScenario)}
    try:
        deciders = {
            path: deciders_for(snapshot, case, options.model, is_for_all=options.is_for_all)
            for path, case in ready.items()
        }
    except InputError as error:
        raise Refusal(str(error)) from error
    _announce(ready, deciders, options)
    report, is_interrupted = _Report(snapshot, options), False
    try:
        asyncio.run(_judge_all(cases, deciders, report))
    except KeyboardInterrupt:
        is_interrupted = True
        for path in list(cases)[len(report.cases) :]:
            report.cases.append(JUnitCase(path, "errored", 0, "The test was interrupted.", []))
    report.show_total()
    if options.junit:
        write_junit(options.junit, report.cases)
    if is_interrupted:
        say(
            ("error", "bad"),
            ": The test was interrupted. Each scenario that is not listed counts as an error.",
        )
        return _INTERRUPTED
    if report.outage:
        raise Refusal(report.outage)
    if any(case.state in ("failed", "errored") for case in report.cases):
        return 1
    if not report.attempts:
        raise Refusal("No scenario was tested with a live model: each is skipped or needs no decision.")
    return 0


def _announce(
    cases: Mapping[Path, PreparedScenario], deciders: Mapping[Path, Deciders], options: LiveOptions
) -> None:
    """Says who will decide for each agent, before anything is sent."""
    if not (lines := who_decides(deciders.values(), near_path)):
        if any(map(agents_of, cases.values())):
            raise Refusal("--live: the settings name no model or provider. Name one there, or pass --model.")
        return
    each = "1 attempt" if options.repeat == 1 else f"{options.repeat} attempts"
    print_entry("Testing", None, f" with {each} at each scenario. {' '.join(lines)}")
    if options.model and not any(options.model in one.models.values() for one in deciders.values()):
        _warn(
            f"`{options.model}` decides for no agent, since each has its own model in `agent_models`. "
            "To replace those, add --all-agents."
        )


def _warn(text: str) -> None:
    say(("warning", "warning"), f": {text}")


async def _judge_all(
    cases: Mapping[Path, PreparedScenario | list[ScenarioMessage]],
    deciders: Mapping[Path, Deciders],
    report: _Report,
) -> None:
    """Judges the scenarios side by side, and reports them in order."""
    options, started = report.options, asyncio.get_running_loop().time()
    async with LiveSession(options.jobs, _warn) as session:
        tasks = {
            path: asyncio.create_task(
                session.judge(case.stage(options.seconds), case.scenario, deciders[path], options.repeat)
            )
            for path, case in cases.items()
            if isinstance(case, PreparedScenario)
        }
        try:
            for path, case in cases.items():
                if isinstance(case, PreparedScenario):
                    verdict = await tasks[path]
                    report.outage = session.outage
                    await report.add(path, case, verdict)
                else:
                    report.add_unplayable(Result(path, case))
        finally:
            report.seconds = asyncio.get_running_loop().time() - started
            for task in tasks.values():
                task.cancel()
            await asyncio.gather(*tasks.values(), return_exceptions=True)


class _Report:
    def __init__(self, snapshot: Snapshot, options: LiveOptions) -> None:
        self._snapshot, self.options = snapshot, options
        self.cases: list[JUnitCase] = []
        # Those in which a live model decided.
        self.attempts: list[Attempt] = []
        self.outage: str | None = None
        self.seconds = 0.0

    def add_unplayable(self, result: Result) -> None:
        self._show(junit_case(self._snapshot, result), "")

    async def add(self, path: Path, case: PreparedScenario, verdict: LiveVerdict) -> None:
        state = verdict.state(self.options.min_pass_rate)
        if verdict.kind == "skipped":
            self._show(JUnitCase(path, state, 0, verdict.reason, []), verdict.reason)
            return
        if verdict.kind == "scripted":
            result = Result(path, case.findings(verdict.attempts[0].verdict), verdict.seconds)
            self._show(junit_case(self._snapshot, result), "needs no model, played once")
            return
        self.attempts += verdict.attempts
        lines: list[str] = []
        for group in verdict.failures():
            lines += self._explanation(path, case, group)
            if folder := self.options.failures_folder:
                lines.append(f"  {await _save(case, group[0], real_path(folder))}")
        message = headline = verdict.summary
        if verdict.kind == "errored":
            # An outage is explained once, at the end.
            message = verdict.reason
            headline = "not finished, since a model cannot be used" if message == self.outage else message
        elif state == "failed":
            message = f"{headline}. {verdict.failures()[0][0].verdict.mismatches[0].message}"
        self._show(JUnitCase(path, state, verdict.seconds, message, lines, _properties(verdict)), headline)

    def _explanation(self, path: Path, case: PreparedScenario, group: list[Attempt]) -> Iterator[str]:
        yield "1 attempt failed:" if len(group) == 1 else f"{len(group)} attempts failed like this:"
        findings = case.findings(group[0].verdict)
        yield from (f"  {line}" for line in explanation(self._snapshot, Result(path, findings)))
        _, *variants = dict.fromkeys(attempt.verdict.mismatches[0].message for attempt in group)
        yield from (f"  In another: {message}" for message in variants[:_MAX_VARIANTS])
        if advice := group[0].advice:
            yield f"  {advice}"

    def _show(self, case: JUnitCase, headline: str) -> None:
        self.cases.append(case)
        text = f" {near_path(case.path)}{headline and ': '}{headline}"
        print_entry(*_LABELS[case.state], text, case.lines)

    def show_total(self) -> None:
        write_output("\n")
        if attempts := self.attempts:
            passes = sum(not attempt.verdict.mismatches for attempt in attempts)
            usage = Usage.total(attempt.usage for attempt in attempts)
            print_entry("Attempts:", None, f" {summary(passes, len(attempts), usage, self.seconds)}.")
        counts = Counter(case.state for case in self.cases)
        total = f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped"
        if errors := counts["errored"]:
            total += f", {errors} error{'s' if errors > 1 else ''}"
        print_entry(f"{total}.", "green" if attempts and not (errors or counts["failed"]) else "red")


def _properties(verdict: LiveVerdict) -> list[tuple[str, str]]:
    if not (count := len(verdict.attempts)):
        return []
    figures = {"attempts": count, "passed": verdict.passes, "pass_rate": round(verdict.passes / count, 4)}
    return [(name, str(value)) for name, value in (figures | verdict.usage._asdict()).items()]


async def _save(case: PreparedScenario, attempt: Attempt, folder: Path) -> str:
    """Saves a failed attempt as a new scenario, and says what came of that."""
    target = path_for_attempt(case, folder)
    try:
        saved = await scenario_of_attempt(attempt, case.file.path.name, files_of(case, target), case.manifest)
        write_scenario(target, saved.scenario)
    except (CannotRunError, CannotSaveError) as error:
        return f"Not saved. {error}"
    return " ".join(
        [f"Saved as {near_path(target)}, which expects what happened, and so passes.", *saved.notes]
    )
