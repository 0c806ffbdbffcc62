"""Explains why an import finds no module: where its file would be, and what the author may have meant."""

from __future__ import annotations

from pathlib import Path

from touba_core.base.codes import Error
from touba_core.base.diagnostic import listing
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.project.disk import Files, Unreadable
from touba_core.project.layout import Layout, ModuleSearch
from touba_core.semantics.fix_hints import UnknownModule
from touba_core.semantics.header import MissingModule
from touba_core.semantics.outline import Outline


def missing_module(
    name: str, importer: Outline, search: ModuleSearch, layout: Layout, files: Files
) -> MissingModule:
    """The diagnostic for an import of a module that the search did not find."""
    message = f"There is no module `{name}`."
    for path, found in search.hits.items():
        shown = layout.shown(path, importer)
        if isinstance(found, Unreadable):
            return MissingModule(Error.SourceUnreadable, f"`{shown}` cannot be read: {found.reason}.")
        help = f"`{shown}` exists, but its `module` line says `{found.module}`."
        return MissingModule(Error.ImportModuleNotFound, message, help)
    if beside := _beside_importer(name, importer, layout, files):
        return MissingModule(Error.ImportModuleNotFound, message, *beside)
    paths = layout.candidates(name)
    places = [layout.shown(path, importer) for path in paths]
    help = f"It would be the file {listing(places, 'or')}." if places else "Save this buffer in a project."
    meant = _nearest_module(name, layout, files)
    # The `src` around a whole project is a source root too, but no place for the project's new files.
    own = (path for path in paths if path.is_relative_to(layout.project_root or path))
    remedy = UnknownModule(meant, next(own, None))
    return MissingModule(Error.ImportModuleNotFound, message, did_you_mean(meant) or help, remedy)


def _beside_importer(
    name: str, importer: Outline, layout: Layout, files: Files
) -> tuple[str, UnknownModule] | None:
    """The help and remedy for a file that would be found from the importer's folder, or one above it."""
    folders = importer.path.parents
    root = next((folder for folder in folders if folder in layout.roots), None)
    if root is None:
        return None
    relative = name.replace(".", "/") + ".tb"
    below = folders[: folders.index(root)]
    folder = next((one for one in below if files.disk[one / relative].is_file), None)
    if folder is None or (path := folder / relative) == importer.path:
        return None
    full_name = next(iter(layout.names_of(path)), None)
    if full_name and files.disk[path].module_name == full_name:
        return f"Did you mean `{full_name}`?", UnknownModule(full_name, None)
    shown_root, expected, found, own_src = (
        layout.shown(one, importer)
        for one in (root, root / relative, path, (layout.project_root or folder) / "src")
    )
    why = ", the nearest folder named `src`" if root.name == "src" else ""
    help = f"Modules are looked up under `{shown_root}`{why}, so it would be `{expected}`, not `{found}`."
    # A root that has to be written in full is not the project's own.
    is_foreign = root.name == "src" and Path(shown_root).is_absolute()
    advice = f"Move the sources into `{own_src}`" if is_foreign else "Move the file there"
    if full_name:
        advice += f", or name it `{full_name}`, here and in its `module` line"
    # A fix that created the module would leave two files of that name.
    return f"{help} {advice}.", UnknownModule(None, None)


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
