"""The bytes on the pipes and the life of the process, which a client library would hide."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from tests.lsp.editor import SERVER
from tests.support import EXAMPLES


class Wire:
    def __init__(self, command):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def send(self, body):
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.process.stdin.flush()

    def notify(self, method, **others):
        self.send(json.dumps({"jsonrpc": "2.0", "method": method, **others}).encode())

    def receive(self):
        header = self.process.stdout.readline()
        assert header.startswith(b"Content-Length: ")
        while self.process.stdout.readline().strip():
            pass
        return json.loads(self.process.stdout.read(int(header.split()[1])))

    def ask(self, method, **others):
        self.notify(method, id=7, **others)
        return self.receive()

    def initialize(self, capabilities=None):
        return self.ask("initialize", params={"capabilities": capabilities or {}})


@pytest.fixture
def wire(request):
    started = Wire(getattr(request, "param", SERVER))
    with started.process:
        yield started
        started.process.kill()


def test_every_request_gets_an_answer_with_the_code_that_lsp_names(wire):
    assert wire.ask("textDocument/hover", params={})["error"]["code"] == -32002
    assert wire.initialize()["result"]["serverInfo"]["name"] == "touba-lsp"
    assert wire.initialize()["error"]["code"] == -32600
    assert wire.ask("textDocument/hover", params={"position": 3})["error"]["code"] == -32602
    assert wire.ask("textDocument/hover")["error"]["code"] == -32602
    assert wire.ask("touba/nothing")["error"]["code"] == -32601
    assert wire.ask("workspace/executeCommand", params={"command": "nothing"})["error"]["code"] == -32602
    for body, code in [(b"{broken", -32700), (b"\xff\xff\xff", -32700), (b"[1]", -32600)]:
        wire.send(body)
        answer = wire.receive()
        assert (answer["id"], answer["error"]["code"]) == (None, code)
    assert wire.ask("shutdown") == {"jsonrpc": "2.0", "id": 7, "result": None}
    assert wire.ask("shutdown")["error"]["code"] == -32600
    wire.notify("exit")
    assert wire.process.wait(20) == 0
    assert wire.process.stdout.read() == b""


def test_values_from_a_newer_protocol_are_ignored(wire):
    text_document = {
        "hover": {"contentFormat": ["asciidoc", "markdown"]},
        "documentSymbol": {"symbolKind": {"valueSet": [1, 999]}},
    }
    answer = wire.initialize({"textDocument": text_document, "general": {"positionEncodings": ["utf-7"]}})
    assert answer["result"]["capabilities"]["positionEncoding"] == "utf-16"


def test_an_argument_that_looks_like_a_message_is_only_data(wire):
    wire.initialize()
    argument = {"uri": (EXAMPLES / "refunds/refunds.tb").as_uri(), "jsonrpc": "2.0", "id": 1}
    answer = wire.ask(
        "workspace/executeCommand", params={"command": "touba.previewAir", "arguments": [argument]}
    )
    assert answer["result"]["ref"] == "module:refunds"


def test_the_preview_is_a_source_action_for_a_client_that_knows_kinds(wire):
    kinds = {"codeActionKind": {"valueSet": ["source"]}}
    wire.initialize({"textDocument": {"codeAction": {"codeActionLiteralSupport": kinds}}})
    uri, at = (EXAMPLES / "refunds/refunds.tb").as_uri(), {"line": 1, "character": 0}
    context = {"diagnostics": [], "only": ["source"]}
    params = {"textDocument": {"uri": uri}, "range": {"start": at, "end": at}, "context": context}
    (action,) = wire.ask("textDocument/codeAction", params=params)["result"]
    assert (action["title"], action["kind"]) == ("Preview AIR of the program", "source.previewAir")
    assert action["command"]["arguments"] == [{"uri": uri, "show": True}]


def test_half_a_surrogate_pair_in_a_buffer_harms_nothing(wire):
    wire.initialize()
    text = 'module app\n# \ud83d\ndefine A as Text = "\ud83d"\n'
    item = {"uri": "untitled:1", "languageId": "touba", "version": 1, "text": text}
    wire.notify("textDocument/didOpen", params={"textDocument": item})
    (error,) = wire.receive()["params"]["diagnostics"]
    assert (error["code"], error["range"]["start"]) == ("InvalidTextLiteral", {"line": 2, "character": 20})
    half = {"start": {"line": 2, "character": 20}, "end": {"line": 2, "character": 21}}
    document = {"uri": "untitled:1", "version": 2}
    params = {"textDocument": document, "contentChanges": [{"range": half, "text": "a"}]}
    wire.notify("textDocument/didChange", params=params)
    assert wire.receive()["params"]["diagnostics"] == []


@pytest.mark.parametrize("wire", [[*SERVER[:-1], "--clientProcessId=1", "--stdio"]], indirect=True)
def test_headers_have_any_case_spacing_and_order(wire):
    body = b'{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"capabilities": {}}}'
    wire.process.stdin.write(
        b"content-type: application/json\r\ncontent-length:%d\r\n\r\n%b" % (len(body), body)
    )
    wire.process.stdin.flush()
    assert "capabilities" in wire.receive()["result"]


def test_a_notification_with_an_id_is_answered(wire):
    wire.initialize()
    assert wire.ask("initialized", params={})["error"]["code"] == -32600


def test_a_change_is_applied_or_its_loss_is_told(wire):
    wire.initialize()
    item = {"uri": "untitled:1", "languageId": "touba", "version": 1, "text": "module app\n"}
    wire.notify("textDocument/didOpen", params={"textDocument": item})
    wire.receive()
    change = {"range": None, "rangeLength": None, "text": "module app\ndefine A as Txt = 1\n"}
    params = {"textDocument": {"uri": "untitled:1", "version": 2}, "contentChanges": [change]}
    wire.notify("textDocument/didChange", params=params)
    assert wire.receive()["params"]["diagnostics"][0]["code"] == "UnknownTypeReference"
    wire.notify("textDocument/didChange", params={**params, "contentChanges": [{"range": 3}]})
    assert "Close the file and open it again" in wire.receive()["params"]["message"]


def test_a_uri_may_name_localhost_and_a_malformed_one_is_refused(wire):
    def preview(uri):
        params = {"command": "touba.previewAir", "arguments": [{"uri": uri}]}
        return wire.ask("workspace/executeCommand", params=params)

    wire.initialize()
    local = (EXAMPLES / "refunds/refunds.tb").as_uri().replace("file://", "file://localhost")
    assert preview(local)["result"]["ref"] == "module:refunds"
    assert preview("file://[broken/a.tb")["error"]["code"] == -32602


SLOW_SERVER = """
import time
from touba_lsp.diagnostics import scheduling
from touba_lsp.main import main
check = scheduling.diagnostics
def slow(*arguments):
    until = time.process_time() + 0.2
    while time.process_time() < until:
        time.sleep(0)
    return check(*arguments)
scheduling.diagnostics = slow
main()
"""


@pytest.mark.parametrize("wire", [[SERVER[0], "-c", SLOW_SERVER, "--stdio"]], indirect=True)
def test_edits_that_queue_behind_a_slow_check_share_the_next_one(wire):
    wire.initialize()
    item = {"uri": "untitled:1", "languageId": "touba", "version": 1, "text": "module app\n"}
    wire.notify("textDocument/didOpen", params={"textDocument": item})
    pushes = [wire.receive()["params"]]
    for version in range(2, 31):
        change = {"text": f"module app\ndefine A as Type{version} = 1\n"}
        params = {"textDocument": {"uri": "untitled:1", "version": version}, "contentChanges": [change]}
        wire.notify("textDocument/didChange", params=params)
    while pushes[-1]["version"] < 30:
        pushes.append(wire.receive()["params"])
    assert len(pushes) < 30
    for push in pushes[1:]:
        assert f"`Type{push['version']}`" in push["diagnostics"][0]["message"]


NOISY_SERVER = """
from touba_core.ide import hover
from touba_lsp.main import main
def noisy(*arguments):
    print("stray", end="", flush=True)
    raise RuntimeError("broken")
hover.hover = noisy
main()
"""


@pytest.mark.parametrize("wire", [[SERVER[0], "-c", NOISY_SERVER, "--stdio"]], indirect=True)
def test_a_feature_that_prints_and_crashes_costs_only_its_reply(wire):
    wire.initialize()
    document = {"uri": (EXAMPLES / "refunds/refunds.tb").as_uri()}
    params = {"textDocument": document, "position": {"line": 1, "character": 8}}
    assert wire.ask("textDocument/hover", params=params)["error"]["code"] == -32603
    assert wire.ask("textDocument/definition", params=params)["result"][0]["uri"] == document["uri"]


@pytest.mark.parametrize(
    "end",
    [
        lambda wire: wire.notify("exit"),
        lambda wire: wire.process.stdin.close(),
        lambda wire: wire.process.send_signal(signal.SIGINT),
        lambda wire: wire.process.send_signal(signal.SIGTERM),
    ],
    ids=["exit", "closed input", "interrupt", "terminate"],
)
def test_any_end_without_shutdown_exits_1_and_leaves_no_preview_file(wire, end):
    wire.initialize()
    argument = {"uri": (EXAMPLES / "refunds/refunds.tb").as_uri(), "show": True}
    told = wire.ask(
        "workspace/executeCommand", params={"command": "touba.previewAir", "arguments": [argument]}
    )
    preview = Path(told["params"]["message"].removeprefix("The AIR is in "))
    wire.receive()
    assert preview.exists()
    end(wire)
    assert wire.process.wait(20) == 1
    assert not preview.parents[1].exists()
