"""Flags that a failed run may have lacked. They are only ever shown: nothing is loaded unless it is named."""

from __future__ import annotations

import shlex
from pathlib import Path

from touba_core.cli.json_text import one_line
from touba_core.cli.messages import near_path
from touba_core.ide.running.roots import host_file
from touba_core.manifest.file_kinds import MANIFEST_FILE, profile_file
from touba_core.manifest.samples import sample_value
from touba_core.runtime.admission import load_program
from touba_core.runtime.errors import Authority, Business, Handler
from touba_core.runtime.options import Options
from touba_core.runtime.program import inputs_of

_WANT_A_MANIFEST = (
    *(Handler.ToolBindingManifestMissing, Handler.ToolBindingMissing),
    *(Business.MemoryBindingMissing, Business.TriggerDisabled),
)


def host_file_flags(root: Path, profile: str = "dev") -> dict[str, str]:
    names = {"--manifest": MANIFEST_FILE, "--secrets": profile_file(profile)}
    found = {flag: host_file(root, profile, name) for flag, name in names.items()}
    return {flag: near_path(path) for flag, path in found.items() if path}


def unnamed_files(code: str, root: Path, options: Options) -> str | None:
    lacks_manifest = code in _WANT_A_MANIFEST and not options.manifest
    if not (lacks_manifest or code == Authority.SecretNotResolved):
        return None
    named = {"--manifest": options.manifest, "--secrets": options.secrets}
    words = [word for pair in host_file_flags(root).items() if not named[pair[0]] for word in pair]
    return f"A run loads only the files that it is given. Try adding {shlex.join(words)}" if words else None


def sample_inputs(air: str, entry_ref: str) -> str:
    program = load_program(air)
    sample = {
        one.name: sample_value(one.type_ref, program.types) for one in inputs_of(program.callables[entry_ref])
    }
    return f"Inputs of the right shape: --inputs-json {shlex.quote(one_line(sample))}"
