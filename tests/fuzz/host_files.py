"""A project with a sound JSON file of each kind, and the commands that read each.

No command can start a handler: each is a rehearsal, or has no manifest.
"""

import copy
import json
import shutil
from typing import NamedTuple

from tests.cli.shop import HOST, Shop
from tests.ide.host.shop import PROJECT
from tests.manifest.test_json_schema import BINDING, FULL
from tests.programs import REPOSITORY
from tests.support import EXAMPLES

APP, CLERK, PAY, TRIGGER = "src/app.tb", "agent:app/Clerk", "tool:app/Pay", "trigger:app/Ordered"
_REHEARSE = ("run", APP, "--rehearse", "--no-prompt")
_BUY = (*_REHEARSE, *HOST, "--inputs-json", '{"item": "tea"}')
_GREET = ("run", APP, "--no-prompt", "--entry", "Greet")
_EVENT = {"trigger_ref": TRIGGER, "event_id": "1", "source_kind": "request", "payload": {"cents": 7}}


class HostFile(NamedTuple):
    # Files of one kind are mutated as often as those of another, and lend each other parts.
    kind: str
    document: object
    # The first accepts the sound file. In each, `FILE` stands for its name and `TEXT` for its text.
    commands: list[tuple[str, ...]]


def host_files(folder, runner):
    """Writes the project, and returns its JSON files by name."""
    shop = Shop(folder, runner)
    files = {**_around_a_manifest(shop), **_answers(shop)}
    for name, file in files.items():
        shop.write(name, file.document)
    return files | _traces(shop) | _scenarios(folder)


def _around_a_manifest(shop):
    manifest = copy.deepcopy(shop.manifest)
    manifest["bindings"][PAY] |= {
        "payload_constraints": {
            "input": {"cents": {"min": 1, "max": 900, "allowed_values": [7, 250]}},
            "output": {"$": {"non_empty": True, "max_length": 50}},
        },
        "configuration": BINDING["configuration"],
    }
    manifest["bindings"]["tool:app/Quote"] |= {"approval_policy": {"timeout_ms": 60000}}
    manifest["run_limits"] = {"max_steps": 100, "max_tool_calls": 5}
    manifest["triggers"][TRIGGER] |= {
        "limits": {"timeout_ms": 50000},
        "payload": {"max_bytes": 1000, "content_types": ["application/json"], "map": {"cents": "$.cents"}},
    }
    profile = copy.deepcopy(shop.read("touba.secrets.dev.json"))
    profile["secrets"]["KEY"] |= {"status": "active", "expires_at": "2999-01-31T00:00:00Z"}
    profile["secrets"]["UNSET"] = {"source": "env", "name": "TOUBA_FUZZ_UNSET"}
    profile["secrets"]["OTHER"] = {"source": "touba_store", "name": "OTHER", "path": "store.json"}
    project = PROJECT | {
        "entry": "strategy:app/Greet",
        "entrypoints": ["strategy:app/Buy"],
        "run_profiles": {"dev": {"require_supply_chain_lock": False}},
        "packages": [{"name": "rates", "path": "packages/rates"}],
        "configuration": {"binding_fragments": ["fragment.json"], "resource_bindings": ["resources.json"]},
    }
    plan = {
        "run_plan_schema_version": "touba-run-plan-v1",
        "entry_ref": "strategy:app/Greet",
        "air": "app.air.json",
        "entries": [{"entry_ref": "strategy:app/Buy", "air": "app.air.json"}],
        "manifest": "touba.manifest.json",
        "secrets_profile": "touba.secrets.dev.json",
        "resource_bindings": "resources.json",
        "run_limits": {"timeout_ms": 60000, "max_steps": 100},
        "outputs": {"mode": "json"},
    }
    built = {key: plan[key] for key in ("run_plan_schema_version", "entry_ref")}
    shop.write(".touba/build/dev/touba.run-plan.json", built | {"air": "../../../app.air.json"})
    resource = {"kind": "decision_provider", "provider": "a", "secrets": ["KEY"], "config": {"a": 1}}
    resources = FULL["resources"] | {"resources": {CLERK: resource}, "required_resources": [CLERK]}
    (shop.folder / "packages/rates/src").mkdir(parents=True)
    (shop.folder / "packages/rates/src/rates.tb").write_text("module rates\n\ndefine Fee as Int = 1\n")
    exports = ["constant:rates/Fee"]
    inspect, check = ("inspect", "FILE"), ("check", APP)
    with_secrets = (*_GREET, "--secrets", "touba.secrets.dev.json")
    return {
        "touba.manifest.json": HostFile(
            "manifest",
            manifest,
            [
                (*_REHEARSE, *HOST, "--trigger-event", "event.json", "--answers", "answers.json"),
                (*_BUY, "--answers", "answers.json"),
                (*inspect, "app.air.json"),
                ("authority", APP, "--manifest", "FILE"),
                ("manifest", "generate", APP, "--out", "FILE"),
            ],
        ),
        "touba.secrets.dev.json": HostFile(
            "secrets", profile, [with_secrets, (*_REHEARSE, *HOST, "--trigger-event", "event.json")]
        ),
        "store.json": HostFile(
            "secrets",
            {"store_version": "touba-secret-store-local-v1", "secrets": {"OTHER": "pretend-value"}},
            [with_secrets],
        ),
        "touba.project.json": HostFile(
            "project",
            project,
            [
                ("run", "--project", ".", "--rehearse", "--no-prompt"),
                check,
                ("manifest", "generate", APP, "--out", "drafted.json"),
            ],
        ),
        "packages/rates/touba.package.json": HostFile(
            "project", {"name": "rates", "exports": exports}, [check]
        ),
        "interfaces.json": HostFile(
            "project",
            [{"name": "rates", "source_root": "packages/rates/src", "exports": exports}],
            [(*check, "--package-interfaces", "FILE")],
        ),
        "touba.run-plan.json": HostFile(
            "plan", plan, [("run", "--run-plan", "FILE", "--rehearse", "--no-prompt"), inspect]
        ),
        "resources.json": HostFile("plan", resources, [(*_BUY, "--resource-bindings", "FILE"), inspect]),
        "fragment.json": HostFile("plan", FULL["fragment"] | {"bindings": manifest["bindings"]}, []),
    }


def _answers(shop):
    approval, question = shop.ref("Buy", "approval"), shop.ref("Greet", "interaction", 1)
    decision = {"decision": "approved", "comment": "Fine."}
    choice = {"target_ref": PAY, "arguments": {"cents": 7}, "reason": "It is owed.", "source": "host"}
    answers = {
        "approval:tool:app/Quote": "approved",
        "tool:app/Quote": {"ok": True, "value": 250},
        approval: decision,
        PAY: {"ok": True, "value": "paid"},
    }
    delegate, told = (*_REHEARSE, *HOST, "--entry", "Delegate"), (*_BUY, "--answers", "answers.json")
    return {
        "answers.json": HostFile("answers", answers, [told]),
        "model.json": HostFile(
            "answers",
            {CLERK: {"action": "answer_directly", "result": "done"}},
            [(*delegate, "--answers", "FILE")],
        ),
        "decisions.json": HostFile("answers", {approval: decision}, [(*told, "--human-decisions", "FILE")]),
        "replies.json": HostFile("answers", {question: "Awa"}, [(*_GREET, "--user-inputs", "FILE")]),
        "choices.json": HostFile("answers", {CLERK: choice}, [(*delegate, "--agent-decisions", "FILE")]),
        "inputs.json": HostFile("inputs", {"item": "tea"}, [(*_REHEARSE, *HOST, "--inputs-json", "TEXT")]),
        "limits.json": HostFile("inputs", {"max_steps": 50}, [(*_GREET, "--run-limits-json", "TEXT")]),
        "event.json": HostFile(
            "inputs",
            _EVENT,
            [(*_REHEARSE, *HOST, "--trigger-event", "FILE", *more) for more in ((), ("--trigger-dry-run",))],
        ),
    }


def _traces(shop):
    runs = {
        "paid": (*_BUY, "--answers", "answers.json"),
        "failed": (*_REHEARSE, *HOST, "--entry", "PayNow", "--inputs-json", '{"cents": 1000}'),
        "exhausted": (
            *_REHEARSE,
            *HOST,
            "--entry",
            "Delegate",
            "--agent-decisions",
            "choices.json",
            "--max-tool-calls",
            "0",
        ),
        "waiting": (*_REHEARSE, "--entry", "ConfirmAll"),
        "asking": _GREET,
    }
    commands = [("inspect", "FILE"), ("inspect", "FILE", "app.air.json", "--json")]
    results = {name: shop.result(*command)[1] for name, command in runs.items()}
    documents = {f"{name}.trace.json": one["trace"] for name, one in results.items()}
    documents["result.json"] = results["asking"]
    for name, document in documents.items():
        shop.write(name, document)
    return {name: HostFile("trace", document, commands) for name, document in documents.items()}


def _scenarios(folder):
    """Each set is a project of its own, so that no other manifest has to fit it."""
    found = {}
    for source in (*EXAMPLES.glob("*/"), REPOSITORY / "tests/scenarios/version_1"):
        copied = folder / ".others" / source.name
        shutil.copytree(source, copied, ignore=shutil.ignore_patterns(".*"))
        if not (copied / "touba.project.json").exists():
            (copied / "touba.project.json").write_text(json.dumps(PROJECT))
        for path in copied.rglob("*.scenario.json"):
            commands = [("test", "FILE", "--coverage", "--junit", "junit.xml"), ("inspect", "FILE")]
            name = path.relative_to(folder).as_posix()
            found[name] = HostFile("scenario", json.loads(path.read_bytes()), commands)
    return dict(sorted(found.items()))
