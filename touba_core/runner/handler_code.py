"""Finds a project's generated modules, tells whether they are current, and makes them and handlers' stubs.

The language server and `touba check` import this, so AIR is loaded only for a stub.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from touba_core.base.diagnostic import listing
from touba_core.base.paths import portable_path
from touba_core.base.refs import Ref, name_of
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.manifest.consistency import handler_file
from touba_core.manifest.file_kinds import MANIFEST_FILE
from touba_core.manifest.handler_code import javascript, python
from touba_core.manifest.handler_code.interface import (
    BANNER,
    MODULE_NAME,
    RESERVED,
    GeneratedModule,
    Interface,
    interface_of,
)
from touba_core.manifest.json_values import JsonPath, members_at, parse_or_none
from touba_core.manifest.scaffolding import HANDLERS_FOLDER, Language, Launcher
from touba_core.project.atomic_writes import replace_file
from touba_core.project.disk import real_path
from touba_core.project.host_files import build_folder, display_path, path_from
from touba_core.project.snapshot import Snapshot
from touba_core.runner.errors import InputError
from touba_core.runner.project_tools import ProjectTools

if TYPE_CHECKING:
    from touba_core.air import model as air

LANGUAGE_OF_SUFFIX: dict[str, Language] = {".py": "python", ".mjs": "javascript", ".js": "javascript"}

_MODULE_FILES: dict[Language, str] = {"python": python.MODULE_FILE, "javascript": javascript.MODULE_FILE}
_OWN_PYTHONS = (".venv/bin/python", ".venv/Scripts/python.exe", "venv/bin/python", "venv/Scripts/python.exe")
# The part of the banner that every version of it must keep.
_MARK = BANNER.partition(".")[0]
_SERVED = re.compile(r"^[ \t]*(?:await )?(\w+)\.serve\(", re.MULTILINE)


def own_python(snapshot: Snapshot, root: Path) -> str | None:
    """The Python of the project's own environment, relative to the root, as a manifest should name it."""
    found = next((name for name in _OWN_PYTHONS if snapshot.files.exists(root / name)), None)
    if found and sys.platform == "win32":
        # Windows finds it under this name too, and the manifest then runs on every system.
        return found.replace("Scripts/python.exe", "bin/python")
    return found


def launcher_for(snapshot: Snapshot, root: Path, manifest: Path, language: Language) -> Launcher:
    command = (own_python(snapshot, root) or "python3") if language == "python" else "node"
    return Launcher(language, command, portable_path(root, manifest.parent))


def _text(snapshot: Snapshot, path: Path) -> str | None:
    text = snapshot.files.text(path) if snapshot.files.exists(path) else None
    # Git's `autocrlf` changes a file's line ends, and nothing of what it means.
    return text.replace("\r\n", "\n") if isinstance(text, str) else None


def is_generated(snapshot: Snapshot, path: Path) -> bool:
    if not (path.name.startswith(MODULE_NAME) and snapshot.files.exists(path)):
        return False
    return isinstance(text := snapshot.files.text(path), str) and _MARK in text


def imported_names(path: Path, text: str) -> list[str] | None:
    """The names that a script takes from a generated module. None if it imports no such module."""
    if MODULE_NAME not in text:
        return None
    return python.imported_names(text) if path.suffix == ".py" else javascript.imported_names(text)


class ModulePlace(NamedTuple):
    """Where a generated module is, or is to be."""

    folder: Path
    language: Language

    @property
    def path(self) -> Path:
        return self.folder / _MODULE_FILES[self.language]

    def is_generated(self, snapshot: Snapshot) -> bool:
        return is_generated(snapshot, self.path)

    def module(self, snapshot: Snapshot, root: Path) -> GeneratedModule:
        """The module as it should be now. It stays with the root that it was first generated for."""
        earlier = GeneratedModule.read(_text(snapshot, self.path) or "")
        root = path_from(self.folder, earlier.root) if earlier else root
        interface = ProjectTools(snapshot, root).interface(earlier.interface if earlier else Interface())
        return GeneratedModule(portable_path(root, self.folder), interface)

    def files(self, module: GeneratedModule) -> dict[Path, str]:
        writer = python.module_files if self.language == "python" else javascript.module_files
        return {self.folder / name: text for name, text in writer(module).items()}

    def changes(self, snapshot: Snapshot, module: GeneratedModule) -> dict[Path, str]:
        """The module's files that are missing or have another text, each with its new text."""
        return {path: text for path, text in self.files(module).items() if _text(snapshot, path) != text}


def place_for(snapshot: Snapshot, root: Path, handler: Path) -> ModulePlace | None:
    """The generated module that a handler's file would import. If there is none, where a new one would go."""
    if (language := LANGUAGE_OF_SUFFIX.get(handler.suffix)) is None:
        return None
    # A module above the root is another project's.
    outer = set(root.parents)
    places = (ModulePlace(folder, language) for folder in handler.parents if folder not in outer)
    usual = ModulePlace(root / HANDLERS_FOLDER, language)
    return next((place for place in places if place.is_generated(snapshot)), usual)


class ScriptFault(NamedTuple):
    message: str
    help: str | None = None


class TypedScript(NamedTuple):
    """A script that imports a generated module."""

    text: str
    imported: list[str]
    place: ModulePlace

    def fault(self, ref: str, interface: Interface) -> ScriptFault | None:
        """Why it would refuse a call of this tool, as far as its text shows."""
        # A binding of no tool has its own diagnostic.
        if (tool := interface.tools.get(ref)) is None:
            return None
        own, known = interface.names[ref], interface.names.values()
        served = {name for name in _SERVED.findall(self.text) if name in self.imported}
        unknown = (name for name in self.imported if name not in RESERVED and name not in known)
        if lost := [name for name in unknown if name[0].isupper()]:
            return ScriptFault(
                f"This handler imports {listing(lost)}, which the program's tools no longer have.",
                did_you_mean(own) if lost[0] in served else _help_for_type(lost[0], known),
            )
        if served and own not in served:
            return ScriptFault(
                f"This handler serves {listing(sorted(served))}, so it refuses a call of `{own}`."
            )
        check = python.parameter_fault if self.place.language == "python" else javascript.parameter_fault
        if message := check(self.text, own, tool):
            return ScriptFault(
                message, f"The tool takes {listing(tool.takes, max_shown=len(tool.takes)) or 'nothing'}."
            )
        return None


def _help_for_type(lost: str, known: Collection[str]) -> str | None:
    if qualified := [name for name in known if name.startswith(f"{lost}_")]:
        return f"Declarations that share a name carry their module's: {listing(qualified)}."
    return did_you_mean(nearest(lost, known))


def typed_script(snapshot: Snapshot, root: Path, path: Path) -> TypedScript | None:
    """None if the script imports no generated module, or if we cannot tell where a missing one belongs."""
    text = (_text(snapshot, path) or "") if path.suffix in LANGUAGE_OF_SUFFIX else ""
    imported = imported_names(path, text)
    if imported is None or (place := place_for(snapshot, root, path)) is None:
        return None
    is_placed = place.is_generated(snapshot) or place.folder in path.parents
    return TypedScript(text, imported, place) if is_placed else None


def bound_scripts(
    snapshot: Snapshot, root: Path, path: Path, manifest: object
) -> Iterator[tuple[str, JsonPath, Path]]:
    """The scripts of the manifest at `path` that exist, each with its tool's ref and where it is named."""
    folders = [path.parent, root]
    for ref in members_at(manifest, "bindings"):
        file = handler_file(manifest, ref, folders)
        if file and (script := next(filter(None, map(snapshot.files.find, file.places)), None)):
            yield ref, file.written_at, script


def usual_modules(snapshot: Snapshot, root: Path) -> list[ModulePlace]:
    """The generated modules in the project's `handlers`."""
    places = (ModulePlace(root / HANDLERS_FOLDER, language) for language in _MODULE_FILES)
    return [place for place in places if place.is_generated(snapshot)]


def generated_modules(snapshot: Snapshot, root: Path, manifests: Iterable[Path] = ()) -> list[ModulePlace]:
    """The project's generated modules: those in `handlers`, and any that a handler imports, even if gone.

    The handlers are those of the project's own manifest, and of `manifests`.
    """
    places = usual_modules(snapshot, root)
    for path in dict.fromkeys([root / MANIFEST_FILE, build_folder(root) / MANIFEST_FILE, *manifests]):
        bound = bound_scripts(snapshot, root, path, parse_or_none(_text(snapshot, path)))
        places += (typed.place for _, _, script in bound if (typed := typed_script(snapshot, root, script)))
    return list(dict.fromkeys(places))


def outdated_files(snapshot: Snapshot, root: Path, manifests: Iterable[Path] = ()) -> dict[Path, str]:
    """The files of the project's generated modules that are out of date, each with its new text."""
    changes: dict[Path, str] = {}
    for place in generated_modules(snapshot, root, manifests):
        changes |= place.changes(snapshot, place.module(snapshot, root))
    return replaceable(snapshot, changes)


def replaceable(snapshot: Snapshot, changes: Mapping[Path, str]) -> dict[Path, str]:
    """The changes without those that would replace a file of the user's own."""
    return {path: text for path, text in changes.items() if _may_replace(snapshot, path)}


def _may_replace(snapshot: Snapshot, path: Path) -> bool:
    text = _text(snapshot, path)
    is_empty = text is not None and not text.strip()
    return not snapshot.files.exists(path) or is_empty or is_generated(snapshot, path)


def module_files(
    snapshot: Snapshot, root: Path, place: ModulePlace, module: GeneratedModule
) -> dict[Path, str]:
    """The changes that make or update a module. Raises `InputError` if a file of the user's is in the way."""
    changes = place.changes(snapshot, module)
    for path in changes:
        if not _may_replace(snapshot, path):
            raise InputError(
                f"{display_path(path, root)} was not generated by `touba`, so it is left as it is. "
                "Give it another name."
            )
    return changes


def stub_files(snapshot: Snapshot, root: Path, stubs: Mapping[str, Path]) -> dict[Path, str]:
    """The stub at each tool's path, and the generated files that they need and that are not current.

    Raises `InputError` if a tool is not declared or its program has errors.
    """
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.compiler.linker import compile_program
    from touba_core.review.entries import ProjectEntries

    tools, by_source = ProjectTools(snapshot, root), dict[Path, dict[str, Path]]()
    for written, path in stubs.items():
        if not (ref := Ref.parse(written)) or not (source := tools.source_of(ref)):
            raise InputError(f"The project has no tool `{written}`.")
        by_source.setdefault(source, {})[written] = path
    entries, files = ProjectEntries(snapshot, root), dict[Path, str]()
    for source, chosen in by_source.items():
        if (entry := entries.runner_of(source)) is None:
            raise InputError(
                f"{display_path(source, root)} has errors, so no handler can be written for "
                f"`{name_of(next(iter(chosen)))}`. `touba check` lists them."
            )
        document = compile_program(snapshot.program(entry), extra=chosen)
        files |= stub_files_for(snapshot, root, document, chosen)
    return files


def stub_files_for(
    snapshot: Snapshot,
    root: Path,
    document: air.Document,
    stubs: Mapping[str, Path],
    folder: Path | None = None,
) -> dict[Path, str]:
    """Like `stub_files`, for the tools of one program. `folder` is where the generated module must be."""
    places: dict[ModulePlace, list[air.Tool]] = {}
    for tool in (tool for tool in document.definitions.tools if tool.id in stubs):
        if (place := place_for(snapshot, root, stubs[tool.id])) is None:
            raise InputError(f"{stubs[tool.id].name} is neither a Python nor a JavaScript file.")
        places.setdefault(place._replace(folder=folder or place.folder), []).append(tool)
    files: dict[Path, str] = {}
    for place, tools in places.items():
        module = with_program(place.module(snapshot, root), document, [tool.id for tool in tools])
        files |= module_files(snapshot, root, place, module)
        for tool in tools:
            files[stubs[tool.id]] = _stub(module.interface, document, tool, stubs[tool.id], place)
    return files


def with_program(module: GeneratedModule, document: air.Document, refs: list[str]) -> GeneratedModule:
    """The module with these tools as a program has them. That may be AIR, whose sources are elsewhere."""
    known, given = module.interface, interface_of(document).only(refs)
    if fault := next(given.faults(), None):
        raise InputError(f"No handler can be written for this program: {fault}.")
    tools = {
        ref: tool._replace(is_external=ref not in known.tools or known.tools[ref].is_external)
        for ref, tool in given.tools.items()
    }
    return module._replace(interface=known.updated(Interface(tools, given.types)))


def _stub(
    interface: Interface, document: air.Document, tool: air.Tool, path: Path, place: ModulePlace
) -> str:
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.manifest.samples import sample_value

    output = tool.signature.output_type
    sample = sample_value(output, {one.id: one for one in document.definitions.types}) if output else None
    # Both languages resolve the links in a script's path before they import anything.
    folder = PurePosixPath(portable_path(real_path(place.folder), real_path(path).parent))
    if place.language == "python":
        return python.stub(interface, tool.id, tool.description, sample, folder)
    is_es_module = path.suffix == ".mjs"
    return javascript.stub(interface, tool.id, tool.description, sample, folder, is_es_module=is_es_module)


def write_generated(files: Mapping[Path, str]) -> None:
    """Writes generated files and stubs. Raises `InputError` for one that cannot be written."""
    for path, text in files.items():
        try:
            replace_file(path, text.encode(errors="surrogateescape"))
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}.") from error
