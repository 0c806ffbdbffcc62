"""A git repository that holds a small project."""

import json
import os
import subprocess

from tests.authority.analysed import binding

APP = """\
module app

import tool Pay from bank

memory Ledger

tool Book
    gives Int
    requires secret_read, memory_write
    secrets BOOKS_KEY
    uses memory Ledger write

# Paie la somme demandée.
skill Settle
    takes n as Int
    gives Int
    uses Pay
    do
        human.approve
            with context as n
            with role as "boss"
            into approval
        Pay
            with n as n
            into paid
        give paid

strategy Run
    takes n as Int
    gives Int
    uses Settle
    uses Book
    memory Ledger write
    do
        if n > 0
            Book
        Settle
            with n as n
            into paid
        give paid
"""
BANK = "module bank\n\ntool Pay\n    takes n as Int\n    gives Int\n"
APPROVAL = APP[APP.index("        human.approve") : APP.index("        Pay\n")]


class Repository:
    def __init__(self, root, *init_flags, program="git"):
        self._program = program
        self.root, self.app, self.manifest = root, root / "src/app.tb", root / "touba.manifest.json"
        self.app.parent.mkdir(parents=True)
        self.app.write_bytes(APP.encode())
        self.app.with_name("bank.tb").write_text(BANK)
        self.git("init", "--quiet", *init_flags)
        self.commit()

    def git(self, *arguments):
        alone = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        alone |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        author = "-c", "user.name=Author", "-c", "user.email=author@example.invalid"
        done = subprocess.run(
            [self._program, *author, *arguments], cwd=self.root, env=alone, capture_output=True, check=True
        )
        return done.stdout.decode()

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "Work")

    def edit(self, old, new, name="app.tb"):
        path = self.app.with_name(name)
        assert old.encode() in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))

    def bind(self, tool="tool:app/Book", **keys):
        self.manifest.write_text(
            json.dumps({"manifest_version": "touba-manifest-v1", "bindings": {tool: binding(**keys)}})
        )
