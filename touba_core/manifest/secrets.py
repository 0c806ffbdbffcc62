"""Compares a manifest's handles with a secrets profile. It never looks for a value."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from touba_core.base.codes import HostWarn
from touba_core.manifest.needs import Needs
from touba_core.manifest.plain import members_at, strings_at, value_at
from touba_core.manifest.problems import Problem


def instant(written: object) -> datetime | None:
    """One that names no zone is taken as UTC."""
    try:
        found = datetime.fromisoformat(written.upper()) if isinstance(written, str) else None
    except ValueError:
        return None
    return found and found.replace(tzinfo=found.tzinfo or UTC)


def unresolved_handles(
    manifest: object, needs: Needs, profile: object, profile_path: Path, now: datetime
) -> Iterator[Problem]:
    """`profile` is None if there is no such file. A handle that no tool asks for is never looked up."""
    records, profile_name = members_at(profile, "secrets"), profile_path.name
    for ref, tool in needs.tools.items():
        for path, handle in strings_at(manifest, "bindings", ref, "secrets"):
            if handle not in tool.secrets:
                continue
            expiry = instant(value_at(records, handle, "expires_at"))
            if profile is None:
                code, state = HostWarn.SecretNotResolved, f"needs a secrets profile, such as `{profile_name}`"
            elif handle not in records:
                code, state = HostWarn.SecretNotResolved, f"is not in `{profile_name}`"
            elif value_at(records, handle, "status") == "revoked":
                code, state = HostWarn.SecretHandleRevoked, f"is revoked in `{profile_name}`"
            elif expiry and expiry <= now:
                code, state = HostWarn.SecretHandleExpired, f"has expired in `{profile_name}`"
            else:
                continue
            yield Problem(code, path, f"`{handle}` {state}.", ref=ref, wanted=(profile_path, handle))
