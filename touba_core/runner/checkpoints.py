"""Checkpoint files. Each is a handle to one pause in a journal, and holds none of the run's values."""

from __future__ import annotations

import hmac
import json
from pathlib import Path
from typing import NamedTuple

from touba_core.manifest.json_values import members_at, string_at
from touba_core.runner.errors import InputError
from touba_core.runner.files import read_json
from touba_core.runner.history import Store
from touba_core.runner.run_lookup import store_at
from touba_core.runner.types import Wait
from touba_core.runtime.errors import Admission, AdmissionError
from touba_core.runtime.state.journal import Header, JournalError, summary

VERSION = "touba-lsp-checkpoint-v1"
# The keys that scripts read to build a decision. A pause with no approval has neither.
_APPROVAL_KEYS = ("approval_ref", "approval_state")


class Pause(NamedTuple):
    store: Store
    header: Header
    generation: int


def checkpoint_of(store: Store, run_id: str, generation: int, waits: list[Wait]) -> dict[str, object]:
    """Builds the checkpoint of a paused run. Raises `InputError` if its journal cannot be read."""
    try:
        header, _ = summary(store.journal_path(run_id))
    except JournalError as error:
        raise InputError(str(error)) from error
    requests: dict[str, object] = {}
    for wait in waits:
        if wait.kind == "approval":
            requests.setdefault(wait.ref, {"request_id": wait.context["request_id"], "run_id": run_id})
    approvals: dict[str, object] = (
        {"approval_ref": next(iter(requests)), "approval_state": {"requests": requests}} if requests else {}
    )
    return _sealed(str(store.project_root), str(store.folder), header, generation, approvals)


def _sealed(
    project: str, folder: str, header: Header, generation: int, approvals: dict[str, object]
) -> dict[str, object]:
    # Only the journal has the key, so a used checkpoint cannot be edited to fit the run's next pause.
    facts = {
        "checkpoint_schema_version": VERSION,
        "run_id": header.run_id,
        "project": project,
        "store": folder,
    }
    # Sorted, so that a script which rewrites the file with its keys in another order does not break the seal.
    sealed = json.dumps([facts, generation]) + (json.dumps(approvals, sort_keys=True) if approvals else "")
    seal = hmac.new(header.seed.encode(), sealed.encode(), "sha256").hexdigest()
    return {**facts, **approvals, "custody": {"generation": generation, "seal": seal}}


def read_checkpoint(path: Path, store_file: Path | None) -> Pause:
    """Finds the pause of a checkpoint. `store_file` finds a store that has moved, as on another mount."""

    def refusal(code: Admission, complaint: str) -> AdmissionError:
        return AdmissionError(code, "checkpoint", f"{path} {complaint}.")

    try:
        written = read_json(path)
    except InputError as error:
        raise AdmissionError(Admission.HumanCheckpointInvalid, "checkpoint", str(error)) from error
    mismatch = Admission.HumanApprovalCheckpointIntegrityMismatch
    version = string_at(written, "checkpoint_schema_version")
    if version is None:
        raise refusal(Admission.HumanCheckpointInvalid, "is not a checkpoint")
    if not members_at(written, "custody"):
        raise refusal(Admission.HumanApprovalCheckpointUntrusted, "has no `custody`")
    if version != VERSION:
        raise refusal(mismatch, "was written by another toolchain or release, and only that can resume it")
    match written:
        case {
            "run_id": str(run_id),
            "project": str(project),
            "store": str(folder),
            "custody": {"generation": int(generation)},
        }:
            root = Path(project)
            store = store_at(root, store_file) if store_file else Store(root, Path(folder))
            try:
                header, _ = summary(store.journal_path(run_id))
            except (JournalError, AdmissionError):
                raise refusal(mismatch, f"names no run that can be read in {store.folder}") from None
            approvals = {key: value for key, value in members_at(written).items() if key in _APPROVAL_KEYS}
            if written == _sealed(project, folder, header, generation, approvals):
                return Pause(store, header, generation)
    raise refusal(mismatch, "has been edited, or belongs to another run with the same id")
