"""What to change after each failure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from touba_core.base.diagnostic import shortened

_RECOMPILE = "The compiler does not write AIR like this. Compile it again from its source."
_BY_CODES = {
    # Limits
    "BudgetExceeded": "Lower {budget_kind} in the manifest's `run_limits`, or raise it in `limits run`.",
    "RunTimeBudgetExceeded StepBudgetExceeded ToolCallBudgetExceeded AgentInvocationBudgetExceeded "
    "AgentDecisionProviderBudgetExceeded": (
        "Make the program do less, or raise {budget_kind} in {budget_place}."
    ),
    "AgentProviderObservationsBudgetExceeded": "Let the agent's capabilities give smaller results.",
    "AgentStepLimitExceeded": "Narrow the agent's responsibility, or raise `--max-agent-steps`.",
    "LoopIterationLimitExceeded": "Check that the loop ends. For a long list, raise `--max-loop-iterations`.",
    "InvocationDepthLimitExceeded": "Check that the recursion ends, or write it as a loop.",
    "ParallelItemLimitExceeded": "Pass a shorter list, or raise `max_items`.",
    "ParallelBranchLimitExceeded": "Pass shorter lists, or raise `maxBranches` in `--parallel-limits-json`.",
    # Rights
    "CompositionCapabilityNotAllowed InvalidParallelContract": "Add a `uses` line for it, and compile again.",
    "UnauthorizedAgentInvocation": "Call the agent from a strategy or agent that its `callable_by` names.",
    "AgentCapabilityNotAllowed": (
        "Choose from the agent's `uses`. Add a line there only if it should have that right."
    ),
    "ToolBindingManifestMissing": (
        "Run with a manifest that binds {tool_ref}, or rehearse. `touba manifest generate` drafts one."
    ),
    # A rehearsal that has a manifest fails with these too.
    "ToolBindingMissing MemoryBindingMissing": (
        "Run with a manifest that binds {tool_ref}. `touba manifest generate` drafts one."
    ),
    "ToolCapabilityNotGranted MemoryGrantMissing SecretReadGrantMissing": (
        "If the tool should have it, add {missing_capability} to the `grants` of {tool_ref} in the manifest."
    ),
    "MemoryNotGrantedToBinding": (
        "If the tool should have it, add {memory_ref} to the `memories` of {tool_ref}."
    ),
    "MemoryNotGrantedToOwner": (
        "Give the calling skill or strategy, or the agent above it, that `memory` line."
    ),
    "ResourceBindingGrantMissing ResourceBindingSecretMissing ResourceBindingInvalid ResourceBindingMissing "
    "ResourceBindingUnknownResource": "Mend the resource bindings.",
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
    "ToolHandlerTimeout": "Make the handler quicker, or raise the binding's `timeout_ms`.",
    "ToolHandlerPayloadTooLarge ToolHandlerOutputTooLarge": (
        "Send less, or raise the binding's `max_payload_bytes`."
    ),
    "ToolHandlerSdkMissing ToolHandlerSdkDependencyMissing": (
        "Install the SDK where the binding's `command` finds it."
    ),
    "ToolHandlerNonZeroExit": "Run the handler by hand to see why. Its standard error is never shown here.",
    "ToolHandlerInvalidJson ToolHandlerInvalidResponse": (
        "Let the handler print one JSON reply, and nothing else."
    ),
    "ToolHandlerReportedError": "Fix the cause that the handler reports.{on_failure}",
    "ToolHandlerEnvironmentInvalid": "Give the secret another name.",
    "HandlerSandboxUnsupportedPlatform": "Run it on a host that has a sandbox, or rehearse.",
    "ToolOutputSchemaInvalid": "Let the handler give the type that the tool declares, with every field.",
    "MemoryMetadataInvalid MemoryMetadataUnauthorized": "Mend the `memory_metadata` in the handler's reply.",
    "EffectReceiptInvalid": (
        "Check whether the write was made. Then let the handler echo an `effect_receipt`."
    ),
    "EffectOutcomeUnknown EffectReconciliationRequired": (
        "Check in the other system whether {effect_id} was applied. Then retry the run, and say which."
    ),
    "EffectResultUnavailable": (
        "Look up the result of {effect_id} in the other system, and retry the run with it."
    ),
    "EffectRequestConflict": (
        "Check in the other system whether {effect_id} was applied. Give another request another run id. "
        "If the binding has changed, put it back, or retry the run and say what became of the write."
    ),
    "EffectCompensationUnsupported": "Run it on a host that can compensate, or rehearse.",
    "EffectNotApplied": "This write was not made. See why the handler declined, and retry the run.",
    "EffectJournalWriteFailed TriggerStateUnavailable": (
        "Free some disk space, and check that `.touba` can be written."
    ),
    # Agents
    "AgentDecisionRequired": (
        "Run with `--model`, `--agent-decision-provider` or `--agent-decisions`, or rehearse."
    ),
    "AgentCapabilityDescriptionRequired": "Give everything in the agent's `uses` a `description`.",
    "AgentCapabilityArgumentsInvalid AgentInterfaceResultTypeMismatch AgentDecisionProviderSchemaViolation "
    "AgentDecisionProviderNoSelection": "Let the provider keep to the request's actions and signatures.",
    "AgentInterfaceRequired AgentInterfaceInputRequired AgentInterfaceInputTypeMismatch": (
        "Call the agent with a `with` line for each of its parameters."
    ),
    "AgentDecisionProviderUnavailable AgentDecisionProviderRetryLimitExceeded": (
        "Check that the provider can be reached, and has its key."
    ),
    "AgentDecisionProviderTimeout PythonHostTimeout": "Raise `--agent-decision-provider-timeout-ms`.",
    "PythonHostImportFailed PythonHostConfigurationInvalid PythonHostCallbackFailed PythonHostPayloadInvalid "
    "PythonHostUnavailable InvalidAgentDecisionProvider": (
        "Try the provider's module by hand. The text of its exceptions is never shown here."
    ),
    "DecisionProviderInvalid": "Check the provider's module, or the model's name, key and extra.",
    # People
    "HumanApprovalAuthorityRequired": (
        "Run with `--human-approval-host`, whose module says who is who, or rehearse."
    ),
    "HumanApprovalInitiatorRequired": (
        "Start or retry the run with a `--human-approval-host` that names its initiator, or rehearse."
    ),
    "HumanApprovalEvidenceRequired": "Give the decision as an object with an `evidence_ref`.",
    "HumanApprovalAuthorityUnavailable HumanApprovalAttestationInvalid "
    "HumanApprovalExclusionEvidenceRequired": ("Check the approval host, and that it knows this evidence."),
    "HumanApprovalRoleRequired HumanApprovalSignerConflict": (
        "Have it decided by someone who meets the policy."
    ),
    "HumanApprovalIdentityMismatch": "Resume with the approval host that the run began with.",
    "HumanApprovalNotExpired HumanApprovalResumeDecisionRequired InvalidHumanApprovalDecision": (
        "Resume with `approved`, `rejected` or `cancelled`."
    ),
    "HumanApprovalStateLimitExceeded": "Split the work over several runs.",
    "InvalidHumanApprovalPolicy": (
        "Give the approval a timeout from 1 ms to 30 days, and a literal one in `parallel`."
    ),
    "ToolApprovalRequired": (
        "The binding's `approval_policy` changed during this call. Retry the run to have the call approved. "
        "If its write is of unknown outcome, say what became of that."
    ),
    "ToolApprovalPolicyConflict": "Make the binding's `approval_policy` agree with the tool's.",
    "InvalidUserInput UserInputProviderFailed": "Answer the question with a text.",
    "UnknownApprovalReference UnknownInteractionReference UnknownAgentDecisionReference": (
        "Use the refs of today's program. Those of approvals and questions change when lines are added."
    ),
    "WaitAlreadyAnswered UnknownWaitReference": "Read what the run waits for now, and answer that by its id.",
    "ConflictingAnswers": "Give each wait one answer.",
    # Inputs and values
    "EntryInputSchemaInvalid InputsInvalid": (
        "Give an object with each of the entry's parameters, and no other."
    ),
    "ResumeInputsNotAllowed": "Resume without inputs.",
    "RuntimeFailure": "Guard the statement against such values.",
    "DateValueInvalid": "Pass a real day, written as `YYYY-MM-DD`.",
    "RecordValueInvalid": "Check the value against the constraint of {field} before the record is built.",
    "ToolInputSchemaInvalid StrategyInputTypeMismatch ParallelInputTypeMismatch": (
        "Pass each argument, with the type that the callee declares."
    ),
    "DateOperationInvalid ListElementTypeMismatch OptionalValueAbsent OptionalValueInvalid RecordCopyInvalid "
    "InvalidHumanApprovalNode InvalidUserInteractionNode UnsupportedUserInteractionMode "
    "InvalidUserInteractionArgument MemoryAccessUnsupported TriggerTargetKindUnsupported "
    "TriggerTargetMissing AirInvalid": _RECOMPILE,
    # Triggers
    "TriggerPayloadInvalid TriggerUnknown TriggerEventInvalid": (
        "Mend the event. `--trigger-dry-run` checks one."
    ),
    "TriggerDisabled": "Give the trigger an activation with `enabled: true` in the manifest.",
    "TriggerSourceMismatch": "Give the event and the activation the trigger's own kind of source.",
    "TriggerLimitExceeded": (
        "Keep the activation's limits within the trigger's, and its `timeout_ms` long enough."
    ),
    "TriggerRateLimited": "Wait for the next UTC day, or raise `max_runs_per_day`.",
    "TriggerReplayRejected": (
        "If that run failed or was interrupted, go on with `touba retry`. A new event needs a new `event_id`."
    ),
    # Admission
    "ManifestInvalid RunPlanInvalid": "Open the file in an editor, which marks each fault.",
    "SecretsInvalid": "Correct the file that is named. An editor marks each fault of a secrets profile.",
    "ArgumentsInvalid HumanDecisionsInvalid UserInputsInvalid AgentDecisionsInvalid": (
        "The command's `--help` lists its flags."
    ),
    "ProjectEntrypointNotAllowed": "If it may be started, add it to `entrypoints` in the project file.",
    "AirUnreadable": "Check the path of the AIR file.",
    "EntryNotFound MissingEntry": "Name a strategy, skill, function or tool. `touba inspect` lists them.",
    "HumanApprovalCheckpointBusy": "Wait for the other process to end.",
    "HumanApprovalCheckpointAlreadyConsumed": (
        "A pause can be resumed only once. `touba runs` shows where each run stands."
    ),
    "RunNotRetryable": "`touba runs` shows where each run stands. A new run would make its writes again.",
    "HumanApprovalCheckpointIncompatible": "Resume with the run's own AIR and entry, as `touba resume` does.",
    "HumanCheckpointInvalid HumanApprovalCheckpointUntrusted HumanApprovalCheckpointIntegrityMismatch "
    "InvalidHumanApprovalCheckpoint": "Resume in the project where the run began, or start a new run.",
}


def by_code(table: Mapping[str, str]) -> dict[str, str]:
    """From a table whose keys each list several codes."""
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
        "overloaded server_error": "The fault is the server's. Try later, or use another model.",
    }
)

_BUDGET_PLACES = {
    "air": "`limits run`",
    "manifest": "the manifest's `run_limits`",
    "checkpoint": "the flags of a retry",
}


def remedy(code: str, facts: Mapping[str, object]) -> str:
    """`facts` are the payload of the `failure_detected`."""
    named = {key: f"`{shortened(value, 200)}`" for key, value in facts.items() if isinstance(value, str)}
    place = _BUDGET_PLACES.get(str(facts.get("budget_authority_source")), "the run's flags")
    text = REMEDIES.get(code, "See the documentation of the runtime that wrote this trace.")
    text = _BY_MODEL_ERROR.get(str(facts.get("provider_error_code")), text)
    on_failure = " The skill can also handle it with `on failure handler`." if _may_be_handled(facts) else ""
    return text.format_map(defaultdict(lambda: "it", named, budget_place=place, on_failure=on_failure))


def _may_be_handled(facts: Mapping[str, object]) -> bool:
    """Only a skill has `on failure`, and that does not catch a call which made a write or may have."""
    chain = facts.get("call_chain")
    caller = chain[-2] if isinstance(chain, list) and len(chain) > 1 else None
    return str(caller).startswith("skill:") and facts.get("effect_state") in (None, "not_applied")
