"""Journals and ledgers of version 1. That version wrote the fixtures, which must never be written again."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.runtime.bench import WRITE
from touba_core.runtime.retry import WriteOutcome
from touba_core.runtime.state.journal import read_exchanges

# The fixtures hold its AIR. Each run has paid 1; `failed` and `killed` ended while they paid 2.
PROGRAM = """
    tool Pay
        takes n as Int
        gives Int
    strategy Run
        gives List of Int
        uses Pay
        do
            Pay
                with n as 1
                into first
            human.approve
                with context as first
                into approval
            Pay
                with n as 2
                into second
            give [first, second]
"""
FIRST_OF_PAUSED = "effect:sha256:caaad94f7423a81f1e52303f691dcc11466091b2604b29d0c0575d3cfb5abf67"
SECOND_OF_FAILED = "effect:sha256:dd04d1dd6334d8a6bd4afcc071e9823a589f8d3fb032d119d2f4f96c1107269a"
SECOND_OF_KILLED = "effect:sha256:dd3165b2ce358a4599314bf33e97a6b21929b803c634e901ae9b3b8c38222e3f"


def restore(name, path):
    script = Path(__file__).with_name("version_1").joinpath(f"{name}.sql").read_text()
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


@pytest.fixture
def project(bench):
    made = bench(PROGRAM)
    made.binding("Pay")["effect_contract"] = WRITE | {"retry_mode": "idempotency_key"}
    made.plan("Pay", "reply['value'] = n * 10")
    return made


def stored(project, run_id):
    restore(run_id, project.store.journal_path(run_id))
    return project.store.find(run_id)


def version(project, run_id):
    with closing(sqlite3.connect(project.store.journal_path(run_id))) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def sent(project):
    return [entry["request"]["effect"] for entry in project.log]


def test_a_paused_rehearsal_resumes(project):
    paused = stored(project, "rehearsal-1")
    assert project.resume(paused, {"ok": True, "value": 4}).value == [2, 3, 4]


def test_a_paused_run_resumes_and_keeps_the_id_of_its_write(project):
    paused, effects = stored(project, "paused"), restore("effects", project.folder / "effects.sqlite")
    files = project.save() | {"effect_journal": effects}
    assert project.resume(paused, "perhaps", **files).reason == "InvalidHumanApprovalDecision"
    assert version(project, "paused") == 1
    seen = project.resume(paused, "approved", **files)
    assert (seen.value, len(project.log), version(project, "paused")) == ([10, 20], 1, 2)
    ids = [FIRST_OF_PAUSED, sent(project)[0]["effect_id"]]
    assert [write.effect_id for write in seen.writes] == ids
    with closing(sqlite3.connect(effects)) as database:
        rows = database.execute("SELECT effect_id, state FROM touba_lsp_effects_v1")
        assert dict(rows) == dict.fromkeys(ids, "applied")


def test_an_old_journal_has_no_exchanges_and_looking_for_them_changes_nothing(project):
    stored(project, "paused")
    assert (read_exchanges(project.store.journal_path("paused")), version(project, "paused")) == ([], 1)


def test_a_write_that_was_under_way_is_sent_again_under_its_old_id(project):
    assert project.resume(stored(project, "killed"), **project.save()).value == [10, 20]
    assert [(one["effect_id"], one["attempt_index"]) for one in sent(project)] == [(SECOND_OF_KILLED, 2)]


def test_a_run_that_failed_is_retried_under_its_old_id(project):
    failed = stored(project, "failed")
    assert (failed.status, failed.reason, failed.can_retry) == ("failure", "ToolHandlerNonZeroExit", True)
    assert project.retry(failed, **project.save()).value == [10, 20]
    assert [(one["effect_id"], one["attempt_index"]) for one in sent(project)] == [(SECOND_OF_FAILED, 2)]


def test_the_outcome_of_an_old_write_can_be_stated(project):
    outcomes = {SECOND_OF_FAILED: WriteOutcome(True, 7)}
    assert (project.retry(stored(project, "failed"), outcomes, **project.save()).value, project.log) == (
        [10, 7],
        [],
    )


def test_a_finished_run_is_listed_with_its_writes_and_can_be_pruned(project):
    finished = stored(project, "finished")
    assert (finished.status, [write.state for write in finished.writes]) == ("finished", ["applied"] * 2)
    assert project.retry(finished).reason == "RunNotRetryable"
    assert [run.run_id for run in project.store.prune(datetime.now(UTC)).removed] == ["finished"]
    assert project.run(run_id="finished").reason == "ArgumentsInvalid"


def test_a_request_in_an_old_effect_journal_keeps_its_id(project):
    effects = restore("effects", project.folder / "effects.sqlite")
    assert project.run(run_id="paused", effect_journal=effects).reason == "human_approval_pending"
    assert [one["effect_id"] for one in sent(project)] == [FIRST_OF_PAUSED]


def test_an_event_in_an_old_trigger_table_is_still_a_replay(bench):
    project = bench(
        PROGRAM + '    trigger Hook\n        on request POST "/"\n        runs strategy Run\n'
        "        limits\n            max_runs_per_day as 9\n            timeout_ms as 9000\n"
    )
    state = project.folder / "state.sqlite"
    with closing(sqlite3.connect(state)) as database, database:
        database.execute("CREATE TABLE touba_lsp_trigger_events_v1 (ref, id, day, PRIMARY KEY (ref, id))")
        database.execute(
            "INSERT INTO touba_lsp_trigger_events_v1 VALUES ('trigger:app/Hook', 'e', '2026-01-01')"
        )
    event = {"trigger_ref": "trigger:app/Hook", "event_id": "e", "source_kind": "request"}
    assert (project.run(event=event, trigger_state=state).reason, project.log) == (
        "TriggerReplayRejected",
        [],
    )
