"""A declaration that is rewritten in steps, and is parsed and checked again after each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from touba_core.base.codes import Error
from touba_core.base.refs import Ref
from touba_core.base.spans import Member, Span, Spanned
from touba_core.ide.edits import Edit
from touba_core.ide.quick_fixes.site import EditSite, block_of
from touba_core.ide.quick_fixes.trial import Importer, Trial
from touba_core.ide.refactorings.failures import failures
from touba_core.ide.refactorings.offers import has_errors
from touba_core.ide.refactorings.passed_by_name import UnsetParameters, taken_by_name, unset_parameters
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.project.module import Item
from touba_core.semantics.facts import Facts, Local, Meaning
from touba_core.semantics.symbols import Symbol
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk
from touba_core.syntax.lexer import comments

# A span of a draft's text, and the text that takes its place.
Replacement = tuple[Spanned, str]

# The `uses` and `memory` lines that these ask for are added once the body is final.
_MISSING_CLAUSES = (Error.CapabilityNotDeclaredInUses, Error.OwnerMemoryScopeMissing)


def replaced(text: str, replacements: Iterable[Replacement]) -> str:
    pieces, done = [], 0
    for at, new in sorted(replacements, key=lambda one: Span.of(one[0])):
        pieces += [text[done : at.start], new]
        done = at.end
    return "".join([*pieces, text[done:]])


@dataclass(frozen=True)
class DeclarationDraft:
    """One version of a declaration. It has no errors, and offsets count from its start."""

    site: EditSite
    chunk: Chunk
    node: tree.Declaration
    facts: Facts
    # What it may name although its module has not imported it yet.
    imported: tuple[Ref, ...] = ()
    # The workspace's folders, if the whole project is searched for callers. An offer reads only the module.
    folders: Sequence[Path] | None = None

    @staticmethod
    def of(site: EditSite, folders: Sequence[Path] | None = None) -> DeclarationDraft:
        item = site.item
        assert isinstance(item.node, tree.Declaration)
        assert item.facts
        if has_errors(item):
            raise RefactoringError(f"`{item.node.name.text}` has errors. Fix them first.")
        return DeclarationDraft(site, item.chunk, item.node, item.facts, folders=folders)

    def edited(self, replacements: Iterable[Replacement], named: Iterable[Ref] = ()) -> DeclarationDraft:
        """The next version, whose new text may name these declarations. Refuses one that has an error."""
        imported = list(self.imported)
        scope = self.site.program.entry.scope
        for ref in named:
            other = scope.resolve(ref.name).ref or next((r for r in imported if r.name == ref.name), None)
            if other is None:
                imported.append(ref)
            elif other != ref:
                raise RefactoringError(
                    f"The inlined code needs `{ref.name}` from `{ref.module}`, "
                    f"but in `{scope.module}` that name already means another declaration."
                )
        item = self.site.item
        whole = Edit(item.span(Span(0, len(item.chunk.text))), replaced(self.text, replacements))
        trial = Trial(self.site, [whole], imported)
        for found in trial.diagnostics:
            if isinstance(found.code, Error) and found.code not in _MISSING_CLAUSES:
                raise RefactoringError(f"The inlined code would have an error: {found.message}")
        assert isinstance(trial.chunk.item, tree.Declaration)
        assert trial.facts
        return replace(
            self, chunk=trial.chunk, node=trial.chunk.item, facts=trial.facts, imported=tuple(imported)
        )

    def imports(self) -> list[Ref]:
        """The imports that this version needs. Refuses one that the module cannot have."""
        named = [ref for ref in self.imported if ref in self.facts.meanings.values()]
        importer = Importer(self.site)
        for ref in (*named, *self._new_memories()):
            if not importer.make_visible(ref):
                raise RefactoringError(
                    f"The inlined code needs `{ref.name}` from `{ref.module}`, which "
                    f"`{self.site.program.entry.name}` cannot import: its package does not export it, "
                    "the name is taken, or the import would close a cycle."
                )
        return named

    def _new_memories(self) -> Iterator[Ref]:
        """The memories of the tools that it has come to call. Its new `memory` lines will name them."""
        assert self.site.item.facts
        for one in self.facts.sites:
            if one.role == "call" and one.target.kind == "tool" and one not in self.site.item.facts.sites:
                tool = self.site.program.declaration(one.target)
                yield from (
                    access.memory for access in (tool.symbol.accesses if tool and tool.symbol else ())
                )

    @cached_property
    def item(self) -> Item:
        """This version, as if it stood in its module."""
        return Item(self.site.item.path, self.site.item.offset, self.chunk, self.facts)

    @cached_property
    def unset(self) -> UnsetParameters:
        return unset_parameters(self.site, self.folders)

    def failures(self, root: tree.Node) -> set[str]:
        return failures(root, self.facts, self.site.environment, self.unset)

    def taken_by_name(self, after: int = 0) -> dict[str, str]:
        return taken_by_name(self.site.program, self.item, after)

    def edit(self) -> Edit:
        return self.site.replace(Span(0, len(self.site.item.chunk.text)), self.text)

    @property
    def text(self) -> str:
        return self.chunk.text

    @property
    def name(self) -> str:
        return self.node.name.text

    @property
    def symbol(self) -> Symbol:
        assert self.facts.symbol
        return self.facts.symbol

    @property
    def body(self) -> list[tree.Statement]:
        do = self.node.first(tree.Do) if isinstance(self.node, tree.Callable) else None
        return do.body if do else []

    @cached_property
    def nodes(self) -> list[tree.Node]:
        return list(tree.descendants(self.node))

    @cached_property
    def parents(self) -> dict[tree.Node, tree.Node]:
        return {child: node for node in self.nodes for child in node.children()}

    def ancestors(self, node: tree.Node) -> Iterator[tree.Node]:
        """The nodes around this one, innermost first."""
        while parent := self.parents.get(node):
            yield parent
            node = parent

    def following(self, statement: tree.Statement) -> list[tree.Statement]:
        """The rest of the statement's block."""
        block = block_of(self.parents[statement])
        return block[block.index(statement) + 1 :]

    @cached_property
    def locals(self) -> list[Local]:
        """Every local but the parameters."""
        found = self.facts.meanings.items()
        return [local for name, local in found if isinstance(local, Local) and local.name is name]

    @cached_property
    def words(self) -> set[str]:
        return {leaf.text for leaf in self.chunk.leaves}

    def meaning(self, node: tree.Node | None) -> Meaning | None:
        """What an expression stands for, if it is only a name."""
        inner = tree.without_parentheses(node) if isinstance(node, tree.Expression) else None
        return self.facts.meanings.get(inner.token) if isinstance(inner, tree.Name) else None

    def reads(self, meaning: Meaning) -> list[tree.Name]:
        names = (node for node in self.nodes if isinstance(node, tree.Name))
        return [name for name in names if self.facts.meanings.get(name.token) == meaning]

    def renaming(self, local: Local | Member, name: str) -> list[Replacement]:
        """Renames a local, or a parameter within the body."""
        declared = [local.name] if isinstance(local, Local) else []
        places: list[Spanned] = [*declared, *self.reads(local)]
        return [(at, name) for at in places]

    def source(self, at: Spanned) -> str:
        return self.text[at.start : at.end]

    def lines(self, at: Spanned) -> Span:
        """The whole lines that hold a span, with the last one's line break."""
        return Span(
            self.text.rfind("\n", 0, at.start) + 1, self.text.find("\n", at.end) + 1 or len(self.text)
        )

    def with_comments_above(self, lines: Span) -> Span:
        """These lines, and the comment lines directly above them that are no deeper."""
        start, depth = lines.start, len(self.indent(lines))
        while start:
            above = self.lines(Span(start - 1, start - 1))
            if not self.source(above).lstrip().startswith("#") or len(self.indent(above)) > depth:
                break
            start = above.start
        return Span(start, lines.end)

    def indent(self, at: Spanned) -> str:
        line = self.source(self.lines(Span(at.start, at.start)))
        return line[: len(line) - len(line.lstrip(" "))]

    def comments(self, within: Spanned) -> list[str]:
        found = (span for span in comments(self.chunk.leaves) if within.start <= span.start < within.end)
        return [self.source(span).rstrip() for span in found]

    def end_comment(self, node: tree.Node) -> str:
        """The comment at the end of a node's last line, after a space."""
        return "".join(f" {one}" for one in self.comments(Span(node.end, self.lines(node).end)))

    def comments_above(self, node: tree.Node, texts: Iterable[str]) -> Replacement:
        """Adds comment lines directly above the line on which a node starts."""
        start = self.lines(node).start
        return Span(start, start), "".join(f"{self.indent(node)}{text}\n" for text in texts)
