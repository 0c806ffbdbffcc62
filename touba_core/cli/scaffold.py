"""`touba manifest generate` and `touba handler`, which draft a program's host files and its handlers."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import click

from touba_core.air import model as air
from touba_core.air.loader import AirError, load
from touba_core.base.diagnostic import listing
from touba_core.base.paths import portable_path
from touba_core.cli.console import Refusal, near_path, say
from touba_core.cli.inputs import show_compile_error, with_snapshot
from touba_core.cli.out_files import is_stream, write_file
from touba_core.manifest.consistency import obsolete_entries, unmet_needs
from touba_core.manifest.file_kinds import MANIFEST_FILE
from touba_core.manifest.json_edits import new_document, with_members
from touba_core.manifest.json_values import members_at, string_at, strings_at, value_at
from touba_core.manifest.requirements import Needs, needs_of
from touba_core.manifest.scaffolding import (
    HANDLERS_FOLDER,
    LANGUAGES,
    Language,
    Launcher,
    draft_activation,
    draft_bindings,
    draft_manifest,
)
from touba_core.project.atomic_writes import rewrite_file
from touba_core.project.disk import real_path
from touba_core.project.host_files import host_root, path_from, project_around
from touba_core.project.layout import PROJECT_FILE
from touba_core.project.snapshot import Snapshot
from touba_core.runner.errors import InputError
from touba_core.runner.files import parsed, read_json
from touba_core.runner.handler_code import (
    ModulePlace,
    generated_modules,
    launcher_for,
    module_files,
    stub_files_for,
    with_program,
    write_generated,
)
from touba_core.runner.programs import CompileError, compile_file
from touba_core.runner.project_tools import ProjectTools


class _Target(NamedTuple):
    """The program, and where and in which language its handlers are."""

    document: air.Document
    root: Path
    # Its `cwd` is the root itself.
    launcher: Launcher


def _with_handler_flags(command: Callable[..., None]) -> Callable[..., None]:
    language = click.option(
        "--language",
        type=click.Choice(list(LANGUAGES)),
        help="By default, that of the project or of its handlers, or else python.",
    )
    folder = click.option(
        "--handler-root",
        type=click.Path(file_okay=False, path_type=Path),
        help="The folder of the handlers. By default, `handlers` in the project.",
    )
    return language(folder(command))


def _target_for(
    snapshot: Snapshot,
    file: Path,
    handler_root: Path | None,
    language: str | None,
    command: str | None = None,
) -> _Target:
    try:
        document = load(compile_file(snapshot, file).text).document
        root = _root_of(snapshot, real_path(file))
        folder = real_path(handler_root) if handler_root else root / HANDLERS_FOLDER
        chosen = LANGUAGES[language] if language else _language_at(root, folder, command)
    except InputError as error:
        raise Refusal(str(error)) from error
    except AirError as error:
        raise Refusal(f"{file}: {error.in_full}") from error
    except CompileError as error:
        show_compile_error(error)
        raise SystemExit(1) from error
    command = command or launcher_for(snapshot, root, root / MANIFEST_FILE, chosen).command
    return _Target(document, root, Launcher(chosen, command, ".", portable_path(folder, root)))


def _root_of(snapshot: Snapshot, file: Path) -> Path:
    """The project's root. With no project file, `src` or `.touba` to go by, the working directory."""
    root = host_root(snapshot, file)
    is_placed = os.path.exists(root / PROJECT_FILE) or any(
        file.is_relative_to(root / n) for n in ("src", ".touba")
    )
    return root if is_placed else Path.cwd()


def _language_at(root: Path, folder: Path, command: str | None) -> Language:
    project = read_json(root / PROJECT_FILE) if os.path.exists(root / PROJECT_FILE) else None
    if stated := LANGUAGES.get(string_at(project, "language") or ""):
        return stated
    if command and Path(command).name.startswith(("node", "python")):
        return "python" if Path(command).name.startswith("python") else "javascript"
    return "javascript" if any(folder.rglob("*.handler.mjs")) else "python"


@click.group()
def manifest() -> None:
    """Draft a manifest."""


@manifest.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--out", "-o", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The manifest."
)
@click.option("--handler-command", help="What starts a handler. By default, node or the project's Python.")
@_with_handler_flags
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
    document, root, launcher = _target_for(snapshot, file, handler_root, language, handler_command)
    folder = root if is_stream(out) else real_path(out.absolute().parent)
    needs, launcher = needs_of(document), launcher._replace(cwd=portable_path(root, folder))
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
    rewrite_file(path, (codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b"") + text.encode())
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
    if drafts or any(unmet_needs(found, needs)):
        say("`touba bind` asks about each tool, and writes the answers.")


# A ref becomes a path, and one from AIR that was edited could lead out of the handlers' folder.
_PLAIN_REF = re.compile(r"tool:\w+(\.\w+)*/\w+")


@click.group()
def handler() -> None:
    """Write the stubs of handlers, and the module that they import."""


@handler.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--tool-ref", "wanted", multiple=True, help="Only this tool, by its ref or name. May be repeated."
)
@_with_handler_flags
@with_snapshot
def stub(
    snapshot: Snapshot, file: Path, wanted: tuple[str, ...], handler_root: Path | None, language: str | None
) -> None:
    """Write a handler for each tool of a .tb or .air.json file.

    Each is one typed function that returns a sample result. A handler that exists is kept. The generated
    module that they import is brought up to date.
    """
    document, root, launcher = _target_for(snapshot, file, handler_root, language)
    tools = document.definitions.tools
    # The paths must match those of a draft manifest, which depend on all the tools.
    bindings = draft_bindings((tool.id for tool in tools), launcher)
    if not (chosen := _chosen(tools, wanted)):
        say("The program has no tools.")
    paths = {
        one.id: path_from(root, string_at(bindings, one.id, "handler", "args", 0) or "") for one in chosen
    }
    stubs = {ref: path for ref, path in paths.items() if not os.path.lexists(path)}
    place = ModulePlace(path_from(root, launcher.folder), launcher.language)
    try:
        files = {}
        if place.is_generated(snapshot):
            module = with_program(place.module(snapshot, root), document, [tool.id for tool in chosen])
            files = module_files(snapshot, root, place, module)
        _write(files | stub_files_for(snapshot, root, document, stubs, place.folder))
    except InputError as error:
        raise Refusal(str(error)) from error
    for path in (path for ref, path in paths.items() if ref not in stubs):
        say(("Kept ", "strong"), f"{near_path(path)}, which exists")


def _write(files: dict[Path, str]) -> None:
    for path, text in files.items():
        write_generated({path: text})
        say(("Wrote ", "good"), near_path(path))


@handler.command("generate")
@click.argument("path", required=False, type=click.Path(exists=True, path_type=Path))
@_with_handler_flags
@with_snapshot
def generate_module(
    snapshot: Snapshot, path: Path | None, handler_root: Path | None, language: str | None
) -> None:
    """Write the module that handlers import, with the types of all the project's tools.

    PATH is the project's folder or a file in it, and by default the working directory. With no flags, it
    updates the modules that the project has. No handler is changed.
    """
    start = real_path(path or Path())
    root = project_around(snapshot, start) if start.is_dir() else _root_of(snapshot, start)
    folder = real_path(handler_root) if handler_root else root / HANDLERS_FOLDER
    try:
        places = [] if handler_root or language else generated_modules(snapshot, root)
        chosen = LANGUAGES[language] if language else _language_at(root, folder, None)
        for place in places or [ModulePlace(folder, chosen)]:
            _generate(snapshot, root, place)
    except InputError as error:
        raise Refusal(str(error)) from error


def _generate(snapshot: Snapshot, root: Path, place: ModulePlace) -> None:
    if doubtful := ProjectTools(snapshot, root).doubtful_tools():
        raise Refusal(
            f"There are errors in the signature or types of {listing(doubtful)}. Run `touba check`."
        )
    module = place.module(snapshot, root)
    if not (module.interface.tools or place.is_generated(snapshot)):
        raise Refusal(f"No source under {root} declares a tool, so there is nothing to generate.")
    if files := module_files(snapshot, root, place, module):
        _write(files)
    else:
        say(f"{near_path(place.path)} is up to date.")


def _chosen(tools: list[air.Tool], wanted: tuple[str, ...]) -> list[air.Tool]:
    for name in wanted:
        if not any(name in (tool.id, tool.name) for tool in tools):
            raise Refusal(
                f"The program has no tool `{name}`. It has {listing(tool.id for tool in tools) or 'none'}."
            )
    chosen = [tool for tool in tools if not wanted or tool.id in wanted or tool.name in wanted]
    for tool in chosen:
        if not _PLAIN_REF.fullmatch(tool.id):
            raise Refusal(
                f"`{tool.id}` is not of the form `tool:module/Name`, so it has no place for a handler."
            )
    return chosen
