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
from touba_core.ide.host.host_actions import BindAction, host_actions
from touba_core.project.workspace import Workspace
from touba_core.runner.binding.gaps import ProjectBindings
from touba_core.runner.binding.plans import Answers, plan_bindings
from touba_core.runner.errors import InputError

BINDING = ("bindings", CHARGE)
NEW = {"touba.project.json": None, MANIFEST: None, PROFILE: None, "charge.py": None}
WIDENS = " (widens authority)"


def actions_at(snapshot, name, needle):
    path, offset = at(snapshot, name, needle)
    return {action.title: action for action in host_actions(snapshot, FileSpan(path, offset, offset))}


def value_of(snapshot, name=MANIFEST):
    return json.loads(snapshot.source(ROOT / name).text.removeprefix("\ufeff"))


def taken(snapshot, action):
    """The project after an action. One that binds is told that each tool only reads."""
    if not isinstance(action, BindAction):
        return applied(snapshot, action.change)
    project = ProjectBindings(snapshot, ROOT, action.manifest)
    answers = Answers(project.wanting(action.tools), dict.fromkeys(action.tools, "read-only"))
    return snapshot.with_texts({file.path: file.new for file in plan_bindings(project, answers).files})


def test_actions_take_a_new_project_to_a_manifest_with_no_diagnostics():
    snapshot = shop(NEW).snapshot
    title = "Create `touba.project.json`, for handlers in Python"
    snapshot = taken(snapshot, actions_at(snapshot, "src/shop/cards.tb", "module")[title])
    assert value_of(snapshot, "touba.project.json") == PROJECT

    [(title, action)] = actions_at(snapshot, "src/shop/cards.tb", "tool Charge").items()
    assert (title, action.is_preferred) == ("Bind `Charge`…" + WIDENS, False)
    snapshot = taken(snapshot, action)

    assert value_of(snapshot)["agent_secret_scopes"] == {CLERK: ["CARD_KEY"]}
    assert snapshot.files.exists(ROOT / "handlers/shop/cards/charge.handler.py")
    for name in (MANIFEST, PROFILE, "touba.project.json"):
        assert found_in(snapshot, name) == []
    assert actions_at(snapshot, "src/shop/cards.tb", "tool Charge") == {}


def test_a_bound_tool_that_lacks_several_things_has_one_action_in_its_source():
    lacking = manifest((*BINDING, "grants", []), (*BINDING, "secrets", []), ("agent_secret_scopes", GONE))
    snapshot = shop({MANIFEST: lacking, "charge.py": None}).snapshot
    [(title, action)] = actions_at(snapshot, "src/shop/cards.tb", "tool Charge").items()
    assert title == "Complete the binding of `Charge`…" + WIDENS
    snapshot = taken(snapshot, action)
    assert (value_of(snapshot), found_in(snapshot)) == (manifest(), [])


def test_a_draft_of_a_tool_that_no_source_declares_can_still_get_its_effect_contract():
    draft = manifest()["bindings"][CHARGE] | {"effect_contract": None}
    snapshot = shop({MANIFEST: manifest(("bindings", "tool:shop.cards/Old", draft))}).snapshot
    title = "Effect contract: the handler writes outside the run, and must be reconciled before a retry"
    after = taken(snapshot, actions_at(snapshot, MANIFEST, "null")[title])
    assert value_of(after)["bindings"]["tool:shop.cards/Old"]["effect_contract"]["retry_mode"] == "reconcile"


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
        ((*BINDING, "effect_contract", None), True),
        ((*BINDING, "sandboks", {}), False),
        ((*BINDING, "handler", "args", ["new.mjs"]), True),
        (("bindings", GONE), True),
    ],
)
def test_a_fix_removes_its_diagnostic_adds_none_and_keeps_the_line_ends(change, widens, layout):
    snapshot = shop({MANIFEST: LAYOUTS[layout](manifest(change))}).snapshot
    [report] = diagnostics(snapshot, ROOT / MANIFEST)
    actions = host_actions(snapshot, report.span)
    assert actions
    for action in actions:
        assert (action.fixes, action.widens_authority) == (report, widens)
        after = taken(snapshot, action)
        assert found_in(after) == []
        text = after.source(ROOT / MANIFEST).text.removesuffix("\n")
        assert text.count("\r\n") == (text.count("\n") if "CRLF" in layout else 0)
        assert ("\n" in text) == (layout != "one line")


def test_a_binding_follows_a_tool_that_moved_only_on_request():
    moved = manifest((*BINDING, GONE), ("bindings", "tool:shop.app/Charge", manifest()["bindings"][CHARGE]))
    snapshot = shop({MANIFEST: moved}).snapshot
    action = actions_at(snapshot, MANIFEST, "tool:shop.app/Charge")[f"Change to `{CHARGE}`" + WIDENS]
    assert value_of(applied(snapshot, action.change)) == manifest()


def test_new_bindings_grant_only_what_is_required_and_never_share_a_handler():
    tools = "".join(
        f"\ntool {name}\n    takes url as Text\n    gives Text\n" for name in ("GetURL", "GetUrl")
    )
    snapshot = shop({"src/shop/cards.tb": CARDS + tools}).snapshot
    actions = actions_at(snapshot, MANIFEST, '"bindings"')
    assert list(actions) == [
        "Bind `GetURL`…" + WIDENS,
        "Bind `GetUrl`…" + WIDENS,
        "Bind all 2 tools…" + WIDENS,
    ]
    kept, *added = value_of(taken(snapshot, actions["Bind all 2 tools…" + WIDENS]))["bindings"].values()
    assert kept == manifest()["bindings"][CHARGE]
    assert [(one["handler"]["args"], one["grants"]) for one in added] == [
        (["handlers/shop/cards/get_url.handler.py"], []),
        (["handlers/shop/cards/get_url_2.handler.py"], []),
    ]


def test_a_built_manifest_points_back_at_the_root_and_its_python():
    built = ".touba/build/dev/touba.manifest.json"
    snapshot = shop({MANIFEST: None, built: manifest((*BINDING, GONE)), ".venv/bin/python": ""}).snapshot
    action = actions_at(snapshot, built, '"bindings"')["Bind `Charge`…" + WIDENS]
    handler = value_of(taken(snapshot, action), built)["bindings"][CHARGE]["handler"]
    assert (handler["command"], handler["cwd"]) == (".venv/bin/python", "../../..")


def test_a_secret_entry_joins_the_profile():
    snapshot = shop({PROFILE: profile() | {"secrets": {"OTHER": {"source": "env", "name": "X"}}}}).snapshot
    actions = actions_at(snapshot, MANIFEST, '"CARD_KEY"').values()
    profiles = [value_of(taken(snapshot, action), PROFILE)["secrets"] for action in actions]
    assert [{handle: entry["source"] for handle, entry in one.items()} for one in profiles] == [
        {"OTHER": "env", "CARD_KEY": "touba_store"},
        {"OTHER": "env", "CARD_KEY": "env"},
    ]


@pytest.mark.parametrize("before", [manifest(("triggers", GONE)), None])
def test_a_trigger_gets_a_disabled_activation(before):
    snapshot = shop({MANIFEST: before}).snapshot
    [action] = actions_at(snapshot, "src/shop/app.tb", "trigger Hook").values()
    assert value_of(applied(snapshot, action.change))["triggers"] == {
        HOOK: {"enabled": False, "source": {"kind": "request"}, "payload": {"map": {"amount": "$.total"}}}
    }


def test_a_loose_file_gets_a_manifest_and_no_project_file():
    snapshot = shop(NEW | {"src/shop/app.tb": None, "src/shop/cards.tb": None, "cards.tb": CARDS}).snapshot
    assert list(actions_at(snapshot, "cards.tb", "tool Charge")) == ["Bind `Charge`…" + WIDENS]
    assert actions_at(snapshot, "cards.tb", "module") == {}


def test_the_project_file_offers_the_missing_manifest():
    snapshot = shop({MANIFEST: None}).snapshot
    [action] = actions_at(snapshot, "touba.project.json", "project_version").values()
    assert found_in(taken(snapshot, action), "touba.project.json") == []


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
    [action] = actions_at(snapshot, MANIFEST, "charge.py").values()
    with pytest.raises(InputError, match=r"fix it first. src/shop/cards.tb:\d+"):
        taken(snapshot, action)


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
    assert len(host_actions(snapshot, report.span)) == is_offered
    project = ProjectBindings(snapshot, root)
    assert plan_bindings(project, Answers(project.wanting())).stubs == [root / script] * is_offered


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
