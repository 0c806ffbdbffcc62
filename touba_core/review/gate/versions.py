"""One version of a project, and what differs between two: changed files, renames, and pairs of manifests."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from touba_core.air import model as air
from touba_core.air.traversal import reachable
from touba_core.authority.renames import Declared, Side, match_declarations
from touba_core.authority.shapes import shape_of
from touba_core.base.paths import portable_path
from touba_core.base.printable import is_plain
from touba_core.base.refs import REF_PATTERN
from touba_core.compiler.linker import LoweringCache, compile_program
from touba_core.compiler.lower_declarations import ModuleLowering
from touba_core.manifest import json_values
from touba_core.manifest.file_kinds import MANIFEST_FILE, JsonKind, json_kind
from touba_core.manifest.model import Manifest
from touba_core.project.disk import is_json
from touba_core.project.host_files import find_host_file, path_from
from touba_core.project.layout import PROJECT_FILE
from touba_core.project.program import Program
from touba_core.review.baseline import Baseline, parsed_manifest, with_lf
from touba_core.review.entries import ProjectEntries
from touba_core.review.places import PlaceFinder, SourcePlace

_KEPT_PROGRAMS = 4
_PLANNED_KINDS: dict[str, JsonKind] = {
    "manifest": "manifest",
    "trigger_manifest": "manifest",
    "secrets_profile": "secrets",
    "resource_bindings": "resources",
}


class Compiled(NamedTuple):
    program: Program
    document: air.Document


class Version:
    """A project's sources and host files, on one side of a comparison."""

    def __init__(self, project: ProjectEntries, tracked: Iterable[Path], loose: Iterable[Path]) -> None:
        self.project, self.snapshot, self.root = project, project.snapshot, project.root
        self._tracked, self._loose = tracked, loose
        self._manifests: dict[Path, Manifest | str] = {}
        self._lowerings = LoweringCache()
        self.compiled = lru_cache(_KEPT_PROGRAMS)(self._compiled)

    def exists(self, path: Path) -> bool:
        return self.snapshot.files.exists(path)

    def text(self, path: Path | None) -> str | None:
        text = path and self.snapshot.files.text(path)
        return text if isinstance(text, str) else None

    def json(self, path: Path | None) -> object:
        return json_values.parse_or_none(self.text(path))

    def manifest(self, path: Path) -> Manifest | str:
        """A manifest, or the reason why it cannot be used."""
        if path not in self._manifests:
            self._manifests[path] = parsed_manifest(self.snapshot.files.text(path))
        return self._manifests[path]

    @cached_property
    def host_files(self) -> dict[Path, JsonKind]:
        """The project's JSON files that Touba reads, by their names, their contents or a run plan's word."""
        found: dict[Path, JsonKind] = {}
        own = filter(self._may_be_host_file, self._tracked)
        for path in sorted([*own, *filter(self._names_a_declaration, self._loose)]):
            text = self.text(path) or ""
            # An escape in a key must not hide what a file is.
            plain = json.dumps(self.json(path)) if "\\u" in text else text
            if kind := json_kind(path.name, text) or json_kind(path.name, plain):
                found[path] = kind
        found |= dict.fromkeys(self.project.plans, "run_plan")
        for plan in [path for path, kind in found.items() if kind == "run_plan"]:
            for key, kind in _PLANNED_KINDS.items():
                found |= dict.fromkeys(filter(self.exists, self.planned(plan, key)), kind)
        return found

    def _names_a_declaration(self, path: Path) -> bool:
        refs = REF_PATTERN.finditer(json.dumps(self.json(path)))
        return any(ref[0] in self.project.declarations for ref in refs)

    def _may_be_host_file(self, path: Path) -> bool:
        if not (is_json(path) and path.is_relative_to(self.root) and self.exists(path)):
            return False
        parts = path.relative_to(self.root).parts
        # The state folder holds the values of secrets.
        if parts[:2] == (".touba", "state") or "node_modules" in parts:
            return False
        inner = (self.root.joinpath(*parts[:depth]) for depth in range(1, len(parts)))
        return not any(self.exists(folder / PROJECT_FILE) for folder in inner)

    def planned(self, plan: Path, key: str) -> list[Path]:
        """The files that a key of a run plan names."""
        value = json_values.value_at(self.json(plan), key)
        names = (
            json_values.string_at(one, "path") or one
            for one in (value if isinstance(value, list) else [value])
        )
        return [
            path_from(plan.parent, name)
            for name in names
            if isinstance(name, str) and name and is_plain(name)
        ]

    def manifest_of(self, plan: Path) -> Path | None:
        usual = find_host_file(self.root, MANIFEST_FILE, self.exists, plan.parent.name)
        return next(iter(self.planned(plan, "manifest")), usual)

    @cached_property
    def files(self) -> set[Path]:
        """Its own sources, and those that it can import."""
        return {
            *self.project.sources,
            *(path for paths in self.project.declarations.values() for path in paths),
        }

    def modules_in(self, paths: Iterable[Path]) -> set[str]:
        """The names under which these files may be imported."""
        outlines = filter(None, map(self.snapshot.outline, paths))
        names = self.project.layout.names_of
        return {name for one in outlines for name in (one.module or one.path.stem, *names(one.path))}

    def importers_of(self, modules: Iterable[str]) -> set[str]:
        """These modules, and all that import one of them, directly or not."""
        return set(reachable(modules, lambda name: self._importers.get(name, ())))

    @cached_property
    def unlisted_modules(self) -> set[str]:
        """The imported modules that no search found, such as those behind a linked folder."""
        return self._importers.keys() - self.modules_in(self.files)

    @cached_property
    def _importers(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for outline in filter(None, map(self.snapshot.outline, self.files)):
            for name in outline.imported_modules:
                found.setdefault(name, []).append(outline.module or outline.path.stem)
        return found

    def _compiled(self, source: Path) -> Compiled:
        program = self.snapshot.program(source)
        compiled = Compiled(program, compile_program(program, self._lowerings))
        self.project.release(source)
        return compiled

    def first_error(self, source: Path) -> str:
        """Says why a source does not compile."""
        if self.snapshot.outline(source) is None:
            return str(self.snapshot.files.source(source))
        program = self.snapshot.program(source)
        if not program.errors:
            return str(program.unreadable[0])
        (where, start, _), message = program.errors[0].span, program.errors[0].message
        return f"{where.name}:{self.snapshot.source(where).line_at(start)[0] + 1}: {message}"

    def declared_in(self, paths: Iterable[Path]) -> dict[str, Declared]:
        """The declarations of those of these files that compile."""
        found: dict[str, Declared] = {}
        for path in sorted(self.files.intersection(paths)):
            outline, runner = self.snapshot.outline(path), self.project.runner_of(path)
            if outline and outline.module and runner:
                module = self.snapshot.program(runner).modules[outline.module]
                for definition, graph, *_ in ModuleLowering(module, Path(path.anchor)).declarations():
                    found[definition.id] = Declared(definition, shape_of(definition, graph))
                self.project.release(runner)
        return found

    def place(self, ref: str) -> SourcePlace | None:
        homes = self.project.declarations.get(ref)
        return PlaceFinder(self.snapshot.program(homes[0])).place(ref) if homes else None


class ManifestPair(NamedTuple):
    """Two manifests that have the same path, or that the same kind of run uses."""

    old_path: Path | None
    new_path: Path | None
    # Whether runs of both versions use them, so that the entries are compared under them.
    is_used: bool


class Manifests(NamedTuple):
    """The contents of a pair. One that cannot be used is None."""

    old: Manifest | None
    # The old one with the new version's refs.
    old_renamed: Manifest | None
    new: Manifest | None


def with_refs_renamed(value: object, renames: Mapping[str, str]) -> object:
    """Copies JSON, replacing each key and each string that is one of the renamed refs."""
    if isinstance(value, str):
        return renames.get(value, value)
    if isinstance(value, list):
        return [with_refs_renamed(one, renames) for one in value]
    if isinstance(value, dict):
        return {renames.get(key, key): with_refs_renamed(one, renames) for key, one in value.items()}
    return value


def _without_keys(value: object, keys: Collection[str]) -> object:
    if not (keys and isinstance(value, dict)):
        return value
    return {key: _without_keys(one, keys) for key, one in value.items() if key not in keys}


class Versions:
    """A project at the baseline and now."""

    def __init__(
        self,
        baseline: Baseline,
        old: ProjectEntries,
        new: ProjectEntries,
        tracked_now: Collection[Path],
        loose: Collection[Path],
        manifest: Path | None,
    ) -> None:
        """`manifest` stands in for the one that a run uses by default.

        `loose` has JSON files outside every project. Those that name its declarations count as its own.
        """
        self.baseline, self.root, revision = baseline, new.root, baseline.revision
        tracked_then = [path for path in (*revision.blobs, *revision.links) if path.is_relative_to(self.root)]
        self.old, self.new = Version(old, tracked_then, loose), Version(new, tracked_now, loose)
        self.tracked = {*tracked_then, *tracked_now}
        self._given_manifest = manifest
        self._contents: dict[ManifestPair, Manifests] = {}

    def differs(self, path: Path) -> bool:
        return self.baseline.tracks(path) and self.baseline.differs(path, self.new.snapshot)

    @cached_property
    def changed_sources(self) -> set[Path]:
        """The sources that differ, also those elsewhere in the repository, which may be imported."""
        paths = {*self.baseline.revision.sources, *(path for path in self.tracked if path.suffix == ".tb")}
        changed = set(filter(self.differs, {*paths, *self.old.project.sources, *self.new.project.sources}))
        # A source is known by its real path, which for a link is another.
        return changed | {
            side.snapshot.files.disk[path].real for path in changed for side in (self.old, self.new)
        }

    @cached_property
    def untracked_sources(self) -> set[Path]:
        return {path for path in self.new.project.sources if not self.baseline.tracks(path)}

    @cached_property
    def changed_host_files(self) -> dict[Path, JsonKind]:
        kinds = self.new.host_files | self.old.host_files
        return {path: kind for path, kind in kinds.items() if self.differs(path)}

    @cached_property
    def declared(self) -> tuple[dict[str, Declared], dict[str, Declared]]:
        """The declarations of the changed files, then and now."""
        if not self.changed_sources:
            return {}, {}
        return self.old.declared_in(self.changed_sources), self.new.declared_in(self.changed_sources)

    @cached_property
    def renames(self) -> dict[str, str]:
        """The new ref of each declaration that has been renamed or moved."""
        if not all(self.declared):
            return {}
        pairs = [pair for pair in self.manifest_pairs if pair.is_used and self.is_tracked(pair)]

        def side(version: Version, declared: dict[str, Declared], paths: list[Path | None]) -> Side:
            project, manifests = version.project, [_usable(version, path) for path in paths]
            return Side(declared, project.declarations, manifests, list(project.declared.values()))

        return match_declarations(
            side(self.old, self.declared[0], [pair.old_path for pair in pairs]),
            side(self.new, self.declared[1], [pair.new_path for pair in pairs]),
        )

    @cached_property
    def old_refs(self) -> dict[str, str]:
        return {new: old for old, new in self.renames.items()}

    @cached_property
    def added(self) -> set[str]:
        """The declarations that match none of the old version."""
        return self.declared[1].keys() - self.old.project.declarations.keys() - self.old_refs.keys()

    def followed(self, old_path: Path | None, new_path: Path | None) -> object:
        """The JSON of an old file, with those renames that the new file follows."""
        text = json.dumps(self.new.json(new_path))
        renames = {old: new for old, new in self.renames.items() if json.dumps(new) in text}
        # A key that named nothing must not pass for that of the declaration which has now taken its name.
        return with_refs_renamed(_without_keys(self.old.json(old_path), set(renames.values())), renames)

    @cached_property
    def manifest_pairs(self) -> list[ManifestPair]:
        """The manifests to compare, beginning with those that a run uses by default."""
        old, new, given = self.old, self.new, self._given_manifest
        roles = [
            (given if given and old.exists(given) else old.project.manifest, given or new.project.manifest)
        ]
        plans = (path for path, kind in new.host_files.items() if kind == "run_plan" and old.exists(path))
        roles += ((old.manifest_of(plan), new.manifest_of(plan)) for plan in plans)
        pairs = [self._pair(*paths, is_used=True) for paths in roles]
        paired = {path for pair in pairs for path in pair[:2]}
        for path in (
            path for side in (new, old) for path, kind in side.host_files.items() if kind == "manifest"
        ):
            is_in_both = old.exists(path) and new.exists(path)
            if is_in_both or path not in paired:
                pairs.append(self._pair(path, path, is_used=is_in_both))
        return list(dict.fromkeys(pairs))

    def _pair(self, old: Path | None, new: Path | None, *, is_used: bool) -> ManifestPair:
        return ManifestPair(
            old if old and self.old.exists(old) else None,
            new if new and self.new.exists(new) else None,
            is_used,
        )

    def is_tracked(self, pair: ManifestPair) -> bool:
        return pair.old_path != pair.new_path or pair.new_path is None or self.baseline.tracks(pair.new_path)

    def contents(self, pair: ManifestPair) -> Manifests:
        if pair not in self._contents:
            self._contents[pair] = self._read(pair)
        return self._contents[pair]

    def _read(self, pair: ManifestPair) -> Manifests:
        old_path, new_path, _ = pair
        old, new = _usable(self.old, old_path), _usable(self.new, new_path)
        if not self.is_tracked(pair):
            # It counts as unchanged, whether or not it has been rebuilt since a rename.
            old, new = (
                new and _manifest(with_refs_renamed(self.new.json(new_path), renames))
                for renames in (self.old_refs, self.renames)
            )
            return Manifests(old, new, new)
        if new is None:
            renamed = old and _manifest(with_refs_renamed(self.old.json(old_path), self.renames))
            # A broken manifest is one change. It must not seem to have lost all its approvals too.
            return Manifests(old, renamed, renamed if new_path else None)
        written = self.followed(old_path, new_path)
        if old_path and new_path and old_path.parent != new_path.parent:
            _rebase_handlers(written, old_path.parent, new_path.parent)
        if new_path:
            self._follow_handlers(written, new, new_path.parent)
        return Manifests(old, old and _manifest(written), new)

    def _follow_handlers(self, old: object, new: Manifest, folder: Path) -> None:
        """Rewrites the arguments in an old manifest's JSON that name a handler's file which has moved."""
        for tool, binding in new.bindings.items():
            arguments, handler = (
                json_values.value_at(old, "bindings", tool, "handler", "args"),
                binding.handler,
            )
            base = self.root if handler.cwd is None else folder / handler.cwd
            if isinstance(arguments, list) and len(arguments) == len(handler.args):
                arguments[:] = (
                    now if was != now and self._has_moved(base, was, now) else was
                    for was, now in zip(arguments, handler.args, strict=True)
                )

    def _has_moved(self, folder: Path, *names: object) -> bool:
        """Whether a file has another path and the same text, apart from the refs that were renamed."""
        paths = [path_from(folder, name) for name in names if isinstance(name, str) and is_plain(name)]
        if len(paths) != 2 or self.new.exists(paths[0]) or self.old.exists(paths[1]):
            return False
        text = with_lf(self.old.text(paths[0]))
        renamed = text and REF_PATTERN.sub(lambda ref: self.renames.get(ref[0], ref[0]), text)
        return text is not None and renamed == with_lf(self.new.text(paths[1]))


def _usable(version: Version, path: Path | None) -> Manifest | None:
    found = path and version.manifest(path)
    return found if isinstance(found, Manifest) else None


def _manifest(written: object) -> Manifest | None:
    found = parsed_manifest(json.dumps(written))
    return found if isinstance(found, Manifest) else None


def _rebase_handlers(manifest: object, old_folder: Path, new_folder: Path) -> None:
    """Rewrites each handler's `cwd`, which is relative to the manifest, for a manifest in another folder."""
    for binding in json_values.members_at(manifest, "bindings").values():
        handler = json_values.members_at(binding, "handler")
        if isinstance(cwd := handler.get("cwd"), str) and not os.path.isabs(cwd):
            handler["cwd"] = portable_path(old_folder / cwd, new_folder)
