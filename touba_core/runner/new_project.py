"""Creates a project's folders and files, the sample project, and new modules. It replaces no edited file."""

from __future__ import annotations

import codecs
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from touba_core.base.diagnostic import listing, shortened
from touba_core.manifest.project_files import Project
from touba_core.manifest.scaffolding import EMPTY_SETTINGS, LANGUAGES, Language, draft_project
from touba_core.manifest.secret_store import STORE_FILE, store_text
from touba_core.project.atomic_writes import replace_file
from touba_core.project.discovery import SETTINGS_FILE, walk_once
from touba_core.project.layout import PROJECT_FILE
from touba_core.runner.errors import InputError
from touba_core.runner.files import as_model, read_json

_FOLDERS = ("packages", "src", "handlers", ".touba/build", ".touba/state", ".touba/evidence")
_RUN_PROFILES = {
    "pure": {"require_supply_chain_lock": False},
    "dev": {"require_supply_chain_lock": False},
    "prod": {"require_supply_chain_lock": True, "supply_chain_lock": "touba.lock.json"},
}
_PRIVATE_FILES = (STORE_FILE, ".env")
_MODULE_NAME = re.compile(r"[a-z_][a-z0-9_]*(\.[a-z_][a-z0-9_]*)+")
_TEMPLATES = Path(__file__).with_name("templates")
_PACKAGE = Path(__file__).parents[1]


@dataclass
class Initialized:
    """What `init_project` did. Paths are relative to the root, and that of a folder ends in a slash."""

    language: Language
    created: list[str] = field(default_factory=list)
    # The files that existed, and gained lines or became the sample's.
    updated: list[str] = field(default_factory=list)
    preserved: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def init_project(root: Path, language: str | None, *, with_sample: bool = False) -> Initialized:
    """Makes what a project lacks. Every `InputError` is raised before anything is written."""
    asked = _language_named(language) if language is not None else None
    if os.path.lexists(root) and not os.path.isdir(root):
        raise InputError(f"{root} is not a folder.")
    outer = next((folder for folder in root.parents if os.path.isfile(folder / PROJECT_FILE)), None)
    if outer and root.is_relative_to(outer / "src") and not os.path.lexists(root / PROJECT_FILE):
        raise InputError(
            f"{root} is among the sources of the project at {outer}. A project here would take them away "
            "from its manifest and its settings. Run this in that folder, or choose another with --root."
        )
    sample = _sample_for(root, asked) if with_sample else {}
    done = Initialized(_project_language(root, _language_of(_sample_folder()) if sample else asked))
    project = draft_project(done.language, None) | {"run_profiles": _RUN_PROFILES}
    plain = {
        PROJECT_FILE: (json.dumps(project, indent=2) + "\n").encode(),
        SETTINGS_FILE: EMPTY_SETTINGS.encode(),
        STORE_FILE: store_text({}).encode(),
        ".env": (_TEMPLATES / "env.txt").read_bytes(),
        "AGENTS.md": (_TEMPLATES / "agents.md.txt").read_bytes(),
    }
    files = plain | sample
    untouched = [
        name for name in plain if files[name] != plain[name] and _is_exactly(root / name, plain[name])
    ]
    _check_packages_folder(root)
    for name in (*_FOLDERS, *(os.path.dirname(file) for file in files)):
        _check_folder(root, name)
    ignored = _lines_to_ignore(root / ".gitignore")

    for name in _FOLDERS:
        (done.preserved if (root / name).is_dir() else done.created).append(f"{name}/")
        (root / name).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        if name in untouched:
            replace_file(root / name, content)
            done.updated.append(name)
        else:
            is_new = _create(root / name, content, is_private=name in _PRIVATE_FILES)
            (done.created if is_new else done.preserved).append(name)
    _add_to_gitignore(root, ignored, done)
    if differing := [
        name for name in sample if name in done.preserved and _differs(root / name, sample[name])
    ]:
        done.notes.append(f"Your own {listing(differing)} stayed in place of the sample's.")
    if loose := [path.name for path in walk_once(root, 0) if path.suffix == ".tb"]:
        done.notes.append(f"A project's sources belong in `src`. Move {listing(loose)} there.")
    if outer and PROJECT_FILE in done.created:
        done.notes.append(f"This new project lies inside another one, at {outer}.")
    return done


def _language_named(written: str) -> Language:
    if language := LANGUAGES.get(written.lower()):
        return language
    is_typescript = written.lower() in ("typescript", "ts")
    help = " For TypeScript choose `javascript`, and compile your handlers to it." if is_typescript else ""
    raise InputError(f"The language must be `javascript` or `python`, not `{shortened(written)}`.{help}")


def _language_of(root: Path) -> Language:
    path = root / PROJECT_FILE
    return LANGUAGES[as_model(Project, read_json(path), path).language]


def _project_language(root: Path, asked: Language | None) -> Language:
    if not os.path.lexists(root / PROJECT_FILE):
        return asked or "javascript"
    language = _language_of(root)
    if asked not in (None, language):
        raise InputError(
            f"The project at {root} has the language `{language}`, not `{asked}`. "
            f"Choose another folder with --root, or change `language` and `sdk` in `{PROJECT_FILE}`."
        )
    return language


def _sample_folder() -> Path:
    """Finds the sample. A wheel has it inside the package, and a checkout among the examples."""
    for folder in (_PACKAGE / "sample", _PACKAGE.parent / "examples/complaints"):
        if os.path.isfile(folder / PROJECT_FILE):
            return folder
    raise InputError("This installation lacks the sample. Install touba-lsp again.")


def _sample_for(root: Path, asked: Language | None) -> dict[str, bytes]:
    """Reads the sample's files, without the state and bytecode that a run or an install leaves there."""
    folder = _sample_folder()
    if asked not in (None, language := _language_of(folder)):
        raise InputError(f"The sample's handlers are in `{language}`. Leave out --language.")
    paths = (path for path in walk_once(folder) if "__pycache__" not in path.relative_to(folder).parts)
    sample = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    sources = {path.relative_to(root).as_posix() for path in walk_once(root / "src") if path.suffix == ".tb"}
    if sources and sources.isdisjoint(sample):
        raise InputError(
            f"{root} already has a program, `{min(sources)}`. "
            "Give the sample a folder of its own, as with `--root touba-sample`."
        )
    return sample


def _is_exactly(path: Path, content: bytes) -> bool:
    """Whether a file is as `init` wrote it, and so is not the user's. A link is always theirs."""
    return not (os.path.islink(path) or _differs(path, content))


def _differs(path: Path, content: bytes) -> bool:
    return not os.path.isfile(path) or path.read_bytes() != content


def _check_packages_folder(root: Path) -> None:
    for name in os.listdir(root) if os.path.isdir(root) else ():
        if name.lower() == "packages" and name != "packages":
            raise InputError(f"{root / name} must be spelt `packages`, in lower case. Rename it.")
    if os.path.islink(root / "packages"):
        raise InputError(f"{root / 'packages'} is a link, and must be a real folder. Move it away.")


def _check_folder(root: Path, name: str | Path) -> None:
    for part in (Path(name), *Path(name).parents):
        if os.path.lexists(root / part) and not os.path.isdir(root / part):
            raise InputError(f"{root / part} must be a folder, and is not. Move it away.")


def _create(path: Path, content: bytes, *, is_private: bool = False) -> bool:
    """Writes a new file. Returns False if anything has that name, even a link that leads nowhere."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if is_private else 0o666)
    except FileExistsError:
        return False
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
    except OSError as error:
        # The next attempt would take half a file for the user's own, and keep it.
        path.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from error
    return True


def _lines_to_ignore(path: Path) -> bytes:
    """The lines that a `.gitignore` lacks, ready to append, with the line breaks that it already has."""
    present = path.read_bytes() if os.path.exists(path) else b""
    if present.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path} is UTF-16, which Git cannot read. Save it again as UTF-8.")
    text = present.removeprefix(codecs.BOM_UTF8)
    # Git drops the spaces at the end of a line, but not those at its start.
    lines = {line.rstrip(b" ") for line in text.splitlines()}
    newline = b"\r\n" if b"\r\n" in text else b"\n"
    wanted = (_TEMPLATES / "gitignore.txt").read_bytes().splitlines()
    added = b"".join(line + newline for line in wanted if line not in lines)
    return newline + added if added and text and not text.endswith(b"\n") else added


def _add_to_gitignore(root: Path, lines: bytes, done: Initialized) -> None:
    path = root / ".gitignore"
    if os.path.islink(path):
        done.preserved.append(path.name)
        done.notes.append(
            "`.gitignore` is a link, which Git does not follow. Make it a file and run this again, "
            "or Git will not ignore your secrets."
        )
    elif not lines:
        done.preserved.append(path.name)
    elif _create(path, lines):
        done.created.append(path.name)
    else:
        with open(path, "ab") as file:
            file.write(lines)
        done.updated.append(path.name)


def module_path(root: Path, name: str) -> Path:
    """The file of a module in a project. Raises `InputError` if the name is not one that a project allows."""
    if not _MODULE_NAME.fullmatch(name):
        raise InputError(
            f"`{shortened(name)}` cannot name a module. Give two or more parts in lower-case letters, digits "
            "and `_`, joined by dots, such as `shop.orders`."
        )
    return root / "src" / f"{name.replace('.', '/')}.tb"


def write_module(root: Path, name: str, *, force: bool) -> bool:
    """Writes a module with only its `module` line. Returns whether the file is new."""
    path, content = module_path(root, name), f"module {name}\n".encode()
    _check_folder(root, path.parent.relative_to(root))
    if _create(path, content):
        return True
    if not force:
        raise InputError(f"{path} exists. --force replaces it with an empty module.")
    if os.path.islink(path) or not os.path.isfile(path):
        raise InputError(f"{path} is a link or a folder, so it is not replaced.")
    replace_file(path, content)
    return False
