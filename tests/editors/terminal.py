"""A program in a terminal, as a person sees it. The tmux server is private to one test."""

import re
import subprocess
import time
from contextlib import contextmanager

from tests.editors.tools import tool

_SECONDS_TO_WAIT = 40


class Terminal:
    def __init__(self, folder, environment):
        self._folder = folder
        self._environment = environment

    def tmux(self, *arguments):
        # The socket's path is relative because an absolute one may be too long for a socket.
        command = [tool("tmux"), "-u", "-f", "/dev/null", "-S", "tmux.socket", *arguments]
        done = subprocess.run(
            command, cwd=self._folder, env=self._environment, capture_output=True, encoding="utf-8"
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text.replace("\n", "\r"))

    def screen(self, *, styled=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if styled else []))

    def wait_until(self, condition):
        deadline = time.monotonic() + _SECONDS_TO_WAIT
        while not (found := condition()):
            assert time.monotonic() < deadline, self.screen()
            time.sleep(0.02)
        return found

    def wait_for(self, pattern, *, styled=False):
        return self.wait_until(lambda: re.search(pattern, self.screen(styled=styled)))


@contextmanager
def running(command, folder, environment):
    terminal = Terminal(folder, environment)
    terminal.tmux("new-session", "-d", "-x", "240", "-y", "40", *command)
    try:
        yield terminal
    finally:
        terminal.tmux("kill-server")
