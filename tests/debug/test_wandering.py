"""Random moves through random programs, against the same run made straight through."""

import asyncio
import os
import random
from collections import Counter

import pytest

from tests.debug.driving import Driver
from tests.runtime.bench import WRITE, Bench
from tests.runtime.generating import WRITERS, World, program
from touba_core.runtime import admission
from touba_core.runtime.outcome import Outcome
from touba_core.runtime.state.journal import Journal
from touba_core.runtime.tools import process

SEEDS = range(int(os.environ.get("TOUBA_DEBUG_SEEDS", "8")))


def new_world(monkeypatch, seed, trouble):
    world = World(seed, trouble)

    async def start_modules(host, options, stack):
        host.provider = world

    monkeypatch.setattr(admission, "start_modules", start_modules)
    monkeypatch.setattr(process, "handler_output", world.handler_output)
    return world


def course(bench, outcome):
    """The ticks of each branch, and the kind of each record."""
    path = bench.store.journal_path(outcome.run_id)
    if not path.exists():
        return None
    journal = Journal.open(path)
    journal.close()
    ticks = {name.removeprefix(outcome.run_id): tick for name, tick in journal.frontier.items()}
    kinds = {
        (name.removeprefix(outcome.run_id), tick): one["what"]
        for (name, tick), one in journal.records.items()
    }
    return ticks, kinds


class Wanderer:
    def __init__(self, driver, world, seed):
        self._driver, self._debugger, self._world = driver, driver.debugger, world
        self._chance = random.Random(seed)
        self._views = {}
        self.forks = []

    def _check_the_view(self, stop):
        """A moment looks the same whenever it is shown."""
        debugger = self._debugger
        view = [(frame.spot, debugger.scopes(frame)) for frame in debugger.focus.stack]
        assert self._views.setdefault(stop.moment, view) == view

    async def _played(self, wait):
        if wait.kind == "decision":
            return await self._world.decide(wait.context, None)
        if wait.kind == "tool":
            return {"ok": True, "value": wait.context["arguments"]["n"] + 1}
        return World(0, 0).answer(wait)

    async def _fork(self):
        debugger, driver = self._debugger, self._driver
        waited = self._chance.choice(list(debugger.timeline.waits.values()))
        debugger.fork(waited, await self._played(waited.wait))
        while not isinstance(heard := await driver.next(), Outcome):
            if self._chance.random() < 0.1:
                await debugger.step_back(debugger.focus.thread.number)
            elif heard.reason == "wait":
                debugger.answer(await self._played(debugger.open_wait().wait))
            else:
                await debugger.step_or_continue()
        self.forks.append(heard)

    async def _look_back(self):
        debugger, choose = self._debugger, self._chance.choice
        # What had been let through before the stop may still arrive.
        for _ in range(50):
            await asyncio.sleep(0)
        calls, now = list(self._world.calls), len(debugger.timeline)
        for _ in range(choose([1, 3, 8])):
            await choose(
                [
                    debugger.reverse_continue,
                    *[lambda: debugger.step_back(choose(list(debugger.positions)))] * 3,
                ]
            )()
            self._check_the_view(await self._driver.next())
        if debugger.timeline.waits and len(self.forks) < 3:
            await self._fork()
            self._check_the_view(await self._driver.next())
        assert (self._world.calls, len(debugger.timeline)) == (calls, now)

    async def wander(self):
        debugger, chance = self._debugger, self._chance
        debugger.error_filters = {"refusal", "failure"}
        self._driver.break_at("give n", condition="n % 3 == 0")
        heard, looks = await self._driver.start({"n": 1}, provider_initial_mode="capabilities"), 12
        while not isinstance(heard, Outcome):
            self._check_the_view(heard)
            if looks and chance.random() < 0.15:
                looks -= 1
                await self._look_back()
            if debugger.stop.reason == "wait":
                debugger.answer(self._world.answer(debugger.open_wait().wait))
            else:
                await debugger.step_or_continue(
                    chance.choice(["in", "in", "over", "out", None]), chance.choice(list(debugger.positions))
                )
            heard = await self._driver.next()
        return heard


@pytest.mark.parametrize("trouble", [0, 25])
@pytest.mark.parametrize("seed", SEEDS)
async def test_moving_about_and_forking_change_nothing_of_the_run(tmp_path, monkeypatch, seed, trouble):
    bench = Bench(tmp_path, source := program(seed))
    for name in WRITERS:
        bench.binding(name)["effect_contract"] = WRITE
    calm = new_world(monkeypatch, seed, trouble)
    straight = await bench.starting({"n": 1}, on_wait=calm.on_wait)

    world = new_world(monkeypatch, seed, trouble)
    wanderer = Wanderer(Driver(bench, source), world, seed)
    debugged = await wanderer.wander()

    made = Counter((name, n) for name, n, _ in world.calls if name != "Spare")
    assert set(made.values()) <= {1}
    # Which branch fails first depends on how they interleave.
    if not trouble:
        assert debugged.result["messages"] == straight.result["messages"]
        assert made == Counter((name, n) for name, n, _ in calm.calls)
        assert course(bench, debugged) == course(bench, straight)
        endings = {
            (one.failure and one.failure.message, one.result["result"]) for one in (debugged, *wanderer.forks)
        }
        assert endings == {(None, 1)}
