"""Reads the values of a secrets profile, and scans data so that none of them leaks."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from touba_core.base.printable import visible
from touba_core.manifest import json_values
from touba_core.manifest.secret_store import STORE_FILE, InvalidStoreError, parse_store
from touba_core.runtime.errors import Admission, AdmissionError, Authority, FailureCode, RunError
from touba_core.runtime.values import Value, refuse_if_huge

if TYPE_CHECKING:
    from touba_core.manifest.project_files import SecretRecord, SecretsProfile

_ASSIGNMENT = re.compile(r"""\s*(?:export\s+)?(?P<key>[^\s=#'"]+)\s*=(?P<value>.*)""")
_QUOTED = re.compile(r"""(?:"(?P<double>(?:[^"\\]|\\.)*+)"|'(?P<single>[^']*+)')(?:\s+#.*)?""")
_COMMENT = re.compile(r"\s#")
_ESCAPE = re.compile(r"\\(.)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}


def _dotenv(text: str, path: Path) -> dict[str, str]:
    """Reads a dotenv file by the language's rules. Of two lines for one key the last wins, as in a shell.

    No library has these rules. python-dotenv decodes more escapes, also in single quotes, and lets a value
    span lines, so it would give a handler another secret than the reference toolchain does.
    """
    values = {}
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        assignment = _ASSIGNMENT.fullmatch(line)
        if assignment is None:
            raise _invalid(path, f"has no `KEY=value` on line {number}")
        if "\0" in line:
            raise _invalid(path, f"has a NUL character on line {number}, which no variable can hold")
        values[assignment["key"]] = _dotenv_value(assignment["value"], path, number)
    return values


def _dotenv_value(written: str, path: Path, number: int) -> str:
    stripped = written.strip()
    if not stripped.startswith(("'", '"')):
        return _COMMENT.split(written, maxsplit=1)[0].strip()
    quoted = _QUOTED.fullmatch(stripped)
    if quoted is None:
        if _QUOTED.fullmatch(stripped.replace("#", " #")):
            advice = "Put a space before the comment"
        elif stripped.startswith("'") and stripped.count("'") > 1:
            advice = "A value in single quotes cannot hold one, even after a backslash: use double quotes"
        else:
            advice = 'Keep it on one line. In double quotes, a line break is `\\n` and a quote is `\\"`'
        problem = f"has a quote on line {number} that does not close at the end of the value"
        raise _invalid(path, f"{problem}. {advice}")
    if quoted["single"] is not None:
        return quoted["single"]
    return _ESCAPE.sub(lambda found: _ESCAPES.get(found[1], found[0]), quoted["double"])


REFUSALS = {
    "profile_missing": (Authority.SecretNotResolved, "is in no secrets profile of this run"),
    "revoked": (Authority.SecretHandleRevoked, "is revoked"),
    "expired": (Authority.SecretHandleExpired, "has expired"),
    "unresolved": (Authority.SecretNotResolved, "has no value where its profile looks for one"),
}
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")


class Secrets:
    """The secrets of one run."""

    def __init__(self, profile: SecretsProfile | None = None, folder: Path | None = None) -> None:
        """Reads the values, with paths relative to `folder`. With no folder, none is read or missed."""
        self._records = profile.secrets if profile else {}
        self._is_rehearsal = folder is None
        self._folder = folder or Path()
        self._has_profile = profile is not None
        found = {handle: _secret_value(one, folder) for handle, one in self._records.items() if folder}
        self._values = {handle: value for handle, value in found.items() if value}
        # One that holds another is redacted first.
        self._needles = sorted(set(self._values.values()), key=len, reverse=True)

    @classmethod
    def of(cls, values: Mapping[str, str]) -> Secrets:
        """Secrets to scan for, whose values are known already, by handle."""
        secrets = cls()
        secrets._needles = sorted(filter(None, set(values.values())), key=len, reverse=True)
        return secrets

    def refusal(self, handle: str) -> str | None:
        """Why a handle cannot be used, as a key of `REFUSALS`. None if it can."""
        record = self._records.get(handle)
        if record is None:
            return None if self._is_rehearsal and not self._has_profile else "profile_missing"
        if record.status == "revoked":
            return "revoked"
        if record.expires_at and record.expires_at <= datetime.now(UTC):
            return "expired"
        return None if self._is_rehearsal or handle in self._values else "unresolved"

    def refusal_text(self, handle: str) -> str:
        """Why a handle cannot be used, as a clause to follow its name."""
        reason = self.refusal(handle)
        assert reason
        if reason != "unresolved":
            return REFUSALS[reason][1]
        record = self._records[handle]
        # A value that was pasted in place of the name must not be repeated.
        name = f"`{record.name}`" if _VARIABLE.fullmatch(record.name) else "the `name` that the profile gives"
        if record.source == "env":
            return f"has no value: the environment has none under {name}"
        path = self._folder / (record.path or "")
        lack = f"has none under {name}" if os.path.exists(path) else "does not exist"
        return f"has no value: the file {visible(os.path.normpath(path))} {lack}"

    @property
    def values(self) -> list[str]:
        """The values of the whole profile, including those that are revoked or have expired."""
        return self._needles

    def command_to_set(self, handle: str) -> str | None:
        """The command that supplies a missing value, if the profile reads it from the project's own store."""
        record = self._records.get(handle)
        if not (record and record.source == "touba_store" and self.refusal(handle) == "unresolved"):
            return None
        path = Path(os.path.normpath(self._folder / (record.path or "")))
        is_settable = path.match(STORE_FILE) and _VARIABLE.fullmatch(record.name)
        return f"touba secret set {record.name}" if is_settable else None

    def environment(self, handles: list[str]) -> dict[str, str]:
        return {handle: self._values[handle] for handle in handles}

    def found_in(self, value: Value) -> bool:
        pending, seen = [value] if self._needles else [], set()
        while pending:
            part = pending.pop()
            if isinstance(part, str) and any(needle in part for needle in self._needles):
                return True
            if isinstance(part, list | dict) and id(part) not in seen:
                seen.add(id(part))
                pending += [*part, *part.values()] if isinstance(part, dict) else part
        return False

    def refuse_if_in(self, value: Value, code: FailureCode, what: str) -> None:
        """Refuses a value that is about to cross a boundary if it holds a secret. It never rewrites one."""
        refuse_if_huge(value)
        if self.found_in(value):
            raise RunError(code, f"A secret's value is in {what}.")

    def redacted(self, text: str) -> str:
        for needle in self._needles:
            text = text.replace(needle, "[redacted-secret]")
        return text


def _secret_value(record: SecretRecord, folder: Path) -> str | None:
    if record.source == "env":
        return os.environ.get(record.name)
    path = folder / (record.path or "")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError):
        raise _invalid(path, "cannot be read as UTF-8 text") from None
    return (_dotenv if record.source == "dotenv" else _store)(text, path).get(record.name)


def _invalid(path: Path, problem: str) -> AdmissionError:
    """The refusal of a file of secrets. `problem` may name a line, and must never quote it."""
    return AdmissionError(Admission.SecretsInvalid, "secrets", f"{path} {problem}.")


def _store(text: str, path: Path) -> Mapping[str, str]:
    try:
        store = parse_store(text)
    except InvalidStoreError as error:
        raise _invalid(path, str(error)) from None
    secrets = json_values.members_at(store, "secrets")
    return {name: value for name, value in secrets.items() if isinstance(value, str)}
