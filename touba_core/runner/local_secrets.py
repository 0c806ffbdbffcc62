"""Reads and changes a local secret store, and says whether a run would find a handle in it.

No message here holds a value, or a handle that is malformed, since that may be a value in the wrong place.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from touba_core.manifest.file_kinds import profile_file
from touba_core.manifest.project_files import SecretsProfile
from touba_core.manifest.secret_store import (
    STORE_FILE,
    InvalidStoreError,
    parse_store,
    store_record,
    store_text,
)
from touba_core.project.atomic_writes import replace_private_file
from touba_core.project.disk import real_path
from touba_core.project.host_files import DEFAULT_PROFILE, display_path
from touba_core.project.layout import PROJECT_FILE
from touba_core.project.workspace import Workspace
from touba_core.runner.errors import CannotRunError, InputError
from touba_core.runner.files import as_model, read_json, read_text
from touba_core.runner.setup import find_setup

_HANDLE = re.compile(r"[A-Z][A-Z0-9_]*")
_LOCK_SECONDS = 30


def is_handle(text: str) -> bool:
    return bool(_HANDLE.fullmatch(text))


def check_handle(handle: str) -> None:
    if not is_handle(handle):
        raise InputError(
            "A handle is the name of a secret: a capital letter, then capitals, digits or `_`, "
            "such as `BANK_KEY`."
        )


class LocalStore:
    """A project's store, or the one at `path`. A file that does not exist is an empty store."""

    def __init__(self, root: Path, path: Path | None = None) -> None:
        self.root = root
        self.path = path or root / STORE_FILE
        self._is_default = self.path == root / STORE_FILE

    def handles(self) -> list[str]:
        return sorted(self._read()[1])

    def set(self, handle: str, value: str) -> bool:
        """Stores a value. Returns whether it replaced another."""
        check_handle(handle)
        if not value:
            raise InputError("The value is empty, and a run would take the secret to be missing.")
        if "\0" in value:
            raise InputError("The value has a NUL character, which a handler's environment cannot hold.")
        try:
            value.encode()
        except UnicodeError:
            raise InputError("The value is not UTF-8 text. Encode it first, for example as Base64.") from None
        with self._changing() as values:
            was_set, values[handle] = handle in values, value
        return was_set

    def remove(self, handle: str) -> bool:
        """Removes a handle. Returns whether it was there."""
        if handle not in self.handles():
            return False
        with self._changing() as values:
            return values.pop(handle, None) is not None

    def what_a_run_lacks(self, handle: str) -> str | None:
        """Says what remains to do before a run of the project reads this handle from this store."""
        try:
            path = find_setup(Workspace().snapshot, real_path(self.root)).secrets
            profile = as_model(SecretsProfile, read_json(path), path) if path else None
        except CannotRunError as error:
            return f"A run cannot read it yet. {error}"
        record = profile.secrets.get(handle) if profile else None
        path = path or real_path(self.root) / profile_file(DEFAULT_PROFILE)
        name = display_path(path, real_path(self.root))
        store = real_path(self.path)
        entry = json.dumps(store_record(handle, self.root, path, store), ensure_ascii=False)
        if record is None and self._is_default:
            if not (profile or os.path.exists(self.root / PROJECT_FILE)):
                return f"{self.root} is not a project yet. Make it one with `touba init`, or use --root."
            return (
                f"A run reads it once `{name}` lists it. `touba bind` does that for the tools that need it."
            )
        if record is None:
            return f'A run reads it once `secrets` in `{name}` has "{handle}": {entry}'
        is_here = record.source == "touba_store" and real_path(path.parent / (record.path or "")) == store
        if not (is_here and record.name == handle):
            return f"A run will not read this value: `{name}` looks elsewhere. Change its entry to {entry}"
        if record.status == "revoked":
            return f"A run will refuse it: `{name}` has it as `revoked`. Remove that `status`."
        if record.expires_at and record.expires_at <= datetime.now(UTC):
            return f"A run will refuse it: its `expires_at` in `{name}` has passed. Change or remove that."
        return None

    def _read(self) -> tuple[dict[str, object], dict[str, str]]:
        """Returns the store's root object and its values."""
        if not os.path.exists(self.path):
            return {}, {}
        if not os.path.isfile(self.path):
            raise InputError(f"{self.path} is not a file.")
        try:
            store = parse_store(read_text(self.path))
        except InvalidStoreError as error:
            raise InputError(f"{self.path} {error}.") from None
        values = store.get("secrets")
        if not isinstance(values, dict) or not all(isinstance(one, str) for one in values.values()):
            raise InputError(f"{self.path} must have `secrets`, an object whose values are strings.")
        return store, values

    @contextmanager
    def _changing(self) -> Iterator[dict[str, str]]:
        """Yields the values and then writes them, under a lock, so that no other change is lost."""
        self._refuse_links()
        # A file that is no store must not get a lock file beside it.
        self._read()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if self._is_default:
            self._hide_from_git()
        try:
            with FileLock(f"{self.path}.lock", timeout=_LOCK_SECONDS, mode=0o600):
                store, values = self._read()
                yield values
                replace_private_file(self.path, store_text(values, store).encode())
        except Timeout:
            raise InputError(f"Another process has been changing {self.path} for too long.") from None

    def _refuse_links(self) -> None:
        """A link may have come with a checkout, and would send the values wherever its author chose."""
        is_outside = not real_path(self.path).is_relative_to(real_path(self.root))
        if os.path.islink(self.path) or (is_outside and self.path.is_relative_to(self.root)):
            raise InputError(
                f"{self.path} leads through a link to {real_path(self.path)}, so nothing was written. "
                "If the store belongs there, give that path with --store."
            )

    def _hide_from_git(self) -> None:
        """Makes Git ignore the store even in a project that `touba init` has not seen."""
        if not os.path.lexists(ignore := self.path.with_name(".gitignore")):
            ignore.write_bytes(b"*\n")
