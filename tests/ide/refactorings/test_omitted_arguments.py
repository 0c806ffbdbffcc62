"""A bare call may leave a parameter unset. The run fails only if it reads it, so no read may come sooner."""

import pytest

from tests.ide.refactorings.support import check_disabled, check_refused, refactored

RATE = """\
# file: src/app.tb
module app

function Rate
    takes is_known as Boolean, cents as Int
    gives Int
    do
        if is_known and cents > 5
            give cents
        give 0
"""
CALLER = "\nstrategy Main\n    takes {}\n    do\n        Rate\n"
ELSEWHERE = "# file: src/other.tb\nmodule other\n\nimport function Rate from app\n"
REASON = "`Main` calls `Rate` with no `cents`"


@pytest.mark.parametrize(
    ("selected", "title"),
    [
        (RATE[RATE.index("if is_known") :].strip(), "Extract to a function"),
        ("cents > 5", "Extract `cents > 5` to a `bind`"),
    ],
)
def test_a_parameter_that_is_left_out_is_not_read_sooner(selected, title):
    rate, omitting = RATE.replace(selected, f"$0{selected}$0"), CALLER.format("is_known as Boolean")
    check_disabled(rate + omitting, title, REASON)
    check_disabled(rate + ELSEWHERE + omitting, title, REASON)
    check_refused(rate + ELSEWHERE + omitting, title, REASON)
    passing = CALLER.format("is_known as Boolean, cents as Int")
    assert refactored(rate + passing, title).result.change.edits


SIGN = """
function Sign
    takes is_known as Boolean, cents as {}
    gives Boolean
    do
        give is_known and cents > 0
"""
OMITTING = CALLER.format("is_known as Boolean")
PASSING = CALLER.format("is_known as Boolean, cents as Int")


def rate_with(*lines):
    return RATE[: RATE.index("if is_known")] + "\n        ".join(lines) + "\n"


def test_a_bind_that_copies_it_may_not_fail_later_or_never():
    fixture, title = (
        rate_with("bind $0c as Int = cents", "if is_known", "    give c", "give 0"),
        "Inline `c` everywhere",
    )
    check_disabled(fixture + OMITTING, title, REASON)
    check_disabled(fixture + ELSEWHERE + OMITTING, title, REASON)
    check_refused(fixture + ELSEWHERE + OMITTING, title, REASON)
    assert "    give cents" in refactored(fixture + PASSING, title).text()
    assert (
        "give cents + 1"
        in refactored(rate_with("bind $0c as Int = cents", "give c + 1") + OMITTING, title).text()
    )


def test_a_caller_may_pass_on_a_parameter_that_it_did_not_get():
    fixture = rate_with("bind $0c as Int = cents", "if is_known", "    give c", "give 0")
    between = "\nfunction Outer\n    takes is_known as Boolean, cents as Int\n    gives Int\n    do\n"
    between += "        Rate\n        Outer\n        give 0\n"
    title = "Inline `c` everywhere"
    check_disabled(
        fixture + between + OMITTING.replace("Rate", "Outer"), title, "calls `Outer` with no `cents`"
    )
    assert refactored(fixture + between + PASSING.replace("Rate", "Outer"), title).result.change.edits


def test_its_read_does_not_change_places_with_another_failure():
    later = rate_with("bind $0c as Int = 1 // (1 - 1)", "give cents + c")
    check_disabled(later + OMITTING, "Inline `c` everywhere", "only after other code has run")
    sooner = rate_with("give cents + $0sum([1, 2])$0")
    check_disabled(sooner + OMITTING, "Extract `sum([1, 2])` to a `bind`", "`cents` is computed before it")
    assert refactored(sooner + PASSING, "Extract `sum([1, 2])` to a `bind`").result.change.edits


@pytest.mark.parametrize("title", ["Inline `Sign` here", "Inline `Sign` everywhere"])
@pytest.mark.parametrize("argument", ["cents", "(cents)"])
def test_the_argument_of_an_inlined_call_is_still_read_first(title, argument):
    call = (
        "$0Sign",
        "    with is_known as is_known",
        f"    with cents as {argument}",
        "    into sign",
        "give 0",
    )
    fixture, kept = rate_with(*call) + SIGN.format("Int"), f"bind cents_2 as Int = {argument}"
    assert kept in refactored(fixture + OMITTING, title).text()
    assert kept in refactored(fixture + ELSEWHERE + OMITTING, title).text()
    assert kept not in refactored(fixture + PASSING, title).text()


def test_an_inlined_bare_call_does_not_read_it_to_widen_it():
    fixture = rate_with("$0Sign", "give 0") + SIGN.format("Float")
    check_disabled(fixture + OMITTING, "Inline `Sign` here", REASON)
