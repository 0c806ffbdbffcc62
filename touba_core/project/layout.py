"""Where a program's modules are looked up: source roots, the project and its packages."""

from __future__ import annotations

import os
import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from touba_core.base import strict_json
from touba_core.base.diagnostic import listing
from touba_core.base.light_dataclasses import light_dataclass
from touba_core.base.printable import is_plain
from touba_core.base.refs import MODULE_PATTERN, module_of
from touba_core.project.disk import Disk, Files, Unreadable, real_path
from touba_core.semantics.outline import Outline

PROJECT_FILE = "touba.project.json"
PACKAGE_FILE = "touba.package.json"
HOST_PREFIX = "pkg:"

_PACKAGE_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
_NAME_PART = re.compile(r"[a-z_]\w*", re.ASCII)
# Unlike `Ref.parse`, it accepts any word as the kind.
_REF = re.compile(rf"[a-z]+:{MODULE_PATTERN}/[A-Z]\w*", re.ASCII)


class ConfigError(Exception):
    """A project or package file that cannot be used. The message names the file and the cause."""


class Package(NamedTuple):
    name: str
    source_root: Path
    exports: frozenset[str]
    # The modules that `pkg:` can name: the id of each, and its path below the package's folder.
    hosts: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class LookupOptions:
    """The source roots, modules and packages that the command line adds to module lookup."""

    source_roots: tuple[Path, ...] = ()
    module_sources: tuple[Path, ...] = ()
    packages: tuple[Package, ...] = ()


@light_dataclass()
class Layout:
    roots: list[Path]
    project_root: Path | None = None
    packages: list[Package] = field(default_factory=list)
    # Modules that are part of the program even if nothing imports them.
    preloaded: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @cached_property
    def key(self) -> Hashable:
        return self.project_root, tuple(self.roots), tuple(self.packages), tuple(self.problems)

    def package_of(self, path: Path) -> Package | None:
        holders = (package for package in self.packages if path.is_relative_to(package.source_root))
        return max(holders, key=lambda package: len(package.source_root.parts), default=None)

    def candidates(self, module: str) -> list[Path]:
        return [root.joinpath(module.replace(".", "/") + ".tb") for root in self.roots]

    def names_of(self, path: Path) -> list[str]:
        """The module names by which an import would find this file."""
        below = (path.relative_to(root).with_suffix("") for root in self.roots if root in path.parents)
        return [".".join(one.parts) for one in below if all(map(_NAME_PART.fullmatch, one.parts))]

    def is_under_shared_src(self, source: Outline) -> bool:
        """Whether the `src` above a source may hold many projects, as `~/src` does.

        Without a project file, it is taken for one project's own only if the source lies where its `module`
        line says.
        """
        src = nearest_src(source.path.parent)
        if self.project_root or src is None:
            return False
        is_in_place = source.path.parent == src or source.module in self.names_of(source.path)
        return not is_in_place or is_home(src.parent)

    def shown(self, path: Path, reader: Outline) -> str:
        """Writes a path for the author of `reader`: from the project's root if that is known, or in full."""
        base, src = self.project_root, nearest_src(reader.path.parent)
        if base is None and src and not self.is_under_shared_src(reader):
            base = src.parent
        return (path.relative_to(base) if base and path.is_relative_to(base) else path).as_posix()


def is_home(folder: Path) -> bool:
    return folder == real_path(Path(os.path.expanduser("~")))


def nearest_src(folder: Path) -> Path | None:
    return next((parent for parent in (folder, *folder.parents) if parent.name == "src"), None)


def layout_for(folder: Path | None, options: LookupOptions, files: Files) -> Layout:
    """The layout of a program whose entry is in `folder`, or in no folder if that is None."""
    layout = Layout(list(options.source_roots), packages=list(options.packages))
    if folder is not None:
        layout.roots.append(nearest_src(folder) or folder)
        for parent in (folder, *folder.parents):
            if files.exists(parent / PROJECT_FILE) or files.exists(parent / PACKAGE_FILE):
                _add_project(layout, parent, files)
                break
    layout.roots = list(dict.fromkeys(layout.roots))
    return layout


def _add_project(layout: Layout, root: Path, files: Files) -> None:
    layout.project_root = root
    layout.roots.append(root / "src")
    try:
        is_project = files.exists(root / PROJECT_FILE)
        entries = _package_entries(root / PROJECT_FILE, files) if is_project else _dependencies(root, files)
    except ConfigError as error:
        layout.problems.append(str(error))
        return
    for entry in entries:
        try:
            package = _registered_package(root, entry, files)
        except ConfigError as error:
            layout.problems.append(str(error))
            continue
        layout.packages.append(package)
        layout.roots.append(package.source_root)
        layout.preloaded += sorted(set(map(module_of, package.exports)))


def _package_entries(path: Path, files: Files) -> list[dict[str, object]]:
    project = _read_json(path, files)
    entries = project.get("packages", []) if isinstance(project, dict) else None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise ConfigError(f"{path}: expected an object whose `packages` is an array of objects")
    return entries


def _dependencies(root: Path, files: Files) -> list[dict[str, object]]:
    """The dependencies of a package that has no project file, as entries of `packages`."""
    package = _read_json(path := root / PACKAGE_FILE, files)
    versions = package.get("dependencies", {}) if isinstance(package, dict) else None
    if not isinstance(versions, dict) or not all(map(_PACKAGE_NAME.fullmatch, versions)):
        raise ConfigError(f"{path}: expected an object whose `dependencies` map package names to versions")
    return [{"manifest": f"packages/{name}/{PACKAGE_FILE}"} for name in versions]


def _registered_package(root: Path, entry: dict[str, object], files: Files) -> Package:
    name = entry.get("name")
    place = entry.get("path") or entry.get("root") or (name and f"packages/{name}")
    stated = entry.get("manifest", f"{place}/{PACKAGE_FILE}" if isinstance(place, str) else None)
    if not isinstance(stated, str) or not stated or not is_plain(stated):
        raise ConfigError(
            f"{root / PROJECT_FILE}: each of `packages` needs a `manifest`, a `name` or a `path`"
        )
    folder = real_path((root / stated).parent)
    path = folder / Path(stated).name
    if "manifest" in entry and not files.exists(path):
        raise ConfigError(f"PackageNotInstalled: there is no {path}")
    manifest = _read_json(path, files)
    if not isinstance(manifest, dict):
        raise ConfigError(f"{path}: expected an object")
    if "manifest" in entry:
        name = manifest.get("name")
    exports, hosts = _refs_in(manifest.get("exports")), _hosts_in(manifest.get("hosts"))
    return Package(str(name or folder.name), folder / "src", exports, hosts)


def _hosts_in(hosts: object) -> tuple[tuple[str, str], ...]:
    found = []
    for host in hosts if isinstance(hosts, list) else ():
        match host:
            case {"id": str(name), "path": str(path)} if is_plain(path):
                found.append((name, path))
    return tuple(found)


def package_host(reference: str, folder: Path) -> Path:
    """Finds the module that `pkg:<package>/<id>` names, among the packages of the project around `folder`."""
    name, _, wanted = reference.removeprefix(HOST_PREFIX).rpartition("/")
    if not name or not wanted:
        raise ConfigError(f"expected `{HOST_PREFIX}<package name>/<id>`")
    layout = layout_for(real_path(folder), LookupOptions(), Files({}, Disk()))
    package = next((one for one in layout.packages if one.name == name), None)
    if package is None:
        raise ConfigError("; ".join([f"the project has no package `{name}`", *layout.problems]))
    if wanted not in (hosts := dict(package.hosts)):
        raise ConfigError(f"`{name}` has no host `{wanted}`. It has {listing(hosts) if hosts else 'none'}")
    root = package.source_root.parent
    if not (path := real_path(root / hosts[wanted])).is_relative_to(root):
        raise ConfigError(f"the `path` of the host `{wanted}` leads out of its package")
    return path


def read_package_interfaces(path: Path) -> tuple[Package, ...]:
    match _read_json(path, Files({}, Disk())):
        case list(entries):
            return tuple(_package_interface(entry, path) for entry in entries)
    raise ConfigError(f"{path}: expected an array of packages")


def _package_interface(entry: object, path: Path) -> Package:
    match entry:
        case {"name": str(name), "source_root": str(root), "exports": list(exports)} if is_plain(root):
            return Package(name, real_path(path.parent / root), _refs_in(exports))
    raise ConfigError(f"{path}: each package needs a `name`, a `source_root` and an array of `exports`")


def _refs_in(exports: object) -> frozenset[str]:
    """The refs in a list, or in objects and lists under it."""
    refs = set()
    pending = [exports]
    while pending:
        match pending.pop():
            case str(text) if _REF.fullmatch(text):
                refs.add(text)
            case list(values):
                pending += values
            case dict(members):
                pending += members.values()
    return frozenset(refs)


def _read_json(path: Path, files: Files) -> object:
    text = files.text(path)
    if isinstance(text, Unreadable):
        raise ConfigError(str(text))
    try:
        return strict_json.loads(text)
    except strict_json.RepeatedKeyError as error:
        line = text.count("\n", 0, error.repeats[0].start) + 1
        raise ConfigError(f"{path}: on line {line}, {error}") from error
    except ValueError as error:
        raise ConfigError(f"{path}: it is not valid JSON ({error})") from error
    except RecursionError as error:
        raise ConfigError(f"{path}: it nests too deeply") from error


class ModuleSearch(NamedTuple):
    # The files found at the module's candidate paths.
    hits: dict[Path, Outline | Unreadable]
    # The first of them that is this module.
    outline: Outline | None

    @property
    def is_unambiguous(self) -> bool:
        """Whether it found nothing but the module, so that the order of loading cannot matter."""
        return len(self.hits) == (self.outline is not None)


def search_among(name: str, hits: dict[Path, Outline | Unreadable]) -> ModuleSearch:
    # A file with no usable `module` line has an error of its own. Its importers need no second one.
    fitting = (hit for hit in hits.values() if isinstance(hit, Outline) and hit.module in (name, None))
    return ModuleSearch(hits, next(fitting, None))
