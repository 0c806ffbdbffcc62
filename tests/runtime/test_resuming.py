"""What a resume must not forget, start or check again."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from tests.runtime import test_people, test_triggers
from tests.runtime.bench import SECRET, WRITE
from tests.runtime.test_crashes import RUN, killed_at
from tests.runtime.test_crashes import pytestmark as pytestmark

PROGRAM = """
    tool Pay
        takes n as Int
        gives Int
    tool Spare
        gives List of Int
    skill One
        takes n as Int
        gives Int
        uses Pay
        do
            # Before.
            Pay
                with n as n
                into paid
            # After.
            give n + 10 % (n - 2)
    skill Row
        takes n as Int
        gives List of Int
        uses One
        do
            parallel One
                each m in [n, n + 1]
                with n as m
                max_concurrency 2
                max_items 2
                into results
            give results
    skill Guard
        gives List of Int
        uses Row
        uses Spare
        do
            parallel Row
                each n in [FIRST]
                with n as n
                max_concurrency 1
                max_items 1
                into results
            give [1]
        on failure business
            fallback Spare
    strategy Run
        uses Guard
        do
            Guard
                into guarded
            ask
                with prompt as "Done?"
                into done
    """


def approving(condition):
    return f"""if {condition}
                human.approve
                    with context as n
                    into approval"""


def paying(bench, first, before="", after="", contract=WRITE):
    """The branch that pays 2 fails afterwards."""
    project = bench(
        PROGRAM.replace("FIRST", str(first)).replace("# Before.", before).replace("# After.", after)
    )
    project.binding("Pay")["effect_contract"] = contract
    project.plan("Pay", "reply['value'] = n")
    project.plan("Spare", "reply['value'] = []")
    return project


def test_no_fallback_after_a_write_in_an_inner_group(bench):
    project = paying(bench, 1)
    assert (project.run().reason, project.started) == ("RuntimeFailure", ["Pay", "Pay"])


def test_no_fallback_after_a_write_in_a_branch_that_is_halted_before_its_replay(bench):
    project = paying(bench, 2, after=approving("true"), contract={"kind": "none"})
    assert project.resume(project.run(), "approved", "approved").reason == "user_input_pending"
    project.binding("Pay")["effect_contract"] = WRITE
    seen = project.resume(project.run(), "approved", "approved")
    assert (seen.reason, project.started.count("Spare")) == ("RuntimeFailure", 1)


def test_a_rejection_in_a_later_branch_comes_before_the_write_of_an_earlier_one(bench):
    project = paying(bench, 5, before=approving("true"))
    seen = project.resume(project.run(), "approved", "rejected")
    assert (seen.reason, project.started) == ("human_approval_rejected", [])


def test_a_bad_answer_in_a_later_branch_leaves_the_run_as_it_was(bench):
    project = paying(bench, 5, before=approving("true"))
    paused = project.run()
    refused = project.resume(paused, "approved", {"decision": "approved", "comment": SECRET})
    assert (refused.reason, refused.waits, project.started) == ("SecretValueInResult", paused.waits, [])
    assert project.resume(paused, "approved", "approved").reason == "user_input_pending"


def test_the_waits_of_a_group_that_failed_are_dropped(bench):
    project = paying(bench, 1, after=approving("n == 1"), contract={"kind": "none"})
    project.plan(
        "Pay", "while n == 2 and not (folder / 'waits').exists(): time.sleep(0.005)\nreply['value'] = n"
    )
    seen = project.run(
        on_event=lambda event: "paused" in event["kind"] and (project.folder / "waits").touch()
    )
    assert [wait.prompt for wait in seen.waits] == ["Done?"]


def test_nobody_is_kept_at_a_question_of_a_group_that_has_failed(bench):
    async def never(wait):
        await asyncio.Future()

    project = paying(bench, 1, before=approving("n == 1"))
    starting = project.starting(on_wait=never)
    assert asyncio.run(asyncio.wait_for(starting, 60)).reason == "RuntimeFailure"


def test_a_run_that_died_just_before_its_failure_ends_when_it_is_resumed(bench):
    source = PROGRAM.replace("FIRST", "1").replace("uses Guard", "uses One")
    project = bench(source.replace("            Guard\n", "            One\n                with n as 2\n"))
    project.plan("Pay", "reply['value'] = n")
    assert killed_at(project, 3)
    assert (project.resume(RUN).reason, project.store.unfinished()) == ("RuntimeFailure", [])


FINISHED_WORK = """
    tool Pay
        takes n as Int
        gives Int
        human.approve
            with role as "finance"
    function Same
        takes n as Int
        gives Int
        do
            give n
    strategy Run
        uses Pay
        do
            Pay
                with n as 1
                into paid
            parallel Same
                each n in [1, 2]
                with n as n
                max_concurrency 2
                max_items 2
                into results
            ask
                with prompt as "Done?"
                into done
    """


@pytest.mark.parametrize(("role", "keys"), [("legal", {}), ("finance", {"max_items": 1})])
def test_a_replay_does_not_hold_finished_work_against_what_the_host_has_changed(bench, role, keys):
    project = bench(FINISHED_WORK)
    seen = project.resume(project.resume(project.run(rehearse=True), "approved"), {"ok": True, "value": 1})
    project.binding("Pay")["approval_policy"] = {"role": role}
    assert project.resume(seen, "Yes.", **keys).reason == "completed"


def test_a_replay_does_not_search_finished_work_for_a_new_secret(bench):
    project = bench(test_people.PROGRAM)
    paused = project.run(test_people.ORDER)
    (project.folder / ".env").write_text("KEY=Looked\n")
    assert project.resume(paused, "approved").reason == "completed"


def test_a_finished_write_whose_record_is_lost_is_not_made_again(bench):
    project = paying(bench, 5)
    paused = project.run()
    with closing(sqlite3.connect(project.store.journal_path(paused.run_id))) as database, database:
        database.execute("DELETE FROM records WHERE json LIKE '%results%' OR json LIKE '%effect_id%'")
    assert (project.resume(paused, "Yes.").reason, len(project.log)) == ("InvalidHumanApprovalCheckpoint", 2)


def test_a_pause_at_a_question_costs_no_step(bench):
    project = bench(
        'strategy Run\n    do\n        ask\n            with prompt as "Why?"\n            into why\n'
    )
    assert project.resume(project.run(limits={"max_steps": 1}), "Because.").reason == "completed"


def test_the_body_of_a_request_is_not_kept(bench):
    project = bench(test_triggers.PROGRAM)
    project.binding("Note")["approval_policy"] = {}
    body = {"order": {"number": "o-17"}, "card": "not for the journal", "token": SECRET}
    paused = project.run(event=test_triggers.EVENT | {"payload": body})
    assert b"not for the journal" not in project.store.journal_path(paused.run_id).read_bytes()
    assert project.resume(paused, "approved").value == "o-17 3"


@pytest.mark.parametrize(
    "expression",
    [
        {"kind": "literal_text", "literal_text": SECRET},
        {"kind": "value_ref", "value_ref": f"literal:string:{SECRET}"},
    ],
)
def test_a_secret_in_any_expression_keeps_the_program_out_of_the_journal(bench, expression):
    project = bench(test_people.PROGRAM)
    project.graph("Check")["expressions"].append({"id": "more", "type_ref": "builtin:Text", **expression})
    assert project.run(test_people.ORDER).reason == "SecretValueInCheckpoint"


def test_running_handlers_are_awaited_when_the_host_raises_in_a_branch(bench):
    def on_event(event):
        if event["kind"] == "parallel_branch_started" and event["payload"]["index"] == 1:
            raise BrokenPipeError

    project = paying(bench, 5)
    with pytest.raises(BrokenPipeError):
        project.run(on_event=on_event)
    assert [run.unknown_writes for run in project.store.unfinished()] == [[]]
