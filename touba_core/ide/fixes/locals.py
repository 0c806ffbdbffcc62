"""The locals that are visible at a place in a body, and names for new ones."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import count

from touba_core.base.places import Spanned
from touba_core.ide.fixes.site import Site, holds
from touba_core.semantics.facts import Local
from touba_core.semantics.types import Type
from touba_core.syntax import tree
from touba_core.syntax.grammar.expressions import UNREADABLE_NAMES
from touba_core.syntax.tokens import Token

_START_OF_INNER_WORD = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
# Where an operand starts, these two may be read as keywords as well.
_AVOIDED = UNREADABLE_NAMES | {"not", "present"}


def visible_locals(site: Site, at: Spanned) -> dict[str, Type]:
    """Those that an expression can read there, the latest last."""
    return _with_parameters(site, [*_declared_by(earlier_statements(site, at)), *_declared_around(site, at)])


def locals_after(site: Site, body: list[tree.Statement]) -> dict[str, Type]:
    """Those that are visible at the end of a `do` block."""
    return _with_parameters(site, _declared_by(body))


def _with_parameters(site: Site, names: Iterable[Token]) -> dict[str, Type]:
    facts = site.item.facts
    if facts is None or facts.symbol is None:
        return {}
    found = dict(facts.symbol.parameters)
    for name in sorted(names, key=lambda name: name.start):
        if isinstance(local := facts.meanings.get(name), Local):
            found[name.text] = local.type
    return {name: of_type for name, of_type in found.items() if name not in UNREADABLE_NAMES}


def earlier_statements(site: Site, at: Spanned) -> list[tree.Statement]:
    """Those that come before in the same block or in one around it, the latest last."""
    return [statement for block, index in site.blocks_around(at) for statement in block[:index]]


def _declared_by(statements: Iterable[tree.Statement]) -> Iterator[Token]:
    for statement in statements:
        if isinstance(statement, tree.Bind):
            yield statement.name
        elif isinstance(statement, tree.Invocation):
            yield from (line.name for line in statement.every(tree.Into))


def _declared_around(site: Site, at: Spanned) -> Iterator[Token]:
    for node in site.nodes_around(at):
        match node:
            case tree.For() | tree.Comprehension() if not holds(node.collection, at):
                yield node.item
            case tree.Arm(present=Token() as name) if at.start > name.end:
                yield name
            case tree.Parallel():
                yield from (each.item for each in node.every(tree.Each) if not holds(each, at))
            case tree.Approval() if any(holds(outcome, at) for outcome in node.every(tree.Outcome)):
                yield from (line.name for line in node.every(tree.Into))


def fresh_name(site: Site, stem: str) -> str:
    """It clashes with no local of the declaration, and nothing there would start to read it."""
    taken = {*_AVOIDED, *_local_names(site)}
    names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def _local_names(site: Site) -> Iterator[str]:
    facts = site.item.facts
    if facts is None or facts.symbol is None:
        return
    yield from site.item.chunk.damage.words
    yield from (parameter.name for parameter in facts.symbol.parameters)
    yield from (meaning.name.text for meaning in facts.meanings.values() if isinstance(meaning, Local))
    yield from (node.token.text for node in facts.types if isinstance(node, tree.Name))
    # A bare call or a fallback takes any local that is named like one of its parameters.
    for target in filter(None, (site.named(name.text) for name in facts.handed_over)):
        yield from (parameter.name for parameter in target.parameters)


def stem_for(of_type: Type, otherwise: str) -> str:
    """`purchase_order` for a `PurchaseOrder`."""
    stem = _START_OF_INNER_WORD.sub("_", of_type.name).lower() if of_type.module else otherwise
    return f"{stem}s" if "List" in of_type.wrappers and not stem.endswith("s") else stem
