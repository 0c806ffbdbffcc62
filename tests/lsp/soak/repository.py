"""The folder that is worked on: three projects in one git repository."""

import json
import os
import shutil
import subprocess

from tests.support import EXAMPLES

CHAIN_LENGTH = 8

_LINK = """\
# Étape {n} 🔗
module chain.m{n}

import type Order{m} from {before}
import function Total{m} from {before}
import define Rate from rates

type Order{n}
    cents is Int
    earlier is Order{m}

function Total{n}
    takes order as Order{n}
    gives Int
    do
        Total{m}
            with order as order.earlier
            into rest
        give order.cents * Rate + rest
"""
_FIRST_LINK = """\
module chain.m0

type Order0
    cents is Int

function Total0
    takes order as Order0
    gives Int
    do
        give order.cents
"""
_RATES = "module rates\n\ndefine Rate as Int = 2\n"


def create(root):
    for name in ("complaints", "support_desk"):
        shutil.copytree(EXAMPLES / name, root / name, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    project = json.loads((EXAMPLES / "complaints/touba.project.json").read_text())
    del project["entry"]
    files = {
        "touba.project.json": json.dumps(project | {"packages": [{"name": "rates"}]}, indent=2),
        "packages/rates/touba.package.json": json.dumps({"exports": ["constant:rates/Rate"]}, indent=2),
        "packages/rates/src/rates.tb": _RATES,
        "src/chain/m0.tb": _FIRST_LINK,
    }
    for n in range(1, CHAIN_LENGTH):
        files[f"src/chain/m{n}.tb"] = _LINK.format(n=n, m=n - 1, before=f"chain.m{n - 1}")
    for name, text in files.items():
        write(root / "chain" / name, text)
    git(root, "init", "--initial-branch=one")
    commit(root)
    git(root, "branch", "two")


def files_in(root):
    return sorted(path for path in root.glob("[!.]*/**/*") if path.suffix in (".tb", ".json"))


def read(path):
    return path.read_bytes().decode()


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def commit(root):
    git(root, "add", "--all")
    git(root, "commit", "--allow-empty", "--message=Work")


def switch_branch(root):
    commit(root)
    git(root, "switch", "two" if git(root, "branch", "--show-current") == "one" else "one")


def git(root, *arguments):
    # A hook's variables would point git at the repository that the tests lie in.
    variables = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    settings = ["-c", "user.name=Soak", "-c", "user.email=soak@example.com", "-c", "maintenance.auto=false"]
    done = subprocess.run(
        ["git", *settings, *arguments], cwd=root, env=variables, check=True, capture_output=True, text=True
    )
    return done.stdout.strip()
