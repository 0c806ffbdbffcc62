"""What mends each problem of a JSON file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from touba_core.base.codes import Hint, HostError, HostWarn
from touba_core.base.places import FileSpan
from touba_core.ide.edits import Action, Change, Edit
from touba_core.ide.host.checks import read
from touba_core.ide.host.files import HostFile, host_file
from touba_core.ide.host.scaffolding import NAMES, handler_text, languages_of, launcher
from touba_core.ide.host.subject import Subject
from touba_core.manifest import drafts, json_edits, plain
from touba_core.manifest.needs import name_of
from touba_core.manifest.problems import JsonPath, Problem

_GRANTS = (
    HostWarn.ManifestGrantMissing,
    HostWarn.ManifestSecretMissing,
    HostWarn.MemoryNotGrantedToBinding,
    HostWarn.SecretNotGrantedToAgent,
)
_OBSOLETE = (HostWarn.ManifestBindingObsolete, HostWarn.ManifestScopeObsolete, HostWarn.TriggerUnknown)
_SURPLUS = {
    Hint.UnusedGrant: "grant",
    Hint.UnusedSecret: "secret",
    Hint.UnusedMemoryGrant: "memory",
    Hint.UnusedSecretScope: "secret",
}
# What stands under a misspelt key has no force. Once the key is one of these, it has.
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


def mends(subject: Subject, problem: Problem) -> Iterator[Action]:
    file, path, wanted = subject.file, problem.path, problem.wanted
    name = name_of(problem.ref or "")
    match problem.code, wanted:
        case HostWarn.ManifestBindingMissing, _:
            yield from _drafts(subject, [problem], f"a draft binding for `{name}`")
        case HostError.ToolBindingReviewRequired, _:
            for meaning, contract in _CONTRACTS.items():
                text = json_edits.with_value(file.text, path, contract)
                yield Action(f"Effect contract: the handler {meaning}", _becoming(file, text))
        case code, _ if code in _GRANTS:
            yield _granting(f"Grant {_granted(problem)} to `{name}`", file, [problem])
        case Hint() as code, _:
            # By its place, since its text may be a pasted secret.
            title = f"Remove unused {_SURPLUS[code]} no. {int(_element(problem)[-1]) + 1} from `{name}`"
            yield _revoking(title, file, [problem])
        case HostWarn.BudgetExceeded | HostWarn.TriggerLimitExceeded, _:
            text = json_edits.with_value(file.text, path, wanted)
            yield Action(f"Lower `{path[-1]}` to {wanted}", _becoming(file, text), is_preferred=True)
        case HostWarn.TriggerSourceMismatch, _:
            text = json_edits.with_value(file.text, path, wanted)
            yield Action(f"Change the kind to `{wanted}`", _becoming(file, text), widens_authority=True)
        case code, _ if code in _OBSOLETE:
            if isinstance(wanted, str):
                text = json_edits.with_key_renamed(file.text, path, wanted)
                yield Action(f"Change to `{wanted}`", _becoming(file, text), widens_authority=True)
            yield Action("Remove this entry", _becoming(file, json_edits.without(file.text, path)))
        case HostWarn.HandlerStubMissing, Path() as place if subject.may_write(place):
            if stub := handler_text(subject, problem.ref or "", place):
                yield Action(f"Write a handler stub for `{name}`", Change(created={place: stub}))
        case HostWarn.SecretNotResolved, (Path() as profile, str(handle)) if subject.may_write(profile):
            if change := _secret_entry(subject, profile, handle):
                title = f"Read `{handle}` from the environment, in `{profile.name}`"
                yield Action(title, change, widens_authority=True)
        case HostError(), str(key) if key not in plain.members_at(_value(file), *path[:-1]):
            text = json_edits.with_key_renamed(file.text, path, key)
            yield Action(f"Change to `{key}`", _becoming(file, text), widens_authority=key in _GRANTING_KEYS)


def joint_mends(subject: Subject, problems: list[Problem]) -> Iterator[Action]:
    """One action for several problems of a sort."""
    unbound = [problem for problem in problems if problem.code is HostWarn.ManifestBindingMissing]
    if len(unbound) > 1:
        yield from _drafts(subject, unbound, f"draft bindings for all {len(unbound)} tools")
    lacks = [problem for problem in problems if problem.code in _GRANTS]
    if len(lacks) > 1 and len({problem.ref for problem in lacks}) == 1:
        title = f"Grant {', '.join(map(_granted, lacks))} to `{name_of(lacks[0].ref or '')}`"
        yield _granting(title, subject.file, lacks)
    surplus = [problem for problem in problems if problem.code in _SURPLUS]
    if len(surplus) > 1:
        yield _revoking(f"Remove these {len(surplus)} unused rights", subject.file, surplus)


def activations(subject: Subject, ref: str) -> Iterator[Action]:
    """A trigger may rightly have none, so no diagnostic asks for one."""
    file, trigger = subject.file, subject.needs.triggers.get(ref)
    manifest = _value(file)
    listed = manifest.get("triggers", {}) if isinstance(manifest, dict) else None
    if trigger and trigger.source_kind and isinstance(listed, dict) and ref not in listed:
        text = json_edits.with_value(file.text, ("triggers", ref), drafts.draft_activation(trigger))
        yield Action(f"Add a disabled activation for `{name_of(ref)}`", _becoming(file, text))


def _value(file: HostFile) -> object:
    return read(file.kind, file.text)[0]


def _drafts(subject: Subject, unbound: list[Problem], what: str) -> Iterator[Action]:
    snapshot, file = subject.snapshot, subject.file
    bindings = plain.members_at(_value(file), "bindings")
    taken = [text for ref in bindings for _, text in plain.strings_at(bindings, ref, "handler", "args")]
    languages = languages_of(snapshot, file.path)
    for language in languages:
        how = launcher(snapshot, subject.root, file.path, language)
        added = drafts.draft_bindings((problem.ref or "" for problem in unbound), how, taken)
        text = json_edits.with_members(file.text, ("bindings",), added)
        choice = f", in {NAMES[language]}" if len(languages) > 1 else ""
        yield Action(f"Add {what}{choice}", _becoming(file, text))


def _granted(problem: Problem) -> str:
    if isinstance(memory := problem.wanted, dict):
        return f"`{name_of(memory['ref'])} {memory['access']}`"
    return (
        f"`{problem.wanted}`"
        if problem.code is HostWarn.ManifestGrantMissing
        else f"the secret `{problem.wanted}`"
    )


def _granting(title: str, file: HostFile, lacks: Iterable[Problem]) -> Action:
    text = file.text
    for problem in lacks:
        text = json_edits.with_element(text, problem.path, problem.wanted)
    return Action(title, _becoming(file, text), widens_authority=True)


def _element(surplus: Problem) -> JsonPath:
    return surplus.path[:-1] if surplus.code is Hint.UnusedMemoryGrant else surplus.path


def _revoking(title: str, file: HostFile, surplus: list[Problem]) -> Action:
    text = file.text
    # From the last, so that the others keep their places.
    for path in sorted(map(_element, surplus), key=lambda path: path[-1], reverse=True):
        text = json_edits.without(text, path)
    return Action(title, _becoming(file, text), is_preferred=True)


def _secret_entry(subject: Subject, path: Path, handle: str) -> Change | None:
    profile = host_file(subject.snapshot, path)
    if profile is None:
        return Change(created={path: json_edits.new_document(drafts.draft_profile(handle))})
    value = _value(profile)
    if not isinstance(value, dict) or not isinstance(value.get("secrets", {}), dict):
        return None
    text = json_edits.with_value(profile.text, ("secrets", handle), drafts.secret_record(handle))
    return _becoming(profile, text)


def _becoming(file: HostFile, text: str) -> Change:
    """One edit, from the first character that differs to the last. It never splits a CRLF."""
    # Imported here because start-up time counts.
    from rapidfuzz.distance import Postfix, Prefix

    old = file.text
    start = len(old[: Prefix.similarity(old, text)].removesuffix("\r"))
    kept = len(old[len(old) - Postfix.similarity(old[start:], text[start:]) :].removeprefix("\n"))
    return Change([Edit(FileSpan(file.path, start, len(old) - kept), text[start : len(text) - kept])])
