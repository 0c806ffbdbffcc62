"""Manifests and traces, as each editor gets them."""

from lsprotocol import types

from tests.ide.host.shop import CHARGE, MANIFEST, fixture, manifest
from tests.lsp.editor import capabilities, eventually
from tests.support import write_files

NODE = "node:graph:strategy:shop.app/Pay:3"


def uri_and_line(found):
    [place] = found
    if isinstance(place, types.LocationLink):
        return place.target_uri, place.target_range.start.line
    return place.uri, place.range.start.line


async def test_a_manifest_is_tied_to_the_source(editor, profile, tmp_path):
    app = write_files(tmp_path, fixture())
    cards, path = app.with_name("cards.tb"), tmp_path / MANIFEST
    profile.text_document.diagnostic = None
    await editor.start(tmp_path, offered=profile)
    editor.open(path)
    editor.open(cards)
    await editor.expect(path)

    # In a source, the routes to a tool follow once typing has paused.
    in_source = (await editor.hover(cards, "Charge")).contents.value
    assert set((await editor.hover(path, CHARGE)).contents.value.split("\n")) <= set(in_source.split("\n"))
    assert uri_and_line(await editor.definition(path, CHARGE)) == (cards.as_uri(), 4)
    params = types.ImplementationParams(editor.identifier(cards), editor.position(cards, "Charge"))
    binding, handler = await editor.client.text_document_implementation_async(params)
    assert binding == types.Location(path.as_uri(), editor.range(path, f'"{CHARGE}"'))
    assert handler.uri == (tmp_path / "charge.py").as_uri()

    editor.replace(cards, "network", "network, payments")
    [missing] = await editor.expect(path, "ManifestGrantMissing")
    assert (missing.range, missing.severity) == (
        editor.range(path, '"grants"'),
        types.DiagnosticSeverity.Warning,
    )

    editor.replace(path, '"network"', '"network", "pa"')
    params = types.CompletionParams(editor.identifier(path), editor.position(path, '"pa', after=True))
    [item] = (await editor.client.text_document_completion_async(params)).items
    assert item.text_edit.new_text == "payments"
    editor.replace(path, '"pa"', '"payments"')
    await editor.expect(path)


async def test_a_closed_manifest_follows_its_handler_on_the_disk(editor, tmp_path):
    write_files(tmp_path, fixture({MANIFEST: manifest(("bindings", CHARGE, "handler", "args", ["new.py"]))}))
    await editor.start(tmp_path)
    await editor.expect(tmp_path / MANIFEST, "HandlerStubMissing")
    (tmp_path / "new.py").touch()
    await editor.expect(tmp_path / MANIFEST)


async def test_a_client_that_pulls_is_told_when_a_source_changes_a_manifest(editor, tmp_path):
    app = write_files(tmp_path, fixture())
    await editor.start(tmp_path, offered=capabilities(pull=True, refresh=True))
    editor.open(tmp_path / MANIFEST)
    editor.open(app)
    assert await editor.pull(tmp_path / MANIFEST) == []
    before = editor.refreshes
    editor.replace(app, "max_tool_calls as 5", "max_tool_calls as 4")
    await eventually(lambda: editor.refreshes > before)
    assert await editor.pull(tmp_path / MANIFEST) == ["BudgetExceeded"]


async def test_going_from_an_old_trace_says_why_it_stops_at_the_declaration(editor, profile, tmp_path):
    trace = {
        "trace_protocol_version": "touba-trace-v1",
        "run": {"air_digest": "sha256:0", "module_ref": "module:shop.app"},
        "events": [{"sequence_index": 0, "kind": "call_started", "air_ref": {"node_id": NODE}}],
    }
    app = write_files(tmp_path, fixture({"run.json": trace}))
    await editor.start(tmp_path, offered=profile)
    editor.open(tmp_path / "run.json")
    assert uri_and_line(await editor.definition(tmp_path / "run.json", NODE)) == (app.as_uri(), 15)
    [shown] = editor.client.messages
    assert "`air_digest` does not match the current source" in shown.message


async def test_a_manifest_of_many_programs_is_checked_between_messages(editor, tmp_path):
    others = {f"src/shop/m{n}.tb": f"module shop.m{n}\n" for n in range(30)}
    write_files(tmp_path, fixture(others | {MANIFEST: manifest(("run_limits", "max_tool_calls", 6))}))
    await editor.start(tmp_path)
    editor.open(tmp_path / MANIFEST)
    await editor.expect(tmp_path / MANIFEST, "BudgetExceeded")
    editor.replace(tmp_path / MANIFEST, '"max_tool_calls": 6', '"max_tool_calls": 5')
    await editor.expect(tmp_path / MANIFEST)
