"""An agent is offered before its `callable_by` names the caller."""

import pytest

from tests.ide.completion.offers import app, labels, offers, take

NEW = 'agent Adviser\n    responsibility "Advises."\n    gives Text\n\n'


@pytest.mark.parametrize(
    ("caller", "rest"), [("strategy Run", "do\n        stop"), ("agent Lead", 'responsibility "Leads."')]
)
def test_a_new_agent_is_offered_after_uses_with_the_line_that_allows_the_caller(caller, rest):
    fixture = app(f"{NEW}{caller}\n    uses Ad$0\n    {rest}\n")
    assert [addition.line for addition in offers(fixture)["Adviser"].additions] == [f"callable_by {caller}"]
    text, errors = take(fixture, "Adviser")
    assert f"gives Text\n    callable_by {caller}\n\n{caller}\n    uses Adviser\n" in text
    assert errors == []


def test_an_agent_in_another_file_says_what_it_needs_and_comes_last():
    found = offers(app("strategy Run\n    uses $0\n"))
    assert list(found) == ["Charge", "Clerk", "Stranger"]
    assert found["Stranger"].detail.startswith("needs `callable_by strategy app.Run`")


def test_a_listed_agent_is_offered_as_a_call():
    fixture = app(f"{NEW}strategy Run\n    uses Adviser\n    do\n        Ad$0\n")
    assert take(fixture, "Adviser")[1] == []


def test_a_skill_is_offered_no_agent():
    assert "Adviser" not in labels(app(f"{NEW}skill Run\n    gives Text\n    uses $0\n"))


@pytest.mark.parametrize("kind", ["function", "tool", "skill", "strategy", "agent"])
def test_only_a_skill_is_offered_a_failure_handler(kind):
    offered = labels(app(f"{kind} Run\n    $0\n")) + labels(app(f"{kind} Run\n    on $0\n"))
    assert any("failure" in label for label in offered) == (kind == "skill")
