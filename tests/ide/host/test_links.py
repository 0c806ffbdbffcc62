"""Hover, definition and implementation between the JSON files and the sources."""

import json

import pytest

from tests.ide.host.shop import (
    APP,
    CARDS,
    CHARGE,
    CLERK,
    GRAPH,
    HOOK,
    MANIFEST,
    at,
    manifest,
    shop,
    trace,
)
from tests.support import ROOT, write_files
from touba_core.base.spans import FileOffset
from touba_core.compiler.linker import program_text
from touba_core.ide.goto_definition import definition
from touba_core.ide.host.checks import implementations
from touba_core.ide.hover import hover
from touba_core.project.workspace import Workspace

AIR = json.loads(program_text(shop().program))


def reached(loaded, name, needle):
    link = definition(loaded.snapshot, at(loaded.snapshot, name, needle))
    return link and (loaded.show(link.target), link.doubt)


CALL = ("src/shop/app.tb:24:13 `Charge`", None)
PAY = "src/shop/app.tb:16:10 `Pay`"


@pytest.mark.parametrize(
    ("name", "needle", "source", "declared"),
    [
        (MANIFEST, CHARGE, "src/shop/cards.tb", "Charge"),
        (MANIFEST, "memory:shop", "src/shop/cards.tb", "Ledger"),
        (MANIFEST, HOOK, "src/shop/app.tb", "Hook"),
        ("touba.project.json", "strategy:", "src/shop/app.tb", "Pay\n    takes"),
        ("out/app.air.json", "module:shop.app", "src/shop/app.tb", "shop.app"),
        ("out/app.air.json", CLERK, "src/shop/app.tb", "Clerk"),
        ("run.json", CLERK, "src/shop/app.tb", "Clerk"),
        ("half.json", CHARGE, "src/shop/cards.tb", "Charge"),
    ],
)
def test_a_ref_has_the_card_and_the_place_of_its_declaration(name, needle, source, declared):
    half = f'{{"manifest_version": "touba-manifest-v1", "bindings": {{"{CHARGE}'
    snapshot = shop({"out/app.air.json": AIR, "run.json": trace(AIR), "half.json": half}).snapshot
    here, there = at(snapshot, name, needle), at(snapshot, source, declared)
    assert hover(snapshot, here).card == hover(snapshot, there).card
    assert definition(snapshot, here).target == definition(snapshot, there).target


def test_a_ref_to_nothing_says_so_and_other_json_says_nothing():
    snapshot = shop({MANIFEST: manifest(("bindings", "tool:a.b/C", {})), "data.json": [CHARGE]}).snapshot
    assert hover(snapshot, at(snapshot, MANIFEST, "tool:a.b/C")).card.summary.startswith("No such tool")
    assert hover(snapshot, at(snapshot, MANIFEST, "grants")) is None
    assert hover(snapshot, at(snapshot, "data.json", CHARGE)) is None
    assert definition(snapshot, at(snapshot, "data.json", CHARGE)) is None


@pytest.mark.parametrize(
    "wrapped", [trace(AIR), {"schema_version": "touba-run-result-v1", "trace": trace(AIR)}]
)
def test_an_event_reaches_its_statement_or_else_what_it_is_about(wrapped):
    loaded = shop({"run.json": wrapped})
    for needle in (f"node:{GRAPH}:3", "call_started", "77"):
        assert reached(loaded, "run.json", needle) == CALL
    assert reached(loaded, "run.json", "scope_entered") == (PAY, None)
    assert reached(loaded, "run.json", "tool_execution_status") == ("src/shop/cards.tb:5:6 `Charge`", None)
    assert reached(loaded, "run.json", "run_completed") is None


def test_the_card_of_a_node_shows_its_statement():
    snapshot = shop({"app.air.json": AIR}).snapshot
    card = hover(snapshot, at(snapshot, "app.air.json", f"node:{GRAPH}:2")).card
    assert card.code == [
        "if amount > 0",
        "    Charge",
        "        with amount as amount",
        "        into receipt",
        "    give receipt",
    ]
    assert card.summary == "In the strategy `Pay`, at `app.tb:23`."


def test_a_trace_that_is_cut_short_still_leads_to_statements():
    text = json.dumps(trace(AIR), indent=2)
    assert (
        reached(shop({"run.json": text[: text.index("run_completed")]}), "run.json", "call_started") == CALL
    )


@pytest.mark.parametrize(
    ("name", "old", "new", "reason"),
    [
        (
            "src/shop/app.tb",
            "        if ",
            "        bind more as Int = 1\n        if ",
            "`air_digest` does not match the current",
        ),
        ("src/shop/cards.tb", "Charges a card.", "Takes money.", "`air_digest` does not match the current"),
        ("src/shop/app.tb", "give label", "give (", "The source has errors"),
        ("run.json", "air_digest", "digest", "does not say which AIR"),
    ],
)
def test_a_trace_of_other_source_says_so_and_reaches_only_the_declaration(name, old, new, reason):
    loaded = shop({"run.json": trace(AIR)})
    loaded.replace(old, new, name)
    for needle in (f"node:{GRAPH}:3", "call_started"):
        place, doubt = reached(loaded, "run.json", needle)
        assert place == PAY
        assert reason in doubt
        card = hover(loaded.snapshot, at(loaded.snapshot, "run.json", needle)).card
        assert (card.code[0], card.summary) == ("strategy Pay", doubt)


def test_air_is_followed_for_as_long_as_its_graph_is_the_same():
    loaded = shop({"app.air.json": AIR})
    assert reached(loaded, "app.air.json", f"expression:{GRAPH}:1") == (
        "src/shop/app.tb:23:12 `amount > 0`",
        None,
    )
    loaded.replace("strategy Pay\n    takes", "# Moved down.\nstrategy Pay\n    takes")
    assert reached(loaded, "app.air.json", f"node:{GRAPH}:3") == ("src/shop/app.tb:25:13 `Charge`", None)
    loaded.replace("        if ", "        bind more as Int = 1\n        if ")
    assert reached(loaded, "app.air.json", f"node:{GRAPH}:3")[1].startswith("`Pay` has changed")


def test_statements_are_found_in_a_source_with_a_mark_and_crlf():
    saved = {"src/shop/app.tb": "\ufeff" + APP.replace("\n", "\r\n")}
    loaded = shop(saved | {"run.json": trace(json.loads(program_text(shop(saved).program)))})
    target = definition(loaded.snapshot, at(loaded.snapshot, "run.json", "call_started")).target
    assert loaded.text_of(target).split() == ["Charge", "with", "amount", "as", "amount", "into", "receipt"]


def test_the_digest_tells_two_files_of_one_module_name_apart():
    other = APP.replace("        if ", "        bind more as Int = 1\n        if ")
    assert reached(shop({"run.json": trace(AIR), "src/a.tb": other}), "run.json", "call_started") == CALL


def test_a_project_inside_this_one_does_not_take_its_refs():
    loaded = shop({"demo/touba.project.json": "{}", "demo/src/shop/cards.tb": CARDS})
    assert reached(loaded, MANIFEST, CHARGE) == ("src/shop/cards.tb:5:6 `Charge`", None)


@pytest.mark.parametrize("name", [MANIFEST, "manifests/live.json"])
def test_with_no_project_file_sources_and_manifests_find_each_other_in_folders_side_by_side(name, tmp_path):
    source = write_files(tmp_path, f"# file: source/pay.tb\n{CARDS}# file: {name}\n{json.dumps(manifest())}")
    snapshot = Workspace().snapshot
    [binding] = implementations(snapshot, FileOffset(source, CARDS.index("Charge")))
    assert binding.path == tmp_path / name
    assert definition(snapshot, FileOffset(binding.path, binding.start + 1)).target.path == source


def test_a_tool_leads_to_its_bindings_and_its_handler():
    loaded = shop({"manifests/test.json": manifest(("bindings", CHARGE, "handler", "args", ["gone.py"]))})
    *bindings, handler = implementations(
        loaded.snapshot, at(loaded.snapshot, "src/shop/app.tb", "Charge\n     ")
    )
    assert [loaded.show(span) for span in bindings] == [
        f'manifests/test.json:4:5 `"{CHARGE}"`',
        f'touba.manifest.json:4:5 `"{CHARGE}"`',
    ]
    assert handler == ROOT / "charge.py"
    assert list(implementations(loaded.snapshot, at(loaded.snapshot, "src/shop/app.tb", "Pay\n"))) == []
