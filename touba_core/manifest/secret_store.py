"""The format of the local secret store, which `touba secret` writes and a secrets profile points to."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

from touba_core.base.paths import relative_path
from touba_core.manifest import json_values

# Relative to the project's root.
STORE_FILE = ".touba/state/secrets.local.json"
STORE_VERSION = "touba-secret-store-local-v1"


class InvalidStoreError(Exception):
    """A text is not a store. The message is a clause to follow the file's name, and quotes no value."""


def parse_store(text: str) -> dict[str, object]:
    """Returns the store's root object, after checking its version."""
    try:
        store = json_values.parse(text)
    except json_values.NotJsonError as error:
        line = text.count("\n", 0, error.offset) + 1
        raise InvalidStoreError(f"cannot be read at line {line}: {str(error).rstrip('.')}") from None
    if json_values.string_at(store, "store_version") != STORE_VERSION:
        raise InvalidStoreError(f"is not a `{STORE_VERSION}` file")
    return json_values.members_at(store)


def store_text(values: Mapping[str, str], previous: Mapping[str, object] | None = None) -> str:
    """The text of a store with these values. Other keys of the `previous` store are kept."""
    store = {"store_version": STORE_VERSION, **(previous or {}), "secrets": dict(sorted(values.items()))}
    return json.dumps(store, indent=2) + "\n"


def store_record(handle: str, root: Path, profile: Path, store: Path | None = None) -> dict[str, object]:
    """The entry with which the secrets profile at `profile` reads a handle from the project's store."""
    path = Path(relative_path(store or root / STORE_FILE, profile.parent))
    return {"source": "touba_store", "name": handle, "path": path.as_posix()}
