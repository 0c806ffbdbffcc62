"""What is kept between checks of a manifest, and that keeping it changes no answer."""

import json

import pytest

from tests.ide.host.shop import APP, CARDS, MANIFEST, PROJECT, at, found_in, manifest, shop
from tests.support import ROOT
from touba_core.base.spans import FileSpan
from touba_core.ide.host.checks import preparations
from touba_core.ide.host.host_actions import host_actions
from touba_core.project.snapshot import Snapshot

OTHER = {"src/shop/other.tb": "module shop.other\n"}


@pytest.fixture
def checked(monkeypatch):
    """The names of the entries whose programs are asked for."""
    names, program = set(), Snapshot.settling

    def counting(snapshot, entry):
        names.add(entry.name)
        return program(snapshot, entry)

    monkeypatch.setattr(Snapshot, "settling", counting)
    return names


@pytest.mark.parametrize(
    ("name", "text", "again", "codes"),
    [
        (MANIFEST, json.dumps(manifest(("run_limits", "max_tool_calls", 6))), set(), ["BudgetExceeded"]),
        ("src/shop/app.tb", APP.replace("calls as 5", "calls as 4"), {"app.tb"}, ["BudgetExceeded"]),
        ("src/shop/cards.tb", CARDS.replace("network", "pay"), {"app.tb"}, ["ManifestGrantMissing"]),
        ("src/shop/other.tb", "module shop.other\n\ntool New\n", {"other.tb"}, ["ManifestBindingMissing"]),
        ("src/shop/new.tb", "module shop.new\n", {"app.tb", "other.tb", "new.tb"}, []),
        ("touba.project.json", json.dumps(PROJECT), {"app.tb", "other.tb"}, []),
    ],
    ids=range(6),
)
def test_an_edit_costs_only_the_programs_that_it_touches(name, text, again, codes, checked):
    before = shop(OTHER).snapshot
    assert found_in(before) == []
    checked.clear()
    assert [code for code, _ in found_in(before.with_texts({ROOT / name: text}))] == codes
    assert checked == again
    assert found_in(before) == []


def test_after_its_preparations_a_check_asks_for_no_program(checked):
    snapshot = shop(OTHER).snapshot
    for step in preparations(snapshot, ROOT / MANIFEST):
        step()
    checked.clear()
    assert (found_in(snapshot), checked) == ([], set())


def test_actions_on_a_tool_check_only_its_own_program(checked):
    snapshot = shop(OTHER | {"src/shop/cards.tb": CARDS.replace("network", "pay")}).snapshot
    path, offset = at(snapshot, "src/shop/cards.tb", "tool Charge")
    checked.clear()
    [action] = host_actions(snapshot, FileSpan(path, offset, offset))
    assert (action.title, checked) == ("Complete the binding of `Charge`… (widens authority)", {"cards.tb"})
