"""The code action that binds a tool, over the real server."""

import asyncio
import json

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.ide.host.shop import CARDS, CHARGE, CLERK, GONE, MANIFEST, PROFILE, fixture, manifest
from tests.lsp.editor import capabilities
from tests.support import write_files

STUB = "handlers/shop/cards/charge.handler.py"
UNBOUND = {MANIFEST: None, PROFILE: None, "charge.py": None}
READS = ("No", "Write the files")


class Binder:
    """An author who takes the action on `Charge`, and an editor that applies the edits that come of it."""

    def __init__(self, editor, root):
        self.editor, self.root, self.cards = editor, root, root / "src/shop/cards.tb"
        self.questions, self.edits, self._answers = [], [], []
        self.applies = True
        features = editor.client.protocol.fm.features
        features[types.WINDOW_SHOW_MESSAGE_REQUEST] = self._prompted
        features[types.WORKSPACE_APPLY_EDIT] = self._edited

    async def start(self, others, **keys):
        write_files(self.root, fixture(others))
        await self.editor.start(self.root, **keys)
        if self.editor.client.capabilities.text_document.code_action:
            # lsprotocol would read a literal action that has a command as a bare command.
            converter = self.editor.client.protocol._converter
            converter.register_structure_hook(
                types.Command | types.CodeAction,
                lambda given, _: converter.structure(given, types.CodeAction),
            )
        self.editor.open(self.cards)

    def _prompted(self, params):
        self.questions.append(params.message)
        answer = self._answers.pop(0)
        title = answer() if callable(answer) else answer
        assert title is None or title in [action.title for action in params.actions]
        return title and types.MessageActionItem(title)

    def _edited(self, params):
        self.edits.append(params.edit)
        return types.ApplyWorkspaceEditResult(self.applies)

    async def actions(self, place=None, needle="Charge", only="quickfix"):
        place = place or self.cards
        context = types.CodeActionContext([], only=[only])
        params = types.CodeActionParams(
            self.editor.identifier(place), self.editor.range(place, needle), context
        )
        return await self.editor.client.text_document_code_action_async(params)

    async def bind(self, *answers, place=None, needle="Charge"):
        """An answer is a button's title, or a function that acts while the prompt is open and returns one."""
        self._answers = list(answers)
        [action] = await self.actions(place, needle)
        command = action if isinstance(action, types.Command) else action.command
        reply = await asyncio.wait_for(self.editor.execute(command.command, *command.arguments), 60)
        assert self._answers == []
        return reply

    def contents(self):
        return {path: path.is_file() and path.read_bytes() for path in self.root.rglob("*")}

    def json(self, name=MANIFEST):
        return json.loads((self.root / name).read_text())


@pytest.fixture
def binder(editor, tmp_path):
    return Binder(editor, tmp_path / "my shöp")


async def test_one_action_shows_the_requirements_asks_and_writes_everything(binder, editor, profile):
    profile.text_document.diagnostic = None
    await binder.start(UNBOUND, offered=profile)
    editor.replace(binder.cards, "network", "network, process")
    assert not await binder.actions(only="source.fixAll")

    reply = await binder.bind("Yes, it writes", "No, or not sure", "Write the files")
    requirements, _, consent = binder.questions
    for shown in ("network, process, secret_read", "Ledger write", "Clerk may use CARD_KEY"):
        assert shown in requirements
    assert all(name in consent for name in (MANIFEST, PROFILE, STUB, "handlers/touba_tools.py"))
    assert (reply["bound"], len(reply["written"]), binder.edits) == ([CHARGE], 4, [])
    binding = binder.json()["bindings"][CHARGE]
    assert binding["grants"] == ["network", "process", "secret_read", "memory_write"]
    assert binding["effect_contract"] == {"kind": "external_write", "retry_mode": "none"}
    assert binder.json()["agent_secret_scopes"] == {CLERK: ["CARD_KEY"]}
    assert "touba secret set CARD_KEY" in editor.client.messages[-1].message
    assert not await binder.actions()


async def test_an_open_manifest_is_edited_as_it_is_after_the_questions(binder, editor):
    await binder.start({MANIFEST: manifest(("bindings", CHARGE, GONE))})
    editor.open(path := binder.root / MANIFEST)
    saved = path.read_bytes()

    def type_and_consent():
        editor.replace(path, '"manifest_version"', '\n  "manifest_version"')
        return "Write the files"

    reply = await binder.bind("No", type_and_consent, place=path, needle='"bindings"')
    [change] = binder.edits[0].document_changes
    assert (reply["edited"], change.text_document.version) == ([path.as_uri()], 2)
    editor.change(path, *(types.TextDocumentContentChangePartial(e.range, e.new_text) for e in change.edits))
    await editor.expect(path)
    assert (path.read_bytes(), (binder.root / STUB).exists()) == (saved, True)
    assert "Save `touba.manifest.json`" in editor.client.messages[-1].message


async def test_nothing_is_written_without_consent_to_the_present_requirements(binder, editor):
    await binder.start({MANIFEST: manifest(("bindings", CHARGE, GONE))})
    before = binder.contents()
    for answers in [(None,), ("Yes, it writes", "Cancel"), ("No", "Cancel")]:
        assert (await binder.bind(*answers))["bound"] == []

    def require_more_and_consent():
        editor.replace(binder.cards, "network", "network, process")
        return "Write the files"

    with pytest.raises(JsonRpcException, match="changed while you were being asked"):
        await binder.bind("No", require_more_and_consent)

    editor.open(binder.root / MANIFEST)
    binder.applies = False
    with pytest.raises(JsonRpcException, match="did not apply the edit"):
        await binder.bind(*READS)

    del editor.client.protocol.fm.features[types.WINDOW_SHOW_MESSAGE_REQUEST]
    # pytest-lsp would fail the test for the request that it cannot answer.
    editor.client.report_server_error = lambda *_: None
    with pytest.raises(JsonRpcException, match="Use `touba bind` in a terminal"):
        await binder.bind()
    for wrong in ({"uri": 1}, {"uri": binder.cards.as_uri(), "tools": "Charge"}):
        with pytest.raises(JsonRpcException, match="takes one object"):
            await editor.execute("touba.bind", wrong)
    assert binder.contents() == before


async def test_a_client_that_can_neither_create_nor_edit_files_binds_in_an_untrusted_workspace(
    binder, editor
):
    offered = capabilities()
    offered.workspace.workspace_edit, offered.workspace.apply_edit = None, False
    offered.text_document.code_action = None
    await binder.start(
        {MANIFEST: manifest(("bindings", CHARGE, GONE))}, offered=offered, options={"trusted": False}
    )
    editor.open(path := binder.root / MANIFEST)
    editor.replace(path, '"max_tool_calls": 5', '"max_tool_calls": 4')
    with pytest.raises(JsonRpcException, match=r"Save `touba\.manifest\.json` first"):
        await binder.bind(*READS)
    path.write_text(editor.texts[path.as_uri()])
    await binder.bind(*READS)
    assert (list(binder.json()["bindings"]), binder.json()["run_limits"]) == ([CHARGE], {"max_tool_calls": 4})


async def test_a_loose_file_is_asked_for_its_language_and_a_new_requirement_takes_one_question(
    binder, editor
):
    binder.cards = binder.root / "cards.tb"
    loose = dict.fromkeys(["src/shop/app.tb", "src/shop/cards.tb", "touba.project.json"])
    await binder.start(UNBOUND | loose | {"cards.tb": CARDS})
    await binder.bind("No", "JavaScript", "Write the files")
    assert editor.client.shown_documents[-1].uri.endswith("/handlers/shop/cards/charge.handler.mjs")

    editor.replace(binder.cards, "network", "network, process")
    await binder.bind("Write the files")
    assert binder.questions[-1].startswith("Charge requires more than it has. Permissions: process. This")
    assert binder.json()["bindings"][CHARGE]["grants"][-1] == "process"


async def test_saying_that_a_tool_with_a_right_to_write_does_not_write_is_warned_of_before_consent(binder):
    await binder.start(UNBOUND)
    await binder.bind("No", "Cancel")
    assert all(words in binder.questions[-1] for words in ("sent again after a crash", "memory_write"))
