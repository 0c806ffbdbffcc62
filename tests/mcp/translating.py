"""Translates listed tools as an import does, and holds every module to the checker and the formatter."""

import json
from dataclasses import dataclass

from tests.support import ROOT
from touba_core.air.loader import load
from touba_core.compiler.linker import program_text
from touba_core.manifest.mcp.record import ImportRecord, parse_record, record_text
from touba_core.manifest.mcp.values import touba_result, wire_arguments
from touba_core.project.disk import file_of
from touba_core.project.workspace import Workspace
from touba_core.review.accepting import accept_comments
from touba_core.runner.mcp_import.module_text import module_text
from touba_core.runner.mcp_import.translation import translate
from touba_core.syntax.formatter.format import format_file

STRING, INTEGER, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}
ABSENT = {"present": False}


def some(value):
    return {"present": True, "value": value}


def object_of(required=None, optional=None, **keywords):
    required = required or {}
    return {"type": "object", "properties": required | (optional or {}), "required": [*required], **keywords}


def tool(name="act", takes=None, gives=None, **more):
    return {
        "name": name,
        "inputSchema": takes or object_of(),
        **({"outputSchema": gives} if gives else {}),
        **more,
    }


@dataclass
class Imported:
    text: str
    # As read back from its file.
    record: ImportRecord
    messages: list[str]
    air: dict

    def sent(self, arguments, name="act"):
        return wire_arguments(self.record, self.record.tool(name), arguments)

    def given(self, structured, name="act"):
        return touba_result(self.record, self.record.tool(name), {"structuredContent": structured})

    @property
    def lines(self):
        return [line.strip() for line in self.text.splitlines()]


def imported(*listed, earlier=None, reserved=(), clauses=None):
    record, omissions = translate("server", {}, listed, earlier and earlier.record, reserved)
    text = module_text(record, clauses or {})
    module, entry = ROOT / "src/server.tb", ROOT / "src/app.tb"
    file = file_of(module, text.encode().decode())
    workspace = Workspace()
    workspace.set_buffer(module, file)
    # Linking refuses more in a module that is imported than in the entry.
    imports = "".join(f"import tool {one.name} from server\n" for one in record.tools)
    workspace.set_buffer(entry, file_of(entry, f"module app\n\n{imports}"))
    snapshot = workspace.snapshot
    reports = [*snapshot.program(entry).errors, *snapshot.program(module).errors, *snapshot.advice(module)]
    assert [report.message for report in reports] == [], text
    assert format_file(file) == ([], []), text
    assert accept_comments(module, file) == ([], []), text
    assert all(line.isprintable() for line in text.split("\n")), text
    air = program_text(snapshot.program(module))
    load(air)
    read_back = parse_record(record_text(record), "record")
    assert read_back.tools == record.tools
    return Imported(text, read_back, [omission.message for omission in omissions], json.loads(air))
