"""A comment that accepts a finding goes on accepting that one, and no other."""

from textwrap import indent

import pytest

from tests.ide.refactorings.support import check_disabled, check_refactoring

ACCEPT = "# touba: accept RuntimeFailurePossible because `b` is a count"
EXTRACT, INLINE = "Extract `a // b` to a `bind`", "Inline `x` everywhere"
DIVISION = "bind value as Int = a // b"


def function(body, head="Run\n    takes a as Int, b as Int"):
    return f"\nfunction {head}\n    gives Int\n    do\n{indent(body, ' ' * 8)}\n"


def program(body, step="give n"):
    step = function(step, "Step\n    takes n as Int") if "Step" in body else ""
    return f"module app\n{function(body)}{step}"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            f"# Rounds up.\n{ACCEPT}\n# of members.\ngive $0a // b$0 + 1",
            f"{ACCEPT}\n# of members.\n{DIVISION}\n# Rounds up.\ngive value + 1",
        ),
        (f"{ACCEPT}\ngive $0a // b$0 + 1", f"{ACCEPT}\n{DIVISION}\ngive value + 1"),
        (
            f"if $0a // b$0 > 1 {ACCEPT}\n    give b // a\ngive 0",
            f"{DIVISION} {ACCEPT}\nif value > 1\n    give b // a\ngive 0",
        ),
        (f"{ACCEPT}\ngive $0a // b$0 + a % b", f"{ACCEPT}\n{DIVISION}\n{ACCEPT}\ngive value + a % b"),
    ],
)
def test_it_follows_an_extracted_failure(before, after):
    check_refactoring(program(before), EXTRACT, program(after))


def test_it_stays_if_the_failure_does():
    check_refactoring(
        program(f"{ACCEPT}\ngive a // ($0b + 1$0)"),
        "Extract `b + 1` to a `bind`",
        program(f"bind value as Int = b + 1\n{ACCEPT}\ngive a // value"),
    )


def test_that_of_an_inlined_bind_goes_above_the_statement_and_not_its_argument():
    check_refactoring(
        program(f"bind $0x as Int = a // b {ACCEPT}\nStep\n    with n as x\ngive 0"),
        INLINE,
        program(f"{ACCEPT}\nStep\n    with n as a // b\ngive 0"),
    )


@pytest.mark.parametrize(
    ("body", "title", "reason"),
    [
        (f"{ACCEPT}\nbind $0x as Int = a // b\ngive x // a", INLINE, "would then cover other code"),
        (f"bind $0x as Int = b // a\n{ACCEPT}\ngive x // b", INLINE, "would accept that of `x` too"),
        (f"{ACCEPT}\n$0Step\n    with n as a // b\ngive 0", "Inline `Step` here", "for this call"),
    ],
)
def test_it_may_not_come_to_accept_another_failure(body, title, reason):
    check_disabled(program(body), title, reason)


def test_an_argument_that_can_fail_stays_out_of_an_accepted_statement():
    step = f"{ACCEPT}\ngive 10 // n"
    check_refactoring(
        program("$0Step\n    with n as a // b\n    into r\ngive r", step),
        "Inline `Step` everywhere",
        program(f"bind n as Int = a // b\n{step}"),
    )
