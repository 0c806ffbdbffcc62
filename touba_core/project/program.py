"""An entry file with all that is loaded for it, checked, and its diagnostics at their places."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from touba_core.base.codes import Code, Error, Warn
from touba_core.base.diagnostic import Diagnostic
from touba_core.base.places import Anchor, FileSpan, InItem, Member, Mention, Ref, Span
from touba_core.base.remedies import Remedy
from touba_core.project.loading import Load
from touba_core.project.module import Item, Module
from touba_core.semantics.link import Linked
from touba_core.syntax import tree


class Related(NamedTuple):
    span: FileSpan
    message: str


class Report(NamedTuple):
    """A diagnostic whose places are spans of files as they are now."""

    span: FileSpan
    code: Code
    message: str
    help: str | None = None
    related: tuple[Related, ...] = ()
    remedy: Remedy | None = None

    @property
    def sentences(self) -> str:
        return f"{self.message} {self.help}" if self.help else self.message


def in_file_order(reports: Iterable[Report]) -> list[Report]:
    """Without repeats, since programs that share a module share its faults."""
    distinct = {(report.span, report.code, report.message): report for report in reports}
    return [distinct[key] for key in sorted(distinct)]


@dataclass(frozen=True, eq=False)
class Program:
    entry: Module
    modules: Mapping[str, Module]
    load: Load
    linked: Linked
    # Files that could not join the program because their module name was taken.
    duplicates: list[Module]

    def declaration(self, ref: Ref) -> Item | None:
        module = self.modules.get(ref.module)
        return module.declaration(ref.name) if module else None

    @cached_property
    def errors(self) -> list[Report]:
        """Every error, in whichever file. The program compiles if there is none."""
        found = [
            report
            for module in self.modules.values()
            if module.errors
            for report in self.placed(module, module.errors)
        ]
        return [*found, *self.link_errors]

    @property
    def link_errors(self) -> list[Report]:
        """Those that no module has by itself."""
        found = (report for report in self._link_reports if isinstance(report.code, Error))
        return [*found, *map(self._duplicate_module, self.duplicates)]

    def advice(self) -> list[Report]:
        """The warnings and hints of the entry file."""
        entry = self.entry
        own = [found for found in entry.diagnostics if not isinstance(found[1].code, Error)]
        found = list(self.placed(entry, [*own, *entry.unused_imports()]))
        found += (report for report in self._link_reports if not isinstance(report.code, Error))
        start = entry.name_span
        found += (
            Report(
                start,
                Warn.ProjectConfigInvalid,
                f"{problem}.",
                "Until it is mended, packages may be missing.",
            )
            for problem in self.load.layout.problems
        )
        return found

    def linked_warnings(self) -> Iterator[Report]:
        """The warnings on what the entry links from other modules."""
        for ref in sorted(self.linked.refs):
            if ref.module != self.entry.name and (item := self.declaration(ref)) and item.facts:
                warnings = [(item.offset, d) for d in item.facts.diagnostics if isinstance(d.code, Warn)]
                yield from self.placed(self.modules[ref.module], warnings)

    @cached_property
    def _link_reports(self) -> list[Report]:
        return list(self.placed(self.entry, [(0, diagnostic) for diagnostic in self.linked.diagnostics]))

    def _duplicate_module(self, later: Module) -> Report:
        first = Related(self.modules[later.name].name_span, "The other one is here.")
        message = f"Two files of this program declare the module `{later.name}`."
        return Report(later.name_span, Error.DuplicateProjectModule, message, related=(first,))

    def placed(self, module: Module, diagnostics: Iterable[tuple[int, Diagnostic]]) -> Iterator[Report]:
        def span(offset: int, place: Span | Anchor) -> FileSpan | None:
            if isinstance(place, Span):
                return FileSpan(module.path, offset + place.start, offset + place.end)
            return self.locate(place)

        for offset, diagnostic in diagnostics:
            related = tuple(Related(at, n.message) for n in diagnostic.notes if (at := span(offset, n.place)))
            primary = span(offset, diagnostic.place) or module.name_span
            yield Report(
                primary, diagnostic.code, diagnostic.message, diagnostic.help, related, diagnostic.remedy
            )

    def locate(self, anchor: Anchor) -> FileSpan | None:
        if isinstance(anchor, InItem):
            return self._by_path[anchor.path].item(anchor.ordinal).span(anchor.span)
        item = self.declaration(anchor if isinstance(anchor, Ref) else anchor.owner)
        return item and locate_in(item, anchor)

    @cached_property
    def _by_path(self) -> dict[Path, Module]:
        return {module.path: module for module in self.modules.values()}


def locate_in(item: Item, anchor: Ref | Member | Mention) -> FileSpan | None:
    if item.facts is None or not isinstance(item.node, tree.Declaration):
        return None
    if isinstance(anchor, Mention):
        site = item.facts.sites.get(anchor.site)
        return site and item.span(site)
    if isinstance(anchor, Member):
        names = [name for name in tree.member_names(item.node) if name.text == anchor.name]
        # Of two members with one name, the last holds.
        return item.span(names[-1]) if names else None
    return item.span(item.node.name)
