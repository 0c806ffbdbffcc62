"""The clauses of callables and triggers, and the lines under `limits` and `on failure`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from operator import itemgetter

from touba_core.base.places import Ref
from touba_core.ide.completion import calls, declared, invocations
from touba_core.ide.completion.cursor import Cursor
from touba_core.ide.completion.item import Completion
from touba_core.project.discovery import project_sources
from touba_core.semantics import vocabulary
from touba_core.semantics.facts import Term
from touba_core.semantics.outline import kind_of
from touba_core.semantics.symbols import Symbol
from touba_core.syntax import tree
from touba_core.syntax.grammar.clauses import CLAUSES, FAILURE_FAMILIES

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


def in_clause(cursor: Cursor, owner: Symbol) -> list[Completion] | None:
    """None in the value of a trigger's argument."""
    kind = owner.ref.kind
    match cursor.words:
        case []:
            return [*invocations.of_trigger(cursor), *_clauses_left(cursor, kind)]
        case [word, *_] if word not in CLAUSES[kind]:
            return []
        case ["takes", _] | ["takes", *_, ",", _] if cursor.words[-1] != ",":
            return cursor.keywords(["as"])
        case ["uses"]:
            return cursor.keywords(["memory"]) if kind == "tool" else _usable(cursor, owner)
        case ["uses", "memory"] | ["memory"]:
            return [
                declared.name_item(cursor, found, " ") for found in declared.declarations(cursor, ["memory"])
            ]
        case ["uses", "memory", _] | ["memory", _]:
            modes = (
                mode for mode in vocabulary.MEMORY_ACCESSES if not cursor.around.has_line(*cursor.words, mode)
            )
            return [cursor.offer(mode, "keyword", about=Term("memory access", mode)) for mode in modes]
        case ["requires"] | ["requires", *_, ","]:
            left = (label for label in vocabulary.CAPABILITIES if label not in _listed(cursor))
            return [cursor.offer(label, "member", about=Term("capability", label)) for label in left]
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
            return [cursor.offer(w, "keyword", rest, about=Term("event", w)) for w, rest in _EVENTS.items()]
        case ["on", "request"]:
            return cursor.keywords(vocabulary.HTTP_METHODS, ' "${1:/path}"')
        case ["runs"]:
            return cursor.keywords(["strategy"])
        case ["runs", "strategy"]:
            return [
                declared.name_item(cursor, found) for found in declared.declarations(cursor, ["strategy"])
            ]
        case ["with", *_]:
            return invocations.of_trigger(cursor) if len(cursor.words) < 3 else None
    return []


def _clauses_left(cursor: Cursor, kind: str) -> Iterator[Completion]:
    for word in CLAUSES[kind]:
        if word != "with" and not (word in _ONCE and cursor.around.has_line(word)):
            label = _LABELS.get((kind, word), word)
            yield cursor.keyword(label, _RESTS.get(label, " "))


def _listed(cursor: Cursor) -> set[str]:
    """The words of this line, and of the others of its clause."""
    lines = (words for words in cursor.around.siblings if words[0] == cursor.words[0])
    return set(cursor.words).union(re.findall(r"\w+", cursor.after.partition("#")[0]), *lines)


def _usable(cursor: Cursor, owner: Symbol) -> list[Completion]:
    listed, item = cursor.around.following("uses"), cursor.around.item
    sites = item.facts.sites if item and item.facts else {}
    called = {site.target for site in sites if site.role == "call"}
    # A body needs no line for a function, but an agent's model can pick only what is listed.
    kinds = [kind for kind in vocabulary.CALLABLE_KINDS if kind != "function" or owner.ref.kind == "agent"]
    found = declared.declarations(
        cursor,
        kinds,
        lambda target: (
            target.ref.name not in listed
            and (calls.may_call(owner, target) or calls.could_be_allowed(cursor, owner, target))
        ),
        first=called.__contains__,
    )
    found.sort(key=lambda target: not calls.may_call(owner, target))
    return [
        calls.with_permission(cursor, owner, target, declared.name_item(cursor, target)) for target in found
    ]


def _secrets(cursor: Cursor) -> list[Completion]:
    """The handles that the program's other tools name. No secrets file is read."""
    handles = {
        handle.text
        for module in cursor.program.modules.values()
        for _, tool in module.scope.outline.declarations.values()
        if isinstance(tool, tree.Callable) and tool.kind == "tool"
        for line in tool.every(tree.Secrets)
        for handle in line.handles
    }
    left = sorted(handles - _listed(cursor) - {cursor.word})
    return cursor.few(
        left, str, lambda handle: cursor.offer(handle, "constant", about=Term("secret", handle))
    )


def _callers(cursor: Cursor, agent: Symbol, kind: str | None) -> list[Completion]:
    """One from another module is written in full, since importing it would close a cycle."""
    callers = {ref: ref.name for ref, _ in cursor.scope.names.values() if ref}
    for path in project_sources(cursor.snapshot, cursor.span.path).paths:
        outline = cursor.snapshot.outline(path)
        if outline and outline.module and outline.module != agent.ref.module:
            for name, (_, declaration) in outline.declarations.items():
                callers.setdefault(
                    Ref(kind_of(declaration), outline.module, name), f"{outline.module}.{name}"
                )
    labelled = [
        (written if kind else f"{ref.kind} {written}", ref)
        for ref, written in callers.items()
        if ref.kind in vocabulary.CALLER_KINDS
        and kind in (None, ref.kind)
        and (ref not in agent.callers or written == cursor.word)
    ]
    labelled.sort(key=lambda entry: entry[1] == agent.ref)
    return cursor.few(
        labelled,
        itemgetter(0),
        lambda entry: cursor.offer(entry[0], "callable", detail=entry[1].kind, about=entry[1]),
    )


def in_limits(cursor: Cursor, *, of_run: bool) -> list[Completion]:
    if cursor.words:
        return cursor.keywords(["as"] if len(cursor.words) == 1 else [])
    names = vocabulary.RUN_LIMITS if of_run else vocabulary.TRIGGER_LIMITS
    return [
        cursor.offer(name, "argument", " as ", about=Term("run limit" if of_run else "trigger limit", name))
        for name in names
        if not cursor.around.has_line(name)
    ]


def in_failure_handler(cursor: Cursor, skill: Symbol) -> list[Completion]:
    match cursor.words:
        case []:
            return [cursor.keyword("fallback"), cursor.keyword("stop", "")]
        case ["fallback"]:
            return calls.fallbacks(cursor, skill)
    return []
