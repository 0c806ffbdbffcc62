"""The debug console's commands, which answer waits and fork runs. Unlike expressions, they start with `:`."""

from __future__ import annotations

from typing import NamedTuple, assert_never

from touba_core.base.diagnostic import listing
from touba_core.debug.debugger import Debugger
from touba_core.debug.live import WaitPoint
from touba_core.debug.source_map import DebugError
from touba_core.runner.forms import check_text
from touba_core.runner.waits import decision_title, question_of, quoted
from touba_core.runtime.outcome import Wait, WaitKind
from touba_core.runtime.trace import now
from touba_core.runtime.validation import first_violation
from touba_core.runtime.values import Object, Value, compact, read_json, to_value, without_none

VERBS: dict[WaitKind, tuple[str, ...]] = {
    "approval": ("approve", "reject", "answer"),
    "question": ("answer",),
    "tool": ("reply", "fail", "answer"),
    "decision": ("choose", "answer"),
}
_DECISIONS = {"approve": "approved", "reject": "rejected"}
HELP = """\
Write a Touba expression, or one of these:
:approve [COMMENT], :reject [COMMENT]   decide an approval
:answer TEXT                            answer a question; for another wait, the whole answer as JSON
:reply [JSON], :fail [MESSAGE]          play a tool, in a rehearsal
:choose NUMBER                          play an agent's model, in a rehearsal
:waits                                  list the waits so far
:fork NUMBER ANSWER                     rehearse from that wait with another answer, as in `:fork 1 reject`
:return                                 leave a fork"""


class AnswerChoice(NamedTuple):
    """One way to answer a wait, as a console command."""

    title: str
    verb: str
    # What follows the verb. With `asks`, it is only a draft, and `asks` says what to write in its place.
    words: str = ""
    asks: str | None = None


def answer_choices(wait: Wait, *, is_played: bool) -> list[AnswerChoice]:
    match wait.kind:
        case "approval" if wait.context["needs_evidence"] and not is_played:
            return [
                AnswerChoice(
                    verb.title(),
                    "answer",
                    compact({"decision": word, "evidence_ref": ""}),
                    "JSON, with its evidence",
                )
                for verb, word in _DECISIONS.items()
            ]
        case "approval":
            can_expire = is_played and "timeout_ms" in wait.context["policy"]
            decisions = [AnswerChoice(verb.title(), verb) for verb in _DECISIONS]
            return (
                [*decisions, AnswerChoice("Let it expire", "answer", "expired")] if can_expire else decisions
            )
        case "tool":
            return [
                AnswerChoice("Reply with the sample", "reply"),
                AnswerChoice("Write the reply", "reply", compact(wait.sample["value"]), "the value, as JSON"),
                AnswerChoice("Let it fail", "fail"),
            ]
        case "decision":
            choices = enumerate(wait.context["choices"], 1)
            ready = [
                AnswerChoice(decision_title(choice), "choose", str(number)) for number, choice in choices
            ]
            return [
                *ready,
                AnswerChoice("Write the decision", "answer", compact(wait.sample), "the decision, as JSON"),
            ]
        case "question":
            return [AnswerChoice("Answer", "answer", "", "the text")]
        case _:
            assert_never(wait.kind)


def answer_from(wait: Wait, verb: str, words: str, *, is_played: bool) -> Value:
    """Turns a command into an answer. It refuses an invalid one, since the run would fail on that."""
    if verb not in VERBS[wait.kind]:
        raise DebugError(f"This wait takes {listing((f':{one}' for one in VERBS[wait.kind]), 'or')}.")
    try:
        answer = to_value(_parse_answer(wait, verb, words))
    except ValueError as error:
        raise DebugError(f"The answer cannot be used: {error}.") from None
    # One use of a rehearsal is to see an invalid answer refused.
    if not (is_played and verb == "answer" and wait.kind != "approval"):
        schema = wait.schema
        if is_played and wait.kind == "approval" and isinstance(answer, dict):
            schema = schema["anyOf"][-1] | {"additionalProperties": True}
        if wrong := first_violation(answer, schema, ("answer",)):
            raise DebugError(wrong.sentence)
    if wait.kind == "approval" and not is_played:
        _check_real_decision(wait, answer if isinstance(answer, dict) else {"decision": answer})
    return answer


def _check_real_decision(wait: Wait, given: Object) -> None:
    if given["decision"] == "expired" and wait.deadline:
        raise DebugError(f"It does not expire before {wait.deadline}. A fork can play that.")
    needs_evidence = wait.kind == "approval" and wait.context["needs_evidence"]
    if needs_evidence and not given.get("evidence_ref", "").strip():
        raise DebugError(f"This decision must be attested. Give it as `:answer {compact(wait.sample)}`.")


def _parse_answer(wait: Wait, verb: str, words: str) -> Value:
    if verb in _DECISIONS:
        return without_none(decision=_DECISIONS[verb], comment=words or None)
    if verb == "reply":
        return {"ok": True, "value": _json(words)} if words else wait.sample
    if verb == "fail":
        return {"ok": False, "error": {"code": "Rehearsed", "message": words or "The author let it fail."}}
    if verb == "choose" and wait.kind == "decision":
        choices = {str(number): choice for number, choice in enumerate(wait.context["choices"], 1)}
        if words not in choices:
            raise DebugError(f"`:choose` takes a number from 1 to {len(choices)}.")
        return choices[words]
    if wait.kind == "question" or (wait.kind == "approval" and words.isalpha()):
        return words
    if (answer := _json(words)) is None:
        raise DebugError("An answer cannot be `null`.")
    return answer


def _json(words: str) -> Value:
    checked = check_text(words, {})
    if not checked.is_exact:
        wrong = checked.violations[0]
        raise DebugError(wrong.sentence if wrong.path else f"The answer {wrong.complaint}.")
    return read_json(words.removeprefix("\ufeff"))


def wait_prompt(waited: WaitPoint, *, is_played: bool) -> str:
    """Words a wait and its answers. It says if the run is real, since a fork may end at such a wait."""
    wait = waited.wait
    limit = f", before it expires at {wait.deadline}" if wait.deadline else ""
    question = f"{'Rehearsal' if is_played else 'Real run'}: {question_of(wait)}"
    ways = map(_choice_line, answer_choices(wait, is_played=is_played))
    return "\n".join([question, f"Answer in the debug console{limit}:", *ways])


def _choice_line(choice: AnswerChoice) -> str:
    about = choice.asks or choice.title
    command = f"  :{choice.verb} {choice.words}".rstrip()
    return command if about.lower() == choice.verb else f"{command}  ({about})"


async def run_command(debugger: Debugger, line: str) -> str:
    """Runs a console command, and returns what to tell the user."""
    verb, words = _split(line.lstrip().removeprefix(":"))
    if any(verb in verbs for verbs in VERBS.values()):
        return _answer(debugger, verb, words)
    match verb:
        case "waits":
            return "\n".join(map(_listed, debugger.timeline.waits.values())) or "There has been no wait."
        case "fork":
            return _fork(debugger, words)
        case "return" if debugger.is_fork:
            await debugger.leave_fork()
            return "Left the fork."
        case "return":
            raise DebugError("You are not in a fork.")
        case "help":
            return HELP
    raise DebugError("There is no such command. `:help` lists them.")


def _answer(debugger: Debugger, verb: str, words: str) -> str:
    wait = debugger.open_wait().wait
    if wait.deadline and wait.deadline <= now():
        debugger.answer("expired")
        return f"Your answer does not count: the approval expired at {wait.deadline}."
    debugger.answer(answer := answer_from(wait, verb, words, is_played=debugger.is_rehearsal))
    return f"Answered {quoted(answer)}."


def _fork(debugger: Debugger, words: str) -> str:
    number, rest = _split(words)
    waited = next((one for one in debugger.timeline.waits.values() if str(one.number) == number), None)
    if waited is None:
        raise DebugError("`:fork` takes a number from `:waits`, and then an answer, as in `:fork 1 reject`.")
    answer = answer_from(waited.wait, *_split(rest.removeprefix(":")), is_played=True)
    debugger.fork(waited, answer)
    return f"Forked a rehearsal at wait {number}, with {quoted(answer)}. `:return` leaves it."


def _listed(waited: WaitPoint) -> str:
    answer = "It is open." if waited.answer is None else f"The answer was {quoted(waited.answer)}."
    return f"{waited.number}. {question_of(waited.wait)} {answer}"


def _split(text: str) -> tuple[str, str]:
    first, _, rest = text.strip().partition(" ")
    return first, rest.strip()
