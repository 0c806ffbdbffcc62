"""Explains why a run failed and how to fix it, from its trace alone. The trace may be foreign or damaged.

Every front end shows these remedies, so none names a flag. The terminal adds those, and editors add actions.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from touba_core.base.diagnostic import shortened
from touba_core.base.refs import ref_kind
from touba_core.manifest.json_values import members_at, string_at, value_at

_RECOMPILE = "The compiler does not produce AIR like this. Compile it again from its source."
_SETTINGS = "`touba.settings.json`"
_LIMITS = f"the `limits` of {_SETTINGS}"
_BY_CODES = {
    # Limits
    "BudgetExceeded": "Lower {budget_kind} in the manifest's `run_limits`, or raise it in `limits run`.",
    "RunTimeBudgetExceeded StepBudgetExceeded ToolCallBudgetExceeded AgentInvocationBudgetExceeded "
    "AgentDecisionProviderBudgetExceeded": (
        "Make the program do less, or raise {budget_kind} in {budget_place}."
    ),
    "AgentProviderObservationsBudgetExceeded": "Make the agent's capabilities return smaller results.",
    "AgentStepLimitExceeded": f"Narrow the agent's responsibility, or raise `max_agent_steps` in {_LIMITS}.",
    "LoopIterationLimitExceeded": (
        f"Check that the loop ends. For a long list, raise `max_loop_iterations` in {_LIMITS}."
    ),
    "InvocationDepthLimitExceeded": "Check that the recursion ends, or write it as a loop.",
    "ParallelItemLimitExceeded": "Pass a shorter list, or raise `max_items`.",
    "ParallelBranchLimitExceeded": f"Pass shorter lists, or raise `max_branches` in {_LIMITS}.",
    # Authorization
    "CompositionCapabilityNotAllowed InvalidParallelContract": (
        "Add a `uses` line for the callee, and compile again."
    ),
    "UnauthorizedAgentInvocation": "Call the agent from a strategy or agent that its `callable_by` names.",
    "AgentCapabilityNotAllowed": (
        "Choose a capability in the agent's `uses`. Add a line there only if it should have that right."
    ),
    "ToolBindingManifestMissing": "Run with a manifest that binds {tool_ref}, or rehearse.",
    # A rehearsal that has a manifest fails with these too.
    "ToolBindingMissing MemoryBindingMissing": "Run with a manifest that binds {tool_ref}.",
    "ToolCapabilityNotGranted MemoryGrantMissing SecretReadGrantMissing": (
        "If the tool should have it, add {missing_capability} to the `grants` of {tool_ref} in the manifest."
    ),
    "MemoryNotGrantedToBinding": (
        "If the tool should have it, add {memory_ref} to the `memories` of {tool_ref}."
    ),
    "MemoryNotGrantedToOwner": (
        "Add that `memory` line to the calling skill or strategy, or to the agent that calls it."
    ),
    "ResourceBindingGrantMissing ResourceBindingSecretMissing ResourceBindingInvalid ResourceBindingMissing "
    "ResourceBindingUnknownResource": "Fix the resource bindings file.",
    "ResourceBindingDuplicate": "Bind each resource in one file only.",
    "TriggerScheduleUnsupported": "Change the trigger's schedule, or send its events yourself.",
    "ToolPayloadConstraintViolation": (
        "Change the value, or the rule at {constraint_path} in `payload_constraints`."
    ),
    "SecretRequiredButNotBound": "If the tool should have it, add the handle to the `secrets` of {tool_ref}.",
    "SecretNotResolved": "List the handle in the secrets profile, and set the variable or key that it names.",
    "SecretHandleRevoked SecretHandleExpired": (
        "Issue a new secret, and update its record in the secrets profile."
    ),
    "SecretNotGrantedToAgent": "If the agent should have it, add the handle to its `agent_secret_scopes`.",
    "SecretValueInResult SecretValueInToolArguments SecretValueInEffectArtifact SecretValueInCheckpoint "
    "SecretValueInAgentCapabilityDescriptor SecretValueInAgentDecisionRequest SecretValueInUserInteraction "
    "SecretValueInTriggerArgument MemoryMetadataLeakDetected": (
        "Keep the secret inside its handler, which gets it from the environment."
    ),
    # Handlers
    "ToolHandlerProcessError": "Check the binding's `command` and `cwd`. A handler has no PATH of its own.",
    "ToolHandlerTimeout": "Make the handler faster, or raise the binding's `timeout_ms`.",
    "ToolHandlerPayloadTooLarge ToolHandlerOutputTooLarge": (
        "Send less data, or raise the binding's `max_payload_bytes`."
    ),
    "ToolHandlerSdkMissing ToolHandlerSdkDependencyMissing": (
        "Install the SDK where the binding's `command` finds it."
    ),
    "ToolHandlerNonZeroExit": "Fix the handler. What it printed is shown as it fails, and is not stored.",
    "ToolHandlerInvalidJson ToolHandlerInvalidResponse": (
        "Make the handler print one JSON reply, and nothing else."
    ),
    "ToolHandlerReportedError": "Fix the cause that the handler reports.{on_failure}",
    "ToolHandlerEnvironmentInvalid": "Give the secret another name.",
    "McpToolChanged": "Import the server again, and review what has changed.",
    "HandlerSandboxUnsupportedPlatform": "Run it on a host that has a sandbox, or rehearse.",
    "ToolOutputSchemaInvalid": "Make the handler return the type that the tool declares, with every field.",
    "MemoryMetadataInvalid MemoryMetadataUnauthorized": "Fix the `memory_metadata` in the handler's reply.",
    "EffectReceiptInvalid": (
        "Check whether the write was made. Then make the handler return an `effect_receipt`."
    ),
    "EffectOutcomeUnknown EffectReconciliationRequired": (
        "Check in the other system whether {effect_id} was applied. Then retry the run with that outcome."
    ),
    "EffectResultUnavailable": (
        "Look up the result of {effect_id} in the other system, and retry the run with it."
    ),
    "EffectRequestConflict": (
        "Check in the other system whether {effect_id} was applied. Use a new run id for a new request. "
        "If the binding has changed, restore it, or retry the run and state the write's outcome."
    ),
    "EffectCompensationUnsupported": "Run it on a host that can compensate, or rehearse.",
    "EffectNotApplied": "This write was not made. See why the handler declined, and retry the run.",
    "EffectJournalWriteFailed TriggerStateUnavailable": (
        "Free some disk space, and check that `.touba` can be written."
    ),
    # Agents
    "AgentDecisionRequired": f"Name a `model` or a `provider` in {_SETTINGS}, or rehearse.",
    "AgentCapabilityDescriptionRequired": "Give everything in the agent's `uses` a `description`.",
    "AgentCapabilityArgumentsInvalid": (
        f"If the run has no model or provider, name one in {_SETTINGS}. "
        "Otherwise make it use only the signatures in the request."
    ),
    "AgentInterfaceResultTypeMismatch AgentDecisionProviderSchemaViolation "
    "AgentDecisionProviderNoSelection": (
        "Make the provider use only the actions and signatures in the request."
    ),
    "AgentInterfaceRequired AgentInterfaceInputRequired AgentInterfaceInputTypeMismatch": (
        "Call the agent with a `with` line for each of its parameters."
    ),
    "AgentDecisionProviderUnavailable AgentDecisionProviderRetryLimitExceeded": (
        "Check that the provider can be reached, and has its key."
    ),
    "AgentDecisionProviderTimeout PythonHostTimeout": f"Raise `provider_timeout_ms` in {_LIMITS}.",
    "PythonHostImportFailed PythonHostConfigurationInvalid PythonHostCallbackFailed PythonHostPayloadInvalid "
    "PythonHostUnavailable InvalidAgentDecisionProvider": (
        "Fix the provider's code. Where it raised an exception is shown as it fails, and is not stored."
    ),
    "DecisionProviderInvalid": (
        "Check the provider's module, or the model's name, its API key and the `models` extra."
    ),
    # People
    "HumanApprovalAuthorityRequired": (
        f"Name an `approval_host`, a module that verifies who signs, in {_SETTINGS}. Or rehearse."
    ),
    "HumanApprovalInitiatorRequired": (
        f"Name an `approval_host` that knows the initiator in {_SETTINGS}. Or rehearse."
    ),
    "HumanApprovalEvidenceRequired": "Give the decision as an object with an `evidence_ref`.",
    "HumanApprovalAuthorityUnavailable HumanApprovalAttestationInvalid "
    "HumanApprovalExclusionEvidenceRequired": ("Check the approval host, and that it knows this evidence."),
    "HumanApprovalRoleRequired HumanApprovalSignerConflict": (
        "Have someone who meets the approval's policy decide it."
    ),
    "HumanApprovalIdentityMismatch": "Resume with the approval host that the run began with.",
    "HumanApprovalNotExpired HumanApprovalResumeDecisionRequired InvalidHumanApprovalDecision": (
        "Resume with `approved`, `rejected` or `cancelled`."
    ),
    "HumanApprovalStateLimitExceeded": "Split the work over several runs.",
    "InvalidHumanApprovalPolicy": (
        "Give the approval a timeout from 1 ms to 30 days. Inside `parallel`, it must be a literal."
    ),
    "ToolApprovalRequired": (
        "The binding's `approval_policy` changed during this call. Retry the run to have the call approved. "
        "If the outcome of its write is unknown, state that too."
    ),
    "ToolApprovalPolicyConflict": "Make the binding's `approval_policy` agree with the tool's.",
    "InvalidUserInput UserInputProviderFailed": "Answer the question with a text.",
    "UnknownApprovalReference UnknownInteractionReference UnknownAgentDecisionReference": (
        "Use the refs of the current program. An approval's or question's ref changes when lines are added."
    ),
    "WaitAlreadyAnswered UnknownWaitReference": "Read what the run waits for now, and answer that.",
    "ConflictingAnswers": "Give each wait one answer.",
    # Inputs and values
    "EntryInputSchemaInvalid InputsInvalid": (
        "Give an object with each of the entry's parameters, and no other."
    ),
    "ResumeInputsNotAllowed": "Resume without inputs.",
    "RuntimeFailure": "Add a condition that keeps such values from reaching the statement.",
    "DateValueInvalid": "Pass a valid date, written as `YYYY-MM-DD`.",
    "RecordValueInvalid": "Check the value against the constraint of {field} before the record is built.",
    "ToolInputSchemaInvalid StrategyInputTypeMismatch ParallelInputTypeMismatch": (
        "Pass each argument, with the type that the callee declares."
    ),
    "DateOperationInvalid ListElementTypeMismatch OptionalValueAbsent OptionalValueInvalid RecordCopyInvalid "
    "InvalidHumanApprovalNode InvalidUserInteractionNode UnsupportedUserInteractionMode "
    "InvalidUserInteractionArgument MemoryAccessUnsupported TriggerTargetKindUnsupported "
    "TriggerTargetMissing AirInvalid": _RECOMPILE,
    # Triggers
    "TriggerPayloadInvalid TriggerUnknown TriggerEventInvalid": "Fix the event.",
    "TriggerDisabled": "Give the trigger an activation with `enabled: true` in the manifest.",
    "TriggerSourceMismatch": (
        "Make the source kind in the event and in the manifest's activation match the trigger's."
    ),
    "TriggerLimitExceeded": (
        "Keep the activation's limits within the trigger's, and make its `timeout_ms` long enough."
    ),
    "TriggerRateLimited": "Wait for the next UTC day, or raise `max_runs_per_day`.",
    "TriggerReplayRejected": (
        "If that run failed or was interrupted, retry it. A new event needs a new `event_id`."
    ),
    # Admission
    "RunPlanEntryUnknown": "Name one of the entries of the project or its run plan.",
    "ManifestInvalid RunPlanInvalid SettingsInvalid": "Open the file in an editor, which marks each error.",
    "SecretsInvalid": "Correct the file that is named. An editor marks each error in a secrets profile.",
    "ArgumentsInvalid HumanDecisionsInvalid UserInputsInvalid AgentDecisionsInvalid": (
        "Correct what was given."
    ),
    "ProjectEntrypointNotAllowed": "To allow this entry, add it to `entrypoints` in the project file.",
    "AirUnreadable": "Check the path of the AIR file.",
    "EntryNotFound MissingEntry": "Name a strategy, skill, function or tool.",
    "HumanApprovalCheckpointBusy": "Wait for the process or the call that is still running to end.",
    "HumanApprovalCheckpointAlreadyConsumed": "A pause can be resumed only once.",
    "RunNotRetryable": "A new run would repeat this one's writes.",
    "HumanApprovalCheckpointIncompatible": (
        "Resume with the AIR, the entry and any Python functions that the run began with."
    ),
    "HumanCheckpointInvalid HumanApprovalCheckpointUntrusted HumanApprovalCheckpointIntegrityMismatch "
    "InvalidHumanApprovalCheckpoint": "Resume in the project where the run began, or start a new run.",
}


def by_code(table: Mapping[str, str]) -> dict[str, str]:
    """Expands a table whose keys each list several codes into one with a key for each code."""
    return {code: value for codes, value in table.items() for code in codes.split()}


REMEDIES = by_code(_BY_CODES)

# By the `provider_error_code` of a model's failure, which says more than its code.
_BY_MODEL_ERROR = by_code(
    {
        "rate_limited": (
            "Wait until the rate limit resets. If it recurs, run fewer agents at once, or ask the vendor for "
            "a higher limit."
        ),
        "credit_exhausted": "Add credit to the vendor's account, or raise its spending limit.",
        "context_too_long": (
            "Give the agent smaller inputs and results, or fewer capabilities, or use a model with a larger "
            "context."
        ),
        "schema_refused": (
            "Allow the model a second attempt, which puts the schema in the prompt alone. If that fails too, "
            "simplify the agent's types or use another model."
        ),
        "store_refused": "Allow the model a second attempt, which leaves the parameter out.",
        "key_rejected": "Check the vendor's API key in the environment, and that it may use this model.",
        "model_not_found": "Check the model's name and the server's address. The model may be retired.",
        "request_rejected": (
            "The same request would be refused again. See the server's log, or use another model."
        ),
        "overloaded server_error": (
            "The problem is on the model's server. Try again later, or use another model."
        ),
    }
)

_BUDGET_PLACES = {
    "air": "`limits run`",
    "manifest": "the manifest's `run_limits`",
    "checkpoint": f"{_LIMITS}, and retry the run",
}


def remedy(code: str, facts: Mapping[str, object]) -> str:
    """Says how to fix a failure. `facts` are the payload of its `failure_detected` event."""
    named = {key: f"`{shortened(value, 200)}`" for key, value in facts.items() if isinstance(value, str)}
    place = _BUDGET_PLACES.get(str(facts.get("budget_authority_source")), _LIMITS)
    text = REMEDIES.get(code, "See the documentation of the runtime that wrote this trace.")
    text = _BY_MODEL_ERROR.get(str(facts.get("provider_error_code")), text)
    on_failure = " The skill can also handle it with `on failure handler`." if _may_be_handled(facts) else ""
    return text.format_map(defaultdict(lambda: "it", named, budget_place=place, on_failure=on_failure))


def _may_be_handled(facts: Mapping[str, object]) -> bool:
    """Whether `on failure` could catch it: only in a skill, and only if no write may have been made."""
    chain = facts.get("call_chain")
    caller = chain[-2] if isinstance(chain, list) and len(chain) > 1 else None
    return ref_kind(str(caller)) == "skill" and facts.get("effect_state") in (None, "not_applied")


class Explanation(NamedTuple):
    """One failure: its cause, the calls that led to it, and how to fix it."""

    code: str
    # The trace's own words, which are plain text.
    cause: str
    # The refs of the calls that were under way, the entry first.
    chain: list[str]
    remedy: str
    # Of the innermost statement, if the trace names one.
    node_id: str | None = None


def explain(trace: object) -> Explanation | None:
    """Explains the failure that ended a trace or a run result. None if the run did not fail."""
    events = _events(trace)
    if code := string_at(events, 0, "payload", "code"):
        stage = string_at(events, 0, "payload", "stage") or "unknown"
        return Explanation(
            code, f"The run was refused at the stage `{stage}`, and nothing ran.", [], remedy(code, {})
        )
    end = members_at(events[-1] if events else None, "payload")
    if end.get("status") != "failure":
        return None
    failures = (index for index in reversed(range(len(events))) if _code(events[index]) == end.get("reason"))
    if (last := next(failures, None)) is None:
        code = str(end.get("reason"))
        return Explanation(code, "The trace gives no more detail.", [], remedy(code, {}))
    return explain_event(trace, last)


def explain_event(trace: object, index: int) -> Explanation | None:
    """Explains the `failure_detected` event at an index. None if it is another kind of event."""
    events = _events(trace)
    if not 0 <= index < len(events) or (code := _code(events[index])) is None:
        return None
    # A failure is reported again at each call that it passes, the innermost first.
    for earlier in reversed(range(index)):
        if (other := _code(events[earlier])) is None:
            continue
        is_passed_on = string_at(events[earlier], "payload", "failure_mode") not in ("fallback", "stop")
        is_same = other == code and events[earlier].get("message") == events[index].get("message")
        if not (is_same and is_passed_on):
            break
        index = earlier
    event = events[index]
    facts = members_at(event, "payload")
    node = string_at(facts, "origin_node_id") or string_at(event, "air_ref", "node_id")
    return Explanation(
        code, string_at(event, "message") or code, _chain(events, index), remedy(code, facts), node
    )


def _events(trace: object) -> list[dict[str, object]]:
    events = value_at(trace, "events") or value_at(trace, "trace", "events")
    return [members_at(event) for event in events] if isinstance(events, list) else []


def _code(event: dict[str, object]) -> str | None:
    return (
        string_at(event, "payload", "runtime_error_code") if event.get("kind") == "failure_detected" else None
    )


def _chain(events: list[dict[str, object]], index: int) -> list[str]:
    payload = members_at(events[index], "payload")
    if isinstance(stated := payload.get("call_chain"), list):
        return [ref for ref in stated if isinstance(ref, str)]
    # Another runtime's trace has only its spans to go by.
    contexts = (members_at(event, "payload", "trace_context") for event in events[: index + 1])
    spans = {string_at(context, "span_id"): context for context in contexts if context}
    chain, span = [], string_at(payload, "trace_context", "span_id")
    while span and (context := spans.pop(span, None)):
        chain.append(string_at(context, "target_ref"))
        span = string_at(context, "parent_span_id")
    inner = (string_at(payload, key) for key in ("target_ref", "tool_ref"))
    return [*filter(None, reversed(chain)), *dict.fromkeys(filter(None, inner))]
