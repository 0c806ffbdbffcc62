"""An interactive run, from the first question to the report."""

from __future__ import annotations

from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from lsprotocol import types

from touba_core.base.diagnostic import listing
from touba_core.ide.running.misfits import misfit
from touba_core.ide.running.report import RETRY_ADVICE, Story, report, verdict
from touba_core.ide.running.roots import shown
from touba_core.ide.running.summary import Summary, stored_summary
from touba_core.ide.running.wording import identity_of, quoted, writes_text
from touba_core.manifest import plain
from touba_core.manifest.needs import name_of
from touba_core.runtime.outcome import is_rehearsal, new_run_id
from touba_core.runtime.state.store import Listed
from touba_lsp.running.answering import answer_to, outcome_of
from touba_lsp.running.arguments import Arguments
from touba_lsp.running.asking import Asker, Declined
from touba_lsp.running.journals import has_source_changed
from touba_lsp.running.lacks import Lack, lacks_of
from touba_lsp.running.plans import Options, Plan, form_for, plan_of, unsettled_writes
from touba_lsp.running.replies import Locator
from touba_lsp.running.session import Session
from touba_lsp.running.sheets import Sheet, file_for, write_private

# Of one segment. The report has the others.
_MOST_MESSAGES = 5


class Dialogue:
    def __init__(self, session: Session, plan: Plan) -> None:
        self._session, self._runs = session, session.server.runs
        self._asker = Asker(session)
        self._story = Story(session.run_id, plan.entry)
        self._name = name_of(plan.entry)
        # The manifest under which the author has agreed to writes.
        self._confirmed: object = None
        # What the author has agreed to do without, and the edited files whose saved text they have agreed to.
        self._accepted_lacks: list[Lack] = []
        self._accepted_unsaved: set[Path] = set()
        # For an editor that cannot tell us of unsaved files, a sentence that names those that matter.
        self._saved_note = ""
        session.plan = plan

    @property
    def _plan(self) -> Plan:
        assert self._session.plan is not None
        return self._session.plan

    async def start(self, asked: Arguments) -> None:
        session = self._session
        try:
            asked = await self._with_rehearsal_offered(asked)
            given = asked.event if self._plan.is_trigger else asked.inputs
            filled = await self._filled_form() if given is None else given
            # The author may have edited anything meanwhile.
            await self._plan_again(asked)
            await self._confirm_lacks("Run")
            await self._confirm("Run", self._earlier_writes(filled))
        except Declined:
            await session.end()
            return
        plan, uses = self._plan, self._uses()
        session.tell(f"{'Rehearsing' if asked.rehearse else 'Running'} {self._name}{uses}.{self._saved_note}")
        inputs, event = plan.entrance(filled, is_new=given is None)
        await self._go_on(await self._watched(session.start(plan, inputs, event)))

    async def resume(self, listed: Listed, answers: dict[str, Any], changes: Options) -> None:
        session = self._session
        paused = self._picked_up(listed)
        try:
            await self._confirm_lacks("Resume")
            await self._confirm("Resume")
        except Declined:
            if session.cancelled.is_set():
                await session.end()
            return
        session.tell(f"Resuming the {session.noun} of {self._name}{self._uses()}.{self._saved_note}")
        if answers or not paused.waits:
            paused = await self._watched(session.resume(answers, changes))
        await self._go_on(paused, changes)

    async def retry(self, listed: Listed, outcomes: dict[str, Any], changes: Options) -> None:
        session, stated = self._session, dict(outcomes)
        self._picked_up(listed)
        identity = identity_of(listed.run_id, listed.entry_ref, listed.inputs, [])
        try:
            await self._confirm_lacks("Retry")
            for write in await unsettled_writes(self._runs, self._plan, listed):
                if write["effect_id"] not in stated:
                    stated[write["effect_id"]] = await outcome_of(session, write)
            await self._confirm("Retry", f"{identity} No call that has finished is repeated. ")
        except Declined:
            if session.cancelled.is_set():
                await session.end()
            return
        session.tell(f"Retrying the {session.noun} of {self._name}{self._uses()}.{self._saved_note}")
        last = await self._watched(session.retry(stated, changes, listed.generation))
        if session.is_retry_refused and last.failure:
            text = f"Nothing was retried. {last.failure['cause']} {last.failure['remedy']}"
            session.tell(text, types.MessageType.Error)
        else:
            await self._go_on(last, changes)

    def _picked_up(self, listed: Listed) -> Summary:
        self._session.summary = summary = stored_summary(listed)
        self._story.add(summary)
        if has_source_changed(self._plan, listed):
            text = f"The source has changed. The {self._session.noun} keeps the program with which it began."
            self._session.tell(text, types.MessageType.Warning)
        return summary

    async def _plan_again(self, asked: Arguments) -> None:
        session = self._session
        session.server.watch.look()
        same_entry = replace(asked, entry=self._plan.entry) if asked.event is None else asked
        session.plan = await plan_of(self._runs, session.view, same_entry)

    async def _with_rehearsal_offered(self, asked: Arguments) -> Arguments:
        self._accepted_lacks = lacks = await lacks_of(self._runs, self._plan)
        if not lacks:
            return asked
        offer = "In a rehearsal you play the tools and the model, and nothing is started."
        text = " ".join([*(lack.text for lack in lacks), offer])
        choice = await self._asker.choose(text, ["Rehearse", "Run anyway"], warns=True)
        if choice is None:
            raise Declined
        if choice == "Rehearse":
            asked = replace(asked, rehearse=True)
            self._story.run_id = self._session.run_id = new_run_id(rehearse=True, wanted=asked.run_id)
            await self._plan_again(asked)
        return asked

    async def _filled_form(self) -> Any:
        session, plan = self._session, self._plan
        form = await form_for(self._runs, plan)
        if not form.sample:
            return {}
        what, verb = (
            "event" if plan.is_trigger else "inputs",
            "Rehearse" if plan.options["rehearse"] else "Run",
        )
        sheet = Sheet(session, file_for(session.root, plan.entry.partition(":")[2], f".{what}.json"), verb)
        # An open buffer is the author's, and so is a text that they have left half written.
        if not sheet.is_open:
            with suppress(plain.NotJsonError):
                last = plain.parse(text) if (text := sheet.text()).strip() else None
                if misfit(last, form.schema):
                    sheet.write(form.refilled(last))
        return await self._asker.fill(
            sheet, f"{verb} {self._name} with the {what} in {sheet.name}?", form.schema
        )

    def _uses(self) -> str:
        uses = self._plan.uses(self._session.root)
        return f" with {', '.join(f'the {what} {name}' for what, name in uses.items())}" if uses else ""

    def _earlier_writes(self, inputs: object) -> str:
        """To start again after a failure is how a payment is made twice."""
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
            f"A new run makes its writes again, and its {verb} lens or action does not. {others}"
        )

    async def _confirm_lacks(self, verb: str) -> None:
        if new := [one for one in await lacks_of(self._runs, self._plan) if one not in self._accepted_lacks]:
            text, go = " ".join(lack.text for lack in new), f"{verb} anyway"
            if await self._asker.choose(text, ["Not now", go], warns=True) != go:
                raise Declined
            self._accepted_lacks += new

    async def _confirm_unsaved(self) -> None:
        root, use, again = self._session.root, "Use the saved files", "I have saved them"
        while not is_rehearsal(self._session.run_id):
            uris = await self._asker.unsaved_uris()
            self._session.look_again()
            if uris is None and (names := [shown(file.path, root) for file in self._plan.disk_reads.named]):
                self._saved_note = f" It reads {listing(names)} as saved, without any unsaved edits."
            files = self._plan.unsaved(uris or [])
            if all(file.path in self._accepted_unsaved for file in files):
                return
            edited = " ".join(f"`{shown(path, root)}`, {role}, has unsaved changes." for path, role in files)
            text = f"{edited} A real run reads the saved text, without your edits."
            choice = await self._asker.choose(text, ["Not now", again, use], warns=True)
            if choice == use:
                self._accepted_unsaved.update(file.path for file in files)
            elif choice != again:
                raise Declined

    async def _confirm(self, verb: str, why: str = "") -> None:
        await self._confirm_unsaved()
        manifest, writes = self._plan.manifest, self._plan.writes
        if is_rehearsal(self._session.run_id) or not writes or manifest == self._confirmed:
            return
        text = (
            f"{why}This is a real run of {self._name}{self._uses()}. "
            f"It can make external writes through {listing(map(name_of, writes))}.{self._saved_note}"
        )
        go = f"{verb} for real"
        if await self._asker.choose(text, [go, "Not now"], warns=True) != go:
            raise Declined
        self._confirmed = manifest

    async def _may_go_on(self) -> bool:
        """The next segment gets the manifest as it is now, which may send the money elsewhere."""
        self._session.look_again()
        try:
            await self._confirm("Go on", "The manifest has changed. ")
        except Declined:
            if self._session.cancelled.is_set():
                raise
            return False
        return True

    async def _watched(self, segment: Awaitable[Summary]) -> Summary:
        session, numbers = self._session, count()

        def show(text: str) -> None:
            if next(numbers) < _MOST_MESSAGES:
                session.tell(self._asker.marked(f"{self._name} shows {quoted(text)}"))

        session.on_message = show
        session.on_notice = lambda text: session.tell(text, types.MessageType.Warning)
        with self._asker.progress(f"{session.noun.capitalize()} of {self._name}"):
            summary = await segment
        self._story.add(summary)
        return summary

    async def _go_on(self, last: Summary, changes: Options | None = None) -> None:
        session = self._session
        while last.waits:
            if last.failure:
                session.tell(
                    self._asker.marked(f"{last.failure['cause']} {last.failure['remedy']}"),
                    types.MessageType.Error,
                )
            wait = last.waits[0]
            try:
                answer = await answer_to(session, wait, self._story.messages)
                is_answered = bool(answer) and await self._may_go_on()
            except Declined:
                last = await self._watched(session.end())
                break
            if not is_answered:
                session.tell(
                    f"The {session.noun} of {self._name} is paused. Its Resume lens or action goes on."
                )
                return
            last = await self._watched(session.resume({wait["id"]: answer[0]}, changes))
        await self._report(last)

    async def _report(self, last: Summary) -> None:
        session, plan = self._session, self._plan
        # The run is over, so its outcome must reach the client whatever becomes of the report.
        session.answer_now()
        stem = f"{plan.entry.partition(':')[2]}.{session.noun}"
        page, result = (file_for(session.root, stem, suffix) for suffix in (".md", ".result.json"))
        self._story.uses = {what.capitalize(): name for what, name in plan.uses(session.root).items()}
        place = Locator(session.view, plan.air, plan.entry).label(last.failure) if last.failure else None
        said = [f"The {session.noun} of {self._name} {verdict(last)}."]
        said += [last.failure["cause"]] if last.failure else []
        said += [writes_text(last.writes)] if last.writes else []
        said += [RETRY_ADVICE] if last.can_retry and not is_rehearsal(session.run_id) else []
        is_bad = last.failure or last.unknown_writes
        session.tell(" ".join(said), types.MessageType.Error if is_bad else types.MessageType.Info)
        write_private(result, session.result)
        write_private(page, report(self._story, last, place, result.name))
        if not await self._asker.show(page):
            session.tell(f"The report is in {page}")
