"""The indexes of replies, calls and their order agree with a plain search, and do work in proportion."""

from __future__ import annotations

import random
from collections.abc import Iterator

import pytest

from touba_core.runtime.values import Object, Value
from touba_core.scenarios import replies
from touba_core.scenarios.ordering import out_of_order
from touba_core.scenarios.replies import ReplyRequest, Route, Script, ToolCalls, matches
from touba_core.scenarios.text_patterns import with_text_patterns

TOOL = "tool:shop/Pay"
SCALARS = [0, 1, 1.0, True, None, "", "a", "ab", "aab", "b"]
TEXT_PATTERNS = ["<any>", "a<any>", "<any>b", "a<any>ab", "<any>a<any>"]


def request(facts: Object, route: Route = (), tick: int = 0) -> ReplyRequest:
    return ReplyRequest("tools", TOOL, facts, route, tick, None, False, False, {}, None)


def some_value(rng: random.Random, scalars: list[Value], depth: int = 2) -> Value:
    if not depth or rng.random() < 0.7:
        return rng.choice(scalars)
    parts = [some_value(rng, scalars, depth - 1) for _ in range(rng.randrange(3))]
    return parts if rng.random() < 0.5 else dict(zip("xy", parts, strict=False))


def some_request(rng: random.Random, tick: int) -> ReplyRequest:
    levels = [(f"parallel-{rng.randrange(3)}", str(rng.randrange(2))) for _ in range(rng.randrange(3))]
    return request({key: some_value(rng, SCALARS) for key in "xy"}, sum(levels, ()), tick)


def some_pattern(rng: random.Random) -> Object:
    return {key: some_value(rng, SCALARS + TEXT_PATTERNS) for key in rng.sample("xy", rng.randrange(3))}


def some_reply(rng: random.Random) -> Object:
    reply = {"when": some_pattern(rng), "value": rng.randrange(2), "times": rng.choice([1, 1, 2])}
    extras = {"branch": [rng.randrange(2)], "id": rng.choice("pq"), "after": [rng.choice("pq")]}
    return reply | {key: value for key, value in extras.items() if rng.random() < 0.3}


@pytest.mark.parametrize("seed", range(20))
def test_a_script_agrees_with_a_plain_search(seed: int) -> None:
    rng = random.Random(seed)
    script = Script({"any_text": "<any>", "tools": {TOOL: [some_reply(rng) for _ in range(80)]}})
    lines, contested = script.lines["tools", TOOL], {}
    for tick in range(80):
        asked, used = some_request(rng, tick), len(script.history)
        fitting = [line for line in lines if line.is_for(asked)]
        chosen = next((line for line in fitting if not line.is_spent), None)
        for line in fitting[: fitting.index(chosen)] if chosen else ():
            if chosen and line.outcome != chosen.outcome and any(map(asked.runs_beside, line.uses)):
                contested.setdefault(line.path, asked)
        script.answer(asked)
        assert script.history[used:] == ([(chosen, asked)] if chosen else [])
    assert list(script.contested.items()) == list(contested.items())

    too_early = []
    for line, asked in script.history:
        for name in line.reply.get("after", ()):
            uses = [use for one, use in script.history if one.reply.get("id") == name]
            last = next((use for use in reversed(uses) if not asked.runs_beside(use)), None)
            if last is None or last.tick >= asked.tick:
                too_early.append((line, asked, 0, last))
    assert list(out_of_order(script.history)) == too_early


def test_a_search_of_calls_agrees_with_a_plain_search() -> None:
    rng = random.Random(0)
    calls = ToolCalls([some_request(rng, tick) for tick in range(100)])
    for _ in range(300):
        pattern = with_text_patterns({"it": some_pattern(rng)}, ("it",), {"any_text": "<any>"})["it"]
        assert calls.matching(pattern) == [call for call in calls.all if matches(pattern, call.facts)]


@pytest.mark.parametrize("text", ["order {}", "order {} <any>"])
@pytest.mark.parametrize("is_parallel", [False, True])
def test_each_request_is_compared_with_one_reply(
    monkeypatch: pytest.MonkeyPatch, text: str, is_parallel: bool
) -> None:
    compared, plain, size = [], replies.differences, 300

    def counting(pattern: Value, value: Value, path: tuple[str, ...] = ()) -> Iterator[replies.Difference]:
        compared.append(pattern)
        return plain(pattern, value, path)

    monkeypatch.setattr(replies, "differences", counting)
    listed = [{"when": {"note": text.format(n)}, "value": n} for n in reversed(range(size))]
    script = Script({"any_text": "<any>", "tools": {TOOL: listed}})
    asked = [
        request({"note": text.format(n).replace("<any>", "x")}, ("parallel-1", str(n)) if is_parallel else ())
        for n in range(size)
    ]
    assert [script.answer(one)["value"] for one in asked] == list(range(size))
    calls = ToolCalls(asked)
    assert all(calls.matching(line.reply["when"]) == line.uses for line in script.lines["tools", TOOL])
    # For a reply and for a call, the object and its one member.
    assert len(compared) == 4 * size
