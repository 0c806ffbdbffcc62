"""Code actions that fix the host's files, and that create project files, manifests and handlers."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import get_args

from touba_core.base.codes import Hint, HostError, HostWarn
from touba_core.base.refs import Ref, name_of
from touba_core.base.spans import FileSpan
from touba_core.ide.edits import Action, Change, Edit
from touba_core.ide.host.checks import problems, read, report_of
from touba_core.ide.host.context import HostContext, NearbySources, project_file
from touba_core.ide.host.json_files import host_file, own_files
from touba_core.manifest import json_edits, json_values, scaffolding
from touba_core.manifest.file_kinds import CHECKED, MANIFEST_FILE
from touba_core.manifest.json_edits import new_document
from touba_core.manifest.json_values import JsonPath, Problem
from touba_core.manifest.scaffolding import LANGUAGES, Language, Launcher, draft_manifest, draft_project
from touba_core.project.discovery import project_root, project_using
from touba_core.project.disk import is_json
from touba_core.project.host_files import may_create
from touba_core.project.layout import PROJECT_FILE
from touba_core.project.snapshot import Snapshot
from touba_core.runner.json_files import HostFile, span_of
from touba_core.runner.needs import needs_in
from touba_core.syntax import tree

# Every missing binding is marked on the one key `bindings`, and a menu of hundreds helps nobody.
_MAX_PROBLEMS = 20

_GRANTS = (
    HostWarn.ManifestGrantMissing,
    HostWarn.ManifestSecretMissing,
    HostWarn.MemoryNotGrantedToBinding,
    HostWarn.SecretNotGrantedToAgent,
)
_OBSOLETE = (HostWarn.ManifestBindingObsolete, HostWarn.ManifestScopeObsolete, HostWarn.TriggerUnknown)
_UNUSED_RIGHTS = {
    Hint.UnusedGrant: "grant",
    Hint.UnusedSecret: "secret",
    Hint.UnusedMemoryGrant: "memory",
    Hint.UnusedSecretScope: "secret",
}
# A value under a misspelt key has no effect, so correcting the key to one of these grants something.
_GRANTING_KEYS = frozenset(
    {"bindings", "grants", "secrets", "memories", "ref", "access", "agent_secret_scopes"}
    | {"triggers", "enabled", "payload", "map", "content_types", "entry", "entrypoints", "packages"}
    | {"code_paths", "read_paths", "write_paths", "local_sockets", "compensation", "entry_ref"}
    | {"configuration", "binding_fragments", "resource_bindings"}
)
_CONTRACTS: dict[str, dict[str, str]] = {
    "changes nothing outside the run": {"kind": "none"},
    **{
        f"writes outside the run, and {retry}": {"kind": "external_write", "retry_mode": mode}
        for mode, retry in (
            ("idempotency_key", "is safe to retry with the same key"),
            ("reconcile", "must be reconciled before a retry"),
            ("none", "must never be retried"),
        )
    },
}

_LANGUAGE_NAMES: dict[Language, str] = {"python": "Python", "javascript": "JavaScript"}

_BY_SUFFIX: dict[str, Language] = {".py": "python", ".mjs": "javascript", ".js": "javascript"}
_VENV_PYTHONS = (".venv/bin/python", ".venv/Scripts/python.exe")


def host_actions(snapshot: Snapshot, span: FileSpan) -> list[Action]:
    return list(_in_json(snapshot, span) if is_json(span.path) else _in_source(snapshot, span))


def _in_json(snapshot: Snapshot, span: FileSpan) -> Iterator[Action]:
    file = host_file(snapshot, span.path)
    if file and file.kind == "scenario":
        # Imported here to keep pydantic out of the server's start-up.
        from touba_core.ide.host.scenarios import scenario_actions

        yield from scenario_actions(snapshot, file, _whole_lines(snapshot, span))
    if file is None or file.kind not in CHECKED:
        return
    context, lines = HostContext(snapshot, file), _whole_lines(snapshot, span)
    placed = ((problem, span_of(file, problem)) for problem in problems(context))
    here = [problem for problem, at in placed if lines.start <= at.start <= lines.end]
    for problem in here[:_MAX_PROBLEMS]:
        yield from (
            replace(action, fixes=report_of(context, problem)) for action in fixes_for(context, problem)
        )
    yield from bulk_fixes(context, here)


def _whole_lines(snapshot: Snapshot, span: FileSpan) -> FileSpan:
    file = snapshot.source(span.path)
    start, text = file.line(file.line_at(span.end)[0])
    return FileSpan(span.path, file.line(file.line_at(span.start)[0])[0], start + len(text))


def _in_source(snapshot: Snapshot, span: FileSpan) -> Iterator[Action]:
    """The actions on an item's first line only, since editors ask whenever the cursor moves."""
    item = snapshot.program(span.path).entry.item_at(span.start)
    if item is None or "\n" in item.chunk.text[: span.start - item.offset]:
        return
    ref = item.symbol.ref if item.symbol else None
    if not (isinstance(item.node, tree.ModuleLine) or (ref and ref.kind in ("tool", "agent", "trigger"))):
        return
    # A package's tools are bound by the project that uses it.
    if project_using(snapshot, span.path):
        return
    contexts = [HostContext(snapshot, file, span.path) for file in own_files(snapshot, span.path, "manifest")]
    contexts = [context for context in contexts if context.covers(span.path)]
    if ref is None:
        # With nothing wrong, these would only keep a light bulb lit.
        created = new_project(snapshot, span.path, has_manifest=bool(contexts))
        yield from (replace(action, kind="source") for action in created)
    elif not contexts and ref.kind != "agent":
        yield from new_project(snapshot, span.path, has_manifest=False)
    for context in contexts if ref else ():
        own = [problem for problem in problems(context) if problem.ref == str(ref)]
        found = [action for problem in own for action in fixes_for(context, problem)]
        found += [*bulk_fixes(context, own), *activations(context, str(ref))]
        where = f"{context.name}: " if len(contexts) > 1 else ""
        yield from (replace(action, title=where + action.title, is_preferred=False) for action in found)


def fixes_for(context: HostContext, problem: Problem) -> Iterator[Action]:
    """The fixes for one problem of a JSON file."""
    file, path, wanted = context.file, problem.path, problem.wanted
    name = name_of(problem.ref or "")
    match problem.code, wanted:
        case HostWarn.ManifestMissing, _:
            yield from new_project(context.snapshot, file.path, has_manifest=False)
        case HostWarn.ManifestBindingMissing, _:
            yield from _drafts(context, [problem], f"a draft binding for `{name}`")
        case HostError.ToolBindingReviewRequired, _:
            for meaning, contract in _CONTRACTS.items():
                text = json_edits.with_value(file.text, path, contract)
                yield Action(f"Effect contract: the handler {meaning}", _change_to(file, text))
        case code, _ if code in _GRANTS:
            yield _granting(f"Grant {_granted(problem)} to `{name}`", file, [problem])
        case Hint() as code, _:
            # It is named by its position, since its text may be a pasted secret.
            title = f"Remove unused {_UNUSED_RIGHTS[code]} no. {int(_element(problem)[-1]) + 1} from `{name}`"
            yield _revoking(title, file, [problem])
        case HostWarn.BudgetExceeded | HostWarn.TriggerLimitExceeded, _:
            text = json_edits.with_value(file.text, path, wanted)
            yield Action(f"Lower `{path[-1]}` to {wanted}", _change_to(file, text), is_preferred=True)
        case HostWarn.TriggerSourceMismatch, _:
            text = json_edits.with_value(file.text, path, wanted)
            yield Action(f"Change the kind to `{wanted}`", _change_to(file, text), widens_authority=True)
        case code, _ if code in _OBSOLETE:
            if isinstance(wanted, str):
                text = json_edits.with_key_renamed(file.text, path, wanted)
                yield Action(f"Change to `{wanted}`", _change_to(file, text), widens_authority=True)
            yield Action("Remove this entry", _change_to(file, json_edits.without(file.text, path)))
        case HostWarn.HandlerStubMissing, Path() as place if may_create(
            context.snapshot, context.root, place
        ):
            if stub := handler_text(context, problem.ref or "", place):
                yield Action(f"Write a handler stub for `{name}`", Change(created={place: stub}))
        case HostWarn.SecretNotResolved, (Path() as profile, str(handle)) if may_create(
            context.snapshot, context.root, profile
        ):
            if change := _secret_entry(context, profile, handle):
                title = f"Read `{handle}` from the environment, in `{profile.name}`"
                yield Action(title, change, widens_authority=True)
        case HostError(), str(key) if key not in json_values.members_at(_value(file), *path[:-1]):
            text = json_edits.with_key_renamed(file.text, path, key)
            yield Action(f"Change to `{key}`", _change_to(file, text), widens_authority=key in _GRANTING_KEYS)


def bulk_fixes(context: HostContext, problems: list[Problem]) -> Iterator[Action]:
    """The actions that each fix several problems of one kind."""
    unbound = [problem for problem in problems if problem.code is HostWarn.ManifestBindingMissing]
    if len(unbound) > 1:
        yield from _drafts(context, unbound, f"draft bindings for all {len(unbound)} tools")
    missing = [problem for problem in problems if problem.code in _GRANTS]
    if len(missing) > 1 and len({problem.ref for problem in missing}) == 1:
        title = f"Grant {', '.join(map(_granted, missing))} to `{name_of(missing[0].ref or '')}`"
        yield _granting(title, context.file, missing)
    surplus = [problem for problem in problems if problem.code in _UNUSED_RIGHTS]
    if len(surplus) > 1:
        yield _revoking(f"Remove these {len(surplus)} unused rights", context.file, surplus)


def activations(context: HostContext, ref: str) -> Iterator[Action]:
    """The action that adds a trigger's disabled activation. Having none is no mistake."""
    file, trigger = context.file, context.needs.triggers.get(ref)
    manifest = _value(file)
    listed = manifest.get("triggers", {}) if isinstance(manifest, dict) else None
    if trigger and trigger.source_kind and isinstance(listed, dict) and ref not in listed:
        text = json_edits.with_value(file.text, ("triggers", ref), scaffolding.draft_activation(trigger))
        yield Action(f"Add a disabled activation for `{name_of(ref)}`", _change_to(file, text))


def _value(file: HostFile) -> object:
    return read(file.kind, file.text)[0]


def _drafts(context: HostContext, unbound: list[Problem], what: str) -> Iterator[Action]:
    snapshot, file = context.snapshot, context.file
    bindings = json_values.members_at(_value(file), "bindings")
    taken = [text for ref in bindings for _, text in json_values.strings_at(bindings, ref, "handler", "args")]
    languages = languages_of(snapshot, file.path)
    for language in languages:
        how = launcher(snapshot, context.root, file.path, language)
        added = scaffolding.draft_bindings((problem.ref or "" for problem in unbound), how, taken)
        text = json_edits.with_members(file.text, ("bindings",), added)
        choice = f", in {_LANGUAGE_NAMES[language]}" if len(languages) > 1 else ""
        yield Action(f"Add {what}{choice}", _change_to(file, text))


def _granted(problem: Problem) -> str:
    if isinstance(memory := problem.wanted, dict):
        return f"`{name_of(memory['ref'])} {memory['access']}`"
    is_secret = problem.code is not HostWarn.ManifestGrantMissing
    return f"the secret `{problem.wanted}`" if is_secret else f"`{problem.wanted}`"


def _granting(title: str, file: HostFile, missing: Iterable[Problem]) -> Action:
    text = file.text
    for problem in missing:
        text = json_edits.with_element(text, problem.path, problem.wanted)
    return Action(title, _change_to(file, text), widens_authority=True)


def _element(surplus: Problem) -> JsonPath:
    return surplus.path[:-1] if surplus.code is Hint.UnusedMemoryGrant else surplus.path


def _revoking(title: str, file: HostFile, surplus: list[Problem]) -> Action:
    text = file.text
    # The last goes first, so that the indices of the others stay valid.
    for path in sorted(map(_element, surplus), key=lambda path: path[-1], reverse=True):
        text = json_edits.without(text, path)
    return Action(title, _change_to(file, text), is_preferred=True)


def _secret_entry(context: HostContext, path: Path, handle: str) -> Change | None:
    profile = host_file(context.snapshot, path)
    if profile is None:
        return Change(created={path: json_edits.new_document(scaffolding.draft_profile(handle))})
    value = _value(profile)
    if not isinstance(value, dict) or not isinstance(value.get("secrets", {}), dict):
        return None
    text = json_edits.with_value(profile.text, ("secrets", handle), scaffolding.secret_record(handle))
    return _change_to(profile, text)


def _change_to(file: HostFile, text: str) -> Change:
    """One edit that gives a file this text, from the first difference to the last. CRLFs stay whole."""
    # Imported here because start-up time counts.
    from rapidfuzz.distance import Postfix, Prefix

    old = file.text
    start = len(old[: Prefix.similarity(old, text)].removesuffix("\r"))
    kept = len(old[len(old) - Postfix.similarity(old[start:], text[start:]) :].removeprefix("\n"))
    return Change([Edit(FileSpan(file.path, start, len(old) - kept), text[start : len(text) - kept])])


def languages_of(snapshot: Snapshot, path: Path) -> list[Language]:
    """The language of the project's handlers, or every language if no project file names one."""
    project = project_file(snapshot, path)
    stated = LANGUAGES.get((project and project.string_at("language")) or "")
    return [stated] if stated else list(get_args(Language))


def launcher(snapshot: Snapshot, root: Path, manifest: Path, language: Language) -> Launcher:
    own_python = next((name for name in _VENV_PYTHONS if snapshot.files.exists(root / name)), "python3")
    cwd = Path(os.path.relpath(root, manifest.parent)).as_posix()
    return Launcher(language, own_python if language == "python" else "node", cwd)


def new_project(snapshot: Snapshot, path: Path, *, has_manifest: bool) -> Iterator[Action]:
    """Creates the project file and the manifest, where missing. A file outside `src` gets no project file."""
    root = project_root(snapshot, path)
    if root is None or not path.is_absolute():
        return
    is_laid_out = snapshot.layout(path).project_root is None and path.is_relative_to(root / "src")
    for language in languages_of(snapshot, path):
        created = {}
        if is_laid_out:
            entry = _only_strategy(NearbySources(snapshot, root / PROJECT_FILE))
            created[root / PROJECT_FILE] = new_document(draft_project(language, entry))
        if not has_manifest and not snapshot.files.exists(root / MANIFEST_FILE):
            created |= _manifest(snapshot.with_texts(created), root, path, language)
        if created:
            names = " and ".join(f"`{file.name}`" for file in created)
            yield Action(
                f"Create {names}, for handlers in {_LANGUAGE_NAMES[language]}", Change(created=created)
            )


def _only_strategy(sources: NearbySources) -> str | None:
    strategies = [ref for outline in sources.own for ref in outline.refs if ref.kind == "strategy"]
    return str(strategies[0]) if len(strategies) == 1 else None


def _manifest(snapshot: Snapshot, root: Path, asked_in: Path, language: Language) -> dict[Path, str]:
    path = root / MANIFEST_FILE
    is_in_project = project_file(snapshot, path) and (
        is_json(asked_in) or asked_in.is_relative_to(root / "src")
    )
    if is_in_project:
        needs = HostContext(snapshot, HostFile(path, "manifest", "")).needs
    else:
        needs = needs_in([snapshot.program(asked_in)])
    if not (needs.tools or needs.triggers):
        return {}
    return {path: new_document(draft_manifest(needs, launcher(snapshot, root, path, language)))}


def handler_text(context: HostContext, ref: str, path: Path) -> str | None:
    """The stub of a tool's handler. None for an unsupported language, or while its module has errors."""
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.compiler.linker import compile_program
    from touba_core.manifest.scaffolding import handler_stub

    language, tool = _BY_SUFFIX.get(path.suffix), Ref.parse(ref)
    item = tool and context.declaration(tool)
    if not (language and item) or (program := context.snapshot.program(item.path)).errors:
        return None
    definitions = compile_program(program).definitions
    [definition] = (found for found in definitions.tools if found.id == ref)
    return handler_stub(definition, {found.id: found for found in definitions.types}, language)
