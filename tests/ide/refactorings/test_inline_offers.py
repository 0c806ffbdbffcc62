"""An obstacle in the open file, or in a module that it imports, is known when inlining is offered."""

import pytest

from tests.ide.refactorings.support import offered, refactored, titles
from tests.ide.refactorings.test_inline_calls import (
    APP,
    ASK,
    BOOK,
    EVERYWHERE,
    HANDLER,
    HERE,
    LIBRARY,
    TOOL,
    call,
    declaration,
    program,
)

CALL = call().replace("$0", "")


def check_disabled(fixture, title, reason):
    """It is disabled although the project is not searched."""
    (found,) = (one for one in offered(fixture, searches=False) if one.title == title)
    assert reason in (found.disabled or "")


def user(name, body):
    return declaration(f"skill {name}\n    takes a as Int, b as Int", body)


def step(body):
    return declaration("skill $0Step\n    takes n as Int, m as Int", body)


def test_a_declaration_with_no_use_has_no_action():
    unused = "# file: src/app.tb\n" + TOOL + step("give n")
    other = "# file: src/other.tb\nmodule other\n\nimport skill Step from app\n"
    assert titles(unused, "refactor.inline") == []
    assert titles(unused + other, "refactor.inline") == []
    assert titles("module app\n\ndefine $0Rate as Int = 2\n", "refactor.inline") == []
    assert titles(unused + other + user("Run", CALL + "give r"), "refactor.inline") == [EVERYWHERE]


@pytest.mark.parametrize(
    ("body", "last", "reason"),
    [
        ("if n > m\n    give n\ngive m", user("Last", CALL + "give r + 1"), "has a `give` before its end"),
        ("give n", user("Last", CALL + "give r") + HANDLER, "guards this call"),
        ("give n", user("Last", "Step\ngive 0"), "passes no `n`"),
        ("give n", user("Last", CALL + "give ghost"), "has errors"),
    ],
)
def test_the_last_of_many_calls_has_the_obstacle(body, last, reason):
    fixture = TOOL + step(body) + "".join(user(f"Run{n}", CALL + "give r") for n in range(8))
    check_disabled(fixture + last, EVERYWHERE, reason)
    assert titles(fixture, "refactor.inline") == [EVERYWHERE]


def test_the_last_of_many_reads_has_the_obstacle():
    fixture = "module app\n\ndefine $0Zero as Int = 0\n"
    fixture += "".join(user(f"Run{n}", "give a + Zero") for n in range(8))
    check_disabled(
        fixture + user("Last", "give a // (Zero)"), "Inline `Zero` everywhere", "would have an error"
    )


@pytest.mark.parametrize(
    "other", [user("Other", CALL + "give r"), '\nagent Helper\n    responsibility "Helps."\n    uses Step\n']
)
def test_a_question_that_another_declaration_shares(other):
    for title in (HERE, EVERYWHERE):
        check_disabled(program(ASK, call() + "give r") + other, title, "asks that question only once")


def test_a_call_in_an_imported_module():
    guarded = "\n    skill Safe\n        gives Int\n        uses Book\n        do\n            Book\n"
    guarded += "                with amount as 1\n            give 0\n"
    guarded += "        on failure business\n            stop\n"
    fixture = APP + LIBRARY + BOOK + guarded
    check_disabled(fixture, "Inline `Book` everywhere", "The `on failure` of `Safe` guards this call")
    assert refactored(fixture, "Inline `Book` here").result.change.edits


def test_the_name_of_a_memory_is_taken():
    fixture = APP + "\n    memory Books\n" + LIBRARY + BOOK
    check_disabled(fixture, "Inline `Book` here", "needs `Books` from `ledger`")


def test_a_bare_call_would_get_a_local_of_the_loops_earlier_pass():
    body = "Log\nbind n as Int = m\ngive n + 1"
    loop = "for k in [a, b]\n    $0Step\n        with m as k\ngive 0"
    fixture = TOOL + user("Run", loop) + declaration("skill Step\n    takes m as Int", body)
    check_disabled(fixture, HERE, "would start to receive `n`")
