"""Statements, values and the clock."""

import time
from types import SimpleNamespace

import pytest

from tests.debug.driving import Driver
from tests.runtime.bench import Bench
from touba_core.debug.source_map import DebugError
from touba_core.runner import debug_console
from touba_core.runtime import budgets
from touba_core.runtime.human import approvals

FLOW = """
    limits run
        max_run_ms as 600000

    enum Speed
        slow
        fast
        instant

    function Flow
        takes speed as Speed, note as Optional of Text
        gives Int
        do
            match speed
                case Speed.slow
                    bind early as Int = 1
                case Speed.fast
                    bind late as Int = 2
                case Speed.instant
                    give 0
            if speed == Speed.slow
                give 1
            else if present note as said
                bind loud as Text = said ++ "!"
            else
                give 2
            give 3
"""
INPUTS = {"speed": "fast", "note": {"present": True, "value": "hi"}}


@pytest.fixture
def driver(tmp_path):
    return Driver(Bench(tmp_path, FLOW), FLOW)


async def test_each_step_is_a_statement_of_the_author_with_the_locals_that_it_can_read(driver):
    await driver.start(INPUTS)
    assert [(line, list(frame.values)[2:]) async for line, frame in driver.walk()] == [
        ("match speed", []),
        ("bind late as Int = 2", []),
        ("if speed == Speed.slow", []),
        ("if present note", []),
        ('bind loud as Text = said ++ "!"', ["said"]),
        ("give 3", []),
    ]


def test_a_breakpoint_on_a_case_is_for_when_it_is_taken(driver):
    assert driver.break_at("function Flow", "case Speed.fast") == ["match speed", "bind late as Int = 2"]


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"condition": "speed"}, "this is `Speed`"),
        ({"hit_rule": "% 0"}, "hit count"),
        ({"message": "{late}"}, "`late`"),
    ],
)
def test_a_breakpoint_that_cannot_work_is_refused(driver, keys, reason):
    with pytest.raises(DebugError, match=reason):
        driver.break_at("give 3", **keys)


async def test_a_condition_that_fails_stops_and_says_why(driver):
    driver.break_at("give 3", condition="1 // sum([0]) == 1")
    await driver.start(INPUTS)
    assert (await driver.go()).reason == "breakpoint"
    assert "condition has failed" in driver.messages[0]
    assert (await driver.go()).status == "success"


async def test_a_value_is_shown_as_an_expression_that_gives_it(driver):
    await driver.start(INPUTS)
    debugger, frame = driver.debugger, driver.debugger.focus.stack[0]
    for text in (
        '[some(date("2024-02-29")), none(Date)]',
        "[1.5, 2.0]",
        r'"é\n\"😀"',
        "[[Speed.fast], []]",
        "true",
    ):
        assert debugger.printer.text(debugger.evaluate(text, frame)) == text
    await driver.go()


async def test_an_answer_after_the_deadline_is_said_not_to_count(tmp_path, monkeypatch):
    source = """
        strategy Sign
            gives Text
            do
                human.approve
                    with context as 1
                    with timeout_ms as 3600000
                    into signed
                give signed.decision
    """
    driver = Driver(Bench(tmp_path, source), source)
    await driver.start({})
    assert (await driver.go()).reason == "wait"
    for module in (debug_console, approvals):
        monkeypatch.setattr(module, "now", lambda: "9999-01-01T00:00:00.000Z")
    assert "does not count" in await debug_console.run_command(driver.debugger, ":approve")
    assert (await driver.next()).reason == "human_approval_expired"


async def test_time_at_a_stop_is_not_the_runs(driver, monkeypatch):
    skipped = 0
    monkeypatch.setattr(budgets, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + skipped))
    await driver.start(INPUTS, run_timeout_ms=600_000)
    skipped += 3600
    await driver.go("over")
    await driver.debugger.reverse_continue()
    await driver.next()
    skipped += 3600
    assert (await driver.go()).result["result"] == 3
