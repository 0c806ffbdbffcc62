"""A fault of the server's own, and messages that pygls would mishandle."""

import pytest

from tests.lsp.connection import INTERNAL_ERROR, Connection, server_with
from tests.support import EXAMPLES

DOCUMENT = {"textDocument": {"uri": (EXAMPLES / "refunds/refunds.tb").as_uri()}}
CANCELLED = -32800

# It answers the request `test/<name>` with the function of that name, and likewise a notification.
FAULTY_SERVER = """
import asyncio, pathlib, subprocess, time
from touba_lsp import stdio
def raises(params): raise RuntimeError("planted")
def recurses(params): return recurses(params)
def gives_no_json(params): return {"value": object()}
async def raises_later(params): raise RuntimeError("planted")
def gives_a_task_that_raises(params): return asyncio.ensure_future(raises_later(params))
def starts_a_reader(params): return subprocess.run(["cat"]).returncode
def blocks(params):
    while not pathlib.Path(params.until).exists():
        time.sleep(0.01)
def tells_what_is_kept(params): return len(server.protocol._request_futures)
server = stdio.create_server()
for name, handler in list(globals().items()):
    if getattr(handler, "__module__", None) == "__main__":
        server.feature(f"test/{name}")(handler)
stdio.create_server = lambda: server
"""


@pytest.fixture(scope="module")
def server():
    """One for all, since none of this may harm it."""
    with Connection(server_with(FAULTY_SERVER)) as connection:
        connection.start()
        yield connection


def assert_it_works(server):
    assert server.ask("textDocument/documentSymbol", DOCUMENT)["result"]


@pytest.mark.parametrize(
    ("fault", "logged"),
    [
        ("raises", "RuntimeError: planted"),
        ("recurses", "RecursionError"),
        ("gives_no_json", "AttributeError"),
        ("raises_later", "RuntimeError: planted"),
        ("gives_a_task_that_raises", "RuntimeError: planted"),
    ],
)
def test_a_fault_costs_its_reply_and_is_logged(server, fault, logged):
    before = len(server.log)
    assert server.ask(f"test/{fault}", {})["error"]["code"] == INTERNAL_ERROR
    assert_it_works(server)
    assert logged in server.log[before:]
    assert server.told() == []


def test_a_fault_in_a_notification_is_logged_with_its_place_and_no_pop_up(server):
    before = len(server.log)
    server.notify("test/raises", {})
    assert_it_works(server)
    assert "in raises" in server.log[before:]
    assert "planted" in server.told("window/logMessage")[-1]
    assert server.told() == []


def test_a_child_that_reads_its_input_takes_no_message(server):
    assert server.ask("test/starts_a_reader", {})["result"] == 0
    assert_it_works(server)


def test_a_question_that_is_cancelled_while_it_queues_is_not_worked_on(server, tmp_path):
    replies = []
    server.request("test/blocks", {"until": str(tmp_path / "go")})
    cancelled, _ = (server.request("textDocument/documentSymbol", DOCUMENT, replies.append) for _ in range(2))
    server.notify("$/cancelRequest", {"id": cancelled})
    # No pipe holds this much, so once it is written the server has read the cancellation.
    server.notify("$/padding", {"text": "x" * (4 << 20)})
    (tmp_path / "go").touch()
    server.wait_for(lambda: not server.unanswered, "the replies")
    assert replies[0]["error"]["code"] == CANCELLED
    assert replies[1]["result"]


def test_a_cancellation_that_comes_too_late_spares_the_next_request_with_that_id(server):
    server.notify("$/cancelRequest", {"id": server.ask("workspace/symbol", {"query": ""})["id"] + 1})
    assert_it_works(server)


@pytest.mark.parametrize("request_id", [[1], {}, 1.5])
def test_an_id_of_another_type_is_refused(server, request_id):
    replies = []
    server.unanswered[None] = "hover", replies.append
    server.send(id=request_id, method="textDocument/documentSymbol", params=DOCUMENT)
    assert_it_works(server)
    assert [reply["error"]["code"] for reply in replies] == [-32600]


def test_a_uri_that_is_no_file_is_never_read_from_the_disk(server):
    uri = DOCUMENT["textDocument"]["uri"].replace("file:", "git:")
    assert not server.ask("textDocument/documentSymbol", {"textDocument": {"uri": uri}})["result"]


def test_nothing_is_kept_of_a_message_that_has_been_handled(server):
    def kept():
        return server.ask("test/tells_what_is_kept", {})["result"]

    before, uri = kept(), DOCUMENT["textDocument"]["uri"]
    for _ in range(3):
        server.notify("textDocument/didSave", DOCUMENT)
        server.notify("$/setTrace", {"value": "off"})
        server.notify("workspace/didChangeConfiguration", {"settings": {}})
        server.notify("workspace/didChangeWorkspaceFolders", {"event": {"added": [], "removed": []}})
        server.ask("workspace/executeCommand", {"command": "touba.graph", "arguments": [{"uri": uri}]})
    assert kept() == before


def test_a_client_that_refuses_to_watch_files_still_hears_of_their_changes(tmp_path):
    class Refusing(Connection):
        def send(self, **message):
            if "result" in message:
                message = {"id": message["id"], "error": {"code": -32601, "message": "No."}}
            super().send(**message)

    with Refusing() as server:
        server.start(
            tmp_path, capabilities={"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": True}}}
        )
        server.wait_for(lambda: server.heard, "the registration")
        (tmp_path / "broken.tb").write_text("module broken\ndefine A as Txt = 1\n")
        server.wait_for(lambda: server.pushed, "diagnostics")
        assert (server.faults, server.log) == ([], "")


FAULT_IN_RULES = """
from touba_lsp.diagnostics.delivery import Delivery
store = Delivery.store
def faulty(self, view, *others):
    if view.path.name == "rules.tb":
        raise RuntimeError("planted")
    return store(self, view, *others)
Delivery.store = faulty
"""


def test_a_fault_in_the_check_of_one_file_leaves_no_other_stale(tmp_path):
    rules, app = tmp_path / "rules.tb", tmp_path / "app.tb"
    rules.write_text("module rules\n")
    app.write_text("module app\nimport memory Kept from rules\n")
    with Connection(server_with(FAULT_IN_RULES)) as server:
        server.start(tmp_path)
        server.open(rules, rules.read_text())
        server.wait_for(lambda: server.pushed.get(app.as_uri()), "the error in the importer")
        change = {"text": "module rules\nmemory Kept\n"}
        document = {"uri": rules.as_uri(), "version": 2}
        server.notify("textDocument/didChange", {"textDocument": document, "contentChanges": [change]})
        server.wait_for(lambda: not server.pushed[app.as_uri()], "that error to go")
        assert "planted" in server.log
