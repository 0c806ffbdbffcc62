"""Advice for a failed live attempt whose scenario may have been written for its scripted model alone."""

from __future__ import annotations

import re
from collections.abc import Iterator

from touba_core.air.links import reached_from
from touba_core.runtime.values import Object, Value
from touba_core.scenarios.playing import Playback
from touba_core.scenarios.text_patterns import TextPattern, placeholder_of
from touba_core.scenarios.verdicts import UnmetExpectation

_REPLY = (
    'If the model may call this tool, give it a reply with `"times": "any"`, which the scripted model need '
    "not use."
)
_SKIP = (
    'If this scenario exists to script a bad decision, add `"skip_live"` with the reason, and live tests '
    "skip it."
)


def is_rewording(scenario: Object, expected: Value, actual: Value) -> bool:
    """Whether two texts differ only where the expected one quotes the scripted model's words."""
    if not (isinstance(expected, str) and (words := _scripted_words(scenario))):
        return False
    if not any(text in expected for text in words):
        return False
    gaps = sorted([*words, *filter(None, [placeholder_of(scenario)])], key=len, reverse=True)
    pattern = TextPattern(expected)
    pattern.parts = re.split("|".join(map(re.escape, gaps)), expected)
    return pattern.accepts(actual)


def advice_for(scenario: Object, mismatches: list[UnmetExpectation], status: str, record: Playback) -> str:
    """Says how the scenario could suit a live model, or nothing. `status` is that of the attempt's run."""
    if mismatches and all(one.values and is_rewording(scenario, *one.values) for one in mismatches):
        placeholder = placeholder_of(scenario)
        addition = "" if placeholder else 'add `"any_text": "<any>"` to the scenario and '
        return (
            "The scenario has the scripted model's exact words here, which a live model will not repeat. To "
            f"accept any words, {addition}write `{placeholder or '<any>'}` in their place in each `when`, "
            "`result` and `calls`."
        )
    if mismatches and all(one.path in _unscripted_lookups(scenario, record) for one in mismatches):
        return _REPLY
    is_about_a_failure = scenario["expect"]["status"] == "failure" and "agents" in scenario
    return _SKIP if mismatches and is_about_a_failure and status in ("success", "stopped") else ""


def _unscripted_lookups(scenario: Object, record: Playback) -> list[tuple[str, str]]:
    """Lists the places of the replies that the file lacks, for tools that an agent uses and are no writes."""
    usable = {ref for agent in record.agent_calls for ref in reached_from(record.program.document, agent)}
    return [
        (request.section, request.ref)
        for request in record.unanswered
        if request.section == "tools"
        and not request.is_write
        and request.ref in usable - scenario.get("tools", {}).keys()
    ]


def _scripted_words(scenario: Object) -> set[str]:
    """Collects the phrases that the scripted models write. A single word may be an id or an enum's case."""
    replies = (reply for its in scenario.get("agents", {}).values() for reply in its)
    written = [reply.get(key) for reply in replies for key in ("answer", "arguments", "review")]
    given = set(_texts([scenario.get("inputs"), scenario.get("payload")]))
    return {text for text in _texts(written) if len(text.split()) > 1} - given


def _texts(value: Value) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
