import pytest

from tests.ide.quick_fixes.support import check_fix, titles

PING = "memory Notes\ntool Ping\n    gives Text\n"


def test_all_the_unreachable_code_of_a_block_goes_together():
    check_fix(
        """
        strategy Main
            do
                if true
                    stop
                    bind a as Int = 1
                    $0if a > 0
                        give
                give
        """,
        "*Remove the unreachable code",
        """
        -            bind a as Int = 1
        -            if a > 0
        -                give
        """,
    )


@pytest.mark.parametrize("line", ["uses Ping", "memory Notes read", "uses Notes"])
def test_an_unused_line_goes(line):
    check_fix(
        f"{PING}strategy Main\n    $0{line}\n    do\n        stop\n", f"*Remove `{line}`", f"-    {line}"
    )


def test_the_only_line_of_a_declaration_stays():
    assert not titles(f"{PING}agent Clerk\n    memory $0Notes read\n")


def test_a_repeat_leaves_a_list_with_its_comma():
    check_fix(
        f"{PING}    requires network, $0network, process\n",
        "*Remove the repeated `network`",
        "-    requires network, network, process\n+    requires network, process",
    )
    check_fix(
        "type P\n    x is Int\nfunction F\n    gives P\n    do\n        give record P { x as 1, $0x as 2 }\n",
        "Remove the earlier `x as 1`",
        "-        give record P { x as 1, x as 2 }\n+        give record P { x as 2 }",
    )


def test_a_repeated_member_goes():
    check_fix("enum Size\n    small\n    large\n    $0small\n", "*Remove the repeated `small`", "-    small")


def test_an_argument_that_is_not_taken_goes():
    fixture = f"{PING}strategy Main\n    uses Ping\n    do\n        Ping\n            with $0loud as true\n"
    check_fix(fixture, "Remove `with loud as true`", "-            with loud as true")


def test_an_unused_local_is_renamed_or_removed():
    fixture = "strategy Main\n    do\n        bind $0n as Int = 1\n"
    assert titles(fixture) == ["Rename to `_n`"]
    check_fix(f"{fixture}        stop\n", "Remove `bind n as Int = 1`", "-        bind n as Int = 1")
    check_fix(fixture, "Rename to `_n`", "-        bind n as Int = 1\n+        bind _n as Int = 1")


PAY = """
    tool Pay
        takes cents as Int
        gives Text
    strategy Main
        takes cents as Int, fee as Int
        uses Pay
        do
"""


def test_an_argument_under_another_name_keeps_its_value():
    fixture = f"{PAY}            Pay\n                with $0amount as fee\n"
    # Without the line, the call would be bare and pass `cents`.
    assert titles(fixture) == ["Change to `cents`"]
    check_fix(fixture, "Change to `cents`", "-            with amount as fee\n+            with cents as fee")
    assert titles(fixture.replace("$0", "").replace("    Pay\n", "    $0Pay\n")) == [
        "Add the argument `cents`"
    ]


@pytest.mark.parametrize(
    ("fixture", "widening"),
    [
        ("module app\nlimits run\n    max_steps as 1\n    $0max_steps as 9\n", [False, True]),
        ("module app\nlimits run\n    max_steps as 9\n    $0max_steps as 1\n", [True, False]),
        (
            "tool Pay\n    gives Text\n    human.approve\n"
            '        with role as "a"\n        with $0role as "b"\n',
            [True, True],
        ),
        (
            f"""{PAY}            parallel Pay
                each n in [1]
                with cents as n
                max_concurrency 1
                max_items 2
                $0max_items 200
                into _paid
            """,
            [False, True],
        ),
        (
            """
            strategy Main
                do
                    stop
            trigger Daily
                on schedule "every 1h"
                runs strategy Main
                limits
                    max_runs_per_day as 1
                    timeout_ms as 5
                $0limits
                    max_runs_per_day as 24
                    timeout_ms as 5
            """,
            [False, True],
        ),
        (
            f"{PAY}            Pay\n                with cents as 1\n                with $0cents as 2\n",
            [False, False],
        ),
    ],
)
def test_removing_the_stricter_of_two_lines_widens_authority(fixture, widening):
    assert [title.endswith("(widens authority)") for title in titles(fixture)] == widening
