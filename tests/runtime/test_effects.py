"""The id of a write, and the effect journal, when a run's id is used again after its journal is lost."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.runtime.bench import WRITE
from touba_core.runtime.retry import WriteOutcome

PROGRAM = """
    tool Pay
        takes n as Int
        gives Text
    tool Look
        takes n as Int
        gives Text
    skill Settle
        takes n as Int
        gives Text
        uses Look
        uses Pay
        do
            Look
                with n as n
                into seen
            Pay
                with n as n
                into paid
            give paid
    strategy Batch
        takes all as List of Int
        uses Settle
        do
            parallel Settle
                each n in all
                with n as n
                max_concurrency 2
                max_items 2
                into paid
    strategy Each
        takes all as List of Int
        uses Pay
        do
            for n in all
                Pay
                    with n as n
                    into paid
    """


@pytest.fixture
def project(bench):
    made = bench(PROGRAM)
    made.binding("Pay")["effect_contract"] = WRITE
    return made


def nightly(project, *amounts, entry="Each", **keys):
    shutil.rmtree(project.folder / ".touba", ignore_errors=True)
    return project.run({"all": list(amounts)}, entry=entry, run_id="nightly", **keys)


def ids(seen):
    return {write.arguments["n"]: write.effect_id for write in seen.writes}


def rows(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT * FROM touba_lsp_effects_v1").fetchall()


def test_another_amount_gets_another_id_and_the_same_request_the_same(project):
    first, other, again = (ids(nightly(project, n)) for n in (100, 200, 100))
    assert first == again
    assert first[100] != other[200]


@pytest.mark.parametrize("entry", ["Each", "Batch"])
def test_two_equal_payments_of_one_run_get_two_ids(project, entry):
    assert len({write.effect_id for write in nightly(project, 5, 5, entry=entry).writes}) == 2


def test_the_ids_in_a_group_do_not_depend_on_which_branch_comes_first(project):
    project.plan("Pay", "(folder / f'paid {n}').touch()")
    seen = []
    for first, second in ((1, 2), (2, 1)):
        for mark in project.folder.glob("paid *"):
            mark.unlink()
        project.plan(
            "Look", f"while n == {second} and not (folder / 'paid {first}').exists(): time.sleep(0.005)"
        )
        seen.append(ids(nightly(project, 1, 2, entry="Batch")))
        assert list(seen[-1]) == [first, second]
    assert seen[0] == seen[1]


def test_another_request_at_the_same_place_is_refused_also_by_a_retry(project):
    journal = project.folder / "effects.sqlite"
    nightly(project, 5, 100, effect_journal=journal)
    before = rows(journal)
    assert nightly(project, 200, effect_journal=journal).reason == "EffectRequestConflict"
    failed = nightly(project, 5, 200, effect_journal=journal)
    outcomes = {failed.open_writes[0].effect_id: WriteOutcome(True, "done")}
    assert project.retry(failed, outcomes).reason == "EffectRequestConflict"
    assert project.retry(failed).reason == "EffectRequestConflict"
    assert (rows(journal), len(project.log)) == (before, 2)


@pytest.mark.parametrize(
    ("plan", "code"), [("", "EffectResultUnavailable"), ("sys.exit(1)", "EffectOutcomeUnknown")]
)
def test_a_write_with_no_key_that_the_effect_journal_has_is_not_sent_again(project, plan, code):
    journal = project.folder / "effects.sqlite"
    project.plan("Pay", plan)
    nightly(project, 100, effect_journal=journal)
    failed = nightly(project, 100, effect_journal=journal)
    assert (failed.reason, len(project.log)) == (code, 1)
    outcomes = {failed.open_writes[0].effect_id: WriteOutcome(True, "done")}
    assert (project.retry(failed, outcomes).reason, len(project.log)) == ("completed", 1)
    assert [state for _, state, _ in rows(journal)] == ["applied"]


def test_an_applied_row_stays_when_the_write_is_sent_again_under_its_key(project):
    journal = project.folder / "effects.sqlite"
    project.binding("Pay")["effect_contract"] = WRITE | {"retry_mode": "idempotency_key"}
    first = nightly(project, 100, effect_journal=journal)
    before = rows(journal)
    project.plan("Pay", "sys.exit(1)")
    assert (ids(nightly(project, 100, effect_journal=journal)), rows(journal)) == (ids(first), before)


def test_a_write_whose_handler_never_started_is_not_left_as_dispatched(project):
    journal = project.folder / "effects.sqlite"
    project.binding("Pay")["handler"]["command"] = "no-such-program"
    nightly(project, 100, effect_journal=journal)
    assert [state for _, state, _ in rows(journal)] == ["not_applied"]


def test_a_declined_resend_of_an_applied_row_is_still_a_write(project):
    journal = project.folder / "effects.sqlite"
    project.binding("Pay")["effect_contract"] = WRITE | {"retry_mode": "idempotency_key"}
    nightly(project, 100, effect_journal=journal)
    project.plan("Pay", "reply['effect_receipt']['outcome'] = 'not_applied'")
    seen = nightly(project, 100, effect_journal=journal)
    assert (seen.reason, [write.state for write in seen.writes]) == (
        "EffectResultUnavailable",
        ["applied"],
    )


def test_a_group_that_runs_in_another_order_meets_no_conflict(project):
    journal = project.folder / "effects.sqlite"
    project.binding("Pay")["effect_contract"] = WRITE | {"retry_mode": "idempotency_key"}
    project.plan("Pay", "(folder / f'paid {n}').touch()")
    after = "while n == {} and not (folder / 'paid {}').exists(): time.sleep(0.005)\n"
    project.plan("Look", after.format(1, 2) + "if n == 1: sys.exit(1)")
    first = ids(nightly(project, 1, 2, entry="Batch", effect_journal=journal))
    project.plan("Look", after.format(2, 1))
    again = nightly(project, 1, 2, entry="Batch", effect_journal=journal)
    assert (list(first), again.reason, ids(again)[2]) == ([2], "completed", first[2])
    assert (
        nightly(project, 3, 4, entry="Batch", effect_journal=journal, max_concurrency=1).reason
        == "EffectRequestConflict"
    )


def test_an_edit_to_the_program_does_not_let_the_same_payment_past_the_effect_journal(project, bench):
    journal = project.folder / "effects.sqlite"
    nightly(project, 100, effect_journal=journal)
    edited = bench(f"\n    # A comment moves every statement.{PROGRAM}")
    edited.binding("Pay")["effect_contract"] = WRITE
    assert nightly(edited, 100, effect_journal=journal).reason == "EffectRequestConflict"
    assert (nightly(edited, 200, effect_journal=journal).reason, len(edited.log)) == ("completed", 2)
