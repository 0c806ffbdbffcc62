"""An answer or an approval reaches only the wait that it was given for, on the terms that were shown."""

import sqlite3
from contextlib import closing

import pytest

from tests.runtime.test_people import Vouching, vouching  # noqa: F401
from tests.runtime.test_version_1 import restore
from touba_core.runtime import runs
from touba_core.runtime.human import approvals

PROGRAM = """
    tool Pay
        description "Pays."
        takes cents as Int
        gives Text
    skill Offer
        takes cents as Int
        gives Int
        uses Pay
        do
            ask
                with prompt as f"Pay {text(cents)}?"
                into answer
            if answer == "yes"
                Pay
                    with cents as cents
            give cents
    skill Sign
        takes cents as Int
        gives Int
        uses Pay
        do
            human.approve
                with context as cents
                into approval
            Pay
                with cents as cents
            give cents
    skill Review
        takes note as Text
        gives Int
        do
            human.approve
                with context as note
                into approval
            give 1
    skill Skip
        gives Int
        do
            show
                with message as "Skipped."
            give 0
    skill Try
        takes cents as Int
        gives Int
        uses Pay
        uses Skip
        do
            Pay
                with cents as cents
            give 1
        on failure authority
            fallback Skip
    skill Consider
        takes note as Text
        gives Int
        uses Review
        uses Skip
        do
            Review
                with note as note
            give 1
        on failure authority
            fallback Skip
    strategy Reviews
        uses Consider
        do
            for note in ["first-note", "second-note"]
                Consider
                    with note as note
    agent Clerk
        responsibility "Pays."
        callable_by strategy Delegate
        uses Pay
    strategy Delegate
        uses Clerk
        do
            for cents in [5, 7, 9]
                Clerk
    """
PROGRAM += "".join(
    f"""
    strategy {skill}Loop
        uses {skill}
        do
            for cents in [5, 7, 9]
                {skill}
                    with cents as cents
    """
    for skill in ("Offer", "Sign", "Pay", "Try")
)
PROGRAM += "".join(
    f"""
    strategy {skill}Thrice
        uses {skill}
        do
            {skill}
                with cents as 5
            {skill}
                with cents as 7
            {skill}
                with cents as 9
    strategy {skill}Together
        uses {skill}
        do
            parallel {skill}
                each cents in [5, 7, 9]
                with cents as cents
                max_concurrency 3
                max_items 3
                into paid
    """
    for skill in ("Offer", "Sign")
)
ASK = "interaction:graph:skill:app/Offer:node:graph:skill:app/Offer:1"
SIGN = "approval:graph:skill:app/Sign:node:graph:skill:app/Sign:1"
PAY = "approval:tool:app/Pay"
STALE = "WaitAlreadyAnswered"


@pytest.fixture
def project(bench):
    return bench(PROGRAM)


def paid(project):
    return [entry["request"]["arguments"]["cents"] for entry in project.log]


def guard(project, **policy):
    project.binding("Pay")["approval_policy"] = policy


def signed(name):
    return {"decision": "approved", "evidence_ref": name}


def stored(project, run_id):
    with closing(sqlite3.connect(project.store.journal_path(run_id))) as database:
        return list(database.iterdump())


def set_clock(monkeypatch, instant):
    monkeypatch.setattr(approvals, "now", lambda: f"2025-01-01T{instant}.000Z")


@pytest.mark.parametrize("entry", ["OfferLoop", "OfferThrice", "OfferTogether"])
def test_a_typed_answer_is_for_one_occurrence(project, entry):
    asked = []

    async def on_wait(wait):
        asked.append(wait.prompt)
        return "no" if wait.prompt == "Pay 7?" else "yes"

    assert project.run(entry=entry, on_wait=on_wait).reason == "completed"
    assert (sorted(asked), sorted(paid(project))) == (["Pay 5?", "Pay 7?", "Pay 9?"], [5, 9])


@pytest.mark.parametrize("entry", ["OfferLoop", "OfferThrice"])
@pytest.mark.parametrize(("flag", "key"), [("answers", "id"), ("user_inputs", "id"), ("answers", "ref")])
def test_an_answer_to_an_open_question_is_for_that_occurrence(project, entry, flag, key):
    first = project.run(entry=entry)
    second = project.resume(first, **{flag: {getattr(first.waits[0], key): "yes"}})
    assert ([wait.prompt for wait in second.waits], paid(project)) == (["Pay 7?"], [5])
    assert project.resume(project.resume(second, "no"), "yes").reason == "completed"
    assert paid(project) == [5, 9]


def test_a_user_input_by_ref_stands_for_every_pass_and_outlives_a_pause(project):
    guard(project)
    standing = {"user_inputs": {ASK: "yes"}}
    second = project.resume(project.resume(project.run(entry="OfferLoop"), **standing), "approved")
    assert project.resume(second, "approved", user_inputs={ASK: "no"}).reason == STALE
    third = project.resume(second, "approved", **standing)
    assert (project.resume(third, "approved").reason, paid(project)) == ("completed", [5, 7, 9])


def test_a_resume_by_checkpoint_replaces_a_standing_answer(project):
    guard(project)
    paused = project.run(entry="OfferLoop", user_inputs={ASK: "yes"})
    seen = project.resume(
        paused, "approved", user_inputs={ASK: "no"}, expected=runs.ExpectedRun(paused.generation)
    )
    assert (seen.reason, paid(project)) == ("completed", [5])


@pytest.mark.parametrize(
    ("entry", "answer", "flag"),
    [
        *(
            (entry, "approved", "human_decisions")
            for entry in ("SignLoop", "SignThrice", "PayLoop", "Delegate")
        ),
        ("SignLoop", "approved", "answers"),
        ("OfferLoop", "yes", "answers"),
        ("OfferLoop", "yes", "user_inputs"),
    ],
)
def test_a_ref_that_was_answered_is_refused_and_nothing_changes(project, entry, answer, flag):
    if entry in ("PayLoop", "Delegate"):
        guard(project)
    second = project.resume(project.run(entry=entry), answer)
    [wait], before = second.waits, stored(project, second.run_id)
    refused = project.resume(second, **{flag: {wait.ref: answer}})
    assert (refused.reason, refused.waits, paid(project)) == (STALE, [wait], [5])
    assert f"`{wait.id}`" in refused.failure.message
    assert stored(project, second.run_id) == before
    assert (len(project.resume(second, answer).waits), paid(project)) == (1, [5, 7])


def test_a_ref_is_taken_once_unless_a_checkpoint_names_the_pause(project):
    decisions = {"human_decisions": {SIGN: "approved"}}
    second = project.run(entry="SignLoop", **decisions)
    assert (project.resume(second, **decisions).reason, paid(project)) == (STALE, [5])
    third = project.resume(second, **decisions, expected=runs.ExpectedRun(second.generation))
    assert (third.reason, paid(project)) == ("human_approval_pending", [5, 7])


def test_an_answered_ref_cannot_ride_along_with_the_answer_to_another_wait(project):
    guard(project)
    paused = project.run(entry="SignLoop", human_decisions={SIGN: "approved"})
    refused = project.resume(paused, human_decisions={SIGN: "approved", PAY: "approved"})
    assert (refused.reason, paid(project)) == (STALE, [])
    assert f"`{paused.waits[0].id}`" in refused.failure.message


def test_a_retry_refuses_an_answered_ref_too(project):
    decisions = {"human_decisions": {SIGN: "approved"}}
    project.plan("Pay", "sys.exit(1)")
    failed = project.run(entry="SignLoop", **decisions)
    project.plan("Pay", "")
    refused = project.retry(failed, **decisions)
    assert (refused.reason, refused.can_retry, paid(project)) == (STALE, True, [5])
    assert (project.retry(failed).waits[0].context["values"], paid(project)) == ({"value:cents": 7}, [5, 5])


def test_a_retried_request_keeps_its_policy(project):
    async def approve(wait):
        return "approved"

    guard(project, role="admin")
    failed = project.run({"cents": 5}, entry="Pay", on_wait=approve)
    del project.binding("Pay")["approval_policy"]
    assert (project.retry(failed, on_wait=approve).reason, paid(project)) == (failed.reason, [])
    assert project.retry(failed).waits[0].context["policy"] == {"role": "admin"}


def test_a_ref_is_refused_for_a_call_that_was_played_before(project):
    reply = {"answers": {"tool:app/Pay": {"ok": True, "value": "played"}}}
    second = project.resume(project.run(entry="PayLoop", rehearse=True), **reply)
    assert second.waits[0].context["arguments"] == {"cents": 7}
    assert project.resume(second, **reply).reason == STALE


def test_an_answer_to_a_wait_that_failed_does_not_pass_to_the_next(project):
    paused = project.run(entry="Reviews")
    decisions = {"human_decisions": {paused.waits[0].ref: "approved"}}
    # The first request now shows a secret, so it fails before it reads its decision.
    (project.folder / ".env").write_text("KEY=first-note\n")
    second = project.resume(paused, **decisions)
    assert (second.shown, second.waits[0].context["values"]) == (["Skipped."], {"value:note": "second-note"})
    assert project.resume(second, **decisions).reason == STALE


def test_the_id_of_a_wait_that_has_not_been_shown_is_refused(project):
    later = project.resume(project.run(entry="SignLoop"), "approved").waits[0].id
    seen = project.resume(project.run(entry="SignLoop"), "approved", human_decisions={later: "approved"})
    assert (seen.reason, paid(project)) == ("UnknownWaitReference", [5])


def test_a_growing_file_may_repeat_a_decision_of_a_branch_but_not_change_it(project):
    paused = project.run(entry="SignTogether")
    approved = {wait.ref: "approved" for wait in paused.waits}
    first = paused.waits[0].ref
    rest = project.resume(paused, human_decisions={first: "approved"})
    changed = project.resume(rest, human_decisions=approved | {first: "rejected"})
    assert (changed.reason, paid(project)) == (STALE, [])
    assert project.resume(rest, human_decisions=approved).reason == "completed"


@pytest.mark.parametrize(
    ("entry", "one", "other"),
    [
        ("SignLoop", ("human_decisions", "ref", "rejected"), ("answers", "ref", "approved")),
        ("SignLoop", ("human_decisions", "ref", "rejected"), ("answers", "id", "approved")),
        ("SignLoop", ("human_decisions", "id", "approved"), ("human_decisions", "ref", "rejected")),
        ("SignLoop", ("answers", "id", "approved"), ("answers", "ref", "rejected")),
        ("SignTogether", ("human_decisions", "ref", "rejected"), ("answers", "id", "approved")),
        ("OfferLoop", ("user_inputs", "ref", "no"), ("answers", "id", "yes")),
    ],
)
def test_two_answers_to_one_wait_are_refused(project, entry, one, other):
    paused, given = project.run(entry=entry), {}
    for flag, key, answer in (one, other):
        given.setdefault(flag, {})[getattr(paused.waits[0], key)] = answer
    seen = project.resume(paused, **given)
    assert (seen.reason, seen.waits, paid(project)) == ("ConflictingAnswers", paused.waits, [])


def test_two_answers_are_refused_at_the_start_too(project):
    seen = project.run(entry="SignLoop", human_decisions={SIGN: "rejected"}, answers={SIGN: "approved"})
    assert (seen.reason, paid(project)) == ("ConflictingAnswers", [])


def test_one_answer_under_an_id_and_a_ref_is_used_once(project):
    paused = project.run(entry="SignLoop")
    seen = project.resume(paused, "approved", human_decisions={SIGN: {"decision": "approved"}})
    assert (seen.reason, paid(project)) == ("human_approval_pending", [5])


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ({"timeout_ms": 60_000}, {"timeout_ms": 86_400_000}),
        ({"timeout_ms": 60_000}, {}),
        ({"timeout_ms": 60_000}, None),
        ({"timeout_ms": 86_400_000}, {"timeout_ms": 60_000}),
        ({}, {"timeout_ms": 60_000}),
    ],
)
def test_a_request_expires_at_the_earlier_deadline(project, monkeypatch, first, later):
    set_clock(monkeypatch, "00:00:00")
    guard(project, **first)
    late, timely = (project.run({"cents": cents}, entry="Pay") for cents in (5, 7))
    if later is None:
        del project.binding("Pay")["approval_policy"]
    else:
        guard(project, **later)
    set_clock(monkeypatch, "00:00:59")
    assert project.resume(timely, "approved").reason == "completed"
    set_clock(monkeypatch, "00:01:00")
    assert (project.resume(late, "approved").reason, paid(project)) == ("human_approval_expired", [7])


class Excluding(Vouching):
    """The rule `owners` excludes Ivan, and any other rule Bob."""

    async def attest(self, question):
        found = await super().attest(question)
        if rule := question["request"]["policy"].get("exclude_signers"):
            found["excluded_signers"] = {
                "rule": rule,
                "subject_refs": ["ivan" if rule == "owners" else "bob"],
            }
        return found


ROLE, CONFLICT = "HumanApprovalRoleRequired", "HumanApprovalSignerConflict"


@pytest.mark.parametrize(
    ("first", "later", "refused"),
    [
        ({"role": "admin"}, {}, {"ivan": ROLE}),
        ({"role": "admin"}, None, {"ivan": ROLE}),
        ({"role": "admin"}, {"role": "finance"}, {"ivan": ROLE}),
        ({"role": "finance"}, {"role": "admin"}, {"ivan": ROLE}),
        ({"distinct_from": "initiator"}, {"distinct_from": "previous"}, {"ivan": CONFLICT}),
        ({"distinct_from": "initiator"}, {"role": "finance"}, {"ivan": CONFLICT, "bob": ROLE}),
        ({"exclude_signers": "owners"}, {}, {"ivan": CONFLICT}),
        ({"exclude_signers": "owners"}, {"exclude_signers": "staff"}, {"ivan": CONFLICT, "bob": CONFLICT}),
    ],
)
def test_a_signer_must_meet_the_old_policy_and_the_new(project, vouching, first, later, refused):  # noqa: F811
    vouching(Excluding())
    guard(project, **first)
    paused = project.run({"cents": 5}, entry="Pay")
    if later is None:
        del project.binding("Pay")["approval_policy"]
    else:
        guard(project, **later)
    assert {name: project.resume(paused, signed(name)).reason for name in refused} == refused
    assert (project.resume(paused, signed("ada")).reason, paid(project)) == ("completed", [5])


def test_a_request_in_a_branch_keeps_its_policy_over_several_resumes(project):
    guard(project, role="admin")
    paused = project.resume(project.run(entry="OfferTogether"), "yes", "yes", "no")
    guard(project)

    async def leave(wait):
        return None

    paused = project.resume(paused, on_wait=leave)
    assert [wait.context["policy"] for wait in paused.waits] == [{"role": "admin"}] * 2
    assert project.resume(paused, "approved", "approved").reason == "HumanApprovalAuthorityRequired"


def test_a_request_that_needed_evidence_for_another_policy_still_does(project):
    guard(project, distinct_from="previous")
    paused = project.run(entry="SignLoop")
    del project.binding("Pay")["approval_policy"]
    assert (project.resume(paused, "approved").reason, paid(project)) == (
        "HumanApprovalAuthorityRequired",
        [],
    )


def test_a_new_policy_cannot_tell_a_signer_from_an_earlier_one_who_was_never_named(project, vouching):  # noqa: F811
    guard(project)
    second = project.resume(project.run(entry="PayLoop"), "approved")
    guard(project, distinct_from="previous")
    vouching(Vouching())
    assert (project.resume(second, signed("ada")).reason, paid(project)) == (CONFLICT, [5])


@pytest.mark.parametrize("before", [None, Vouching(initiator=None), Vouching(initiator="eve")])
def test_a_host_with_an_initiator_may_come_during_a_pause(project, vouching, before):  # noqa: F811
    guard(project, role="finance")
    vouching(before)
    asked = project.run({"cents": 5}, entry="Offer")
    vouching(Vouching())
    assert project.resume(project.resume(asked, "yes"), signed("ada")).reason == "completed"
    assert paid(project) == [5]


def test_a_later_host_cannot_say_who_started_the_run(project, vouching):  # noqa: F811
    guard(project, distinct_from="initiator")
    asked = project.run({"cents": 5}, entry="Offer")
    vouching(Vouching())
    assert (project.resume(asked, "yes").reason, paid(project)) == ("HumanApprovalInitiatorRequired", [])
    assert project.resume(asked, "no").reason == "completed"


def test_a_policy_that_compares_signers_refuses_another_initiator_despite_a_fallback(project, vouching):  # noqa: F811
    guard(project, distinct_from="initiator")
    vouching(Vouching())
    paused = project.run(entry="TryLoop")
    vouching(Vouching(initiator="eve"))
    seen = project.resume(paused, signed("ada"))
    assert (seen.reason, seen.waits) == ("HumanApprovalIdentityMismatch", paused.waits)


def thawed(project, name):
    """A run of version 1, whose loop asks about 5, 7 and 9 and pays each behind the tool's approval."""
    restore(name, project.store.journal_path(name))
    [paused] = project.store.unfinished()
    return paused


def test_a_run_of_version_1_refuses_its_answered_refs_and_asks_again(project):
    guard(project)
    paused, files = thawed(project, "second-pass"), project.save()
    ask = "interaction:graph:strategy:app/Run:node:graph:strategy:app/Run:2"
    refused = project.resume(paused, human_decisions={PAY: "approved"}, **files)
    assert (refused.reason, refused.waits, paid(project)) == (STALE, paused.waits, [])
    assert f"`{PAY}#19`" in refused.failure.message
    assert (
        project.resume(paused, answers={paused.waits[0].id: "approved", ask: "yes"}, **files).reason == STALE
    )
    asked = project.resume(paused, "approved", **files)
    assert (asked.waits[0].prompt, paid(project)) == ("Pay 9?", [7])
    last = project.resume(asked, user_inputs={ask: "yes"})
    assert (project.resume(last, "approved").reason, paid(project)) == ("completed", [7, 9])


def test_a_request_of_version_1_keeps_its_deadline_and_policy(project, monkeypatch):
    paused, files = thawed(project, "deadline"), project.save()
    set_clock(monkeypatch, "00:00:59")
    assert project.resume(paused, "approved", **files).reason == "HumanApprovalAuthorityRequired"
    set_clock(monkeypatch, "00:01:00")
    assert (project.resume(paused, "approved", **files).reason, paid(project)) == (
        "human_approval_expired",
        [],
    )
