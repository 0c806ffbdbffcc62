"""`touba manifest generate`."""

from __future__ import annotations

import codecs
import os
from pathlib import Path

import click

from touba_core.cli.host.setting import setting_for, with_handler_flags
from touba_core.cli.inputs import with_snapshot
from touba_core.cli.json_text import InputError, parsed
from touba_core.cli.messages import say
from touba_core.cli.out_files import is_stream, write_file
from touba_core.cli.streams import Refusal
from touba_core.manifest.consistency import obsolete_entries, unmet_needs
from touba_core.manifest.json_edits import new_document, with_members
from touba_core.manifest.json_values import members_at, string_at, strings_at, value_at
from touba_core.manifest.requirements import Needs, needs_of
from touba_core.manifest.scaffolding import Launcher, draft_activation, draft_bindings, draft_manifest
from touba_core.project.disk import real_path, rewrite_file
from touba_core.project.snapshot import Snapshot


@click.group()
def manifest() -> None:
    """Draft a manifest."""


@manifest.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--out", "-o", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The manifest."
)
@click.option("--handler-command", help="What starts a handler. By default, node or the project's Python.")
@with_handler_flags
@with_snapshot
def generate(
    snapshot: Snapshot,
    file: Path,
    out: Path,
    handler_command: str | None,
    handler_root: Path | None,
    language: str | None,
) -> None:
    """Draft the manifest of a .tb or .air.json file.

    The draft grants nothing, and does not load until each effect contract is chosen. A manifest that exists
    keeps all that it has, and gains drafts for what it lacks.
    """
    document, root, launcher = setting_for(snapshot, file, handler_root, language, handler_command)
    folder = root if is_stream(out) else real_path(out.absolute().parent)
    needs, launcher = needs_of(document), launcher._replace(cwd=os.path.relpath(root, folder))
    try:
        if os.path.isfile(out) and os.path.getsize(out) and not is_stream(out):
            text = _extend(out, needs, launcher)
        else:
            write_file(out, text := new_document(draft_manifest(needs, launcher)))
            say(("Wrote ", "good"), str(out))
    except OSError as error:
        raise Refusal(f"{out} cannot be written: {error.strerror}.") from error
    except InputError as error:
        raise Refusal(str(error), "It is left as it is.") from error
    _show_what_is_left(parsed(text, out), needs)


def _extend(path: Path, needs: Needs, launcher: Launcher) -> str:
    content = path.read_bytes()
    try:
        text = content.decode("utf-8-sig")
    except ValueError:
        raise InputError(f"{path} is not UTF-8 text.") from None
    found = parsed(text, path)
    additions = _additions(found, needs, launcher)
    is_manifest = string_at(found, "manifest_version") == "touba-manifest-v1"
    if not is_manifest or not all(isinstance(members_at(found).get(key, {}), dict) for key in additions):
        raise InputError(f"{path} exists, and is not a manifest.")
    for key, members in additions.items():
        text = with_members(text, (key,), members)
    if not additions:
        say(f"{path} has an entry for everything already, and is left as it is.")
        return text
    rewrite_file(path, codecs.BOM_UTF8 * content.startswith(codecs.BOM_UTF8) + text.encode())
    for key, members in additions.items():
        for ref in members:
            say(("Added ", "good"), f"{ref} to `{key}` of {path}")
    return text


def _additions(found: object, needs: Needs, launcher: Launcher) -> dict[str, dict[str, object]]:
    bound = members_at(found, "bindings")
    taken = [argument for ref in bound for _, argument in strings_at(bound, ref, "handler", "args")]
    drafts: dict[str, dict[str, object]] = {
        "bindings": draft_bindings((ref for ref in needs.tools if ref not in bound), launcher, taken),
        "agent_secret_scopes": {ref: [] for ref in needs.agents},
        "triggers": {ref: draft_activation(trigger) for ref, trigger in needs.triggers.items()},
    }
    lacking = {
        key: {ref: draft for ref, draft in members.items() if ref not in members_at(found, key)}
        for key, members in drafts.items()
    }
    return {key: members for key, members in lacking.items() if members}


def _show_what_is_left(found: object, needs: Needs) -> None:
    drafts = [
        ref
        for ref in members_at(found, "bindings")
        if value_at(found, "bindings", ref, "effect_contract") is None
    ]
    points = [f"`{ref}` has no `effect_contract`, so the manifest does not load." for ref in drafts]
    points += (problem.message for problem in unmet_needs(found, needs))
    points += (
        f"`{ref}` is not enabled."
        for ref in needs.triggers
        if not value_at(found, "triggers", ref, "enabled")
    )
    points += (f"`{problem.path[-1]}`: {problem.message}" for problem in obsolete_entries(found, needs))
    if points:
        say(("For you to decide:", "strong"))
    for point in points:
        say(f"  - {point}")
    if drafts:
        say('A handler that changes nothing outside the run has {"kind": "none"}. One that does has')
        say('{"kind": "external_write", "retry_mode": "none"}, or the mode `idempotency_key` or `reconcile`.')
