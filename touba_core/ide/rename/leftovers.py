"""Finds where the host's code still has the old name after a rename.

Handlers, providers and approval hosts know refs, parameters, fields and members as plain strings. We cannot
tell what each such string is for, and the editor does not show us those files' unsaved text, so we report the
lines and edit none.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from touba_core.base.refs import Ref
from touba_core.base.spans import Member
from touba_core.ide.edits import Change, by_file, edited_text
from touba_core.ide.host.json_files import declaration_of
from touba_core.ide.navigation.references import ReferenceSearch, text_of
from touba_core.ide.rename.behaviour import MemberTexts
from touba_core.ide.rename.generated_code import lost_names
from touba_core.manifest import json_values
from touba_core.manifest.consistency import handler_file
from touba_core.manifest.file_kinds import SCRIPT, USER_EDITED, json_kind
from touba_core.manifest.handler_code import python
from touba_core.project.discovery import neighbourhood, project_root, walk_once
from touba_core.project.disk import DiskEntry, real_path
from touba_core.project.program import Program
from touba_core.runner.handler_code import imported_names, is_generated
from touba_core.runner.json_files import HostFile
from touba_core.semantics.facts import ModuleName
from touba_core.semantics.symbols import Symbol

# What a provider or an approval host exports.
_PLUGIN = re.compile(
    r"\b(decide|decide_agent_capability|decideAgentCapability|attest_human_approval|attestHumanApproval)\b"
)
_OTHER_TOOLS_JSON = re.compile(r"(package|package-lock|[tj]sconfig.*)\.json")
_COMMENT = re.compile(r"\s*(#|//)")
_QUOTES = "\"'"
# In bytes. A larger file is a bundle or data.
_MAX_FILE_SIZE = 1024 * 1024
_MAX_FILES = 10_000


class Leftover(NamedTuple):
    path: Path
    # Counted from 1.
    line: int


def leftovers(search: ReferenceSearch, change: Change, plugins: Iterable[Path] = ()) -> list[Leftover]:
    """The lines that keep the old name. `plugins` are the configured provider and approval host."""
    # A member that becomes text can reach any handler, and stand in what a scenario expects.
    is_text = search.target.is_enum_member and MemberTexts(search, search.target.name).exist
    found = list(_HostCode(search, plugins, is_text, lost_names(search, change)).leftovers())
    edits, target = by_file(change.edits), search.target
    for file in (file for file in search.host_files if file.kind == "scenario"):
        if is_text:
            text = edited_text(search.snapshot.source(file.path), edits.get(file.path, ()))
            found += _lines_with(_word(target.name), file.path, text)
        elif target.is_field or target.is_enum_member:
            found += _of_unknown_type(search, file)
    return sorted({*found, *_in_configuration(search)})


def _in_configuration(search: ReferenceSearch) -> Iterator[Leftover]:
    """The lines where a value for the host's code has the old ref, which that code may compare."""
    paths = {file.path for file in search.host_files if file.kind in ("manifest", "fragment", "resources")}
    for span, role in search.occurrences:
        if role == "string" and span.path in paths:
            yield Leftover(span.path, search.snapshot.source(span.path).line_at(span.start)[0] + 1)


def _of_unknown_type(search: ReferenceSearch, scenario: HostFile) -> Iterator[Leftover]:
    """The lines with the name inside an approval's context or a request's payload, whose type is unknown."""
    # Imported here because it loads pydantic, which only a scenario needs.
    from touba_core.ide.host.scenarios import members_in

    snapshot, name = search.snapshot, search.target.name
    known = {span.start - 1 for span, _, _ in members_in(snapshot, scenario, name)}
    for string in scenario.root.strings() if scenario.root else ():
        holders = (
            islice(string.ancestors(), 1, None) if string.string == name and string.start not in known else ()
        )
        if any(holder.key and holder.key.string in ("context", "payload") for holder in holders):
            yield Leftover(scenario.path, snapshot.source(scenario.path).line_at(string.start)[0] + 1)


def renamed_triggers(search: ReferenceSearch) -> list[str]:
    """The triggers whose refs change. Their accepted events are recorded by ref, so each starts with none."""
    meaning, home = search.target.meaning, search.target.home
    if isinstance(meaning, ModuleName) and home and (outline := search.snapshot.outline(home)):
        return outline.names_of("trigger")
    return [meaning.name] if isinstance(meaning, Ref) and meaning.kind == "trigger" else []


def _word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w$]){re.escape(name)}(?![\w$])")


def _lines_with(pattern: re.Pattern[str], path: Path, text: str) -> Iterator[Leftover]:
    for number, line in enumerate(re.split(r"\r\n?|\n", text) if pattern.search(text) else (), 1):
        if pattern.search(line) and not _COMMENT.match(line):
            yield Leftover(path, number)


class _HostCode:
    def __init__(
        self, search: ReferenceSearch, plugins: Iterable[Path], is_text: bool, lost: set[str]
    ) -> None:
        self._search = search
        self._snapshot = search.snapshot
        self._target = search.target
        self._plugins = set(map(real_path, plugins))
        self._is_text = is_text
        # The names that the generated module loses.
        self._lost = lost

    def leftovers(self) -> Iterator[Leftover]:
        if self._target.is_item_local or not self._is_seen_outside():
            return
        for path in dict.fromkeys([*self._handlers, *self._plugins, *islice(self._nearby(), _MAX_FILES)]):
            text = self._text(path)
            if self._target.name in text and (pattern := self._pattern(path, text)):
                yield from _lines_with(pattern, path, text)
            if (imported := imported_names(path, text)) is not None:
                for name in self._generated_names(path, imported):
                    yield from _lines_with(_word(name), path, text)

    def _generated_names(self, path: Path, imported: list[str]) -> set[str]:
        """The names that a script may have from the generated module, and that the rename takes away."""
        name, target = self._target.name, self._target
        if not isinstance(target.meaning, Member):
            # With no list of names, it has imported the whole module.
            return self._lost.intersection(imported) if imported else self._lost
        if path in self._handlers and not any(map(self._reaches, self._handlers[path])):
            return set()
        if path.suffix != ".py":
            return {name}
        if target.is_enum_member:
            return {name, python.member_name(name)}
        return {python.identifier(name, is_parameter=target.is_parameter)}

    def _is_seen_outside(self) -> bool:
        """Whether host code sees the name. A function's or skill's parameter shows only through an agent."""
        owner = self._target.owner
        if not (self._target.is_parameter and owner and owner.kind in ("function", "skill")):
            return True
        return self._is_chosen_by_an_agent

    @cached_property
    def _is_chosen_by_an_agent(self) -> bool:
        owner = self._target.owner
        assert owner
        return any(
            site.role == "uses" and site.target == owner
            for source in self._search.modules_with(owner.name)
            for item in source.module.items()
            if item.facts and item.symbol and item.symbol.ref.kind == "agent"
            for site in item.facts.references.sites
        )

    def _pattern(self, path: Path, text: str) -> re.Pattern[str] | None:
        """How this file would write the name. None if the name means nothing to it."""
        meaning, name = self._target.meaning, re.escape(self._target.name)
        if isinstance(meaning, ModuleName):
            return re.compile(rf"(?<=[:{_QUOTES}]){name}(?:\.[A-Z]|(?![\w.]))")
        if isinstance(meaning, Ref):
            # The whole ref, or the name at the end of a ref that is put together or taken apart.
            return re.compile(
                rf"(?:(?<![\w.]){re.escape(meaning.module)}(?:\\?/|\.)|(?<![\w\\])/){name}(?!\w)"
                rf"|(?<=[{_QUOTES}]){name}(?=[{_QUOTES}])"
            )
        if path in self._plugins or (path not in self._handlers and _PLUGIN.search(text)):
            owner = self._target.owner
            is_for_handlers_alone = owner and owner.kind == "tool" and not self._is_chosen_by_an_agent
            return None if is_for_handlers_alone else _word(self._target.name)
        if path in self._handlers:
            return _word(self._target.name) if any(map(self._reaches, self._handlers[path])) else None
        return re.compile(rf"[{_QUOTES}]{name}\\?[{_QUOTES}]")

    def _reaches(self, tool: tuple[Path, Ref]) -> bool:
        """Whether a tool's handler is sent the name, or sends it."""
        (manifest, ref), meaning = tool, self._target.meaning
        assert isinstance(meaning, Member)
        if self._target.is_parameter or self._is_text:
            return self._is_text or ref == meaning.owner
        item = declaration_of(self._snapshot, manifest, ref)
        if not (item and item.symbol):
            return True
        return meaning.owner in _types_under(self._snapshot.program(item.path), item.symbol)

    @cached_property
    def _handlers(self) -> dict[Path, list[tuple[Path, Ref]]]:
        """Each handler's file, with the manifests that name it and the tools that it serves there."""
        handlers: dict[Path, list[tuple[Path, Ref]]] = {}
        for file in self._search.all_host_files:
            manifest = json_values.parse_or_none(file.text) if file.kind in ("manifest", "fragment") else None
            for written in json_values.members_at(manifest, "bindings"):
                found = handler_file(manifest, written, [file.path.parent, *self._roots])
                path = next((one for one in found.places if DiskEntry(one).is_file), None) if found else None
                if path and (ref := Ref.parse(written)):
                    handlers.setdefault(real_path(path), []).append((file.path, ref))
        return handlers

    @cached_property
    def _roots(self) -> list[Path]:
        roots = (project_root(self._snapshot, start) for start in self._search.starts)
        return list(dict.fromkeys(filter(None, roots)))

    def _nearby(self) -> Iterator[Path]:
        """The project's scripts, and its JSON such as inputs and answers."""
        paths = [path for root in self._roots for path in walk_once(root)]
        if home := self._target.home:
            # Beside a program that is in no project may lie unrelated code, so only the workspace's counts.
            near = neighbourhood(self._snapshot, home)
            paths += (path for path in near if any(map(path.is_relative_to, self._search.folders)))
        for path in paths:
            is_data = path.suffix == ".json" and not _OTHER_TOOLS_JSON.fullmatch(path.name)
            if SCRIPT.fullmatch(path.name) or is_data:
                yield real_path(path)

    def _text(self, path: Path) -> str:
        """A file's text. Empty for a secret store, and for what is generated or is edited by a rename."""
        if is_generated(self._snapshot, path):
            return ""
        entry = DiskEntry(path)
        if path in self._snapshot.files.buffers:
            text = text_of(self._snapshot, path)
        elif entry.stamp and entry.stamp.size <= _MAX_FILE_SIZE and isinstance(entry.text, str):
            text = entry.text
        else:
            return ""
        if path.suffix != ".json":
            return text
        kind = json_kind(path.name, text)
        # A scenario says which program it is for. A manifest that the search did not take in may be ours.
        is_missed = kind in USER_EDITED - {"scenario"} and path not in self._searched
        return text if is_missed or not (kind or '"store_version"' in text) else ""

    @cached_property
    def _searched(self) -> set[Path]:
        return {file.path for file in self._search.all_host_files}


def _types_under(program: Program, tool: Symbol) -> set[Ref]:
    """The records and enums in a tool's arguments and result, at any depth."""
    found: set[Ref] = set()
    pending = [tool.type, *(parameter.type for parameter in tool.parameters)]
    while pending:
        held = pending.pop()
        if held and (ref := held.innermost) and ref not in found:
            found.add(ref)
            item = program.declaration(ref)
            pending += (field.type for field in item.symbol.fields.values()) if item and item.symbol else ()
    return found
