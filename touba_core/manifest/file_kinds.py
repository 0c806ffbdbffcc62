"""Recognises which of Touba's JSON files a file is, if any."""

from __future__ import annotations

import re
from typing import Literal

JsonKind = Literal[
    "manifest",
    "project",
    "package",
    "run_plan",
    "fragment",
    "resources",
    "secrets",
    "air",
    "trace",
    "scenario",
    "rules",
    "settings",
]

# People write these, so a rename must update them. A run plan is generated, but nothing else repairs it.
USER_EDITED: frozenset[JsonKind] = frozenset(
    {"manifest", "project", "package", "run_plan", "fragment", "resources", "scenario", "rules", "settings"}
)

# The kinds whose shape and refs are checked. The module loader checks a package's exports, and a
# scenario has checks of its own.
CHECKED: frozenset[JsonKind] = USER_EDITED - {"package", "scenario"} | {"secrets"}

SCENARIO_SUFFIX = ".scenario.json"
MANIFEST_FILE = "touba.manifest.json"
PROFILE_FILE = re.compile(r"touba\.secrets\.([a-z][a-z0-9_-]*)\.json")
SCRIPT = re.compile(r"(?!-).*\.(py|[cm]?[jt]s|sh|rb|pl|php|lua)")

_BY_NAME: dict[str, JsonKind] = {
    MANIFEST_FILE: "manifest",
    "touba.project.json": "project",
    "touba.package.json": "package",
    "touba.run-plan.json": "run_plan",
    "touba.rules.json": "rules",
    "touba.settings.json": "settings",
}
# A run result holds a trace, and a trace names the version of its AIR, so the order matters.
_BY_VERSION_KEY: dict[str, JsonKind] = {
    "trace_protocol_version": "trace",
    "air_schema_version": "air",
    "manifest_version": "manifest",
    "project_version": "project",
    "run_plan_schema_version": "run_plan",
    "fragment_schema_version": "fragment",
    "resource_bindings_schema_version": "resources",
    "secrets_version": "secrets",
    "rules_version": "rules",
    "settings_version": "settings",
}
# The value is matched too: a browser extension also has a `manifest_version`.
_VERSION = re.compile(rf'"({"|".join(_BY_VERSION_KEY)})"\s*:\s*"touba-')
# The version counts in any quotes, so that the wrong ones are reported.
_OF_A_SCENARIO = re.compile(r'"touba-|touba-scenario-v|\.tb"')
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\\n]|\\.)*+"|[{}\[\]]')
_DEPTHS = {"{": 1, "[": 1, "}": -1, "]": -1}
# This generated file only repeats parts of the others, so it is ignored.
_SUMMARY_FILE = "touba.effective-project.json"


def profile_file(profile: str) -> str:
    return f"touba.secrets.{profile}.json"


def has_touba_name(name: str) -> bool:
    return name.startswith("touba.") or name.endswith(SCENARIO_SUFFIX)


def json_kind(name: str, text: str) -> JsonKind | None:
    """The kind of a JSON file. The text need not be valid, so a file keeps its kind while it is edited."""
    # A store holds the values themselves, whatever it is called.
    if PROFILE_FILE.fullmatch(name) and '"store_version"' not in text:
        return "secrets"
    # Other tools have files of this name too.
    if name.endswith(SCENARIO_SUFFIX):
        return "scenario" if _OF_A_SCENARIO.search(text) else None
    if name in _BY_NAME or name == _SUMMARY_FILE:
        return _BY_NAME.get(name)
    keys = set(_VERSION.findall(text))
    stated = ((key, kind) for key, kind in _BY_VERSION_KEY.items() if key in keys)
    # A file that only quotes a manifest, as a test's data does, must not be judged as one.
    return next((kind for key, kind in stated if kind not in CHECKED or _is_root_key(key, text)), None)


def _is_root_key(key: str, text: str) -> bool:
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        depth += _DEPTHS.get(token[0], 0)
        if depth <= 1 and token[0] == f'"{key}"' and _VERSION.match(text, token.start()):
            return True
    return False
