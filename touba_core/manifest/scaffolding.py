"""Generates drafts of a host's JSON files, which grant nothing."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from typing import Literal, NamedTuple

from touba_core.base.refs import module_of, name_of
from touba_core.manifest.requirements import Needs, TriggerNeeds

Language = Literal["python", "javascript"]

# By each spelling that a project file may use.
LANGUAGES: dict[str, Language] = {
    "python": "python",
    "py": "python",
    "javascript": "javascript",
    "js": "javascript",
}
SDKS: dict[Language, str] = {"python": "touba-sdk", "javascript": "@touba/sdk"}

HANDLERS_FOLDER = "handlers"
EMPTY_SETTINGS = '{\n  "settings_version": "touba-settings-v1"\n}\n'

_WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class Launcher(NamedTuple):
    """How a project starts its handlers."""

    language: Language
    command: str
    # The project's root, relative to the manifest's folder.
    cwd: str
    # The folder of the handlers, relative to the root.
    folder: str = HANDLERS_FOLDER


def _handler_path(ref: str, launcher: Launcher, taken: Container[str]) -> str:
    """The default path of a tool's handler. `GetURL` and `GetUrl` would share it, so one gets a number."""
    module, name = module_of(ref), name_of(ref)
    stem = f"{launcher.folder}/{module.replace('.', '/')}/{_WORD_BOUNDARY.sub('_', name).lower()}"
    suffix = ".handler.py" if launcher.language == "python" else ".handler.mjs"
    path, number = stem + suffix, 1
    while path in taken:
        number += 1
        path = f"{stem}_{number}{suffix}"
    return path


def _draft_binding(launcher: Launcher, path: str) -> dict[str, object]:
    return {
        "handler": {"kind": "process", "command": launcher.command, "args": [path], "cwd": launcher.cwd},
        "grants": [],
        "secrets": [],
        "memories": [],
        "effect_contract": None,
        "timeout_ms": 5000,
        "max_payload_bytes": 1048576,
    }


def draft_bindings(refs: Iterable[str], launcher: Launcher, taken: Iterable[str] = ()) -> dict[str, object]:
    bindings: dict[str, object] = {}
    used = set(taken)
    for ref in refs:
        used.add(path := _handler_path(ref, launcher, used))
        bindings[ref] = _draft_binding(launcher, path)
    return bindings


def draft_activation(trigger: TriggerNeeds) -> dict[str, object]:
    """A disabled entry for a trigger. It sets no limits, so the program's apply even after they change."""
    payload = {"payload": {"map": dict(trigger.payload_map)}} if trigger.payload_map else {}
    return {"enabled": False, "source": {"kind": trigger.source_kind}, **payload}


def draft_manifest(needs: Needs, launcher: Launcher) -> dict[str, object]:
    manifest: dict[str, object] = {
        "manifest_version": "touba-manifest-v1",
        "bindings": draft_bindings(needs.tools, launcher),
    }
    if needs.agents:
        manifest["agent_secret_scopes"] = {ref: [] for ref in needs.agents}
    if needs.triggers:
        manifest["triggers"] = {ref: draft_activation(trigger) for ref, trigger in needs.triggers.items()}
    return manifest


def draft_project(language: Language, entry: str | None) -> dict[str, object]:
    return {
        "project_version": "touba-project-v1",
        "language": language,
        "sdk": SDKS[language],
        "artifact_layout": "touba-artifacts-v1",
        **({"entry": entry} if entry else {}),
    }


def secret_record(handle: str) -> dict[str, object]:
    return {"source": "env", "name": handle}


def draft_profile(handle: str) -> dict[str, object]:
    return {"secrets_version": "touba-secrets-v1", "secrets": {handle: secret_record(handle)}}
