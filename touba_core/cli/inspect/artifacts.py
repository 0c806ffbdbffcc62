"""Reads a file, tells its kind, and gathers its facts."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from touba_core.air.loader import AirError, Loaded, load
from touba_core.cli.inspect.air import air_facts
from touba_core.cli.inspect.host_files import manifest_facts, plan_facts, resource_facts, scenario_facts
from touba_core.cli.inspect.source import source_facts
from touba_core.cli.inspect.trace import result_facts, trace_facts
from touba_core.manifest.json_values import members_at, string_at
from touba_core.runner.errors import InputError
from touba_core.runner.files import parsed, read_text
from touba_core.runner.programs import is_source
from touba_core.runtime.values import Object

SOURCE, AIR, TRACE, RESULT = "touba_source", "air", "trace", "run_result"
MANIFEST, RESOURCES, PLAN = "tool_binding_manifest", "resource_bindings", "run_plan"
SCENARIO = "scenario"

# By the key at the root that holds the version.
_VERSIONS = {
    "air_schema_version": (AIR, "touba-air-v1"),
    "trace_protocol_version": (TRACE, "touba-trace-v1"),
    "schema_version": (RESULT, "touba-run-result-v1"),
    "manifest_version": (MANIFEST, "touba-manifest-v1"),
    "resource_bindings_schema_version": (RESOURCES, "touba-resource-bindings-v1"),
    "run_plan_schema_version": (PLAN, "touba-run-plan-v1"),
    "scenario_version": (SCENARIO, "touba-scenario-v1"),
}
_FACTS: dict[str, Callable[[object], Object]] = {
    TRACE: trace_facts,
    RESULT: result_facts,
    MANIFEST: manifest_facts,
    RESOURCES: resource_facts,
    PLAN: plan_facts,
    SCENARIO: scenario_facts,
}


class Artifact(NamedTuple):
    path: Path
    kind: str
    facts: Object
    # For comparing it with the others.
    value: object = None
    air: Loaded | None = None


def read_artifact(path: Path, expected: tuple[str, ...] = ()) -> Artifact:
    text = read_text(path)
    value = None if is_source(path) else parsed(text, path)
    try:
        kind = SOURCE if is_source(path) else _kind_of(value)
        if expected and kind not in expected:
            raise InputError(f"Its kind is `{kind}`, and its flag asks for `{expected[0]}`.")
        if kind == AIR:
            return Artifact(path, kind, air_facts(loaded := load(text)), air=loaded)
        return Artifact(
            path, kind, source_facts(path, text) if kind == SOURCE else _FACTS[kind](value), value
        )
    except AirError as error:
        raise InputError(f"{path}: {error.in_full}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _kind_of(value: object) -> str:
    # A plan may also name the versions of the files that it ties together.
    for key, (kind, version) in reversed(_VERSIONS.items()):
        if string_at(value, key) == version:
            return kind
    for key, (_, version) in _VERSIONS.items():
        if key in members_at(value):
            raise InputError(f"Its `{key}` is not `{version}`, the only one that this release reads.")
    raise InputError(
        "It is not a .tb file, AIR, a trace, a run result, a manifest, resource bindings, a run plan "
        "or a scenario."
    )
