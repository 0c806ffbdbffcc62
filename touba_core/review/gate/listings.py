"""Finds the changes that no analysis judges: renames, prose, accept comments, and the host's own code."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from touba_core.air import model as air
from touba_core.authority.changes import change
from touba_core.authority.findings import ChangeKind, named, quoted
from touba_core.base.printable import is_plain
from touba_core.base.refs import module_of, name_of, ref_kind
from touba_core.manifest.model import Manifest
from touba_core.project.host_files import path_from
from touba_core.review import reports, wording
from touba_core.review.accepting import AcceptComment, accept_comments
from touba_core.review.gate.host_files import file_change, subject_of
from touba_core.review.gate.members import MemberRenames
from touba_core.review.gate.results import Change, note_on
from touba_core.review.gate.versions import Version, Versions
from touba_core.review.reports import Row
from touba_core.review.settings import named_modules, written_settings
from touba_core.syntax.source_file import SourceFile

_SCRIPT_SUFFIXES = (".py", ".mjs", ".js", ".cjs", ".ts")
# A definition or an assignment, unlike the call in a test.
_ATTESTS = re.compile(
    r"(^|\b(def|as) )attest_human_approval\b|\bexport[^;(]*\battestHumanApproval\b", re.MULTILINE
)
_DECIDES = re.compile(r"\b(decide_agent_capability|decideAgentCapability|(def|function|const) decide)\b")
_EDITOR_SETTINGS = ".vscode/settings.json"
# The file may have comments, so it is not parsed.
_SETTING = re.compile(r'"touba\.(provider|approvalHost)"\s*:\s*"([^"\n]+)"')


def _on_declaration(versions: Versions, ref: str, kind: ChangeKind, text: str, *rows: Row) -> Change:
    finding, place = note_on(ref, kind, text), versions.new.place(ref)
    assert place is not None
    return Change(
        finding, reports.finding_row(finding)._replace(place=place, rows=rows), place.path, place.line
    )


def renamed(versions: Versions) -> Iterator[Change]:
    """Lists the renames. The declarations that have moved between two modules are one change."""
    moved: dict[tuple[str, str], list[str]] = {}
    for old, new in versions.renames.items():
        if name_of(old) == name_of(new):
            moved.setdefault((module_of(old), module_of(new)), []).append(new)
        else:
            module = "" if module_of(old) == module_of(new) else f" in {quoted(module_of(old))}"
            yield _on_declaration(versions, new, "rename", f"was called {named(old)}{module}")
    for (before, _), (first, *others) in moved.items():
        company = f", with {wording.listed(map(named, others))}" if others else ""
        yield _on_declaration(versions, first, "rename", f"has moved here from {quoted(before)}{company}")


def renamed_members(versions: Versions) -> Iterator[Change]:
    """Lists the parameters, fields and enum members that the comparison takes to be renamed.

    They are matched by their order alone, so the reader must be able to check each pair.
    """
    members = MemberRenames(versions)
    for ref, (definition, _) in versions.declared[0].items():
        noun = "parameter"
        if isinstance(definition, air.TypeDefinition):
            noun = "member" if definition.variants else "field"
        if pairs := [f"{quoted(was)} to {quoted(now)}" for was, now in members.of(ref).items()]:
            text = f"renames its {noun}{'s' if len(pairs) > 1 else ''} {', '.join(pairs)}"
            yield _on_declaration(versions, versions.renames.get(ref, ref), "rename", text)


def reworded(versions: Versions) -> Iterator[Change]:
    before, after = versions.declared
    for ref, new in after.items():
        old = before.get(versions.old_refs.get(ref, ref))
        for key in ("responsibility", "description") if old else ():
            was, now = (getattr(side and side.definition, key, None) for side in (old, new))
            if was != now:
                rows = (
                    Row(f"{word} {quoted(text)}", tone="step")
                    for word, text in (("was", was), ("now", now))
                    if text
                )
                yield _on_declaration(versions, ref, "prose", f"has a different {key}", *rows)


def unreached(versions: Versions, reached: Collection[str], files: Collection[Path]) -> Iterator[Change]:
    """Lists the new and edited declarations in these files that could be run, but that no entry reaches."""
    before, after = versions.declared
    for ref, new in after.items():
        if ref in reached or ref_kind(ref) not in ("tool", "skill", "strategy", "agent"):
            continue
        old = before.get(versions.old_refs.get(ref, ref))
        shape = old and old.shape._replace(
            refs=tuple(versions.renames.get(one, one) for one in old.shape.refs)
        )
        if shape != new.shape and any(path in files for path in versions.new.project.declarations[ref]):
            text = f"{'has changed' if old else 'is new'}, and is not compared, since no entry reaches it"
            yield _on_declaration(versions, ref, "code", text)


def accepted(versions: Versions) -> Iterator[Change]:
    """Lists the new comments that accept a finding, and those that now stand at another statement."""
    if not versions.changed_sources:
        return
    names = {name_of(old): name_of(new) for old, new in versions.renames.items()}

    def key(comment: AcceptComment, names: dict[str, str]) -> tuple[str, str, str]:
        statement = re.sub(r"\w+", lambda word: names.get(word[0], word[0]), comment.statement)
        return comment.code, names.get(comment.owner, comment.owner), statement

    earlier = Counter(key(comment, names) for comment in _comments(versions.old, versions.changed_sources))
    for comment in _comments(versions.new, versions.changed_sources):
        earlier[key(comment, {})] -= 1
        if earlier[key(comment, {})] < 0:
            path = comment.span.path
            statement, reason = quoted(comment.statement), quoted(comment.reason)
            text = f"now accepts `{comment.code}` at {statement}, because {reason}"
            found = file_change(versions, path, note_on(subject_of(versions, path), "comment", text))
            yield found._replace(row=found.row._replace(note=f"line {comment.line}"), line=comment.line)


def _comments(version: Version, paths: set[Path]) -> Iterator[AcceptComment]:
    for path in sorted(paths & version.files):
        if isinstance(file := version.snapshot.files.source(path), SourceFile):
            yield from accept_comments(path, file).valid


def host_code(versions: Versions) -> Iterator[Change]:
    """Lists the changed handlers and providers. A changed approval host is a gain, as it says who signed."""
    settings_file = versions.root / _EDITOR_SETTINGS
    old, new = (
        dict(_SETTING.findall(side.text(settings_file) or "")) for side in (versions.old, versions.new)
    )
    if new.get("approvalHost") not in (None, old.get("approvalHost")) and versions.differs(settings_file):
        finding = change(
            True, "approval", subject_of(versions, settings_file), "names a different approval host"
        )
        yield file_change(versions, settings_file, finding, "touba.approvalHost")
    named_as = {path_from(versions.root, name): key for key, name in new.items() if is_plain(name)}
    in_settings = named_modules(versions.root, written_settings(versions.new.snapshot, versions.root))
    if provider := in_settings.get("provider"):
        named_as.setdefault(provider, "provider")
    if host := in_settings.get("approval_host"):
        named_as[host] = "approvalHost"
    handlers = _handler_files(versions)
    for path in sorted({*versions.tracked, *named_as}):
        is_script = path.suffix in _SCRIPT_SUFFIXES and path.is_relative_to(versions.root)
        if not ((is_script or path in handlers or path in named_as) and versions.differs(path)):
            continue
        subject, text = subject_of(versions, path), versions.new.text(path) or ""
        state = (
            "is gone"
            if not versions.new.exists(path)
            else "has changed"
            if versions.old.exists(path)
            else "is new"
        )
        texts = f"{versions.old.text(path) or ''}\n{text}"
        # A new host does nothing until a flag or a setting names it, but the flag is out of sight.
        if named_as.get(path) == "approvalHost" or _ATTESTS.search(texts):
            said = f"{state}. It is an approval host, which says who has signed and with what role"
            finding = change(True, "approval", subject, said) if text else note_on(subject, "approval", said)
        elif path in handlers:
            finding = note_on(
                subject, "handler", f"{state}. It handles {wording.listed(map(named, handlers[path]))}"
            )
        elif named_as.get(path) == "provider" or _DECIDES.search(texts) or "provider" in subject.lower():
            finding = note_on(subject, "handler", f"{state}. It is a decision provider")
        elif path.is_relative_to(versions.root / "handlers"):
            finding = note_on(subject, "handler", f"{state}. It is in the folder of the handlers")
        else:
            continue
        yield file_change(versions, path, finding)


def _handler_files(versions: Versions) -> dict[Path, dict[str, None]]:
    """The tools whose commands name each path."""
    found: dict[Path, dict[str, None]] = {}
    for path in filter(None, (pair.new_path for pair in versions.manifest_pairs)):
        manifest = versions.new.manifest(path)
        for tool, binding in manifest.bindings.items() if isinstance(manifest, Manifest) else ():
            handler = binding.handler
            folders = [versions.root, path.parent] if handler.cwd is None else [path.parent / handler.cwd]
            words = [handler.command, *handler.args]
            # As after `python -m`.
            words += [f"{word.replace('.', '/')}.py" for word in handler.args]
            for folder in folders:
                for word in filter(is_plain, words):
                    found.setdefault(path_from(folder, word), {})[tool] = None
    return found
