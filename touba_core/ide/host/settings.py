"""The settings file in an editor: its diagnostics, completion, and the modules that it names."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import get_args

from touba_core.base.codes import HostError, HostWarn
from touba_core.base.printable import is_plain
from touba_core.base.refs import ref_kind
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.ide.host.json_files import host_file
from touba_core.manifest.json_tree import TypingPlace
from touba_core.manifest.json_values import Problem, members_at, parse_or_none, string_at
from touba_core.project.discovery import SETTINGS_FILE, files_under, walk_once
from touba_core.project.host_files import display_path, host_root
from touba_core.project.layout import HOST_PREFIX, PROJECT_FILE, ConfigError
from touba_core.project.snapshot import Snapshot
from touba_core.review.entries import ProjectEntries
from touba_core.review.settings import MODULE_KEYS, module_path, named_modules, unknown_agents
from touba_core.runner.json_files import HostFile

_MODULE_SUFFIXES = (".py", ".mjs", ".js", ".cjs")
_MODEL_VENDORS = ("openai:", "anthropic:", "ollama:")
_MODULE_DEPTH = 2
_MAX_FILES_LISTED = 2000


def settings_problems(snapshot: Snapshot, file: HostFile, value: object) -> Iterator[Problem]:
    """Finds what the settings name that does not exist, and whether any run reads them."""
    if not file.path.is_absolute():
        return
    project = ProjectEntries(snapshot, host_root(snapshot, file.path))
    yield from unknown_agents(project, members_at(value, "agent_models"))
    for key in MODULE_KEYS:
        if (written := string_at(value, key)) and is_plain(written):
            yield from _missing_module(snapshot, file, key, written)
    if file.path.name == SETTINGS_FILE and (help := _why_unused(project, file.path.parent)):
        message = "No run reads these settings, since they are not at the root of a project."
        yield Problem(HostWarn.SettingsNotUsed, ("settings_version",), message, help, is_on_key=True)


def _missing_module(snapshot: Snapshot, file: HostFile, key: str, written: str) -> Iterator[Problem]:
    try:
        path = module_path(file.path.parent, written)
    except ConfigError:
        # The error would quote the value, which may be a pasted secret.
        message, help = "No package of the project has this host.", "Write `pkg:<package name>/<id>`."
        yield Problem(HostError.SettingsFileMissing, (key,), message, help)
        return
    if not (snapshot.files.disk[path].is_file and snapshot.files.exists(path)):
        near = nearest(written, _modules(snapshot, file))
        is_model = key == "provider" and ":" in written and not written.endswith(_MODULE_SUFFIXES)
        usual = (
            "A language model goes in `model`." if is_model else "The path counts from this file's folder."
        )
        message = f"There is no such file, so a run that needs the {key.replace('_', ' ')} is refused."
        yield Problem(
            HostError.SettingsFileMissing, (key,), message, did_you_mean(near) or usual, wanted=near
        )


def _why_unused(project: ProjectEntries, folder: Path) -> str | None:
    if project.root != folder:
        return f"Move the file to `{project.root}`."
    is_marked = project.sources or project.snapshot.files.exists(project.project_file)
    if not is_marked and files_under(project.snapshot, [folder]).paths:
        return f"Move it to the root of its sources, or make this folder one with a `{PROJECT_FILE}`."
    return None


def _modules(snapshot: Snapshot, file: HostFile) -> list[str]:
    """The scripts near the settings, apart from handlers, and the hosts of the project's packages."""
    root = file.path.parent
    paths = islice(walk_once(root, _MODULE_DEPTH), _MAX_FILES_LISTED)
    scripts = (path for path in paths if path.suffix in _MODULE_SUFFIXES and ".handler" not in path.suffixes)
    packages = snapshot.layout(file.path).packages
    return [
        *(display_path(path, root) for path in scripts),
        *(f"{HOST_PREFIX}{package.name}/{name}" for package in packages for name, _ in package.hosts),
    ]


def settings_words(snapshot: Snapshot, file: HostFile, place: TypingPlace) -> list[str]:
    """The keys, refs, modules and models that can be written at the cursor."""
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.manifest.settings_file import SettingsFile, SettingsLimits

    match place.is_key, place.path:
        case True, ():
            return list(SettingsFile.model_fields)
        case True, ("limits",):
            return list(SettingsLimits.model_fields)
        case True, ("agent_models",) if file.path.is_absolute():
            project = ProjectEntries(snapshot, host_root(snapshot, file.path))
            return [ref for ref in project.declarations if ref_kind(ref) == "agent"]
        case False, ("settings_version",):
            return list(get_args(SettingsFile.model_fields["settings_version"].annotation))
        case False, ("provider" | "approval_host",):
            return _modules(snapshot, file)
        case False, ("model",) | ("agent_models", _):
            value = parse_or_none(file.text)
            written = (string_at(value, "model"), *members_at(value, "agent_models").values())
            used = (one for one in written if isinstance(one, str) and one.partition(":")[2])
            return [*used, *_MODEL_VENDORS]
    return []


def module_at(snapshot: Snapshot, at: FileOffset) -> tuple[FileSpan, Path] | None:
    """The provider or approval host that the string at the cursor names, with that string's span."""
    file = host_file(snapshot, at.path)
    if not (file and file.kind == "settings" and file.root and at.path.is_absolute()):
        return None
    for key, path in named_modules(at.path.parent, {key: file.string_at(key) for key in MODULE_KEYS}).items():
        node, found = file.root.get(key), snapshot.files.find(path)
        if (
            node
            and found
            and node.start <= at.offset <= node.end
            and isinstance(snapshot.files.text(found), str)
        ):
            return FileSpan(at.path, node.start + 1, node.end - 1), found
    return None
