"""Code actions that fix the host's files, create a project file, and offer to bind tools."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from touba_core.base.codes import Hint, HostError, HostWarn
from touba_core.base.refs import Ref, name_of
from touba_core.base.spans import FileSpan
from touba_core.ide.edits import Action, Change, Edit
from touba_core.ide.host.checks import problems, read, report_of
from touba_core.ide.host.context import HostContext, NearbySources
from touba_core.ide.host.handler_checks import handler_fixes
from touba_core.ide.host.json_files import host_file, own_files
from touba_core.manifest import json_edits, json_values, scaffolding
from touba_core.manifest.file_kinds import CHECKED, MANIFEST_FILE, profile_file
from touba_core.manifest.json_edits import new_document
from touba_core.manifest.json_values import JsonPath, Problem
from touba_core.manifest.scaffolding import Language, draft_project
from touba_core.project.discovery import project_root, project_using
from touba_core.project.disk import is_json
from touba_core.project.host_files import DEFAULT_PROFILE, may_create
from touba_core.project.layout import PROJECT_FILE
from touba_core.project.snapshot import Snapshot
from touba_core.runner.handler_code import LANGUAGE_OF_SUFFIX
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

LANGUAGE_NAMES: dict[Language, str] = {"python": "Python", "javascript": "JavaScript"}


@dataclass(frozen=True)
class BindAction(Action):
    """The offer to bind tools. It has no change of its own, since that depends on the author's answers."""

    tools: tuple[str, ...] = ()
    # None for the one that a run would use.
    manifest: Path | None = None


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
    yield from _bind_actions(context, here)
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
    if ref is None:
        yield from _project_file(snapshot, span.path)
        return
    manifests = own_files(snapshot, span.path, "manifest")
    contexts = [HostContext(snapshot, file, span.path) for file in manifests]
    contexts = [context for context in contexts if context.covers(span.path)]
    if not contexts and ref.name and span.path.is_absolute():
        yield from _without_manifest(snapshot, span.path, ref)
    for context in contexts:
        own = [problem for problem in problems(context) if problem.ref == str(ref)]
        others = [problem for problem in own if not _is_for_binding(context, problem)]
        found: list[Action] = [replace(action, fixes=None) for action in _bind_actions(context, own)]
        found += (action for problem in others for action in fixes_for(context, problem))
        found += [*bulk_fixes(context, others), *activations(context, str(ref))]
        where = f"{context.name}: " if len(contexts) > 1 else ""
        yield from (replace(action, title=where + action.title, is_preferred=False) for action in found)


def _without_manifest(snapshot: Snapshot, source: Path, ref: Ref) -> Iterator[Action]:
    if ref.kind == "tool":
        yield _bind_action(f"Bind `{ref.name}`", [str(ref)], None)
    elif (root := project_root(snapshot, source)) and not snapshot.files.exists(root / MANIFEST_FILE):
        trigger = needs_in([snapshot.program(source)]).triggers.get(str(ref))
        if trigger and trigger.source_kind:
            entry = {str(ref): scaffolding.draft_activation(trigger)}
            text = new_document({"manifest_version": "touba-manifest-v1", "triggers": entry})
            name = root / MANIFEST_FILE if _is_under_shared_src(snapshot, source) else MANIFEST_FILE
            title = f"Create `{name}`, with a disabled activation for `{ref.name}`"
            yield Action(title, Change(created={root / MANIFEST_FILE: text}))


def _bind_action(title: str, tools: Iterable[str], manifest: Path | None) -> BindAction:
    return BindAction(f"{title}…", Change(), widens_authority=True, tools=tuple(tools), manifest=manifest)


def _bind_actions(context: HostContext, problems: list[Problem]) -> Iterator[BindAction]:
    """One action for each tool that these problems are about, and one for all that are unbound."""
    by_tool: dict[str, list[Problem]] = {}
    for problem in problems:
        if problem.code is HostWarn.ManifestMissing:
            action = _bind_action("Bind the project's tools", context.needs.tools, None)
            yield replace(action, fixes=report_of(context, problem))
        elif problem.ref and _is_for_binding(context, problem):
            by_tool.setdefault(problem.ref, []).append(problem)
    if not by_tool:
        return
    bindings, path = json_values.members_at(_value(context.file), "bindings"), context.file.path
    unbound = dict.fromkeys(
        ref for ref in by_tool if json_values.value_at(bindings, ref, "effect_contract") is None
    )
    for ref, (first, *_) in list(by_tool.items())[:_MAX_PROBLEMS]:
        verb = "Bind" if ref in unbound else "Complete the binding of"
        yield replace(_bind_action(f"{verb} `{name_of(ref)}`", [ref], path), fixes=report_of(context, first))
    if len(unbound) > 1:
        yield _bind_action(f"Bind all {len(unbound)} tools", unbound, path)


def _is_for_binding(context: HostContext, problem: Problem) -> bool:
    """Whether binding the problem's tool fixes it."""
    if context.file.kind != "manifest" or not context.file.path.is_absolute():
        return False
    match problem.code, problem.wanted:
        case HostWarn.HandlerStubMissing, Path() as place:
            is_fixed = place.suffix in LANGUAGE_OF_SUFFIX and may_create(
                context.snapshot, context.root, place
            )
        case HostWarn.SecretNotResolved, (Path() as place, _):
            is_default = place == context.root / profile_file(DEFAULT_PROFILE)
            is_fixed = is_default and may_create(context.snapshot, context.root, place)
        case code, _:
            is_fixed = code in (
                HostWarn.ManifestBindingMissing,
                HostError.ToolBindingReviewRequired,
                *_GRANTS,
            )
    return is_fixed and problem.ref in context.needs.tools


def fixes_for(context: HostContext, problem: Problem) -> Iterator[Action]:
    """The fixes for one problem of a JSON file, apart from binding its tool."""
    file, path, wanted = context.file, problem.path, problem.wanted
    name = name_of(problem.ref or "")
    match problem.code, wanted:
        # A tool that no source declares cannot be bound, but its manifest can still be made to load.
        case HostError.ToolBindingReviewRequired, _ if not _is_for_binding(context, problem):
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
        case HostWarn.GeneratedCodeOutdated | HostWarn.HandlerEnvironmentUnused, _:
            yield from handler_fixes(context, problem)
        case HostWarn.McpRetryModeUnsupported, _:
            text = json_edits.with_value(file.text, path, wanted)
            yield Action(f"Change `retry_mode` to `{wanted}`", _change_to(file, text))
        case HostWarn.TriggerSourceMismatch, _:
            text = json_edits.with_value(file.text, path, wanted)
            yield Action(f"Change the kind to `{wanted}`", _change_to(file, text), widens_authority=True)
        case code, _ if code in _OBSOLETE:
            if isinstance(wanted, str):
                text = json_edits.with_key_renamed(file.text, path, wanted)
                yield Action(f"Change to `{wanted}`", _change_to(file, text), widens_authority=True)
            yield Action("Remove this entry", _change_to(file, json_edits.without(file.text, path)))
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
    missing = [problem for problem in problems if problem.code is HostWarn.SecretNotGrantedToAgent]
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
    return Change([edit_between(file.path, file.text, text)])


def edit_between(path: Path, old: str, new: str) -> Edit:
    """One edit that gives a file a new text, from the first difference to the last. CRLFs stay whole."""
    # Imported here because start-up time counts.
    from rapidfuzz.distance import Postfix, Prefix

    start = len(old[: Prefix.similarity(old, new)].removesuffix("\r"))
    kept = len(old[len(old) - Postfix.similarity(old[start:], new[start:]) :].removeprefix("\n"))
    return Edit(FileSpan(path, start, len(old) - kept), new[start : len(new) - kept])


def _project_file(snapshot: Snapshot, source: Path) -> Iterator[Action]:
    """Creates the project file, for a source under `src` that has none."""
    root = project_root(snapshot, source)
    if root is None or snapshot.layout(source).project_root or not source.is_relative_to(root / "src"):
        return
    # It would make one project of everything there, or of the whole home folder.
    if _is_under_shared_src(snapshot, source):
        return
    entry = _only_strategy(NearbySources(snapshot, root / PROJECT_FILE))
    for language, name in LANGUAGE_NAMES.items():
        created = {root / PROJECT_FILE: new_document(draft_project(language, entry))}
        # Nothing is wrong, so as a quick fix it would only keep a light bulb lit.
        yield Action(f"Create `{PROJECT_FILE}`, for handlers in {name}", Change(created=created), "source")


def _is_under_shared_src(snapshot: Snapshot, source: Path) -> bool:
    outline = snapshot.outline(source)
    return outline is not None and snapshot.layout(source).is_under_shared_src(outline)


def _only_strategy(sources: NearbySources) -> str | None:
    strategies = [ref for outline in sources.own for ref in outline.refs if ref.kind == "strategy"]
    return str(strategies[0]) if len(strategies) == 1 else None
