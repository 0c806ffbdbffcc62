"""Checks the generated module and the handlers that import it, and offers the fixes.

The editor gives us no Python or JavaScript file, so each problem is shown on the manifest.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from touba_core.base.codes import HostWarn
from touba_core.base.diagnostic import listing
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.ide.edits import Action, Change, Edit, rewritten
from touba_core.ide.host.context import HostContext
from touba_core.manifest.file_kinds import MANIFEST_FILE
from touba_core.manifest.handler_code.interface import RESERVED, Interface
from touba_core.manifest.json_values import Problem, string_at
from touba_core.project.host_files import display_path, find_host_file, may_create, path_from
from touba_core.runner.handler_code import (
    TypedHandler,
    generated_modules,
    own_python,
    replaceable,
    typed_handlers,
)
from touba_core.runner.json_files import span_of

_SERVED = re.compile(r"^[ \t]*(?:await )?(\w+)\.serve\(", re.MULTILINE)
_PYTHON_IMPORT = re.compile(r"^[ \t]*(?:from|import)[ \t]+(\w+)", re.MULTILINE)


def handler_problems(context: HostContext, manifest: object) -> Iterator[Problem]:
    snapshot, root = context.snapshot, context.root
    handlers = list(typed_handlers(snapshot, root, context.file.path, manifest))
    places = [handler.place for handler in handlers]
    # A module that no handler imports yet is shown on one manifest only.
    if context.file.path == find_host_file(root, MANIFEST_FILE, snapshot.files.exists):
        places += generated_modules(snapshot, root)
    for place in dict.fromkeys(places):
        module = place.module(snapshot, root)
        if changes := replaceable(snapshot, place.changes(snapshot, module)):
            yield _outdated(context, changes)
        for handler in (handler for handler in handlers if handler.place == place):
            yield from _lost_names(handler, module.interface)
            yield from _unused_environment(context, manifest, handler)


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


def _lost_names(handler: TypedHandler, interface: Interface) -> Iterator[Problem]:
    # A binding of no tool has its own diagnostic.
    if handler.ref not in interface.tools:
        return
    known, own = interface.names.values(), interface.names[handler.ref]
    lost = [name for name in handler.imported if name[0].isupper() and name not in {*known, *RESERVED}]
    served = {name for name in _SERVED.findall(handler.text) if name in handler.imported}
    if lost:
        message = f"This handler imports {listing(lost)}, which the program's tools no longer have."
        qualified = [name for name in known if name.startswith(f"{lost[0]}_")]
        help = did_you_mean(own if lost[0] in served else nearest(lost[0], known))
        if qualified and lost[0] not in served:
            help = f"Declarations that share a name carry their module's: {listing(qualified)}."
    elif served and own not in served:
        message = f"This handler serves {listing(sorted(served))}, so it refuses a call of `{own}`."
        help = None
    else:
        return
    yield Problem(HostWarn.HandlerOutdated, handler.written_at, message, help, ref=handler.ref)


def _unused_environment(context: HostContext, manifest: object, handler: TypedHandler) -> Iterator[Problem]:
    """Finds a binding that was written before the project had the environment that its handler now needs."""
    at = ("bindings", handler.ref, "handler")
    cwd, python = string_at(manifest, *at, "cwd"), own_python(context.snapshot, context.root)
    if string_at(manifest, *at, "command") != "python3" or cwd is None or python is None:
        return
    disk, environment = context.snapshot.files.disk, (context.root / python).parents[1]
    libraries = [
        environment / "Lib",
        *(environment / "lib" / name for name in disk[environment / "lib"].names),
    ]
    installed = {name.partition(".")[0] for one in libraries for name in disk[one / "site-packages"].names}
    if needed := sorted(installed.intersection(_PYTHON_IMPORT.findall(handler.text))):
        folder = path_from(context.file.path.parent, cwd)
        command = Path(os.path.relpath(context.root / python, folder)).as_posix()
        yield Problem(
            HostWarn.HandlerEnvironmentUnused,
            (*at, "command"),
            f"The handler imports {listing(needed)}, which the project has in `{environment.name}`, and this "
            "command starts another Python.",
            f"Change it to `{command}`.",
            ref=handler.ref,
            wanted=command,
        )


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
