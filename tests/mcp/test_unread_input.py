"""A server over stdio that does not read what it is sent."""

import json
import sys

from tests.mcp.runs import LISTED, bench_for
from touba_core.manifest.mcp.binding import Server
from touba_core.runtime.mcp import stdio

SOURCE = """
module app

type Reply
    line is Text

tool Write
    takes line as Text
    gives Reply

strategy Twice
    gives Text
    uses Write
    do
        Write
            with line as "ping"
        Write
            with line as "count"
            into answered
        give answered.line
"""
PINGS = 1000
SERVER = f"""
import json, sys

def send(**message):
    print(json.dumps(dict(message, jsonrpc="2.0")), flush=True)

answered = 0
for message in map(json.loads, sys.stdin):
    method = message.get("method")
    answered += method is None
    if method == "initialize":
        about = dict(name="deaf", version="1")
        send(id=message["id"], result=dict(protocolVersion="2025-06-18", capabilities={{}}, serverInfo=about))
    elif method == "tools/list":
        send(id=message["id"], result=dict(tools=json.loads(sys.argv[1])))
    elif method == "tools/call":
        for number in range({PINGS} if message["params"]["arguments"]["theLine"] == "ping" else 0):
            send(id=str(number).zfill(5000), method="ping")
        send(id=message["id"], result=dict(content=[], structuredContent=dict(theLine=str(answered))))
"""


def test_answers_to_a_server_that_reads_none_do_not_pile_up_and_calls_still_reach_it(
    stdio_server, tmp_path, monkeypatch
):
    monkeypatch.setattr(stdio, "_MAX_UNREAD_INPUT_BYTES", 50_000)
    (script := tmp_path / "deaf.py").write_text(SERVER)
    server = Server((sys.executable, "-SE", str(script), json.dumps(LISTED)))
    seen = bench_for(tmp_path, stdio_server, SOURCE, Write=server).run()
    assert seen.status == "success"
    assert 0 < int(seen.value) < PINGS / 2
