"""What a handler says of the memories that it touched. It is checked and traced, and never enforced."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import AfterValidator, ValidationError

from touba_core.manifest.fields import Closed, NonBlank
from touba_core.manifest.secrets import instant
from touba_core.runtime.codes import Authority, Business, FailureCode
from touba_core.runtime.endings import RunError
from touba_core.runtime.frame import Frame
from touba_core.runtime.tools.rights import Rights
from touba_core.runtime.values import Value, without_none

_LEAKING_KEYS = frozenset({"content", "raw", "document", "prompt", "secret", "connection_string"})
_REFUSALS: dict[str, tuple[FailureCode, str]] = {
    "invalid_metadata": (Business.MemoryMetadataInvalid, "is not well formed"),
    "metadata_leak_detected": (Business.MemoryMetadataLeakDetected, "holds a secret, or a key for content"),
    "unauthorized_memory_metadata": (
        Authority.MemoryMetadataUnauthorized,
        "names an access that the tool lacks",
    ),
}
_PROVENANCE = {
    "memory_ref",
    "operation",
    "source_kind",
    "source_ref",
    "writer_ref",
    "written_at",
    "integrity_evidence",
}


def _an_instant(text: str) -> str:
    if instant(text) is None:
        raise ValueError
    return text


class _Item(Closed):
    memory_ref: str
    operation: str
    source_kind: Literal[
        "touba_run", "human_input", "external_content", "tool_result", "backend_import", "unknown"
    ]
    source_ref: NonBlank
    integrity_evidence: Literal[
        "none", "handler_reported", "digest_reported", "digest_matched", "digest_mismatch", "stale_by_policy"
    ]
    digest_kind: Literal["sha256"] | None = None
    digest: NonBlank | None = None
    writer_ref: str | None = None
    written_at: Annotated[str, AfterValidator(_an_instant)] | None = None
    schema_ref: str | None = None
    version_ref: str | None = None


def observe_metadata(frame: Frame, rights: Rights, listed: Value) -> None:
    parties = {
        "tool_ref": frame.ref,
        **without_none(owner_ref=rights.owner and rights.owner.id),
        **frame.behind,
    }

    def refused(reason: str, path: str) -> RunError:
        code, complaint = _REFUSALS[reason]
        facts = {"reason": reason, "runtime_error_code": code, "schema_path": path}
        frame.emit("memory_metadata_refused", parties | facts)
        return RunError(code, f"The handler's `{path}` {complaint}.", schema_path=path)

    if not isinstance(listed, list):
        raise refused("invalid_metadata", "memory_metadata")
    items = []
    for index, given in enumerate(listed):
        path = f"memory_metadata[{index}]"
        if frame.run.host.secrets.are_in(given) or (isinstance(given, dict) and _LEAKING_KEYS & given.keys()):
            raise refused("metadata_leak_detected", path)
        try:
            items.append(item := _Item.model_validate(given))
        except ValidationError:
            raise refused("invalid_metadata", path) from None
        if (item.digest is None) != (item.digest_kind is None):
            raise refused("invalid_metadata", path)
        if (item.memory_ref, item.operation) not in rights.accesses:
            raise refused("unauthorized_memory_metadata", path)
    for item in items:
        frame.emit(
            "memory_provenance_observed", parties | item.model_dump(include=_PROVENANCE, exclude_none=True)
        )
        integrity = item.model_dump(exclude=_PROVENANCE, exclude_none=True)
        if integrity or item.integrity_evidence != "none":
            common = item.model_dump(include={"memory_ref", "operation", "integrity_evidence"})
            frame.emit("memory_integrity_observed", parties | common | integrity)
