"""Real processes with capped memory and CPU time, to which permissions apply even if root starts them."""

import os
import shutil
import subprocess

import pytest

from tests.cli.command import SCRIPTS
from tests.lsp.connection import Connection
from tests.lsp.editor import SERVER

_MOST_BYTES = 1 << 30
_MOST_CPU_SECONDS = 30
_PAST_PERMISSIONS = "-dac_override,-dac_read_search,-fowner"

needs_caps = pytest.mark.skipif(
    not (shutil.which("prlimit") and shutil.which("setpriv")), reason="It needs util-linux."
)


def capped(*command, file_bytes=None):
    caps = [f"--as={_MOST_BYTES}", f"--cpu={_MOST_CPU_SECONDS}", "--core=0"]
    if file_bytes is not None:
        caps.append(f"--fsize={file_bytes}")
    dropped = ["setpriv", f"--bounding-set={_PAST_PERMISSIONS}", f"--inh-caps={_PAST_PERMISSIONS}"]
    return [*(dropped if os.geteuid() == 0 else []), "prlimit", *caps, *command]


def touba(*arguments, cwd, file_bytes=None):
    command = capped(SCRIPTS / "touba", *arguments, file_bytes=file_bytes)
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode >= 0, "It was ended at a cap."
    return done


def server(*, file_bytes=None):
    return Connection(capped(*SERVER, file_bytes=file_bytes))
