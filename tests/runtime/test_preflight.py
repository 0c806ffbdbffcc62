"""What a real run is warned of before it starts."""

import pytest

PROGRAM = """
    tool Look
        gives Text
    tool Pay
        description "Pays."
        gives Text
        requires network, secret_read
        secrets KEY
    tool Unused
        gives Text
    agent Clerk
        responsibility "Pay."
        uses Pay
        callable_by strategy Run
    strategy Run
        uses Look
        uses Clerk
        do
            Look
                into seen
            Clerk
    strategy Signed
        do
            human.approve
                with context as 1
                with role as "finance"
                into approval
    trigger Hook
        on request POST "/pay"
        runs strategy Run
        limits
            max_runs_per_day as 9
            timeout_ms as 60000
    """
EVENT = {"trigger_ref": "trigger:app/Hook", "event_id": "e1", "source_kind": "request"}
NO_HOST = "The run has no approval host. It needs one to check who approves for `{}`."


def warnings(project, **keys):
    heard = []
    project.run(on_warning=lambda message: heard.append((message, len(project.log))), **keys)
    assert not any(calls_before for _, calls_before in heard)
    return [message for message, _ in heard]


@pytest.mark.parametrize("keys", [{}, {"event": EVENT}])
@pytest.mark.parametrize(
    ("take_away", "warning"),
    [
        (lambda one: one.manifest["bindings"].pop("tool:app/Pay"), "The manifest has no binding for `Pay`."),
        (
            lambda one: one.binding("Pay")["grants"].remove("network"),
            "The binding of `Pay` does not grant `network`.",
        ),
        (lambda one: one.binding("Pay").update(secrets=[]), "The binding of `Pay` lacks `KEY` in `secrets`."),
        (lambda one: one.profile["KEY"].update(status="revoked"), "The secret `KEY`, for `Pay`, is revoked."),
        (lambda one: one.binding("Pay").update(approval_policy={"role": "finance"}), NO_HOST.format("Pay")),
    ],
)
def test_what_the_entry_can_reach_and_lacks_is_named_before_any_call(bench, take_away, warning, keys):
    take_away(project := bench(PROGRAM))
    assert warnings(project, **keys) == [warning]


def test_an_approval_that_names_a_role_needs_a_host_but_not_in_a_rehearsal(bench):
    project = bench(PROGRAM)
    assert warnings(project, entry="Signed") == [NO_HOST.format("Signed")]
    assert warnings(project, entry="Signed", rehearse=True) == []


def test_what_the_entry_cannot_reach_is_not_missed(bench):
    project = bench(PROGRAM)
    del project.manifest["bindings"]["tool:app/Unused"]
    assert warnings(project) == []
