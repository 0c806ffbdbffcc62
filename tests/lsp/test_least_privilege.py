from lsprotocol import types

from tests.ide.host.shop import MANIFEST, fixture
from tests.support import write_files


async def test_a_grant_fades_once_its_tool_stops_requiring_it(editor, tmp_path):
    cards, path = write_files(tmp_path, fixture()).with_name("cards.tb"), tmp_path / MANIFEST
    await editor.start(tmp_path)
    editor.open(path)
    editor.open(cards)
    editor.replace(cards, "network, ", "")
    [hint] = await editor.expect(path, "UnusedGrant")
    assert hint.range == editor.range(path, '"network"')
    assert (hint.severity, list(hint.tags)) == (
        types.DiagnosticSeverity.Hint,
        [types.DiagnosticTag.Unnecessary],
    )

    params = types.CodeActionParams(editor.identifier(path), hint.range, types.CodeActionContext([hint]))
    [fix] = await editor.client.text_document_code_action_async(params)
    assert (fix.title, fix.kind) == ("Remove unused grant no. 1 from `Charge`", "quickfix")
