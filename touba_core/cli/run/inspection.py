"""`touba inspect RUN_ID`: finds a stored run, and writes its report for a person or as JSON."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from touba_core.base.printable import visible
from touba_core.base.refs import name_of
from touba_core.base.run_ids import is_rehearsal
from touba_core.cli.console import command_line, indented, near_path, one_line
from touba_core.cli.run.remedies import with_flags
from touba_core.cli.run.report import answering_commands, command_for, source_files, status_text, wait_name
from touba_core.runner.events import REHEARSAL_NOTE, ending_sentence
from touba_core.runner.history import Store
from touba_core.runner.inspection import VALUE_KEYS, WRITE_OUTCOMES, RunReport, Step, inspect_run
from touba_core.runner.types import Object
from touba_core.runner.waits import has_expired

_MAX_VALUE = 600
_INDENT = "      "
# The options that say what a run used, with their labels.
_USED = {
    "manifest": "Manifest",
    "secrets": "Secrets",
    "provider": "Provider",
    "model": "Model",
    "approval_host": "Approval host",
}


def run_report_text(store: Store, run_id: str, *, as_json: bool, is_full: bool) -> str:
    """Raises `CannotRunError` if the journal cannot be read."""
    report = asyncio.run(inspect_run(store, run_id))
    if found := report.explanation:
        report = report._replace(explanation=found._replace(remedy=with_flags(found.code, found.remedy)))
    commands = list(_next_commands(store, report))
    if as_json:
        listed = [{"purpose": purpose, "command": command} for purpose, command in commands]
        return indented(report.to_json() | {"next": listed})
    return "".join(f"{visible(line).rstrip()}\n" for line in _Page(report, is_full).lines(commands))


def _next_commands(store: Store, report: RunReport) -> Iterator[tuple[str, str]]:
    run = report.run
    if report.is_held:
        return
    if run.waits:
        has_host = bool(run.options_json.get("approval_host"))
        yield from answering_commands(store, run.run_id, run.waits, has_host=has_host)
    elif report.status == "interrupted":
        yield "To continue it, without repeating a finished call", command_for("resume", store, run.run_id)
        yield "To end it", command_for("resume", store, run.run_id, "--cancel")
    if run.failure:
        yield "To read more about this failure", command_line("explain", run.failure.code)
    if run.can_retry:
        unsettled = [write for write in run.open_writes if write.needs_outcome]
        asks = f". It asks what became of {'the write' if len(unsettled) == 1 else 'the writes'} left open"
        purpose = "To continue from where it ended, without repeating a finished call"
        yield purpose + (asks if unsettled else ""), command_for("retry", store, run.run_id)


class _Page:
    """The report as lines of text. Each value is JSON or has a margin, so none can pass for our own words."""

    def __init__(self, report: RunReport, is_full: bool) -> None:
        self._report, self._run, self._is_full = report, report.run, is_full
        started_at = datetime.fromisoformat(report.run.started_at).timestamp()
        self._sources = source_files(report.run.origin, started_at)
        self._is_cut = False

    def lines(self, commands: list[tuple[str, str]]) -> Iterator[str]:
        report, run = self._report, self._run
        yield from self._heading()
        inputs = run.inputs if isinstance(run.inputs, dict) else {"inputs": run.inputs}
        sections = {
            "Inputs": [f"  {name}: {self._value(value)}" for name, value in inputs.items()],
            "Steps": [line for pair in enumerate(report.steps, 1) for line in self._step(*pair)],
            "Model exchanges": list(self._exchanges()),
            "Messages": [f"  {self._value(text)}" for text in run.messages],
            "External writes": [line for write in report.writes for line in self._write(write)],
            "Retried after": [
                f"  {one.at}  {one.reason}" + (f": {one.failure.message}" if one.failure else "")
                for one in report.retried
            ],
        }
        for title, lines in sections.items():
            yield from ("", title, *lines) if lines else ()
        ending = list(self._ending())
        notes = list(self._notes())
        yield from ("", *notes) if notes else ()
        yield from ("", *ending)
        for purpose, command in commands:
            yield from (f"{purpose}:", f"  {command}")

    def _heading(self) -> Iterator[str]:
        run, status = self._run, self._report.status
        facts = {
            "Rehearsal" if is_rehearsal(run.run_id) else "Run": run.run_id,
            "Status": status_text(status, run.reason),
            "Entry": run.entry_ref,
            "Program": run.origin and near_path(run.origin),
            **{
                label: used if key == "model" else near_path(Path(used))
                for key, label in _USED.items()
                if isinstance(used := run.options_json.get(key), str)
            },
            "Started": run.started_at,
            "Ended": run.ended_at
            and f"{run.ended_at:%Y-%m-%dT%H:%M:%S}.{run.ended_at.microsecond // 1000:03}Z",
        }
        width = max(len(label) for label, text in facts.items() if text)
        yield from (f"{label:<{width}}  {text}" for label, text in facts.items() if text)

    def _step(self, number: int, step: Step) -> Iterator[str]:
        facts = step.facts
        where = [
            step.branch and f"branch {'.'.join(map(str, step.branch))}",
            facts.get("caller") and f"called by {name_of(facts['caller'])}",
            facts.get("decided_at"),
            self._sources.place(step.air_ref),
        ]
        said = ", ".join(str(part) for part in where if part)
        yield f"{number:>3}. {step.title(self._report.status)}" + (f"  [{said}]" if said else "")
        for key in VALUE_KEYS:
            if facts.get(key) not in (None, {}):
                # A person may approve what they read here, so an open request is never cut.
                is_whole = step.kind == "approval" and step.state == "open"
                yield f"{_INDENT}{key}: {one_line(facts[key]) if is_whole else self._value(facts[key])}"
        if write := facts.get("write"):
            yield f"{_INDENT}external write: {WRITE_OUTCOMES[write['outcome']]}"
        if error := facts.get("error"):
            yield f"{_INDENT}{error['message']}"

    def _write(self, write: Object) -> Iterator[str]:
        stated = ", as a person has stated" if write["is_stated"] else ""
        attempts = f", sent {write['attempts']} times" if write["attempts"] > 1 else ""
        outcome = f"{WRITE_OUTCOMES[write['outcome']]}{stated}{attempts}"
        yield f"  {name_of(write['tool_ref'])} (step {write['step']}): {outcome}"
        yield f"{_INDENT}{write['effect_id']}"
        for one in write["statements"]:
            yield f"{_INDENT}At {one['at']}, a person stated that it was {WRITE_OUTCOMES[one['outcome']]}."

    def _exchanges(self) -> Iterator[str]:
        first_seen: dict[str, int] = {}
        for number, (one, step) in enumerate(self._report.exchanges_with_steps(), 1):
            purpose = f"for step {step}" if step else "before a retry"
            yield f"{number:>3}. {name_of(one.agent_ref)} asked {one.model}, {purpose}: {one.usage}"
            for role, text in one.prompt:
                if (earlier := first_seen.setdefault(text, number)) < number:
                    yield f"{_INDENT}{role}: as in exchange {earlier}"
                else:
                    yield from self._text(role, text)
            if one.reply is not None:
                yield from self._text("reply", one.reply)
            yield from (f"{_INDENT}{sentence}" for sentence in (one.problem, one.omission) if sentence)

    def _text(self, label: str, text: str) -> Iterator[str]:
        yield f"{_INDENT}{label}:"
        yield from (f"{_INDENT}| {line}" for line in self._cut(text).split("\n"))

    def _value(self, value: object) -> str:
        return self._cut(one_line(value))

    def _cut(self, text: str) -> str:
        if self._is_full or len(text) <= _MAX_VALUE:
            return text
        self._is_cut = True
        return f"{text[:_MAX_VALUE]}… ({len(text) - _MAX_VALUE:,} more characters)"

    def _notes(self) -> Iterator[str]:
        steps = self._report.steps
        if any(self._sources.has_changed(step.air_ref) for step in steps):
            yield "The source has changed or gone since. The lines above are those of the text that ran."
        if any(step.air_ref is None and step.ref is None for step in steps):
            yield "The run could not be replayed to its last step, so some names and arguments are missing."
        if self._is_cut:
            yield "Long values are cut. --full shows them whole."
        if is_rehearsal(self._run.run_id):
            yield REHEARSAL_NOTE

    def _ending(self) -> Iterator[str]:
        report, run = self._report, self._run
        if found := report.explanation:
            yield f"It failed with {found.code}: {found.cause}"
            place = self._sources.place(run.failure and run.failure.air_ref)
            facts = {"at": place, "calls": " -> ".join(found.chain), "help": found.remedy}
            yield from (f"  {label}: {text}" for label, text in facts.items() if text)
        elif report.status == "success":
            yield f"It completed with {self._value(run.result[0])}" if run.result else "It completed."
        elif report.status == "finished":
            yield "It has ended. Its journal is of version 1, which does not record how."
            if replayed := report.replayed_ending:
                is_success = replayed.status == "success"
                end = f"the result {self._value(replayed.result)}" if is_success else replayed.reason
                yield f"Its steps lead to {end}."
        elif report.status == "interrupted":
            yield "It was interrupted: its process ended before the run did."
        elif run.is_finished:
            yield ending_sentence(run.reason or "") or f"It ended with {run.reason}."
        for wait in run.waits:
            yield f"It waits for {wait_name(wait)}: {one_line(wait.prompt)}"
            if wait.kind == "approval":
                terms = {key: wait.context.get(key) for key in ("prompt", "reason", "policy")}
                terms["expired" if has_expired(wait) else "expires"] = wait.deadline
                yield from (f"  {label}: {one_line(value)}" for label, value in terms.items() if value)
        if report.is_held:
            yield "A process is running it now, so it can be answered or cancelled only there."
        elif run.is_finished and any(write["outcome"] == "unknown" for write in report.writes):
            yield "Check in the other system what became of each unknown write. A new run would write again."
