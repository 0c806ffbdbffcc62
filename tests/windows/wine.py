"""Runs a Windows Python under Wine, with this checkout installed in it.

`python -m tests.windows.wine ARGUMENTS` passes the arguments to pytest there.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
HOME = (CHECKOUT / ".tools").resolve() / "windows"
BASE_PYTHON = HOME / "python"
NODE = HOME / "node"
PREFIX = HOME / "prefix"
# Named for the checkout, since several can share `.tools`.
VENV = HOME / f"venv-{hashlib.sha256(bytes(CHECKOUT)).hexdigest()[:8]}"
PYTHON = VENV / "Scripts" / "python.exe"


def windows_path(path: Path) -> str:
    """Wine shows the whole file system as the drive Z."""
    return "Z:" + str(path).replace("/", "\\")


def is_installed() -> bool:
    return shutil.which("wine") is not None and (VENV / "installed.txt").exists()


def environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name.startswith(("TOUBA_", "HOME", "PATH"))}
    return kept | {
        "LANG": "C.UTF-8",
        "WINEPREFIX": str(PREFIX),
        "WINEDEBUG": "-all",
        # Wine would offer to download .NET and a browser, add to the desktop's menus, and debug a crash.
        # Its device manager would be asked at every `stat`, which makes imports several times slower.
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe,winedevice.exe=",
        "WINEPATH": ";".join(windows_path(folder) for folder in (PYTHON.parent, NODE)),
    }


@contextmanager
def _server() -> Iterator[None]:
    """Holds a shared lock on Wine's server. The last holder ends it, with whatever still runs in it."""
    with open(HOME / "server.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        try:
            yield
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                pass
            else:
                for option in ("--kill", "--wait"):
                    subprocess.run(["wineserver", option], env=environment(), check=False)


def run(*command: str | Path) -> int:
    """Runs a Windows program in the checkout, prints its output, and returns its status."""
    with _server():
        # Wine's services would inherit the output of the program that starts them, and hold it open.
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        PREFIX.mkdir(exist_ok=True)
        subprocess.run(["wineserver", "--persistent"], env=environment(), check=False, **quiet)
        subprocess.run(["wine", "cmd", "/c", "exit"], env=environment(), check=False, **quiet)
        # Python under Wine cannot start with a plain file as one of its streams.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(["wine", *command], cwd=CHECKOUT, env=environment(), **pipes) as process:
            process.stdin.close()
            while chunk := process.stdout.read1():
                print(chunk.decode(errors="replace").replace("\r\n", "\n"), end="", flush=True)
    return process.returncode


def pytest(*arguments: str) -> int:
    """Runs pytest in a temporary folder of its own, so that runs at the same time do not meet."""
    with tempfile.TemporaryDirectory(dir=PREFIX / "drive_c") as folder:
        options = ["-q", "-p", "no:cacheprovider", f"--basetemp=C:\\{Path(folder).name}\\t"]
        return run(PYTHON, "-m", "pytest", *options, *arguments)


if __name__ == "__main__":
    sys.exit(pytest(*sys.argv[1:]))
