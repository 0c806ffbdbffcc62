import hashlib
from dataclasses import replace

import pytest

from tests.ide.navigation.shop import SHOP
from tests.ide.rename.checks import changed_lines, refusal, renamed
from tests.support import ROOT, project
from touba_core.ide.edits import applied
from touba_core.ide.rename.preconditions import RenameError
from touba_core.ide.rename.rename import follow_moves

LOOSE = """
    # file: main.tb
    module main
    import memory Notes from lib
    # file: lib.tb
    module lib
    memory Notes
"""
ORDERS_AS_SALES = [
    "app.tb: import type Order from shop.sales.all",
    "app.tb: import tool Ship from shop.sales.all",
    "orders.tb: module shop.sales.all",
    'touba.manifest.json: "tool:shop.sales.all/Ship": {',
]


def followed(old, new, fixture=SHOP):
    snapshot = project(fixture).snapshot
    return changed_lines(snapshot, follow_moves(snapshot, {ROOT / old: ROOT / new}))


@pytest.mark.parametrize("cursor", ["module shop.or$0ders", "from sh$0op.orders", "tool:shop.or$0ders"])
def test_a_module_moves_with_its_name(cursor):
    assert renamed(cursor, "shop.sales.all") == [
        *ORDERS_AS_SALES,
        "src/shop/orders.tb -> src/shop/sales/all.tb",
    ]


def test_qualified_callers_follow_their_module():
    assert "staff.tb: callable_by strategy shop.main.Run" in renamed("module shop.a$0pp", "shop.main")


def test_an_entry_with_a_name_of_its_own_stays_where_it_is():
    assert renamed("a$0pp", "other", "# file: src/start.tb\nmodule app\n") == ["start.tb: module other"]


def test_without_src_an_imported_module_moves_down_but_an_entry_does_not():
    assert renamed("module l$0ib", "my.lib", LOOSE)[-1] == "lib.tb -> my/lib.tb"
    assert renamed("module ma$0in", "my.main", LOOSE) == ["main.tb: module my.main"]
    assert renamed("module ma$0in", "start", LOOSE) == ["main.tb: module start", "main.tb -> start.tb"]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("shop.Sales", "cannot name a module"),
        ("shop..sales", "cannot name a module"),
        ("../sales", "cannot name a module"),
        ("sales", "In a project, a module's name must have at least two parts"),
        ("shop.allSales", "and no capital letter"),
        ("shop.staff", "src/shop/staff.tb already declares the module `shop.staff`."),
        ("shop.draft", "The module's file would be src/shop/draft.tb, which already exists."),
    ],
)
def test_a_name_that_a_module_cannot_take(name, reason):
    assert reason in refusal("module shop.or$0ders", name, SHOP + "# file: src/shop/draft.tb\n")


def test_a_module_follows_its_file():
    assert followed("src/shop/orders.tb", "src/shop/sales/all.tb") == ORDERS_AS_SALES


def test_all_the_modules_in_a_folder_follow_it():
    snapshot = project(SHOP).snapshot
    change = follow_moves(snapshot, {ROOT / "src/shop": ROOT / "src/store"})
    moved = {
        ROOT / f"src/shop/{name}.tb": ROOT / f"src/store/{name}.tb" for name in ("app", "orders", "staff")
    }
    after = applied(snapshot, replace(change, moved=moved))
    program = after.program(ROOT / "src/store/app.tb")
    assert (sorted(program.modules), program.errors) == (["store.app", "store.orders", "store.staff"], [])
    assert "shop" not in after.source(ROOT / "touba.manifest.json").text


def test_a_broken_line_does_not_keep_the_others_from_following():
    broken = SHOP.replace("Order from", "Order form")
    assert followed("src/shop/orders.tb", "src/shop/sales/all.tb", broken) == ORDERS_AS_SALES[1:]


@pytest.mark.parametrize(
    ("old", "new", "fixture"),
    [
        ("src", "source", SHOP),
        ("build", "out", SHOP),
        ("touba.manifest.json", "old.json", SHOP),
        ("src/shop/orders.tb", "attic/orders.tb", SHOP),
        ("src/shop/orders.tb", "src/shop/orders.txt", SHOP),
        ("src/shop/gone.tb", "src/shop/here.tb", SHOP),
        ("src/shop/orders.tb", "src/shop/sales.tb", SHOP.replace("shop.orders", "shop.sales")),
        ("main.tb", "attic/main.tb", LOOSE),
    ],
    ids=["root", "no sources", "json", "out of the root", "suffix", "no file", "already renamed", "entry"],
)
def test_other_moves_change_nothing(old, new, fixture):
    assert followed(old, new, fixture) == []


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        ("src/shop/my-orders.tb", "cannot name a module"),
        ("src/shop/orders.old.tb", "cannot name a module"),
        ("src/shop/old.tb", "the rights granted there"),
    ],
)
def test_a_path_that_a_module_cannot_follow(new, reason):
    fixture = SHOP.replace('"bindings": {', '"bindings": {"tool:shop.old/Ship": {},')
    with pytest.raises(RenameError, match=reason):
        followed("src/shop/orders.tb", new, fixture)


def test_a_run_plan_keeps_the_digest_of_its_resource_bindings():
    fixture = """
        # file: src/app.tb
        module app
        memory Notes
        # file: resources.json
        {"resource_bindings_schema_version": "touba-resource-bindings-v1",
         "resources": {"memory:app/Notes": {}}}
        # file: touba.run-plan.json
        {"entry_ref": "strategy:app/Run",
         "resource_bindings": [{"path": "resources.json", "digest_sha256": "sha256:DIGEST"}]}
    """
    old = project(fixture).snapshot.source(ROOT / "resources.json").text
    fixture = fixture.replace("DIGEST", hashlib.sha256(old.encode()).hexdigest())
    for lines, ref in [
        (renamed("memory No$0tes", "Memos", fixture), "app/Memos"),
        (renamed("module a$0pp", "bookshop", fixture), "bookshop/Notes"),
        (followed("src/app.tb", "src/bookshop.tb", fixture), "bookshop/Notes"),
    ]:
        digest = hashlib.sha256(old.replace("app/Notes", ref).encode()).hexdigest()
        assert any(line.endswith(f'"sha256:{digest}"}}]}}') for line in lines)
