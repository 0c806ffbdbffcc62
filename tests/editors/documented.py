"""Sets an editor up as its page in the docs says, in a home folder of its own."""

import os
import re
import subprocess
from pathlib import Path

from tests.cli.command import SCRIPTS
from tests.editors.tools import REPOSITORY, tool


def block(page, language, index=0):
    text = (REPOSITORY / "docs/guides" / page).read_text(encoding="utf-8")
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", text)[index]


def environment(home):
    """The docs name the default folders, so nothing may point elsewhere."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "NVIM", "TMUX"))
    }
    return {**inherited, "HOME": str(home), "PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"}


def configure(home, page, language, file):
    (home / file).parent.mkdir(parents=True, exist_ok=True)
    (home / file).write_text(block(page, language), encoding="utf-8")


def build_parser(home, page):
    variables = environment(home)
    variables["PATH"] += f"{os.pathsep}{Path(tool('cc')).parent}"
    subprocess.run(["sh", "-euc", block(page, "sh")], cwd=REPOSITORY, env=variables, check=True)
