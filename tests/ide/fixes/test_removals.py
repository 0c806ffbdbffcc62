import pytest

from tests.ide.fixes.support import check_fix, titles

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
