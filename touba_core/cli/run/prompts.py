"""Asks a person in the terminal for the answers to a run's waits, and what became of its writes."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path

from touba_core.base.refs import name_of
from touba_core.base.terminal import END_OF_INPUT, discard_typed_input, is_terminal, read_input
from touba_core.cli.console import is_interactive, one_line, say
from touba_core.cli.run.flags import Flags
from touba_core.cli.run.report import ProgressLines, SourceFiles, show_value, show_wait, show_write
from touba_core.runner.errors import InputError
from touba_core.runner.files import parsed, read_json
from touba_core.runner.forms import Form, as_value, needs_evidence
from touba_core.runner.runs import Controls, Options, UnsettledWrite, WriteOutcome
from touba_core.runner.types import Object, Value, Wait
from touba_core.runner.waits import lacks_approval_host

_DECISIONS = {
    **dict.fromkeys(("approve", "approved", "yes", "y"), "approved"),
    **dict.fromkeys(("reject", "rejected", "no", "n"), "rejected"),
    **dict.fromkeys(("cancel", "cancelled"), "cancelled"),
}
_REHEARSAL_DECISIONS = _DECISIONS | dict.fromkeys(("expire", "expired"), "expired")
IS_APPLIED = {"applied": True, "not_applied": False}
_PAUSE = f"{END_OF_INPUT} leaves the run paused."


class Keyboard:
    """Reads lines from standard input, while the run's other branches go on."""

    def __init__(self) -> None:
        self._unread = b""

    def discard_input(self) -> None:
        """Drops what was typed before a request was shown, which cannot be an answer to it."""
        self._unread = b""
        discard_typed_input()

    async def line(self, prompt: str) -> str:
        """Raises `EOFError` at Ctrl-D, or at the end of the input."""
        say((f"{prompt}> ", "strong"), end="")
        while b"\n" not in self._unread and sys.stdin is not None and (more := await read_input()):
            self._unread += more
        line, newline, self._unread = self._unread.partition(b"\n")
        is_typed = is_terminal(sys.stdin)
        if not (newline and is_typed):
            say()
        # A file may lack its last line break. Half a line in a terminal was never confirmed.
        if not newline and (is_typed or not line):
            raise EOFError
        return line.removesuffix(b"\r").decode("utf-8-sig", errors="replace")


class Prompts:
    """Asks a person for the answer to a wait."""

    def __init__(self, keyboard: Keyboard, *, is_rehearsal: bool) -> None:
        self._keyboard = keyboard
        self._is_rehearsal = is_rehearsal

    async def answer(self, wait: Wait) -> Value:
        """Asks until the answer is usable, since a typo must not end the run. None leaves it paused."""
        asking = {
            "approval": self._approval,
            "question": self._text,
            "tool": self._reply,
            "decision": self._decision,
        }
        self._explain(wait)
        while True:
            try:
                return await asking[wait.kind](wait)
            except EOFError:
                return None
            except InputError as error:
                say((f"  {error}", "bad"))

    def _explain(self, wait: Wait) -> None:
        if wait.kind == "approval":
            _hint("Type approve, reject, cancel or pause. A comment may follow a colon.")
            if self._is_rehearsal:
                _hint(
                    'Or expire, or name a signer: {"decision": "approved", "subject_ref": "ann", "roles": []}'
                )
        elif wait.kind == "tool":
            show_value("sample", wait.sample["value"])
            _hint(f"Enter gives the sample. Or type a value, @FILE, or !Code and a message. {_PAUSE}")
        elif wait.kind == "decision":
            for number, choice in enumerate(wait.context["choices"], 1):
                say((f"  {number}. ", "strong"), _described(choice))
            _hint(f"Enter takes 1. Or type a number, or a decision as JSON. {_PAUSE}")

    async def _text(self, _: Wait) -> str:
        return await self._keyboard.line("answer")

    async def _approval(self, wait: Wait) -> Value:
        line = (await self._keyboard.line("decision")).strip()
        word, _, comment = (part.strip() for part in line.partition(":"))
        if word.lower() in ("pause", "p"):
            return None
        if line.startswith("{"):
            answer = _json(line)
        elif decision := (_REHEARSAL_DECISIONS if self._is_rehearsal else _DECISIONS).get(word.lower()):
            answer = {"decision": decision} | ({"comment": comment} if comment else {})
        else:
            raise InputError("Type approve, reject, cancel or pause.")
        if needs_evidence(wait, answer, is_rehearsal=self._is_rehearsal):
            while not answer.get("evidence_ref"):
                answer["evidence_ref"] = (await self._keyboard.line("evidence for the approval host")).strip()
        return answer

    async def _reply(self, wait: Wait) -> Object:
        line = await self._keyboard.line("reply")
        if line.startswith("!"):
            code, _, message = line[1:].strip().partition(" ")
            return {
                "ok": False,
                "error": {key: text for key, text in (("code", code), ("message", message)) if text},
            }
        if not line.strip():
            return dict(wait.sample)
        return _checked({"ok": True, "value": _value(line, wait.sample["value"])}, wait)

    async def _decision(self, wait: Wait) -> Value:
        assert wait.kind == "decision"
        line = (await self._keyboard.line("choice")).strip()
        if not line:
            return wait.sample
        # This is left to the runtime to judge, so that a forbidden choice shows the real refusal.
        if line.startswith(("{", "@")):
            return _value(line, {})
        choices = {str(number): choice for number, choice in enumerate(wait.context["choices"], 1)}
        if line not in choices:
            raise InputError(f"Type a number from 1 to {len(choices)}.")
        choice = dict(choices[line])
        for key in choice.keys() - {"action", "target_ref"}:
            if choice[key] != {}:
                choice[key] = _value(await self._keyboard.line(f"{key} (Enter keeps it)"), choice[key])
        return _checked(choice, wait)


def _checked(answer: Object, wait: Wait) -> Object:
    if found := Form(wait.schema, {}).violation(answer):
        raise InputError(f"This does not fit: {found.sentence}")
    return answer


def _hint(text: str) -> None:
    say((f"  {text}", "faint"))


def _described(choice: Object) -> str:
    target = choice.get("target_ref")
    action = choice["action"].replace("_", " ") if target is None else f"call {name_of(target)}"
    parts = (value for key, value in choice.items() if key not in ("action", "target_ref"))
    rest = (one_line(value) for value in parts if value != {})
    return " ".join([action, *rest])


def _value(line: str, sample: Value) -> Value:
    """Reads a typed value: the sample for an empty line, `@FILE`, or JSON. A text needs no quotes."""
    if not line.strip():
        return sample
    if line.startswith("@"):
        return as_value(read_json(Path(line[1:].strip())))
    return line if isinstance(sample, str) and not line.startswith('"') else _json(line)


def _json(line: str) -> Value:
    return as_value(parsed(line, "This"))


class Terminal:
    """Connects a run to the terminal: what is shown as it happens, and which waits are asked about."""

    def __init__(self, flags: Flags, options: Options, sources: SourceFiles, *, is_resumed: bool) -> None:
        self._options = options
        self._sources = sources
        self._asks_all = is_interactive() and flags.keys().isdisjoint({"--no-prompt", "--cancel-on-pause"})
        # This flag reads prepared answers too. Without it, a line typed before its question is dropped.
        self._reads_lines_in_order = "--interactive-user-inputs" in flags
        self._asks_questions = self._asks_all or self._reads_lines_in_order
        self._progress = ProgressLines(is_rehearsal=options.rehearse, is_resumed=is_resumed)
        self._keyboard = Keyboard()
        self._has_paused = False
        self.shown_waits: set[str] = set()

    def connect(self, controls: Controls, print_message: Callable[[str], None] | None) -> None:
        if is_terminal(sys.stderr):
            controls.on_event = self._progress.on_event
            controls.on_message = print_message or self._progress.on_message
        else:
            controls.on_event = self._progress.on_notice
        controls.on_traceback = self._progress.on_traceback
        if self._asks_questions:
            controls.on_wait = self._ask

    async def _ask(self, wait: Wait) -> Value:
        # A decision that nobody can attest would fail the run. After a pause, it can resume with a host.
        if (
            self._has_paused
            or not (self._asks_all or wait.kind == "question")
            or lacks_approval_host(wait, has_host=bool(self._options.approval_host))
        ):
            return None
        with self._progress.held():
            if wait.kind == "approval" or (wait.kind == "question" and not self._reads_lines_in_order):
                self._keyboard.discard_input()
            if self._asks_all:
                say()
            show_wait(wait, self._sources, is_rehearsal=self._options.rehearse)
            self.shown_waits.add(wait.id)
            answer = await Prompts(self._keyboard, is_rehearsal=self._options.rehearse).answer(wait)
            if self._asks_all:
                say()
        self._has_paused = answer is None
        return answer


async def ask_about_writes(writes: list[UnsettledWrite]) -> dict[str, WriteOutcome]:
    """Asks what became of each write. Ctrl-D gives no outcome at all, which leaves the run as it is."""
    keyboard, outcomes = Keyboard(), {}
    try:
        for write, form in writes:
            keyboard.discard_input()
            show_write(write)
            is_applied = write.is_applied or await _was_applied(keyboard)
            value = await _result(keyboard, form) if is_applied and form.sample else None
            outcomes[write.effect_id] = WriteOutcome(is_applied, value)
    except EOFError:
        return {}
    return outcomes


async def _was_applied(keyboard: Keyboard) -> bool:
    _hint(f"Look it up in the other system. If it was not applied, it is sent again. {END_OF_INPUT} leaves.")
    _hint("That system may still be at work on it, even after a timeout.")
    while True:
        word = (await keyboard.line("applied or not_applied")).strip().lower().replace(" ", "_")
        if word in IS_APPLIED:
            return IS_APPLIED[word]


async def _result(keyboard: Keyboard, form: Form) -> Value:
    _hint("Type the result that the program continues with, as JSON or @FILE.")
    show_value("sample", form.sample["value"])
    while True:
        line = (await keyboard.line("result")).strip()
        try:
            value = as_value(
                read_json(Path(line[1:])) if line.startswith("@") else parsed(line, "The result")
            )
        except InputError as error:
            say((f"  {error}", "bad"))
            continue
        if (wrong := form.violation({"value": value})) is None:
            return value
        say((f"  {wrong._replace(path=('result', *wrong.path[1:])).sentence}", "bad"))
