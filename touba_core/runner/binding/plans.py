"""Works out the files that bind some tools, and writes all of them or none."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from touba_core.base.diagnostic import listing
from touba_core.base.refs import name_of
from touba_core.manifest import json_edits, scaffolding
from touba_core.manifest.json_values import members_at, parse, string_at, strings_at, value_at
from touba_core.manifest.scaffolding import Language
from touba_core.manifest.secret_store import store_record
from touba_core.project.atomic_writes import FileChangedError, replace_file, rewrite_text
from touba_core.project.host_files import display_path, may_create
from touba_core.runner.binding.gaps import Gaps, ProjectBindings, is_blank
from touba_core.runner.errors import InputError
from touba_core.runner.handler_code import launcher_for, outdated_files, stub_files

Effect = Literal["read-only", "writes", "idempotent"]

CONTRACTS: dict[Effect, dict[str, str]] = {
    "read-only": {"kind": "none"},
    "writes": {"kind": "external_write", "retry_mode": "none"},
    "idempotent": {"kind": "external_write", "retry_mode": "idempotency_key"},
}
MEANINGS: dict[Effect, str] = {
    "read-only": "changes nothing outside the run",
    "writes": "writes outside the run, and is never sent again while its outcome is unknown",
    "idempotent": "writes outside the run, and may be sent again with the same idempotency key",
}
WRITES_QUESTION = "Does it write outside the run, such as to pay, send or save something?"
KEY_QUESTION = "Does that service take an idempotency key, so that it ignores a repeated request?"

_SENT_AGAIN = (
    "A call of a read-only tool is sent again after a crash, so any write that it makes could happen twice."
)
_CHANGED = "The tools or their files changed while you were being asked, so nothing was written. Try again."


@dataclass(frozen=True)
class Answers:
    """What the author has agreed to."""

    # The tools, with the gaps that they were shown.
    tools: Sequence[Gaps]
    # For each of them that is unbound, by its ref.
    effects: Mapping[str, Effect] = field(default_factory=dict)
    # For a project that does not say.
    language: Language | None = None

    @property
    def read_only_warning(self) -> str | None:
        """Names the tools that were said not to write, though the program suggests that they do."""
        doubts = [
            f"`{tool.name}` {' and '.join(tool.signs_of_writing)}."
            for tool in self.tools
            if tool.is_unbound and tool.signs_of_writing and self.effects.get(tool.ref) == "read-only"
        ]
        return " ".join([_SENT_AGAIN, *doubts]) if doubts else None


class PlannedFile(NamedTuple):
    path: Path
    # None for a new file.
    old: str | None
    new: str
    # What it is, such as "the manifest".
    role: str


@dataclass(frozen=True)
class Plan:
    answers: Answers
    # The manifest is last, so that no binding exists before its handler.
    files: list[PlannedFile]
    # The handlers that it writes, and those of newly bound tools that exist and are kept.
    stubs: list[Path]
    kept: list[Path]
    # The bindings that remain drafts, and so keep the manifest from loading.
    drafts: list[str]

    @property
    def drafts_note(self) -> str | None:
        names = listing(map(name_of, self.drafts))
        return f"The manifest does not load while it has a draft binding for {names}." if names else None


def plan_bindings(project: ProjectBindings, answers: Answers) -> Plan:
    """Plans the files. It raises `InputError` if one of them may not be written."""
    new = _new_bindings(project, answers)
    manifest = _manifest_text(project, answers, new)
    scripts = {ref: project.root / (string_at(one, "handler", "args", 0) or "") for ref, one in new.items()}
    scripts |= {tool.ref: tool.missing_handler for tool in answers.tools if tool.missing_handler}
    kept = list(filter(project.snapshot.files.exists, scripts.values()))
    code = outdated_files(project.snapshot, project.root, [project.manifest])
    code |= stub_files(project.snapshot, project.root, scripts) if scripts else {}
    roles = {path: f"a stub of the handler of {name_of(ref)}" for ref, path in scripts.items()}
    texts = [
        (path, text, roles.get(path, "generated code")) for path, text in code.items() if path not in kept
    ]
    if handles := list(dict.fromkeys(handle for tool in answers.tools for handle in tool.unlisted)):
        role = f"the secrets profile, with {', '.join(handles)}"
        texts.append((project.profile, profile_text(project, handles), role))
    if any(tool.is_unbound or tool.adds_rights for tool in answers.tools):
        texts.append((project.manifest, manifest, "the manifest"))
    bindings = members_at(parse(manifest), "bindings")
    return Plan(
        answers,
        [planned_file(project, *one) for one in texts],
        [path for path in scripts.values() if path not in kept],
        kept,
        [ref for ref, binding in bindings.items() if value_at(binding, "effect_contract") is None],
    )


def replanned(project: ProjectBindings, shown: Plan) -> Plan:
    """Plans again on the files as they are after the questions, so that no edit made meanwhile is lost.

    It raises `InputError` unless the same rights go into the same files as the author was shown.
    """
    answers = shown.answers
    refs = [tool.ref for tool in answers.tools]
    if refs and (not project.gaps.keys() >= set(refs) or project.wanting(refs) != list(answers.tools)):
        raise InputError(_CHANGED)
    plan = plan_bindings(project, answers)
    if _outline(plan) != _outline(shown):
        raise InputError(_CHANGED)
    return plan


def _outline(plan: Plan) -> list[tuple[Path, bool]]:
    return [(file.path, file.old is None) for file in plan.files]


def planned_file(project: ProjectBindings, path: Path, text: str, role: str) -> PlannedFile:
    """Checks where a file goes. Its path may come from a run plan, and it or a link may lead anywhere."""
    snapshot, root = project.snapshot, project.root
    real = snapshot.files.disk[path].real
    old = project.text_of(real)
    # A manifest that the reference toolchain has built lies in a hidden folder.
    if not (may_create(snapshot, root, real) or (old is not None and real.is_relative_to(root))):
        raise InputError(
            f"`{project.shown(real)}` would be {role}, but it is outside the project, in a hidden folder "
            "or under a file, so nothing was written."
        )
    return PlannedFile(real, old, text, role)


def _new_bindings(project: ProjectBindings, answers: Answers) -> dict[str, object]:
    tools = [tool for tool in answers.tools if tool.ref not in project.bindings]
    if not tools:
        return {}
    for tool in tools:
        if module := project.imported_into(tool.ref):
            raise InputError(
                f"`{tool.name}` comes from an MCP server, so it needs no handler. "
                f"Bind it with `touba import mcp {module}`. Nothing was written."
            )
    if (language := answers.language or project.language) is None:
        raise InputError(_CHANGED)
    launcher = launcher_for(project.snapshot, project.root, project.manifest, language)
    bound = project.bindings
    taken = [text for ref in bound for _, text in strings_at(bound, ref, "handler", "args")]
    taken += (display_path(path, project.root) for path in map(project.script_of, bound) if path)
    drafts = scaffolding.draft_bindings((tool.ref for tool in tools), launcher, taken)
    return {
        tool.ref: members_at(drafts, tool.ref)
        | _rights(tool)
        | {"effect_contract": CONTRACTS[answers.effects[tool.ref]]}
        for tool in tools
    }


def _rights(tool: Gaps) -> dict[str, list[object]]:
    return {
        "grants": list(tool.grants),
        "secrets": list(tool.secrets),
        "memories": [{"ref": ref, "access": access} for ref, access in tool.memories],
    }


def _manifest_text(project: ProjectBindings, answers: Answers, new: dict[str, object]) -> str:
    text = manifest_or_empty(project)
    if new:
        text = json_edits.with_members(text, ("bindings",), new)
    for tool in (tool for tool in answers.tools if tool.ref not in new):
        for key, values in _rights(tool).items():
            for value in values:
                text = json_edits.with_element(text, ("bindings", tool.ref, key), value)
        if tool.is_unbound:
            contract = CONTRACTS[answers.effects[tool.ref]]
            text = json_edits.with_value(text, ("bindings", tool.ref, "effect_contract"), contract)
    for agent, handle in dict.fromkeys(scope for tool in answers.tools for scope in tool.scopes):
        text = json_edits.with_element(text, ("agent_secret_scopes", agent), handle)
    return text


def profile_text(project: ProjectBindings, handles: list[str]) -> str:
    records: dict[str, object] = {
        handle: store_record(handle, project.root, project.profile)
        if project.reads_store
        else scaffolding.secret_record(handle)
        for handle in handles
    }
    text = _text_or(project, project.profile, {"secrets_version": "touba-secrets-v1"})
    return json_edits.with_members(text, ("secrets",), records)


def manifest_or_empty(project: ProjectBindings) -> str:
    return _text_or(project, project.manifest, {"manifest_version": "touba-manifest-v1"})


def _text_or(project: ProjectBindings, path: Path, empty: object) -> str:
    text = project.text_of(path)
    return json_edits.new_document(empty) if text is None or is_blank(text) else text


@contextmanager
def written(files: Iterable[PlannedFile]) -> Iterator[None]:
    """Writes files to the disk, and undoes that if one of them fails, or the block does."""
    with ExitStack() as undo:
        for file in files:
            try:
                _write(file, undo)
            except (FileChangedError, FileExistsError):
                raise InputError(_CHANGED) from None
            except OSError as error:
                text = f"{file.path} cannot be written: {error.strerror}. Nothing was changed."
                raise InputError(text) from None
        yield
        undo.pop_all()


def _write(file: PlannedFile, undo: ExitStack) -> None:
    if file.old is not None:
        # A buffer may have the byte order mark, which `rewrite_text` keeps by itself.
        old, new = file.old.removeprefix("\ufeff"), file.new.removeprefix("\ufeff")
        rewrite_text(file.path, old, new)
        undo.callback(_quietly, lambda: rewrite_text(file.path, new, old))
        return
    if os.path.lexists(file.path):
        raise FileExistsError
    for folder in reversed(file.path.parents):
        if not folder.exists():
            folder.mkdir()
            undo.callback(_quietly, folder.rmdir)
    undo.callback(_quietly, file.path.unlink)
    replace_file(file.path, file.new.encode(errors="surrogateescape"))


def _quietly(step: Callable[[], object]) -> None:
    """A failure to undo must not hide the failure that is being undone."""
    with suppress(OSError):
        step()
