"""Gathers the facts that `touba inspect` reports about sources, AIR, traces and host files."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from touba_core.air import model as air
from touba_core.air.loader import AirError, Loaded, load
from touba_core.base.codes import Error, HostError
from touba_core.base.run_ids import is_rehearsal
from touba_core.base.spans import Span
from touba_core.manifest.consistency import obsolete_entries, unmet_needs
from touba_core.manifest.json_values import Problem, members_at, string_at, strings_at, value_at
from touba_core.manifest.model import Manifest
from touba_core.manifest.project_files import ResourceBindings, RunPlan
from touba_core.manifest.requirements import needs_of
from touba_core.manifest.validation import validated
from touba_core.runner.errors import InputError
from touba_core.runner.events import chronology, explain, place_of, topic_of
from touba_core.runner.files import parsed, read_text
from touba_core.runner.programs import is_source
from touba_core.runtime.program import LoadedProgram, inputs_of, output_of
from touba_core.runtime.values import Object
from touba_core.runtime.values import kind_of as json_kind_of
from touba_core.scenarios.file_format import Scenario
from touba_core.scenarios.replies import SECTIONS
from touba_core.semantics.outline import Outline, kind_of
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk
from touba_core.syntax.source_file import parse

SOURCE, AIR, TRACE, RESULT = "touba_source", "air", "trace", "run_result"
MANIFEST, RESOURCES, PLAN = "tool_binding_manifest", "resource_bindings", "run_plan"
SCENARIO = "scenario"

# Each kind of JSON file and its version, by the top-level key that holds the version.
_VERSIONS = {
    "air_schema_version": (AIR, "touba-air-v1"),
    "trace_protocol_version": (TRACE, "touba-trace-v1"),
    "schema_version": (RESULT, "touba-run-result-v1"),
    "manifest_version": (MANIFEST, "touba-manifest-v1"),
    "resource_bindings_schema_version": (RESOURCES, "touba-resource-bindings-v1"),
    "run_plan_schema_version": (PLAN, "touba-run-plan-v1"),
    "scenario_version": (SCENARIO, "touba-scenario-v1"),
}
_NOT_IN_INTERFACE = (tree.Do, tree.Description, tree.ErrorNode)
_FORBIDDEN_KEYS = frozenset({"secret_value", "secret_values", "raw_payload", "payload_raw"})
_ENDS = ("run_completed", "admission_refused")


class Artifact(NamedTuple):
    """An inspected file, and the facts that are reported about it."""

    path: Path
    kind: str
    facts: Object
    # The parsed JSON or AIR, for comparing it with the other files.
    value: object = None
    air: Loaded | None = None


def read_artifact(path: Path, expected: tuple[str, ...] = ()) -> Artifact:
    """Reads a file, detects its kind and gathers its facts. `expected` lists the kinds that it may be."""
    text = read_text(path)
    value = None if is_source(path) else parsed(text, path)
    try:
        kind = SOURCE if is_source(path) else _kind_of(value)
        if expected and kind not in expected:
            raise InputError(f"Its kind is `{kind}`, but its flag expects `{expected[0]}`.")
        if kind == AIR:
            return Artifact(path, kind, air_facts(loaded := load(text)), air=loaded)
        return Artifact(
            path, kind, _source_facts(path, text) if kind == SOURCE else _FACTS[kind](value), value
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
            raise InputError(f"Its `{key}` is not `{version}`, the only version that this release reads.")
    raise InputError(
        "It is not a .tb file, AIR, a trace, a run result, a manifest, resource bindings, a run plan "
        "or a scenario."
    )


def compare_with_air(artifacts: list[Artifact]) -> list[str]:
    """Checks manifests and traces against the AIR file that was given with them."""
    programs = [artifact.air for artifact in artifacts if artifact.air]
    # With several AIR files, it is not known which one another file belongs to.
    if len(programs) != 1:
        return []
    [(document, digest)] = programs
    found: list[str] = []
    for artifact in artifacts:
        if artifact.kind == MANIFEST:
            needs = needs_of(document)
            problems = [*unmet_needs(artifact.value, needs), *obsolete_entries(artifact.value, needs)]
            lines = list(map(_problem_text, problems)) or ["It provides everything that the AIR needs."]
            found += (f"{artifact.path}: {line}" for line in lines)
        elif artifact.kind in (TRACE, RESULT) and artifact.facts["air_digest"]:
            which = "this" if artifact.facts["air_digest"] == digest else "different"
            found.append(f"{artifact.path}: It records a run of {which} AIR.")
    return found


def _source_facts(path: Path, text: str) -> Object:
    """Describes a source from its syntax alone, since checking it would open the files that it imports."""
    file = parse(text)
    outline = Outline(path, file)
    lines = dict(zip(file.chunks, file.first_lines, strict=False))
    declarations = [
        _declaration(outline.chunks[ordinal], outline.node(name), lines[outline.chunks[ordinal]] + 1)
        for name, (ordinal, _) in outline.declarations.items()
    ]
    return {
        "module": outline.module,
        "counts": dict(Counter(declaration["kind"] for declaration in declarations)),
        "imports": [_written(outline.chunks[ordinal], line) for ordinal, line in outline.imports.items()],
        "budgets": [
            _written(outline.chunks[ordinal], setting)
            for ordinal, limits in outline.limits.items()
            for setting in limits.settings
        ],
        "declarations": declarations,
        "problems": [
            f"{found.code} at line {file.line_at(offset + found.place.start)[0] + 1}: {found.message}"
            for chunk, offset in zip(file.chunks, file.offsets, strict=False)
            for found in chunk.diagnostics
            if isinstance(found.code, Error) and isinstance(found.place, Span)
        ],
    }


def _declaration(chunk: Chunk, declaration: tree.Declaration, line: int) -> Object:
    clauses = declaration.clauses if isinstance(declaration, tree.WithClauses) else []
    return {
        "name": declaration.name.text,
        "kind": kind_of(declaration),
        "line": line,
        "clauses": [_written(chunk, one) for one in clauses if not isinstance(one, _NOT_IN_INTERFACE)],
    }


def _written(chunk: Chunk, node: tree.Node) -> str:
    """Returns a node's text on one line, without comments."""
    first, end = (bisect_left(chunk.leaves, at, key=lambda leaf: leaf.start) for at in (node.start, node.end))
    leaves = chunk.leaves[first:end]
    return " ".join("".join(f" {leaf.text}" if leaf.prefix else leaf.text for leaf in leaves).split())


def air_facts(loaded: Loaded) -> Object:
    program, document = LoadedProgram(loaded), loaded.document
    declared, graphs = document.definitions, document.execution_graphs
    approvals = _approvals(program)
    interactions = [
        {"ref": graph.interaction_ref(node), "mode": node.interaction_mode, "place": _place(node)}
        for graph, node in program.nodes()
        if node.kind == "user_interaction"
    ]
    owners: list[air.Skill | air.Strategy | air.Agent] = [
        *declared.skills,
        *declared.strategies,
        *declared.agents,
    ]
    return {
        "module": document.module.name,
        "digest": loaded.digest,
        "declarations": {kind: len(definitions) for kind, definitions in declared},
        "counts": {
            "graphs": len(graphs),
            "nodes": sum(len(graph.nodes) for graph in graphs),
            "expressions": sum(len(graph.expressions) for graph in graphs),
            "approvals": len(approvals),
            "interactions": len(interactions),
            "failure_paths": sum(len(graph.failure_paths) for graph in graphs),
        },
        "default_entry": program.default_entry,
        "budgets": program.budgets,
        "imports": [one.target_ref for one in document.imports],
        "entries": [
            {
                "ref": ref,
                "takes": {one.name: one.type_ref for one in inputs_of(entry)},
                "gives": output_of(entry),
            }
            for ref, entry in program.callables.items()
            if not isinstance(entry, air.Agent)
        ],
        "requirements": [
            {
                "ref": tool.id,
                "grants": tool.required_capabilities,
                "secrets": tool.required_secrets,
                "memories": _accesses(tool.memory_accesses),
            }
            for tool in declared.tools
        ],
        "memory_scopes": [
            {"ref": owner.id, "memories": _accesses(owner.memory_scopes)}
            for owner in owners
            if owner.memory_scopes
        ],
        "agents": [
            {
                "ref": agent.id,
                "callable_by": [one.caller_ref for one in agent.callable_by],
                "uses": agent.uses,
            }
            for agent in declared.agents
        ],
        "approvals": approvals,
        "interactions": interactions,
        "triggers": [
            {
                "ref": trigger.id,
                "on": f"{trigger.event.kind} {trigger.event.value}",
                "runs": trigger.target_ref,
                "limits": trigger.limits.model_dump(exclude={"source_ref"}),
            }
            for trigger in declared.triggers
        ],
    }


def _approvals(program: LoadedProgram) -> list[Object]:
    """Lists the approvals, under the refs that `--human-decisions` takes."""
    return [
        {
            "ref": ref,
            "policy": one.approval_policy.model_dump() if one.approval_policy else {},
            "place": _place(one),
        }
        for ref, _, one in program.approvals()
        if one.approval_policy or not isinstance(one, air.Tool)
    ]


def _accesses(accesses: list[air.MemoryAccess]) -> list[str]:
    return [f"{one.access} {one.memory_ref}" for one in accesses]


def _place(part: air.Node | air.Tool) -> str | None:
    at = part.source_ref
    return f"{at.source_id}:{at.start_line + 1}:{at.start_column + 1}" if at else None


def _trace_facts(trace: object) -> Object:
    """Describes a trace, which another toolchain may have written."""
    events, run_id = _checked_events(trace), string_at(trace, "run", "run_id") or ""
    end = members_at(events[-1], "payload") if events[-1]["kind"] in _ENDS else {}
    refusal = string_at(end, "code")
    return {
        "run": run_id,
        "rehearsal": is_rehearsal(run_id) or value_at(events[0], "payload", "rehearsal") is True,
        "resumed": string_at(trace, "run", "segment_id") is not None,
        "entry": string_at(trace, "run", "entry_ref"),
        "air_digest": string_at(trace, "run", "air_digest"),
        "status": "failure" if refusal else string_at(end, "status"),
        "reason": refusal or string_at(end, "reason"),
        "events": len(events),
        "limits": _limits(events),
        "topics": dict(Counter(topic_of(event["kind"]) for event in events)),
        "failure": _failure(trace, events),
        "unknown_writes": _unknown_writes(events),
        "chronology": chronology(events),
        "problems": [] if end else ["The trace is cut short: it does not end with `run_completed`."],
    }


def _result_facts(result: object) -> Object:
    if not isinstance(trace := value_at(result, "trace"), dict):
        raise InputError("The run result has no `trace`.")
    facts = _trace_facts(trace)
    messages, pending = value_at(result, "messages"), value_at(result, "pending_interactions")
    if any(facts[key] != value_at(result, key) for key in ("status", "reason")) and not facts["problems"]:
        facts["problems"].append("The result's `status` or `reason` differs from its trace's.")
    return facts | {
        "result_kind": json_kind_of(value_at(result, "result")),
        "messages": len(messages) if isinstance(messages, list) else 0,
        "open_questions": [
            {"ref": string_at(one, "interaction_ref"), "prompt": string_at(one, "prompt")}
            for one in (pending if isinstance(pending, list) else ())
        ],
    }


def _checked_events(trace: object) -> list[Object]:
    events = value_at(trace, "events")
    if not string_at(trace, "run", "run_id") or not isinstance(events, list) or not events:
        raise InputError("The trace is damaged: it lacks its `run.run_id` or its `events`.")
    for index, event in enumerate(events):
        if not string_at(event, "kind"):
            raise InputError(f"The trace is damaged: `events[{index}]` has no `kind`.")
    pending = [trace]
    while pending:
        if isinstance(part := pending.pop(), dict):
            if forbidden := _FORBIDDEN_KEYS & part.keys():
                raise InputError(
                    f"TraceSensitiveFieldForbidden: A trace may not have a key `{min(forbidden)}`."
                )
            pending += part.values()
        elif isinstance(part, list):
            pending += part
    return events


def _limits(events: list[Object]) -> list[Object]:
    loops = value_at(events[0], "payload", "max_loop_iterations")
    stated = [members_at(event, "payload") for event in events if event["kind"] == "budget_limit_checked"]
    stated += [{"budget_kind": "max_loop_iterations", "limit_value": loops}]
    return [
        {
            "kind": string_at(one, "budget_kind"),
            "value": one["limit_value"],
            "source": string_at(one, "authority_source"),
        }
        for one in stated
        if isinstance(one.get("limit_value"), int)
    ]


def _failure(trace: object, events: list[Object]) -> Object | None:
    if (found := explain(trace)) is None:
        return None
    at_node = (
        event for event in events if found.node_id and string_at(event, "air_ref", "node_id") == found.node_id
    )
    return {
        "code": found.code,
        "cause": found.cause,
        "place": next(filter(None, map(place_of, at_node)), None),
        "calls": found.chain,
        "what_to_change": found.remedy,
    }


def _unknown_writes(events: list[Object]) -> list[Object]:
    """Lists the writes of unknown outcome. A branch that ends after the first failure logs no effect id."""
    payloads = [members_at(event, "payload") for event in events]
    named = {
        string_at(one, "effect_id"): string_at(one, "tool_ref") or string_at(one, "target_ref")
        for one in reversed(payloads)
        if one.get("effect_state") == "unknown"
    }
    unnamed = Counter(string_at(one, "tool_ref") for one in payloads if one.get("effect_status") == "unknown")
    unnamed.subtract(named.values())
    writes = [*named.items(), *((None, tool) for tool in unnamed.elements())]
    return [{"tool_ref": tool, "effect_id": effect} for effect, tool in writes]


def _manifest_facts(manifest: object) -> Object:
    """Describes a manifest from its raw JSON, so that an invalid one is reported too."""
    return {
        "run_limits": _scalars(manifest, "run_limits"),
        "bindings": [_binding(ref, binding) for ref, binding in members_at(manifest, "bindings").items()],
        "agent_secret_scopes": [
            {"ref": ref, "secrets": _handles(manifest, "agent_secret_scopes", ref)}
            for ref in members_at(manifest, "agent_secret_scopes")
        ],
        "triggers": [
            {
                "ref": ref,
                "enabled": value_at(activation, "enabled") is True,
                "source": string_at(activation, "source", "kind"),
                "limits": _scalars(activation, "limits"),
            }
            for ref, activation in members_at(manifest, "triggers").items()
        ],
        "problems": _problems(Manifest, manifest),
    }


def _binding(ref: str, binding: object) -> Object:
    memories, policy = value_at(binding, "memories"), value_at(binding, "approval_policy")
    return {
        "ref": ref,
        "handler": " ".join(
            [string_at(binding, "handler", "command") or "", *_texts(binding, "handler", "args")]
        ),
        "cwd": string_at(binding, "handler", "cwd"),
        "effect": string_at(binding, "effect_contract", "kind") or "not reviewed",
        "retry_mode": string_at(binding, "effect_contract", "retry_mode"),
        "grants": _texts(binding, "grants"),
        "secrets": _handles(binding, "secrets"),
        "memories": [
            f"{string_at(one, 'access')} {string_at(one, 'ref')}"
            for one in (memories if isinstance(memories, list) else ())
        ],
        "needs_approval": policy is not None,
        "approval_policy": _scalars(policy),
        "needs_sandbox": value_at(binding, "sandbox", "required") is True,
        "limits": {
            key: value
            for key, value in _scalars(binding).items()
            if key in ("timeout_ms", "max_payload_bytes")
        },
        "constrained": [
            f"{side} {path}"
            for side in ("input", "output")
            for path in members_at(binding, "payload_constraints", side)
        ],
        # Reports get shared, so only the names are listed.
        "configuration": list(members_at(binding, "configuration", "values")),
    }


def _resource_facts(bindings: object) -> Object:
    return {
        "required": _texts(bindings, "required_resources"),
        "resources": [
            {
                "ref": ref,
                "kind": string_at(resource, "kind"),
                "provider": string_at(resource, "provider"),
                "active": value_at(resource, "active") is not False,
                "grants": _texts(resource, "grants"),
                "secrets": _handles(resource, "secrets"),
                "required_secrets": _handles(resource, "required_secrets"),
                "config": list(members_at(resource, "config")),
            }
            for ref, resource in members_at(bindings, "resources").items()
        ],
        "problems": _problems(ResourceBindings, bindings),
    }


def _plan_facts(plan: object) -> Object:
    named = (
        "entry_ref",
        "profile",
        "air",
        "manifest",
        "secrets_profile",
        "supply_chain_lock",
        "trigger_manifest",
    )
    entries, files = value_at(plan, "entries"), value_at(plan, "resource_bindings")
    return {
        **{key: string_at(plan, key) for key in named},
        "resource_bindings": [
            *filter(None, [string_at(plan, "resource_bindings")]),
            *_texts(plan, "resource_bindings"),
            *filter(None, (string_at(one, "path") for one in (files if isinstance(files, list) else ()))),
        ],
        "hardened": bool(value_at(plan, "hardened_profile")),
        "output": string_at(plan, "outputs", "mode"),
        "run_limits": _scalars(plan, "run_limits"),
        "entries": [
            {"ref": string_at(entry, "entry_ref"), "air": string_at(entry, "air")}
            for entry in (entries if isinstance(entries, list) else ())
        ],
        "problems": _problems(RunPlan, plan),
    }


def _scenario_facts(scenario: object) -> Object:
    """Describes a scenario without its values, since reports get shared."""
    return {
        **{key: string_at(scenario, key) for key in ("description", "program", "manifest", "entry")},
        **{key: list(members_at(scenario, key)) for key in ("inputs", *SECTIONS.values(), "choices")},
        "run_limits": _scalars(scenario, "limits"),
        **{key: string_at(scenario, "expect", key) for key in ("status", "reason")},
        "never": _texts(scenario, "expect", "never"),
        "problems": _problems(Scenario, scenario, HostError.ScenarioInvalid),
    }


def _scalars(value: object, *path: str) -> Object:
    return {key: one for key, one in members_at(value, *path).items() if isinstance(one, str | int)}


def _texts(value: object, *path: str) -> list[str]:
    return [text for _, text in strings_at(value, *path)]


def _handles(value: object, *path: str) -> list[str]:
    """Lists secret handles. Any other text is hidden, since it may be a secret's value pasted by mistake."""
    return [
        text if text.isidentifier() and text.isupper() else "(not a handle)" for text in _texts(value, *path)
    ]


def _problems(model: type[BaseModel], value: object, *code: HostError) -> list[str]:
    found = validated(model, value, *code)
    return list(map(_problem_text, found)) if isinstance(found, list) else []


def _problem_text(problem: Problem) -> str:
    place = ".".join(map(str, problem.path))
    return f"{problem.code} at {place}: {problem.message} {problem.help or ''}".strip()


_FACTS: dict[str, Callable[[object], Object]] = {
    TRACE: _trace_facts,
    RESULT: _result_facts,
    MANIFEST: _manifest_facts,
    RESOURCES: _resource_facts,
    PLAN: _plan_facts,
    SCENARIO: _scenario_facts,
}
