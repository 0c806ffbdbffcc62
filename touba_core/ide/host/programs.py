"""Works out which programs a JSON file belongs to. A manifest does not say."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from heapq import heappop, heappush
from pathlib import Path

from touba_core.base.places import REF_PATTERN, Ref
from touba_core.ide.host.files import HostFile, host_file, host_files
from touba_core.ide.host.refs import sources_of
from touba_core.manifest.kinds import MANIFEST_FILE
from touba_core.project.discovery import project_root
from touba_core.project.layout import PROJECT_FILE
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.outline import Outline, kind_of

_ENTRY_REF = re.compile(r'"entry_ref"\s*:\s*"([^"]*)"')


class Sources:
    """The sources around a JSON file, nearest first. It reads their outlines and checks nothing."""

    def __init__(self, snapshot: Snapshot, json_path: Path) -> None:
        home = snapshot.layout(json_path)
        self.own: list[Outline] = []
        self.by_module: dict[str, list[Outline]] = {}
        projects: dict[Path, Path | None] = {}
        for path in sources_of(snapshot, json_path):
            if not path.is_absolute() or not (outline := snapshot.outline(path)):
                continue
            if path.parent not in projects:
                projects[path.parent] = snapshot.layout(path).project_root
            # A package's modules can be imported. Those of another project inside this one cannot.
            if projects[path.parent] == home.project_root:
                self.own.append(outline)
            elif not home.package_of(path):
                continue
            self.by_module.setdefault(outline.module or "", []).append(outline)

    def declaring(self, ref: Ref) -> Outline | None:
        return next((found for found in self.by_module.get(ref.module, ()) if _declares(found, ref)), None)

    def home_of(self, ref: Ref) -> Outline | None:
        """The file that declares it, or else the one that should."""
        return self.declaring(ref) or next(iter(self.by_module.get(ref.module, ())), None)

    def roots(self) -> list[Outline]:
        """Those that no other source imports."""
        imported = {line.module.text for outline in self.own for line in outline.imports.values()}
        return [outline for outline in self.own if outline.module not in imported]

    def loaded_by(self, *entries: Outline) -> set[Outline]:
        loaded, pending = set(entries), list(entries)
        while pending:
            for line in pending.pop().imports.values():
                for found in self.by_module.get(line.module.text, ())[:1]:
                    if found not in loaded:
                        loaded.add(found)
                        pending.append(found)
        return loaded


def _declares(outline: Outline, ref: Ref) -> bool:
    declared = outline.declarations.get(ref.name)
    return declared is not None and kind_of(declared[1]) == ref.kind


def _tool_count(outlines: Iterable[Outline]) -> int:
    return sum(kind_of(node) == "tool" for outline in outlines for _, node in outline.declarations.values())


def _stated_entries(snapshot: Snapshot, file: HostFile, sources: Sources) -> list[Outline]:
    """Those that the file, its run plan or its project file names."""
    homes = (sources.home_of(ref) for text in _stated_refs(snapshot, file) if (ref := Ref.parse(text)))
    return list(dict.fromkeys(filter(None, homes)))


def all_entries(snapshot: Snapshot, file: HostFile, sources: Sources) -> list[Outline]:
    """The entry sources that a JSON file speaks of, the surest first. It works on half-typed JSON."""
    entries = _stated_entries(snapshot, file, sources)
    if entries and file.kind == "run_plan":
        return entries
    if src := covered_folder(snapshot, file):
        entries += (root for root in sources.roots() if root.path.is_relative_to(src))
    entries += _explaining(refs_in(file), entries, sources)
    return list(dict.fromkeys(entries or _fallback(snapshot, file, sources)))


def refs_in(file: HostFile) -> list[Ref]:
    written = dict.fromkeys(found.group() for found in REF_PATTERN.finditer(file.text))
    return [ref for text in written if (ref := Ref.parse(text))]


def covered_folder(snapshot: Snapshot, file: HostFile) -> Path | None:
    """The project file and the project's own manifest answer for every module under `src`."""
    root = project_root(snapshot, file.path)
    if root is None or not snapshot.files.exists(root / PROJECT_FILE):
        return None
    is_in_place = file.path.parent == root or file.path.parent.parent == root / ".touba/build"
    return root / "src" if is_in_place and file.path.name in (PROJECT_FILE, MANIFEST_FILE) else None


def plans_of(snapshot: Snapshot, file: HostFile) -> list[HostFile]:
    """The run plans that name this file."""
    keys = ("manifest", "secrets_profile", "resource_bindings")
    plans = (other for other in host_files(snapshot, file.path) if other.kind == "run_plan")
    return [plan for plan in plans if any(named_path(snapshot, plan, key) == file.path for key in keys)]


def named_path(snapshot: Snapshot, plan: HostFile, key: str) -> Path | None:
    path = plan.path_at(key)
    return path and snapshot.files.disk[path].real


def project_file(snapshot: Snapshot, path: Path) -> HostFile | None:
    root = snapshot.layout(path).project_root
    found = root and snapshot.files.find(root / PROJECT_FILE)
    return host_file(snapshot, found) if found else None


def _stated_refs(snapshot: Snapshot, file: HostFile) -> Iterator[str]:
    if file.kind == "run_plan":
        yield from _ENTRY_REF.findall(file.text)
    elif file.kind == "project":
        listed = file.root and file.root.get("entrypoints")
        yield file.string_at("entry") or ""
        yield from (element.string or "" for element in (listed.elements if listed else ()))
    elif plans := plans_of(snapshot, file):
        yield from (ref for plan in plans for ref in _stated_refs(snapshot, plan))
    elif covered_folder(snapshot, file) and (project := project_file(snapshot, file.path)):
        yield from _stated_refs(snapshot, project)


def _explaining(refs: list[Ref], known: list[Outline], sources: Sources) -> list[Outline]:
    """The fewest further programs that load what the refs name."""
    homes = dict.fromkeys(filter(None, map(sources.home_of, refs)))
    left = set(homes) - sources.loaded_by(*known)
    roots = sources.roots() if left else []
    loads = [sources.loaded_by(root) for root in roots]
    # Of two programs that share a library, the one with no other tools fits a manifest better.
    ranking = sorted((-len(loaded & left), _tool_count(loaded), n) for n, loaded in enumerate(loads))
    chosen = []
    while ranking and left:
        # A choice can only lower what the others explain, so only the one at the top is counted again.
        counted, tools, n = heappop(ranking)
        if (explained := len(loads[n] & left)) and explained < -counted:
            heappush(ranking, (-explained, tools, n))
        elif explained:
            chosen.append(roots[n])
            left -= loads[n]
    # No root leads to the modules of an import cycle.
    return [*chosen, *(home for home in homes if home in left)]


def _fallback(snapshot: Snapshot, file: HostFile, sources: Sources) -> list[Outline]:
    """With no ref to go by: the project's programs, or else the only one around that has tools."""
    project, roots = project_file(snapshot, file.path), sources.roots()
    if project:
        return _stated_entries(snapshot, project, sources) or roots
    with_tools = [root for root in roots if _tool_count(sources.loaded_by(root))] or roots
    return with_tools if len(with_tools) == 1 else []
