"""Rewrites the sources for a move: qualified names, the declarations' text, and then the imports."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from touba_core.base.refs import Ref
from touba_core.base.spans import FileSpan
from touba_core.ide.edits import Edit, add_imports, insertion
from touba_core.ide.navigation.references import ReferenceSearch, checked
from touba_core.ide.quick_fixes.site import comment_on, first_comment_above, last_comment_below
from touba_core.ide.refactorings.draft import Draft
from touba_core.ide.refactorings.move.destinations import imported_names
from touba_core.ide.refactorings.move.plan import Plan
from touba_core.ide.rename.preconditions import installed_package
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.permissions import caller_name_in
from touba_core.semantics.symbols import caller_ref
from touba_core.syntax import tree
from touba_core.syntax.source_file import SourceFile

Searches = Mapping[Ref, ReferenceSearch]


def qualifier_edits(plan: Plan, searches: Searches) -> Iterator[Edit]:
    """Changes the module in the qualified refs of JSON files and comments. Strings are values, and stay."""
    snapshot, old = plan.origin.snapshot, plan.origin.ref.module
    for search in searches.values():
        for (path, start, _), role in search.occurrences:
            if role not in ("json", "comment") or installed_package(snapshot, search.origin, path):
                continue
            text = snapshot.source(path).text
            # A rule's `when` has the name alone.
            for separator in ("/", "\\/", "."):
                if text.endswith(old + separator, 0, start):
                    end = start - len(separator)
                    yield Edit(FileSpan(path, end - len(old), end), plan.destination.module)


def caller_edits(plan: Plan, searches: Searches) -> Iterator[Edit]:
    """Rewrites each `callable_by` line whose agent or caller moves, unless an import brings its caller."""
    home = plan.origin.module.path
    code = {
        one.span
        for search in searches.values()
        for one in search.occurrences
        if one.role in ("declaration", "use", "caller")
    }
    for path in dict.fromkeys(sorted(span.path for span in code)):
        module = checked(plan.origin.snapshot, path).module
        for item in module.items():
            if not (isinstance(item.node, tree.Callable) and (agent := item.ref)):
                continue
            new_agent = plan.after(agent) if path == home else agent
            for line in item.node.every(tree.CallableBy):
                if (caller := caller_ref(line, module.scope.resolve)) is None:
                    continue
                new_caller = plan.after(caller) if item.span(line.caller.parts[-1]) in code else caller
                is_imported = len(line.caller.parts) == 1 and caller.module != agent.module
                if not is_imported and (new_agent, new_caller) != (agent, caller):
                    yield Edit(item.span(line.caller), caller_name_in(new_caller, new_agent.module))


def with_declarations_moved(
    draft: Draft, plan: Plan, searches: Searches, also_imported: Mapping[Path, Sequence[Ref]]
) -> Draft:
    """Puts the declarations in their new module, and makes every import right.

    `draft` has the qualified names changed already, since some lie in the text that moves.
    """
    home, goal = plan.origin.module.path, plan.destination.path
    removed: dict[Path, set[str]] = {home: set(plan.dropped_imports), goal: set()}
    wanted: dict[Path, list[Ref]] = {home: list(map(plan.after, plan.imported_back)), goal: list(plan.needs)}
    for ref, search in searches.items():
        for path in dict.fromkeys(span.path for span, role in search.occurrences if role == "use"):
            if path != home:
                removed.setdefault(path, set()).add(ref.name)
                wanted.setdefault(path, []).append(plan.after(ref))
    for path, refs in also_imported.items():
        wanted.setdefault(path, []).extend(refs)
    draft = draft.edited(_Transfer(draft.after, plan).edits(removed))
    edits: list[Edit] = []
    for path, refs in wanted.items():
        module = draft.after.program(path).entry
        missing = [ref for ref in dict.fromkeys(refs) if ref.name not in module.scope.names]
        edits += add_imports(draft.after, module, missing)
    return draft.edited(edits)


class _Transfer:
    """Takes declarations and imported names out of their files, and puts what moves into the new module."""

    def __init__(self, snapshot: Snapshot, plan: Plan) -> None:
        self._snapshot, self._plan = snapshot, plan
        self._home, self._goal = plan.origin.module.path, plan.destination.path
        # The import lines that go to the new module whole, because they have comments.
        self._carried: list[str] = []

    def edits(self, removed: Mapping[Path, Collection[str]]) -> Iterator[Edit]:
        source = self._snapshot.source(self._home)
        blocks = [
            _lines_of(source, offset, node)
            for offset, node in _items(source)
            if isinstance(node, tree.Declaration) and node.name.text in self._plan.names
        ]
        for path, names in removed.items():
            cut = {number for block in blocks for number in block} if path == self._home else set()
            yield from self._import_edits(path, names, cut)
            yield from _lines_removed(self._snapshot, path, cut)
        goal = self._snapshot.source(self._goal)
        if self._carried:
            offset, line = next(one for one in _items(goal) if isinstance(one[1], tree.ModuleLine))
            start, text = goal.line(goal.line_start(offset + line.end)[0])
            yield insertion(self._snapshot, self._goal, start + len(text), "\n\n" + "\n".join(self._carried))
        text = "\n\n".join(_text_of(source, block) for block in blocks)
        gap = "\n" if goal.text.endswith("\n") else "\n\n"
        yield insertion(self._snapshot, self._goal, len(goal.text), f"{gap}{text}\n")

    def _import_edits(self, path: Path, names: Collection[str], cut: set[int]) -> Iterator[Edit]:
        """Takes names out of a file's imports, and adds to `cut` the lines that are left with none."""
        file, module = self._snapshot.source(path), self._plan.destination.module
        outline = self._snapshot.outline(path)
        assert outline
        for offset, line in _items(file):
            if not isinstance(line, tree.Import) or not any(name.text in names for name in line.names):
                continue
            if kept := [name.text for name in line.names if name.text not in names]:
                span = FileSpan(path, offset + line.names[0].start, offset + line.names[-1].end)
                yield Edit(span, ", ".join(kept))
                continue
            lines = _lines_of(file, offset, line)
            number = file.line_start(offset + line.start)[0]
            comment = comment_on(file, number)
            has_comments = bool(comment) or len(lines) > 1
            can_join = any(
                (other.module.text, other.kind.text) == (module, line.kind.text)
                for other in outline.imports.values()
            )
            if path not in (self._home, self._goal) and (has_comments or not can_join):
                yield Edit(FileSpan(path, offset + line.module.start, offset + line.module.end), module)
            elif not has_comments:
                cut.add(number)
            elif path == self._home and self._is_new_to_goal(line):
                self._carried.append(_text_of(file, lines))
                cut.update(lines)
            elif comment:
                start, text = file.line(number)
                yield Edit(FileSpan(path, start, start + len(text)), comment)
            else:
                cut.add(number)

    def _is_new_to_goal(self, line: tree.Import) -> bool:
        outline = self._snapshot.outline(self._goal)
        assert outline
        known = {*outline.declarations, *(name for _, name in imported_names(outline))}
        return known.isdisjoint(name.text for name in line.names)


def _items(file: SourceFile) -> Iterator[tuple[int, tree.Item]]:
    return (
        (offset, chunk.item) for offset, chunk in zip(file.offsets, file.chunks, strict=False) if chunk.item
    )


def _lines_of(file: SourceFile, offset: int, node: tree.Item) -> range:
    """The numbers of an item's lines, with the comments above it and the indented ones that end it."""
    first, last = (file.line_start(offset + at)[0] for at in (node.start, node.end))
    last = number = last_comment_below(file, first, last)
    # A blank line does not part a block from a comment that is indented as a part of it.
    while (below := file.line(number + 1))[0] < len(file.text) and below[1][:1] in ("", " "):
        number += 1
        last = number if below[1].strip() else last
    top = first_comment_above(file, first)
    while top < first and file.line(top)[1].startswith(" ") and _is_below_an_item(file, top):
        top += 1
    return range(top, last + 1)


def _is_below_an_item(file: SourceFile, number: int) -> bool:
    """Whether only indented and blank lines lie between this line and the code above it."""
    while number and file.line(number - 1)[1][:1] in ("", " "):
        number -= 1
    return number > 0 and not file.line(number - 1)[1].startswith("#")


def _text_of(file: SourceFile, lines: range) -> str:
    return "\n".join(file.line(number)[1] for number in lines)


def _lines_removed(snapshot: Snapshot, path: Path, numbers: set[int]) -> Iterator[Edit]:
    """Removes lines, and the blank lines above them if more of those, or the file's end, come below."""
    file = snapshot.source(path)

    def is_blank(number: int) -> bool:
        return not file.line(number)[1].strip()

    gone = set(numbers)
    for number in sorted(numbers, reverse=True):
        below = number + 1
        while below in gone:
            below += 1
        above = number - 1
        while above > 0 and is_blank(above) and is_blank(below):
            gone.add(above)
            above -= 1
    for _, pairs in groupby(enumerate(sorted(gone)), key=lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        yield Edit(FileSpan(path, file.line(run[0])[0], file.line(run[-1] + 1)[0]), "")
