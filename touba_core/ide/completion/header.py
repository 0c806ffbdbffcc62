"""Lines at the margin: a new declaration, the `module` line and imports."""

from __future__ import annotations

import re
from collections.abc import Iterator
from operator import attrgetter

from touba_core.base.places import Ref
from touba_core.ide.completion import declared
from touba_core.ide.completion.cursor import Cursor
from touba_core.ide.completion.item import Completion
from touba_core.project.discovery import importable_modules
from touba_core.semantics.facts import ModuleName
from touba_core.semantics.outline import Outline
from touba_core.semantics.vocabulary import IMPORT_KINDS

_SIGNATURE = ' ${1:Name}\n    description "$2"\n    takes ${3:request} as ${4:Text}\n    gives ${5:Text}'
_BODY = "\n    do\n        give ${3:request}"
_DECLARATIONS = {
    "strategy": _SIGNATURE + _BODY,
    "skill": _SIGNATURE + _BODY,
    "tool": _SIGNATURE,
    "agent": (
        ' ${1:Name}\n    responsibility "${2:What it is to do.}"'
        "\n    takes ${3:request} as ${4:Text}\n    gives ${5:Text}"
    ),
    "function": " ${1:Name}\n    takes ${3:request} as ${4:Text}\n    gives ${5:Text}" + _BODY,
    "type": " ${1:Name}\n    ${2:field} is ${3:Text}",
    "enum": " ${1:Name}\n    ${2:first}\n    ${3:second}",
    "define": " ${1:Name} as ${2:Int} = ${3:0}",
    "memory": " ${1:Name}",
    "trigger": (
        ' ${1:Name}\n    on ${2:schedule "every 1h"}\n    runs strategy ${3:Strategy}'
        "\n    limits\n        max_runs_per_day as ${4:24}\n        timeout_ms as ${5:60000}"
    ),
}
_FROM = re.compile(r"\bfrom\s+([\w.]+)")


def at_margin(cursor: Cursor) -> list[Completion] | None:
    match cursor.words:
        case []:
            return [*_preamble(cursor), *(cursor.keyword(*entry) for entry in _DECLARATIONS.items())]
        case ["module"]:
            return [cursor.offer(name, "module") for name in cursor.program.layout.names_of(cursor.span.path)]
        case ["limits"]:
            return [cursor.keyword("run", "")]
        case ["import"]:
            return cursor.keywords(IMPORT_KINDS)
        case ["import", _, *names, "from"]:
            return _modules(cursor, set(names) - {","})
        case ["import", word] | ["import", word, *_, ","]:
            return _imported_names(cursor, word)
        case ["import", *rest]:
            return [] if "from" in rest else cursor.keywords(["from"])
        case ["define", _]:
            return cursor.keywords(["as"])
    return None


def _preamble(cursor: Cursor) -> Iterator[Completion]:
    """The `module` line, imports and run limits come in that order, before any declaration."""
    module, outline, start = cursor.program.entry, cursor.scope.outline, cursor.span.start
    if all(module.item(ordinal).offset == start for ordinal in outline.module_lines):
        name = next(iter(cursor.program.layout.names_of(cursor.span.path)), "name")
        yield cursor.keyword("module", f" ${{1:{name}}}")
    first = next(iter(outline.declarations.values()), None)
    if first is None or module.item(first[0]).offset >= start:
        limits = [module.item(ordinal).offset for ordinal in outline.limits]
        if all(offset >= start for offset in limits):
            yield cursor.keyword("import")
        if all(offset == start for offset in limits):
            yield cursor.keyword("limits run", "\n    ${1:max_tool_calls} as ${2:10}")


def _modules(cursor: Cursor, names: set[str]) -> list[Completion]:
    def item(outline: Outline) -> Completion:
        return cursor.offer(str(outline.module), "module", about=ModuleName(str(outline.module)))

    outlines = importable_modules(cursor.snapshot, cursor.program)
    ranked = sorted(outlines, key=lambda outline: not names <= outline.declarations.keys())
    return cursor.few(ranked, attrgetter("module"), item)


def _imported_names(cursor: Cursor, word: str) -> list[Completion]:
    source = _FROM.search(cursor.after.partition("#")[0])
    listed = {*cursor.words, *re.findall(r"\w+", cursor.after)}
    # The name under the cursor is in scope only because of this very line.
    taken = cursor.scope.names.keys() - {cursor.word}
    outlines = {
        ref: outline
        for outline in importable_modules(cursor.snapshot, cursor.program)
        if (outline.module == source[1] if source else _declares_all(outline, cursor.words[2::2]))
        for ref in declared.offered_by(cursor, outline)
        if ref.kind == IMPORT_KINDS.get(word) and ref.name not in taken and ref.name not in listed
    }

    def item(ref: Ref) -> Completion | None:
        symbol = declared.symbol_to_import(cursor, outlines[ref], ref)
        if symbol is None:
            return None
        kind = declared.kind_shown(symbol)
        return cursor.offer(ref.name, kind, f" from {ref.module}", detail=ref.module, about=ref)

    return cursor.few(list(outlines), attrgetter("name"), item)


def _declares_all(outline: Outline, names: list[str]) -> bool:
    return all(name in outline.declarations for name in names)
