"""Starts the programs that build and install, apart from the developer's own git and Python settings."""

import os
import subprocess

# An install fetches libraries, so the usual two minutes could run out on a slow network.
INSTALL_SECONDS = 900

_GIT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Test",
    "GIT_AUTHOR_EMAIL": "test@example.invalid",
    "GIT_COMMITTER_NAME": "Test",
    "GIT_COMMITTER_EMAIL": "test@example.invalid",
}


def environment():
    """It keeps the rest, since that tells pip where its index is."""
    ours = ("GIT_", "PYTHON", "PRE_COMMIT", "SKIP")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)} | _GIT


def run(*command, cwd, env=None, status=0):
    """Both of its outputs as one text."""
    done = subprocess.run(
        command,
        cwd=cwd,
        env=env or environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == status, f"{command} exited with {done.returncode}:\n{done.stdout}"
    return done.stdout


def script(path, text):
    """Writes a shell script that can be started."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
