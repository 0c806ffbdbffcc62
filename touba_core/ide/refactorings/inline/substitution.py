"""Writes an expression in place of a name, so that it is parsed, typed and scoped as it was."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import product

from touba_core.base.codes import Warn
from touba_core.base.diagnostic import shortened
from touba_core.base.refs import Ref
from touba_core.base.spans import Span
from touba_core.ide.edits import unused_name
from touba_core.ide.quick_fixes.site import holds
from touba_core.ide.quick_fixes.trial import Importer
from touba_core.ide.refactorings.inline.declaration_draft import DeclarationDraft, Replacement, replaced
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.semantics.facts import Local
from touba_core.semantics.types import FLOAT, Type
from touba_core.syntax import tree

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_LEVELS = (("or",), ("and",), _COMPARISONS, ("+", "-", "++"), ("*", "/", "//", "%"))
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators}
# Regrouping arithmetic would change how it rounds and when it overflows.
_ASSOCIATIVE = ("and", "or", "++")
_PRESENT = re.compile(r"present\b")


def substituted(
    draft: DeclarationDraft,
    uses: Sequence[tree.Name],
    home: DeclarationDraft,
    declaration: tree.Bind | tree.Constant,
    others: Sequence[Replacement] = (),
) -> DeclarationDraft:
    """The draft with the value of a declaration of `home` at these uses, and with the `others` edits.

    If those remove the declaration, its own expressions are no longer expected in the result.
    """
    value = tree.without_parentheses(declaration.value)
    named = names_needed(draft, home, [value])
    fixed = [*others, *_shadowing_items_renamed(draft, uses, home, value)]
    gone = [at for at, _ in others if at.start < at.end]
    kept = [node for node in _compared(draft.node) if not any(holds(at, node) for at in gone)]
    parts = [home.facts.types.get(node) for node in _compared(value)]
    is_widened = isinstance(value, tree.Scalar) and value.kind == "int" and _type(home, declaration) == FLOAT
    refusal = None
    # The plainest spelling that keeps every type is taken.
    for suffix, merges in product(("", ".0") if is_widened else ("",), (True, False)):
        text = home.source(value) + suffix
        written = _written(draft, uses, value, text, fixed, merges=merges)
        try:
            after = draft.edited(written, named)
        except RefactoringError as error:
            refusal = error
            continue
        if merges and _runs_like_comments(after) > _runs_like_comments(draft):
            continue
        inside, at_uses = [FLOAT] if suffix else parts, set(uses)
        expected = [
            t for node in kept for t in (inside if node in at_uses else [draft.facts.types.get(node)])
        ]
        found = [after.facts.types.get(node) for node in _compared(after.node)]
        if len(expected) == len(found) and all(a in (None, b) for a, b in zip(expected, found, strict=True)):
            return after
        refusal = RefactoringError(
            f"`{shortened(text, 30)}` is a `{_type(home, declaration)}` only because "
            f"`{declaration.name.text}` is declared as one. In its place it would change a type."
        )
    assert refusal
    raise refusal


def _runs_like_comments(draft: DeclarationDraft) -> int:
    """How many texts in templates the reference toolchain would take for comments."""
    found = (*draft.chunk.diagnostics, *draft.facts.diagnostics)
    return sum(one.code is Warn.TemplateStartsWithHash for one in found)


def names_needed(draft: DeclarationDraft, home: DeclarationDraft, parts: Sequence[tree.Node]) -> list[Ref]:
    """The declarations that these parts of `home` name. Refuses a built-in type that is hidden."""
    found: dict[Ref, None] = {}
    for name, meaning in home.facts.meanings.items():
        if not any(holds(part, name) for part in parts):
            continue
        if isinstance(meaning, Ref):
            found[meaning] = None
        elif isinstance(meaning, Type) and Importer(draft.site).type(meaning) is None:
            raise RefactoringError(
                f"The inlined code needs the built-in `{meaning.name}`, but another type has that name here."
            )
    return list(found)


def _type(home: DeclarationDraft, declaration: tree.Bind | tree.Constant) -> Type | None:
    local = home.facts.meanings.get(declaration.name)
    return local.type if isinstance(local, Local) else home.symbol.type


def _compared(root: tree.Node) -> Iterator[tree.Expression]:
    return (n for n in tree.descendants(root) if isinstance(n, tree.Expression) and _is_compared(n))


def _is_compared(node: tree.Expression) -> bool:
    """Whether its type may change, and no choice of spelling adds or removes it."""
    match node:
        case tree.Group() | tree.Template() | tree.Scalar(kind="string"):
            return False
        case tree.Binary():
            return node.operator.text not in _ASSOCIATIVE
    return True


def _shadowing_items_renamed(
    draft: DeclarationDraft, uses: Sequence[tree.Name], home: DeclarationDraft, value: tree.Expression
) -> list[Replacement]:
    """Renames each comprehension item that would capture a name of the value."""
    free = set()
    for node in tree.descendants(value):
        meaning = home.meaning(node) if isinstance(node, tree.Name) else None
        if isinstance(node, tree.Name) and not (isinstance(meaning, Local) and holds(value, meaning.name)):
            free.add(node.token.text)
    capturing = {
        around.item: None
        for use in uses
        for around in draft.ancestors(use)
        if isinstance(around, tree.Comprehension)
        and around.item.text in free
        and not holds(around.collection, use)
    }
    taken, found = set(draft.words), []
    for local in draft.locals:
        if local.name in capturing:
            taken.add(name := unused_name(local.name.text, taken))
            found += draft.renaming(local, name)
    return found


def _written(
    draft: DeclarationDraft,
    uses: Sequence[tree.Name],
    value: tree.Expression,
    text: str,
    others: list[Replacement],
    *,
    merges: bool,
) -> list[Replacement]:
    """The edits that write the value at its uses. With `merges`, a text joins the template around it."""
    found = list(others)
    holes: dict[tree.Node, list[Replacement]] = {}
    is_string = isinstance(value, tree.Scalar) and value.kind == "string"
    for use in uses:
        parent = draft.parents[use]
        if merges and isinstance(parent, tree.Hole) and (is_string or isinstance(value, tree.Template)):
            run = text[1:-1].replace("{", "{{").replace("}", "}}") if is_string else text[2:-1]
            holes.setdefault(draft.parents[parent], []).append((parent, run))
        else:
            found.append((use, f"({text})" if _needs_parentheses(draft, use, value, text) else text))
    for template, runs in holes.items():
        if is_string and len(runs) == sum(isinstance(part, tree.Hole) for part in template.children()):
            plain = replaced(draft.text[: template.end], runs)[template.start + len("f") :]
            found.append((Span.of(template), plain.replace("{{", "{").replace("}}", "}")))
        else:
            found += runs
    return found


def _needs_parentheses(draft: DeclarationDraft, use: tree.Name, value: tree.Expression, text: str) -> bool:
    parent = draft.parents[use]
    if _PRESENT.match(text) and draft.text.endswith("if ", 0, use.start):
        return True
    if not isinstance(value, tree.Binary):
        return False
    if not isinstance(parent, tree.Binary):
        return isinstance(parent, tree.Not | tree.FieldAccess)
    inner, outer = value.operator.text, parent.operator.text
    if _PRECEDENCE[inner] != _PRECEDENCE[outer]:
        return _PRECEDENCE[inner] < _PRECEDENCE[outer]
    return outer in _COMPARISONS or (use is parent.right and outer not in _ASSOCIATIVE)
