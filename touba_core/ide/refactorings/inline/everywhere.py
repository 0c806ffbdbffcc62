"""Inlines a constant, function or skill throughout a project, and removes it if nothing else names it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path

from touba_core.base.refs import Ref
from touba_core.base.spans import FileSpan
from touba_core.ide.edits import Change, Edit
from touba_core.ide.navigation.occurrences import Target, items_with
from touba_core.ide.navigation.references import ReferenceSearch
from touba_core.ide.quick_fixes.site import (
    EditSite,
    comment_on,
    first_comment_above,
    item_at,
    last_comment_below,
    lines_removed,
)
from touba_core.ide.refactorings.finishing import finished
from touba_core.ide.refactorings.inline.calls import body_lines, without_call
from touba_core.ide.refactorings.inline.declaration_draft import DeclarationDraft
from touba_core.ide.refactorings.inline.substitution import substituted
from touba_core.ide.refactorings.refactoring import RefactoringError, Result, TooSlowError
from touba_core.ide.rename.preconditions import RenameError, check_nothing_is_hidden, installed_package, place
from touba_core.project.module import Item
from touba_core.project.snapshot import Snapshot
from touba_core.syntax import tree

# In a host file, these start the ref of an approval or a question. Such a ref follows the inlined code.
_NODE_PREFIXES = ("approval:", "interaction:", "graph:")
_ANSWER_SECTIONS = ("approvals", "questions")


def uses_in(item: Item, ref: Ref) -> list[tree.Name | tree.Call]:
    """The reads of a constant, or the calls of a function or a skill."""
    meanings = item.facts.meanings if item.facts else {}
    nodes = (node for node in tree.descendants(item.node) if isinstance(node, tree.Name | tree.Call))
    return [
        one for one in nodes if meanings.get(one.token if isinstance(one, tree.Name) else one.keyword) == ref
    ]


def without_uses(
    draft: DeclarationDraft, inlined: DeclarationDraft, comments: Sequence[str] = (), *, is_tidy: bool = True
) -> DeclarationDraft:
    """The draft with every use inlined. The comments go above the first."""
    ref = inlined.symbol.ref
    if isinstance(inlined.node, tree.Constant):
        reads = draft.reads(ref)
        return substituted(draft, reads, inlined, inlined.node, [draft.comments_above(reads[0], comments)])
    while isinstance(call := next(iter(uses_in(draft.item, ref)), None), tree.Call):
        draft, comments = without_call(draft, call, inlined, comments, is_tidy=is_tidy), ()
    return draft


def check_asked_once(mentions: Iterable[EditSite], inlined: DeclarationDraft) -> None:
    """Refuses to copy an `ask` that several callers in these items share."""
    if not any(isinstance(node, tree.Interaction) and node.keyword.text == "ask" for node in inlined.nodes):
        return
    callers = [
        name
        for user in mentions
        for name, meaning in (user.item.facts.meanings.items() if user.item.facts else ())
        if meaning == inlined.symbol.ref
        and (node := user.nodes_around(name)[-1]) is not user.item.node
        and _runs_it(user, node)
    ]
    if len(callers) > 1:
        raise RefactoringError(
            f"`{inlined.name}` has an `ask` and is called from several places. "
            "A run asks that question only once, and would ask each copy of it."
        )


@contextmanager
def at_place(snapshot: Snapshot, span: FileSpan) -> Iterator[None]:
    """Adds a use's place to a refusal, since the cursor may be far from it."""
    try:
        yield
    except RefactoringError as error:
        raise RefactoringError(f"At {place(snapshot, span)}: {error}") from error


def completed(
    drafts: Sequence[DeclarationDraft],
    through: Ref | None,
    folders: Sequence[Path],
    removal: Sequence[Edit] = (),
) -> Change:
    """The change that writes these drafts, with the clauses, imports and host files that follow from them."""
    imports: dict[Path, list[Ref]] = {}
    for draft in drafts:
        imports.setdefault(draft.site.item.path, []).extend(draft.imports())
    change = Change([*(draft.edit() for draft in drafts), *removal])
    snapshot, callers = drafts[0].site.snapshot, {draft.item.ref for draft in drafts if draft.item.ref}
    return finished(snapshot, change, folders, imports=imports, through=through, inlined_in=callers)


class ProjectUses:
    """The places in a project that name a constant, a function or a skill."""

    def __init__(self, inlined: DeclarationDraft, origin: Path, folders: Sequence[Path]) -> None:
        self._inlined = inlined
        self._folders = folders
        self._snapshot, item = inlined.site.snapshot, inlined.site.item
        self._search = ReferenceSearch(
            self._snapshot, origin, Target(inlined.symbol.ref, item.path, item), folders
        )

    @cached_property
    def _in_sources(self) -> list[tuple[FileSpan, EditSite, tree.Node]]:
        """Each use in code, with its item and the innermost node around it."""
        found = []
        for span, role in self._search.occurrences:
            if role == "use":
                program = self._snapshot.program(span.path)
                site = EditSite(self._snapshot, program, item_at(program, span.start))
                within = span._replace(start=span.start - site.item.offset, end=span.end - site.item.offset)
                found.append((span, site, site.nodes_around(within)[-1]))
        return found

    def mentions(self) -> Iterator[EditSite]:
        """The items that contain the name, in the modules where it can mean this declaration."""
        name = self._inlined.name
        for source in self._search.modules_with(name):
            if (
                self._search.seen_from(source)
                and source.module.scope.resolve(name).ref == self._inlined.symbol.ref
            ):
                program = self._snapshot.program(source.module.path)
                yield from (EditSite(self._snapshot, program, one) for one in items_with(program.entry, name))

    def has_any(self) -> bool:
        """Whether the project's own code has a use to inline. Other files are read only if need be."""
        ref, own = self._inlined.symbol.ref, self._inlined.site.program.entry
        others = (site.item for site in self.mentions() if not self._is_installed(site.item.path))
        return any(uses_in(item, ref) for item in chain(items_with(own, ref.name), others))

    def check_questions(self) -> None:
        check_asked_once(self.mentions(), self._inlined)

    def inlined(self) -> Result:
        try:
            check_nothing_is_hidden(self._search)
        except RenameError as error:
            raise RefactoringError(str(error).replace("the rename", "inlining")) from error
        self.check_questions()
        ref = self._inlined.symbol.ref
        reason = next(self._reasons_to_stay(), None)
        if reason is None:
            drafts = self._drafts(self._own_comments())
            try:
                return Result(
                    completed(drafts, ref, self._folders, [lines_removed(self._inlined.site, *self._lines)])
                )
            except TooSlowError:
                raise
            except RefactoringError as error:
                # If the obstacle is not the removal, it is met again below.
                reason = str(error)
        return Result(
            completed(self._drafts(()), ref, self._folders), notes=[f"`{ref.name}` is kept. {reason}"]
        )

    def _drafts(self, comments: Sequence[str]) -> list[DeclarationDraft]:
        users: dict[tuple[Path, int], tuple[FileSpan, EditSite]] = {}
        for span, site, node in self._in_sources:
            if isinstance(node, tree.Name | tree.Call) and not self._is_installed(span.path):
                users.setdefault((span.path, site.item.offset), (span, site))
        if not users:
            verb = "reads" if isinstance(self._inlined.node, tree.Constant) else "has a call statement for"
            raise RefactoringError(f"No code of this project {verb} `{self._inlined.name}`.")
        drafts = []
        for span, site in users.values():
            with at_place(self._snapshot, span):
                drafts.append(without_uses(DeclarationDraft.of(site, self._folders), self._inlined, comments))
                drafts[-1].imports()
            comments = ()
        return drafts

    def _is_installed(self, path: Path) -> bool:
        return installed_package(self._snapshot, self._search.origin, path) is not None

    def _reasons_to_stay(self) -> Iterator[str]:
        site = self._inlined.site
        for span, user, node in self._in_sources:
            is_inlined = isinstance(node, tree.Name | tree.Call)
            if self._is_installed(span.path) or (_runs_it(user, node) and not is_inlined):
                yield f"It is still named at {place(self._snapshot, span)}."
        for span, role in self._search.occurrences:
            if role == "json" and not self._names_a_node(span):
                yield f"It is still named at {place(self._snapshot, span)}."
        package = site.program.layout.package_of(site.item.path)
        if package and str(self._inlined.symbol.ref) in package.exports:
            yield "Its package exports it."

    def _names_a_node(self, span: FileSpan) -> bool:
        """Whether a ref in a host file stands for an approval or a question in the body."""
        file = next(file for file in self._search.host_files if file.path == span.path)
        for string in file.root.strings() if file.root else ():
            if string.start <= span.start < string.end:
                section = string.parent and string.parent.key and string.parent.key.string
                return (string.string or "").startswith(_NODE_PREFIXES) or section in _ANSWER_SECTIONS
        return False

    @cached_property
    def _lines(self) -> tuple[int, int]:
        """The first and last line of the declaration, with its comments."""
        site, node = self._inlined.site, self._inlined.node
        first = site.line_number(node.start)
        last = last_comment_below(site.file, first, site.line_number(node.end))
        return first_comment_above(site.file, first), last

    def _own_comments(self) -> list[str]:
        """The declaration's comments that are not in its body, and so would go with it."""
        site, (first, last) = self._inlined.site, self._lines
        body = site.item.span(body_lines(self._inlined)) if self._inlined.body else None
        numbers = (
            n for n in range(first, last + 1) if not (body and body.start <= site.file.line(n)[0] < body.end)
        )
        return [comment for number in numbers if (comment := comment_on(site.file, number))]


def _runs_it(site: EditSite, node: tree.Node) -> bool:
    """Whether a mention can lead to a call. An import cannot, nor a `uses` line outside an agent."""
    if isinstance(node, tree.Uses):
        return site.item.ref is not None and site.item.ref.kind == "agent"
    return not isinstance(node, tree.Import)
