"""Tells a played run step by step. A scenario's file lists replies by who gives them, and not in order."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby

from touba_core.base.refs import name_of, ref_kind
from touba_core.runtime.outcome import Outcome
from touba_core.runtime.values import Object, Value
from touba_core.scenarios.json_layout import one_line
from touba_core.scenarios.replies import ReplyRequest

_MAX_VALUE_LENGTH = 200
_MAX_STEPS = 24


def transcript(
    scenario: Object, exchanges: Iterable[tuple[ReplyRequest, Object]], outcome: Outcome
) -> list[str]:
    """Gives a line for the run's start, for each request with its reply, and for its end."""
    steps = [_step(request, reply) for request, reply in exchanges]
    steps = [step + _times(len(list(same))) for step, same in groupby(steps)]
    if (extra := len(steps) - _MAX_STEPS) > 1:
        steps[_MAX_STEPS // 2 : -_MAX_STEPS // 2] = [f"… {extra:,} more steps"]
    if outcome.failure:
        end = f"The run fails with {outcome.failure.code}: {outcome.failure.message}"
    else:
        end = "The run succeeds" if outcome.status == "success" else f"The run stops: {outcome.reason}"
    return [_start(scenario), *steps, end]


def _times(number: int) -> str:
    return f" ({number:,} times)" if number > 1 else ""


def _start(scenario: Object) -> str:
    given = scenario.get("inputs", {}) | {key: scenario[key] for key in ["payload"] if key in scenario}
    entry = scenario["entry"]
    return f"{_call(entry, given)} {'fires' if ref_kind(entry) == 'trigger' else 'starts'}"


def _step(request: ReplyRequest, reply: Object) -> str:
    name = name_of(request.ref)
    if request.section == "tools":
        return f"{_call(request.ref, request.facts)} {_outcome(reply)}"
    if request.section == "agents":
        return f"The model of {name} {_outcome(reply)}"
    if request.section == "questions":
        return f"Asked {_value(request.facts['prompt'])}, a person {_outcome(reply)}"
    signer = f"The signer {_value(reply['subject_ref'])}" if "subject_ref" in reply else "A signer"
    role = f" with the role {_value(request.policy['role'])}" if "role" in request.policy else ""
    return f"{signer}{role} is shown {_value(request.context)}: {reply.get('decision') or _outcome(reply)}"


def _outcome(reply: Object) -> str:
    match reply:
        case {"value": value}:
            return f"gives {_value(value)}"
        case {"answer": answer}:
            return f"answers {_value(answer)}"
        case {"call": ref, "arguments": dict(arguments)}:
            return f"chooses {_call(ref, arguments)}"
        case {"call": ref}:
            return f"chooses {name_of(ref)}"
        case {"failure": code}:
            return f"fails with {code}"
    others = {
        "error": "reports an error",
        "review": "asks a person for a review",
        "list_capabilities": "asks for its capabilities",
        "give_up": "gives up",
        "halted": "is halted, as another branch has ended the group",
    }
    return next(words for key, words in others.items() if key in reply)


def _call(ref: str, arguments: Object) -> str:
    return f"{name_of(ref)}({', '.join(f'{name}: {_value(value)}' for name, value in arguments.items())})"


def _value(value: Value) -> str:
    text = _written(value)
    return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[:_MAX_VALUE_LENGTH]}…"


def _written(value: Value) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_written(part)}" for name, part in value.items()) + "}"
    return f"[{', '.join(map(_written, value))}]" if isinstance(value, list) else one_line(value)
