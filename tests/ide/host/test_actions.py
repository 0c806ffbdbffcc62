import json

import pytest

from tests.ide.host.shop import (
    CARDS,
    CHARGE,
    CLERK,
    GONE,
    HOOK,
    MANIFEST,
    PROFILE,
    PROJECT,
    at,
    fixture,
    found_in,
    manifest,
    profile,
    shop,
)
from tests.support import ROOT, write_files
from touba_core.base.spans import FileSpan
from touba_core.ide.diagnostics import diagnostics
from touba_core.ide.edits import applied
from touba_core.ide.host.checks import implementations
from touba_core.ide.host.host_actions import host_actions
from touba_core.project.workspace import Workspace

BINDING = ("bindings", CHARGE)
NEW = {"touba.project.json": None, MANIFEST: None, PROFILE: None, "charge.py": None}
WIDENS = " (widens authority)"


def actions_at(snapshot, name, needle):
    path, offset = at(snapshot, name, needle)
    return {action.title: action for action in host_actions(snapshot, FileSpan(path, offset, offset))}


def value_of(snapshot, name=MANIFEST):
    return json.loads(snapshot.source(ROOT / name).text.removeprefix("\ufeff"))


def test_actions_take_a_new_project_to_a_manifest_with_no_diagnostics():
    snapshot = shop(NEW).snapshot

    def take(title, name="src/shop/cards.tb", needle="tool Charge"):
        nonlocal snapshot
        snapshot = applied(snapshot, actions_at(snapshot, name, needle)[title].change)

    take("Create `touba.project.json` and `touba.manifest.json`, for handlers in Python")
    draft = value_of(snapshot)
    assert [draft["bindings"][CHARGE][key] for key in ("grants", "secrets", "memories")] == [[], [], []]
    assert draft["agent_secret_scopes"] == {CLERK: []}
    assert draft["triggers"][HOOK]["enabled"] is False
    assert value_of(snapshot, "touba.project.json") == PROJECT

    take("Effect contract: the handler writes outside the run, and must never be retried")
    take("Grant `network` to `Charge`" + WIDENS)
    take("Grant `secret_read`, `memory_write`, the secret `CARD_KEY`, `Ledger write` to `Charge`" + WIDENS)
    take("Write a handler stub for `Charge`")
    take("Read `CARD_KEY` from the environment, in `touba.secrets.dev.json`" + WIDENS)
    take("Grant the secret `CARD_KEY` to `Clerk`" + WIDENS, "src/shop/app.tb", "agent Clerk")

    assert snapshot.files.exists(ROOT / "handlers/shop/cards/charge.handler.py")
    for name in (MANIFEST, PROFILE, "touba.project.json"):
        assert found_in(snapshot, name) == []
    assert actions_at(snapshot, "src/shop/cards.tb", "tool Charge") == {}


LAYOUTS = {
    "two spaces": lambda value: json.dumps(value, indent=2),
    "one line": lambda value: json.dumps(value, separators=(",", ":")),
    "mark, tabs and CRLF": lambda value: "\ufeff" + json.dumps(value, indent="\t").replace("\n", "\r\n"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("change", "widens"),
    [
        ((*BINDING, "grants", ["secret_read", "memory_write"]), True),
        ((*BINDING, "secrets", GONE), True),
        ((*BINDING, "memories", []), True),
        (("agent_secret_scopes", GONE), True),
        (("triggers", HOOK, "source", "kind", "schedule"), True),
        (("run_limits", "max_tool_calls", 6), False),
        (("triggers", HOOK, "limits", {"max_runs_per_day": 11}), False),
        (("bindings", "tool:shop.cards/Old", manifest()["bindings"][CHARGE]), False),
        (("agent_secret_scopes", "agent:shop.app/Old", []), False),
        ((*BINDING, "effect_contract", None), False),
        ((*BINDING, "sandboks", {}), False),
        ((*BINDING, "handler", "args", ["new.mjs"]), False),
    ],
)
def test_a_fix_removes_its_diagnostic_adds_none_and_keeps_the_line_ends(change, widens, layout):
    snapshot = shop({MANIFEST: LAYOUTS[layout](manifest(change))}).snapshot
    [report] = diagnostics(snapshot, ROOT / MANIFEST)
    actions = host_actions(snapshot, report.span)
    assert actions
    for action in actions:
        assert (action.fixes, action.widens_authority) == (report, widens)
        after = applied(snapshot, action.change)
        assert found_in(after) == []
        text = after.source(ROOT / MANIFEST).text.removesuffix("\n")
        assert text.count("\r\n") == (text.count("\n") if "CRLF" in layout else 0)
        assert ("\n" in text) == (layout != "one line")


def test_a_binding_follows_a_tool_that_moved_only_on_request():
    moved = manifest((*BINDING, GONE), ("bindings", "tool:shop.app/Charge", manifest()["bindings"][CHARGE]))
    snapshot = shop({MANIFEST: moved}).snapshot
    action = actions_at(snapshot, MANIFEST, "tool:shop.app/Charge")[f"Change to `{CHARGE}`" + WIDENS]
    assert value_of(applied(snapshot, action.change)) == manifest()


def test_drafts_grant_nothing_and_never_share_a_handler():
    tools = "".join(f"\ntool {name}\n    takes url as Text\n" for name in ("GetURL", "GetUrl"))
    snapshot = shop({"src/shop/cards.tb": CARDS + tools}).snapshot
    actions = actions_at(snapshot, MANIFEST, '"bindings"')
    assert list(actions) == [
        "Add a draft binding for `GetURL`",
        "Add a draft binding for `GetUrl`",
        "Add draft bindings for all 2 tools",
    ]
    kept, *drafts = value_of(applied(snapshot, actions["Add draft bindings for all 2 tools"].change))[
        "bindings"
    ].values()
    assert kept == manifest()["bindings"][CHARGE]
    assert [(draft["handler"]["args"], draft["grants"], draft["effect_contract"]) for draft in drafts] == [
        (["handlers/shop/cards/get_url.handler.py"], [], None),
        (["handlers/shop/cards/get_url_2.handler.py"], [], None),
    ]


def test_a_built_manifest_points_back_at_the_root_and_its_python():
    built = ".touba/build/dev/touba.manifest.json"
    snapshot = shop({MANIFEST: None, built: manifest((*BINDING, GONE)), ".venv/bin/python": ""}).snapshot
    action = actions_at(snapshot, built, '"bindings"')["Add a draft binding for `Charge`"]
    handler = value_of(applied(snapshot, action.change), built)["bindings"][CHARGE]["handler"]
    assert (handler["command"], handler["cwd"]) == (".venv/bin/python", "../../..")


def test_a_secret_entry_joins_the_profile():
    snapshot = shop({PROFILE: profile() | {"secrets": {"OTHER": {"source": "env", "name": "X"}}}}).snapshot
    [action] = actions_at(snapshot, MANIFEST, '"CARD_KEY"').values()
    assert list(value_of(applied(snapshot, action.change), PROFILE)["secrets"]) == ["OTHER", "CARD_KEY"]


def test_a_trigger_gets_a_disabled_activation():
    snapshot = shop({MANIFEST: manifest(("triggers", GONE))}).snapshot
    [action] = actions_at(snapshot, "src/shop/app.tb", "trigger Hook").values()
    assert value_of(applied(snapshot, action.change))["triggers"] == {
        HOOK: {"enabled": False, "source": {"kind": "request"}, "payload": {"map": {"amount": "$.total"}}}
    }


def test_a_loose_file_gets_a_manifest_and_no_project_file():
    snapshot = shop(NEW | {"src/shop/app.tb": None, "src/shop/cards.tb": None, "cards.tb": CARDS}).snapshot
    assert list(actions_at(snapshot, "cards.tb", "tool Charge")) == [
        "Create `touba.manifest.json`, for handlers in Python",
        "Create `touba.manifest.json`, for handlers in JavaScript",
    ]


def test_the_project_file_offers_the_missing_manifest():
    snapshot = shop({MANIFEST: None}).snapshot
    [action] = actions_at(snapshot, "touba.project.json", "project_version").values()
    assert found_in(applied(snapshot, action.change), "touba.project.json") == []


def test_a_manifest_that_is_half_typed_is_never_edited_or_replaced():
    snapshot = shop({MANIFEST: '{"bindings": {'}).snapshot
    for name, needle in [
        (MANIFEST, "bindings"),
        ("src/shop/cards.tb", "tool Charge"),
        ("src/shop/app.tb", "trigger"),
    ]:
        assert actions_at(snapshot, name, needle) == {}


def test_no_stub_is_written_from_a_module_with_errors():
    snapshot = shop(
        {"charge.py": None, "src/shop/cards.tb": CARDS + "\nskill Half\n    do\n        give (\n"}
    ).snapshot
    assert actions_at(snapshot, MANIFEST, "charge.py") == {}


@pytest.mark.parametrize(
    ("script", "is_offered"),
    [
        ("new/pay.py", True),
        ("../pay.py", False),
        ("link/pay.py", False),
        ("charge.py/pay.py", False),
        (".git/pay.py", False),
        ("node_modules/pay/cli.js", False),
    ],
)
def test_a_stub_is_written_only_among_the_projects_own_files(script, is_offered, tmp_path):
    root = tmp_path / "shop"
    write_files(root, fixture({MANIFEST: manifest((*BINDING, "handler", "args", [script]))}))
    (root / "link").symlink_to(tmp_path)
    snapshot = Workspace().snapshot
    [report] = diagnostics(snapshot, root / MANIFEST)
    created = [path for action in host_actions(snapshot, report.span) for path in action.change.created]
    assert created == [root / script] * is_offered


def test_no_profile_is_written_outside_the_project():
    plan = {"manifest": MANIFEST, "secrets_profile": "../keys.json"}
    snapshot = shop({"touba.run-plan.json": plan}).snapshot
    assert found_in(snapshot) == [("SecretNotResolved", '"CARD_KEY"')]
    assert actions_at(snapshot, MANIFEST, '"CARD_KEY"') == {}


@pytest.mark.parametrize("key", ["grants", "secrets", "memories", "enabled", "agent_secret_scopes"])
def test_a_spelling_that_brings_a_grant_into_force_says_so(key):
    text = json.dumps(manifest(), indent=2).replace(f'"{key}"', f'"{key}x"')
    assert f"Change to `{key}`" + WIDENS in actions_at(shop({MANIFEST: text}).snapshot, MANIFEST, f"{key}x")


def test_a_packages_tool_belongs_to_the_manifest_of_the_project_around_it():
    cards = "packages/cards/src/shop/cards.tb"
    packaged = {
        "touba.project.json": PROJECT | {"packages": [{"name": "cards"}]},
        "packages/cards/touba.package.json": {"exports": [CHARGE, "memory:shop.cards/Ledger"]},
        "src/shop/cards.tb": None,
        cards: CARDS,
    }
    snapshot = shop(packaged).snapshot
    assert (found_in(snapshot), actions_at(snapshot, cards, "tool Charge")) == ([], {})
    binding, handler = implementations(snapshot, at(snapshot, cards, "Charge"))
    assert (binding.path, handler) == (ROOT / MANIFEST, ROOT / "charge.py")
