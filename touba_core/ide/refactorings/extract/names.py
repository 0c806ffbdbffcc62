"""Names for what an extraction adds, which clash with nothing and which nothing would start to read."""

from __future__ import annotations

from collections.abc import Container
from itertools import count

from touba_core.ide.quick_fixes.site import EditSite, fresh_name
from touba_core.ide.quick_fixes.trial import Importer
from touba_core.ide.refactorings.passed_by_name import taken_by_name


def local_name(site: EditSite, stem: str, taken: Container[str] = ()) -> str:
    passed = taken_by_name(site.program, site.item)
    names = (fresh_name(site, stem if number == 1 else f"{stem}_{number}") for number in count(1))
    return next(name for name in names if name not in passed and name not in taken)


def declaration_name(importer: Importer, stem: str, taken: Container[str] = ()) -> str:
    names = (stem if number == 1 else f"{stem}{number}" for number in count(1))
    # `List` and `Optional` are keywords where a type is written.
    return next(
        name
        for name in names
        if importer.is_free(name) and name not in ("List", "Optional") and name not in taken
    )


def capitalized(name: str) -> str | None:
    """`MaxAmount` for `max_amount`. None if that is no name for a declaration, as for `_` or `_1`."""
    joined = "".join(word[:1].upper() + word[1:] for word in name.split("_"))
    return joined if joined[:1].isupper() else None
