"""A run that pauses at each wait, or dies at a commit, against the same run made straight through."""

import asyncio
import os
import random
import re
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from tests.runtime.bench import WRITE
from tests.runtime.generating import WRITERS, World, program
from touba_core.runtime import admission, runs
from touba_core.runtime.options import Controls
from touba_core.runtime.retry import WriteOutcome
from touba_core.runtime.state.journal import Journal, summary
from touba_core.runtime.state.store import Store
from touba_core.runtime.tools import process

SEEDS = range(int(os.environ.get("TOUBA_REPLAY_SEEDS", "6")))
BUDGETS = ("max_tool_calls", "max_agent_invocations", "max_provider_calls", "max_steps")


class Trial:
    def __init__(self, project, monkeypatch, seed, trouble):
        self._project, self._patch, self._seed, self._trouble = project, monkeypatch, seed, trouble
        self._chance = random.Random(seed)
        for name in WRITERS:
            project.binding(name)["effect_contract"] = WRITE | {"retry_mode": "idempotency_key"}

    def _new_world(self):
        world = World(self._seed, self._trouble)

        async def start_modules(host, options, stack):
            host.provider = world

        self._patch.setattr(admission, "start_modules", start_modules)
        self._patch.setattr(process, "handler_output", world.handler_output)
        return world

    def _counts(self, run_id):
        path = self._project.store.journal_path(run_id)
        counts = summary(path)[1].counts if path.exists() else {}
        return Counter({kind: counts.get(kind, 0) for kind in BUDGETS})

    def straight(self):
        world = self._new_world()
        seen = self._project.run({"n": 1}, on_wait=world.on_wait)
        return seen, world, self._counts(seen.run_id)

    def paused(self):
        """Each resume answers only some of the waits."""
        world, shown, entered_again = self._new_world(), [], 0
        seen = self._project.run({"n": 1}, on_message=shown.append)
        while seen.waits and not seen.failure:
            chosen = self._chance.sample(seen.waits, self._chance.randint(1, len(seen.waits)))
            # A resume enters the node of an approval again, which costs a step outside a group.
            entered_again += chosen[0].kind == "approval" and not {"parallel", "human-review"} & set(
                chosen[0].ref.split(":")
            )
            answers = {wait.id: world.answer(wait) for wait in chosen}
            seen = self._project.resume(seen, answers=answers, on_message=shown.append)
            assert answers.keys().isdisjoint(wait.id for wait in seen.waits) or seen.failure
        return seen, world, self._counts(seen.run_id) - Counter(max_steps=entered_again), shown

    def retried(self):
        """A share of the calls fails once, and each failure is retried. A person tells of an open write."""
        world, shown = self._new_world(), []
        self._patch.setattr(process, "handler_output", world.unreliable_output)
        keys = {"on_wait": world.on_wait, "on_message": shown.append}
        seen, retries = self._project.run({"n": 1}, **keys), 0
        while seen.can_retry:
            made = {effect_id for *_, effect_id in world.calls}
            outcomes = {
                write.effect_id: (
                    WriteOutcome(True, write.arguments["n"] + 1)
                    if write.effect_id in made
                    else WriteOutcome(False)
                )
                for write in seen.open_writes
            }
            seen, retries = self._project.retry(seen, outcomes, **keys), retries + 1
        return seen, world, shown, retries

    def killed(self):
        """A copy of the journal after a commit is what the death of the process would leave."""
        first, copies, commit = self._new_world(), [], Journal.commit

        def copying(journal, **keys):
            commit(journal, **keys)
            if journal.progress.status != "finished":
                journal._database.backup(copy := sqlite3.connect(":memory:"))
                copies.append((copy, len(first.calls), set(first.approved)))

        with self._patch.context() as patch:
            patch.setattr(Journal, "commit", copying)
            run_id = self._project.run({"n": 1}, on_wait=first.on_wait).run_id
        for index in self._chance.sample(range(len(copies)), min(6, len(copies))):
            (copy, made, approved), world = copies[index], self._new_world()
            world.calls, world.approved = first.calls[:made], approved
            store = Store(self._project.folder / str(index))
            store.folder.mkdir(parents=True)
            with closing(sqlite3.connect(store.journal_path(run_id))) as database:
                copy.backup(database)
            outcome = asyncio.run(runs.resume(store, run_id, Controls(on_wait=world.on_wait)))
            yield outcome, world, summary(store.journal_path(run_id))[1].counts
        for copy, *_ in copies:
            copy.close()


def called(world):
    return Counter(call[:2] for call in world.calls)


def check_writes(world):
    """None is made under two ids, and no fallback follows one that its failed call made."""
    assert len({call for call in world.calls if call[2]}) == len(
        {call[:2] for call in world.calls if call[2]}
    )
    for name, n, _ in world.calls:
        assert not (world.has_written(name, n) and any(map(world.was_spared, first_calls(n))))


def first_calls(n):
    """The arguments of the callers that reached this one through the first statement of their body."""
    while n > 15:
        n, statement = n // 16, n % 16 // 4
        if statement == 1:
            yield n


@pytest.mark.parametrize("seed", SEEDS)
def test_pauses_and_deaths_change_nothing(bench, monkeypatch, seed):
    trial = Trial(bench(program(seed)), monkeypatch, seed, trouble=0)
    straight, world, counts = trial.straight()
    assert (straight.reason, set(called(world).values()) <= {1}) == ("completed", True)
    seen, other, its_counts, shown = trial.paused()
    assert (seen.value, shown, called(other), its_counts) == (1, straight.shown, called(world), +counts)
    for outcome, other, its_counts in trial.killed():
        shown = [message["text"] for message in outcome.result["messages"]]
        assert (outcome.reason, shown) == ("completed", straight.shown[len(straight.shown) - len(shown) :])
        assert (called(other).keys(), outcome.unknown_writes) == (called(world).keys(), [])
        assert all(its_counts.get(kind, 0) == counts[kind] for kind in BUDGETS[:2])
        check_writes(other)


@pytest.mark.parametrize("seed", SEEDS)
def test_failures_and_rejections_repeat_no_write_and_strand_no_run(bench, monkeypatch, seed):
    """Which branch fails first depends on the order, so the endings themselves may differ."""
    trial = Trial(bench(program(seed)), monkeypatch, seed, trouble=15)
    endings = ("completed", "explicit_stop", "human_approval_rejected", "ToolHandlerReportedError")
    for seen, world, *_ in (trial.straight(), trial.paused()):
        assert (seen.reason in endings, seen.generation, set(called(world).values()) <= {1}) == (
            True,
            None,
            True,
        )
        check_writes(world)
    for outcome, world, _ in trial.killed():
        assert (outcome.reason in (*endings, "EffectOutcomeUnknown"), outcome.generation) == (True, None)
        check_writes(world)


@pytest.mark.parametrize("seed", SEEDS)
def test_retries_end_as_a_run_with_no_failure_does(bench, monkeypatch, seed):
    source = re.sub(r" +on failure handler\n.*\n", "", program(seed))
    trial = Trial(bench(source), monkeypatch, seed, trouble=0)
    straight, world, counts = trial.straight()
    seen, other, shown, retries = trial.retried()
    assert (seen.value, shown, called(other), seen.unknown_writes) == (1, straight.shown, called(world), [])
    assert (len(seen.writes), trial._counts(seen.run_id)["max_tool_calls"]) == (
        len(straight.writes),
        counts["max_tool_calls"],
    )
    assert retries or not world.calls
