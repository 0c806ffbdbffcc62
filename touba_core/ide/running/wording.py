"""What the editor says of a run in a line or two."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from touba_core.base.diagnostic import listing
from touba_core.base.printable import visible
from touba_core.manifest.requirements import name_of

_LONGEST_QUOTE, _LONGEST_CONTEXT, _LONGEST_FIELD = 300, 1000, 100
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


def as_message(text: str) -> str:
    """VS Code makes a link of `[label](command:…)` in a message, and a click on it runs the command."""
    return visible(text.replace("\n", " ")).replace("](", "] (")


def quoted(value: object, longest: int = _LONGEST_QUOTE) -> str:
    """As JSON, so that nobody's text can pass for our words."""
    text = json.dumps(value, ensure_ascii=False)
    hidden = len(text) - longest
    return text if hidden <= 0 else f"{text[:longest]}… ({hidden:,} more characters)"


def writes_text(writes: list[dict[str, Any]]) -> str:
    """Says which external writes a run has made or may have made. It is empty if there are none."""
    sentences: list[str] = []
    for is_made in (True, False):
        verb = "made" if is_made else "may also have made" if sentences else "may have made"
        if some := [write for write in writes if (write["state"] == "applied") == is_made]:
            count = "an external write" if len(some) == 1 else f"{len(some)} external writes"
            tools = listing(dict.fromkeys(name_of(write["tool_ref"]) for write in some))
            sentences.append(f"It {verb} {count} through {tools}.")
    return " ".join(sentences)


def identity_of(run_id: str, entry: str, inputs: object, messages: list[str]) -> str:
    """Tells one run from the others of its entry, for whoever must answer it."""
    given = f", started with {_context(inputs)}" if inputs else ""
    last = f" It last showed {quoted(messages[-1])}." if messages else ""
    return f"This is the run {run_id} of {name_of(entry)}{given}.{last}"


def question_of(wait: dict[str, Any]) -> str:
    context = wait["context"]
    match wait["kind"]:
        case "approval":
            return _approval(wait["prompt"], context)
        case "tool":
            write = " In a real run this is an external write." * bool(context.get("is_external_write"))
            given = f"It is called with {quoted(context['arguments'])}.{write}"
            return f"{wait['prompt']} {given} The sample is {quoted(wait['sample']['value'])}."
        case "decision":
            seen = context["observations"]
            last = f"It last saw {quoted(seen[-1])}." if seen else f"It is given {quoted(context['inputs'])}."
            return f"{wait['prompt']} {last}"
    return f"The program asks {quoted(wait['prompt'])}."


def _approval(prompt: str, context: dict[str, Any]) -> str:
    values = context.get("values") or {}
    about = {ref.removeprefix("value:"): value for ref, value in values.items()}
    about |= {key: value for key, value in context.items() if key not in _BOOKKEEPING}
    # The handle of a literal or an expression is no name that the author would know.
    is_nameless = len(about) == 1 and ":" in next(iter(about))
    parts = [prompt]
    if about:
        parts.append(f"It is about {_context(next(iter(about.values())) if is_nameless else about)}.")
    if policy := context.get("policy"):
        parts.append(f"Its policy is {quoted(policy)}.")
    return " ".join(parts)


def _context(value: object) -> str:
    """A long text, which a model may have written, must not push the amount out of sight."""
    whole = quoted(value, _LONGEST_CONTEXT)
    is_kept = isinstance(value, str) or len(whole) <= _LONGEST_QUOTE
    return whole if is_kept else quoted(_with_short_texts(value), _LONGEST_CONTEXT)


def _with_short_texts(value: object) -> object:
    if isinstance(value, dict):
        return {key: _with_short_texts(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(_with_short_texts, value))
    if isinstance(value, str) and len(value) > _LONGEST_FIELD:
        return f"{value[:_LONGEST_FIELD]}… ({len(value) - _LONGEST_FIELD:,} more characters)"
    return value


def decision_title(decision: dict[str, Any]) -> str:
    if target := decision.get("target_ref"):
        return f"Call {name_of(target)} with {quoted(decision['arguments'])}"
    if "result" in decision:
        return f"Answer {quoted(decision['result'])}"
    return str(decision["action"]).replace("_", " ").capitalize()
