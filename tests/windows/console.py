"""Plays a person at a console. Start it with a console of its own, and two arguments in JSON.

The first is a command. The second lists what to wait for on the screen, each with the keys to type then.
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time

import win32console
import win32file as files

CTRL_C = "\x03"
_PATIENCE_SECONDS = 60


def screen_text() -> str:
    output = win32console.PyConsoleScreenBufferType(_handle("CONOUT$"))
    size = output.GetConsoleScreenBufferInfo()["Size"]
    return output.ReadConsoleOutputCharacter(size.X * size.Y, win32console.PyCOORDType(0, 0))


def _handle(name: str) -> object:
    access, sharing = files.GENERIC_READ | files.GENERIC_WRITE, files.FILE_SHARE_READ | files.FILE_SHARE_WRITE
    return files.CreateFile(name, access, sharing, None, files.OPEN_EXISTING, 0, None)


def press(key: str) -> None:
    if key == CTRL_C:
        win32console.GenerateConsoleCtrlEvent(win32console.CTRL_C_EVENT, 0)
        return
    event = win32console.PyINPUT_RECORDType(win32console.KEY_EVENT)
    event.KeyDown, event.RepeatCount, event.Char = True, 1, key
    event.VirtualKeyCode = ord(key) if key == "\r" else 0
    win32console.PyConsoleScreenBufferType(_handle("CONIN$")).WriteConsoleInput([event])


def main() -> None:
    command, steps = map(json.loads, sys.argv[1:])
    # A process may inherit that Ctrl-C is ignored, and would pass that on.
    ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
    signal.signal(signal.SIGINT, lambda *_: None)
    keyboard, screen = (os.open(name, os.O_RDWR) for name in ("CONIN$", "CONOUT$"))
    process = subprocess.Popen(command, stdin=keyboard, stderr=screen)
    try:
        for awaited, keys in steps:
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while awaited not in screen_text():
                assert process.poll() is None, " ".join(screen_text().split())
                assert time.monotonic() < deadline, " ".join(screen_text().split())
                time.sleep(0.05)
            for key in keys:
                press(key)
        sys.exit(process.wait(_PATIENCE_SECONDS))
    finally:
        process.kill()


if __name__ == "__main__":
    main()
