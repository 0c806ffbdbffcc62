import pytest

from tests.support import project

SITE = """
enum Plan
    free
define Free as Plan = Plan.free
strategy Enrol
    takes plan as Plan, credit as Float
    do
        stop
trigger Signup
    on request POST "/signup"
    runs strategy Enrol
    with plan as Free
    with credit as 5
    limits
        max_runs_per_day as 10
        timeout_ms as 500
"""
REQUEST = 'request POST "/signup"'


def reports(old, new, text=SITE):
    assert text.count(old) == 1
    loaded = project(text.replace(old, new))
    return [(report.code, loaded.text_of(report.span)) for report in loaded.reports()]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (REQUEST, 'request dElEtE " /signup "'),
        (REQUEST, 'schedule "every 24d"'),
        ("as Free", "as payload.account.plan"),
        ("as Free", "as ((payload).plan)"),
        ("trigger Signup", f"{SITE[SITE.index('trigger') :]}trigger Again"),
    ],
)
def test_accepted(old, new):
    assert reports(old, new) == []


@pytest.mark.parametrize(
    ("event", "blamed"),
    [
        ('request "/signup"', "request"),
        ('request HEAD "/signup"', "HEAD"),
        ('request GET "signup"', '"signup"'),
        ('request GET "/sign\\tup"', '"/sign\\tup"'),
        ('schedule every "1h"', "every"),
        ('schedule " "', '" "'),
    ],
)
def test_refused_events(event, blamed):
    assert reports(REQUEST, event) == [("InvalidTriggerEventValue", blamed)]


@pytest.mark.parametrize("text", ["0 9 * * 1", "every 0s", "every 25d", "every 1 h"])
def test_a_schedule_that_cannot_be_read_is_only_a_warning(text):
    assert reports(REQUEST, f'schedule "{text}"') == [("UnreadableSchedule", f'"{text}"')]


@pytest.mark.parametrize(
    "value", ["payload", "(5)", "[5]", "2 + 3", "Plan.free", "Plan", 'date("2024-01-01")']
)
def test_refused_arguments(value):
    assert reports("credit as 5", f"credit as {value}") == [("InvalidTriggerArgument", value)]


def test_a_schedule_has_no_payload():
    scheduled = SITE.replace(REQUEST, 'schedule "every 1h"')
    assert reports("as Free", "as payload.plan", scheduled) == [("InvalidTriggerArgument", "payload.plan")]


@pytest.mark.parametrize(
    ("old", "new", "code", "blamed"),
    [
        ("as Free", 'as "free"', "IncompatibleExpressionType", '"free"'),
        ("credit as 5", "credit as Free", "IncompatibleExpressionType", "Free"),
        ("credit as 5", "credit as 9007199254740992", "InvalidNumericLiteral", "9007199254740992"),
        ("with credit", "with credti", "UnknownTriggerArgument", "credti"),
        ("with credit as 5", "", "MissingTriggerArgument", "Signup"),
        ("runs strategy Enrol", "runs strategy Plan", "UnknownTriggerTarget", "Plan"),
        ("runs strategy Enrol", "runs skill Enrol", "UnsupportedTriggerTargetKind", "skill"),
        ("runs strategy Enrol", "", "MissingTriggerTarget", "Signup"),
        ("as 500", "as 0", "InvalidTriggerLimit", "0"),
        ("as 500", "as (500)", "InvalidTriggerLimit", "(500)"),
        ("as 500", "as 9007199254740992", "InvalidNumericLiteral", "9007199254740992"),
        ("timeout_ms", "timeout", "InvalidTriggerLimit", "timeout"),
        ("timeout_ms as 500", "", "MissingTriggerLimit", "limits"),
        ("        timeout_ms", "    limits\n        timeout_ms", "DuplicateDeclarationClause", "limits"),
        ("        timeout_ms", "          timeout_ms", "AstError", "timeout_ms"),
    ],
)
def test_one_mistake_is_one_error(old, new, code, blamed):
    assert reports(old, new) == [(code, blamed)]


def test_the_parts_of_a_trigger_are_checked_independently():
    text = SITE.replace("on request", "on webhook").replace("as 500", "as 0")
    assert [code for code, _ in reports("credit as 5", "credit as true", text)] == [
        "UnsupportedTriggerEventKind",
        "InvalidTriggerLimit",
        "IncompatibleExpressionType",
    ]
