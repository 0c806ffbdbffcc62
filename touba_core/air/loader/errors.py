"""Why a document is refused."""

from __future__ import annotations

from enum import auto

from touba_core.base.codes import Code
from touba_core.base.diagnostic import shortened


class Contract(Code):
    """The rule that a document breaks. Hosts match on these names, so they are those of the reference."""

    MachineVersionUnsupported = auto()
    MachineTypeMismatch = auto()
    MachineExtensionUnknown = auto()
    MachineEnumUnknown = auto()
    AirFeatureUnsupported = auto()
    AirFeatureRequired = auto()
    AirBudgetInvalid = auto()
    AirCollectionInvalid = auto()
    DuplicateAirId = auto()
    AirModuleIdentityInvalid = auto()
    AirReferenceUnresolved = auto()
    AirLiteralInvalid = auto()
    AirExpressionInvalid = auto()
    AirExpressionTypeInvalid = auto()
    AirExpressionCycle = auto()
    AirRecordFieldsNonCanonical = auto()
    AirRecordCopyInvalid = auto()
    AirEnumInvalid = auto()
    AirEnumValueInvalid = auto()
    AirFieldConstraintInvalid = auto()
    AirFieldDefaultInvalid = auto()
    AirDateInvalid = auto()
    AirListInvalid = auto()
    AirOptionalInvalid = auto()
    AirFunctionGraphInvalid = auto()
    AirFunctionNotPure = auto()
    AirFunctionTargetInvalid = auto()
    AirStrategyTargetInvalid = auto()
    AirStrategyArgumentsInvalid = auto()
    InvalidParallelContract = auto()
    InvalidHumanApprovalPolicy = auto()
    InvalidHumanApprovalOutcome = auto()


class AirError(Exception):
    """`code` is None for a fault that the contract has no name for, such as text that is not JSON."""

    def __init__(self, code: Contract | None, path: str, message: str) -> None:
        super().__init__(code, path, message)
        self.code = code
        self.path = path
        self.message = message

    def __str__(self) -> str:
        return self.message

    @property
    def runtime_code(self) -> str:
        is_version = self.code is Contract.MachineVersionUnsupported
        return "UnsupportedAirSchemaVersion" if is_version else "InvalidAirDocument"

    @property
    def in_full(self) -> str:
        return f"{self.code or self.runtime_code} at {self.path}: {self.message}"


def quoted(text: str | None) -> str:
    """Text from the document, made fit for a message."""
    return f"`{shortened(text, 160)}`" if text else "nothing"
