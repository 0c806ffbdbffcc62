"""Which rule a failure broke, and where in the project's files that rule is written today."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from touba_core.base.spans import FileSpan, Ref
from touba_core.ide.host.refs import declaration_of
from touba_core.ide.running.setup import Setup
from touba_core.manifest import json_values
from touba_core.manifest.json_tree import parse_json
from touba_core.manifest.requirements import name_of
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.runtime.advice import by_code
from touba_core.semantics.literals import safe_integer
from touba_core.syntax import tree


class Rule(NamedTuple):
    # A phrase in which names stand between backticks.
    name: str
    span: FileSpan


_KEYS_OF_A_BINDING = by_code(
    {
        "ToolCapabilityNotGranted MemoryGrantMissing SecretReadGrantMissing": "grants",
        "MemoryNotGrantedToBinding": "memories",
        "SecretRequiredButNotBound": "secrets",
        "ToolHandlerTimeout": "timeout_ms",
        "ToolHandlerPayloadTooLarge ToolHandlerOutputTooLarge": "max_payload_bytes",
        "ToolApprovalPolicyConflict ToolApprovalRequired": "approval_policy",
        "EffectOutcomeUnknown EffectReconciliationRequired EffectReceiptInvalid": "effect_contract",
        "ToolHandlerProcessError ToolHandlerNonZeroExit ToolHandlerInvalidJson ToolHandlerInvalidResponse "
        "ToolHandlerSdkMissing ToolHandlerSdkDependencyMissing": "handler",
    }
)
_SETTINGS = by_code(
    {
        "AgentDecisionRequired DecisionProviderInvalid InvalidAgentDecisionProvider": "model",
        "HumanApprovalAuthorityRequired HumanApprovalInitiatorRequired "
        "HumanApprovalAuthorityUnavailable": "approvalHost",
    }
)
_OF_THE_PROFILE = ("SecretNotResolved", "SecretHandleRevoked", "SecretHandleExpired")
_OF_AN_ACTIVATION = ("TriggerDisabled", "TriggerSourceMismatch", "TriggerLimitExceeded", "TriggerRateLimited")


def setting_for(code: str) -> str | None:
    """The editor's setting that mends the failure."""
    return _SETTINGS.get(code)


class Rules:
    """`near` is the source that ran, or a trace of it."""

    def __init__(self, snapshot: Snapshot, near: Path, program: Program | None, setup: Setup) -> None:
        self._snapshot, self._near, self._program, self._setup = snapshot, near, program, setup

    def broken(self, code: str, facts: Mapping[str, object]) -> list[Rule]:
        """`facts` are the payload of the `failure_detected`."""
        return [*self._in_sources(code, facts), *self._in_host_files(code, facts)]

    def _in_sources(self, code: str, facts: Mapping[str, object]) -> Iterator[Rule]:
        budget = json_values.string_at(facts, "budget_kind")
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
            yield from self._clause(json_values.string_at(facts, "caller_ref"), None, "The `memory` lines")
        elif code in ("TriggerLimitExceeded", "TriggerRateLimited"):
            yield from self._clause(_innermost(facts, "trigger"), tree.Limits, "The `limits`")

    def _in_host_files(self, code: str, facts: Mapping[str, object]) -> Iterator[Rule]:
        manifest, tool = self._setup.manifest, _innermost(facts, "tool")
        budget, trigger = json_values.string_at(facts, "budget_kind"), _innermost(facts, "trigger")
        if budget and facts.get("budget_authority_source") == "manifest":
            yield from self._key(manifest, f"The manifest's limit `{budget}`", "run_limits", budget)
        elif trigger and code in _OF_AN_ACTIVATION:
            yield from self._key(manifest, f"The activation of `{name_of(trigger)}`", "triggers", trigger)
        elif code in _OF_THE_PROFILE:
            for handle in json_values.members_at(facts, "secret_refusal_reasons"):
                yield from self._key(self._setup.secrets, f"The secret `{handle}`", "secrets", handle)
        elif code == "SecretNotGrantedToAgent" and (agent := _innermost(facts, "agent")):
            name = f"The secrets of `{name_of(agent)}`"
            yield from self._key(manifest, name, "agent_secret_scopes", agent)
        elif tool and code in ("ToolBindingMissing", "MemoryBindingMissing"):
            yield from self._key(manifest, f"The bindings, which lack `{name_of(tool)}`", "bindings")
        elif tool and (key := _KEYS_OF_A_BINDING.get(code)):
            yield from self._key(manifest, f"The `{key}` of `{name_of(tool)}`", "bindings", tool, key)
        elif tool and code == "ToolPayloadConstraintViolation":
            path, rule = (
                json_values.string_at(facts, key) or "" for key in ("constraint_path", "payload_constraint")
            )
            side = "output" if str(facts.get("schema_path")).startswith("value") else "input"
            name = f"The constraint `{rule}` on `{path}` of `{name_of(tool)}`"
            yield from self._key(manifest, name, "bindings", tool, "payload_constraints", side, path, rule)

    def _key(self, file: Path | None, name: str, *path: str) -> Iterator[Rule]:
        """For a key that is absent, it is the object in which to write it."""
        text = file and self._snapshot.files.text(file)
        if file and isinstance(text, str) and (root := parse_json(text)):
            key = root.trail(path)[-1].key
            yield Rule(name, FileSpan(file, key.start, key.end) if key else FileSpan(file, 0, 0))

    def _clause(self, owner: str | None, kind: type[tree.Clause] | None, name: str) -> Iterator[Rule]:
        if (ref := Ref.parse(owner or "")) is None:
            return
        program = self._program
        item = program.declaration(ref) if program else declaration_of(self._snapshot, self._near, ref)
        if item and isinstance(item.node, tree.Callable | tree.Trigger):
            clause = item.node.first(kind) if kind else None
            yield Rule(f"{name} of `{ref.name}`", item.span(clause or item.node.name))

    def _run_limit(self, budget: str) -> Iterator[Rule]:
        """The lowest holds, whichever module sets it."""
        limits = [
            (value, item.span(setting.name))
            for module in (self._program.modules.values() if self._program else ())
            for item in module.items()
            if isinstance(item.node, tree.Limits)
            for setting in item.node.settings
            if setting.name.text == budget and (value := safe_integer(setting.value)) is not None
        ]
        if limits:
            yield Rule(f"The limit `{budget}` in `limits run`", min(limits)[1])


def _innermost(facts: Mapping[str, object], kind: str) -> str | None:
    chain = [ref for _, ref in json_values.strings_at(facts, "call_chain")]
    named = (json_values.string_at(facts, key) for key in (f"{kind}_ref", "target_ref"))
    return next((ref for ref in (*reversed(chain), *named) if ref and ref.startswith(f"{kind}:")), None)
