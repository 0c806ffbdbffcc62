"""What a run waits for and what it has written, in a sentence or two.

The language server imports this at start-up, so it loads nothing of the runtime.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, assert_never

from touba_core.base.diagnostic import listing
from touba_core.base.refs import name_of, ref_kind, value_name
from touba_core.runtime.trace import now

if TYPE_CHECKING:
    from touba_core.runtime.outcome import ApprovalContext, Wait, Write

_MAX_QUOTE, _MAX_CONTEXT, _MAX_FIELD = 300, 1000, 100
_BOOKKEEPING = ("refs", "values", "request_id", "policy", "deadline_at", "needs_evidence")
_WAITS_FOR = {
    "approval": "an approval",
    "question": "an answer",
    "tool": "a tool's reply",
    "decision": "an agent's decision",
}


def noun(*, is_rehearsal: bool) -> str:
    return "rehearsal" if is_rehearsal else "run"


def waits_for(kind: str) -> str:
    return f"waits for {_WAITS_FOR[kind]}"


def chain_text(refs: Iterable[str]) -> str:
    return " → ".join(map(name_of, refs))


def quoted(value: object, limit: int = _MAX_QUOTE) -> str:
    """Writes a value as JSON, cut to `limit`, so that nobody's text can pass for our own words."""
    text = json.dumps(value, ensure_ascii=False)
    hidden = len(text) - limit
    return text if hidden <= 0 else f"{text[:limit]}… ({hidden:,} more characters)"


def has_expired(wait: Wait) -> bool:
    """Whether its deadline has passed. The journal learns that only when the run is resumed."""
    return wait.deadline is not None and wait.deadline <= now()


def writes_text(writes: list[Write]) -> str:
    """Says which external writes a run has made or may have made. It is empty if there are none."""
    sentences: list[str] = []
    for is_made in (True, False):
        verb = "made" if is_made else "may also have made" if sentences else "may have made"
        if some := [write for write in writes if write.is_applied == is_made]:
            count = "an external write" if len(some) == 1 else f"{len(some)} external writes"
            tools = listing(dict.fromkeys(name_of(write.tool_ref) for write in some))
            sentences.append(f"It {verb} {count} through {tools}.")
    return " ".join(sentences)


def identity_of(run_id: str, entry: str, inputs: object, messages: list[str]) -> str:
    """Describes a run so that whoever must answer it can tell it from other runs of its entry."""
    given = f", started with {_context(inputs)}" if inputs else ""
    last = f" It last showed {quoted(messages[-1])}." if messages else ""
    return f"This is the run {run_id} of {name_of(entry)}{given}.{last}"


def question_of(wait: Wait) -> str:
    match wait.kind:
        case "approval":
            return _approval(wait.prompt, wait.context)
        case "tool":
            write = " In a real run this is an external write." if wait.context["is_external_write"] else ""
            given = f"It is called with {quoted(wait.context['arguments'])}.{write}"
            return f"{wait.prompt} {given} The sample is {quoted(wait.sample['value'])}."
        case "decision":
            seen, inputs = wait.context["observations"], wait.context["inputs"]
            last = f"It last saw {quoted(seen[-1])}." if seen else f"It is given {quoted(inputs)}."
            return f"{wait.prompt} {last}"
        case "question":
            return f"The program asks {quoted(wait.prompt)}."
    assert_never(wait.kind)


def _approval(prompt: str, context: ApprovalContext) -> str:
    about = {value_name(ref): value for ref, value in context["values"].items()}
    about |= {key: value for key, value in context.items() if key not in _BOOKKEEPING}
    # The handle of a literal or an expression is no name that the author would know.
    is_nameless = len(about) == 1 and ref_kind(next(iter(about)))
    parts = [prompt]
    if about:
        parts.append(f"It is about {_context(next(iter(about.values())) if is_nameless else about)}.")
    if policy := context.get("policy"):
        parts.append(f"Its policy is {quoted(policy)}.")
    return " ".join(parts)


def _context(value: object) -> str:
    """Quotes a value with its long texts cut, so that a model's text cannot push the amount out of sight."""
    whole = quoted(value, _MAX_CONTEXT)
    is_kept = isinstance(value, str) or len(whole) <= _MAX_QUOTE
    return whole if is_kept else quoted(_with_short_texts(value), _MAX_CONTEXT)


def _with_short_texts(value: object) -> object:
    if isinstance(value, dict):
        return {key: _with_short_texts(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(_with_short_texts, value))
    if isinstance(value, str) and len(value) > _MAX_FIELD:
        return f"{value[:_MAX_FIELD]}… ({len(value) - _MAX_FIELD:,} more characters)"
    return value


def lacks_approval_host(wait: Wait, *, has_host: bool) -> bool:
    """Whether any decision on this wait would fail the run, because nobody could attest who made it."""
    return wait.kind == "approval" and wait.context["needs_evidence"] and not has_host


def decision_title(decision: dict[str, Any]) -> str:
    if target := decision.get("target_ref"):
        return f"Call {name_of(target)} with {quoted(decision['arguments'])}"
    if "result" in decision:
        return f"Answer {quoted(decision['result'])}"
    return str(decision["action"]).replace("_", " ").capitalize()
