"""The editor's settings, with the git ref that authority is compared with."""

from __future__ import annotations

from collections.abc import Callable

from touba_core.manifest.plain import members_at
from touba_lsp.running.settings import SECTION, Settings


class AuthoritySettings(Settings):
    def __init__(self, on_change: Callable[[], None]) -> None:
        super().__init__()
        self._on_change = on_change
        self._first_ref = self._ref = "HEAD"

    def initialize(self, options: object) -> None:
        super().initialize(options)
        self._first_ref = self._ref = _ref_in(members_at(options, SECTION) or options, self._ref)

    def change(self, section: object) -> None:
        super().change(section)
        self._ref = _ref_in(section, self._first_ref)
        self._on_change()

    @property
    def against(self) -> str:
        """Empty for no comparison. A repository's own configuration can make git run programs."""
        return self._ref if self.is_trusted else ""


def _ref_in(section: object, otherwise: str) -> str:
    given = members_at(section, "authority").get("against", members_at(section).get("authority.against"))
    return given.strip() if isinstance(given, str) else otherwise
