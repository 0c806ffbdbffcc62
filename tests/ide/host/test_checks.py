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
    fixture,
    found_in,
    manifest,
    profile,
    shop,
)
from tests.programs import valid_programs
from tests.support import ROOT, project
from touba_core.compiler.linker import compile_program
from touba_core.ide.diagnostics import diagnostics
from touba_core.manifest.requirements import needs_of
from touba_core.runner.needs import needs_in

BINDING = ("bindings", CHARGE)
ACTIVATION = ("triggers", HOOK)
WRITE = {"kind": "external_write", "retry_mode": "none"}


def test_files_that_fit_the_program_have_no_diagnostics():
    loaded = shop()
    assert loaded.reports() == []
    for name in (MANIFEST, PROFILE, "touba.project.json"):
        assert found_in(loaded.snapshot, name) == []


@pytest.mark.parametrize(
    ("change", "code", "marked"),
    [
        ((*BINDING, GONE), "ManifestBindingMissing", '"bindings"'),
        (("bindings", GONE), "ManifestBindingMissing", "{"),
        ((*BINDING, "grants", ["secret_read", "memory_write"]), "ManifestGrantMissing", '"grants"'),
        ((*BINDING, "secrets", GONE), "ManifestSecretMissing", f'"{CHARGE}"'),
        ((*BINDING, "memories", 0, "access", "read"), "MemoryNotGrantedToBinding", '"memories"'),
        (("agent_secret_scopes", CLERK, []), "SecretNotGrantedToAgent", f'"{CLERK}"'),
        (
            ("agent_secret_scopes", "agent:shop.app/Gone", []),
            "ManifestScopeObsolete",
            '"agent:shop.app/Gone"',
        ),
        (("run_limits", "max_tool_calls", 6), "BudgetExceeded", "6"),
        ((*ACTIVATION, "limits", {"timeout_ms": 1001}), "TriggerLimitExceeded", "1001"),
        ((*ACTIVATION, "source", "kind", "schedule"), "TriggerSourceMismatch", '"schedule"'),
        ((*ACTIVATION, "payload", {"map": {"sum": "$.a"}}), "TriggerPayloadInvalid", '"sum"'),
        (
            ("triggers", "trigger:shop.app/Other", manifest()["triggers"][HOOK]),
            "TriggerUnknown",
            '"trigger:shop.app/Other"',
        ),
        (
            ("bindings", "tool:shop.app/Charge", manifest()["bindings"][CHARGE]),
            "ManifestBindingObsolete",
            '"tool:shop.app/Charge"',
        ),
        ((*BINDING, "handler", "args", ["-u", "gone.py"]), "HandlerStubMissing", '"gone.py"'),
        ((*BINDING, "handler", "cwd", "src"), "HandlerStubMissing", '"charge.py"'),
        (
            (*BINDING, "payload_constraints", {"input": {"amont": {"min": 1}}}),
            "ToolPayloadConstraintViolation",
            '"amont"',
        ),
        (
            (*BINDING, "payload_constraints", {"input": {"$.amount": {"min": 1}, "$": {"min_items": 0}}}),
            "ToolPayloadConstraintViolation",
            '"$.amount"',
        ),
        (
            (*BINDING, "payload_constraints", {"output": {"$.id": {"min": 1}}}),
            "ToolPayloadConstraintViolation",
            '"$.id"',
        ),
        ((*ACTIVATION, "payload", {"map": {}}), "TriggerPayloadInvalid", '"map"'),
        (
            (*BINDING, "effect_contract", WRITE | {"compensation": {"entry_ref": "strategy:shop.app/Undo"}}),
            "EntryNotFound",
            '"strategy:shop.app/Undo"',
        ),
        ((*BINDING, "effect_contract", None), "ToolBindingReviewRequired", "null"),
        ((*BINDING, "configuration", {"schema": 1, "values": {}}), "HandlerConfigurationInvalid", "1"),
    ],
)
def test_one_misfit_gives_one_diagnostic(change, code, marked):
    assert found_in(shop({MANIFEST: manifest(change)}).snapshot) == [(code, marked)]


@pytest.mark.parametrize(
    ("change", "marked", "message"),
    [
        (("manifest_version", "v2"), '"v2"', "`manifest_version` must be `touba-manifest-v1`."),
        ((*BINDING, "timeout_ms", GONE), f'"{CHARGE}"', "`timeout_ms` is missing."),
        ((*BINDING, "timeout_ms", 0), "0", "`timeout_ms` must be at least 1."),
        ((*BINDING, "timeout_ms", "5"), '"5"', "`timeout_ms` must be an integer."),
        ((*BINDING, "timeout_ms", True), "true", "`timeout_ms` must be an integer."),
        ((*BINDING, "grants", "network"), '"network"', "`grants` must be an array."),
        ((*BINDING, "handler", "command", " "), '" "', "This must not be blank."),
        ((*BINDING, "sandboks", {}), '"sandboks"', "This object has no such key. Did you mean `sandbox`?"),
        ((*BINDING, []), f'"{CHARGE}"', "This must be an object."),
        (
            (*BINDING, "effect_contract", "retry_mode", "none"),
            '"retry_mode"',
            "`retry_mode` goes only with the kind `external_write`.",
        ),
        (
            (*BINDING, "payload_constraints", {"output": {"$": {"min": 2, "max": 1}}}),
            "2",
            "`min` must not be above `max`.",
        ),
        (
            (*BINDING, "payload_constraints", {"output": {"$": {"allowed_values": [1, True, "a", "a"]}}}),
            '"a"',
            "This is already in `allowed_values`.",
        ),
    ],
)
def test_a_fault_of_shape_is_named(change, marked, message):
    snapshot = shop({MANIFEST: manifest(change)}).snapshot
    assert found_in(snapshot) == [("InvalidToolBindingManifest", marked)]
    assert diagnostics(snapshot, ROOT / MANIFEST)[0].sentences == message


@pytest.mark.parametrize("number", ["1e999", "-1e999", "9" * 400], ids=["high", "low", "long"])
def test_an_allowed_value_beyond_a_double_is_refused(number):
    rule = (*BINDING, "payload_constraints", {"input": {"amount": {"allowed_values": [7, 12345]}}})
    snapshot = shop({MANIFEST: json.dumps(manifest(rule)).replace("12345", number)}).snapshot
    assert found_in(snapshot) == [("InvalidToolBindingManifest", number)]
    assert diagnostics(snapshot, ROOT / MANIFEST)[0].message == "This must be a finite number."


@pytest.mark.parametrize(
    ("name", "document", "code"),
    [
        (
            MANIFEST,
            manifest((*BINDING, "handler", "args", ["charge.py", "\ud83e"])),
            "InvalidToolBindingManifest",
        ),
        (
            MANIFEST,
            manifest((*BINDING, "payload_constraints", {"input": {"\ud83e": {"min": 1}}})),
            "InvalidToolBindingManifest",
        ),
        (PROFILE, profile(name="\ud83e"), "InvalidSecretsFile"),
    ],
    ids=["argument", "key", "variable"],
)
def test_half_of_a_character_is_refused_and_a_whole_one_is_not(name, document, code):
    text = json.dumps(document)
    snapshot = shop({name: text}).snapshot
    assert found_in(snapshot, name) == [(code, '"\\ud83e"')]
    assert diagnostics(snapshot, ROOT / name)[0].message == "This holds half of a surrogate pair."
    assert code not in dict(found_in(shop({name: text.replace("ud83e", "ud83e\\udd8a")}).snapshot, name))


@pytest.mark.parametrize(
    ("text", "marked", "message"),
    [
        ('{"a": 1,}', ",", "JSON allows no comma after the last item."),
        ('{"a": 1\n "b": 2}', "1", "A `,` or a closing bracket is missing after this."),
        ('{"a": [1', "1", "The file ends before its brackets are closed."),
        ("{// note\n}", "/", "JSON has no comments."),
        ("# note\n{}", "#", "JSON has no comments."),
        ("{'a': 1}", "'", "JSON takes only straight double quotes."),
        ('{"a": \u201cb\u201d}', "\u201c", "JSON takes only straight double quotes."),
        ("```json\n{}\n```", "`", "This is a code fence of Markdown. Remove its line."),
        ('{"a": 1\n<<<<<<< HEAD\n}', "<", "This is the mark of a merge conflict. Resolve it."),
        ('{"a": True}', "T", "JSON spells these `true`, `false` and `null`."),
        ("{\0}\0", "\0", "This is a NUL character, as a file saved as UTF-16 has. Save it as UTF-8."),
        (
            '{"a": 1\u00a0}',
            "\u00a0",
            "JSON does not allow the invisible character U+00A0 (no-break space) here.",
        ),
        ("{}\ufeff", "\ufeff", "JSON does not allow the invisible character U+FEFF (byte order mark) here."),
        (
            '{"a": "\x1b"}',
            "\x1b",
            "JSON does not allow the invisible character U+001B (control character) here.",
        ),
        ('{"a": "b\n"}', "b", "A string must end on its own line, and can hold no raw tab."),
        ('{"a": NaN}', "N", "JSON has no `NaN`."),
        ("[" * 100_000, "[", "The document nests too deeply."),
        ("", "\n", "The file is empty."),
    ],
    ids=range(18),
)
def test_text_that_is_not_json_gets_one_error(text, marked, message):
    snapshot = shop({MANIFEST: text}).snapshot
    assert found_in(snapshot) == [("InvalidToolBindingManifest", marked)]
    assert diagnostics(snapshot, ROOT / MANIFEST)[0].message == message


def test_a_fault_of_shape_hides_no_misfit_and_a_pasted_secret_is_not_repeated():
    changes = (*BINDING, "secrets", ["CARD_KEY", "sk-live-1234"]), ("run_limits", "max_tool_calls", 9)
    reports = diagnostics(shop({MANIFEST: manifest(*changes)}).snapshot, ROOT / MANIFEST)
    assert [report.code for report in reports] == ["InvalidToolBindingManifest", "BudgetExceeded"]
    assert "sk-live" not in repr(reports)


@pytest.mark.parametrize(
    ("secrets", "code"),
    [
        (None, "SecretNotResolved"),
        (profile() | {"secrets": {}}, "SecretNotResolved"),
        (profile(status="revoked"), "SecretHandleRevoked"),
        (profile(expires_at="2001-01-01T00:00:00Z"), "SecretHandleExpired"),
        (profile(expires_at="2999-01-01T00:00:00Z"), None),
        ("{ half typed", None),
    ],
)
def test_handles_are_looked_up_in_the_profile(secrets, code):
    assert found_in(shop({PROFILE: secrets}).snapshot) == ([(code, '"CARD_KEY"')] if code else [])


def test_a_run_plan_says_which_profile_goes_with_a_manifest():
    empty = profile() | {"secrets": {}}
    plan = {
        "run_plan_schema_version": "touba-run-plan-v1",
        "entry_ref": "strategy:shop.app/Pay",
        "air": "app.air.json",
        "manifest": MANIFEST,
        "secrets_profile": PROFILE,
    }
    [report] = diagnostics(shop({"touba.secrets.prod.json": empty}).snapshot, ROOT / MANIFEST)
    assert report.message == "`CARD_KEY` is not in `touba.secrets.prod.json`."
    assert found_in(shop({"touba.secrets.prod.json": empty, "touba.run-plan.json": plan}).snapshot) == []


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("touba.project.json", PROJECT | {"entry": "strategy:shop.app/Py"}, "ProjectEntryMissing"),
        ("touba.project.json", PROJECT | {"entry": CLERK}, "ProjectEntrypointsInvalid"),
        ("touba.project.json", PROJECT | {"entry": "Pay"}, "ProjectEntrypointsInvalid"),
        ("touba.project.json", PROJECT | {"name": "shop"}, "ProjectConfigFieldUnknown"),
        ("touba.project.json", PROJECT | {"sdk": "@touba/sdk"}, "ProjectConfigInvalid"),
        (PROFILE, profile(source="dotenv"), "InvalidSecretsFile"),
        (MANIFEST, {"fragment_schema_version": "touba-binding-fragment-v1"}, "BindingFragmentNotAssembled"),
        (
            "part.json",
            {"fragment_schema_version": "touba-binding-fragment-v1", "bindings": {"tool:shop.cards/X": {}}},
            "ManifestBindingObsolete",
        ),
        (
            "plan.json",
            {"run_plan_schema_version": "touba-run-plan-v1", "entry_ref": "skill:shop.app/Pay", "air": "a"},
            "EntryNotFound",
        ),
        (
            "plan.json",
            {"run_plan_schema_version": "touba-run-plan-v1", "entry_ref": HOOK, "air": "a", "inputs": {}},
            "RunPlanSensitivePayloadForbidden",
        ),
        (
            "resources.json",
            {
                "resource_bindings_schema_version": "touba-resource-bindings-v1",
                "resources": {HOOK: {"kind": "event_source", "provider": "p", "config": {"a": {"dsn": ""}}}},
            },
            "ResourceBindingInvalid",
        ),
    ],
)
def test_the_other_files_are_checked(name, value, expected):
    assert [code for code, _ in found_in(shop({name: value}).snapshot, name)] == [expected]


def test_a_project_with_tools_needs_a_manifest():
    found = found_in(shop({MANIFEST: None}).snapshot, "touba.project.json")
    assert found == [("ManifestMissing", '"project_version"')]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("tool Charge\n", "tol Charge\n"),
        ("module shop.cards", "module shop."),
        ("takes amount as Int", "takes amount as"),
        ("gives Text", "gives Txt"),
    ],
)
def test_a_half_typed_source_raises_no_false_alarm(old, new):
    constrained = manifest((*BINDING, "payload_constraints", {"input": {"amount": {"min": 1}}}))
    assert (
        found_in(shop({"src/shop/cards.tb": CARDS.replace(old, new), MANIFEST: constrained}).snapshot) == []
    )


def test_a_source_with_errors_is_still_compared():
    cards = CARDS.replace("gives Text", "gives Txt").replace("network", "network, payments")
    [report] = diagnostics(shop({"src/shop/cards.tb": cards}).snapshot, ROOT / MANIFEST)
    assert report.message == "`Charge` requires `payments`, which its binding does not grant."
    assert report.related[0].span.path.name == "cards.tb"


def test_a_manifest_answers_for_the_whole_project_and_otherwise_for_the_program_that_it_names():
    other = {"src/shop/mail.tb": "module shop.mail\n\ntool Send\n    takes to as Text\n"}
    assert found_in(shop(other).snapshot) == [("ManifestBindingMissing", '"bindings"')]
    assert found_in(shop(other | {"touba.project.json": None}).snapshot) == []


def test_with_no_sources_only_the_shape_is_checked():
    loaded = shop({"src/shop/app.tb": None, "src/shop/cards.tb": None, "touba.project.json": None})
    assert found_in(loaded.snapshot) == []


def test_json_that_is_not_toubas_is_left_alone():
    extension = {"manifest_version": 3, "bindings": {CHARGE: 1}}
    assert found_in(shop({"manifest.json": extension}).snapshot, "manifest.json") == []


def test_a_manifest_reads_alike_however_it_is_saved():
    value = manifest(("run_limits", "max_tool_calls", 6.0), (*BINDING, "handler", "args", ["é😀.py"]))
    text = json.dumps(value, indent="\t", ensure_ascii=False)
    found = found_in(shop({MANIFEST: "\ufeff" + text.replace("\n", "\r\n")}).snapshot)
    assert found == [("HandlerStubMissing", '"é😀.py"'), ("BudgetExceeded", "6.0")]


def test_needs_read_from_source_are_those_of_the_air():
    for sample in [*(sample.fixture for sample in valid_programs()), fixture()]:
        program = project(sample).program
        assert needs_in([program]) == needs_of(compile_program(program)), sample


@pytest.mark.parametrize(
    "change",
    [
        (*BINDING, "approval_policy", None),
        (*BINDING, "approval_policy", {"role": None}),
        (*BINDING, "payload_constraints", {"input": {"amount": {"max": None}}}),
        (*BINDING, "effect_contract", "retry_mode", None),
        (*BINDING, "handler", "cwd", None),
        (*ACTIVATION, "limits", None),
        ("run_limits", "max_tool_calls", None),
    ],
)
def test_null_does_not_stand_for_a_key_that_is_left_out(change):
    assert found_in(shop({MANIFEST: manifest(change)}).snapshot) == [("InvalidToolBindingManifest", "null")]


def test_a_fragment_may_hold_a_draft():
    part = {
        "fragment_schema_version": "touba-binding-fragment-v1",
        "bindings": {CHARGE: {"effect_contract": None}},
    }
    assert found_in(shop({"part.json": part}).snapshot, "part.json") == []


@pytest.mark.parametrize(
    ("name", "value", "codes"),
    [
        ("cases.json", {"cases": [manifest()]}, []),
        ("cases.json", [manifest()], []),
        ("touba.effective-project.json", PROJECT | {"tools": []}, []),
        ("last.json", {"[": {}, **manifest()}, ["InvalidToolBindingManifest"]),
    ],
)
def test_a_file_is_judged_only_by_a_version_key_at_its_root(name, value, codes):
    assert [code for code, _ in found_in(shop({name: value}).snapshot, name)] == codes


def test_the_profile_of_a_project_inside_this_one_does_not_count():
    inner = {PROFILE: None, "demo/touba.project.json": PROJECT, f"demo/{PROFILE}": profile()}
    assert found_in(shop(inner).snapshot) == [("SecretNotResolved", '"CARD_KEY"')]


def test_a_command_that_changes_its_folder_may_find_its_script_there():
    handler = {"kind": "process", "command": "uv", "args": ["run", "--directory", "tools", "pay.py"]}
    assert found_in(shop({MANIFEST: manifest((*BINDING, "handler", handler))}).snapshot) == []
