import json

import pytest

from tests.lsp.bank import SOURCE
from tests.support import EXAMPLES, ROOT, project
from touba_core.project.host_files import host_root
from touba_core.runner.errors import CannotRunError
from touba_core.runner.programs import compiled
from touba_core.runner.setup import Setup, find_setup

BUILD = ".touba/build/dev"
PLAN = {"run_plan_schema_version": "touba-run-plan-v1", "entry_ref": "strategy:app/A", "air": "a.json"}


def holding(files):
    texts = {ROOT / name: text if isinstance(text, str) else json.dumps(text) for name, text in files.items()}
    return project("module app\n").snapshot.with_texts(texts)


def test_the_root_is_the_projects_or_above_src_or_the_files_folder():
    snapshot = holding({"a/touba.project.json": {}, "a/packages/p/touba.package.json": {}})
    roots = {"a/packages/p/src": "a", "b/src/deep": "b", "c/loose": "c/loose", "d/.touba/build": "d"}
    for folder, root in roots.items():
        assert host_root(snapshot, ROOT / folder / "x.tb") == ROOT / root


def test_the_plan_comes_before_the_dev_build_and_that_before_the_root():
    files = {"touba.secrets.prod.json": {}, ".touba/build/prod/touba.manifest.json": {}}
    assert find_setup(holding(files), ROOT) == Setup()
    files |= {"touba.manifest.json": {}, "touba.secrets.dev.json": {}}
    assert find_setup(holding(files), ROOT) == Setup(
        ROOT / "touba.manifest.json", ROOT / "touba.secrets.dev.json"
    )
    files[f"{BUILD}/touba.manifest.json"] = {}
    assert find_setup(holding(files), ROOT).manifest == ROOT / BUILD / "touba.manifest.json"
    stated = {"manifest": "../../../m.json", "run_limits": {"max_steps": 5}, "resource_bindings": ["r.json"]}
    snapshot = holding(files | {f"{BUILD}/touba.run-plan.json": PLAN | stated})
    found = find_setup(snapshot, ROOT)
    assert found == Setup(
        ROOT / "m.json",
        ROOT / "touba.secrets.dev.json",
        ROOT / BUILD / "r.json",
        {"limits": {"max_steps": 5}},
    )
    assert find_setup(snapshot, ROOT, "m.json", "touba.secrets.dev.json") == found
    assert find_setup(snapshot, ROOT, "other.json", False) == Setup(ROOT / "other.json")


@pytest.mark.parametrize(
    ("plan", "profile", "words"),
    [
        ({"supply_chain_lock": "lock.json"}, {}, "`supply_chain_lock`"),
        ({"profile": "prod"}, {}, "demands a lock"),
        ({"sandbox": True}, {}, "`sandbox`"),
        (None, {"require_supply_chain_lock": True}, "demands a lock"),
        (None, {"hardened_profile": "strict"}, "`hardened_profile`"),
        ({"manifest": "m.json", "trigger_manifest": "m.json"}, {}, None),
    ],
)
def test_what_the_command_line_cannot_honour_the_editor_cannot_either(plan, profile, words):
    files = {"touba.project.json": {"run_profiles": {"dev": profile}}}
    files |= {f"{BUILD}/touba.run-plan.json": PLAN | plan} if plan else {}
    unmet = find_setup(holding(files), ROOT).unmet
    assert words in unmet if words else unmet is None


@pytest.mark.parametrize("plan", ["{", {}, PLAN | {"manifest": "a\0b"}])
def test_a_broken_plan_is_not_passed_over(plan):
    with pytest.raises(CannotRunError, match="The run plan"):
        find_setup(holding({f"{BUILD}/touba.run-plan.json": plan, "touba.manifest.json": {}}), ROOT)


def test_reach_follows_triggers_and_agents():
    air = compiled(project((EXAMPLES / "refunds/refunds.tb").read_text()).program)
    both = ["tool:refunds/FindOrder", "tool:refunds/SendRefund"]
    assert air.reached("trigger:refunds/RefundRequested", "tool") == both
    assert air.reached(air.entry("PayRefund"), "tool") == both[1:]
    assert air.reached(air.entry("RefundableCents"), "tool") == []
    bank = compiled(project(SOURCE).program)
    assert bank.reached("strategy:bank/Delegate", "tool") == ["tool:bank/Quote"]


def test_a_project_file_that_cannot_be_read_may_hide_a_demand():
    text = '{"run_profiles": {"dev": {"require_supply_chain_lock": true}}, "run_profiles": {}}'
    assert "`run_profiles`" in find_setup(holding({"touba.project.json": text}), ROOT).unmet
