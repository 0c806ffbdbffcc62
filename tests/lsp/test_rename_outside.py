"""What a rename does about scenarios outside the project, and about the host's code."""

import re
import shutil

import pytest
from lsprotocol import types

from tests.cli.command import touba
from tests.ide.navigation.shop import SHOP
from tests.lsp.editor import capabilities, eventually
from tests.lsp.test_rename import apply, rename, will_rename
from tests.support import EXAMPLES, write_files

LOOSE = """
# file: app/pay.tb
module pay

tool Pay
    description "Pays."
    takes cents as Int
    gives Text

strategy Run
    takes amount as Int
    gives Text
    uses Pay
    do
        Pay
            with cents as amount
            into receipt
        give receipt
# file: tests/scenarios/pays.scenario.json
{
  "scenario_version": "touba-scenario-v1",
  "program": "../../app/pay.tb",
  "manifest": "../../host/bound.json",
  "entry": "strategy:pay/Run",
  "inputs": {"amount": 5},
  "tools": {"tool:pay/Pay": [{"when": {"cents": 5}, "value": "paid"}]},
  "expect": {"status": "success", "result": "paid"}
}
# file: host/bound.json
{"manifest_version": "touba-manifest-v1", "bindings": {"tool:pay/Pay": {
  "handler": {"kind": "process", "command": "true", "args": []}, "effect_contract": {"kind": "none"},
  "grants": [], "secrets": [], "timeout_ms": 1000, "max_payload_bytes": 1000,
  "payload_constraints": {"input": {"cents": {"max": 10}}}}}}
# file: other/pay.tb
module pay
strategy Run
    takes amount as Int
# file: other/other.scenario.json
{"scenario_version": "touba-scenario-v1", "program": "pay.tb", "entry": "strategy:pay/Run",
 "inputs": {"amount": 5}}
"""


@pytest.mark.parametrize("opened", [".", "app"])
async def test_scenarios_and_their_manifest_in_a_sibling_folder_follow(editor, tmp_path, opened):
    source = write_files(tmp_path, LOOSE)
    other = (tmp_path / "other/other.scenario.json").read_text()
    await editor.start(tmp_path / opened, offered=capabilities())
    for old, new in [("Pay", "Send"), ("cents", "pence"), ("amount", "total"), ("Run", "Start")]:
        editor.open(source)
        apply(await rename(editor, source, old, new), tmp_path)
        editor.close(source)
    played = touba("test", "tests", cwd=tmp_path)
    assert played.returncode == 0, played.stdout
    assert '"pence": {"max": 10}' in (tmp_path / "host/bound.json").read_text()
    assert (tmp_path / "other/other.scenario.json").read_text() == other


async def told(editor):
    """The places in the next warning."""
    await eventually(lambda: editor.client.messages)
    return re.findall(r"[\w./]+:\d+", editor.client.messages.pop().message)


def line_of(folder, name, needle):
    text = (folder / name).read_text()
    return f"{name}:{text[: text.index(needle)].count(chr(10)) + 1}"


async def test_the_user_is_told_of_old_names_in_the_samples_code(editor, tmp_path):
    folder = shutil.copytree(EXAMPLES / "complaints", tmp_path / "shop", ignore=shutil.ignore_patterns(".*"))
    source = folder / "src/shop/complaints.tb"
    (tmp_path / "signers.mjs").write_text("export const rule = (facts) =>\n  facts.context.cents < 100;\n")
    await editor.start(folder, offered=capabilities(), options={"approvalHost": "../signers.mjs"})
    editor.open(source)
    pay, quote = (f"handlers/shop/complaints/{name}_refund.handler.py" for name in ("pay", "quote"))

    await rename(editor, source, "QuoteRefund\n", "Price")
    assert await told(editor) == [
        *(
            line_of(folder, quote, use)
            for use in ("import QuoteRefund", ": QuoteRefund", "QuoteRefund.serve")
        ),
        line_of(folder, "provider.py", "/QuoteRefund"),
    ]
    await rename(editor, source, "Adviser\n", "Judge")
    assert await told(editor) == [line_of(folder, "provider.py", "/Adviser")]
    await will_rename(editor, source, source.with_stem("claims"))
    assert await told(editor) == [
        line_of(folder, "approved.json", "shop.complaints"),
        line_of(folder, "provider.py", "/Adviser"),
        line_of(folder, "provider.py", "/QuoteRefund"),
    ]
    await rename(editor, source, "cents is", "pence")
    places = await told(editor)
    assert {line_of(folder, quote, "cents="), "../signers.mjs:2"} <= set(places)
    assert line_of(folder, "provider.py", '"cents"') in places
    # It takes no `Refund`, so its `cents` is another thing.
    assert not any(place.startswith(pay) for place in places)
    await rename(editor, source, "cents as Int", "pence")
    assert {place.partition(":")[0] for place in await told(editor)} == {pay}


async def test_the_user_is_told_of_the_tools_name_in_a_stub_and_of_nothing_else(editor, tmp_path):
    source = write_files(tmp_path, LOOSE.replace("app/pay.tb\nmodule", "src/pay.tb\nmodule"))
    assert touba("handler", "stub", "src/pay.tb", cwd=tmp_path).returncode == 0
    [stub] = tmp_path.rglob("*.handler.*")
    await editor.start(tmp_path, offered=capabilities())
    editor.open(source)
    await rename(editor, source, "receipt", "proof")
    await rename(editor, source, "Pay", "Send")
    name = stub.relative_to(tmp_path).as_posix()
    assert await told(editor) == [
        line_of(tmp_path, name, use) for use in ("import Pay", ": Pay", "Pay.serve")
    ]
    assert not editor.client.messages


async def test_a_members_text_in_a_scenario_is_reported(editor, tmp_path):
    source = write_files(
        tmp_path,
        """
        # file: app.tb
        module app
        enum Risk
            high
        strategy Name
            takes risk as Risk
            gives Text
            do
                give text(risk)
        # file: name.scenario.json
        {"scenario_version": "touba-scenario-v1", "program": "app.tb", "entry": "strategy:app/Name",
         "inputs": {"risk": "high"},
         "expect": {"status": "success", "result": "high"}}
        """,
    )
    await editor.start(tmp_path, offered=capabilities())
    editor.open(source)
    await rename(editor, source, "high", "severe")
    assert await told(editor) == ["name.scenario.json:3"]


async def test_a_manifest_that_no_scenario_names_is_reported(editor, tmp_path):
    source = write_files(tmp_path, LOOSE.replace('"manifest": "../../host/bound.json",', ""))
    await editor.start(tmp_path, offered=capabilities())
    editor.open(source)
    await rename(editor, source, "Pay", "Send")
    assert await told(editor) == ["../host/bound.json:1"]


@pytest.mark.parametrize(("old", "new"), [("Placed", "Ordered"), ("shop.app", "shop.front")])
async def test_the_user_is_told_that_a_renamed_trigger_forgets_its_events(editor, tmp_path, old, new):
    source = write_files(tmp_path, SHOP)
    offered = capabilities()
    offered.workspace = types.WorkspaceClientCapabilities(
        workspace_edit=types.WorkspaceEditClientCapabilities(
            document_changes=True, resource_operations=[types.ResourceOperationKind.Rename]
        )
    )
    await editor.start(tmp_path, offered=offered)
    editor.open(source)
    await rename(editor, source, old, new)
    await eventually(lambda: editor.client.messages)
    assert "the ref of `Placed`" in editor.client.messages[-1].message


async def test_a_field_in_a_context_of_unknown_type_is_reported(editor, tmp_path):
    source = write_files(
        tmp_path,
        """
        # file: app.tb
        module app
        type Bill
            cents is Int
        type Fee
            cents is Int
        strategy Run
            takes bill as Bill
            do
                human.approve
                    with context as bill
                human.approve
                    with context as record Fee { cents as 1 }
        # file: run.scenario.json
        {"scenario_version": "touba-scenario-v1", "program": "app.tb", "entry": "strategy:app/Run",
         "inputs": {"bill": {"cents": 5}},
         "approvals": {"strategy:app/Run": [{"when": {"context": {"cents": 5}}, "decision": "approved"}]}}
        """,
    )
    await editor.start(tmp_path, offered=capabilities())
    editor.open(source)
    await rename(editor, source, "cents", "pence")
    assert await told(editor) == ["run.scenario.json:3"]
