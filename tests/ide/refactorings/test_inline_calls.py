"""Inlining a function or a skill."""

from textwrap import dedent, indent

import pytest

from tests.ide.refactorings.support import (
    check_disabled,
    check_refactoring,
    check_refused,
    refactored,
    titles,
)

HERE, EVERYWHERE = "Inline `Step` here", "Inline `Step` everywhere"
TOOL = "module app\n\ntool Log\n    takes n as Int\n    gives Int\n"


def declaration(head, body):
    calls = [name for name in ("Log", "Step") if name in body]
    uses = "".join(f"    uses {name}\n" for name in calls)
    return f"\n{head}\n    gives Int\n{uses}    do\n{indent(dedent(body).strip(chr(10)), ' ' * 8)}\n"


def caller(body):
    return TOOL + declaration("strategy Run\n    takes a as Int, b as Int", body)


def program(step, run):
    return caller(run) + declaration("skill Step\n    takes n as Int, m as Int", step)


def call(n="a", m="b", into="r"):
    return f"$0Step\n    with n as {n}\n    with m as {m}\n" + (f"    into {into}\n" if into else "")


LOGGED = "Log\n    with n as n\n    into logged\n"
CASES = {
    "simple arguments are substituted": (
        "give n * n + m",
        call("b", "2") + "give r + 1",
        "bind r as Int = b * b + 2\ngive r + 1",
    ),
    "another is bound once, or substituted if it is read once": (
        "give n * n * m",
        call("a + 1", "b + 1") + "give r",
        "bind n as Int = a + 1\ngive n * n * (b + 1)",
    ),
    "an argument that can fail is computed before the effects": (
        "Log\n    with n as n\ngive m",
        call("a", "a // b") + "give r",
        "bind m as Int = a // b\nLog\n    with n as a\ngive m",
    ),
    "an unread argument stays only if it can fail": (
        "give 1",
        call("a // b", "b // 2") + "give r",
        "bind n as Int = a // b\ngive 1",
    ),
    "an argument does not move into a loop": (
        "give sum([n for k in [m]])",
        call("a // 2") + "give r",
        "bind n as Int = a // 2\ngive sum([n for k in [b]])",
    ),
    "the result takes the into name": (
        LOGGED + "give logged",
        call() + "give r + 1",
        "Log\n    with n as a\n    into r\ngive r + 1",
    ),
    "an ignored result leaves nothing behind": (
        LOGGED + "give logged",
        call(into=None) + "give 0",
        "Log\n    with n as a\ngive 0",
    ),
    "nor does an ignored literal": (
        "Log\n    with n as n\ngive 1",
        call(into=None) + "give 0",
        "Log\n    with n as a\ngive 0",
    ),
    "the last value is still the caller's result": (
        "Log\n    with n as n\ngive 1",
        call(into=None),
        "Log\n    with n as a\nbind result as Int = 1",
    ),
    "a body that runs off its end gives its last value": (
        LOGGED,
        call() + "give r",
        "Log\n    with n as a\n    into logged\ngive logged",
    ),
    "locals are renamed only on a clash": (
        "bind a as Int = n\nbind c as Int = a\nbind d as Int = c\nbind r as Int = d\ngive r + m",
        call() + "bind c as Int = r\ngive c",
        "bind a_2 as Int = a\nbind c_2 as Int = a_2\nbind d as Int = c_2\nbind r_2 as Int = d\n"
        "bind r as Int = r_2 + b\nbind c as Int = r\ngive c",
    ),
    "swapped arguments": (
        "give n - m",
        "bind n as Int = a\nbind m as Int = b\n" + call("m", "n") + "give r",
        "bind n as Int = a\nbind m as Int = b\ngive m - n",
    ),
    "an item does not capture an argument": (
        "give sum([a * n for a in [m]])",
        call() + "give r",
        "give sum([a_2 * a for a_2 in [b]])",
    ),
    "several gives in tail position": (
        "if n > m\n    give n\ngive m",
        "if a > 0\n" + indent(call() + "give r\n", "    ") + "give 0",
        "if a > 0\n    if a > b\n        give a\n    give b\ngive 0",
    ),
    "a bare call passes by name": (
        "give n + m",
        "bind n as Int = a\nbind m as Int = b\n$0Step",
        "bind n as Int = a\nbind m as Int = b\nbind result as Int = n + m",
    ),
    "a parameter that the body passes by name is bound": (
        "Log\ngive m",
        call() + "give r",
        "bind n as Int = a\nLog\ngive b",
    ),
    "a later bare call gets no new value": (
        "give n * n",
        call("a + 1") + "Log\ngive r",
        "bind n_2 as Int = a + 1\nbind r as Int = n_2 * n_2\nLog\ngive r",
    ),
    "comments travel": (
        "# First.\nLog # Second.\n    with n as n\n    into logged\n\n"
        "# Third.\ngive logged # Fourth.\n# Last.",
        "# Above.\n$0Step # Call.\n    with n as a # Argument.\n"
        "    with m as b\n    into r # Into.\ngive r + 1",
        "# Above.\n# Call.\n# Into.\n# First.\nLog # Second.\n"
        "    # Argument.\n    with n as a\n    into r\n\n"
        "# Third.\n# Fourth.\n# Last.\ngive r + 1",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_call_becomes_what_a_person_would_write(case):
    step, before, after = CASES[case]
    check_refactoring(program(step, before), EVERYWHERE, caller(after))


def test_one_call_of_two():
    other = call("r", "r", "s").replace("$0", "") + "give s"
    check_refactoring(
        program("give n + m", call() + other), HERE, program("give n + m", "bind r as Int = a + b\n" + other)
    )


def test_two_calls_in_one_block():
    check_refactoring(
        program(LOGGED + "give logged + m", call() + call("r", "1", "s").replace("$0", "") + "give s + 1"),
        EVERYWHERE,
        caller(
            "Log\n    with n as a\n    into logged\nbind r as Int = logged + b\n"
            "Log\n    with n as r\n    into logged_2\nbind s as Int = logged_2 + 1\ngive s + 1"
        ),
    )


ASK = 'ask\n    with prompt as "Why?"\n    into why\ngive n'


@pytest.mark.parametrize(
    ("step", "run", "reason"),
    [
        ("if n > m\n    give n\ngive m", call() + "give r + 1", "has a `give` before its end"),
        ("if n > m\n    give n", call() + "give r", "can end without `give`"),
        (call("n", "m").replace("$0", "") + "give r", call() + "give r", "calls itself"),
        ("Log\ngive m", "bind n as Int = b\n" + call() + "give r", "passes `n` to `Log` by name"),
        ("give n", "$0Step\ngive 0", "passes no `n`"),
        (ASK, call() + call(into="s").replace("$0", "") + "give s", "asks that question only once"),
    ],
)
def test_a_call_that_cannot_be_inlined(step, run, reason):
    for title in (HERE, EVERYWHERE):
        check_disabled(program(step, run), title, reason)


AGAIN = "if a > 0\n    Run\n        with a as a - 1\n        with b as b\n"
IN_RECURSION = "`Step` is called within the recursion of `Run`"


def recursive(step, run):
    return program(step, AGAIN + run).replace("    uses Step\n", "    uses Step\n    uses Run\n", 1)


def test_a_skill_that_calls_a_tool_is_not_inlined_in_a_recursion():
    for title in (HERE, EVERYWHERE):
        check_disabled(recursive(LOGGED + "give m", call() + "give r"), title, IN_RECURSION)
    assert "Step" not in refactored(recursive("give m", call() + "give r"), EVERYWHERE).text()


def test_a_use_outside_the_recursion_can_still_be_inlined():
    other = declaration("skill Other\n    takes a as Int, b as Int", call() + "give r")
    fixture = recursive(LOGGED + "give m", call().replace("$0", "") + "give r") + other
    check_disabled(fixture, EVERYWHERE, IN_RECURSION)
    assert refactored(fixture, HERE).text().count("into logged") == 2


def test_a_recursion_in_an_importing_module_refuses_the_inlining():
    library = program(LOGGED + "give m", call() + "give r").replace("strategy Run", "skill Run")
    again = "skill Again\n    gives Int\n    uses Run\n    uses Again\n    do\n"
    again += "        Run\n            with a as 1\n            with b as 2\n        Again\n        give 1\n"
    main = f"module main\n\nimport skill Run from app\n\n{again}"
    for title in (HERE, EVERYWHERE):
        check_refused(f"# file: app.tb\n{library}# file: main.tb\n{main}", title, "recursion of `Again`")


HANDLER = "    on failure business\n        stop\n"


def test_on_failure_on_either_side():
    check_disabled(program(LOGGED + "give 1", call() + "give r") + HANDLER, HERE, "has an `on failure`")
    guarded = caller(call() + "give r").replace("strategy", "skill") + HANDLER
    step = declaration("skill Step\n    takes n as Int, m as Int", LOGGED + "give 1")
    check_disabled(guarded + step, HERE, "guards this call")


def test_an_obstacle_in_another_declaration_is_named_with_its_place():
    fixture = program("if n > m\n    give n\ngive m", call().replace("$0", "") + "give r + 1")
    check_disabled(
        fixture.replace("skill Step", "skill $0Step"), EVERYWHERE, "At src/app.tb:12: `Step` has a"
    )


def test_a_float_parameter_keeps_an_int_argument_from_overflowing():
    step = "\nfunction Square\n    takes x as Float\n    gives Float\n    do\n        give x * x\n"
    check_refactoring(
        caller("$0Square\n    with x as a\n    into y\ngive b") + step,
        "Inline `Square` everywhere",
        caller("bind x as Float = a\nbind y as Float = x * x\ngive b"),
    )


@pytest.mark.parametrize(
    "other",
    [
        '\nagent Helper\n    responsibility "Helps."\n    uses Step\n',
        "\nskill Many\n    gives Int\n    uses Step\n    do\n        parallel Step\n"
        + indent(
            "each n in [1]\nwith n as n\nwith m as n\nmax_concurrency 1\nmax_items 1\ninto all\n", " " * 12
        )
        + "        give sum(all)\n",
        '# file: touba.scenario.json\n{"program": "src/app.tb", "entry": "skill:app/Step"}',
        "\nskill Safe\n    gives Int\n    uses Log\n    uses Step\n    do\n        Log\n"
        "    on failure business\n        fallback Step\n",
    ],
)
def test_the_declaration_stays_while_something_else_names_it(other):
    outcome = refactored("# file: src/app.tb\n" + program("give n", call() + "give r") + other, EVERYWHERE)
    assert outcome.text().startswith(program("give n", "give a"))
    assert "`Step` is kept. It is still named at " in outcome.result.notes[0]


LIBRARY = """
    # file: src/ledger.tb
    module ledger

    memory Books

    tool Post
        takes amount as Int
        gives Int
        requires memory_write
        uses memory Books write
"""
BOOK = """
    # Books an amount.
    skill Book
        takes amount as Int # In cents.
        gives Int
        uses Post
        memory Books write
        do
            Post
                with amount as amount
                into entry
            give entry
"""
APP = """
    # file: src/app.tb
    module app

    import skill Book from ledger

    strategy Run
        gives Int
        uses Book
        do
            $0Book
                with amount as 5
                into entry
            give entry
"""
IDLE = """
    # file: src/idle.tb
    module idle

    import skill Book from ledger

    strategy Idle
        uses Book
        do
            stop
"""


def test_a_skill_brings_its_imports_and_clauses_to_another_module():
    check_refactoring(
        APP + LIBRARY + BOOK + IDLE,
        "Inline `Book` everywhere",
        """
    # file: src/app.tb
    module app

    import tool Post from ledger
    import memory Books from ledger

    strategy Run
        gives Int
        uses Post
        memory Books write
        do
            # Books an amount.
            # In cents.
            Post
                with amount as 5
                into entry
            give entry
    # file: src/idle.tb
    module idle

    strategy Idle
        do
            stop
"""
        + LIBRARY,
    )


def test_the_run_limits_of_the_other_module_keep_its_import():
    library = """
    # file: src/ledger.tb
    module ledger

    limits run
        max_steps as 50

    skill Book
        takes amount as Int
        gives Int
        do
            give amount
    """
    text = refactored(APP + library, "Inline `Book` here").text()
    assert "import skill Book from ledger" in text
    assert text.endswith("    do\n        give 5\n")


def test_an_obstacle_in_another_module_is_found_by_a_search_or_once_it_is_chosen():
    app = APP.replace("$0", "") + "\n    memory Post\n"
    fixture = app + LIBRARY + BOOK.replace("skill Book", "skill $0Book")
    for check in (check_disabled, check_refused):
        check(fixture, "Inline `Book` everywhere", "At src/app.tb:9: The inlined code needs `Post`")


def test_a_scenario_answers_the_question_for_its_new_owner():
    scenario = (
        '{"program": "src/app.tb", "entry": "strategy:app/Run", "questions": {"%s": [{"answer": "So."}]}}'
    )
    run = call() + "give r"
    check_refactoring(
        f"# file: src/app.tb\n{program(ASK, run)}# file: why.scenario.json\n{scenario % 'skill:app/Step'}",
        EVERYWHERE,
        f"# file: src/app.tb\n{caller(ASK.replace('give n', 'give a'))}"
        f"# file: why.scenario.json\n{scenario % 'strategy:app/Run'}",
    )


def test_a_name_that_cannot_be_read_still_clashes():
    run = "bind date as Int = a\n"
    check_refactoring(
        program("bind date as Int = n\ngive m", run + call() + "give r"),
        EVERYWHERE,
        caller(run + "bind date_2 as Int = a\ngive b"),
    )


def test_a_package_is_left_alone_and_keeps_what_it_does_not_export():
    fixture = f"""{APP}
    # file: touba.project.json
    {{"packages": [{{"manifest": "packages/books/touba.package.json"}}]}}
    # file: packages/books/touba.package.json
    {{"name": "books", "exports": {{"skills": ["skill:ledger/Book"]}}}}
    {(LIBRARY + BOOK).replace("src/", "packages/books/src/")}"""
    assert titles(fixture, "refactor.inline") == ["!Inline `Book` here"]
    check_disabled(fixture, "Inline `Book` here", "needs `Post` from `ledger`, which `app` cannot import")
