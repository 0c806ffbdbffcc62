"""The ids of runs, and the prefix that marks a rehearsal's."""

from __future__ import annotations

import re
import sys

REHEARSAL_PREFIX = "rehearsal-"
MAX_LENGTH = 128

_RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com[1-9]|lpt[1-9])(?:\..*)?", re.IGNORECASE)


def is_run_id(text: str) -> bool:
    return len(text) <= MAX_LENGTH and _RUN_ID.fullmatch(text) is not None


def is_device_name(run_id: str) -> bool:
    """Whether a file named after the id would be a device on this system, whatever its extension."""
    return sys.platform == "win32" and _DEVICE.fullmatch(run_id) is not None


def is_rehearsal(run_id: str) -> bool:
    return run_id.startswith(REHEARSAL_PREFIX)


def as_rehearsal(run_id: str) -> str:
    return REHEARSAL_PREFIX + without_prefix(run_id)


def without_prefix(run_id: str) -> str:
    return run_id.removeprefix(REHEARSAL_PREFIX)


def candidate_ids(name: str, *, only_rehearsal: bool = False) -> list[str]:
    """The ids that a person may mean, since they may leave out the prefix. A real run's comes first."""
    return [as_rehearsal(name)] if only_rehearsal or is_rehearsal(name) else [name, as_rehearsal(name)]


def new_run_id(*, rehearse: bool, wanted: str | None = None) -> str:
    """The id for a new run. A rehearsal's always has the prefix."""
    # Imported here because the server's start-up and `touba check` need only the functions above.
    from uuid import uuid4

    return as_rehearsal(wanted or str(uuid4())) if rehearse else wanted or f"run-{uuid4()}"
