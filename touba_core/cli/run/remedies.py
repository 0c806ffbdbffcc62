"""The flags and commands that the terminal adds to a failure's remedy. Editors have remedies of their own."""

from __future__ import annotations

from touba_core.project.discovery import SETTINGS_FILE
from touba_core.runner.events import by_code

# What stands in for the project's settings, if the remedy names those.
_FLAGS = by_code(
    {
        "RunTimeBudgetExceeded": "`--max-run-ms`",
        "StepBudgetExceeded": "`--max-steps`",
        "ToolCallBudgetExceeded": "`--max-tool-calls`",
        "AgentInvocationBudgetExceeded": "`--max-agent-invocations`",
        "AgentDecisionProviderBudgetExceeded": "`--max-provider-calls`",
        "AgentStepLimitExceeded": "`--max-agent-steps`",
        "LoopIterationLimitExceeded": "`--max-loop-iterations`",
        "ParallelBranchLimitExceeded": "`maxBranches` in `--parallel-limits-json`",
        "AgentDecisionProviderTimeout PythonHostTimeout": "`--agent-decision-provider-timeout-ms`",
        "AgentDecisionRequired AgentCapabilityArgumentsInvalid": (
            "`--model`, `--agent-decision-provider` or `--agent-decisions`"
        ),
        "HumanApprovalAuthorityRequired HumanApprovalInitiatorRequired": "`--human-approval-host`",
    }
)
_COMMANDS = by_code(
    {
        "ToolBindingManifestMissing ToolBindingMissing MemoryBindingMissing": "`touba bind` binds a tool.",
        "ToolCapabilityNotGranted MemoryGrantMissing SecretReadGrantMissing MemoryNotGrantedToBinding "
        "SecretRequiredButNotBound SecretNotGrantedToAgent": "`touba bind` adds what a tool requires.",
        "SecretNotResolved": "`touba secret set` stores a value.",
        "TriggerScheduleUnsupported": "`--trigger-event` sends one.",
        "TriggerPayloadInvalid TriggerUnknown TriggerEventInvalid": (
            "`--trigger-dry-run` checks one without running it."
        ),
        "TriggerReplayRejected": "`touba retry` continues a run.",
        "HumanApprovalEvidenceRequired": "With `--approve` or `--reject`, add `--evidence`.",
        "ArgumentsInvalid HumanDecisionsInvalid UserInputsInvalid AgentDecisionsInvalid": (
            "The command's `--help` lists its flags."
        ),
        "HumanApprovalCheckpointIntegrityMismatch": "`touba runs` lists the runs.",
        "EntryNotFound MissingEntry": "`touba inspect FILE` lists them.",
        "HumanApprovalCheckpointAlreadyConsumed RunNotRetryable": "`touba runs` shows each run's status.",
    }
)


def with_flags(code: str, remedy: str) -> str:
    if code in _FLAGS and SETTINGS_FILE in remedy:
        return f"{remedy} On the command line, pass {_FLAGS[code]}."
    return f"{remedy} {_COMMANDS[code]}" if code in _COMMANDS else remedy
