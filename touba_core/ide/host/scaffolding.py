"""New files for a project: its project file, its manifest and its handlers."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from touba_core.base.places import Ref
from touba_core.ide.edits import Action, Change
from touba_core.ide.host.files import HostFile
from touba_core.ide.host.needs import needs_in
from touba_core.ide.host.programs import Sources, project_file
from touba_core.ide.host.subject import Subject
from touba_core.manifest.drafts import LANGUAGES, Language, Launcher, draft_manifest, draft_project
from touba_core.manifest.json_edits import new_document
from touba_core.manifest.kinds import MANIFEST_FILE
from touba_core.project.discovery import project_root
from touba_core.project.disk import is_json
from touba_core.project.layout import PROJECT_FILE
from touba_core.project.snapshot import Snapshot

NAMES: dict[Language, str] = {"python": "Python", "javascript": "JavaScript"}

_BY_SUFFIX: dict[str, Language] = {".py": "python", ".mjs": "javascript", ".js": "javascript"}
_OWN_PYTHONS = (".venv/bin/python", ".venv/Scripts/python.exe")


def languages_of(snapshot: Snapshot, path: Path) -> list[Language]:
    """That of the project's handlers, or all if it has no project file to say."""
    project = project_file(snapshot, path)
    stated = LANGUAGES.get((project and project.string_at("language")) or "")
    return [stated] if stated else list(get_args(Language))


def launcher(snapshot: Snapshot, root: Path, manifest: Path, language: Language) -> Launcher:
    own_python = next((name for name in _OWN_PYTHONS if snapshot.files.exists(root / name)), "python3")
    cwd = Path(os.path.relpath(root, manifest.parent)).as_posix()
    return Launcher(language, own_python if language == "python" else "node", cwd)


def new_project(snapshot: Snapshot, path: Path, *, has_manifest: bool) -> Iterator[Action]:
    """Creates whichever of the two files a source's project lacks. A loose file gets no project file."""
    root = project_root(snapshot, path)
    if root is None or not path.is_absolute():
        return
    is_laid_out = snapshot.layout(path).project_root is None and path.is_relative_to(root / "src")
    for language in languages_of(snapshot, path):
        created = {}
        if is_laid_out:
            entry = _only_strategy(Sources(snapshot, root / PROJECT_FILE))
            created[root / PROJECT_FILE] = new_document(draft_project(language, entry))
        if not has_manifest and not snapshot.files.exists(root / MANIFEST_FILE):
            created |= _manifest(snapshot.with_texts(created), root, path, language)
        if created:
            names = " and ".join(f"`{file.name}`" for file in created)
            yield Action(f"Create {names}, for handlers in {NAMES[language]}", Change(created=created))


def _only_strategy(sources: Sources) -> str | None:
    strategies = [ref for outline in sources.own for ref in outline.refs if ref.kind == "strategy"]
    return str(strategies[0]) if len(strategies) == 1 else None


def _manifest(snapshot: Snapshot, root: Path, asked_in: Path, language: Language) -> dict[Path, str]:
    path = root / MANIFEST_FILE
    is_in_project = project_file(snapshot, path) and (
        is_json(asked_in) or asked_in.is_relative_to(root / "src")
    )
    if is_in_project:
        needs = Subject(snapshot, HostFile(path, "manifest", "")).needs
    else:
        needs = needs_in([snapshot.program(asked_in)])
    if not (needs.tools or needs.triggers):
        return {}
    return {path: new_document(draft_manifest(needs, launcher(snapshot, root, path, language)))}


def handler_text(subject: Subject, ref: str, path: Path) -> str | None:
    """None for a language that we have no stub in, or while the tool's module has errors."""
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.compiler.linker import compile_program
    from touba_core.manifest.stubs import handler_stub

    language, tool = _BY_SUFFIX.get(path.suffix), Ref.parse(ref)
    item = tool and subject.declaration(tool)
    if not (language and item) or (program := subject.snapshot.program(item.path)).errors:
        return None
    definitions = compile_program(program).definitions
    [definition] = (found for found in definitions.tools if found.id == ref)
    return handler_stub(definition, {found.id: found for found in definitions.types}, language)
