"""An interactive run, from the first question to the Markdown page that reports how it went."""

from __future__ import annotations

from collections.abc import Awaitable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

from lsprotocol import types

from touba_core.base.diagnostic import listing
from touba_core.base.refs import name_of, without_kind
from touba_core.base.run_ids import is_rehearsal, new_run_id
from touba_core.manifest import json_values
from touba_core.project.host_files import display_path
from touba_core.review.markdown import code_block, inline, literal
from touba_core.runner.events import REHEARSAL_NOTE, verdict
from touba_core.runner.history import JournalSummary
from touba_core.runner.hosting.journals import unsettled_writes
from touba_core.runner.hosting.plans import Plan, has_source_changed, plan_start
from touba_core.runner.hosting.preflight import SetupWarning, disk_reads, setup_warnings, unsaved_files
from touba_core.runner.hosting.summary import MAX_LISTED, Summary, stored_summary
from touba_core.runner.types import Write
from touba_core.runner.waits import identity_of, quoted, writes_text
from touba_lsp.documents import path_of
from touba_lsp.run_arguments import RunArguments
from touba_lsp.running.form_files import file_for, write_private
from touba_lsp.running.prompts import Declined, Prompter, answer_to, outcome_of
from touba_lsp.running.session import Locations, Session
from touba_lsp.server import ToubaServer

RETRY_ADVICE = (
    "Its Retry lens or code action continues from the call where it ended, and repeats no finished call."
)


@dataclass
class RunLog:
    """The messages and steps of a run, over all the segments that this server has seen."""

    run_id: str
    entry: str
    # What it uses, such as its manifest, by name.
    uses: dict[str, str] = field(default_factory=dict)
    messages: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)

    def add(self, segment: Summary) -> None:
        self.messages = [*self.messages, *segment.messages][-MAX_LISTED:]
        self.steps = [*self.steps, *segment.steps][: MAX_LISTED + 1]


def report(log: RunLog, last: Summary, place: str | None, result_file: str) -> str:
    """Writes the page. `place` is where the run failed, as in `app.tb:12`."""
    return "\n\n".join(_blocks(log, last, place, result_file)) + "\n"


def _blocks(log: RunLog, last: Summary, place: str | None, result_file: str) -> Iterator[str]:
    is_played = is_rehearsal(log.run_id)
    subject = f"{'Rehearsal' if is_played else 'Run'} of {literal(name_of(log.entry))}"
    yield f"# {subject} {verdict(last.status, last.reason)}"
    if is_played:
        yield f"> {REHEARSAL_NOTE}"
    if unknown := [write for write in last.writes if not write.is_applied]:
        yield "## Writes whose outcome is unknown"
        yield "Check in the other system whether each was made, before you run this again."
        yield _bullets(list(map(_write, unknown)))
    if failure := last.failure:
        yield "## Failure"
        yield inline(failure.cause)
        chain = " → ".join(literal(name_of(ref)) for ref in failure.chain)
        facts = {"At": place and literal(place), "Calls": chain, "What to change": inline(failure.remedy)}
        yield _bullets([f"{label}: {text}" for label, text in facts.items() if text])
    elif last.status == "success":
        yield from ("## Result", code_block(last.result, "json"))
    elif last.status == "stopped":
        yield f"The reason is {literal(last.reason)}."
    if last.can_retry and not is_played:
        yield RETRY_ADVICE
    if made := [write for write in last.writes if write.is_applied]:
        yield from ("## Writes that were made", _bullets(list(map(_write, made))))
    if log.messages:
        yield from ("## Messages", *(code_block(text, "text") for text in log.messages))
    if log.steps:
        more = ["The trace has the rest."] if len(log.steps) > MAX_LISTED else []
        yield from ("## Steps", _bullets([*map(inline, log.steps[:MAX_LISTED]), *more]))
    details = {"Entry": log.entry, "Id": log.run_id, **log.uses}
    link = f"[The result, with the trace since the last pause]({quote(result_file)})"
    yield from (
        "## Details",
        _bullets([*(f"{label}: {literal(text)}" for label, text in details.items()), link]),
    )


def _write(write: Write) -> str:
    arguments = f" with {literal(quoted(write.arguments))}" if write.arguments else ""
    stated = ", as a person has stated" if write.is_stated and write.is_applied else ""
    return f"{literal(name_of(write.tool_ref))}{arguments}{stated}: {literal(write.effect_id)}"


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


# How many of a segment's messages pop up. The report has the others.
_MAX_MESSAGES = 5


class Dialogue:
    """Takes the user through a session that has its plan: confirmations, forms, waits and the report."""

    def __init__(self, ls: ToubaServer, session: Session) -> None:
        self._ls, self._session, self._runs = ls, session, ls.runs
        self._prompter = Prompter(ls, session)
        self._log = RunLog(session.run_id, self._plan.entry)
        self._name = name_of(self._plan.entry)
        # The manifest under which the user has agreed to writes.
        self._confirmed: object = None
        # What the user has agreed to do without, and the edited files whose saved text they have agreed to.
        self._accepted_warnings: list[SetupWarning] = []
        self._accepted_unsaved: set[Path] = set()
        # For an editor that cannot tell us of unsaved files, a sentence that names those that matter.
        self._saved_note = ""

    @property
    def _plan(self) -> Plan:
        return self._session.current_plan

    async def start(self, asked: RunArguments) -> None:
        session = self._session
        try:
            asked = await self._with_rehearsal_offered(asked)
            given = asked.event if self._plan.is_trigger else asked.inputs
            filled = await self._filled_form() if given is None else given
            # The user may have edited anything meanwhile.
            await self._plan_again(asked)
            await self._confirm_warnings("Run")
            await self._confirm("Run", self._earlier_writes(filled))
        except Declined:
            await session.end()
            return
        plan, uses = self._plan, self._uses()
        session.tell(f"{'Rehearsing' if asked.rehearse else 'Running'} {self._name}{uses}.{self._saved_note}")
        inputs, event = plan.inputs_and_event(filled, is_new=given is None)
        await self._answer_waits(await self._with_progress(session.start(inputs, event)))

    async def resume(self, listed: JournalSummary, answers: dict[str, Any]) -> None:
        session = self._session
        paused = self._pick_up(listed)
        try:
            await self._confirm_warnings("Resume")
            await self._confirm("Resume")
        except Declined:
            if session.cancelled.is_set():
                await session.end()
            return
        session.tell(f"Resuming the {session.noun} of {self._name}{self._uses()}.{self._saved_note}")
        if answers or not paused.waits:
            paused = await self._with_progress(session.resume(answers))
        await self._answer_waits(paused)

    async def retry(self, listed: JournalSummary, outcomes: dict[str, Any]) -> None:
        session, stated = self._session, dict(outcomes)
        self._pick_up(listed)
        identity = identity_of(listed.run_id, listed.entry_ref, listed.inputs, [])
        try:
            await self._confirm_warnings("Retry")
            for write, form in await unsettled_writes(self._runs, session.root, listed):
                if write.effect_id not in stated:
                    stated[write.effect_id] = await outcome_of(self._prompter, write, form)
            await self._confirm("Retry", f"{identity} No call that has finished is repeated. ")
        except Declined:
            if session.cancelled.is_set():
                await session.end()
            return
        session.tell(f"Retrying the {session.noun} of {self._name}{self._uses()}.{self._saved_note}")
        last = await self._with_progress(session.retry(stated, listed.generation))
        if session.is_retry_refused and last.failure:
            text = f"Nothing was retried. {last.failure.cause} {last.failure.remedy}"
            session.tell(text, types.MessageType.Error)
        else:
            await self._answer_waits(last)

    def _pick_up(self, listed: JournalSummary) -> Summary:
        self._session.summary = summary = stored_summary(listed)
        self._log.add(summary)
        if has_source_changed(self._plan, listed):
            text = f"The source has changed. The {self._session.noun} keeps the program with which it began."
            self._session.tell(text, types.MessageType.Warning)
        return summary

    async def _plan_again(self, asked: RunArguments) -> None:
        session = self._session
        self._ls.watch.refresh()
        same_entry = replace(asked, entry=self._plan.entry) if asked.event is None else asked
        snapshot = session.view.snapshot
        session.plan = await plan_start(self._runs, snapshot, session.root, session.source, same_entry)

    async def _with_rehearsal_offered(self, asked: RunArguments) -> RunArguments:
        self._accepted_warnings = warnings = await setup_warnings(self._runs, self._plan)
        if not warnings:
            return asked
        offer = "In a rehearsal you play the tools and the model, and nothing is started."
        text = " ".join([*(warning.text for warning in warnings), offer])
        choice = await self._prompter.choose(text, ["Rehearse", "Run anyway"], warns=True)
        if choice is None:
            raise Declined
        if choice == "Rehearse":
            asked = replace(asked, rehearse=True)
            self._log.run_id = self._session.run_id = new_run_id(rehearse=True, wanted=asked.run_id)
            await self._plan_again(asked)
        return asked

    async def _filled_form(self) -> Any:
        plan = self._plan
        form = plan.form()
        if not form.sample:
            return {}
        what = "event" if plan.is_trigger else "inputs"
        verb = "Rehearse" if plan.options.rehearse else "Run"
        file = self._prompter.new_form_file(without_kind(plan.entry), f".{what}.json", verb)
        # An open buffer is the user's, and so is a text that they have left half written.
        if not file.is_open:
            with suppress(json_values.NotJsonError):
                last = json_values.parse(text) if (text := file.text()).strip() else None
                if form.violation(last):
                    file.write(form.refilled(last))
        return await self._prompter.fill(
            file, f"{verb} {self._name} with the {what} in {file.name}?", form.schema
        )

    def _uses(self) -> str:
        uses = self._plan.uses
        return f" with {', '.join(f'the {what} {name}' for what, name in uses.items())}" if uses else ""

    def _earlier_writes(self, inputs: object) -> str:
        """Warns of earlier runs that wrote and did not finish, since starting anew would pay twice."""
        found = [
            run
            for run, is_held, _ in reversed(self._runs.listing(self._session.root).runs())
            if run.entry_ref == self._plan.entry and run.writes and not (run.waits or is_held)
        ]
        if not found:
            return ""
        run = next((one for one in found if one.inputs == inputs), found[0])
        how = "failed" if run.failure else "was interrupted"
        verb = "Retry" if run.can_retry else "Resume"
        given = f" with {quoted(run.inputs)}" if run.inputs else ""
        others = f"It is one of {len(found)} such runs. " if len(found) > 1 else ""
        return (
            f"An earlier run{given} {how}. {writes_text(run.writes)} "
            f"A new run makes its writes again. To avoid that, use its {verb} lens or code action. {others}"
        )

    async def _confirm_warnings(self, verb: str) -> None:
        if new := [
            one for one in await setup_warnings(self._runs, self._plan) if one not in self._accepted_warnings
        ]:
            text, go = " ".join(warning.text for warning in new), f"{verb} anyway"
            if await self._prompter.choose(text, ["Not now", go], warns=True) != go:
                raise Declined
            self._accepted_warnings += new

    async def _confirm_unsaved(self) -> None:
        root, use, again = self._plan.root, "Use the saved files", "I have saved them"
        while not self._session.is_rehearsal:
            uris = await self._prompter.unsaved_uris()
            self._session.refresh_plan()
            if uris is None and (
                names := [display_path(file.path, root) for file in disk_reads(self._plan).named]
            ):
                self._saved_note = f" It reads {listing(names)} as saved, without any unsaved edits."
            files = unsaved_files(self._plan, map(path_of, uris or []))
            if all(file.path in self._accepted_unsaved for file in files):
                return
            edited = " ".join(
                f"`{display_path(path, root)}`, {role}, has unsaved changes." for path, role in files
            )
            text = f"{edited} A real run reads the saved text, without your edits."
            choice = await self._prompter.choose(text, ["Not now", again, use], warns=True)
            if choice == use:
                self._accepted_unsaved.update(file.path for file in files)
            elif choice != again:
                raise Declined

    async def _confirm(self, verb: str, why: str = "") -> None:
        await self._confirm_unsaved()
        manifest, writes = self._plan.manifest, self._plan.writes
        if self._session.is_rehearsal or not writes or manifest == self._confirmed:
            return
        text = (
            f"{why}This is a real run of {self._name}{self._uses()}. "
            f"It can make external writes through {listing(map(name_of, writes))}.{self._saved_note}"
        )
        go = f"{verb} for real"
        if await self._prompter.choose(text, [go, "Not now"], warns=True) != go:
            raise Declined
        self._confirmed = manifest

    async def _may_go_on(self) -> bool:
        """Confirms again if the manifest has changed, since the new one may send the money elsewhere."""
        self._session.refresh_plan()
        try:
            await self._confirm("Go on", "The manifest has changed. ")
        except Declined:
            if self._session.cancelled.is_set():
                raise
            return False
        return True

    async def _with_progress(self, segment: Awaitable[Summary]) -> Summary:
        session, numbers = self._session, count()

        def show(text: str) -> None:
            if next(numbers) < _MAX_MESSAGES:
                session.tell(self._prompter.labelled(f"{self._name} shows {quoted(text)}"))

        session.on_message = show
        with self._prompter.progress(f"{session.noun.capitalize()} of {self._name}"):
            summary = await segment
        self._log.add(summary)
        return summary

    async def _answer_waits(self, last: Summary) -> None:
        session = self._session
        while last.waits:
            if last.failure:
                session.tell(
                    self._prompter.labelled(f"{last.failure.cause} {last.failure.remedy}"),
                    types.MessageType.Error,
                )
            wait = last.waits[0]
            try:
                answer = await answer_to(self._prompter, wait, self._log.messages)
                is_answered = bool(answer) and await self._may_go_on()
            except Declined:
                last = await self._with_progress(session.end())
                break
            if not is_answered:
                session.tell(
                    f"The {session.noun} of {self._name} is paused. "
                    "Use its Resume lens or code action to continue."
                )
                return
            last = await self._with_progress(session.resume({wait.id: answer[0]}))
        await self._report(last)

    async def _report(self, last: Summary) -> None:
        session, plan = self._session, self._plan
        # The run is over, so its outcome must reach the client whatever becomes of the report.
        session.reply_now()
        stem = f"{without_kind(plan.entry)}.{session.noun}"
        page, result = (file_for(session.root, stem, suffix) for suffix in (".md", ".result.json"))
        self._log.uses = {what.capitalize(): name for what, name in plan.uses.items()}
        place = Locations(session.view, plan.air, plan.entry).label(last.failure) if last.failure else None
        sentences = [f"The {session.noun} of {self._name} {verdict(last.status, last.reason)}."]
        sentences += [last.failure.cause] if last.failure else []
        sentences += [writes_text(last.writes)] if last.writes else []
        sentences += [RETRY_ADVICE] if last.can_retry and not session.is_rehearsal else []
        is_bad = last.failure or last.unknown_writes
        session.tell(" ".join(sentences), types.MessageType.Error if is_bad else types.MessageType.Info)
        write_private(result, session.result)
        write_private(page, report(self._log, last, place, result.name))
        if not await self._prompter.show(page):
            session.tell(f"The report is in {page}")
