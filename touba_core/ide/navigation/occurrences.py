"""Where one source names a target."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection, Iterator

from touba_core.base.places import FileSpan, Member, Ref, Span
from touba_core.ide.navigation.target import Occurrence, Role, Target
from touba_core.ide.navigation.written_refs import refs_in_source
from touba_core.project.module import Item, Module
from touba_core.semantics.facts import Local, Meaning, ModuleName
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk
from touba_core.syntax.tokens import Token


def occurrences_in_module(module: Module, target: Target) -> list[Occurrence]:
    if target.is_confined and target.item:
        return _in_confining_item(target.item, target)
    name, meaning = target.name, target.meaning
    found: list[Occurrence] = []
    qualifier = None if isinstance(meaning, Member) else target.module
    for offset, chunk in zip(module.file.offsets, module.file.chunks, strict=False):
        if name not in chunk.text:
            continue
        if qualifier and qualifier in chunk.text:
            found += _in_prose(module, offset, chunk, meaning)
        if _may_name(module, chunk, meaning) and (item := module.item_at(offset)):
            found += _without_repeats(module, item, target)
    return sorted(found)


def items_with(module: Module, word: str) -> Iterator[Item]:
    for offset, chunk in zip(module.file.offsets, module.file.chunks, strict=False):
        if word in chunk.text and (item := module.item_at(offset)):
            yield item


def _may_name(module: Module, chunk: Chunk, meaning: Meaning) -> bool:
    """A common name such as `id` stands in most chunks, and few of them have looked at its owner."""
    facts = module.declarations.get(chunk)
    if not (facts and isinstance(meaning, Member)):
        return True
    return meaning.owner.name in chunk.text or meaning.owner in facts.lookups.symbols


def _in_confining_item(item: Item, target: Target) -> list[Occurrence]:
    found = occurrences_in_item(item, target)
    # In a second declaration of a name, every other use of that name means the first.
    return [one for one in found if one.role == "declaration"] if isinstance(target.meaning, Ref) else found


def _without_repeats(module: Module, item: Item, target: Target) -> list[Occurrence]:
    """A second declaration of a name has the ref of the first, but is another thing."""
    found, owner = occurrences_in_item(item, target), target.owner
    first = module.declaration(owner.name) if owner and item.symbol and item.symbol.ref == owner else None
    if first is None or first.offset == item.offset:
        return found
    return [one for one in found if one.role != "declaration" and isinstance(target.meaning, Ref)]


def occurrences_in_item(item: Item, target: Target) -> list[Occurrence]:
    wanted, found = target.meaning, []
    for name, meaning in item.facts.meanings.items() if item.facts else ():
        if isinstance(name, tree.DottedName) and isinstance(meaning, Ref):
            if meaning == wanted:
                found.append(Occurrence(item.span(name.parts[-1]), "caller"))
            elif ModuleName(meaning.module) == wanted:
                found.append(Occurrence(item.span(Span(name.start, name.parts[-2].end)), "caller"))
        elif meaning == wanted:
            found.append(Occurrence(item.span(name), _role(item.node, name, meaning)))
    if isinstance(wanted, Member) and wanted.owner.name in item.chunk.text:
        presumed = presumed_members(item, unexplained(item, wanted.name))
        found += (Occurrence(item.span(name), "use") for name, member in presumed if member == wanted)
    return sorted(found)


def _role(node: tree.Item, name: Token | tree.DottedName, meaning: Meaning) -> Role:
    if isinstance(meaning, Local):
        declares = name is meaning.name
    elif isinstance(node, tree.Declaration):
        declares = name is node.name or (isinstance(meaning, Member) and name in tree.member_names(node))
    else:
        declares = isinstance(node, tree.ModuleLine)
    return "declaration" if declares else "use"


def unexplained(item: Item, word: str) -> list[Token]:
    """The tokens with this text to which the checker gave no meaning."""
    meanings = item.facts.meanings if item.facts else {}
    return [leaf for leaf in item.chunk.leaves if leaf.text == word and leaf not in meanings]


def presumed_members(item: Item, names: Collection[Token]) -> Iterator[tuple[Token, Member]]:
    """After an error the checker may skip a `case` or a `with` line, though it is plain what that names."""
    if not (names and item.facts):
        return
    for qualifier, name in qualified_members(item.node):
        owner = item.facts.meanings.get(qualifier)
        if name in names and isinstance(owner, Ref) and owner.kind != "constant":
            yield name, Member(owner, name.text)


def qualified_members(root: tree.Item) -> Iterator[tuple[Token, Token]]:
    """Each name that can only be a member or a parameter, after the name of its owner."""
    for node in tree.descendants(root):
        match node:
            case tree.Case():
                yield node.enum, node.member
            case tree.FieldAccess(base=tree.Name(token=enum)):
                yield enum, node.name
            case tree.Call(keyword=callee) | tree.Parallel(target=callee):
                yield from ((callee, line.name) for line in node.every(tree.With))
            case tree.Trigger() if runs := node.first(tree.Runs):
                yield from ((runs.target, line.name) for line in node.every(tree.With))


def _in_prose(module: Module, offset: int, chunk: Chunk, meaning: Meaning) -> Iterator[Occurrence]:
    if "#" not in chunk.text and '"' not in chunk.text:
        return
    for written in refs_in_source(chunk.text):
        if part := written.part_naming(meaning):
            leaf = chunk.leaves[bisect_right(chunk.leaves, part.start, key=lambda leaf: leaf.end)]
            span = FileSpan(module.path, offset + part.start, offset + part.end)
            if part.start < leaf.start:
                yield Occurrence(span, "comment")
            elif leaf.kind in ("string", "template_text"):
                yield Occurrence(span, "string")
