"""A damaged JSON file gets a named error from each command that reads it, and from the editor."""

import json
import random
import shutil
import signal
import sys
from contextlib import chdir, contextmanager
from functools import partial
from subprocess import CompletedProcess
from unittest.mock import patch

from click.testing import CliRunner

from tests.fuzz.campaign import Target
from tests.fuzz.documents import mutated_text
from tests.fuzz.host_files import APP, host_files
from tests.ide.test_any_position import ask_at
from touba_core.base.codes import HostError
from touba_core.base.spans import FileOffset
from touba_core.cli.main import main
from touba_core.cli.run.session import CommandSession
from touba_core.ide.diagnostics import diagnostics
from touba_core.ide.host.json_files import host_file
from touba_core.manifest.file_kinds import CHECKED
from touba_core.project.workspace import Workspace

_REFUSALS = (1, 2)
# A rehearsal may also wait, stop or be cancelled.
_EXIT_CODES = (0, *_REFUSALS, 3, 4, 5)


def target(folder):
    files = host_files(folder, _touba)
    return Target(partial(_damaged_file, files), partial(check, folder, files))


def _damaged_file(files, chance):
    kind = chance.choice(sorted({file.kind for file in files.values()}))
    names = [name for name, file in files.items() if file.kind == kind]
    name = chance.choice(names)
    donors = [files[other].document for other in names]
    # Little in a trace is refused, so one case can try much.
    return {name: mutated_text(chance, files[name].document, donors, 40 if kind == "trace" else 4)}


def check(folder, files, case):
    [(name, text)] = case.items()
    path, kind, is_json = folder / name, files[name].kind, _is_json(text)
    with _replaced(path, text):
        has_error = _ask_the_editor(folder, path, random.Random(len(text)))
    assert is_json or has_error is not False, "The editor shows no error in what is not JSON."
    codes = []
    for command in files[name].commands:
        arguments = [{"FILE": name, "TEXT": text}.get(word, word) for word in command]
        with _replaced(path, text):
            done = _touba(*arguments, cwd=folder)
        for left_over in folder.glob(".touba/*"):
            if left_over.name != "build":
                shutil.rmtree(left_over) if left_over.is_dir() else left_over.unlink()
        assert done.returncode in _EXIT_CODES, f"{command} exits {done.returncode}."
        assert done.returncode == 0 or (done.stdout + done.stderr).strip(), f"{command} fails in silence."
        codes.append(done.returncode)
    is_refused = codes[0] in _REFUSALS if codes else has_error
    # A package that cannot be read matters only to a program that imports from it.
    assert is_json or is_refused or name.endswith(".package.json") or not codes, (
        "What is not JSON is accepted."
    )
    assert is_refused or not (has_error and kind == "scenario"), "A scenario with an error passes."
    return f"{kind} {'refused' if is_refused else 'accepted'}"


def _is_json(text):
    def refuse(constant):
        raise ValueError(constant)

    try:
        json.loads(text.encode().decode("utf-8-sig"), parse_int=float, parse_constant=refuse)
    except ValueError:
        return False
    except RecursionError:
        # Whether a reader gets to the bottom depends on its stack, so either answer is right.
        pass
    return True


def _ask_the_editor(folder, path, chance):
    """Whether it shows an error in the file. None if it does not judge the file."""
    snapshot = Workspace().snapshot
    diagnostics(snapshot, folder / APP)
    if not (file := host_file(snapshot, path)):
        return None
    reports = diagnostics(snapshot, path)
    for report in reports:
        assert 0 <= report.span.start <= report.span.end <= len(file.text), report
        assert report.message, report
    for offset in [chance.randint(0, len(file.text)), *(report.span.start for report in reports[:1])]:
        ask_at(snapshot, FileOffset(path, offset))
    is_judged = file.kind in (*CHECKED, "scenario")
    return any(isinstance(report.code, HostError) for report in reports) if is_judged else None


@contextmanager
def _replaced(path, text):
    sound = path.read_bytes()
    path.write_bytes(text.encode(errors="surrogateescape"))
    try:
        yield
    finally:
        path.write_bytes(sound)


def _touba(*arguments, cwd):
    """In this process. An exception comes out as it is, where `run` would report it and exit."""

    def let_out(_session, error):
        raise error

    limit = sys.getrecursionlimit()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    try:
        with chdir(cwd), patch.object(CommandSession, "crash", let_out):
            done = CliRunner().invoke(main, arguments, env={"TOUBA_MODEL": None}, catch_exceptions=False)
    finally:
        sys.setrecursionlimit(limit)
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return CompletedProcess(arguments, done.exit_code, done.stdout, done.stderr)
