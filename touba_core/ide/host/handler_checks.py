"""Checks the generated module and the handlers that import it, and offers the fixes.

The editor gives us no Python or JavaScript file, so each problem is shown on the manifest.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from touba_core.base.codes import HostWarn
from touba_core.base.diagnostic import listing
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.ide.edits import Action, Change, Edit, rewritten
from touba_core.ide.host.context import HostContext, cache_for
from touba_core.manifest.file_kinds import MANIFEST_FILE
from touba_core.manifest.handler_code.interface import RESERVED, Interface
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

_SERVED = re.compile(r"^[ \t]*(?:await )?(\w+)\.serve\(", re.MULTILINE)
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
        yield from _lost_names(handlers, interface)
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


def _lost_names(handlers: list[_Handler], interface: Interface) -> Iterator[Problem]:
    known = interface.names.values()
    exported = {*known, *RESERVED}
    # A binding of no tool has its own diagnostic.
    for ref, written_at, script in (handler for handler in handlers if handler.ref in interface.tools):
        own, help = interface.names[ref], None
        served = {name for name in _SERVED.findall(script.text) if name in script.imported}
        if lost := [name for name in script.imported if name[0].isupper() and name not in exported]:
            message = f"This handler imports {listing(lost)}, which the program's tools no longer have."
            help = did_you_mean(own) if lost[0] in served else _help_for_type(lost[0], known)
        elif served and own not in served:
            message = f"This handler serves {listing(sorted(served))}, so it refuses a call of `{own}`."
        else:
            continue
        yield Problem(HostWarn.HandlerOutdated, written_at, message, help, ref=ref)


def _help_for_type(lost: str, known: Collection[str]) -> str | None:
    if qualified := [name for name in known if name.startswith(f"{lost}_")]:
        return f"Declarations that share a name carry their module's: {listing(qualified)}."
    return did_you_mean(nearest(lost, known))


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
            command = Path(os.path.relpath(python, path_from(context.file.path.parent, cwd))).as_posix()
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
