"""Completes the lines outside a body: new declarations, `module`, imports, clauses and limits."""

from __future__ import annotations

import re
from collections.abc import Iterator
from operator import attrgetter, itemgetter

from touba_core.base.refs import Ref
from touba_core.ide.completion import in_scope, in_statements
from touba_core.ide.completion.cursor import Cursor
from touba_core.ide.completion.items import Completion
from touba_core.project.discovery import importable_modules, project_sources
from touba_core.semantics import vocabulary
from touba_core.semantics.facts import ModuleName, Term
from touba_core.semantics.outline import Outline
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.vocabulary import IMPORT_KINDS
from touba_core.syntax.grammar.clauses import CLAUSES, FAILURE_FAMILIES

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

_ONCE = ("description", "responsibility", "gives", "do", "human", "on", "runs", "limits")
_LABELS = {
    ("tool", "uses"): "uses memory",
    ("tool", "human"): "human.approve",
    ("skill", "on"): "on failure",
    ("trigger", "runs"): "runs strategy",
}
_RESTS = {
    "description": ' "$1"',
    "responsibility": ' "$1"',
    "takes": " ${1:name} as ${2:Text}",
    "do": "\n    ",
    "human.approve": "",
    "limits": "\n    max_runs_per_day as ${1:24}\n    timeout_ms as ${2:60000}",
}
_EVENTS = {"schedule": ' "${1:every 1h}"', "request": ' ${1:POST} "${2:/path}"'}


def at_margin(cursor: Cursor) -> list[Completion] | None:
    """Completes an unindented line. None if the cursor may be in a constant's value."""
    match cursor.words:
        case []:
            return [*_preamble(cursor), *(cursor.keyword(*entry) for entry in _DECLARATIONS.items())]
        case ["module"]:
            return [
                cursor.suggest(name, "module") for name in cursor.program.layout.names_of(cursor.span.path)
            ]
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
    """The `module` line, imports and run limits, where the required order of a file allows each."""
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
        return cursor.suggest(str(outline.module), "module", about=ModuleName(str(outline.module)))

    outlines = importable_modules(cursor.snapshot, cursor.program)
    ranked = sorted(outlines, key=lambda outline: not names <= outline.declarations.keys())
    return cursor.best_matches(ranked, attrgetter("module"), item)


def _imported_names(cursor: Cursor, word: str) -> list[Completion]:
    source = _FROM.search(cursor.after.partition("#")[0])
    listed = {*cursor.words, *re.findall(r"\w+", cursor.after)}
    # The name under the cursor is in scope only because of this very line.
    taken = cursor.scope.names.keys() - {cursor.word}
    outlines = {
        ref: outline
        for outline in importable_modules(cursor.snapshot, cursor.program)
        if (outline.module == source[1] if source else outline.declarations.keys() >= {*cursor.words[2::2]})
        for ref in in_scope.exports_of(cursor, outline)
        if ref.kind == IMPORT_KINDS.get(word) and ref.name not in taken and ref.name not in listed
    }

    def item(ref: Ref) -> Completion | None:
        symbol = in_scope.symbol_to_import(cursor, outlines[ref], ref)
        if symbol is None:
            return None
        kind = in_scope.item_kind(symbol)
        return cursor.suggest(ref.name, kind, f" from {ref.module}", detail=ref.module, about=ref)

    return cursor.best_matches(list(outlines), attrgetter("name"), item)


def in_clause(cursor: Cursor, owner: Symbol) -> list[Completion] | None:
    """Completes a clause of a callable or a trigger. None in the value of a trigger's argument."""
    kind = owner.ref.kind
    match cursor.words:
        case []:
            return [*in_statements.argument_items(cursor), *_clauses_left(cursor, kind)]
        case [word, *_] if word not in CLAUSES[kind]:
            return []
        case ["takes", _] | ["takes", *_, ",", _] if cursor.words[-1] != ",":
            return cursor.keywords(["as"])
        case ["uses"]:
            return cursor.keywords(["memory"]) if kind == "tool" else _usable(cursor, owner)
        case ["uses", "memory"] | ["memory"]:
            return [
                in_scope.name_item(cursor, found, " ") for found in in_scope.declarations(cursor, ["memory"])
            ]
        case ["uses", "memory", _] | ["memory", _]:
            modes = (
                mode for mode in vocabulary.MEMORY_ACCESSES if not cursor.around.has_line(*cursor.words, mode)
            )
            return [cursor.suggest(mode, "keyword", about=Term("memory access", mode)) for mode in modes]
        case ["requires"] | ["requires", *_, ","]:
            left = (label for label in vocabulary.CAPABILITIES if label not in _listed(cursor))
            return [cursor.suggest(label, "member", about=Term("capability", label)) for label in left]
        case ["secrets"] | ["secrets", *_, ","]:
            return _secrets(cursor)
        case ["callable_by"]:
            return [*_callers(cursor, owner, None), *cursor.keywords(vocabulary.CALLER_KINDS)]
        case ["callable_by", caller_kind]:
            return _callers(cursor, owner, caller_kind)
        case ["on"] if kind == "skill":
            return cursor.keywords(["failure"])
        case ["on", "failure"] if kind == "skill":
            return cursor.keywords(FAILURE_FAMILIES, "\n    ${1:stop}")
        case ["on"]:
            return [cursor.suggest(w, "keyword", rest, about=Term("event", w)) for w, rest in _EVENTS.items()]
        case ["on", "request"]:
            return cursor.keywords(vocabulary.HTTP_METHODS, ' "${1:/path}"')
        case ["runs"]:
            return cursor.keywords(["strategy"])
        case ["runs", "strategy"]:
            return [
                in_scope.name_item(cursor, found) for found in in_scope.declarations(cursor, ["strategy"])
            ]
        case ["with", *_]:
            return in_statements.argument_items(cursor) if len(cursor.words) < 3 else None
    return []


def _clauses_left(cursor: Cursor, kind: str) -> Iterator[Completion]:
    for word in CLAUSES[kind]:
        if word != "with" and not (word in _ONCE and cursor.around.has_line(word)):
            label = _LABELS.get((kind, word), word)
            yield cursor.keyword(label, _RESTS.get(label, " "))


def _listed(cursor: Cursor) -> set[str]:
    """The words of this line, and of the other lines of the same clause."""
    lines = (words for words in cursor.around.siblings if words[0] == cursor.words[0])
    return set(cursor.words).union(re.findall(r"\w+", cursor.after.partition("#")[0]), *lines)


def _usable(cursor: Cursor, owner: Symbol) -> list[Completion]:
    listed, item = cursor.around.following("uses"), cursor.around.item
    sites = item.facts.sites if item and item.facts else {}
    called = {site.target for site in sites if site.role == "call"}
    # A body needs no line for a function, but an agent's model can pick only what is listed.
    kinds = [kind for kind in vocabulary.CALLABLE_KINDS if kind != "function" or owner.ref.kind == "agent"]
    found = in_scope.declarations(
        cursor,
        kinds,
        lambda target: (
            target.ref.name not in listed
            and (
                in_statements.may_call(owner, target) or in_statements.could_be_allowed(cursor, owner, target)
            )
        ),
        first=called.__contains__,
    )
    found.sort(key=lambda target: not in_statements.may_call(owner, target))
    return [
        in_statements.with_permission(cursor, owner, target, in_scope.name_item(cursor, target))
        for target in found
    ]


def _secrets(cursor: Cursor) -> list[Completion]:
    """The secret handles that the program's other tools name. No secrets file is read."""
    handles = {
        handle for module in cursor.program.modules.values() for handle in module.scope.outline.secrets
    }
    left = sorted(handles - _listed(cursor) - {cursor.word})
    return cursor.best_matches(
        left, str, lambda handle: cursor.suggest(handle, "constant", about=Term("secret", handle))
    )


def _callers(cursor: Cursor, agent: Symbol, kind: str | None) -> list[Completion]:
    """The callers that `callable_by` may name. Another module's is qualified: an import would be a cycle."""
    callers = {ref: ref.name for ref, _ in cursor.scope.names.values() if ref}
    for path in project_sources(cursor.snapshot, cursor.span.path).paths:
        outline = cursor.snapshot.outline(path)
        if outline and outline.module and outline.module != agent.ref.module:
            for ref in outline.refs:
                callers.setdefault(ref, f"{ref.module}.{ref.name}")
    labelled = [
        (written if kind else f"{ref.kind} {written}", ref)
        for ref, written in callers.items()
        if ref.kind in vocabulary.CALLER_KINDS
        and kind in (None, ref.kind)
        and (ref not in agent.callers or written == cursor.word)
    ]
    labelled.sort(key=lambda entry: entry[1] == agent.ref)
    return cursor.best_matches(
        labelled,
        itemgetter(0),
        lambda entry: cursor.suggest(entry[0], "callable", detail=entry[1].kind, about=entry[1]),
    )


def in_limits(cursor: Cursor, *, of_run: bool) -> list[Completion]:
    if cursor.words:
        return cursor.keywords(["as"] if len(cursor.words) == 1 else [])
    names = vocabulary.RUN_LIMITS if of_run else vocabulary.TRIGGER_LIMITS
    return [
        cursor.suggest(name, "argument", " as ", about=Term("run limit" if of_run else "trigger limit", name))
        for name in names
        if not cursor.around.has_line(name)
    ]


def in_failure_handler(cursor: Cursor, skill: Symbol) -> list[Completion]:
    match cursor.words:
        case []:
            return [cursor.keyword("fallback"), cursor.keyword("stop", "")]
        case ["fallback"]:
            return in_statements.fallbacks(cursor, skill)
    return []
