"""Asks the user for choices, form files and the answers to waits, with nothing but standard LSP."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcMethodNotFound

from touba_core.base.refs import name_of
from touba_core.manifest.json_values import members_at
from touba_core.runner.types import Object, Wait, Write
from touba_core.runner.waits import decision_title, identity_of, lacks_approval_host, question_of, quoted
from touba_lsp.connection import as_message
from touba_lsp.running.form_files import FormFile, prune_answers
from touba_lsp.running.session import Session
from touba_lsp.server import ToubaServer

if TYPE_CHECKING:
    from touba_core.runner.forms import Form

_MAX_DECISIONS = 6
_WRITE_TITLES = {"approval": "Review in a file", "tool": "Write the reply", "decision": "Write the decision"}
_HELP = {
    "approval": "The decision is approved, rejected or cancelled.",
    "question": "The answer is a text.",
    "tool": 'A reply is {"ok": true, "value": …} or {"ok": false, "error": {"code": …, "message": …}}.',
    "decision": "Any of the context's choices will do. Name another target_ref to see it refused.",
}
_MADE, _NOT_MADE = "It was made: go on without sending it", "It was not made: send it again"
_PLAYED_SIGNER = " Add subject_ref or roles to play another signer."
_PLAYED_FAILURE = {"ok": False, "error": {"code": "Rehearsed", "message": "The author let it fail."}}
_EDIT, _AGAIN, _ANYWAY, _SAVED = "Edit it first", "Try again", "Send it anyway", "saved"
_SECONDS_TO_LIST = 10
_NO_PROMPTS = "This editor cannot show prompts."


class Declined(Exception):
    """The user has cancelled the run, or has declined to go on with it."""


class Prompter:
    """Shows one session's prompts. Each raises `Declined` if the run is cancelled meanwhile."""

    def __init__(self, ls: ToubaServer, session: Session) -> None:
        self._ls, self.session = ls, session
        self._can_prompt = True

    def labelled(self, text: str) -> str:
        return f"[Rehearsal] {text}" if self.session.is_rehearsal else text

    def new_form_file(self, stem: str, suffix: str, title: str) -> FormFile:
        return FormFile(self._ls.documents, self.session.root, stem, suffix, title)

    async def choose(self, text: str, titles: list[str], *, warns: bool = False) -> str | None:
        """Returns the title that the user chose, or None if the prompt is dismissed."""
        choice = await self._first_of(self._prompt(text, titles, warns=warns))
        if not self._can_prompt:
            advice = "Use `touba run` or `touba resume` in a terminal."
            self.session.tell(f"{_NO_PROMPTS} {advice}", types.MessageType.Warning)
        return choice

    async def _prompt(self, text: str, titles: list[str], *, warns: bool) -> str | None:
        kind = types.MessageType.Warning if warns else types.MessageType.Info
        by_shown = {as_message(title): title for title in titles}
        actions = list(map(types.MessageActionItem, by_shown))
        params = types.ShowMessageRequestParams(kind, as_message(self.labelled(text)), actions)
        try:
            chosen = await self._ls.window_show_message_request_async(params)
        except JsonRpcException as error:
            self._can_prompt = error.code != JsonRpcMethodNotFound.CODE
            return None
        return by_shown.get(chosen.title) if chosen else None

    async def _first_of(self, *signals: Awaitable[str | None]) -> str | None:
        session = self.session
        tasks = list(map(asyncio.ensure_future, signals))
        cancelled = asyncio.ensure_future(session.cancelled.wait())
        session.is_idle = True
        try:
            await asyncio.wait([*tasks, cancelled], return_when=asyncio.FIRST_COMPLETED)
        finally:
            session.is_idle = False
            done = [task for task in tasks if task.done()]
            for task in (*tasks, cancelled):
                task.cancel()
        if session.cancelled.is_set():
            raise Declined
        return done[0].result()

    async def unsaved_uris(self) -> list[str] | None:
        """Lists the files that the editor has edited and not saved, or None if it cannot tell us."""
        offered = members_at(self._ls.capability("experimental"))
        if not offered.get("toubaUnsavedFiles"):
            return None
        with suppress(JsonRpcException, TimeoutError):
            asking = self._ls.protocol.send_request_async("touba/unsavedFiles", {})
            uris = await asyncio.wait_for(asking, _SECONDS_TO_LIST)
            # Lua may encode an empty list as an object.
            return [uri for uri in uris if isinstance(uri, str)] if isinstance(uris, list) else []
        return None

    async def show(self, path: Path) -> bool:
        if not self._ls.client_supports("window.show_document.support"):
            return False
        params = types.ShowDocumentParams(self._ls.documents.uri_of(path), take_focus=True)
        with suppress(JsonRpcException):
            shown = await self._ls.window_show_document_async(params)
            return bool(shown and shown.success)
        return False

    async def fill(
        self,
        file: FormFile,
        question: str,
        schema: Object,
        key: str | None = None,
        *,
        is_lenient: bool = False,
        cancel_title: str | None = None,
    ) -> Any:
        """Returns the value in a form file, once the user has sent it and it fits the schema.

        A prompt is modal in some editors, so the user can put it away, and a save brings it back. A save
        never sends the file by itself: an editor that saves as one types would send half an amount.
        """
        # Imported here so that listing a project's runs does not load pydantic.
        from touba_core.runner.forms import read_filled

        cancel = cancel_title or f"Cancel the {self.session.noun}"

        async def signal(event: Awaitable[object], word: str) -> str:
            await event
            return word

        with self._offered(file):
            await self._first_of(signal(self.show(file.path), ""))
            text, titles = question, [file.title, _EDIT]
            while True:
                prompt = self._prompt(text, [*titles, cancel], warns=text != question)
                choice = await self._first_of(prompt, signal(file.submitted.wait(), file.title))
                if choice in (None, _EDIT):
                    # An editor may block on its request, or give up on it after some seconds.
                    self.session.reply_now()
                    self.session.tell(self.labelled(self._how_to_send(file)))
                    choice = await self._first_of(
                        signal(file.submitted.wait(), file.title), signal(file.saved(), _SAVED)
                    )
                if choice == cancel:
                    raise Declined
                file.submitted.clear()
                values, mistake = read_filled(written := file.text(), schema, key)
                file.publish(self._ls.diagnostics, mistake)
                if values and (choice == _ANYWAY or (mistake is None and choice != _SAVED)):
                    return values[0]
                text, titles = question, [file.title, _EDIT]
                if mistake:
                    line = written.count("\n", 0, mistake.start) + 1
                    text = f"{file.path.name}, line {line}: {mistake.message}"
                    titles = [_EDIT, _AGAIN, _ANYWAY] if is_lenient and values else [_EDIT, _AGAIN]

    def _how_to_send(self, file: FormFile) -> str:
        if self._can_prompt:
            return f"Save {file.path.name} when it is ready."
        return f"{_NO_PROMPTS} Send {file.path} with its code action."

    @contextmanager
    def _offered(self, file: FormFile) -> Iterator[None]:
        """Offers the lens and the code action that send a form file, which no other session may then use."""
        if earlier := self._ls.runs.waiting_for(file.path):
            earlier.form_file = None
            earlier.leave()
        self.session.form_file = file
        self._ls.refresh_lenses()
        try:
            yield
        finally:
            if self.session.form_file is file and not self._ls.runs.is_leaving:
                self.session.form_file = None
                file.publish(self._ls.diagnostics, None)
                self._ls.refresh_lenses()

    @contextmanager
    def progress(self, title: str) -> Iterator[None]:
        """Shows a progress bar, whose button cancels the run."""
        progress, token = self._ls.work_done_progress, str(uuid.uuid4())

        async def begin() -> None:
            with suppress(JsonRpcException):
                await progress.create_async(token)
                progress.begin(token, types.WorkDoneProgressBegin(title, cancellable=True))
                progress.tokens[token].add_done_callback(lambda _: self.session.cancel())

        is_offered = self._ls.client_supports("window.work_done_progress")
        beginning = asyncio.create_task(begin()) if is_offered else None
        try:
            yield
        finally:
            if beginning and not beginning.cancel() and progress.tokens.pop(token, None) is not None:
                progress.end(token, types.WorkDoneProgressEnd())


async def answer_to(prompter: Prompter, wait: Wait, messages: list[str]) -> list[Any]:
    """Asks for the answer to a wait. The list has that one value, or is empty if the run stays paused."""
    session = prompter.session
    question = _question(session, wait)
    if wait.kind == "question":
        return [await _answer_from_file(prompter, wait, wait.sample, messages)]
    if lacks_approval_host(wait, has_host=bool(session.current_plan.options.approval_host)):
        # No decision could be accepted, so asking for one would be pointless.
        advice = (
            "An approval host must attest this decision. Name its module in the setting `touba.approvalHost`."
        )
        session.tell(f"{wait.prompt} {advice}", types.MessageType.Warning)
        return []
    ready, write, cancel = _ready_answers(wait), _WRITE_TITLES[wait.kind], f"Cancel the {session.noun}"
    is_real = not session.is_rehearsal
    choice = await prompter.choose(question, [*ready, write, cancel], warns=is_real)
    if choice == cancel:
        raise Declined
    if choice is None:
        return []
    if choice == write:
        # Whoever only wants to read it must not approve a real payment with one more click.
        decision = {"decision": "rejected" if is_real else "approved", "comment": ""}
        draft = wait.sample if wait.kind != "approval" else _evidence(wait) | decision
        return [await _answer_from_file(prompter, wait, draft, messages)]
    if wait.kind == "approval" and _evidence(wait):
        return [
            await _answer_from_file(prompter, wait, {"decision": ready[choice], **_evidence(wait)}, messages)
        ]
    return [ready[choice]]


def _question(session: Session, wait: Wait) -> str:
    """Words a wait. A real run says which one it is, since it may have begun elsewhere or beside others."""
    if session.is_rehearsal or (run := session.listed()) is None:
        return question_of(wait)
    return f"{question_of(wait)} {identity_of(run.run_id, run.entry_ref, run.inputs, run.messages)}"


async def outcome_of(prompter: Prompter, write: Write, form: Form) -> Object:
    """Asks what became of a write that cannot be sent again. It raises `Declined` if that is left open."""
    session, tool = prompter.session, name_of(write.tool_ref)
    given = f" with {quoted(write.arguments)}" if write.arguments else ""
    named = f"the write of `{tool}`{given}, with the effect id {write.effect_id}"
    if write.is_applied and not write.is_stated:
        text, choices = f"The handler made {named}, and gave no usable result.", [_MADE]
    else:
        text = f"What became of {named}? It cannot be sent again safely, so look it up in the other system."
        text += " That system may still be at work on it, even after a timeout."
        choices = [_MADE, _NOT_MADE]
    # Some editors select the first choice, so that one must not state an outcome.
    choice = await prompter.choose(text, ["Not now", *choices], warns=True)
    if choice not in choices:
        raise Declined
    if choice == _NOT_MADE or not form.sample:
        return {"applied": choice == _MADE}
    tag = sha256(write.effect_id.encode()).hexdigest()[:8]
    file = prompter.new_form_file(f"run-write-{tag}", ".answer.json", "Send the answer")
    if not file.text():
        help = f"The `value` is what {tool} would have given. The program goes on with it."
        about = {"effect_id": write.effect_id, "arguments": write.arguments}
        file.write({"run": session.run_id, "help": help, "answer": form.sample, **about})
        prune_answers(file.path.parent)
    question = f"What would `{tool}` have given? Send the `answer` in {file.name}?"
    answer = await prompter.fill(file, question, form.schema, "answer", cancel_title="Not now")
    return {"applied": True, "value": answer["value"]}


def _ready_answers(wait: Wait) -> Object:
    if wait.kind == "tool":
        return {"Reply with the sample": wait.sample, "Let it fail": _PLAYED_FAILURE}
    if wait.kind == "decision":
        return {decision_title(choice): choice for choice in wait.context["choices"][:_MAX_DECISIONS]}
    return {"Approve": "approved", "Reject": "rejected"}


def _evidence(wait: Wait) -> dict[str, str]:
    return {"evidence_ref": ""} if wait.kind == "approval" and wait.context["needs_evidence"] else {}


async def _answer_from_file(prompter: Prompter, wait: Wait, draft: object, messages: list[str]) -> Any:
    session = prompter.session
    kind, is_played = wait.kind, session.is_rehearsal
    # A file for each wait keeps an old buffer from answering a new one. The draft counts too, or "Reject"
    # would open the file that an earlier "Approve" has filled in.
    tag = sha256(ascii((session.run_id, wait.id, draft)).encode()).hexdigest()[:8]
    file = prompter.new_form_file(f"{session.noun}-{kind}-{tag}", ".answer.json", "Send the answer")
    if not file.text():
        help = _HELP[kind] + (_PLAYED_SIGNER if is_played and kind == "approval" else "")
        run = session.listed()
        about = {"context": wait.context, "inputs": run and run.inputs, "shown_so_far": messages[-10:]}
        head = {session.noun: session.run_id, "question": wait.prompt, "help": help, "answer": draft}
        file.write(head | {key: value for key, value in about.items() if value})
        prune_answers(file.path.parent)
    asked = _question(session, wait) if kind == "question" else wait.prompt
    # One use of a rehearsal is to see an invalid answer refused.
    return await prompter.fill(
        file, f"{asked} Send the `answer` in {file.name}?", wait.schema, "answer", is_lenient=is_played
    )
