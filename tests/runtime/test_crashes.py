"""The run's process is really killed, just before and just after each write to its journal."""

import asyncio
import multiprocessing
import os
import signal
import sqlite3
import stat
from collections import Counter
from contextlib import closing
from itertools import count
from types import SimpleNamespace

import pytest

from tests.runtime.bench import WRITE, Bench
from touba_core.runtime import runs
from touba_core.runtime.errors import AdmissionError
from touba_core.runtime.retry import WriteOutcome
from touba_core.runtime.state import journal as journal_module
from touba_core.runtime.state.journal import Journal

PROGRAM = """
    tool Read
        takes n as Int
        gives Int
    tool Pay
        takes n as Int
        gives Int
    strategy Run
        gives List of Int
        uses Read
        uses Pay
        do
            Read
                with n as 1
                into first
            Pay
                with n as first
                into paid
            parallel Pay
                each n in [paid + 1, paid + 2]
                with n as n
                max_concurrency 2
                max_items 2
                into others
            give concat([paid], others)
    strategy Wait
        uses Pay
        do
            human.approve
                with context as 1
                into approval
            Pay
                with n as 1
                into paid
    trigger Hook
        on request POST "/"
        runs strategy Run
        limits
            max_runs_per_day as 1
            timeout_ms as 60000
    """
RUN = SimpleNamespace(run_id="run-1", waits=[])
FORK = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def paying(folder, mode):
    folder.mkdir(exist_ok=True)
    project = Bench(folder, PROGRAM)
    project.binding("Pay")["effect_contract"] = WRITE | {"retry_mode": mode}
    for name in ("Read", "Pay"):
        project.plan(name, "reply['value'] = n * 10")
    return project


def killed_at(project, moment, work=lambda project: project.run(run_id="run-1")):
    """Whether the run got so far. Two moments belong to each commit."""

    def run():
        moments, commit = count(), Journal.commit

        def die_if_due():
            if next(moments) == moment:
                os.kill(os.getpid(), signal.SIGKILL)

        def watched(journal, **keys):
            die_if_due()
            commit(journal, **keys)
            die_if_due()

        Journal.commit = watched
        work(project)

    process = FORK.Process(target=run)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def committed(project):
    """The results of the calls that the journal holds, and how many writes it has as dispatched."""
    with closing(Journal.open(project.store.journal_path("run-1"))) as journal:
        results = [
            record["value"]
            for record in journal.records.values()
            if record["what"] == "tool" and "value" in record
        ]
        return results, len(journal.progress.unknown_writes), journal.progress.status


@pytest.mark.parametrize("mode", ["none", "reconcile", "idempotency_key"])
def test_no_write_is_repeated_and_no_result_is_lost(tmp_path, mode):
    endings = Counter()
    for moment in count(1):
        project = paying(tmp_path / str(moment), mode)
        if not killed_at(project, moment):
            break
        results, open_writes, status = committed(project)
        seen = project.resume(RUN)
        endings[seen.reason] += 1
        requests = [entry["request"] for entry in project.log]
        for result in results:
            assert sum(request["arguments"]["n"] * 10 == result for request in requests) == 1
        for n in (10, 101, 102):
            effects = [request["effect"] for request in requests if request["arguments"]["n"] == n]
            assert len({effect["effect_id"] for effect in effects}) <= 1
            assert len(effects) <= (2 if mode == "idempotency_key" else 1)
            assert len({effect["attempt_index"] for effect in effects}) == len(effects)
        if status == "finished":
            assert seen.reason == "HumanApprovalCheckpointAlreadyConsumed"
        elif open_writes and mode != "idempotency_key":
            assert (
                seen.reason
                == {"none": "EffectOutcomeUnknown", "reconcile": "EffectReconciliationRequired"}[mode]
            )
            assert len(seen.unknown_writes) == open_writes
        else:
            assert (seen.value, seen.unknown_writes) == ([100, 1010, 1020], [])
    assert endings.total() == 23
    assert len(endings) == (2 if mode == "idempotency_key" else 3)


# Just after the first write is on record as dispatched.
FIRST_WRITE = 5


def test_a_write_is_not_repeated_under_a_binding_that_has_changed(tmp_path):
    project = paying(tmp_path, "idempotency_key")
    assert killed_at(project, FIRST_WRITE)
    schema = {"schema_version": "touba-handler-configuration-v1", "fields": {"bank": {"type": "string"}}}
    project.binding("Pay")["configuration"] = {"schema": schema, "values": {"bank": "other"}}
    assert project.resume(RUN).reason == "EffectRequestConflict"
    project.binding("Pay")["effect_contract"] = {"kind": "none"}
    assert (project.resume(RUN).reason, project.started) == ("EffectOutcomeUnknown", ["Read"])


def test_an_approval_that_the_manifest_added_after_a_crash_is_not_skipped(tmp_path):
    project = paying(tmp_path, "idempotency_key")
    assert killed_at(project, FIRST_WRITE)
    project.binding("Pay")["approval_policy"] = {}
    assert (project.resume(RUN).reason, project.started) == ("ToolApprovalRequired", ["Read"])
    seen = asyncio.run(runs.cancel(project.store, "run-1"))
    assert (seen.status, len(seen.unknown_writes), project.store.unfinished()) == ("cancelled", 1, [])


def test_of_two_resumes_at_once_one_wins(tmp_path):
    project = paying(tmp_path, "none")
    paused = project.run(entry="Wait")
    project.save = dict
    start, reasons = FORK.Barrier(2), FORK.SimpleQueue()

    def resume():
        start.wait()
        reasons.put(str(project.resume(paused, "approved").reason))

    # The winner's handler keeps the run busy until the other has its answer.
    project.plan("Pay", "while not (folder / 'lost').exists(): time.sleep(0.005)\nreply['value'] = 1")
    processes = [FORK.Process(target=resume) for _ in range(2)]
    for process in processes:
        process.start()
    assert reasons.get() == "HumanApprovalCheckpointBusy"
    (tmp_path / "lost").touch()
    assert (reasons.get(), project.started) == ("completed", ["Pay"])
    for process in processes:
        process.join()


@pytest.mark.parametrize(
    ("expected", "keys", "code"),
    [
        (runs.ExpectedRun(generation=0), {}, "HumanApprovalCheckpointAlreadyConsumed"),
        (runs.ExpectedRun(entry="Run"), {}, "HumanApprovalCheckpointIncompatible"),
        (None, {"max_loop_iterations": 5}, "HumanApprovalCheckpointIncompatible"),
        (None, {"rehearse": True}, "HumanApprovalCheckpointIncompatible"),
        (runs.ExpectedRun(brings_inputs=True), {}, "ResumeInputsNotAllowed"),
    ],
)
def test_a_resume_that_is_refused_leaves_the_run_as_it_was(tmp_path, expected, keys, code):
    project = paying(tmp_path, "none")
    paused = project.run(entry="Wait")
    assert project.resume(paused, "approved", expected=expected, **keys).reason == code
    assert (
        project.resume(paused, "approved", expected=runs.ExpectedRun(paused.generation)).reason == "completed"
    )


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        ("PRAGMA user_version = 3", "HumanCheckpointInvalid"),
        ("UPDATE facts SET json = json_set(json, '$.options.limits', 3)", "HumanCheckpointInvalid"),
        ("UPDATE facts SET json = json_set(json, '$.waits[0]', 3)", "HumanCheckpointInvalid"),
        ("UPDATE facts SET json = '[' WHERE name = 'progress'", "HumanCheckpointInvalid"),
        ("UPDATE records SET json = replace(json, 'approval', 'tool')", "InvalidHumanApprovalCheckpoint"),
    ],
)
def test_a_journal_is_private_and_damage_to_it_is_noticed(tmp_path, damage, code):
    project = paying(tmp_path, "none")
    paused = project.run(entry="Wait")
    path = project.store.journal_path(paused.run_id)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(damage)
    assert (project.resume(paused, "approved").reason, project.started) == (code, [])
    assert project.resume(RUN).reason == "HumanApprovalCheckpointIntegrityMismatch"


PAYS_ONCE_FOR_A_KEY = """
paid = folder / f"paid {n}"
key = request["effect"]["effect_id"] + "\\n"
if not (has_key and paid.exists() and key in paid.read_text()):
    with paid.open("a") as ledger:
        ledger.write(key)
reply["value"] = n * 10
if n in (10, 101) and request["effect"]["attempt_index"] == 1:
    sys.exit(1)
"""


def carry_on(project):
    """Retries until the run ends, and says of each open write what the ledger shows."""
    while (run := project.store.find("run-1")).status != "success":
        try:
            # As a front end does, it looks at the ledger only once no orphaned handler can add to it.
            runs.retryable(project.store, "run-1")
        except AdmissionError as error:
            if error.code != "HumanApprovalCheckpointBusy":
                raise
            continue
        amounts = {write.effect_id: write.arguments["n"] for write in run.open_writes if write.needs_outcome}
        outcomes = {
            effect_id: WriteOutcome(True, n * 10)
            if (project.folder / f"paid {n}").exists()
            else WriteOutcome(False)
            for effect_id, n in amounts.items()
        }
        seen = project.retry(RUN, outcomes)
        assert seen.reason in ("completed", "ToolHandlerNonZeroExit")
    return run


@pytest.mark.parametrize("mode", ["none", "idempotency_key"])
def test_a_retry_that_is_killed_at_any_commit_still_pays_each_once(tmp_path, mode):
    for moment in count():
        project = paying(tmp_path / str(moment), mode)
        project.plan("Pay", f"has_key = {mode != 'none'}{PAYS_ONCE_FOR_A_KEY}")
        assert project.run(run_id="run-1").can_retry
        was_killed = killed_at(project, moment, carry_on)
        run = carry_on(project)
        ledger = {path.name: len(path.read_text().split()) for path in project.folder.glob("paid *")}
        assert ledger == {"paid 10": 1, "paid 101": 1, "paid 102": 1}
        assert (run.result, run.unknown_writes, project.started.count("Read")) == (
            ([100, 1010, 1020],),
            [],
            1,
        )
        if not was_killed:
            break
    assert moment >= 20


def test_a_resume_lets_an_orphaned_handler_end_before_it_sends_the_write_again(tmp_path):
    project = paying(tmp_path, "idempotency_key")
    project.plan(
        "Pay",
        "if request['effect']['attempt_index'] == 1:\n"
        "    os.kill(os.getppid(), 9)\n"
        "    while not (folder / 'go').exists(): time.sleep(0.005)\n"
        "    time.sleep(0.3)\n"
        "    (folder / 'ended').touch()\n"
        "reply['value'] = int((folder / 'ended').exists())",
    )
    assert killed_at(project, None, lambda one: one.run({"n": 1}, entry="Pay", run_id="run-1"))
    assert project.resume(RUN, on_event=lambda _: (tmp_path / "go").touch()).value == 1


def test_a_kill_in_the_middle_of_the_first_commit_leaves_the_id_free(tmp_path):
    def run(project):
        journal_module._json_text = lambda _: os.kill(os.getpid(), signal.SIGKILL)
        project.run(run_id="run-1")

    project = paying(tmp_path, "none")
    assert killed_at(project, None, run)
    assert project.store.journal_path("run-1").exists()
    assert "Start it again" in project.resume(RUN).failure.message
    assert project.run(run_id="run-1").value == [100, 1010, 1020]


@pytest.mark.parametrize("is_delivered_again", [False, True])
def test_an_event_is_neither_lost_nor_run_twice_by_a_kill_as_it_is_accepted(tmp_path, is_delivered_again):
    event = {"trigger_ref": "trigger:app/Hook", "event_id": "e", "source_kind": "request"}
    for moment in range(4):
        project = paying(tmp_path / str(moment), "none")
        assert killed_at(project, moment, lambda one: one.run(event=event, run_id="run-1"))
        reasons = [project.run(event=event).reason] if is_delivered_again or not moment else []
        reasons.append(project.resume(RUN).reason)
        assert (reasons.count("completed"), project.started) == (1, ["Read", "Pay", "Pay", "Pay"])
