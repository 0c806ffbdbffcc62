from lsprotocol import types

from tests.ide.navigation.shop import SHOP
from tests.support import write_files


def shown(editor, uri, at):
    """The name of the file and the text in a range, counted in the editor's own units."""
    codec, unit = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}[
        editor.server.position_encoding
    ]
    line = editor.on_disk[uri].read_text(encoding="utf-8").split("\n")[at.start.line].encode(codec)
    text = line[at.start.character * unit : at.end.character * unit].decode(codec)
    return f"{editor.on_disk[uri].name} {text}"


async def start_in_the_shop(editor, folder, offered):
    """Wide characters stand before a name in a source and in JSON, and the lines end in CRLF."""
    fixture = SHOP.replace("# Only", "# 😀 Only").replace('{"project_v', '{"é😀": 0, "project_v')
    app = write_files(folder, fixture)
    app.write_bytes(app.read_bytes().replace(b"\n", b"\r\n"))
    editor.on_disk = {path.as_uri(): path for path in folder.rglob("*")}
    await editor.start(folder, offered=offered)
    editor.open(app)
    return app


def at(editor, path, needle):
    return {"text_document": editor.identifier(path), "position": editor.position(path, needle)}


async def test_finding_in_each_editor(editor, profile, tmp_path):
    app, client = await start_in_the_shop(editor, tmp_path, profile), editor.client
    project_file = tmp_path / "touba.project.json"
    editor.open(project_file)

    for path, with_declaration in ((app, True), (project_file, False)):
        params = types.ReferenceParams(types.ReferenceContext(with_declaration), **at(editor, path, "Run"))
        found = await client.text_document_references_async(params)
        files = ["app.tb"] * with_declaration + [
            "app.tb",
            "orders.tb",
            "staff.tb",
            "staff.tb",
            project_file.name,
        ]
        assert [shown(editor, one.uri, one.range) for one in found] == [f"{name} Run" for name in files]

    params = types.DocumentHighlightParams(**at(editor, app, "sent"))
    assert [(one.range, one.kind) for one in await client.text_document_document_highlight_async(params)] == [
        (editor.range(app, "sent"), types.DocumentHighlightKind.Write),
        (types.Range(types.Position(15, 13), types.Position(15, 17)), types.DocumentHighlightKind.Read),
    ]

    (link,) = await client.text_document_type_definition_async(
        types.TypeDefinitionParams(**at(editor, app, "sent"))
    )
    assert shown(editor, link.target_uri, link.target_selection_range) == "orders.tb Order"

    (symbol,) = await client.workspace_symbol_async(types.WorkspaceSymbolParams("trigger:shop.app/Pla"))
    assert symbol.name == "trigger:shop.app/Placed"
    assert shown(editor, symbol.location.uri, symbol.location.range) == "app.tb Placed"
    kinds = profile.workspace.symbol and profile.workspace.symbol.symbol_kind
    assert symbol.kind in (kinds.value_set if kinds else range(1, 19))

    params = types.CallHierarchyPrepareParams(**at(editor, app, "Run"))
    (item,) = await client.text_document_prepare_call_hierarchy_async(params)
    assert (item.name, item.detail) == ("Run", "strategy in shop.app")
    (caller,) = await client.call_hierarchy_incoming_calls_async(types.CallHierarchyIncomingCallsParams(item))
    assert (caller.from_.name, [shown(editor, item.uri, site) for site in caller.from_ranges]) == (
        "Placed",
        ["app.tb Run"],
    )
    callees = await client.call_hierarchy_outgoing_calls_async(types.CallHierarchyOutgoingCallsParams(item))
    assert [shown(editor, call.to.uri, call.to.selection_range) for call in callees] == [
        "orders.tb Ship",
        "staff.tb Clerk",
    ]

    # The callee's file is closed, and the caller's is edited while the tree is on show.
    editor.replace(app, "strategy Run", "\r\nstrategy Run")
    params = types.CallHierarchyIncomingCallsParams(callees[0].to)
    (caller,) = await client.call_hierarchy_incoming_calls_async(params)
    assert caller.from_.selection_range == editor.range(app, "Run")


async def test_a_client_that_offers_nothing_gets_plain_answers_and_none_for_foreign_json(editor, tmp_path):
    app, client = await start_in_the_shop(editor, tmp_path, types.ClientCapabilities()), editor.client
    params = types.TypeDefinitionParams(**at(editor, app, "sent"))
    (location,) = await client.text_document_type_definition_async(params)
    assert shown(editor, location.uri, location.range) == "orders.tb Order"

    foreign = tmp_path / "package.json"
    editor.open(foreign)
    params = types.ReferenceParams(types.ReferenceContext(True), **at(editor, foreign, "Ship"))
    assert await client.text_document_references_async(params) is None
