"""Checks the generated module and the handlers that import it, and offers the fixes.

The editor gives us no Python or JavaScript file, so each problem is shown on the manifest.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from touba_core.base.codes import HostWarn
from touba_core.base.diagnostic import listing
from touba_core.base.paths import portable_path
from touba_core.ide.edits import Action, Change, Edit, rewritten
from touba_core.ide.host.context import HostContext, cache_for
from touba_core.manifest.file_kinds import MANIFEST_FILE
from touba_core.manifest.json_values import JsonPath, Problem, string_at
from touba_core.project.host_files import display_path, find_host_file, may_create, path_from
from touba_core.runner.handler_code import (
    TypedScript,
    bound_scripts,
    own_python,
    replaceable,
    typed_script,
    usual_modules,
)
from touba_core.runner.json_files import span_of

_PYTHON_IMPORT = re.compile(r"^[ \t]*(?:from|import)[ \t]+(\w+)", re.MULTILINE)


class _Handler(NamedTuple):
    ref: str
    # Where the manifest names it.
    written_at: JsonPath
    script: TypedScript


def handler_problems(context: HostContext, manifest: object) -> Iterator[Problem]:
    # They depend on all of the project's sources, which is too much for a question about one.
    if context.is_for_one_source:
        return
    snapshot, root, cache = context.snapshot, context.root, cache_for(context.snapshot)
    # A module that no handler imports yet is shown on one manifest only.
    is_main = context.file.path == find_host_file(root, MANIFEST_FILE, snapshot.files.exists)
    users = {place: list[_Handler]() for place in usual_modules(snapshot, root) if is_main}
    for ref, written_at, path in bound_scripts(snapshot, root, context.file.path, manifest):
        if (root, path) not in cache.scripts:
            cache.scripts[root, path] = typed_script(snapshot, root, path)
        if script := cache.scripts[root, path]:
            users.setdefault(script.place, []).append(_Handler(ref, written_at, script))
    for place, handlers in users.items():
        if place not in cache.generated:
            module = place.module(snapshot, root)
            cache.generated[place] = module.interface, replaceable(snapshot, place.changes(snapshot, module))
        interface, changes = cache.generated[place]
        if changes:
            yield _outdated(context, changes)
        for ref, written_at, script in handlers:
            if fault := script.fault(ref, interface):
                yield Problem(HostWarn.HandlerOutdated, written_at, fault.message, fault.help, ref=ref)
        if place.language == "python" and (python := own_python(snapshot, root)):
            yield from _unused_environment(context, manifest, handlers, root / python)


def _outdated(context: HostContext, changes: dict[Path, str]) -> Problem:
    path = next(iter(changes))
    state = "does not match the program's tools" if context.snapshot.files.exists(path) else "is missing"
    return Problem(
        HostWarn.GeneratedCodeOutdated,
        ("bindings",),
        f"The generated `{display_path(path, context.root)}` {state}.",
        "Run `touba handler generate`.",
        is_on_key=True,
        wanted=changes,
    )


def _unused_environment(
    context: HostContext, manifest: object, handlers: list[_Handler], python: Path
) -> Iterator[Problem]:
    """Finds the bindings that are older than the project's environment, which their handlers need."""
    disk, environment = context.snapshot.files.disk, python.parents[1]
    libraries = [environment / "Lib", *(environment / "lib" / one for one in disk[environment / "lib"].names)]
    installed = {name.partition(".")[0] for one in libraries for name in disk[one / "site-packages"].names}
    for ref, _, script in handlers:
        at = ("bindings", ref, "handler")
        if (
            string_at(manifest, *at, "command") != "python3"
            or (cwd := string_at(manifest, *at, "cwd")) is None
        ):
            continue
        if needed := sorted(installed.intersection(_PYTHON_IMPORT.findall(script.text))):
            command = portable_path(python, path_from(context.file.path.parent, cwd))
            message = (
                f"The handler imports {listing(needed)}, which the project has in `{environment.name}`, and "
                "this command starts another Python."
            )
            code, help = HostWarn.HandlerEnvironmentUnused, f"Change it to `{command}`."
            yield Problem(code, (*at, "command"), message, help, ref=ref, wanted=command)


def handler_fixes(context: HostContext, problem: Problem) -> Iterator[Action]:
    snapshot = context.snapshot
    match problem.code, problem.wanted:
        case HostWarn.GeneratedCodeOutdated, dict(changes):
            existing = [path for path in changes if snapshot.files.exists(path)]
            if all(may_create(snapshot, context.root, path) for path in changes if path not in existing):
                change = Change(
                    [rewritten(snapshot, path, changes[path]) for path in existing],
                    {path: text for path, text in changes.items() if path not in existing},
                )
                yield Action(f"Generate `{next(iter(changes)).name}` again", change, is_preferred=True)
        case HostWarn.HandlerEnvironmentUnused, str(command):
            edit = Edit(span_of(context.file, problem), json.dumps(command, ensure_ascii=False))
            yield Action(f"Start the handler with `{command}`", Change([edit]))
