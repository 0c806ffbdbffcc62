"""Completes refs, grants and secret handles in the JSON files that people write."""

from __future__ import annotations

import re
from collections.abc import Iterable

from touba_core.base.refs import Ref
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.completion.items import Completion, Completions, Kind
from touba_core.ide.host.context import HostContext, refs_by_kind
from touba_core.ide.host.json_files import host_file
from touba_core.ide.host.rules import name_completions, rule_words
from touba_core.ide.host.settings import settings_words
from touba_core.manifest.file_kinds import USER_EDITED
from touba_core.manifest.json_tree import TypingPlace, typing_place
from touba_core.project.snapshot import Snapshot
from touba_core.runner.json_files import HostFile

_WORD = re.compile(r"[\w:./-]*")
_ENTRIES = ("strategy", "trigger", "skill", "function", "tool")
_KEYED_BY = {
    "bindings": ("tool",),
    "agent_secret_scopes": ("agent",),
    "triggers": ("trigger",),
    "resources": ("memory", "trigger", "agent"),
}
_MAX_WORD_LENGTH = 500


def host_completions(snapshot: Snapshot, at: FileOffset) -> Completions | None:
    file = host_file(snapshot, at.path)
    place = typing_place(file.text[: at.offset]) if file and file.kind in USER_EDITED else None
    if not (file and place):
        return None
    if names := name_completions(snapshot, file, place, at.offset):
        return names
    text = file.text
    typed = _word(text[max(at.offset - _MAX_WORD_LENGTH, 0) : at.offset][::-1])
    # Outside a string, a colon is JSON's own.
    start = at.offset - len(typed if place.is_in_string else typed.partition(":")[0])
    end = at.offset + len(_word(text[at.offset : at.offset + _MAX_WORD_LENGTH]).rstrip(":"))
    if file.kind == "scenario" and place.is_in_string and (placeholder := file.string_at("any_text")):
        # A placeholder has characters that no other word has.
        lengths = range(min(len(placeholder), _MAX_WORD_LENGTH), 0, -1)
        if length := next((n for n in lengths if text.endswith(placeholder[:n], 0, at.offset)), 0):
            rest = placeholder[length:]
            start = min(start, at.offset - length)
            end = max(end, at.offset + len(rest)) if text.startswith(rest, at.offset) else end
    opening = "" if place.is_in_string else '"'
    closing = "" if place.is_in_string and text.startswith('"', end) else '"'
    if file.kind == "scenario":
        # Imported here to keep pydantic out of the server's start-up.
        from touba_core.ide.host.scenarios import scenario_words

        words = scenario_words(snapshot, file, place, at.offset)
    elif file.kind == "rules":
        words = rule_words(snapshot, file, place, at.offset)
    elif file.kind == "settings":
        words = settings_words(snapshot, file, place)
    else:
        words = _words(HostContext(snapshot, file), place)
    taken = {*_siblings(file, place)} - {text[start:end]} | {*place.earlier}
    items = [
        Completion(word, _kind(ref := Ref.parse(word)), opening + word + closing, about=ref)
        for word in dict.fromkeys(words)
        if word not in taken
    ]
    return Completions(FileSpan(at.path, start, end), items) if items else None


def _word(text: str) -> str:
    found = _WORD.match(text)
    return found.group() if found else ""


def _kind(ref: Ref | None) -> Kind:
    return "value" if ref is None else "memory" if ref.kind == "memory" else "callable"


def _siblings(file: HostFile, place: TypingPlace) -> Iterable[str | None]:
    """The keys of the object or the strings of the array, if it is whole enough to be parsed."""
    root = file.root
    if place.is_key:
        holder = root and root.get(*place.path)
        return holder.members if holder else ()
    holder = root and root.get(*place.path[:-1])
    return [element.string for element in holder.elements] if holder else ()


def _words(context: HostContext, place: TypingPlace) -> Iterable[str]:
    needs = context.needs
    if place.is_key:
        match place.path:
            case (section,) if section in _KEYED_BY:
                return _refs(context, _KEYED_BY[section])
            case ("bindings", ref, "payload_constraints", "input") if ref in needs.tools:
                return needs.tools[ref].parameters or ()
            case ("triggers", ref, "payload", "map") if ref in needs.triggers:
                return needs.triggers[ref].parameters or ()
        return ()
    match place.path:
        case ("bindings", ref, "grants", "[]") if ref in needs.tools:
            return needs.tools[ref].grants
        case ("bindings", ref, "secrets", "[]") if ref in needs.tools:
            return needs.tools[ref].secrets
        case ("bindings", ref, "memories", "[]", "ref"):
            touched = [memory for memory, _ in needs.tools[ref].memories] if ref in needs.tools else []
            return touched or _refs(context, ["memory"])
        case ("bindings", _, "effect_contract", "compensation", "entry_ref"):
            return _refs(context, ["strategy"])
        case ("agent_secret_scopes", ref, "[]"):
            return needs.agents.get(ref, ())
        case ("entry" | "entry_ref",) | ("entrypoints", "[]") | ("entries", "[]", "entry_ref"):
            return _refs(context, _ENTRIES)
        case ("required_resources", "[]"):
            return _refs(context, _KEYED_BY["resources"])
    return ()


def _refs(context: HostContext, kinds: Iterable[str]) -> list[str]:
    """The refs of these kinds, by kind, with the file's own programs before the rest of the project."""
    outlines = {outline.path: outline for outline in (*context.modules, *context.sources.own)}
    return refs_by_kind(outlines.values(), kinds)
