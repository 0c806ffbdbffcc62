"""The rights that a manifest gives and nothing in the program needs."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.manifest.needs import Needs
from touba_core.manifest.problems import Problem


def surplus_rights(manifest: object, needs: Needs) -> Iterator[Problem]:
    yield from ()
