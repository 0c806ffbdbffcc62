"""How checks, the doctor, binding, refactorings and the review gate treat the tools of an MCP server."""

import json
import sys
from pathlib import Path

import pytest

from tests.authority.analysed import binding
from tests.cli.test_doctor import findings, touba
from tests.review.gate import FILES, MANIFEST, PROJECT, WRITE, Club
from touba_core.base.installation import extra_command
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.diagnostics import diagnostics
from touba_core.ide.host.checks import implementations
from touba_core.ide.host.host_actions import host_actions
from touba_core.ide.hover import hover
from touba_core.ide.refactorings.move import move_declaration
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.ide.rename.preconditions import RenameError
from touba_core.ide.rename.rename import follow_moves, rename
from touba_core.manifest.mcp.binding import BridgeCall, Server
from touba_core.manifest.mcp.record import Field, ImportedTool, ImportRecord, NamedType, Shape, record_text
from touba_core.project.workspace import Workspace
from touba_core.runner import imported_tools

SOURCE, APP, RECORD = "src/ext/bank.tb", "src/club/app.tb", "handlers/ext/bank.mcp.json"
SEND = "tool:ext.bank/Send"
_BANK = """\
module ext.bank

define Fee as Int = 3

enum Speed
    slow
    fast

enum State
    paid
    held

type Party
    name is Text
    referrers is List of Text

type Receipt
    state is State
    total is Float

tool Send
    description "Sends money."
    takes payer as Text
    takes payee as Party
    takes speed as Speed
    takes note as Optional of Text
    gives Receipt
    requires process
"""
_APP = """\
module club.app

import type Party, Receipt, Speed from ext.bank
import tool Send from ext.bank

strategy Repay
    description "Repays a member."
    takes member as Party
    takes speed as Speed
    takes note as Optional of Text
    gives Receipt
    uses Send
    do
        Send
            with payer as "club"
            with payee as member
            with speed as speed
            with note as note
            into receipt
        give receipt
"""
_SERVER = Server((sys.executable, "server.py"))
_TEXT, _PARTY = Shape("Text"), Shape("named", name="Party")
_PARAMETERS = (
    Field("payer", "from", _TEXT),
    Field("payee", "to", _PARTY),
    Field("speed", "speed", Shape("named", name="Speed")),
    Field("note", "note", Shape("optional", Shape("Text", high=80)), may_be_left_out=True),
)
_TYPES = {
    "Speed": NamedType(members={"slow": "SLOW", "fast": "FAST"}),
    "State": NamedType(members={"paid": 1, "held": 0}),
    "Party": NamedType((Field("name", "fullName", _TEXT), Field("referrers", "refs", Shape("list", _TEXT)))),
    "Receipt": NamedType(
        (Field("state", "status", Shape("named", name="State")), Field("total", "sum", Shape("Float")))
    ),
}
_RECORD = ImportRecord(
    "ext.bank",
    {"arguments": _SERVER.arguments},
    ({"name": "send_money", "description": "Sends money."},),
    (ImportedTool("Send", "send_money", _PARAMETERS, Shape("named", name="Receipt")),),
    _TYPES,
)


@pytest.fixture
def club(tmp_path):
    handler = BridgeCall(RECORD, "send_money", _SERVER).handler(tmp_path) | {"command": "/elsewhere/python3"}
    bindings = {SEND: binding(handler=handler, grants=["process"], effect_contract=WRITE)}
    manifest = {"manifest_version": "touba-manifest-v1", "bindings": bindings}
    files = {SOURCE: _BANK, APP: _APP, RECORD: record_text(_RECORD), MANIFEST: manifest}
    return Club(tmp_path.resolve(), files | {PROJECT: FILES[PROJECT]})


def warnings(club):
    return [f"{one.code}: {one.message}" for one in diagnostics(Workspace().snapshot, club.root / MANIFEST)]


def test_a_retry_mode_that_needs_a_key_has_a_warning_and_a_fix(club):
    path, manifest = club.root / MANIFEST, json.loads(club.read(MANIFEST))
    manifest["bindings"][SEND]["effect_contract"]["retry_mode"] = "idempotency_key"
    path.write_text(text := json.dumps(manifest, indent=2))
    [warning] = warnings(club)
    assert warning.startswith("McpRetryModeUnsupported: MCP has no place for an idempotency key")
    at = text.index("idempotency_key")
    [action] = host_actions(Workspace().snapshot, FileSpan(path, at, at))
    assert action.title == "Change `retry_mode` to `none`"
    [(span, new)] = action.change.edits
    path.write_text(text[: span.start] + new + text[span.end :])
    assert warnings(club) == []


def place(club, needle, name=SOURCE):
    return FileOffset(club.root / name, club.read(name).index(needle))


@pytest.mark.parametrize(
    "edit",
    [
        ("Fee", "Charge"),
        ("    takes note as Optional of Text\n", ""),
        ("    fast\n", ""),
        ("    total is Float\n", ""),
        ("    held\n", "    held\n    lost\n"),
        ("payer as Text", "payer as Date"),
        ("State", "Status"),
    ],
)
def test_a_narrowed_declaration_has_no_warning(club, edit):
    club.replace(SOURCE, *edit)
    assert warnings(club) == []


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        (SOURCE, "takes payer", "takes sender", "the server does not have the parameter `sender`"),
        (SOURCE, "    takes payer as Text\n", "", "the server requires the parameter `payer`"),
        (SOURCE, "Optional of Text", "Text", "`note` is `Text`, and was imported as `Optional of Text`"),
        (SOURCE, "name is Text", "name is Int", "the field `name` of `Party` is `Int`"),
        (SOURCE, "total is Float", "total is Int", "the field `total` of `Receipt` is `Int`"),
        (SOURCE, "speed as Speed", "speed as Party", "`speed` is `Party`, and was imported as `Speed`"),
        (SOURCE, "gives Receipt", "gives Text", "its result is `Text`"),
        (SOURCE, "    fast\n", "    quick\n", "the server does not know `quick` of `Speed`"),
        (SOURCE, "    held\n", "", "`State` lacks `held`, which the server may give"),
        (MANIFEST, "send_money", "other", "McpToolOutdated: The import record has no tool of this name."),
        (MANIFEST, '"--"', '"--what"', "McpBindingInvalid: The bridge would refuse these arguments."),
        (
            MANIFEST,
            "bank.mcp",
            "gone.mcp",
            "McpRecordInvalid: The import record `handlers/ext/gone.mcp.json`",
        ),
        (RECORD, '"tools"', "tools", f"McpRecordInvalid: The import record `{RECORD}` is damaged"),
    ],
)
def test_what_would_fail_each_call_is_reported(club, name, old, new, said):
    club.replace(name, old, new)
    [warning] = warnings(club)
    assert said in warning


def test_the_doctor_needs_the_server_and_the_extra_but_not_the_python_of_the_binding(club, monkeypatch):
    assert findings(club.root) == []
    assert any("`Send` calls `send_money` of the MCP server" in one for one in findings(club.root, "ok"))
    club.replace(MANIFEST, sys.executable, "no-such-mcp-server")
    [failure] = findings(club.root)
    assert "`no-such-mcp-server`, which was not found" in failure
    monkeypatch.setattr(imported_tools, "find_spec", lambda _: None)
    [failure] = findings(club.root)
    assert extra_command("mcp") in failure
    club.write({RECORD: None})
    [failure] = findings(club.root)
    assert "does not exist" in failure


def test_binding_grants_and_never_writes_a_handler(club):
    club.replace(MANIFEST, '"process"\n   ]', "]")
    assert touba(club.root, "bind", "Send", "--yes").exit_code == 0
    assert json.loads(club.read(MANIFEST))["bindings"][SEND]["grants"] == ["process"]
    club.write({MANIFEST: None})
    refused = touba(club.root, "bind", "--writes", "Send", "--yes")
    assert (refused.exit_code, "touba import mcp ext.bank" in refused.output) == (2, True)
    assert [path.name for path in (club.root / "handlers").rglob("*.*")] == [Path(RECORD).name]


def test_the_generated_module_has_only_the_tools_that_need_a_handler(club):
    own = 'module club.own\n\ntool Send\n    description "Sends a letter."\n    gives Text\n'
    club.write({"src/club/own.tb": own})
    assert touba(club.root, "bind", "--writes", "tool:club.own/Send", "--yes").exit_code == 0
    generated = club.read("handlers/touba_tools.py")
    assert ("club.own/Send" in generated, "ext.bank" in generated, warnings(club)) == (True, False, [])

    club.replace(MANIFEST, '"-P",', '"handlers/fake.py",')
    assert touba(club.root, "bind", SEND, "--yes").exit_code == 0
    assert SEND in club.read("handlers/touba_tools.py")
    assert not [one for one in warnings(club) if "GeneratedCodeOutdated" in one]


def test_hover_names_the_tool_of_the_server_and_the_implementation_is_the_record(club):
    snapshot = Workspace().snapshot
    for at in (place(club, "Send\n", APP), place(club, 'Send"', MANIFEST)):
        assert "which calls it `send_money`" in hover(snapshot, at).card.markdown()
    assert list(implementations(snapshot, place(club, "Send\n")))[-1] == club.root / RECORD


def test_imported_names_are_not_renamed_or_moved_and_the_authors_are(club):
    snapshot = Workspace().snapshot
    for needle in ("Send\n", "payer", "referrers", "slow", "Party", "ext.bank"):
        with pytest.raises(RenameError, match="imported from an MCP server"):
            rename(snapshot, place(club, needle), "other")
    with pytest.raises(RenameError, match="imported from an MCP server"):
        follow_moves(snapshot, {club.root / SOURCE: club.root / "src/ext/other.tb"})
    for needle in ("Send\n", "Party"):
        with pytest.raises(RefactoringError, match="imported from an MCP server"):
            move_declaration(snapshot, place(club, needle), "ext.other")
    assert rename(snapshot, place(club, "Fee"), "Charge").edits
    assert move_declaration(snapshot, place(club, "Fee"), "ext.other").change.created


@pytest.mark.parametrize(
    ("pairs", "said"),
    [
        (('"from"', '"x"', '"to"', '"from"', '"x"', '"to"'), "arguments of Send differently at payee"),
        (("fullName", "alias"), "arguments of Send differently at payee.name"),
        (("SLOW", "FAST"), "arguments of Send differently at speed"),
        (('"high": 80', '"high": 800'), "arguments of Send differently at note"),
        (('"paid": 1', '"paid": true'), "result of Send differently at state"),
        (("server.py", "other.py"), "names a different server for Send"),
        (("send_money", "send_all"), "no longer has a usable entry for Send"),
    ],
)
def test_a_record_that_sends_or_reads_other_values_is_a_gain(club, pairs, said):
    club.replace(RECORD, *pairs)
    [gain] = (one for one in club.told() if one.startswith("+"))
    assert said in gain
    assert touba(club.root, "authority", "--against", "HEAD").exit_code == 1


def test_a_record_with_other_prose_layout_or_type_names_passes_the_gate(club):
    club.replace(RECORD, "Sends money.", "Pays.", "Party", "Person", "\n", "\r\n")
    assert club.told() == [f"= {RECORD} has changed. It handles Send"]
