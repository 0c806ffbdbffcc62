"""Asks a person for the answer to a wait."""

from __future__ import annotations

from pathlib import Path

from touba_core.cli.json_text import InputError, one_line, parsed, read_json
from touba_core.cli.messages import say
from touba_core.cli.run.keyboard import Keyboard
from touba_core.cli.run.waits import show_value
from touba_core.ide.running.misfits import misfit
from touba_core.manifest.requirements import name_of
from touba_core.runtime.errors import RunError
from touba_core.runtime.human.signers import read_decision
from touba_core.runtime.outcome import Wait
from touba_core.runtime.values import Object, Value, taken_in

_DECISIONS = {
    **dict.fromkeys(("approve", "approved", "yes", "y"), "approved"),
    **dict.fromkeys(("reject", "rejected", "no", "n"), "rejected"),
    **dict.fromkeys(("cancel", "cancelled"), "cancelled"),
}
_PLAYED_DECISIONS = _DECISIONS | dict.fromkeys(("expire", "expired"), "expired")
_PAUSE = "Ctrl-D leaves the run paused."


class Prompts:
    def __init__(self, keyboard: Keyboard, *, is_rehearsal: bool) -> None:
        self._keyboard = keyboard
        self._is_rehearsal = is_rehearsal

    async def answer(self, wait: Wait) -> Value:
        """None leaves the run paused. A slip of the hand is asked about again, and does not end the run."""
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
            except (InputError, RunError) as error:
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
        elif decision := (_PLAYED_DECISIONS if self._is_rehearsal else _DECISIONS).get(word.lower()):
            answer = {"decision": decision} | ({"comment": comment} if comment else {})
        else:
            raise InputError("Type approve, reject, cancel or pause.")
        read = read_decision(answer, is_played=self._is_rehearsal)
        if wait.context["needs_evidence"] and read.decision in ("approved", "rejected"):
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
        return (
            _fitting({"ok": True, "value": _value(line, wait.sample["value"])}, wait)
            if line.strip()
            else dict(wait.sample)
        )

    async def _decision(self, wait: Wait) -> Value:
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
        return _fitting(choice, wait)


def _fitting(answer: Object, wait: Wait) -> Object:
    if found := misfit(answer, wait.schema):
        raise InputError(f"This does not fit: {found.sentence}")
    return answer


def _hint(text: str) -> None:
    say((f"  {text}", "faint"))


def _described(choice: Object) -> str:
    action = (
        f"call {name_of(choice['target_ref'])}"
        if "target_ref" in choice
        else choice["action"].replace("_", " ")
    )
    rest = (
        one_line(value)
        for key, value in choice.items()
        if key not in ("action", "target_ref") and value != {}
    )
    return " ".join([action, *rest])


def _value(line: str, sample: Value) -> Value:
    """Where a text is wanted, it needs no quotes."""
    if not line.strip():
        return sample
    if line.startswith("@"):
        return _taken(read_json(Path(line[1:].strip())))
    return line if isinstance(sample, str) and not line.startswith('"') else _json(line)


def _json(line: str) -> Value:
    return _taken(parsed(line, "This"))


def _taken(value: object) -> Value:
    try:
        return taken_in(value)
    except ValueError as error:
        raise InputError(f"This cannot be used: {error}.") from None
