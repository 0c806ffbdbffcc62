"""The runtime's error codes, and the exceptions with which a run or a branch ends before its result.

The class of a code is the failure family that `on failure` names.
"""

from __future__ import annotations

from enum import auto
from typing import Any

from touba_core.base.codes import Code


class Authority(Code):
    """Failures in which a rule or a limit refused something."""

    BudgetExceeded = auto()
    RunTimeBudgetExceeded = auto()
    StepBudgetExceeded = auto()
    ToolCallBudgetExceeded = auto()
    AgentInvocationBudgetExceeded = auto()
    AgentDecisionProviderBudgetExceeded = auto()
    AgentProviderObservationsBudgetExceeded = auto()
    AgentDecisionProviderRetryLimitExceeded = auto()
    AgentStepLimitExceeded = auto()
    LoopIterationLimitExceeded = auto()
    InvocationDepthLimitExceeded = auto()
    TriggerLimitExceeded = auto()

    CompositionCapabilityNotAllowed = auto()
    UnauthorizedAgentInvocation = auto()
    AgentCapabilityNotAllowed = auto()
    ToolCapabilityNotGranted = auto()
    ToolPayloadConstraintViolation = auto()
    EffectRequestConflict = auto()
    ResumeInputsNotAllowed = auto()

    MemoryGrantMissing = auto()
    MemoryNotGrantedToBinding = auto()
    MemoryNotGrantedToOwner = auto()
    MemoryAccessUnsupported = auto()
    MemoryMetadataUnauthorized = auto()
    ResourceBindingGrantMissing = auto()
    ResourceBindingSecretMissing = auto()

    SecretReadGrantMissing = auto()
    SecretRequiredButNotBound = auto()
    SecretNotResolved = auto()
    SecretHandleRevoked = auto()
    SecretHandleExpired = auto()
    SecretNotGrantedToAgent = auto()
    SecretValueInResult = auto()
    SecretValueInToolArguments = auto()
    SecretValueInEffectArtifact = auto()
    SecretValueInAgentCapabilityDescriptor = auto()
    SecretValueInAgentDecisionRequest = auto()
    SecretValueInUserInteraction = auto()
    SecretValueInTriggerArgument = auto()
    SecretValueInCheckpoint = auto()

    InvalidParallelContract = auto()
    ParallelItemLimitExceeded = auto()
    ParallelBranchLimitExceeded = auto()

    InvalidHumanApprovalPolicy = auto()
    ToolApprovalRequired = auto()
    ToolApprovalPolicyConflict = auto()
    HumanApprovalAuthorityRequired = auto()
    HumanApprovalAuthorityUnavailable = auto()
    HumanApprovalEvidenceRequired = auto()
    HumanApprovalExclusionEvidenceRequired = auto()
    HumanApprovalAttestationInvalid = auto()
    HumanApprovalRoleRequired = auto()
    HumanApprovalSignerConflict = auto()
    HumanApprovalInitiatorRequired = auto()
    HumanApprovalIdentityMismatch = auto()
    HumanApprovalNotExpired = auto()
    HumanApprovalStateLimitExceeded = auto()


class Handler(Code):
    """Failures in which a tool's handler is missing, failed or broke the protocol."""

    ToolBindingManifestMissing = auto()
    ToolBindingMissing = auto()
    ToolHandlerEnvironmentInvalid = auto()
    ToolHandlerPayloadTooLarge = auto()
    ToolHandlerProcessError = auto()
    ToolHandlerTimeout = auto()
    ToolHandlerOutputTooLarge = auto()
    ToolHandlerSdkMissing = auto()
    ToolHandlerSdkDependencyMissing = auto()
    ToolHandlerNonZeroExit = auto()
    ToolHandlerInvalidJson = auto()
    ToolHandlerInvalidResponse = auto()
    ToolHandlerReportedError = auto()
    HandlerSandboxUnsupportedPlatform = auto()
    ToolOutputSchemaInvalid = auto()
    McpToolChanged = auto()

    EffectCompensationUnsupported = auto()
    EffectReceiptInvalid = auto()
    EffectOutcomeUnknown = auto()
    EffectReconciliationRequired = auto()
    EffectResultUnavailable = auto()


class Provider(Code):
    """Failures in which whoever was asked for a decision or an answer did not give one."""

    AgentDecisionProviderUnavailable = auto()
    AgentDecisionProviderTimeout = auto()
    AgentDecisionProviderSchemaViolation = auto()
    AgentDecisionProviderNoSelection = auto()
    UserInputProviderFailed = auto()

    PythonHostImportFailed = auto()
    PythonHostConfigurationInvalid = auto()
    PythonHostCallbackFailed = auto()
    PythonHostTimeout = auto()
    PythonHostPayloadInvalid = auto()
    PythonHostUnavailable = auto()


class Business(Code):
    """Failures that belong to no other family."""

    RuntimeFailure = auto()
    DateValueInvalid = auto()
    DateOperationInvalid = auto()
    ListElementTypeMismatch = auto()
    OptionalValueAbsent = auto()
    OptionalValueInvalid = auto()
    RecordValueInvalid = auto()
    RecordCopyInvalid = auto()

    EntryInputSchemaInvalid = auto()
    ToolInputSchemaInvalid = auto()
    StrategyInputTypeMismatch = auto()
    ParallelInputTypeMismatch = auto()
    UnknownApprovalReference = auto()
    UnknownInteractionReference = auto()
    UnknownAgentDecisionReference = auto()
    UnknownWaitReference = auto()
    WaitAlreadyAnswered = auto()
    ConflictingAnswers = auto()

    AgentDecisionRequired = auto()
    AgentCapabilityArgumentsInvalid = auto()
    AgentCapabilityDescriptionRequired = auto()
    AgentInterfaceRequired = auto()
    AgentInterfaceInputRequired = auto()
    AgentInterfaceInputTypeMismatch = auto()
    AgentInterfaceResultTypeMismatch = auto()

    MemoryBindingMissing = auto()
    MemoryMetadataInvalid = auto()
    MemoryMetadataLeakDetected = auto()
    EffectNotApplied = auto()
    EffectJournalWriteFailed = auto()

    InvalidUserInput = auto()
    InvalidUserInteractionArgument = auto()
    InvalidHumanApprovalDecision = auto()
    InvalidHumanApprovalCheckpoint = auto()
    HumanApprovalResumeDecisionRequired = auto()

    TriggerPayloadInvalid = auto()
    TriggerUnknown = auto()
    TriggerTargetKindUnsupported = auto()
    TriggerTargetMissing = auto()
    TriggerDisabled = auto()
    TriggerSourceMismatch = auto()
    TriggerRateLimited = auto()
    TriggerReplayRejected = auto()
    TriggerStateUnavailable = auto()

    InvalidHumanApprovalNode = auto()
    InvalidUserInteractionNode = auto()
    UnsupportedUserInteractionMode = auto()


class Admission(Code):
    """Refusals to start or continue a run. Nothing has run."""

    ArgumentsInvalid = auto()
    RunPlanInvalid = auto()
    RunPlanEntryUnknown = auto()
    SettingsInvalid = auto()
    AirUnreadable = auto()
    AirInvalid = auto()
    EntryNotFound = auto()
    MissingEntry = auto()
    ProjectEntrypointNotAllowed = auto()
    ManifestInvalid = auto()
    SecretsInvalid = auto()
    ResourceBindingInvalid = auto()
    ResourceBindingDuplicate = auto()
    TriggerScheduleUnsupported = auto()
    ResourceBindingMissing = auto()
    ResourceBindingUnknownResource = auto()
    InputsInvalid = auto()
    HumanDecisionsInvalid = auto()
    UserInputsInvalid = auto()
    AgentDecisionsInvalid = auto()
    HumanApprovalAuthorityUnavailable = auto()
    DecisionProviderInvalid = auto()
    InvalidAgentDecisionProvider = auto()
    TriggerEventInvalid = auto()

    HumanCheckpointInvalid = auto()
    HumanApprovalCheckpointUntrusted = auto()
    HumanApprovalCheckpointIntegrityMismatch = auto()
    HumanApprovalCheckpointAlreadyConsumed = auto()
    HumanApprovalCheckpointBusy = auto()
    HumanApprovalCheckpointIncompatible = auto()
    RunNotRetryable = auto()


FailureCode = Authority | Handler | Provider | Business

# A write may or may not have been made. Its binding's `retry_mode` decides which code says so.
UNKNOWN_OUTCOME_CODES = (Handler.EffectOutcomeUnknown, Handler.EffectReconciliationRequired)

BY_NAME: dict[str, FailureCode] = {code: code for code in (*Authority, *Handler, *Provider, *Business)}


# To go on after one of these could repeat a write.
_NEVER_HANDLED = (
    *UNKNOWN_OUTCOME_CODES,
    Handler.EffectResultUnavailable,
    Authority.EffectRequestConflict,
    Business.EffectJournalWriteFailed,
    Business.InvalidHumanApprovalCheckpoint,
)


class Ending(Exception):
    """Anything that ends a run or a branch early. The program can catch only a `RunError`."""


class RunError(Ending):
    """A failure. Its message and details go into the trace, so they name things and never quote a value."""

    def __init__(self, code: FailureCode, message: str, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = {key: value for key, value in details.items() if value is not None}
        # The statement at which it arose.
        self.air_ref: dict[str, Any] | None = None
        # An operation has just failed in a way that another manifest or another answer might fix.
        self.is_correctable = False
        self.is_from_journal = False
        # A debugger has reported it, in the frame where it arose.
        self.was_seen = False
        # Which of the segment's tracebacks, from 1, is that of the crash that caused it. It is never stored.
        self.traceback_number: int | None = None

    def with_traceback_number(self, number: int | None) -> RunError:
        self.traceback_number = number
        return self

    def payload(self, mode: str, /, **facts: Any) -> dict[str, Any]:
        """Builds the payload of a `failure_detected` event."""
        is_human = mode == "human_approval" and isinstance(self.code, Business)
        return {
            "runtime_error_code": self.code,
            "failure_family": "human_stop" if is_human else self.family,
            "failure_mode": mode,
            **self.details,
            **facts,
            **({"origin_node_id": self.air_ref["node_id"]} if self.air_ref else {}),
        }

    @property
    def family(self) -> str:
        return type(self.code).__name__.lower()

    @property
    def may_be_handled(self) -> bool:
        return self.code not in _NEVER_HANDLED


class ResumeRefusal(RunError):
    """An error in what a resume was given. It is not the program's, so `on failure` does not catch it."""

    def __init__(self, code: FailureCode, message: str) -> None:
        super().__init__(code, message)
        self.is_correctable = True

    @property
    def may_be_handled(self) -> bool:
        return False


class Stopped(Ending):
    """The program ended the run: by `stop`, or by an approval that was not granted."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Cancelled(Ending):
    """The run was cancelled. Its `Cancellation` holds the cause."""


class Paused(Ending):
    """The run lacks an answer. A branch that only waits for another's also ends with this."""


class Halted(Ending):
    """Another branch has ended the group."""


class AdmissionError(Exception):
    """The run did not start. The message is for the person who asked for it, and goes into no trace."""

    def __init__(self, code: Admission, stage: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.stage = stage
        self.message = message


def as_record(ending: RunError | Stopped) -> dict[str, Any]:
    if isinstance(ending, Stopped):
        return {"stopped": ending.reason}
    return {"code": ending.code, "message": ending.message, "details": ending.details, "at": ending.air_ref}


def from_record(record: dict[str, Any]) -> RunError | Stopped:
    if "stopped" in record:
        return Stopped(record["stopped"])
    error = RunError(BY_NAME[record["code"]], record["message"], **record["details"])
    error.air_ref, error.is_from_journal = record["at"], True
    return error
