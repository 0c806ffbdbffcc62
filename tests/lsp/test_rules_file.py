"""The rules file as each editor gets it: diagnostics, completion, definitions and renames, over stdio."""

import json

import pytest
from lsprotocol import types

from tests.cli.command import touba
from tests.lsp import payments
from tests.lsp.editor import capabilities, eventually, uri_of
from tests.lsp.test_host_files import uri_and_line
from tests.lsp.test_rename import apply, rename


@pytest.fixture
def files(tmp_path):
    root = payments.write(tmp_path / "les paiements (été)")
    return root, root / payments.SOURCE, root / payments.RULES


async def completions(editor, place, needle):
    params = types.CompletionParams(editor.identifier(place), editor.position(place, needle, after=True))
    return {item.label: item for item in (await editor.client.text_document_completion_async(params)).items}


async def test_names_are_checked_and_completed_as_they_are_typed(editor, profile, files):
    root, source, rules = files
    profile.text_document.diagnostic = None
    await editor.start(root, offered=profile)
    editor.open(source)
    editor.open(rules)
    await editor.expect(rules)

    # The escapes and the emoji put a column of the file, of the string and of the protocol all apart.
    editor.replace(rules, "cents >= 500000", r"iban != \"💶\u00e9\" and cen >= 500000")
    [error] = await editor.expect(rules, "RuleConditionInvalid")
    typed = types.Range(editor.position(rules, "cen >="), editor.position(rules, "and cen", after=True))
    assert error.range == typed
    edit = (await completions(editor, rules, "and cen"))["cents"].text_edit
    assert (edit.new_text, getattr(edit, "range", None) or edit.replace) == ("cents", typed)
    editor.replace(rules, "cen >=", "cents >=")
    await editor.expect(rules)
    assert uri_and_line(await editor.definition(rules, "cents >=")) == (uri_of(source), 3)

    assert list(await completions(editor, rules, '"tool": "')) == ["tool:payments/Pay"]
    assert list(await completions(editor, rules, '"role": "')) == ["controller"]
    assert list(await completions(editor, rules, '"shown": ["')) == ["iban", "cents"]

    editor.replace(source, "takes iban as", "takes account as")
    _, path = await editor.expect(rules, "RuleConditionInvalid", "RulePathUnknown")
    assert path.range == types.Range(editor.position(rules, 'iban",'), editor.position(rules, '", "cents"'))


async def test_a_client_that_pulls_is_told_when_a_source_breaks_a_rule(editor, files):
    root, source, rules = files
    await editor.start(root, offered=capabilities(pull=True, refresh=True))
    editor.open(rules)
    editor.open(source)
    assert await editor.pull(rules) == []
    before = editor.refreshes
    editor.replace(source, "tool Pay", "tool Send")
    await eventually(lambda: editor.refreshes > before)
    assert await editor.pull(rules) == ["RuleRefUnknown"] * 2


async def test_a_closed_file_is_checked(editor, files):
    root, _, rules = files
    rules.write_text(payments.RULES_TEXT.replace('"iban"', '"ibna"'))
    await editor.start(root)
    await editor.expect(rules, "RulePathUnknown")


@pytest.mark.parametrize(
    ("start", "needle", "old", "new"),
    [
        (payments.SOURCE, "Pay", "/Pay", "/Send"),
        (payments.SOURCE, "cents", "cents", "amount"),
        (payments.RULES, "cents", "cents", "amount"),
    ],
)
async def test_a_rename_keeps_the_verdicts(editor, files, start, needle, old, new):
    root, _, rules = files
    await editor.start(root)
    editor.open(root / start)
    apply(await rename(editor, root / start, needle, new.lstrip("/")), root)
    assert rules.read_text() == payments.RULES_TEXT.replace(old, new)
    report = json.loads(touba("verify", root, "--json").stdout)
    assert [rule["verdict"] for rule in report["rules"]] == ["violated", "proved"]
