"""Verification as an editor sees it, over stdio."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams
from pygls.uris import to_fs_path

from tests.dap.client import Client
from tests.lsp import payments
from tests.lsp.code_actions import actions_at, apply
from tests.lsp.editor import PATIENCE_SECONDS, capabilities, eventually, uri_of
from tests.lsp.payments import BROKEN, KEPT
from tests.lsp.running.test_stopping import workers_of
from tests.lsp.test_authority import titles_once

CALL = "Pay\n            with"
VIOLATED = [f"Violated at payments.tb:{payments.CALL_LINE}", "Debug the witness"]
needs_proc = pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="It looks in /proc.")


@pytest.fixture
def root(tmp_path):
    return payments.write(tmp_path / "les paiements (été)")


async def opened(editor, root, **keys):
    # lsprotocol would read a literal action that has a command as a bare command.
    converter = editor.client.protocol._converter
    converter.register_structure_hook(
        types.Command | types.CodeAction, lambda given, _: converter.structure(given, types.CodeAction)
    )
    await editor.start(root, verifies=True, **keys)
    source, rules = root / payments.SOURCE, root / payments.RULES
    editor.open(source)
    editor.open(rules)
    await verified(editor, source)
    return source, rules


async def verified(editor, place):
    return await editor.execute("touba.verify", {"uri": uri_of(place)})


async def lenses(editor, rules):
    found = await editor.client.text_document_code_lens_async(types.CodeLensParams(editor.identifier(rules)))
    return [lens.command for lens in found]


async def verdicts(editor, rules):
    return [command.title for command in await lenses(editor, rules)]


async def run(editor, command):
    return await editor.execute(command.command, *command.arguments)


async def conditions(editor, source):
    async with asyncio.timeout(PATIENCE_SECONDS):
        while "being verified" in (text := (await editor.hover(source, CALL)).contents.value):
            await asyncio.sleep(0.02)
    return text


def messages(editor, place):
    return " ".join(diagnostic.message for diagnostic in editor.last_push(place).diagnostics)


async def test_verdicts_follow_unsaved_sources_and_rules(editor, root):
    source, rules = await opened(editor, root)
    [error] = await editor.expect(source, "RuleViolated")
    assert (error.severity, error.range.start) == (
        types.DiagnosticSeverity.Error,
        editor.position(source, CALL),
    )
    assert error.related_information[-1].location == types.Location(
        uri_of(rules), editor.range(rules, f'"{BROKEN}"')
    )
    [on_rule] = await editor.expect(rules, "RuleViolated")
    assert on_rule.related_information[0].location.range == error.range
    assert await verdicts(editor, rules) == [*VIOLATED, "Proved"]
    assert (await editor.hover(rules, BROKEN)).contents.value.startswith("Violated. ")
    await run(editor, (await lenses(editor, rules))[0])
    assert (editor.client.shown_documents[-1].uri, editor.client.shown_documents[-1].selection) == (
        uri_of(source),
        error.range,
    )
    assert "from `PayInvoice` when `cents <= 500000` ([payments.tb:17]" in await conditions(editor, source)

    editor.replace(source, "cents > 500000", "cents >= 500000")
    assert await verdicts(editor, rules) == ["Verifying…"] * 2
    refreshes = editor.lens_refreshes
    await editor.expect(source)
    await editor.expect(rules)
    assert await verdicts(editor, rules) == ["Proved"] * 2
    await eventually(lambda: editor.lens_refreshes > refreshes)
    assert "when `cents < 500000`" in await conditions(editor, source)

    editor.replace(rules, "cents >= 500000", "cents >= 100")
    await editor.expect(source, "RuleViolated")


async def test_errors_leave_no_proof_and_diagnostics_stay_on_their_statements(editor, root):
    source, rules = await opened(editor, root)
    editor.replace(source, "give receipt", "give reciept")
    editor.replace(source, "    do\n", "    do\n        # One more line.\n")
    assert await verdicts(editor, rules) == ["Not verified: payments.tb has errors"] * 2
    assert (await verified(editor, source))["ok"] is False
    assert await verdicts(editor, rules) == ["Not verified: payments.tb has errors"] * 2
    assert "not verified, since `payments.tb` has errors" in await conditions(editor, source)
    await eventually(lambda: "(Stale: " in messages(editor, source))
    assert editor.last_push(source).diagnostics[-1].range.start == editor.position(source, CALL)
    with pytest.raises(JsonRpcInvalidParams, match="out of date"):
        await run(
            editor, (await actions_at(editor, source, CALL))[f'Debug the witness of "{BROKEN}"'].command
        )

    editor.replace(source, "reciept", "receipt")
    await eventually(
        lambda: editor.last_push(source).version == 4 and "Stale" not in messages(editor, source)
    )
    # It was never missing, or the squiggle would have flickered.
    codes = [[one.code for one in push.diagnostics] for push in editor.pushes if push.uri == uri_of(source)]
    assert all("RuleViolated" in some for some in codes[codes.index(["RuleViolated"]) :])

    line = editor.texts[uri_of(source)]
    editor.replace(source, line, line.replace("        Pay\n", ""))
    editor.replace(source, line.replace("        Pay\n", ""), line)
    await editor.expect(source, "RuleViolated")


async def test_closed_files_and_the_setting(editor, root):
    source, rules = root / payments.SOURCE, root / payments.RULES
    await editor.start(root, verifies=True)
    await editor.expect(source, "RuleViolated")
    await editor.expect(rules, "RuleViolated")
    for is_enabled in (False, True):
        settings = {"touba": {"verify": {"enabled": is_enabled}}}
        editor.client.workspace_did_change_configuration(types.DidChangeConfigurationParams(settings))
        await editor.expect(source, *["RuleViolated"] * is_enabled)
    source.write_text(payments.PROGRAM.replace("cents > 500000", "cents >= 500000"))
    await editor.expect(source)
    await editor.expect(rules)


async def test_a_witness_is_debugged_and_saved(editor, root):
    source, _ = await opened(editor, root)
    before, offered = sorted(root.rglob("*")), await actions_at(editor, source, CALL, "quickfix")
    launch = await run(editor, offered[f'Debug the witness of "{BROKEN}"'].command)
    assert "touba-dap" in editor.client.messages[-1].message
    debugger = Client()
    try:
        debugger.ask("launch", **launch)
        debugger.ask("configurationDone")
        assert debugger.stop() == ("entry", "if cents > 500000")
        assert (debugger.go("continue"), debugger.values()["cents"]) == (("breakpoint", "Pay"), "500000")
        assert debugger.finish() == 0
    finally:
        debugger.close()
    assert sorted(root.rglob("*")) == before

    save = offered[f'Save the witness of "{BROKEN}" as a scenario'].command
    saved = [(await run(editor, save))["path"] for _ in range(2)]
    assert saved == [
        f"scenarios/rule-from-5-000-00-a-controller-signs{end}.scenario.json" for end in ("", "-2")
    ]
    assert Path(to_fs_path(editor.client.shown_documents[-1].uri)) == root / saved[1]
    assert json.loads((root / saved[0]).read_text())["inputs"]["cents"] == 500000
    played = subprocess.run([Path(sys.executable).with_name("touba"), "test", root], capture_output=True)
    assert played.returncode == 0, played.stdout


async def test_a_finding_is_fixed_or_accepted_without_trust(editor, root):
    edits, offered = [], capabilities()
    editor.client.protocol.fm.features[types.WORKSPACE_APPLY_EDIT] = lambda params: (
        edits.append(params.edit) or types.ApplyWorkspaceEditResult(applied=True)
    )
    offered.text_document.code_action.disabled_support = True
    (root / payments.SOURCE).write_text(payments.PROGRAM.replace(" to {iban}", "").replace(">", ">="))
    source, rules = await opened(editor, root, offered=offered, options={"trusted": False})
    error, warning = await editor.expect(source, "RuleViolated", "ArgumentNotApproved")
    assert (KEPT in error.message, warning.severity) == (True, types.DiagnosticSeverity.Warning)
    assert warning.related_information[0].location.range == editor.range(source, "human.approve")
    actions = await actions_at(editor, source, CALL, "quickfix")
    assert not any("Debug" in title for title in (*actions, *await verdicts(editor, rules)))

    apply(editor, actions["Accept `ArgumentNotApproved` here with a comment"].edit)
    editor.replace(source, "<reason>", "the bank checks it")
    await editor.expect(source, "RuleViolated")

    fix = (await actions_at(editor, source, CALL))["Add `iban` to the approval's context"]
    assert fix.edit is None
    await run(editor, fix.command)
    await eventually(lambda: edits)
    apply(editor, edits[0])
    await editor.expect(source, "AcceptCommentUnused")

    editor.replace(source, "with iban as iban", "with iban as other")
    editor.replace(
        source,
        "        # touba",
        '        ask\n            with prompt as "To?"\n            into other\n        # touba',
    )
    await editor.expect(source, "RuleViolated")
    fix = (await actions_at(editor, source, CALL))["Add `iban` to the approval's context"]
    assert (fix.command, fix.disabled.reason) == (None, "`other` gets its value only after the approval.")


@needs_proc
async def test_a_verification_that_never_ends_holds_nothing_up(editor, root):
    source, rules = await opened(editor, root)
    await conditions(editor, source)
    maps = Path(f"/proc/{editor.client._server.pid}/maps").read_text()
    assert "libz3" not in maps
    [worker] = workers_of(editor, "VerificationService")
    assert "libz3" in Path(f"/proc/{worker}/maps").read_text()
    os.kill(worker, signal.SIGSTOP)
    try:
        editor.replace(source, "strategy PayInvoice", "strategy PayBill")
        await titles_once(editor, source, lambda titles: "strategy PayBill" in titles)
        await eventually(lambda: "(Out of date: " in messages(editor, source))
        assert await verdicts(editor, rules) == ["Verifying…"] * 2
        editor.replace(source, "cents > 500000", "cents >= 500000")
        await editor.expect(source)
    finally:
        os.kill(worker, signal.SIGCONT)
    await eventually(lambda: worker not in workers_of(editor, "VerificationService"))


async def test_a_very_large_project_is_verified_only_on_request(editor, root):
    (root / "src/notes.tb").write_text("module notes\n" + "\n" * 30_000)
    await editor.start(root, verifies=True)
    editor.open(rules := root / payments.RULES)
    async with asyncio.timeout(PATIENCE_SECONDS):
        while (titles := await verdicts(editor, rules))[0] == "Verifying…":
            await asyncio.sleep(0.02)
    assert titles[:2] == ["Not verified: the project is very large", "Verify now"]
    await run(editor, (await lenses(editor, rules))[1])
    assert editor.client.messages[-1].message == "Rules proved: 1 of 2. Warnings: 0."
    assert await verdicts(editor, rules) == [*VIOLATED, "Proved"]


async def test_a_file_in_no_project_is_verified_apart_from_its_neighbours(editor, tmp_path):
    (tmp_path / "other.tb").write_text("module other\nbroken")
    await editor.start(verifies=True)
    source = tmp_path / "payments.tb"
    editor.open(source, "\ufeff" + payments.PROGRAM.replace(" to {iban}", "").replace("\n", "\r\n"))
    [warning] = await editor.expect(source, "ArgumentNotApproved")
    assert warning.range == types.Range(
        types.Position(payments.CALL_LINE - 1, 8), types.Position(payments.CALL_LINE - 1, 11)
    )
    assert (await verified(editor, source))["ok"] is True


async def test_bad_arguments_are_refused(editor, root):
    await editor.start(root, verifies=True)
    uri = uri_of(root / payments.SOURCE)
    for command, argument, complaint in (
        ("touba.verify", 7, "takes one object"),
        ("touba.verify", {"uri": "untitled:1"}, "neither a saved source nor a rules file"),
        ("touba.saveWitness", {"uri": uri}, "uri, problem"),
        ("touba.showToSigner", {"uri": uri, "problem": "0"}, "no longer found"),
        ("touba.showVerdict", {"uri": uri, "rule": "Other"}, "no longer found"),
    ):
        with pytest.raises(JsonRpcInvalidParams, match=complaint):
            await editor.execute(command, argument)
