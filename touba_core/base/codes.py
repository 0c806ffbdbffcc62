"""Every diagnostic code. `docs/reference/diagnostics.md` explains each one with an example."""

from __future__ import annotations

from enum import StrEnum, auto


class Code(StrEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name


class Error(Code):
    """Errors that stop compilation. Scripts match on these names, so they are the reference toolchain's."""

    AstError = auto()
    SourceTextDirectionInvalid = auto()
    SourceComplexityExceeded = auto()
    InvalidTextLiteral = auto()
    InvalidNumericLiteral = auto()
    DuplicateDeclarationClause = auto()
    DuplicateCallArgument = auto()

    DuplicateProjectModule = auto()
    DuplicateDefinition = auto()
    InvalidRunLimits = auto()
    ImportModuleNotFound = auto()
    ImportDeclarationNotFound = auto()
    ImportKindMismatch = auto()
    ImportKindUnsupported = auto()
    ImportNameCollision = auto()
    DuplicateImport = auto()
    ImportCycleDetected = auto()
    PackageExportMissing = auto()
    SourceUnreadable = auto()

    UnknownTypeReference = auto()
    UnsupportedModuleConstantExpression = auto()
    DuplicateEnumVariant = auto()
    InvalidFieldConstraint = auto()
    InvalidFieldDefault = auto()
    MissingSignatureOutput = auto()
    MissingAgentInterfaceOutput = auto()
    UnknownToolCapability = auto()
    DuplicateToolCapability = auto()
    DuplicateToolSecret = auto()
    MissingToolSecretReadCapability = auto()

    UnknownReference = auto()
    CapabilityNotDeclaredInUses = auto()
    AgentCallerNotAllowed = auto()
    InvalidCallableByCallerKind = auto()
    UnknownCallableByCaller = auto()
    DuplicateCallableByRule = auto()
    FunctionNotPure = auto()
    HumanApprovalInFunction = auto()
    UserInteractionInFunction = auto()

    DuplicateMemoryDeclaration = auto()
    UnknownMemoryReference = auto()
    InvalidMemoryAccess = auto()
    DuplicateToolMemoryAccess = auto()
    DuplicateMemoryScope = auto()
    MissingMemoryReadCapability = auto()
    MissingMemoryWriteCapability = auto()
    OwnerMemoryScopeMissing = auto()

    StrategyInterfaceRequired = auto()
    EnrichedAgentCallBlocked = auto()
    UnknownCallArgument = auto()
    MissingExplicitCallArgument = auto()
    DuplicateLocalBinding = auto()
    DuplicateResultBinding = auto()
    MissingGiveValue = auto()
    UnreachableStatement = auto()
    MissingFunctionReturn = auto()
    InvariantLoopCondition = auto()
    MatchRequiresEnum = auto()
    MatchCaseTypeMismatch = auto()
    DuplicateMatchCase = auto()
    NonExhaustiveMatch = auto()

    InvalidGiveValue = auto()
    UnresolvedCallArgumentValue = auto()
    InvalidBranchCondition = auto()
    InvalidLoopCollection = auto()
    UnsupportedExpression = auto()
    IncompatibleExpressionType = auto()
    InvalidExpressionOperandType = auto()
    StaticExpressionDivisionByZero = auto()
    UnknownExpressionField = auto()
    UnknownEnumVariant = auto()
    UnknownRecordType = auto()
    UnknownRecordField = auto()
    DuplicateRecordField = auto()
    MissingRecordField = auto()
    RecordFieldTypeMismatch = auto()

    MissingHumanApprovalContextArgument = auto()
    MissingHumanApprovalDecisionBinding = auto()
    UnknownHumanApprovalArgument = auto()
    InvalidHumanApprovalPolicy = auto()
    HumanApprovalExpirationMustTerminate = auto()
    HumanApprovalRejectionMustTerminate = auto()
    MissingUserInteractionMessageArgument = auto()
    MissingUserInteractionPromptArgument = auto()
    MissingUserInteractionResultBinding = auto()
    UnexpectedUserInteractionResultBinding = auto()
    UnknownUserInteractionArgument = auto()

    MissingTriggerEvent = auto()
    UnsupportedTriggerEventKind = auto()
    InvalidTriggerEventValue = auto()
    MissingTriggerTarget = auto()
    UnsupportedTriggerTargetKind = auto()
    UnknownTriggerTarget = auto()
    MissingTriggerLimits = auto()
    MissingTriggerLimit = auto()
    DuplicateTriggerLimit = auto()
    InvalidTriggerLimit = auto()
    UnknownTriggerArgument = auto()
    DuplicateTriggerArgument = auto()
    MissingTriggerArgument = auto()
    InvalidTriggerArgument = auto()


class Warn(Code):
    """Warnings on a program that compiles, but probably does not do what its author meant."""

    AgentCapabilityDescriptionRequired = auto()
    BareCallMissesArgument = auto()
    MayEndWithoutResult = auto()
    ResultWithoutGives = auto()
    DuplicateParameter = auto()
    DuplicateField = auto()
    EndlessRecordType = auto()
    BuiltinTypeHidden = auto()
    UsesNotCallable = auto()
    DuplicateUses = auto()
    UnknownQualifiedCaller = auto()
    FallbackNotCallable = auto()
    FallbackToAgent = auto()
    FallbackSignatureMismatch = auto()
    FallbackScopeMissing = auto()
    FailureHandlerNeverRuns = auto()
    ShadowedLocal = auto()
    UnreadableLocal = auto()
    ConstantLoopCondition = auto()
    DivisionByZeroConstant = auto()
    OperationAlwaysFails = auto()
    TimeoutOutOfRange = auto()
    UnreadableSchedule = auto()
    ApprovalCopied = auto()
    ModuleAfterDeclaration = auto()
    TemplateStartsWithHash = auto()
    BudgetTooSmall = auto()
    NoPreviousApproval = auto()
    ProjectConfigInvalid = auto()

    ArgumentNotApproved = auto()
    ModelControlsWrite = auto()
    RuntimeFailurePossible = auto()
    BranchNeverTaken = auto()
    VerificationIncomplete = auto()
    AcceptCommentInvalid = auto()
    AcceptCommentUnused = auto()


class Hint(Code):
    """Hints on unused code, or on an unused permission in a manifest. Editors fade it."""

    UnusedImport = auto()
    UnusedUses = auto()
    UnusedMemoryScope = auto()
    UnusedLocal = auto()
    UnusedGrant = auto()
    UnusedSecret = auto()
    UnusedMemoryGrant = auto()
    UnusedSecretScope = auto()


class HostError(Code):
    """Errors that make a host refuse to load a JSON file."""

    InvalidToolBindingManifest = auto()
    ToolBindingReviewRequired = auto()
    HandlerConfigurationInvalid = auto()
    BindingFragmentNotAssembled = auto()
    BindingFragmentInvalid = auto()
    InvalidSecretsFile = auto()
    ProjectConfigInvalid = auto()
    ProjectConfigFieldUnknown = auto()
    ProjectEntrypointsInvalid = auto()
    RunPlanInvalid = auto()
    RunPlanSensitivePayloadForbidden = auto()
    ResourceBindingInvalid = auto()
    JsonKeyRepeated = auto()
    ScenarioInvalid = auto()
    ScenarioFileMissing = auto()
    ScenarioRefUnknown = auto()
    ScenarioNeverMatches = auto()
    RulesInvalid = auto()
    RuleRefUnknown = auto()
    RulePathUnknown = auto()
    RuleConditionInvalid = auto()
    SettingsInvalid = auto()
    SettingsFileMissing = auto()
    SettingsAgentUnknown = auto()


class HostWarn(Code):
    """Warnings on a JSON file that loads, but does not match the program."""

    ManifestMissing = auto()
    ManifestBindingMissing = auto()
    ManifestBindingObsolete = auto()
    ManifestGrantMissing = auto()
    ManifestSecretMissing = auto()
    ManifestScopeObsolete = auto()
    MemoryNotGrantedToBinding = auto()
    SecretNotGrantedToAgent = auto()
    ToolPayloadConstraintViolation = auto()
    BudgetExceeded = auto()
    TriggerUnknown = auto()
    TriggerSourceMismatch = auto()
    TriggerLimitExceeded = auto()
    TriggerPayloadInvalid = auto()
    HandlerStubMissing = auto()
    GeneratedCodeOutdated = auto()
    HandlerOutdated = auto()
    HandlerEnvironmentUnused = auto()
    McpBindingInvalid = auto()
    McpRecordInvalid = auto()
    McpRetryModeUnsupported = auto()
    McpToolOutdated = auto()
    SecretNotResolved = auto()
    SecretHandleRevoked = auto()
    SecretHandleExpired = auto()
    ProjectEntryMissing = auto()
    EntryNotFound = auto()
    ResourceBindingMissing = auto()
    ResourceBindingUnknownResource = auto()
    ScenarioValueRefused = auto()
    SettingsNotUsed = auto()


class VerifyError(Code):
    """Errors of a program that compiles, but is not proved to keep a rule."""

    RuleViolated = auto()
    RuleUndecided = auto()


def is_error(code: Code) -> bool:
    return isinstance(code, Error | HostError | VerifyError)
