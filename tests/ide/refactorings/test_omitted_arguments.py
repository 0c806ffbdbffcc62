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
    check_refused(rate + ELSEWHERE + omitting, title, REASON)
    passing = CALLER.format("is_known as Boolean, cents as Int")
    assert refactored(rate + passing, title).result.change.edits
