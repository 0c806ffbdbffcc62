"""A project on the disk, with real handlers, and the commands that are run in it."""

import json
import shlex
import subprocess
import time

from tests.cli.command import touba
from tests.runtime.bench import SECRET, WRITE, Bench
from tests.support import write_files

SOURCE = """
    tool Quote
        description "Tells a price."
        takes item as Text
        gives Int

    tool Pay
        description "Pays."
        takes cents as Int
        gives Text
        requires network, secret_read
        secrets KEY

    agent Clerk
        takes cents as Int
        gives Text
        responsibility "Pay what is owed."
        uses Pay
        callable_by strategy Delegate

    strategy Buy
        takes item as Text
        gives Text
        uses Quote
        uses Pay
        do
            Quote
                with item as item
                into cents
            show
                with message as f"{item} costs {text(cents)}"
            human.approve
                with context as item
                into approval
            Pay
                with cents as cents
                into receipt
            give receipt

    strategy PayNow
        takes cents as Int
        gives Text
        uses Pay
        do
            Pay
                with cents as cents
                into receipt
            give receipt

    strategy Delegate
        gives Text
        uses Clerk
        do
            Clerk
                with cents as 5
                into receipt
            give receipt

    strategy Greet
        gives Text
        do
            show
                with message as "Hello"
            ask
                with prompt as "Your name?"
                into name
            ask
                with prompt as "Your town?"
                into town
            give f"{name} of {town}"

    strategy Signed
        gives Text
        do
            human.approve
                with context as "budget"
                with role as "finance"
                into approval
            give "signed"

    skill Confirm
        takes item as Text
        gives Text
        do
            human.approve
                with context as item
                into approval
            give item

    strategy ConfirmAll
        gives List of Text
        uses Confirm
        do
            parallel Confirm
                each item in ["a", "b"]
                with item as item
                max_concurrency 2
                max_items 2
                into items
            give items

    strategy Halt
        do
            stop

    function Spin
        gives Int
        do
            bind many as List of Int = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]
            for a in many
                for b in many
                    for c in many
                        for d in many
                            bind total as Int = a + b + c + d
            give 0

    trigger Ordered
        on request POST "/orders"
        runs strategy PayNow
        with cents as payload.cents
        limits
            max_runs_per_day as 5
            timeout_ms as 60000
"""
HOST = ("--manifest", "touba.manifest.json", "--secrets", "touba.secrets.dev.json")
BUY = ("src/app.tb", *HOST, "--inputs-json", '{"item": "tea"}')
PAY = ("src/app.tb", *HOST, "--entry", "PayNow", "--inputs-json", '{"cents": 7}')


class Shop(Bench):
    def __init__(self, folder, runner=touba):
        super().__init__(folder, SOURCE)
        self._runner = runner
        write_files(folder, SOURCE)
        self.binding("Pay")["effect_contract"] = WRITE
        self.plan("Quote", "reply['value'] = 250")
        self.write("app.air.json", self.air)
        self.save()

    def touba(self, *arguments, cwd=None, **variables):
        done = self._runner(*map(str, arguments), cwd=cwd or self.folder, **variables)
        assert SECRET not in done.stdout + done.stderr
        assert "ExecutionInterrupted" not in done.stderr or variables.get("MAY_CRASH"), done.stderr
        return done

    def result(self, *arguments, **keys):
        """The exit code and the run result."""
        done = self.touba(*arguments, "--output", "json", **keys)
        return done.returncode, json.loads(done.stdout)

    def reason(self, *arguments, **keys):
        code, result = self.result(*arguments, **keys)
        return code, result["reason"]

    def write(self, name, value):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(json.dumps(value))

    def read(self, name):
        return json.loads((self.folder / name).read_text())

    def awaited(self, name):
        """The text of a file that a handler is about to write."""
        while not ((path := self.folder / name).exists() and path.read_text()):
            time.sleep(0.01)
        return path.read_text()

    def await_death(self, pid):
        """A process whose parent has gone may stay a zombie, and one that was not killed leaves a mark."""
        state = ["ps", "-o", "stat=", "-p", str(pid)]
        while subprocess.run(state, capture_output=True).stdout.strip()[:1] not in (b"", b"Z"):
            time.sleep(0.01)
        assert not (self.folder / "survived").exists()

    def ref(self, strategy, kind, number=0):
        """That of an `approval` or an `interaction`, as the reference's flags take it."""
        graph = self.graph(strategy)
        wanted = "human_approval" if kind == "approval" else "user_interaction"
        node = [node for node in graph["nodes"] if node["kind"] == wanted][number]
        return node.get(f"{kind}_ref") or f"{kind}:{graph['id']}:{node['id']}"

    def decision(self, word="approved", strategy="Buy"):
        return "--human-decisions-json", json.dumps({self.ref(strategy, "approval"): word})


def printed_command(text):
    """The arguments of the last command that a text offers."""
    return shlex.split([line for line in text.splitlines() if line.startswith("  touba ")][-1])[1:]
