"""A checkpoint file is a handle to one pause in a journal. It holds none of the run's values."""

from __future__ import annotations

import hmac
import json
from pathlib import Path
from typing import NamedTuple

from touba_core.cli.json_text import indented, read_json
from touba_core.cli.out_files import write_private_file
from touba_core.cli.run.flags import Flags
from touba_core.cli.run.refusals import refused_as
from touba_core.cli.run.stores import store_for
from touba_core.manifest.json_values import members_at, string_at
from touba_core.runtime.errors import Admission, AdmissionError
from touba_core.runtime.state.journal import Header, JournalError, summary
from touba_core.runtime.state.store import Store

VERSION = "touba-lsp-checkpoint-v1"


class Pause(NamedTuple):
    store: Store
    header: Header
    generation: int


def write_checkpoint(path: Path, store: Store, run_id: str, generation: int) -> None:
    header, _ = summary(store.journal_path(run_id))
    write_private_file(
        path, indented(_sealed(str(store.project_root), str(store.folder), header, generation))
    )


def _sealed(project: str, folder: str, header: Header, generation: int) -> dict[str, object]:
    """The key is in the journal alone, so a used handle cannot be edited to fit the run's next pause."""
    facts = {
        "checkpoint_schema_version": VERSION,
        "run_id": header.run_id,
        "project": project,
        "store": folder,
    }
    seal = hmac.new(header.seed.encode(), json.dumps([facts, generation]).encode(), "sha256").hexdigest()
    return {**facts, "custody": {"generation": generation, "seal": seal}}


def read_checkpoint(path: Path, flags: Flags) -> Pause:
    def refusal(code: Admission, complaint: str) -> AdmissionError:
        return AdmissionError(code, "checkpoint", f"{path} {complaint}.")

    with refused_as(Admission.HumanCheckpointInvalid, "checkpoint"):
        written = read_json(path)
    mismatch, version = (
        Admission.HumanApprovalCheckpointIntegrityMismatch,
        string_at(written, "checkpoint_schema_version"),
    )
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
            # The flag finds a store that has moved, as on a volume that is mounted elsewhere.
            is_named = "--human-checkpoint-store" in flags
            store = store_for(Path(project), flags) if is_named else Store(Path(project), Path(folder))
            try:
                header, _ = summary(store.journal_path(run_id))
            except (JournalError, AdmissionError):
                raise refusal(mismatch, f"names no run that can be read in {store.folder}") from None
            if written == _sealed(project, folder, header, generation):
                return Pause(store, header, generation)
    raise refusal(mismatch, "has been edited, or is of another run with the same id")
