"""A small project in a repository, and its comparison with the first commit after some edits."""

import json
from pathlib import Path

from tests.authority.analysed import binding
from tests.authority.repository import Repository
from touba_core.project.workspace import Workspace
from touba_core.review.comparison import compare
from touba_core.runtime.options import Options

BANK = """\
module club.bank

define LargeCents as Int = 5000

memory Ledger

type Claim
    member is Text
    cents is Int min 1

tool Find
    description "Finds a claim."
    takes number as Int
    gives Claim

tool Transfer
    description "Pays a member."
    takes claim as Claim
    gives Text

tool Donate
    description "Pays a charity."
    takes claim as Claim
    gives Text

tool Record
    description "Writes to the ledger."
    takes line as Text
    gives Boolean
    requires memory_write
    uses memory Ledger write
"""
APP = """\
module club.app

import define LargeCents from club.bank
import memory Ledger from club.bank
import type Claim from club.bank
import tool Find, Record, Transfer from club.bank

limits run
    max_tool_calls as 9

agent Judge
    description "Judges a claim."
    responsibility "Say what is fair."
    takes claim as Claim
    gives Int
    callable_by strategy Repay

strategy Repay
    description "Repays a claim."
    takes number as Int
    gives Text
    uses Find
    uses Judge
    uses Transfer
    uses Record
    memory Ledger write
    do
        Find
            with number as number
            into claim
        Judge
            with claim as claim
            into fair
        if fair < claim.cents
            give "Unfair."
        if claim.cents > LargeCents
            human.approve
                with context as claim
                with role as "treasurer"
                into _signed
                on rejected
                    give "No."
        Transfer
            with claim as claim
            into receipt
        Record
            with line as receipt
        give receipt

trigger Claimed
    on request POST "/claims"
    runs strategy Repay
    with number as payload.number
    limits
        max_runs_per_day as 10
        timeout_ms as 1000
"""
REPAY, TRANSFER = "strategy:club.app/Repay", "tool:club.bank/Transfer"
APP_FILE, BANK_FILE, MANIFEST = "src/club/app.tb", "src/club/bank.tb", "touba.manifest.json"
PROJECT, RULES, PLAN = "touba.project.json", "touba.rules.json", ".touba/build/dev/touba.run-plan.json"
SECRETS = "touba.secrets.prod.json"
WRITE = {"kind": "external_write", "retry_mode": "none"}


def bound(script, **keys):
    return binding(
        handler={"kind": "process", "command": "python3", "args": [f"handlers/{script}.py"]}, **keys
    )


FILES = {
    APP_FILE: APP,
    BANK_FILE: BANK,
    MANIFEST: {
        "manifest_version": "touba-manifest-v1",
        "bindings": {
            "tool:club.bank/Find": bound("one"),
            TRANSFER: bound("two", effect_contract=WRITE),
            "tool:club.bank/Donate": bound("three", effect_contract=WRITE),
            "tool:club.bank/Record": bound(
                "four",
                grants=["memory_write"],
                memories=[{"ref": "memory:club.bank/Ledger", "access": "write"}],
            ),
        },
    },
    PROJECT: {
        "project_version": "touba-project-v1",
        "language": "python",
        "sdk": "touba-sdk",
        "artifact_layout": "touba-artifacts-v1",
        "entry": REPAY,
    },
    PLAN: {
        "run_plan_schema_version": "touba-run-plan-v1",
        "entry_ref": REPAY,
        "air": "air/club/app.air.json",
        "manifest": "../../../touba.manifest.json",
        "run_limits": {"max_steps": 90},
    },
    RULES: {
        "rules_version": "touba-rules-v1",
        "rules": [
            {"name": "Large", "tool": TRANSFER, "when": "claim.cents > 5000", "role": "treasurer"},
            {"name": "Once", "tool": TRANSFER, "max_calls": 1, "not_from_model": ["claim.cents"]},
        ],
    },
    SECRETS: {
        "secrets_version": "touba-secrets-v1",
        "secrets": {
            "KEY": {"source": "env", "name": "BANK_KEY", "expires_at": "2031-01-01T00:00:00Z"},
            "OLD": {"source": "env", "name": "OLD_KEY", "status": "revoked"},
        },
    },
    "handlers/two.py": "print('paid')\n",
}
SOURCES = {name: FILES[name] for name in (APP_FILE, BANK_FILE)}


class Club(Repository):
    def __init__(self, root, files=FILES):
        self._program, self.root = "git", root
        self.write(files)
        self.git("init", "--quiet", "--initial-branch=main")
        self.commit()

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                text = content if isinstance(content, str) else json.dumps(content, indent=1)
                path.write_text(text, encoding="utf-8")

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def replace(self, name, *pairs):
        """Replaces texts in one file, or with `*` in all that have them."""
        names = self.git("ls-files", "--cached", "--others").splitlines() if name == "*" else [name]
        for old, new in zip(pairs[::2], pairs[1::2], strict=True):
            holders = [one for one in names if (self.root / one).exists() and old in self.read(one)]
            assert holders, old
            self.write({one: self.read(one).replace(old, new) for one in holders})

    def compared(self, ref="HEAD", path="src", snapshot=None):
        place = self.root / path
        files = sorted(place.rglob("*.tb")) if place.is_dir() else [place]
        return compare(snapshot or Workspace().snapshot, ref, [place], files, None, Options())

    def report(self, **keys):
        return self.compared(**keys).markdown(lambda at: f"`{Path(at.path).name}:{at.line}`")

    def told(self, **keys):
        return told(self.compared(**keys))


def told(comparison):
    """Each change, marked `+` for a gain, `-` for a loss and `=` if it is only listed."""
    return [
        f"{'=' if one.is_note else '+' if one.finding.is_gain else '-'} {one.row.text}".replace("`", "")
        for one in comparison.changes
    ]
