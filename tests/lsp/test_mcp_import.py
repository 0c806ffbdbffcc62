"""The commands that import an MCP server's tools, over the real server."""

import asyncio
import json
import shlex
import subprocess
import sys

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.cli.test_doctor import touba
from tests.lsp.editor import capabilities, eventually
from tests.mcp.local import LocalServer, tool
from tests.processes import is_alive
from tests.review.gate import FILES, MANIFEST, PROJECT, WRITE, Club
from touba_core.runner.local_secrets import LocalStore

MODULE, SOURCE, RECORD = "tools.notes", "src/tools/notes.tb", "handlers/tools/notes.mcp.json"
READ, SAVE = "tool:tools.notes/ReadNote", "tool:tools.notes/SaveNote"
TOOLS = [
    tool("read_note", title="string")
    | {"description": "Reads\n a note.\u202e", "annotations": {"readOnlyHint": True}},
    tool("save_note", title="string", text="string") | {"annotations": {"destructiveHint": True}},
    tool("erase_all"),
    {
        "name": "odd",
        "inputSchema": {"type": "object", "properties": {"a": {"$ref": "#/no"}}, "required": ["a"]},
    },
]


class Importer:
    """A project with no source, a local MCP server, and an editor that answers prompts."""

    def __init__(self, editor, folder):
        self.editor, self.root = editor, folder / "my nötes"
        self.project = Club(self.root, {PROJECT: {**FILES[PROJECT], "entry": "strategy:app.main/Main"}})
        self.server = LocalServer(folder / "server")
        self.server.configure(tools=TOOLS)
        self.questions, self.answers, self.edits = [], [], []
        features = editor.client.protocol.fm.features
        features[types.WINDOW_SHOW_MESSAGE_REQUEST] = self._prompted
        features[types.WORKSPACE_APPLY_EDIT] = self._edited

    async def start(self, **keys):
        offered = capabilities()
        offered.workspace.apply_edit = True
        await self.editor.start(self.root, offered=offered, **keys)

    def _prompted(self, params):
        self.questions.append(params.message)
        return types.MessageActionItem(self.answers.pop(0))

    def _edited(self, params):
        self.edits.append(params.edit)
        return types.ApplyWorkspaceEditResult(True)

    def send(self, command, **keys):
        return self.editor.execute(f"touba.{command}", {"uri": self.root.as_uri(), "module": MODULE, **keys})

    def list(self, **keys):
        return self.send("mcpTools", **{"server": shlex.join(self.server.server.command)} | keys)

    def bindings(self):
        return json.loads(self.project.read(MANIFEST))["bindings"]

    async def lenses(self):
        params = types.CodeLensParams(self.editor.identifier(self.root / SOURCE))
        lenses = await self.editor.client.text_document_code_lens_async(params)
        return [lens.command for lens in lenses if lens.command.command == "touba.importMcp"]


@pytest.fixture
def importer(editor, tmp_path):
    return Importer(editor, tmp_path.resolve())


async def test_only_what_is_chosen_is_imported_granted_and_read_only(importer, editor):
    await importer.start()
    with pytest.raises(JsonRpcException, match="touba secret set NOTES_KEY"):
        await importer.list(secrets=["TOKEN=NOTES_KEY"])
    LocalStore(importer.root).set("NOTES_KEY", "a-very-secret-value")
    listed = await importer.list(secrets=["TOKEN=NOTES_KEY"])
    _, read, save = sorted(listed["tools"], key=lambda one: one["name"])
    assert (read["name"], read["hints"], save["hints"]) == ("ReadNote", ["read-only"], ["destructive"])
    assert read["description"].startswith("Reads a note.")
    assert read["description"].isprintable()
    assert read["lacks"] == "Permissions: process, secret_read. Secrets: NOTES_KEY."
    assert [(one["wireName"], bool(one["reason"])) for one in listed["skipped"]] == [("odd", True)]
    assert importer.server.requests("tools/list")[0]["token"] == "a-very-secret-value"
    assert not (importer.root / MANIFEST).exists()

    chosen = {"tools": ["read_note", "save_note"], "grant": ["read_note"], "readOnly": ["read_note"]}
    reply = await importer.send("importMcp", listing=listed["listing"], **chosen)
    assert (reply["imported"], reply["source"]) == ([READ, SAVE], (importer.root / SOURCE).as_uri())
    assert "No call of `SaveNote` is allowed" in reply["message"]
    rights = {ref: (one["grants"], one["effect_contract"]) for ref, one in importer.bindings().items()}
    assert rights == {READ: (["process", "secret_read"], {"kind": "none"}), SAVE: ([], WRITE)}
    assert len(importer.server.requests("tools/list")) == 1
    editor.open(importer.root / MANIFEST)
    await editor.expect(importer.root / MANIFEST, *["ManifestGrantMissing"] * 2, "ManifestSecretMissing")


def test_the_commands_do_not_load_the_library_into_the_language_server():
    code = "import sys, touba_lsp.handlers.mcp_import; sys.exit('mcp' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_the_lens_imports_again_and_keeps_unsaved_edits(importer, editor):
    await importer.start()
    command = shlex.join(importer.server.server.command)
    await importer.send("importMcp", server=command, grant=["read_note", "save_note", "erase_all"])
    importer.project.commit()
    editor.open(source := importer.root / SOURCE)
    [lens] = await importer.lenses()

    importer.answers = ["Import"]
    assert (await editor.execute(lens.command, *lens.arguments))["written"] == []
    assert touba(importer.root, "authority", "--against", "HEAD").exit_code == 0

    importer.server.configure(tools=[*TOOLS, tool("list_notes")])
    editor.replace(source, "tool SaveNote", "# Mine.\ntool SaveNote")
    importer.answers = ["Import", "Leave it"]
    reply = await editor.execute(lens.command, *lens.arguments)
    assert "list_notes: the tool is new" in importer.questions[-2]
    assert "`ListNotes`? Permissions: process." in importer.questions[-1]
    assert (reply["edited"], "ListNotes" in source.read_text()) == ([source.as_uri()], False)
    assert ("ListNotes" in repr(importer.edits), "Mine" in repr(importer.edits)) == (True, False)
    assert importer.bindings()["tool:tools.notes/ListNotes"]["grants"] == []
    assert f"Save `{SOURCE}`" in editor.client.messages[-1].message


async def test_a_right_that_was_not_shown_is_not_granted(importer, editor):
    await importer.start()
    listed = await importer.list()
    await importer.send("importMcp", listing=listed["listing"], tools=["save_note"])
    editor.open(source := importer.root / SOURCE)
    editor.replace(source, "requires process", "requires process, network")
    with pytest.raises(JsonRpcException, match="requires changed while you were being asked"):
        await importer.send("importMcp", listing=listed["listing"], grant=["save_note"])
    assert importer.bindings()[SAVE]["grants"] == []


async def test_a_run_warns_of_a_missing_server_a_misfit_and_an_unsaved_record(importer, editor):
    async def form():
        asked = {"uri": source.as_uri(), "entry": SAVE, "unsaved": [(importer.root / RECORD).as_uri()]}
        return json.dumps(await editor.execute("touba.runForm", asked))

    await importer.start()
    command = importer.server.server.command
    await importer.send("importMcp", server=shlex.join(command), grant=["save_note"])
    editor.open(source := importer.root / SOURCE)
    assert "an import record" in (sound := await form())
    assert "cannot be called" not in sound
    importer.project.replace(MANIFEST, '"--",', '"--", "no-such-mcp-server",')
    assert "`no-such-mcp-server`, which was not found" in await form()
    editor.replace(source, "takes text", "takes body")
    assert "the server does not have the parameter `body`" in await form()


async def test_cancelling_ends_a_server_that_hangs(importer, editor):
    await importer.start()
    importer.server.configure(start_seconds=120)
    command = shlex.join(importer.server.server.command)
    asked = {"uri": importer.root.as_uri(), "module": MODULE, "server": command}
    params = types.ExecuteCommandParams("touba.mcpTools", [asked])
    reply = editor.client.protocol.send_request(types.WORKSPACE_EXECUTE_COMMAND, params, msg_id="listing")
    await eventually(lambda: importer.server.requests("initialize"))
    editor.client.cancel_request(types.CancelParams("listing"))
    with pytest.raises(JsonRpcException, match="ancel"):
        await asyncio.wrap_future(reply)
    await eventually(lambda: not is_alive(importer.server.log()[0]["pid"]))


async def test_bad_input_is_refused_in_words(importer):
    await importer.start()
    for keys, said in [
        ({"server": "serve 'unclosed"}, "quote that is not closed"),
        ({"server": "KEY=abc serve"}, "cannot start with a variable"),
        ({"server": " "}, "Name the server"),
        ({"secrets": ["sk-abc"]}, "never by its value"),
        ({"secrets": "KEY"}, "takes one object"),
        ({"server": "./no-such-server[x](command:y)"}, r"no-such-server\[x\] \(command"),
    ]:
        with pytest.raises(JsonRpcException, match=said):
            await importer.list(**keys)
    with pytest.raises(JsonRpcException, match="no longer known"):
        await importer.send("importMcp", listing="stale")


async def test_nothing_is_started_or_offered_without_trust(importer, editor):
    importer.project.write({SOURCE: f"module {MODULE}\n", RECORD: "{}"})
    await importer.start(options={"trusted": False})
    editor.open(importer.root / SOURCE)
    for command in ("mcpTools", "importMcp"):
        with pytest.raises(JsonRpcException, match="not trusted"):
            await importer.send(command, server=shlex.join(importer.server.server.command))
    assert (await importer.lenses(), importer.server.log()) == ([], [])
