"""Organize imports: one sorted block under the `module` line, without repeats or unused names."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from touba_core.base.places import FileSpan
from touba_core.ide.edits import Action, Change, Edit, edited_text, replacement
from touba_core.ide.fixes.fix import joined
from touba_core.ide.fixes.site import Site, first_comment_above, lines_removed
from touba_core.ide.fixes.unused_imports import harmless
from touba_core.ide.insertions import after_line
from touba_core.project.module import Module
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.vocabulary import IMPORT_KINDS
from touba_core.syntax import tree

_RANK_OF_KIND = {word: rank for rank, word in enumerate(IMPORT_KINDS)}


@dataclass
class _Line:
    names: set[str] = field(default_factory=set)
    comments_above: list[str] = field(default_factory=list)
    comments_after: list[str] = field(default_factory=list)


def organize_imports(snapshot: Snapshot, path: Path) -> Action | None:
    """None if there is nothing to do, or if an import cannot be read and writing it anew would lose text."""
    program = snapshot.program(path)
    module = program.entry
    imports = module.scope.outline.imports
    sites = {line: Site(snapshot, program, module.item(ordinal)) for ordinal, line in imports.items()}
    if not sites or any(site.item.chunk.diagnostics for site in sites.values()):
        return None
    unused = harmless(
        next(iter(sites.values())), _unused_names(module), lambda names: _edits(sites, set(names))
    )
    edits = _edits(sites, set(unused))
    if edited_text(module.file, edits) == module.file.text:
        return None
    return Action("Organize imports", Change(edits), "source.organizeImports")


def _unused_names(module: Module) -> list[str]:
    """Unlike the hints, it looks at lines that are repeated or out of place too. A failed import stays."""
    used = {name for facts in module.declarations.values() for name in facts.lookups.names}
    names = (name.text for line in module.scope.outline.imports.values() for name in line.names)
    return [
        name
        for name in dict.fromkeys(names)
        if name not in used and not module.is_in_damage(name) and module.scope.resolve(name).certain
    ]


def _edits(sites: dict[tree.Import, Site], dropped: Collection[str]) -> list[Edit]:
    site = next(iter(sites.values()))
    module, runs = site.program.entry, _runs(sites)
    outline, text = module.scope.outline, "\n".join(_block(sites, dropped))
    module_at = next(iter(outline.module_lines), None)
    edits = []
    if text and module_at is not None and module_at + 1 != next(iter(outline.imports)):
        above = module.item(module_at)
        edits.append(after_line(site.snapshot, above, above.node.end, f"\n{text}"))
    elif text:
        first, last = runs.pop(0)
        (start, _), (last_start, last_line) = site.file.line(first), site.file.line(last)
        span = FileSpan(module.path, start, last_start + len(last_line))
        edits.append(replacement(site.snapshot, span, text))
    return joined([*edits, *(lines_removed(site, first, last) for first, last in runs)])


def _runs(sites: dict[tree.Import, Site]) -> list[tuple[int, int]]:
    """The first and last line of each stretch that holds only imports, their comments and blank lines."""
    runs: list[tuple[int, int]] = []
    for line, site in sites.items():
        last = site.line_number(line.start)
        first = first_comment_above(site, last)
        if runs and not any(site.file.line(number)[1].strip() for number in range(runs[-1][1] + 1, first)):
            first = runs.pop()[0]
        runs.append((first, last))
    return runs


def _block(sites: dict[tree.Import, Site], dropped: Collection[str]) -> Iterator[str]:
    merged: dict[tuple[str, int, str], _Line] = {}
    for line, site in sites.items():
        kind, number = line.kind.text, site.line_number(line.start)
        found = merged.setdefault(
            (line.module.text, _RANK_OF_KIND.get(kind, len(IMPORT_KINDS)), kind), _Line()
        )
        found.names.update(name.text for name in line.names if name.text not in dropped)
        found.comments_above += (
            site.file.line(n)[1] for n in range(first_comment_above(site, number), number)
        )
        found.comments_after += filter(str.strip, [site.item.chunk.text[line.end :].rstrip()])
    for (module, _, kind), found in sorted(merged.items(), key=lambda entry: entry[0]):
        # A comment above may be a heading for the lines that follow, so it outlives its import.
        yield from found.comments_above
        if found.names:
            names = ", ".join(sorted(found.names))
            yield f"import {kind} {names} from {module}" + "".join(found.comments_after)
