"""The schemas answer to the loaders."""

import json
from contextlib import suppress
from functools import cache

import pytest
from jsonschema import Draft7Validator

from tests.ide.host import shop
from tests.programs import valid_programs
from tests.runtime.bench import CORPUS
from tests.support import EXAMPLES, compiled
from touba_core.air.loader import AirError, load
from touba_core.manifest.file_kinds import json_kind
from touba_core.manifest.json_schema import KINDS, json_schema
from touba_core.manifest.validation import MODELS, validated

GONE = object()
TOOL = "tool:a.b/C"
BINDING = {
    "handler": {"kind": "process", "command": "node", "args": ["a.mjs"], "cwd": "."},
    "grants": ["network"],
    "timeout_ms": 1,
    "max_payload_bytes": 1,
    "effect_contract": {
        "kind": "external_write",
        "retry_mode": "none",
        "compensation": {"entry_ref": "strategy:a.b/D"},
    },
    "secrets": ["KEY"],
    "memories": [{"ref": "memory:a.b/M", "access": "read"}],
    "payload_constraints": {
        "input": {"a.b": {"min": 0.5, "max": 2, "allowed_values": [1, True, "a"]}},
        "output": {"$": {"non_empty": True, "max_length": 1, "min_items": 0, "max_items": 1}},
    },
    "approval_policy": {"role": "a", "timeout_ms": 1, "distinct_from": "previous", "exclude_signers": "b"},
    "configuration": {
        "schema": {
            "schema_version": "touba-handler-configuration-v1",
            "fields": {"a": {"type": "string", "required": False, "max_bytes": 9, "min": 0, "max": 1}},
        },
        "values": {"a": "b"},
    },
    "sandbox": {"required": False, "profile": "default", "read_paths": ["a"], "local_sockets": False},
}
# One of each kind, with nearly every key.
FULL = {
    "manifest": {
        "manifest_version": "touba-manifest-v1",
        "bindings": {TOOL: BINDING},
        "agent_secret_scopes": {"agent:a.b/A": ["KEY"]},
        "run_limits": {"max_steps": 1, "max_tool_calls": 0},
        "triggers": {
            "trigger:a.b/T": {
                "enabled": True,
                "source": {"kind": "request", "timezone": "UTC"},
                "limits": {"timeout_ms": 1},
                "payload": {
                    "format": "json",
                    "max_bytes": 65536,
                    "content_types": ["a"],
                    "map": {"a": "$.b"},
                },
            }
        },
    },
    "project": {
        **shop.PROJECT,
        "run_profiles": {"dev": {"require_supply_chain_lock": False, "supply_chain_lock": "a"}},
        "entry": "strategy:a.b/D",
        "entrypoints": [TOOL],
        "packages": [{"name": "a"}],
        "configuration": {"binding_fragments": ["a"], "ownership": "a", "contexts": {}},
    },
    "secrets": {
        "secrets_version": "touba-secrets-v1",
        "secrets": {
            "KEY": {
                "source": "dotenv",
                "name": "A",
                "path": "a",
                "status": "active",
                "expires_at": "2030-01-31",
            }
        },
    },
    "run-plan": {
        "run_plan_schema_version": "touba-run-plan-v1",
        "entry_ref": TOOL,
        "air": "a",
        "entries": [{"entry_ref": TOOL, "air": "a"}],
        "manifest": "a",
        "run_limits": {"timeout_ms": 1, "max_steps": 1},
        "outputs": {"mode": "json"},
    },
    "rules": {
        "rules_version": "touba-rules-v1",
        "rules": [
            {"name": "a", "tool": TOOL, "entry": "strategy:a.b/D", "when": "a > 1", "never": True},
            {"name": "b", "tool": TOOL, "approvals": 2, "role": "a", "max_calls": 0},
            {"name": "c", "tool": TOOL, "shown": ["a.b"], "not_from_model": ["a"]},
        ],
    },
    "settings": {
        "settings_version": "touba-settings-v1",
        "model": "a:b",
        "agent_models": {"agent:a.b/C": "a:b:c"},
        "approval_host": "a.py",
        "limits": {"max_tool_calls": 0, "max_agent_steps": 1},
    },
    "fragment": {
        "fragment_schema_version": "touba-binding-fragment-v1",
        "source": "a",
        "bindings": {TOOL: BINDING},
    },
    "resources": {
        "resource_bindings_schema_version": "touba-resource-bindings-v1",
        "resources": {
            "memory:a.b/M": {
                "kind": "memory_backend",
                "provider": "a",
                "secrets": ["KEY"],
                "config": {"a": 1},
                "limits": {"max_payload_bytes": 1},
            }
        },
        "required_resources": ["memory:a.b/M"],
    },
}
SMALL_PROGRAM = """
    # file: src/app.tb
    module app
    import type Mood from other
    limits run
        max_steps as 9
    define Most as Int = 1
    memory Notes
    type Box
        size is Int min 1 default 2
    tool Save
        description "Saves."
        takes size as Int
        gives Int
        requires memory_write, secret_read
        secrets KEY
        uses memory Notes write
        human.approve
            with role as "boss"
    agent Clerk
        responsibility "Decide."
        uses Save
        memory Notes write
        callable_by strategy Run
    skill Keep
        gives Int
        uses Save
        memory Notes write
        do
            Save
                with size as 1
            give 1
        on failure handler
            stop
    strategy Run
        takes size as Int
        do
            give record Box { size as size }
    trigger Hook
        on request POST "/a"
        runs strategy Run
        with size as payload.size
        limits
            max_runs_per_day as 1
            timeout_ms as 1
    # file: src/other.tb
    module other
    enum Mood
        calm
"""


@cache
def validator(kind):
    return Draft7Validator(json_schema(kind), format_checker=Draft7Validator.FORMAT_CHECKER)


def complaints(kind, value):
    return [f"{error.json_path}: {error.message}"[:200] for error in validator(kind).iter_errors(value)]


def loads(kind, value):
    if kind != "air":
        return not isinstance(validated(MODELS[kind.replace("-", "_")], value), list)
    with suppress(AirError):
        return bool(load(json.dumps(value)))
    return False


def changed(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = changed(value[path[0]], path[1:], new) if path[1:] else new
    if copy[path[0]] is GONE:
        del copy[path[0]]
    return copy


def places(value, path=()):
    inside = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, inner in inside:
        yield (*path, step)
        if step != "source_ref":
            yield from places(inner, (*path, step))
    if isinstance(value, dict):
        yield (*path, "unknown")


def variants(value, replacements):
    for path in places(value):
        yield from ((path, new, changed(value, path, new)) for new in replacements)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("describe_only", [False, True])
def test_it_is_a_schema_of_draft_7(kind, describe_only):
    schema = json_schema(kind, describe_only=describe_only)
    Draft7Validator.check_schema(schema)
    assert "$defs" not in json.dumps(schema)
    assert Draft7Validator(schema).is_valid([]) == describe_only


@pytest.mark.parametrize("kind", FULL)
def test_each_key_that_people_write_is_described(kind):
    schema = json_schema(kind)
    for part in (schema, *schema["definitions"].values()):
        assert [key for key, value in part["properties"].items() if not value.get("description")] == []


@pytest.mark.parametrize("kind", FULL)
def test_no_change_that_the_loader_accepts_is_refused(kind):
    assert loads(kind, FULL[kind])
    replacements = [GONE, None, True, 0, 2, 1.5, "", "a\nb", "tool:a\nb", "$", [], {}]
    for path, new, value in variants(FULL[kind], replacements):
        if loads(kind, value):
            assert complaints(kind, value) == [], (path, new)


def test_no_change_to_air_that_the_loader_accepts_is_refused():
    # One of each place in an array is enough, and a validation of AIR is slow.
    tried, refused = set(), []
    for path, new, value in variants(compiled(SMALL_PROGRAM), [GONE, None, 7, " "]):
        place = (*(step for step in path if isinstance(step, str)), isinstance(path[-1], int), new)
        if place not in tried and loads("air", value):
            refused += complaints("air", value)
        tried.add(place)
    assert len(tried) > 500
    assert refused == []


def test_compiled_air_is_accepted():
    for sample in valid_programs():
        assert complaints("air", compiled(sample.fixture)) == [], sample.origin


def check_files_under(folder):
    accepted = 0
    for path in folder.rglob("*.json"):
        text = path.read_text(encoding="utf-8")
        kind = (json_kind(path.name, text) or "").replace("_", "-")
        if kind in KINDS and loads(kind, json.loads(text)):
            assert complaints(kind, json.loads(text)) == [], path
            accepted += 1
    assert accepted >= 3


def test_the_examples_and_the_shop_are_accepted():
    check_files_under(EXAMPLES)
    assert complaints("manifest", shop.manifest()) + complaints("secrets", shop.profile()) == []


@pytest.mark.skipif(not CORPUS.is_dir(), reason="There is no corpus beside the checkout.")
def test_the_corpus_is_accepted():
    check_files_under(CORPUS.parent)


@pytest.mark.parametrize(
    ("kind", "path", "new"),
    [
        ("manifest", ["$schema"], "manifest.schema.json"),
        ("manifest", ["manifest_version"], "touba-manifest-v2"),
        ("manifest", ["bindings", "Charge"], BINDING),
        ("manifest", ["bindings", TOOL, "timeout"], 1),
        ("manifest", ["bindings", TOOL, "timeout_ms"], "5000"),
        ("manifest", ["bindings", TOOL, "timeout_ms"], 0),
        ("manifest", ["bindings", TOOL, "handler", "args"], GONE),
        ("manifest", ["bindings", TOOL, "handler", "command"], " "),
        ("manifest", ["bindings", TOOL, "secrets"], ["sk-value"]),
        ("manifest", ["bindings", TOOL, "approval_policy"], None),
        ("manifest", ["bindings", TOOL, "approval_policy", "timeout_ms"], 2**32),
        ("manifest", ["bindings", TOOL, "effect_contract"], None),
        ("manifest", ["bindings", TOOL, "effect_contract", "retry_mode"], GONE),
        ("manifest", ["bindings", TOOL, "effect_contract", "kind"], "none"),
        ("manifest", ["bindings", TOOL, "payload_constraints", "input", "a[0]"], {"min": 1}),
        ("manifest", ["bindings", TOOL, "payload_constraints", "input", "a"], {}),
        ("manifest", ["triggers", "trigger:a.b/T", "payload", "map", "a"], "b"),
        ("project", ["$schema"], "project.schema.json"),
        ("project", ["sdk"], "@touba/sdk"),
        ("project", ["entry"], "agent:a.b/A"),
        ("project", ["entrypoints"], [TOOL, TOOL]),
        ("secrets", ["secrets", "KEY"], "a value"),
        ("secrets", ["secrets", "KEY", "path"], GONE),
        ("run-plan", ["inputs"], {}),
        ("fragment", ["bindings", TOOL, "grant"], []),
        ("resources", ["resources", "memory:a.b/M", "kind"], "database"),
        ("air", ["$schema"], "air.schema.json"),
        ("air", ["air_schema_version"], GONE),
        ("air", ["definitions", "tool"], []),
        ("air", ["execution_graphs", 0, "nodes", 0, "kind"], "jump"),
    ],
)
def test_a_typical_mistake_is_refused_by_both(kind, path, new):
    value = changed(FULL.get(kind) or compiled(SMALL_PROGRAM), path, new)
    assert not loads(kind, value)
    assert complaints(kind, value)
