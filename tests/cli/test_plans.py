import pytest

from touba_core.manifest.scaffolding import draft_project

PLAN_FILE = ".touba/build/dev/touba.run-plan.json"
PLAN = {
    "run_plan_schema_version": "touba-run-plan-v1",
    "entry_ref": "strategy:app/PayNow",
    "air": "../../../app.air.json",
    "manifest": "../../../touba.manifest.json",
    "secrets_profile": "../../../touba.secrets.dev.json",
    "profile": "dev",
    "outputs": {"mode": "result"},
}
PROJECT = draft_project("python", "strategy:app/PayNow")
CENTS = ("--inputs-json", '{"cents": 7}')


def test_a_plan_names_the_files_and_flags_override_it(shop):
    shop.write(PLAN_FILE, PLAN | {"run_limits": {"max_tool_calls": 0, "timeout_ms": 60000}})
    arguments = ("run", "--run-plan", PLAN_FILE, *CENTS)
    assert shop.reason(*arguments, "--max-steps", 9) == (1, "ToolCallBudgetExceeded")
    assert shop.touba(*arguments, "--max-tool-calls", 1).stdout == '"done"\n'
    assert shop.reason(*arguments, "--manifest", "gone.json") == (1, "ManifestInvalid")


def test_a_project_runs_only_its_entry_and_its_entrypoints(shop):
    shop.write("touba.project.json", PROJECT | {"entrypoints": ["strategy:app/Halt"]})
    shop.write(PLAN_FILE, PLAN | {"entries": [{"entry_ref": "strategy:app/Halt", "air": "halt.air.json"}]})
    arguments, refused = ("run", "--project", "."), (1, "ProjectEntrypointNotAllowed")
    assert shop.reason(*arguments, "--entry", "tool:app/Pay", *CENTS) == refused
    assert shop.reason(*arguments, "--entry", "Buy") == refused
    assert (
        shop.reason(*arguments, "--trigger-event-json", '{"trigger_ref": "trigger:app/Ordered"}') == refused
    )
    assert shop.reason(*arguments, "--entry", "Halt") == (2, "AirUnreadable")
    shop.write(".touba/build/dev/halt.air.json", shop.air)
    assert shop.reason(*arguments, "--entry", "Halt") == (4, "explicit_stop")
    assert shop.reason(*arguments, *CENTS) == (0, "completed")
    assert shop.started == ["Pay"]


def test_a_project_with_no_plan_runs_its_source(shop):
    shop.write("touba.project.json", PROJECT)
    assert shop.reason("run", "--project", ".", *CENTS) == (0, "completed")
    assert shop.started == ["Pay"]


@pytest.mark.parametrize(
    ("plan", "project", "profile", "words"),
    [
        ({"supply_chain_lock": "touba.lock.json"}, {}, "dev", "`supply_chain_lock`"),
        ({"profile": "prod"}, {}, "dev", "`prod` demands a lock"),
        ({"hardened_profile": "x.json"}, {}, "dev", "`hardened_profile`"),
        ({"trigger_manifest": "x.json"}, {}, "dev", "`trigger_manifest`"),
        ({"novelty": 1, "outputs": {"trace": "t.json"}}, {}, "dev", "`novelty` and `outputs.trace`"),
        ({"outputs": {"mode": "json-reference"}}, {}, "dev", "`json-reference`"),
        ({"inputs": {}}, {}, "dev", "RunPlanSensitivePayloadForbidden"),
        ({"resource_bindings": ["a", 7]}, {}, "dev", "`resource_bindings` must be the path of one file"),
        ({}, {}, "prod", "`prod` demands a lock"),
        ({}, {}, "../dev", "ProjectRunProfileUnknown"),
        ({}, {"run_profiles": {"dev": {"require_supply_chain_lock": True}}}, "dev", "`dev` demands a lock"),
        ({}, {"entri": "x"}, "dev", "ProjectConfigFieldUnknown"),
    ],
)
def test_what_we_cannot_honour_is_refused_by_name(shop, plan, project, profile, words):
    shop.write("touba.project.json", PROJECT | project)
    shop.write(PLAN_FILE, PLAN | plan)
    done = shop.touba("run", "--project", ".", "--profile", profile, *CENTS)
    assert (done.returncode, shop.started) == (1, [])
    assert done.stderr.startswith("runtime error [RunPlanInvalid]: ")
    assert words in done.stderr
