"""Looks for the file of one module, and says why there is none."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from touba_core.base.codes import Error
from touba_core.base.diagnostic import listing
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.project.disk import Unreadable
from touba_core.project.files import Files
from touba_core.project.layout import Layout
from touba_core.semantics.header import Absence
from touba_core.semantics.outline import Outline
from touba_core.semantics.remedies import UnknownModule


class Search(NamedTuple):
    # What lies at the places where the module may be.
    hits: dict[Path, Outline | Unreadable]
    # The first of them that is this module.
    outline: Outline | None

    @property
    def is_plain(self) -> bool:
        """Whether it found nothing but the module, so that the order of loading cannot matter."""
        return len(self.hits) == (self.outline is not None)


def search_among(name: str, hits: dict[Path, Outline | Unreadable]) -> Search:
    # A file with no usable `module` line has an error of its own. Its importers need no second one.
    fitting = (hit for hit in hits.values() if isinstance(hit, Outline) and hit.module in (name, None))
    return Search(hits, next(fitting, None))


def absence(name: str, search: Search, layout: Layout, files: Files) -> Absence:
    message = f"There is no module `{name}`."
    for path, found in search.hits.items():
        shown = _shown(path, layout)
        if isinstance(found, Unreadable):
            return Absence(Error.SourceUnreadable, f"`{shown}` cannot be read: {found.reason}.")
        help = f"`{shown}` exists, but its `module` line says `{found.module}`."
        return Absence(Error.ImportModuleNotFound, message, help)
    paths = layout.candidates(name)
    places = [_shown(path, layout) for path in paths]
    help = f"It would be the file {listing(places, 'or')}." if places else "Save this buffer in a project."
    meant = _nearest_module(name, layout, files)
    remedy = UnknownModule(meant, paths[0] if paths else None)
    return Absence(Error.ImportModuleNotFound, message, did_you_mean(meant) or help, remedy)


def _shown(path: Path, layout: Layout) -> str:
    base = layout.project_root or layout.roots[-1].parent
    return (path.relative_to(base) if path.is_relative_to(base) else path).as_posix()


def _nearest_module(name: str, layout: Layout, files: Files) -> str | None:
    """Corrects the name part by part, so that only the folders on its way are listed."""
    *folders, last = name.split(".")
    for root in layout.roots:
        folder, parts = root, []
        for wanted, suffix in [*((part, "") for part in folders), (last, ".tb")]:
            names = [n.removesuffix(suffix) for n in files.disk[folder].names if n.endswith(suffix)]
            part = wanted if wanted in names else nearest(wanted, filter(str.isidentifier, names))
            if part is None:
                break
            parts.append(part)
            folder /= part
        else:
            if ".".join(parts) != name:
                return ".".join(parts)
    return None
