"""The editor's settings, of the section `touba`."""

from __future__ import annotations

import os

from touba_core.manifest.plain import members_at

SECTION = "touba"
_KEYS = ("model", "provider", "approvalHost")


class Settings:
    def __init__(self) -> None:
        self._initial: dict[str, str] = {}
        self._changed: dict[str, str] = {}
        self.is_trusted = True

    def initialize(self, options: object) -> None:
        given = members_at(options, SECTION) or members_at(options)
        self._initial = _known(given)
        # Only at the start, since a later change could come from the workspace's own settings.
        self.is_trusted = given.get("trusted") is not False

    def change(self, section: object) -> None:
        self._changed = _known(section)

    def deciders(self) -> dict[str, str]:
        """A `provider` or a `model`, from the first place that names either."""
        for place in (self._changed, self._initial, {"model": os.environ.get("TOUBA_MODEL", "")}):
            for key in ("provider", "model"):
                if place.get(key):
                    return {key: place[key]}
        return {}

    @property
    def approval_host(self) -> str | None:
        return self._changed.get("approvalHost") or self._initial.get("approvalHost")


def _known(section: object) -> dict[str, str]:
    given = members_at(section)
    return {key: value for key in _KEYS if isinstance(value := given.get(key), str) and value.isprintable()}
