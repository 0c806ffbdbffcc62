"""The words in which the author answers a wait, and what they stand for."""

from __future__ import annotations

from typing import NamedTuple

from touba_core.base.diagnostic import listing
from touba_core.debug.errors import DebugError
from touba_core.ide.running.misfits import misfit
from touba_core.ide.running.typed import check_typed
from touba_core.ide.running.wording import decision_title
from touba_core.runtime.outcome import Wait, WaitKind
from touba_core.runtime.values import Object, Value, compact, read_json, taken_in, without_none

VERBS: dict[WaitKind, tuple[str, ...]] = {
    "approval": ("approve", "reject", "answer"),
    "question": ("answer",),
    "tool": ("reply", "fail", "answer"),
    "decision": ("choose", "answer"),
}
_DECISIONS = {"approve": "approved", "reject": "rejected"}


class Offer(NamedTuple):
    title: str
    verb: str
    # What follows the verb. With `asks`, it is only a draft, and `asks` says what to write in its place.
    words: str = ""
    asks: str | None = None


def offers(wait: Wait, *, is_played: bool) -> list[Offer]:
    match wait.kind:
        case "approval" if wait.context["needs_evidence"] and not is_played:
            return [
                Offer(
                    verb.title(),
                    "answer",
                    compact({"decision": word, "evidence_ref": ""}),
                    "JSON, with its evidence",
                )
                for verb, word in _DECISIONS.items()
            ]
        case "approval":
            can_expire = is_played and "timeout_ms" in wait.context["policy"]
            decisions = [Offer(verb.title(), verb) for verb in _DECISIONS]
            return decisions + [Offer("Let it expire", "answer", "expired")] * can_expire
        case "tool":
            return [
                Offer("Reply with the sample", "reply"),
                Offer("Write the reply", "reply", compact(wait.sample["value"]), "the value, as JSON"),
                Offer("Let it fail", "fail"),
            ]
        case "decision":
            choices = enumerate(wait.context["choices"], 1)
            ready = [Offer(decision_title(choice), "choose", str(number)) for number, choice in choices]
            return [
                *ready,
                Offer("Write the decision", "answer", compact(wait.sample), "the decision, as JSON"),
            ]
    return [Offer("Answer", "answer", "", "the text")]


def answer_from(wait: Wait, verb: str, words: str, *, is_played: bool) -> Value:
    """A mistake is refused here, since the run would fail on it."""
    if verb not in VERBS[wait.kind]:
        raise DebugError(f"This wait takes {listing((f':{one}' for one in VERBS[wait.kind]), 'or')}.")
    try:
        answer = taken_in(_meant(wait, verb, words))
    except ValueError as error:
        raise DebugError(f"The answer cannot be used: {error}.") from None
    # To see a misfit refused is one of the uses of a rehearsal.
    if not (is_played and verb == "answer" and wait.kind != "approval"):
        schema = wait.schema
        if is_played and wait.kind == "approval" and isinstance(answer, dict):
            schema = schema["anyOf"][-1] | {"additionalProperties": True}
        if wrong := misfit(answer, schema, ("answer",)):
            raise DebugError(wrong.sentence)
    if wait.kind == "approval" and not is_played:
        _check_real_decision(wait, answer if isinstance(answer, dict) else {"decision": answer})
    return answer


def _check_real_decision(wait: Wait, given: Object) -> None:
    if given["decision"] == "expired" and wait.deadline:
        raise DebugError(f"It does not expire before {wait.deadline}. A fork can play that.")
    if wait.context["needs_evidence"] and not given.get("evidence_ref", "").strip():
        raise DebugError(f"This decision must be attested. Give it as `:answer {compact(wait.sample)}`.")


def _meant(wait: Wait, verb: str, words: str) -> Value:
    if verb in _DECISIONS:
        return without_none(decision=_DECISIONS[verb], comment=words or None)
    if verb == "reply":
        return {"ok": True, "value": _json(words)} if words else wait.sample
    if verb == "fail":
        return {"ok": False, "error": {"code": "Rehearsed", "message": words or "The author let it fail."}}
    if verb == "choose":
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
    verdict = check_typed(words, {})
    if not verdict.is_exact:
        wrong = verdict.misfits[0]
        raise DebugError(wrong.sentence if wrong.path else f"The answer {wrong.complaint}.")
    return read_json(words.removeprefix("\ufeff"))
