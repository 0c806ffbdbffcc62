"""Where the modules of a program are looked for: source roots, the project and its packages."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from touba_core.base import strict_json
from touba_core.base.printable import is_plain
from touba_core.project.disk import Disk, Unreadable, real_path
from touba_core.project.files import Files

PROJECT_FILE = "touba.project.json"
PACKAGE_FILE = "touba.package.json"

_NAME_PART = re.compile(r"[a-z_]\w*", re.ASCII)
_REF = re.compile(r"[a-z]+:(?P<module>[a-z_]\w*(?:\.[a-z_]\w*)*)/[A-Z]\w*", re.ASCII)


class ConfigError(Exception):
    """A project or package file that cannot be used. The message names the file and the cause."""


class Package(NamedTuple):
    name: str
    source_root: Path
    exports: frozenset[str]

    @property
    def exported_modules(self) -> list[str]:
        return sorted({found["module"] for ref in self.exports if (found := _REF.fullmatch(ref))})


@dataclass(frozen=True)
class Options:
    """What the command line adds to the lookup."""

    source_roots: tuple[Path, ...] = ()
    module_sources: tuple[Path, ...] = ()
    packages: tuple[Package, ...] = ()


@dataclass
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
        """Those by which an import would find this file."""
        below = (path.relative_to(root).with_suffix("") for root in self.roots if root in path.parents)
        return [".".join(one.parts) for one in below if all(map(_NAME_PART.fullmatch, one.parts))]


def nearest_src(folder: Path) -> Path | None:
    return next((parent for parent in (folder, *folder.parents) if parent.name == "src"), None)


def layout_for(folder: Path | None, options: Options, files: Files) -> Layout:
    """The layout of a program whose entry lies in `folder`, or nowhere."""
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
    if not files.exists(root / PROJECT_FILE):
        return
    try:
        entries = _package_entries(root / PROJECT_FILE, files)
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
        layout.preloaded += package.exported_modules


def _package_entries(path: Path, files: Files) -> list[dict[str, object]]:
    project = _read_json(path, files)
    entries = project.get("packages", []) if isinstance(project, dict) else None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise ConfigError(f"{path}: expected an object whose `packages` is an array of objects")
    return entries


def _registered_package(root: Path, entry: dict[str, object], files: Files) -> Package:
    name = entry.get("name")
    place = entry.get("path") or entry.get("root") or (name and f"packages/{name}")
    if not isinstance(place, str) or not is_plain(place):
        raise ConfigError(f"{root / PROJECT_FILE}: each of `packages` needs a `name` or a `path`")
    folder = real_path(root / place)
    manifest = _read_json(folder / PACKAGE_FILE, files)
    if not isinstance(manifest, dict):
        raise ConfigError(f"{folder / PACKAGE_FILE}: expected an object")
    return Package(str(name or folder.name), folder / "src", _refs_in(manifest.get("exports")))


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
