"""Compares the JSON files that grant something: manifests, run plans, secrets profiles, rules and the rest.

A change to a key that is not known to be harmless is a gain. Only a manifest's values are ever shown, since
any other may be a pasted secret.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from touba_core.air import model as air
from touba_core.authority.changes import change, limit_changes, member_changes
from touba_core.authority.findings import ChangeKind, Finding, named, quoted
from touba_core.authority.manifest_changes import manifest_changes
from touba_core.authority.shapes import Shapes
from touba_core.base.printable import is_plain
from touba_core.base.refs import REF_PATTERN, module_of
from touba_core.manifest import json_values
from touba_core.manifest.consistency import instant
from touba_core.manifest.file_kinds import JsonKind
from touba_core.manifest.json_values import members_at, value_at
from touba_core.manifest.model import Manifest
from touba_core.manifest.project_files import PlanEntry, RunProfile
from touba_core.manifest.rules_file import RulesFile, WrittenRule
from touba_core.manifest.settings_file import SettingsLimits
from touba_core.manifest.validation import MODELS, parsed_as
from touba_core.project.host_files import RULES_FILE, display_path, path_from
from touba_core.review import reports, wording
from touba_core.review.entries import planned_entries
from touba_core.review.gate.members import MemberRenames
from touba_core.review.gate.results import Change, as_code, note_on
from touba_core.review.gate.rules import rule_changes
from touba_core.review.gate.versions import ManifestPair, Version, Versions
from touba_core.review.settings import named_modules
from touba_core.runtime.options import Options

_Json = Mapping[str, Any]
# A finding, and the key of the file at which it is shown.
_Found = Iterator[tuple[Finding, str]]
_DEFAULT_PROFILES = {"prod": {"require_supply_chain_lock": True, "supply_chain_lock": "touba.lock.json"}}
# The limits that a run has even if its settings leave them out.
_DEFAULT_LIMITS: dict[str, Any] = {
    key: Options.model_fields[key].default
    for key in SettingsLimits.model_fields
    if key in Options.model_fields
}


def file_change(versions: Versions, path: Path, finding: Finding, key: str = "") -> Change:
    """Shows a change to a file as a whole, at the line that first has a key."""
    line = _line_of(versions, path, key)
    row = reports.finding_row(finding)._replace(text=f"{quoted(finding.subject)} {finding.text}")
    return Change(finding, row._replace(note=f"line {line}" if line > 1 else ""), path, line)


def subject_of(versions: Versions, path: Path) -> str:
    return display_path(path, versions.baseline.revision.root)


def _line_of(versions: Versions, path: Path, key: str) -> int:
    before, found, _ = (versions.new.text(path) or "").partition(json.dumps(key, ensure_ascii=False))
    return before.count("\n") + 1 if key and found else 1


def host_file_changes(versions: Versions) -> Iterator[Change]:
    for pair in filter(versions.is_tracked, versions.manifest_pairs):
        yield from _of_manifests(versions, pair)
    renamed_in = versions.new.host_files if versions.renames else {}
    resources = {path: kind for path, kind in renamed_in.items() if kind == "resources"}
    for path, kind in (versions.changed_host_files | resources).items():
        if kind in _COMPARISONS:
            yield from (
                file_change(versions, path, *found) for found in _File(versions, path, kind).changes()
            )
    kinds = (*versions.old.host_files.items(), *versions.new.host_files.items())
    for path in dict.fromkeys(
        [versions.root / RULES_FILE, *(path for path, kind in kinds if kind == "rules")]
    ):
        yield from _of_rules(versions, path)
    yield from _of_built_programs(versions)


def _unusable(subject: str, reason: str) -> Finding:
    return change(True, "file", subject, f"cannot be used, so it cannot be compared: {as_code(reason)}")


def _of_manifests(versions: Versions, pair: ManifestPair) -> Iterator[Change]:
    path = pair.new_path or pair.old_path
    if path is None:
        return
    # A rename can give a new meaning to a file that has not changed.
    differs = pair.old_path != pair.new_path or versions.differs(path)
    if not (differs or versions.renames):
        return
    if pair.new_path and isinstance(reason := versions.new.manifest(path), str):
        yield from (
            [file_change(versions, path, _unusable(subject_of(versions, path), reason))] if differs else ()
        )
        return
    _, old, new = versions.contents(pair)
    if old and new:
        old = MemberRenames(versions).followed(old, new)
    elif old and pair.is_used:
        # The runs that used a deleted manifest go on without its limits.
        new = Manifest(manifest_version=old.manifest_version)
    for finding in manifest_changes(old, new):
        line = _line_of(versions, path, finding.subject)
        where = quoted(f"{subject_of(versions, path)}:{line}")
        row = reports.finding_row(finding)._replace(note=where, place=versions.new.place(finding.subject))
        yield Change(finding, row, path, line)


def _of_rules(versions: Versions, path: Path) -> Iterator[Change]:
    subject, differs = subject_of(versions, path), versions.differs(path)
    if not (differs or (versions.changed_sources and versions.new.exists(path))):
        return
    old, new = (_rules_in(side, path) for side in (versions.old, versions.new))
    if isinstance(new, str):
        yield from [file_change(versions, path, _unusable(subject, new))] if differs else ()
    elif isinstance(old, str):
        text = f"could not be used at {versions.baseline.at}, so it may have lost a rule"
        yield file_change(versions, path, change(True, "rule", subject, text))
    elif versions.baseline.tracks(path):
        yield from (
            file_change(versions, path, *found) for found in rule_changes(subject, old, new, versions)
        )


def _rules_in(version: Version, path: Path) -> list[WrittenRule] | str:
    if not version.exists(path):
        return []
    found = parsed_as(RulesFile, version.text(path) or "")
    return found[0].message if isinstance(found, list) else found.rules


def _of_built_programs(versions: Versions) -> Iterator[Change]:
    """Checks the tracked AIR that run plans name. A run uses it instead of the sources that are compared."""
    new = versions.new
    for plan in (path for path, kind in new.host_files.items() if kind == "run_plan"):
        for ref, name in planned_entries(new.json(plan)):
            path = path_from(plan.parent, name)
            if not (is_plain(name) and new.exists(path) and versions.differs(path)):
                continue
            was_built = not versions.old.exists(path) or _is_built(
                versions.old, path, versions.old_refs.get(ref, ref)
            )
            if not (was_built and _is_built(new, path, ref)):
                text = f"has changed, and is not in both versions what the source of {named(ref)} compiles to"
                yield file_change(versions, path, change(True, "file", subject_of(versions, path), text))


def _is_built(version: Version, path: Path, entry: str) -> bool:
    runners = (version.project.runner_of(one.source, [entry]) for one in version.project.named(entry))
    if (runner := next(runners, None)) is None:
        return False
    try:
        documents = (
            air.Document.model_validate_json(version.text(path) or ""),
            version.compiled(runner).document,
        )
    except ValidationError:
        return False
    built, compiled = (
        (
            Shapes(one).fingerprint(entry),
            one.budgets and {kind: limit.value for kind, limit in one.budgets.run.items()},
        )
        for one in documents
    )
    return built == compiled


class _File:
    """The two versions of a host file other than a manifest. One that is absent or broken is empty."""

    def __init__(self, versions: Versions, path: Path, kind: JsonKind) -> None:
        self.versions, self.path, self.kind = versions, path, kind
        self.subject = subject_of(versions, path)
        self.old: _Json = members_at(versions.followed(path, path))
        self.new: _Json = members_at(versions.new.json(path))

    def changes(self) -> _Found:
        if reason := self._fault(self.versions.new):
            yield from [(_unusable(self.subject, reason), "")] if self.versions.differs(self.path) else ()
            return
        if self._fault(self.versions.old):
            self.old = {}
        yield from _COMPARISONS[self.kind](self)

    def _fault(self, version: Version) -> str | None:
        if not version.exists(self.path):
            return None
        text, model = version.text(self.path) or "", MODELS.get(self.kind)
        if model is None:
            return None if isinstance(json_values.parse_or_none(text), dict) else "It is not a JSON object."
        found: BaseModel | list[json_values.Problem] = parsed_as(model, text)
        return found[0].message if isinstance(found, list) else None

    def gain(self, text: str, key: str = "", kind: ChangeKind = "file") -> tuple[Finding, str]:
        return change(True, kind, self.subject, text), key

    def loss(self, text: str, key: str = "", kind: ChangeKind = "file") -> tuple[Finding, str]:
        return change(False, kind, self.subject, text), key

    def note(self, text: str, key: str = "") -> tuple[Finding, str]:
        return note_on(self.subject, "file", text), key

    def others(self, known: Collection[str], *place: str) -> _Found:
        """Fails closed on each key of an object that has changed, apart from the `known` ones."""
        old, new = members_at(self.old, *place), members_at(self.new, *place)
        where = f" for {quoted(place[-1])}" if place else ""
        for key in (
            key for key in old | new if key not in known and not _is_same(old.get(key), new.get(key))
        ):
            verb = "now has" if key not in old else "no longer has" if key not in new else "has a different"
            yield self.gain(f"{verb} {quoted(key)}{where}", place[-1] if place else key)

    def listed(self, keys: Iterable[str]) -> _Found:
        changed = (key for key in keys if self.old and self.new and self.old.get(key) != self.new.get(key))
        return (self.note(f"has a different `{key}`", key) for key in changed)


def _is_same(old: object, new: object) -> bool:
    # To Python, `true` equals 1.
    return json.dumps(old, sort_keys=True) == json.dumps(new, sort_keys=True)


def _at(key: str, findings: Iterable[Finding]) -> _Found:
    return ((finding, key) for finding in findings)


def _run_plan(file: _File) -> _Found:
    old, new, versions = file.old, file.new, file.versions
    before, after = (dict(planned_entries(side)) for side in (old, new))
    if not old and new:
        yield file.gain(f"is a new run plan, which starts {wording.listed(map(named, after))}")
        return
    old_limits, new_limits = (side.get("run_limits") or {} for side in (old, new))
    yield from _at("run_limits", limit_changes(file.subject, old_limits, new_limits))
    if not new:
        yield file.loss("is gone")
        return
    yield from _at("entry_ref", member_changes("entry", file.subject, before, after, "starts", named))
    for ref, name in (one for one in planned_entries(new) if one[0] in before):
        # The file of a module's AIR is named after the module.
        was, now = (module_of(one).replace(".", "/") for one in (versions.old_refs.get(ref, ref), ref))
        earlier = [one for its, one in planned_entries(old) if its == ref]
        if not any(name in (one, one.replace(f"{was}.air.json", f"{now}.air.json")) for one in earlier):
            yield file.gain(f"runs {named(ref)} from a different `air` file", "air")
    extras = [
        [
            rest
            for one in side.get("entries", ())
            if (rest := {key: one[key] for key in one.keys() - PlanEntry.model_fields.keys()})
        ]
        for side in (old, new)
    ]
    if not _is_same(*extras):
        yield file.gain("has different keys in its `entries`", "entries")
    if old.get("manifest") != new.get("manifest"):
        path = versions.new.manifest_of(file.path)
        if path and versions.new.exists(path) and versions.baseline.tracks(path):
            yield file.note(f"now uses the manifest {quoted(subject_of(versions, path))}", "manifest")
        else:
            yield file.gain("has a different `manifest`, and git has no file to compare", "manifest")
    # The files are compared themselves, so their digests may change.
    if versions.old.planned(file.path, "resource_bindings") != versions.new.planned(
        file.path, "resource_bindings"
    ):
        yield file.gain("has different `resource_bindings`", "resource_bindings")
    yield from file.others({"entry_ref", "air", "entries", "run_limits", "manifest", "resource_bindings"})


def _project(file: _File) -> _Found:
    old, new = file.old, file.new
    was, now = (
        [one for one in (side.get("entry"), *side.get("entrypoints", ())) if one] for side in (old, new)
    )
    if was and not now:
        yield file.gain("no longer says at which entries a run may start", kind="entry")
    elif was and now and was[0] != now[0]:
        yield file.note(f"now starts a run at {named(now[0])} by default", now[0])
    before, after = (side.get("run_profiles", _DEFAULT_PROFILES) for side in (old, new))
    for name, profile in before.items():
        # A profile that is gone can start no run, unless the defaults take over.
        later = after.get(name, profile if "run_profiles" in new else {})
        for key in profile | later:
            is_new_demand = not profile.get(key) and key in RunProfile.model_fields
            if not (is_new_demand or _is_same(profile.get(key), later.get(key))):
                yield file.gain(f"has a different {quoted(key)} for the profile {quoted(name)}", name)
    packages = [{json.dumps(one, sort_keys=True) for one in side.get("packages", ())} for side in (old, new)]
    if packages[0] != packages[1]:
        is_gain = bool(packages[1] - packages[0])
        yield (
            file.gain("has new or changed `packages`", "packages")
            if is_gain
            else file.loss("has fewer `packages`")
        )
    yield from file.listed(["language", "sdk"])
    known = {"project_version", "artifact_layout", "language", "sdk"}
    yield from file.others(known | {"entry", "entrypoints", "run_profiles", "packages"})


def _package(file: _File) -> _Found:
    if not (file.old and file.new):
        yield file.gain("is a new package") if file.new else file.loss("is gone")
        return
    before, after = (
        set(REF_PATTERN.findall(json.dumps(side.get("exports")))) for side in (file.old, file.new)
    )
    yield from _at(
        "exports", member_changes("file", file.subject, before, after, "exports", lambda ref: quoted(ref[2]))
    )
    yield from file.listed(["version", "description"])
    yield from file.others({"exports", "version", "description"})


def _secrets(file: _File) -> _Found:
    old, new = members_at(file.old, "secrets"), members_at(file.new, "secrets")
    for handle in old | new:
        was, now = (handle in side and value_at(side, handle, "status") != "revoked" for side in (old, new))
        secret = f"the secret {quoted(handle)}"
        if now and not was:
            yield file.gain(
                f"no longer revokes {secret}" if handle in old else f"now has {secret}", handle, "secret"
            )
        elif was and not now:
            yield file.loss(
                f"now revokes {secret}" if handle in new else f"no longer has {secret}", handle, "secret"
            )
        elif was and now:
            before, after = (instant(value_at(side, handle, "expires_at")) for side in (old, new))
            if before and (after is None or after > before):
                yield file.gain(f"lets {secret} expire {'later' if after else 'never'}", handle, "secret")
            elif before != after:
                yield file.loss(f"lets {secret} expire sooner", handle, "secret")
            yield from file.others({"status", "expires_at"}, "secrets", handle)
    yield from file.others({"secrets", "secrets_version"}) if file.new else ()


def _resources(file: _File) -> _Found:
    old, new = members_at(file.old, "resources"), members_at(file.new, "resources")
    for ref in old | new:
        was, now = (ref in side and value_at(side, ref, "active") is not False for side in (old, new))
        if was != now:
            yield (
                change(now, "binding", file.subject, f"{'now' if now else 'no longer'} binds {named(ref)}"),
                ref,
            )
        elif now:
            for key, noun in (("grants", "the grant"), ("secrets", "the secret")):
                before, after = (
                    [one for _, one in json_values.strings_at(side, ref, key)] for side in (old, new)
                )
                yield from _at(
                    ref, member_changes("grant", file.subject, before, after, f"gives {named(ref)} {noun}")
                )
            yield from file.others({"active", "grants", "secrets"}, "resources", ref)
    yield from file.others({"resources", "resource_bindings_schema_version"}) if file.new else ()


def _fragment(file: _File) -> _Found:
    old, new = members_at(file.old, "bindings"), members_at(file.new, "bindings")
    for tool in old | new:
        # Another fragment may have the rest of the binding, so even a removal can drop an approval.
        yield from file.others((), "bindings", tool)
    yield from file.others({"bindings", "fragment_schema_version", "source"})


def _settings(file: _File) -> _Found:
    versions, old, new = file.versions, file.old, file.new
    if versions.old.exists(file.path) and not old:
        if versions.differs(file.path):
            yield file.gain(f"could not be used at {versions.baseline.at}, so it may have lost a limit")
        return
    if not new:
        yield file.gain("is gone, and runs go on without it")
    was, now = (named_modules(file.path.parent, side).get("approval_host") for side in (old, new))
    # A `pkg:` name that leads nowhere has no path.
    if old.get("approval_host") != new.get("approval_host") and (was != now or was is None):
        verb = "now names an" if "approval_host" not in old else "names a different"
        verb = verb if "approval_host" in new else "no longer names an"
        yield file.gain(f"{verb} approval host", "approval_host", "approval")
    before, after = (_DEFAULT_LIMITS | side.get("limits", {}) for side in (old, new))
    yield from _at("limits", limit_changes(file.subject, before, after))
    for key in ("provider", "model"):
        if new and old.get(key) != new.get(key):
            verb = "now has a" if key not in old else "has a different" if key in new else "no longer has a"
            yield file.note(f"{verb} `{key}`", key)
    earlier, later = members_at(old, "agent_models"), members_at(new, "agent_models")
    for ref in earlier | later if new else ():
        if earlier.get(ref) != later.get(ref):
            yield file.note(f"has a different model for {named(ref)}", ref)


_COMPARISONS: dict[JsonKind, Callable[[_File], _Found]] = {
    "run_plan": _run_plan,
    "project": _project,
    "package": _package,
    "secrets": _secrets,
    "resources": _resources,
    "fragment": _fragment,
    "settings": _settings,
}
