"""The editor's settings in the section `touba`. The debug adapter reads them too, so pygls stays out."""

from __future__ import annotations

from collections.abc import Callable

from touba_core.base.printable import is_plain
from touba_core.manifest.json_values import members_at

SECTION = "touba"
_AGAINST = "authority.against"
_VERIFIES = "verify.enabled"
_TRACEBACKS = "showTracebacks"
_KEYS = ("model", "provider", "approvalHost", _AGAINST)


class EditorSettings:
    def __init__(self) -> None:
        self._initial: dict[str, str] = {}
        self._changed: dict[str, str] = {}
        self.is_trusted = True
        # Whether projects are verified as they are edited.
        self.verifies = self._verifies_by_default = True
        # Whether a run shows the whole traceback even of code that may know a secret.
        self.shows_tracebacks = self._shows_tracebacks_by_default = False
        self.on_change: Callable[[], None] = lambda: None

    def initialize(self, options: object) -> None:
        given = members_at(options, SECTION) or members_at(options)
        self._initial = _known(given)
        # Only at the start, since a later change could come from the workspace's own settings.
        self.is_trusted = given.get("trusted") is not False
        self.verifies = self._verifies_by_default = _verifies(given, default=True)
        self.shows_tracebacks = self._shows_tracebacks_by_default = given.get(_TRACEBACKS) is True

    def change(self, section: object) -> None:
        self._changed = _known(section)
        self.verifies = _verifies(section, default=self._verifies_by_default)
        self.shows_tracebacks = (
            members_at(section).get(_TRACEBACKS, self._shows_tracebacks_by_default) is True
        )
        self.on_change()

    def deciders(self) -> dict[str, str]:
        """Returns a `provider` or a `model`, from the first place that names either."""
        for place in (self._changed, self._initial):
            for key in ("provider", "model"):
                if place.get(key):
                    return {key: place[key]}
        return {}

    @property
    def approval_host(self) -> str | None:
        return self._changed.get("approvalHost") or self._initial.get("approvalHost")

    @property
    def against(self) -> str:
        """The git ref that authority is compared with, or empty for none."""
        ref = (self._initial | self._changed).get(_AGAINST, "HEAD").strip()
        # A repository's own configuration can make git run programs.
        return ref if self.is_trusted else ""


def _verifies(section: object, *, default: bool) -> bool:
    given = members_at(section, "verify").get("enabled", members_at(section).get(_VERIFIES))
    return given if isinstance(given, bool) else default


def _known(section: object) -> dict[str, str]:
    nested = {f"authority.{key}": value for key, value in members_at(section, "authority").items()}
    given = {**members_at(section), **nested}
    return {key: value for key in _KEYS if isinstance(value := given.get(key), str) and is_plain(value)}
