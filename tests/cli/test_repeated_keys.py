"""Every JSON that a command reads is refused if it repeats a key, and nothing runs."""

import json

import pytest

from tests.cli.shop import BUY, HOST, PAY


def repeat(path, key, value="null"):
    """Gives a key a second time, in front of its first."""
    text = path.read_text()
    assert f'"{key}"' in text
    path.write_text(text.replace(f'"{key}"', f'"{key}": {value},\n"{key}"', 1))


def assert_refused(shop, done, key):
    assert done.returncode != 0
    assert f"key `{key}` is given twice" in done.stdout + done.stderr
    assert "Pay" not in shop.started


def test_a_second_binding_cannot_drop_the_approval_of_the_first(shop):
    guarded = shop.binding("Pay") | {"approval_policy": {"kind": "human_required"}}
    repeat(shop.folder / "touba.manifest.json", "tool:app/Pay", json.dumps(guarded))
    done = shop.touba("run", *PAY)
    assert_refused(shop, done, "tool:app/Pay")
    assert "touba.manifest.json: line 2" in done.stderr


@pytest.mark.parametrize(
    ("name", "key", "command"),
    [
        ("touba.manifest.json", "timeout_ms", ("run", *PAY)),
        ("touba.manifest.json", "grants", ("authority", "src/app.tb", "--manifest", "touba.manifest.json")),
        ("touba.manifest.json", "grants", ("inspect", "touba.manifest.json")),
        ("touba.secrets.dev.json", "source", ("run", *PAY)),
        ("app.air.json", "required_capabilities", ("run", "app.air.json", *PAY[1:])),
        ("app.air.json", "name", ("inspect", "app.air.json")),
    ],
)
def test_a_file_of_the_host(shop, name, key, command):
    repeat(shop.folder / name, key)
    assert_refused(shop, shop.touba(*command), key)


@pytest.mark.parametrize(
    "flag",
    [
        "--inputs-json",
        "--answers-json",
        "--user-inputs-json",
        "--human-decisions-json",
        "--agent-decisions-json",
        "--agent-decision-provider-metadata-json",
        "--run-limits-json",
        "--parallel-limits-json",
        "--answers",
        "--user-inputs",
        "--human-decisions",
        "--agent-decisions",
        "--resource-bindings",
    ],
)
def test_a_flag_whose_keys_are_equal_once_unescaped(shop, flag):
    (shop.folder / "given.json").write_text(text := r'{"cents": 1, "c\u0065nts": 2}')
    start = PAY[:-2] if flag == "--inputs-json" else PAY
    done = shop.touba("run", *start, flag, text if flag.endswith("-json") else "given.json")
    assert_refused(shop, done, "cents")


def test_a_trigger_event(shop):
    event = '{"trigger_ref": "trigger:app/Ordered", "payload": {"cents": 1, "cents": 900}}'
    assert_refused(shop, shop.touba("run", "src/app.tb", *HOST, "--trigger-event-json", event), "cents")


def test_a_run_plan_and_a_project_file(shop):
    (shop.folder / "plan.json").write_text('{"manifest": "a.json", "manifest": "b.json"}')
    assert_refused(shop, shop.touba("run", "--run-plan", "plan.json"), "manifest")
    (shop.folder / "touba.project.json").write_text('{"packages": [], "packages": []}')
    assert_refused(shop, shop.touba("run", "--project", "."), "packages")
    checked = shop.touba("check", "src/app.tb")
    assert "key `packages` is given twice" in checked.stdout + checked.stderr


def test_a_checkpoint(shop):
    shop.touba("run", *BUY, "--human-checkpoint-out", "pause.json")
    repeat(shop.folder / "pause.json", "run_id", '"other"')
    done = shop.touba("run", *BUY[:-2], "--human-resume-checkpoint", "pause.json", *shop.decision())
    assert_refused(shop, done, "run_id")


def test_a_secret_store_is_refused_without_its_values(shop):
    store = '{"store_version": "touba-secret-store-local-v1", "secrets": {"KEY": "old-77", "KEY": "new-88"}}'
    (shop.folder / "store.json").write_text(store)
    shop.profile["KEY"] = {"source": "touba_store", "name": "KEY", "path": "store.json"}
    shop.save()
    done = shop.touba("run", *PAY, "--output", "json")
    assert_refused(shop, done, "KEY")
    assert "old-77" not in done.stdout + done.stderr
    assert "new-88" not in done.stdout + done.stderr


def test_the_same_key_in_different_objects_or_inside_a_text_is_no_repeat(shop):
    item = json.dumps('{"item": 1, "item": 2}')
    assert shop.result("run", *BUY[:-1], f'{{"item": {item}}}')[1]["status"] == "stopped"
