"""One mistake in a verified project earns one error, in all its files together."""

import shutil
from pathlib import Path

from lsprotocol import types

from tests.lsp.editor import eventually
from tests.lsp.test_verification import verdicts, verified

SOURCE, RULES = "src/shop/complaints.tb", "touba.rules.json"


def errors(editor):
    last = {push.uri: push.diagnostics for push in editor.pushes}
    found = ((uri, one) for uri, some in last.items() for one in some)
    return [
        (uri.rpartition("/")[2], one.code)
        for uri, one in found
        if one.severity == types.DiagnosticSeverity.Error
    ]


async def test_rules_that_an_error_leaves_undecided_are_neither_errors_nor_proved(editor, tmp_path):
    root = shutil.copytree(Path(__file__).parents[2] / "examples/complaints", tmp_path / "complaints")
    await editor.start(root, verifies=True)
    mistakes = [
        (root / SOURCE, "uses PayRefund", "uses PayRefund\n    uses Nothing"),
        (root / "touba.manifest.json", '"bindings"', '"surplus": 1, "bindings"'),
        (root / RULES, "/PayRefund", "/PayRefunds"),
    ]
    for path, _, _ in mistakes:
        editor.open(path)
    for path, right, wrong in mistakes:
        assert (await verified(editor, root / SOURCE))["ok"]
        editor.replace(path, right, wrong)
        assert not (await verified(editor, root / SOURCE))["ok"]
        titles = await verdicts(editor, root / RULES)
        assert titles[0] == f"Not verified: {path.name} has errors"
        assert path.name == RULES or "Proved" not in titles
        assert [name for name, _ in errors(editor)] == [path.name]
        editor.replace(path, wrong, right)
        await eventually(lambda: not errors(editor))


async def test_a_rule_that_is_undecided_with_no_error_to_explain_it_is_an_error(editor, tmp_path):
    root = shutil.copytree(Path(__file__).parents[2] / "examples/complaints", tmp_path / "complaints")
    (root / "src/latin.tb").write_bytes("module été".encode("latin-1"))
    await editor.start(root, verifies=True)
    editor.open(root / RULES)
    await editor.expect(root / RULES, *["RuleUndecided"] * 4)
