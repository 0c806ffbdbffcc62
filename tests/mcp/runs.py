"""Programs that call the local server, with the import record and the bindings that an import would write."""

import time

from tests.mcp.local import tool
from tests.runtime.bench import WRITE, Bench
from touba_core.manifest.mcp.binding import BridgeCall
from touba_core.manifest.mcp.record import Field, ImportedTool, ImportRecord, NamedType, Shape, record_text

TOKEN = "tok-5f1c09ab77"
TWO_TOOLS = """
module app

type Reply
    line is Text

tool Read
    takes line as Text
    gives Reply

tool Write
    takes line as Text
    gives Reply
"""
SOURCE = f"""{TWO_TOOLS}
tool Keyed
    takes line as Text
    gives Reply
    requires secret_read
    secrets KEY

strategy Each
    gives Text
    uses Read
    uses Write
    uses Keyed
    do
        Read
            with line as "a"
            into first
        Write
            with line as first.line
            into second
        Keyed
            with line as second.line
            into third
        give third.line

skill Try
    gives Text
    uses Read
    uses Spare
    do
        Read
            with line as "a"
            into first
        give first.line
    on failure handler
        fallback Spare

skill Spare
    gives Text
    do
        give "failed"

strategy Again
    gives Text
    uses Try
    uses Write
    do
        Try
            into first
        Write
            with line as first
            into second
        give second.line
"""
NAMES = ("Read", "Write", "Keyed")
LISTED = [tool(name.lower(), theLine="string") for name in NAMES]
_LINE = (Field("line", "theLine", Shape("Text")),)
_TOOLS = tuple(ImportedTool(name, name.lower(), _LINE, Shape("named", name="Reply")) for name in NAMES)
RECORD = ImportRecord("app", {}, tuple(LISTED), _TOOLS, {"Reply": NamedType(_LINE)})


def bench_for(folder, local, source=SOURCE, **servers):
    """`servers` replace the local server's description for single tools, by name."""
    bench = Bench(folder, source)
    local.configure(tools=LISTED)
    (folder / "app.mcp.json").write_text(record_text(RECORD))
    (folder / ".env").write_text(f"KEY={TOKEN}\n")
    for name in (one["name"] for one in bench.air["definitions"]["tools"]):
        call = BridgeCall("app.mcp.json", name.lower(), servers.get(name, local.server))
        bench.binding(name)["handler"] = call.handler(folder)
    bench.binding("Write")["effect_contract"] = WRITE
    return bench


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found
