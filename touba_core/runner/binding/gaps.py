"""Compares a project's tools with its manifest and secrets profile, and says what each tool still lacks."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from touba_core.base.codes import HostError
from touba_core.base.diagnostic import listing
from touba_core.base.refs import name_of, ref_kind, without_kind
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.manifest import json_values
from touba_core.manifest.consistency import handler_file, obsolete_entries
from touba_core.manifest.file_kinds import MANIFEST_FILE, JsonKind, profile_file
from touba_core.manifest.json_values import members_at, string_at, strings_at, value_at
from touba_core.manifest.requirements import Needs, secrets_in_reach
from touba_core.manifest.scaffolding import LANGUAGES, Language
from touba_core.manifest.validation import MODELS, validated
from touba_core.project.disk import Unreadable
from touba_core.project.host_files import DEFAULT_PROFILE, build_folder, display_path, may_create
from touba_core.project.layout import PROJECT_FILE
from touba_core.project.module import Item
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.review.entries import ProjectEntries
from touba_core.runner.errors import InputError
from touba_core.runner.handler_code import LANGUAGE_OF_SUFFIX
from touba_core.runner.imported_tools import is_imported
from touba_core.runner.needs import needs_in, uses_of
from touba_core.runner.setup import find_setup
from touba_core.syntax import tree

_WRITING_GRANTS = ("filesystem_write", "memory_write")


@dataclass(frozen=True)
class Gaps:
    """What one tool requires that the host's files do not give it yet."""

    ref: str
    # It has no binding, or only a draft, so someone must say whether it writes.
    is_unbound: bool
    grants: tuple[str, ...]
    secrets: tuple[str, ...]
    # Pairs of a memory's ref and `read` or `write`.
    memories: tuple[tuple[str, str], ...]
    # Pairs of an agent that can reach the tool, and a handle that its scope lacks.
    scopes: tuple[tuple[str, str], ...]
    # The handles that the secrets profile does not list.
    unlisted: tuple[str, ...]
    # The script that its binding names, if that does not exist and a stub can be written there.
    missing_handler: Path | None
    # The `with` lines of its own approval, or None if it has no approval.
    approval: tuple[str, ...] | None
    # A binding that names no tool, and that may be this one's from before a move or a rename.
    former: str | None
    # Why it probably writes, each as a phrase such as "requires `memory_write`".
    signs_of_writing: tuple[str, ...]

    @property
    def name(self) -> str:
        return name_of(self.ref)

    @property
    def adds_rights(self) -> bool:
        return bool(self.grants or self.secrets or self.memories or self.scopes)

    @property
    def widens_binding(self) -> bool:
        """Whether a binding that someone has already reviewed would gain a right."""
        return self.adds_rights and not self.is_unbound

    @property
    def is_empty(self) -> bool:
        return not (self.is_unbound or self.adds_rights or self.unlisted or self.missing_handler)

    def described(self) -> list[tuple[str, str]]:
        """What it would be granted, and its approval, as pairs of a label and a text."""
        by_handle: dict[str, list[str]] = {}
        for agent, handle in self.scopes:
            by_handle.setdefault(handle, []).append(name_of(agent))
        memories = (f"{name_of(ref)} {access}" for ref, access in self.memories)
        # No list is cut short, since each item is granted.
        lines = {
            "Permissions": ", ".join(self.grants),
            "Secrets": ", ".join(self.secrets),
            "Memories": ", ".join(memories),
            "Agents": "; ".join(
                f"{', '.join(names)} may use {handle}" for handle, names in by_handle.items()
            ),
        }
        if self.approval is not None and self.is_unbound:
            policy = f", with {', '.join(self.approval)}" if self.approval else ""
            lines["Approval"] = f"a person must approve each call{policy}"
        if self.former:
            lines["Warning"] = (
                f"if this was {self.former}, correct that key of the manifest instead, "
                "since a new binding has none of its limits or approvals"
            )
        return [(label, text) for label, text in lines.items() if text]


class ProjectBindings:
    """A project's tools, and the files that bind them, in one snapshot.

    It raises `CannotRunError` wherever a file cannot be used, before anything is written.
    """

    def __init__(
        self, snapshot: Snapshot, root: Path, manifest: Path | None = None, sources: Collection[Path] = ()
    ) -> None:
        """By default the manifest is the one that a run uses. `sources` pick the program in a mere folder."""
        self.snapshot, self.root = snapshot, root
        self._entries, self._asked = ProjectEntries(snapshot, root, sources), sources
        is_built = manifest is not None and manifest.parent == build_folder(root, manifest.parent.name)
        profile = manifest.parent.name if manifest and is_built else DEFAULT_PROFILE
        setup, disk = find_setup(snapshot, root, profile=profile), snapshot.files.disk
        self.manifest = disk[manifest or setup.manifest or root / MANIFEST_FILE].real
        self.profile = disk[setup.secrets or root / profile_file(profile)].real
        # The local store is for development. Another profile, such as `prod`, must not read it.
        self.reads_store = profile == DEFAULT_PROFILE

    def shown(self, path: Path) -> str:
        return display_path(path, self.root)

    @cached_property
    def programs(self) -> list[Program]:
        return list(dict.fromkeys(self._program_of.values()))

    @cached_property
    def _program_of(self) -> dict[Path, Program]:
        """For each source, its own program, or its importer's if only that one compiles."""
        if not self._entries.is_complete:
            raise InputError(f"{self.root} has too many files to search for tools.")
        for source in self._entries.sources:
            if isinstance(text := self.snapshot.files.text(source), Unreadable):
                raise InputError(f"`{self.shown(source)}` cannot be read: {text.reason}.")
        # Of two files with one module's name, the first counts.
        ordered = sorted(
            self._entries.sources, key=lambda path: (path not in self._asked, self._is_stray(path))
        )
        return {source: self._entries.program_with(source) for source in ordered}

    def _is_stray(self, source: Path) -> bool:
        """Whether a source lies outside the project's `src`, as a sketch or a test's data may."""
        return self.snapshot.files.exists(src := self.root / "src") and not source.is_relative_to(src)

    @cached_property
    def _items(self) -> dict[str, Item]:
        """The declarations of the project's own sources, and those of packages that they use."""
        items: dict[str, Item] = {}
        for source, program in self._program_of.items():
            outline = self.snapshot.outline(source)
            module = program.entry
            if module.path != source and outline and outline.module:
                module = program.modules.get(outline.module) or module
            linked = filter(None, map(program.declaration, program.linked_refs))
            for item in (*module.items(), *sorted(linked, key=lambda one: (one.path, one.offset))):
                if item.ref:
                    items.setdefault(str(item.ref), item)
        return items

    @cached_property
    def gaps(self) -> dict[str, Gaps]:
        """The gaps of every tool, by its ref. A source's error may hide some: see `wanting`."""
        return {ref: self._gaps_of(ref) for ref in self._needs.tools}

    @cached_property
    def _needs(self) -> Needs:
        return needs_in((), self._items.values())

    def _refuse_errors(self, programs: Iterable[Program]) -> None:
        for program in programs:
            if errors := program.errors:
                path, start, _ = errors[0].span
                line = self.snapshot.source(path).line_at(start)[0] + 1
                raise InputError(
                    "An error could hide what a tool requires, so fix it first. "
                    f"{self.shown(path)}:{line}: {errors[0].message}"
                )

    def tool_named(self, written: str) -> str:
        """The ref of the tool with this name or ref."""
        spelt = [ref for ref in self.gaps if written in (ref, name_of(ref), without_kind(ref))]
        if len(spelt) > 1:
            raise InputError(f"Several tools are named `{written}`. Give {listing(spelt, 'or')}.")
        if spelt:
            return spelt[0]
        self._refuse_errors(self.programs)
        names = list(dict.fromkeys(map(name_of, self.gaps)))
        help = did_you_mean(nearest(written, names)) or f"It has {listing(names) or 'none'}."
        raise InputError(f"The project has no tool `{written}`. {help}")

    def label(self, ref: str) -> str:
        """A tool's name, or its ref if another tool has that name too."""
        return ref if sum(name_of(other) == name_of(ref) for other in self.gaps) > 1 else name_of(ref)

    def wanting(self, names: Sequence[str] = ()) -> list[Gaps]:
        """The named tools, or else all, that lack something. It refuses errors that could hide a gap."""
        if not names:
            self._refuse_errors(one for one in self.programs if not self._is_stray(one.entry.path))
        own = (ref for ref in self.gaps if ref in self._wanted_by_default)
        refs = list(dict.fromkeys(map(self.tool_named, names)) or own)
        self._refuse_errors(self._programs_deciding(refs))
        return [self.gaps[ref] for ref in refs if not self.gaps[ref].is_empty]

    @cached_property
    def _wanted_by_default(self) -> set[str]:
        """The declarations of the programs in `src`, of the project's entries, and of the asked sources."""
        entries = {
            entry.source for ref in self._entries.declared.values() for entry in self._entries.named(ref)
        }
        entries.update(self._asked)
        programs = (
            one for one in self.programs if one.entry.path in entries or not self._is_stray(one.entry.path)
        )
        own = {ref for ref, item in self._items.items() if not self._is_stray(item.path)}
        return own | {str(ref) for program in programs for ref in program.linked_refs}

    def _programs_deciding(self, refs: Sequence[str]) -> Iterator[Program]:
        """The programs that declare these tools, and those whose agents may need the tools' secrets."""
        homes = {self._items[ref].path for ref in refs}
        importers = self._entries.with_importers(
            self._items[ref].path for ref in refs if self.secrets_of(ref)
        )
        sources = homes.union(path for path in importers if not self._is_stray(path))
        return map(self._entries.program_with, sorted(sources))

    def _gaps_of(self, ref: str) -> Gaps:
        tool, binding = self._needs.tools[ref], self.bindings.get(ref)

        def lacking(wanted: Sequence[str], holder: object, *path: str) -> tuple[str, ...]:
            given = {text for _, text in strings_at(holder, *path)}
            return tuple(one for one in wanted if one not in given)

        memories = value_at(binding, "memories")
        granted = {
            (string_at(one, "ref"), string_at(one, "access"))
            for one in (memories if isinstance(memories, list) else ())
        }
        listed = members_at(self.profile_value, "secrets") if tool.secrets else {}
        return Gaps(
            ref,
            is_unbound=value_at(binding, "effect_contract") is None,
            grants=lacking(tool.grants, binding, "grants"),
            secrets=lacking(tool.secrets, binding, "secrets"),
            memories=tuple(pair for pair in tool.memories if pair not in granted),
            scopes=tuple(
                (agent, handle)
                for agent in self._agents_reaching(ref)
                for handle in lacking(tool.secrets, self._manifest_value, "agent_secret_scopes", agent)
            ),
            unlisted=tuple(handle for handle in tool.secrets if handle not in listed),
            missing_handler=self._missing_handler(ref),
            approval=_approval_of(self._items[ref]),
            former=self._former_refs.get(ref),
            signs_of_writing=tuple(self._signs_of_writing(ref)),
        )

    def _signs_of_writing(self, ref: str) -> Iterator[str]:
        if grants := [one for one in self._needs.tools[ref].grants if one in _WRITING_GRANTS]:
            yield f"requires {listing(grants)}"
        if _approval_of(self._items[ref]) is not None or value_at(self.bindings, ref, "approval_policy"):
            yield "needs an approval for each call"
        elif asker := self._approved_in.get(ref):
            yield f"is called after an approval in `{name_of(asker)}`"

    @cached_property
    def _approved_in(self) -> dict[str, str]:
        """For what is called after a `human.approve`, also through skills, the declaration that asks."""
        found: dict[str, str] = {}
        for asker, item in self._items.items():
            pending = _called_after_approval(item)
            while pending:
                if (ref := pending.pop()) not in found:
                    found[ref] = asker
                    pending += uses_of(self._items.get(ref)) if ref_kind(ref) == "skill" else ()
        return found

    @cached_property
    def _former_refs(self) -> dict[object, str]:
        return {one.wanted: str(one.path[-1]) for one in obsolete_entries(self._manifest_value, self._needs)}

    def imported_into(self, ref: str) -> str | None:
        """The module of a tool that comes from an MCP server."""
        item = self._items[ref]
        return item.ref.module if item.ref and is_imported(self.snapshot, item.path, item.ref) else None

    def secrets_of(self, ref: str) -> tuple[str, ...]:
        return self._needs.tools[ref].secrets

    def _agents_reaching(self, ref: str) -> Iterator[str]:
        """The agents that need this tool's secrets. One that needs them only for another tool is left out."""
        tool = self._needs.tools[ref]
        for agent, handles in self._needs.agents.items():
            if not handles.keys().isdisjoint(tool.secrets) and secrets_in_reach(
                agent, lambda owner: uses_of(self._items.get(owner)), {ref: tool}.get
            ):
                yield agent

    def script_of(self, ref: str) -> Path | None:
        """The file that a binding runs, or would run if it existed, where that can be told."""
        file = handler_file(self._manifest_value, ref, [self.manifest.parent, self.root])
        if file is None or not file.is_certain:
            return None
        return next(filter(self.snapshot.files.exists, file.places), file.places[0])

    def _missing_handler(self, ref: str) -> Path | None:
        path = self.script_of(ref)
        is_absent = path and path.suffix in LANGUAGE_OF_SUFFIX and not self.snapshot.files.exists(path)
        return path if path and is_absent and may_create(self.snapshot, self.root, path) else None

    @cached_property
    def language(self) -> Language | None:
        """The language of new handlers: the project file's, or else the one that the bindings share."""
        text = self.snapshot.files.text(self.root / PROJECT_FILE)
        project = json_values.parse_or_none(text) if isinstance(text, str) else None
        if stated := LANGUAGES.get(string_at(project, "language") or ""):
            return stated
        scripts = filter(None, map(self.script_of, self.bindings))
        used = {LANGUAGE_OF_SUFFIX[path.suffix] for path in scripts if path.suffix in LANGUAGE_OF_SUFFIX}
        return used.pop() if len(used) == 1 else None

    def needs_language(self, tools: Sequence[Gaps]) -> bool:
        new = (tool.ref for tool in tools if tool.ref not in self.bindings)
        return self.language is None and not all(map(self.imported_into, new))

    @property
    def bindings(self) -> dict[str, object]:
        return members_at(self._manifest_value, "bindings")

    @cached_property
    def _manifest_value(self) -> object:
        return self._loaded(self.manifest, "manifest")

    @cached_property
    def profile_value(self) -> object:
        return self._loaded(self.profile, "secrets")

    def text_of(self, path: Path) -> str | None:
        """A file's text as the author sees it, or None if there is no such file."""
        if not self.snapshot.files.exists(path):
            return None
        if isinstance(file := self.snapshot.files.source(path), Unreadable):
            raise InputError(f"`{self.shown(path)}` cannot be read: {file.reason}.")
        return file.text

    def _loaded(self, path: Path, kind: JsonKind) -> object:
        """A file's JSON, or None if it is absent or blank. One of the wrong shape is never edited."""
        text = self.text_of(path)
        if text is None or is_blank(text):
            return None
        try:
            value = json_values.parse(text)
        except json_values.NotJsonError as error:
            line = text.count("\n", 0, error.offset) + 1
            raise InputError(f"Fix `{self.shown(path)}` first. Line {line}: {error}") from None
        problems = validated(MODELS[kind], value)
        for problem in problems if isinstance(problems, list) else ():
            if problem.code is not HostError.ToolBindingReviewRequired:
                raise InputError(f"Fix `{self.shown(path)}` first. {problem.in_full}")
        return value


def is_blank(text: str) -> bool:
    return not text.removeprefix("\ufeff").strip()


def _called_after_approval(item: Item) -> list[str]:
    """The refs that a declaration calls only after its first `human.approve` statement."""
    if not (item.facts and isinstance(item.node, tree.Callable) and (body := item.node.first(tree.Do))):
        return []
    nodes = list(tree.descendants(body))
    ends = [one.end for one in nodes if isinstance(one, tree.Approval) and one.mode.text == "approve"]
    if not ends:
        return []
    names = [one.keyword for one in nodes if isinstance(one, tree.Call)]
    names += (one.target for one in nodes if isinstance(one, tree.Parallel))
    calls = [(name.start >= min(ends), str(item.facts.meanings.get(name))) for name in names]
    return [ref for is_after, ref in calls if is_after and (False, ref) not in calls]


def _approval_of(item: Item) -> tuple[str, ...] | None:
    assert isinstance(item.node, tree.Callable)
    if (clause := item.node.first(tree.ToolApproval)) is None:
        return None
    lines = clause.approval.every(tree.With)
    return tuple(" ".join(item.chunk.text[line.name.start : line.value.end].split()) for line in lines)
