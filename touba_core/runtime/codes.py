"""Every code with which a run can fail. The class of a code is the family that `on failure` names."""

from __future__ import annotations

from enum import auto

from touba_core.base.codes import Code


class Authority(Code):
    """A rule or a limit refused it."""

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
    """A tool's handler is missing, failed or misbehaved."""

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

    EffectCompensationUnsupported = auto()
    EffectReceiptInvalid = auto()
    EffectOutcomeUnknown = auto()
    EffectReconciliationRequired = auto()
    EffectResultUnavailable = auto()


class Provider(Code):
    """Whoever was asked for a decision or an answer failed to give one."""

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
    """All the rest."""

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
    """Nothing ran."""

    ArgumentsInvalid = auto()
    RunPlanInvalid = auto()
    AirUnreadable = auto()
    AirInvalid = auto()
    EntryNotFound = auto()
    MissingEntry = auto()
    ProjectEntrypointNotAllowed = auto()
    ManifestInvalid = auto()
    SecretsInvalid = auto()
    ResourceBindingInvalid = auto()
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

BY_NAME: dict[str, FailureCode] = {code: code for code in (*Authority, *Handler, *Provider, *Business)}
