"""Runs the installed commands."""

import os
import subprocess
import sys
from pathlib import Path

SCRIPTS = Path(sys.executable).parent


def touba(*arguments, cwd=None, program="touba", **variables):
    unstyled = {name: value for name, value in os.environ.items() if "COLOR" not in name}
    done = subprocess.run(
        [SCRIPTS / program, *arguments], capture_output=True, cwd=cwd, env=unstyled | variables
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    return done
