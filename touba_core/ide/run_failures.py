"""Explains a run in the editor: the hover on a trace event, a statement's place, and a broken rule's."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from touba_core.base.refs import Ref, name_of, ref_kind
from touba_core.base.run_ids import is_rehearsal
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.card import Card
from touba_core.ide.host.json_files import declaration_of, host_file
from touba_core.ide.host.trace_navigation import statement_of
from touba_core.manifest import json_values
from touba_core.manifest.json_tree import JsonNode, parse_json
from touba_core.manifest.json_values import string_at
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.review.markdown import inline, literal
from touba_core.semantics.literals import safe_integer
from touba_core.syntax import tree

if TYPE_CHECKING:
    from touba_core.runner.events import Explanation
    from touba_core.runner.programs import CompiledProgram
    from touba_core.runner.setup import Setup

REHEARSAL_NOTE = "This trace is of a rehearsal, in which no handler or model was started."

_REFUSAL = re.compile("refused|denied|exceeded|rate_limited|failed|violation")
_MAX_CALLS = 20


class EventHover(NamedTuple):
    span: FileSpan
    is_rehearsal: bool
    # None for an event that is not about a failure.
    card: Card | None


def event_hover_at(snapshot: Snapshot, at: FileOffset) -> EventHover | None:
    """Explains the event at an offset of a trace file, without any source. None outside the events."""
    file = host_file(snapshot, at.path)
    if file is None or file.kind != "trace" or file.root is None:
        return None
    here = file.root.at(at.offset)
    event = next((node for node in here.ancestors() if node.get("sequence_index") and node.get("kind")), None)
    kind = event and event.get("kind")
    if event is None or kind is None:
        return None
    shown = kind if here.kind in ("object", "array") else here
    facts = _value(event)
    found = _explanation(event, facts)
    is_played = is_rehearsal(string_at(facts, "run_id") or "")
    return EventHover(FileSpan(at.path, shown.start, shown.end), is_played, found and _card(found))


def _explanation(event: JsonNode, facts: object) -> Explanation | None:
    kind, status = string_at(facts, "kind") or "", string_at(facts, "payload", "status") or ""
    code = string_at(facts, "payload", "runtime_error_code")
    is_ending = kind == "admission_refused" or (kind, status) == ("run_completed", "failure")
    if not (is_ending or code or _REFUSAL.search(f"{kind} {status}")):
        return None
    # Imported here to keep the runtime out of the server's start-up.
    from touba_core.runner.events import Explanation, explain, explain_event, remedy

    # In a trace that is cut short, the events may have no array around them.
    array = event.parent
    starts, events = _events(array) if array and array.kind == "array" else ([event.start], [facts])
    index = starts.index(event.start) if event.start in starts else 0
    if is_ending:
        return explain({"events": events[: index + 1] if kind == "run_completed" else [facts]})
    failures = [n for n, other in enumerate(events) if string_at(other, "kind") == "failure_detected"]
    # A refusal comes before the failure that it causes, and a summary such as a failed join after it.
    later = [n for n in failures if n >= index]
    earlier = [n for n in reversed(failures) if n < index and code]
    for n in (*later, *earlier):
        if code in (None, string_at(events[n], "payload", "runtime_error_code")):
            return explain_event({"events": events}, n)
    cause = string_at(facts, "message") or "The trace does not say more."
    return (
        Explanation(code, cause, [], remedy(code, json_values.members_at(facts, "payload"))) if code else None
    )


@lru_cache(maxsize=1)
def _events(array: JsonNode) -> tuple[list[int], list[object]]:
    """Returns the offset and the value of each event. A damaged one does not spoil the others."""
    return [event.start for event in array.elements], list(map(_value, array.elements))


def _value(node: JsonNode) -> object:
    return json_values.parse_or_none(node.written)


def _card(found: Explanation) -> Card:
    calls = [literal(name_of(ref)) for ref in found.chain]
    if len(calls) > _MAX_CALLS:
        calls[_MAX_CALLS // 2 : -_MAX_CALLS // 2] = ["…"]
    facts = [f"Calls: {' → '.join(calls)}"] if calls else []
    return Card(
        summary=f"{literal(found.code)}: {inline(found.cause)}",
        facts=[*facts, f"What to change: {inline(found.remedy)}"],
    )


class StatementPlace(NamedTuple):
    span: FileSpan
    # The declaration has changed or gone since the run began, so the span is only that of a name.
    is_stale: bool = False


class FailureLocator:
    """Finds the statements of the AIR that ran in the source as it is now."""

    def __init__(self, snapshot: Snapshot, source: Path, air: CompiledProgram) -> None:
        self._snapshot = snapshot
        self._program = snapshot.program(source)
        self._graphs = {graph.owner_ref: graph for graph in air.loaded.document.execution_graphs}
        self._dump = lru_cache(maxsize=1)(lambda owner: self._graphs[owner].model_dump())
        # The branches of a group may wait at one statement by the thousand.
        self._statements: dict[str, FileSpan | None] = {}

    def declaration(self, written: str) -> FileSpan | None:
        ref = Ref.parse(written)
        return ref and self._program.locate(ref)

    def of(self, air_ref: object, entry: str) -> StatementPlace:
        """Finds the statement that an `air_ref` names. With none, it finds the name of the entry."""
        owner, node = string_at(air_ref, "owner_ref") or entry, string_at(air_ref, "node_id")
        if node and node not in self._statements:
            ref, graph = Ref.parse(owner), self._dump(owner) if owner in self._graphs else None
            self._statements[node] = ref and statement_of(self._snapshot, self._program, ref, node, graph)
        if node and (statement := self._statements[node]):
            return StatementPlace(statement)
        name = self.declaration(owner)
        return StatementPlace(name or self._program.entry.name_span, is_stale=bool(node) or name is None)


def first_line(snapshot: Snapshot, span: FileSpan) -> FileSpan:
    file = snapshot.source(span.path)
    start, line = file.line(file.line_at(span.start)[0])
    return span._replace(end=min(span.end, start + len(line.rstrip())))


class BrokenRule(NamedTuple):
    # A phrase in which names stand between backticks.
    name: str
    span: FileSpan


# By the key of a tool's binding, the codes of the failures that it governs.
_BINDING_KEYS = {
    "grants": "ToolCapabilityNotGranted MemoryGrantMissing SecretReadGrantMissing",
    "memories": "MemoryNotGrantedToBinding",
    "secrets": "SecretRequiredButNotBound",
    "timeout_ms": "ToolHandlerTimeout",
    "max_payload_bytes": "ToolHandlerPayloadTooLarge ToolHandlerOutputTooLarge",
    "approval_policy": "ToolApprovalPolicyConflict ToolApprovalRequired",
    "effect_contract": "EffectOutcomeUnknown EffectReconciliationRequired EffectReceiptInvalid",
    "handler": "ToolHandlerProcessError ToolHandlerNonZeroExit ToolHandlerInvalidJson "
    "ToolHandlerInvalidResponse ToolHandlerSdkMissing ToolHandlerSdkDependencyMissing",
}
_SETTINGS = {
    "model": "AgentDecisionRequired DecisionProviderInvalid InvalidAgentDecisionProvider",
    "approvalHost": "HumanApprovalAuthorityRequired HumanApprovalInitiatorRequired "
    "HumanApprovalAuthorityUnavailable",
}
_PROFILE_CODES = ("SecretNotResolved", "SecretHandleRevoked", "SecretHandleExpired")
_ACTIVATION_CODES = ("TriggerDisabled", "TriggerSourceMismatch", "TriggerLimitExceeded", "TriggerRateLimited")


def setting_for(code: str) -> str | None:
    """Names the editor's setting that fixes a failure, if there is one."""
    return _key_for(code, _SETTINGS)


def _key_for(code: str, table: Mapping[str, str]) -> str | None:
    return next((key for key, codes in table.items() if code in codes.split()), None)


class RuleFinder:
    """Finds where the rule that a failure broke is written today. `near` is the source or a trace of it."""

    def __init__(self, snapshot: Snapshot, near: Path, program: Program | None, setup: Setup) -> None:
        self._snapshot, self._near, self._program, self._setup = snapshot, near, program, setup

    def broken(self, code: str, facts: Mapping[str, object]) -> list[BrokenRule]:
        """Lists the rules behind a failure. `facts` are the payload of its `failure_detected` event."""
        return [*self._in_sources(code, facts), *self._in_host_files(code, facts)]

    def _in_sources(self, code: str, facts: Mapping[str, object]) -> Iterator[BrokenRule]:
        budget = string_at(facts, "budget_kind")
        if budget and (facts.get("budget_authority_source") == "air" or code == "BudgetExceeded"):
            yield from self._run_limit(budget)
        elif code == "AgentCapabilityNotAllowed":
            yield from self._clause(_innermost(facts, "agent"), tree.Uses, "The `uses`")
        elif code == "UnauthorizedAgentInvocation":
            yield from self._clause(_innermost(facts, "agent"), tree.CallableBy, "The `callable_by`")
        elif code == "AgentInterfaceResultTypeMismatch":
            yield from self._clause(_innermost(facts, "agent"), tree.Gives, "The `gives`")
        elif code == "ToolOutputSchemaInvalid":
            yield from self._clause(_innermost(facts, "tool"), tree.Gives, "The `gives`")
        elif code == "MemoryNotGrantedToOwner":
            yield from self._clause(string_at(facts, "caller_ref"), None, "The `memory` lines")
        elif code in ("TriggerLimitExceeded", "TriggerRateLimited"):
            yield from self._clause(_innermost(facts, "trigger"), tree.Limits, "The `limits`")

    def _in_host_files(self, code: str, facts: Mapping[str, object]) -> Iterator[BrokenRule]:
        manifest, tool = self._setup.manifest, _innermost(facts, "tool")
        budget, trigger = string_at(facts, "budget_kind"), _innermost(facts, "trigger")
        if budget and facts.get("budget_authority_source") == "manifest":
            yield from self._key(manifest, f"The manifest's limit `{budget}`", "run_limits", budget)
        elif trigger and code in _ACTIVATION_CODES:
            yield from self._key(manifest, f"The activation of `{name_of(trigger)}`", "triggers", trigger)
        elif code in _PROFILE_CODES:
            for handle in json_values.members_at(facts, "secret_refusal_reasons"):
                yield from self._key(self._setup.secrets, f"The secret `{handle}`", "secrets", handle)
        elif code == "SecretNotGrantedToAgent" and (agent := _innermost(facts, "agent")):
            name = f"The secrets of `{name_of(agent)}`"
            yield from self._key(manifest, name, "agent_secret_scopes", agent)
        elif tool and code in ("ToolBindingMissing", "MemoryBindingMissing"):
            yield from self._key(manifest, f"The bindings, which lack `{name_of(tool)}`", "bindings")
        elif tool and (key := _key_for(code, _BINDING_KEYS)):
            yield from self._key(manifest, f"The `{key}` of `{name_of(tool)}`", "bindings", tool, key)
        elif tool and code == "ToolPayloadConstraintViolation":
            path, rule = (string_at(facts, key) or "" for key in ("constraint_path", "payload_constraint"))
            side = "output" if str(facts.get("schema_path")).startswith("value") else "input"
            name = f"The constraint `{rule}` on `{path}` of `{name_of(tool)}`"
            yield from self._key(manifest, name, "bindings", tool, "payload_constraints", side, path, rule)

    def _key(self, file: Path | None, name: str, *path: str) -> Iterator[BrokenRule]:
        """Points at a key of a JSON file, or at the object in which to write it if it is absent."""
        text = file and self._snapshot.files.text(file)
        if file and isinstance(text, str) and (root := parse_json(text)):
            key = root.trail(path)[-1].key
            yield BrokenRule(name, FileSpan(file, key.start, key.end) if key else FileSpan(file, 0, 0))

    def _clause(self, owner: str | None, kind: type[tree.Clause] | None, name: str) -> Iterator[BrokenRule]:
        if (ref := Ref.parse(owner or "")) is None:
            return
        program = self._program
        item = program.declaration(ref) if program else declaration_of(self._snapshot, self._near, ref)
        if item and isinstance(item.node, tree.Callable | tree.Trigger):
            clause = item.node.first(kind) if kind else None
            yield BrokenRule(f"{name} of `{ref.name}`", item.span(clause or item.node.name))

    def _run_limit(self, budget: str) -> Iterator[BrokenRule]:
        """Points at the lowest setting of a limit, which is the one that holds, whichever module has it."""
        limits = [
            (value, item.span(setting.name))
            for module in (self._program.modules.values() if self._program else ())
            for item in module.items()
            if isinstance(item.node, tree.Limits)
            for setting in item.node.settings
            if setting.name.text == budget and (value := safe_integer(setting.value)) is not None
        ]
        if limits:
            yield BrokenRule(f"The limit `{budget}` in `limits run`", min(limits)[1])


def _innermost(facts: Mapping[str, object], kind: str) -> str | None:
    chain = [ref for _, ref in json_values.strings_at(facts, "call_chain")]
    named = (string_at(facts, key) for key in (f"{kind}_ref", "target_ref"))
    return next((ref for ref in (*reversed(chain), *named) if ref and ref_kind(ref) == kind), None)
