"""An import that fails leaves no error in the declarations that use it, but nothing is known of them."""

import pytest

from tests.ide.refactorings.support import titles

SOURCE = """\
module app

import tool Pay from nowhere
import type Order from nowhere

skill Run
    takes order as {}
    gives Int
    do
        {}
        give 1
"""


@pytest.mark.parametrize(
    ("of_type", "statement"),
    [
        ("Int", "$0Pay$0"),
        ("Order", "$0bind n as Int = order.cents$0"),
        ("Int", "$0bind o as Order = order$0"),
    ],
)
def test_statements_that_need_a_failed_import_are_not_refactored(of_type, statement):
    assert titles(SOURCE.format(of_type, statement)) == []


def test_another_declaration_of_the_module_is():
    assert titles(SOURCE.format("Int", "$0bind n as Int = order$0")) == ["Extract to a function"]
