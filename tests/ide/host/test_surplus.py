import json

import pytest

from tests.ide.host.shop import APP, CARDS, CHARGE, CLERK, MANIFEST, at, found_in, manifest, shop
from tests.support import ROOT
from touba_core.base.spans import FileSpan
from touba_core.ide.edits import applied
from touba_core.ide.host.host_actions import host_actions

BINDING = ("bindings", CHARGE)
NEEDED = ["network", "secret_read", "memory_write"]
LEDGER = "memory:shop.cards/Ledger"
WRITE, READ = ({"ref": LEDGER, "access": access} for access in ("write", "read"))
SURPLUS = [
    (*BINDING, "grants", ["shell", *NEEDED, "memory_read"]),
    (*BINDING, "secrets", ["ROOT_KEY", "CARD_KEY"]),
    (*BINDING, "memories", [READ, WRITE]),
    ("agent_secret_scopes", CLERK, ["CARD_KEY", "ROOT_KEY"]),
]


def hints(snapshot):
    return [found for found in found_in(snapshot) if found[0].startswith("Unused")]


def actions_at(snapshot, name, needle):
    path, offset = at(snapshot, name, needle)
    return {action.title: action for action in host_actions(snapshot, FileSpan(path, offset, offset))}


def test_each_right_that_nothing_needs_is_hinted():
    assert hints(shop({MANIFEST: manifest(*SURPLUS)}).snapshot) == [
        ("UnusedGrant", '"shell"'),
        ("UnusedGrant", '"memory_read"'),
        ("UnusedSecret", '"ROOT_KEY"'),
        ("UnusedMemoryGrant", f'"{LEDGER}"'),
        ("UnusedSecretScope", '"ROOT_KEY"'),
    ]


def test_a_fix_removes_only_its_own_right():
    snapshot = shop({MANIFEST: manifest(SURPLUS[0])}).snapshot
    action = actions_at(snapshot, MANIFEST, '"shell"')["Remove unused grant no. 1 from `Charge`"]
    expected = manifest((*BINDING, "grants", [*NEEDED, "memory_read"]))
    assert (
        applied(snapshot, action.change).source(ROOT / MANIFEST).text == f"{json.dumps(expected, indent=2)}\n"
    )


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_the_fixes_leave_the_least_manifest_in_the_same_layout(indent):
    snapshot = shop({MANIFEST: json.dumps(manifest(*SURPLUS), indent=indent)}).snapshot
    for name, needle, title in [
        ("src/shop/cards.tb", "tool Charge", "Remove these 4 unused rights"),
        ("src/shop/app.tb", "agent Clerk", "Remove unused secret no. 2 from `Clerk`"),
    ]:
        snapshot = applied(snapshot, actions_at(snapshot, name, needle)[title].change)
    assert snapshot.source(ROOT / MANIFEST).text == f"{json.dumps(manifest(), indent=indent)}\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("src/shop/cards.tb", CARDS.replace("requires network", "requirs network")),
        ("src/shop/cards.tb", CARDS.replace("secrets CARD_KEY", "secrets")),
        ("src/shop/cards.tb", CARDS.replace("memory Ledger write", "memory Ledgr write")),
        ("src/shop/app.tb", APP.replace("uses Charge", "uses Charg", 1)),
    ],
)
def test_a_mistake_in_a_source_makes_no_right_look_unused(name, text):
    assert hints(shop({name: text}).snapshot) == []


def test_a_mistake_elsewhere_hides_no_hint_on_a_tool():
    broken = APP.replace("give label", "give labl")
    snapshot = shop({"src/shop/app.tb": broken, MANIFEST: manifest(SURPLUS[1])}).snapshot
    assert hints(snapshot) == [("UnusedSecret", '"ROOT_KEY"')]


def test_an_agent_needs_no_secret_for_what_another_agent_does():
    boss = """
agent Boss
    description "Leads."
    responsibility "Delegate."
    uses Clerk
    callable_by strategy Pay
"""
    app = (
        APP.replace("callable_by strategy Pay", "callable_by strategy Pay\n    callable_by agent Boss") + boss
    )
    scopes = manifest(("agent_secret_scopes", "agent:shop.app/Boss", ["CARD_KEY"]))
    snapshot = shop({"src/shop/app.tb": app, MANIFEST: scopes}).snapshot
    assert hints(snapshot) == [("UnusedSecretScope", '"CARD_KEY"')]
