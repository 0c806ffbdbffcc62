import pytest

from tests.ide.navigation.shop import SHOP, in_line
from tests.support import project, write_files
from touba_core.ide.navigation.workspace_symbols import MAX_SYMBOLS, workspace_symbols
from touba_core.project.workspace import Workspace


def labels(query, fixture=SHOP):
    return [symbol.label for symbol in workspace_symbols(project(fixture).snapshot, [], query)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Order", ["Order", "shop.orders"]),
        ("speed", ["speed", "Speed"]),
        ("clk", ["Clerk"]),
        ("tool:shop.orders/Ship", ["tool:shop.orders/Ship"]),
        ('"tool:shop.orders/Ship"', ["tool:shop.orders/Ship"]),
        ("tool:shop.orders/", ["tool:shop.orders/Ship"]),
        ("tool:shop.ord", ["tool:shop.orders/Ship"]),
        ("tool:", ["tool:shop.orders/Ship"]),
        ("skill:shop.orders/Ship", []),
        ("type:shop.orders/Spe", ["type:shop.orders/Speed"]),
        ("module:shop.st", ["module:shop.staff"]),
        ("app/Run", ["shop.app/Run"]),
        ("shop.app.Run", ["shop.app.Run"]),
        ("Address.city", ["shop.orders.Address.city"]),
        ("agent c", ["agent Clerk"]),
        ("([*\\", []),
    ],
)
def test_a_query_is_a_part_of_a_name_or_of_a_ref(query, expected):
    assert labels(query) == expected


def test_an_empty_query_lists_modules_and_declarations_but_no_members():
    assert (
        " ".join(sorted(labels("")))
        == "Address Clerk Order Placed Run Ship Speed shop.app shop.orders shop.staff"
    )


def test_closer_matches_come_first_and_unfinished_declarations_count():
    assert labels("pay", "tool PlanDay\ntool Repay\ntool Payment\ntool\ntool Pay\n    takes") == [
        "Pay",
        "Payment",
        "Repay",
        "PlanDay",
    ]


def test_a_symbol_has_its_kind_its_container_and_its_place():
    loaded = project(SHOP)
    (symbol,) = workspace_symbols(loaded.snapshot, [], "slow")
    assert (symbol.kind, symbol.container) == ("member", "shop.orders.Speed")
    assert in_line(loaded, symbol.span) == "orders.tb: «slow»"


def test_a_long_list_keeps_the_best():
    found = labels("Store", "".join(f"memory Store{n}\n" for n in range(MAX_SYMBOLS)) + "memory Store\n")
    assert (len(found), found[0]) == (MAX_SYMBOLS, "Store")


def test_closed_files_are_found_through_the_folders(tmp_path):
    write_files(tmp_path, SHOP)
    (symbol,) = workspace_symbols(Workspace().snapshot, [tmp_path], "Clerk")
    assert symbol.span.path == tmp_path / "src/shop/staff.tb"
