"""The installed `touba` in a real pseudo-terminal."""

import os
import re
import subprocess
import sys
from contextlib import suppress

from tests.cli.command import SCRIPTS

# Makes the terminal the controlling one, so that Ctrl-C is a signal.
_LAUNCH = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


class Screen:
    def __init__(self, folder, *arguments, **variables):
        self._ours, theirs = os.openpty()
        environment = {name: value for name, value in os.environ.items() if "COLOR" not in name}
        self._process = subprocess.Popen(
            [sys.executable, "-SE", "-c", _LAUNCH, SCRIPTS / "touba", *arguments],
            stdin=theirs,
            cwd=folder,
            env=environment | {"TERM": "xterm"} | variables,
        )
        os.close(theirs)
        self.raw, self._seen = b"", 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            os.close(self._ours)

    @property
    def text(self):
        return re.sub(r"\x1b\[[0-9;]*m|\r", "", self.raw.decode(errors="replace"))

    def _read(self):
        # Linux reports a terminal whose other end has closed as an error.
        with suppress(OSError):
            self.raw += (more := os.read(self._ours, 65536))
            return bool(more)
        return False

    def wait_for(self, text):
        while (found := self.text.find(text, self._seen)) < 0:
            assert self._read(), self.text
        self._seen = found + len(text)

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def answer(self, prompt, line):
        self.wait_for(f"\n{prompt}> ")
        self.type(f"{line}\n")

    def hang_up(self):
        os.close(self._ours)
        self._ours = -1
        return self._process.wait()

    def exit_code(self):
        while self._read():
            pass
        assert "Traceback" not in self.text
        return self._process.wait()
