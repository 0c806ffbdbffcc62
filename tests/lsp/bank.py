"""A project to run through the server, with real handlers, and an author who answers its prompts."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path

from tests.lsp.editor import PATIENCE_SECONDS, eventually

SECRET = "planted-s3cr3t"
SOURCE = """module bank

enum Speed
    slow
    fast

type Order
    cents is Int min 1
    speed is Speed

tool Quote
    description "Prices an order."
    takes cents as Int
    gives Text
    requires network

tool Send
    description "Moves the money."
    takes cents as Int
    gives Text
    requires network, secret_read
    secrets KEY

function Double
    takes n as Int
    gives Int
    do
        give n * 2

function Spin
    gives Int
    do
        bind ns as List of Int = [NUMBERS]
        for a in ns
            for b in ns
                for c in ns
                    for d in ns
                        for e in ns
                            Double
                                with n as a + b + c + d + e
                                into twice
                            if twice < 0
                                give twice
        give 0

skill Price
    takes cents as Int
    gives Text
    uses Quote
    do
        Quote
            with cents as cents
            into price
        give price

strategy Pay
    takes cents as Int
    gives Text
    uses Price
    uses Send
    do
        Price
            with cents as cents
            into price
        show
            with message as price
        human.approve
            with context as cents
            into approval
        Send
            with cents as cents
            into receipt
        give receipt

strategy Twice
    gives Text
    uses Send
    do
        Send
            with cents as 1
            into first
        Send
            with cents as 2
            into second
        give first ++ second

strategy Greet
    gives Text
    do
        ask
            with prompt as "Who [is](command:it) there?"
            into name
        give name

agent Clerk
    description "Finds a price."
    responsibility "Find the price."
    takes cents as Int
    gives Text
    callable_by strategy Delegate
    uses Quote

strategy Delegate
    takes cents as Int
    gives Text
    uses Clerk
    do
        Clerk
            with cents as cents
            into said
        give said

strategy Take
    takes order as Order
    gives Int
    do
        give order.cents

trigger Ordered
    on request POST "/orders"
    runs strategy Take
    with order as payload.data.order
    limits
        max_runs_per_day as 50
        timeout_ms as 60000
""".replace("NUMBERS", ", ".join(map(str, range(90))))

# It logs its call, and then waits for as long as the file `hold` exists. It dies if `crash` has its cents.
_HANDLER = """
import json, os, sys, time
request = json.load(sys.stdin)
name = request["tool_ref"].rpartition("/")[2]
# Wine 8 lacks what `getppid` calls.
parent = os.getppid() if os.name == "posix" else None
with open("calls.log", "a") as log:
    log.write(json.dumps([name, request["arguments"]["cents"], os.getpid(), parent]) + "\\n")
while os.path.exists("hold"):
    time.sleep(0.01)
if os.path.exists("crash") and open("crash").read() == str(request["arguments"]["cents"]):
    sys.exit(1)
reply = {"ok": True, "value": os.environ["KEY"] if os.path.exists("leak") else f"{name} done"}
if effect := request.get("effect"):
    named = {key: effect[key] for key in ("effect_id", "request_digest")}
    reply["effect_receipt"] = named | {"outcome": "applied"}
print(json.dumps(reply))
"""


def _binding(effect, grants, **others):
    handler = {"kind": "process", "command": sys.executable, "args": ["-SE", "handler.py"]}
    limits = {"timeout_ms": 60_000, "max_payload_bytes": 100_000}
    return {"handler": handler, "grants": grants, "effect_contract": effect, **limits, **others}


MANIFEST = {
    "manifest_version": "touba-manifest-v1",
    "bindings": {
        "tool:bank/Quote": _binding({"kind": "none"}, ["network"]),
        "tool:bank/Send": _binding(
            {"kind": "external_write", "retry_mode": "none"}, ["network", "secret_read"], secrets=["KEY"]
        ),
    },
    "triggers": {"trigger:bank/Ordered": {"enabled": True, "source": {"kind": "request"}}},
}
_PROFILE = {
    "secrets_version": "touba-secrets-v1",
    "secrets": {"KEY": {"source": "dotenv", "name": "KEY", "path": ".env"}},
}


class Bank:
    def __init__(self, root):
        self.root, self.source, self.manifest = root, root / "src/bank.tb", root / "touba.manifest.json"
        self.source.parent.mkdir(parents=True)
        self.source.write_text(SOURCE)
        self.manifest.write_text(json.dumps(MANIFEST, indent=2))
        (root / "touba.secrets.dev.json").write_text(json.dumps(_PROFILE))
        (root / ".env").write_text(f"KEY={SECRET}\n")
        (root / "handler.py").write_text(_HANDLER)
        self.hold, self.crash = root / "hold", root / "crash"

    def in_terminal(self, command, *arguments):
        """Starts `touba` in the project. A `run` gets the source, the manifest and the secrets profile."""
        files = [self.source, "--manifest", self.manifest, "--secrets", "touba.secrets.dev.json"]
        line = [
            Path(sys.executable).with_name("touba"),
            command,
            *(files if command == "run" else []),
            *arguments,
        ]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        return subprocess.Popen(line, cwd=self.root, **quiet)

    @property
    def log(self):
        """For each call: its tool, its cents, and the ids of the handler's and the run's processes."""
        path = self.root / "calls.log"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    @property
    def calls(self):
        return [(name, cents) for name, cents, _, _ in self.log]

    def line_of(self, needle):
        return SOURCE[: SOURCE.index(needle)].count("\n")


class Author:
    """Sends the run commands, and keeps each prompt open until the test answers it."""

    def __init__(self, editor, bank):
        self.editor, self.client, self.bank = editor, editor.client, bank
        self.events, self.shown_texts = [], []
        self.run_changes = 0
        self._prompts = asyncio.Queue()

        for method in (
            "touba/runEvent",
            "touba/runMessage",
            "touba/runsChanged",
            types.WINDOW_SHOW_MESSAGE_REQUEST,
        ):
            self.client.protocol.fm.features.pop(method, None)

        @self.client.feature("touba/runEvent")
        def streamed(params):
            self.events.append((params.runId, params.event.kind))

        @self.client.feature("touba/runMessage")
        def said(params):
            self.shown_texts.append(params.text)

        @self.client.feature("touba/runsChanged")
        def changed(params):
            self.run_changes += 1

        @self.client.feature(types.WINDOW_SHOW_MESSAGE_REQUEST)
        async def prompted(params):
            self._prompts.put_nowait(prompt := Prompt(params))
            self._open.append(prompt)
            return await prompt.answer

        self._open = []

    def dismiss_all(self):
        for prompt in self._open:
            if not prompt.answer.done():
                prompt.choose(None)

    def send(self, command, **keys):
        asked = {"uri": self.bank.source.as_uri(), **keys}
        return asyncio.ensure_future(self.editor.execute(f"touba.{command}", asked))

    def run(self, entry, **keys):
        return self.send("run", entry=entry, **keys)

    def resume(self, earlier, *answers, **keys):
        by_id = {wait["id"]: answer for wait, answer in zip(earlier["waits"], answers, strict=False)}
        return self.send("resume", runId=earlier["runId"], answers=by_id, **keys)

    async def prompt(self):
        return await asyncio.wait_for(self._prompts.get(), PATIENCE_SECONDS)

    async def choose(self, title):
        """Answers the next prompt, and returns its text."""
        prompt = await self.prompt()
        prompt.choose(title)
        return prompt.text

    @property
    def last_opened(self):
        return Path(to_fs_path(self.client.shown_documents[-1].uri))

    async def report(self):
        await eventually(lambda: self.client.shown_documents and self.last_opened.suffix == ".md")
        return self.last_opened.read_text()

    @property
    def told(self):
        return [message.message for message in self.client.messages]

    async def lenses(self, path):
        found = await self.client.text_document_code_lens_async(
            types.CodeLensParams(self.editor.identifier(path))
        )
        # Those of authority come when typing has paused.
        return [
            (one.range.start.line, one.command) for one in found if one.command.command != "touba.authority"
        ]

    async def click(self, path, title):
        """Starts the command of the one lens whose title starts so."""
        [command] = (command for _, command in await self.lenses(path) if command.title.startswith(title))
        return asyncio.ensure_future(self.editor.execute(command.command, *command.arguments))


class Prompt:
    def __init__(self, params):
        self.text, self.titles = params.message, [action.title for action in params.actions]
        self.answer = asyncio.Future()

    def choose(self, title):
        assert title is None or title in self.titles, (self.text, self.titles)
        self.answer.set_result(title and types.MessageActionItem(title))


def ending(reply):
    return reply["outcome"]["status"], reply["outcome"]["reason"]
