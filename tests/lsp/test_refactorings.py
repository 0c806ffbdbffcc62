"""Refactorings over the protocol. What each kind writes is tested in tests/ide/refactorings."""

import subprocess
import sys
from copy import deepcopy

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pytest_lsp import client_capabilities

from tests.lsp.code_actions import Chooser, actions_at, apply
from tests.lsp.editor import eventually
from tests.support import write_files

PROJECT = """
    # file: src/app.tb
    module app

    import define Rate from rates

    function Total
        takes cents as Int
        gives Int
        do
            bind fee as Int = cents // Rate # é😀
            bind total as Int = cents + fee
            if total > Cap
                give Cap
            give total

    define Cap as Int = 50

    tool Ping
        gives Text
    # file: src/rates.tb
    module rates

    define Rate as Int = 100
    # file: src/other.tb
    module other

    define Unrelated as Int = 1
"""
STATEMENTS = "bind fee as Int = cents // Rate # é😀\n        bind total as Int = cents + fee"
EARLY_GIVE = "if total > Cap\n            give Cap"


def modern():
    """Today's VS Code and Neovim, which are newer than the profiles of pytest-lsp."""
    offered = client_capabilities("visual-studio-code")
    offered.text_document.code_action.resolve_support.properties = ["edit", "command"]
    return offered


def without(*names):
    offered = modern()
    for name in names:
        setattr(offered.workspace if name == "apply_edit" else offered.text_document.code_action, name, None)
    return offered


CLIENTS = {
    "resolves edits and commands": modern(),
    **{name: client_capabilities(name) for name in ("visual-studio-code", "neovim", "emacs")},
    "cannot resolve": without("resolve_support", "disabled_support"),
    "takes only commands": without("code_action_literal_support"),
}


class Author(Chooser):
    def __init__(self, editor, folder):
        super().__init__(editor)
        self.folder, self.app = folder, write_files(folder, PROJECT)

    async def start(self, offered=None):
        await self.editor.start(self.folder, offered=offered or modern())
        self.editor.open(self.app)

    @property
    def text(self):
        return self.editor.texts[self.app.as_uri()]

    async def actions(self, needle, kind, **options):
        return await actions_at(self.editor, self.app, needle, f"refactor.{kind}", **options)

    async def extract(self, selected=STATEMENTS):
        found = await self.actions(selected, "extract", is_selected=True)
        (action,) = (action for title, action in found.items() if "function" in title)
        return action

    def place(self, needle, **others):
        at = self.editor.position(self.app, needle)
        return {"uri": self.app.as_uri(), "position": {"line": at.line, "character": at.character}, **others}

    async def move(self, needle, module, **others):
        edit = await self.editor.execute("touba.move", self.place(needle, module=module, **others))
        return self.editor.client.protocol._converter.structure(edit, types.WorkspaceEdit)


@pytest.fixture
def author(editor, tmp_path):
    return Author(editor, tmp_path / "my shöp")


@pytest.fixture(params=CLIENTS)
def offered(request):
    return deepcopy(CLIENTS[request.param])


async def test_each_client_extracts_inlines_and_moves_and_learns_why_it_cannot(author, offered):
    await author.start(offered)
    editor, before = author.editor, author.text

    refused = await author.extract(EARLY_GIVE)
    if reason := getattr(refused, "disabled", None):
        assert offered.text_document.code_action.disabled_support
        assert "`give`" in reason.reason
    else:
        assert refused.title.endswith(" (disabled)")
    with pytest.raises(JsonRpcException, match=r"Cannot refactor\..*`give`"):
        await author.choose(refused)
    assert author.text == before

    extract = await author.extract()
    assert getattr(extract, "edit", None) is None
    await author.choose(extract)
    assert author.text.count("function ") == 2

    moves = await author.actions("Cap as", "move")
    can_create = bool(offered.workspace.workspace_edit.resource_operations)
    (to_rates,) = (action for title, action in moves.items() if "`rates`" in title)
    assert any("new module" in title for title in moves) == can_create
    await author.choose(to_rates)
    assert "define Cap as Int = 50" in editor.texts[(author.folder / "src/rates.tb").as_uri()]

    await author.choose(next(iter((await author.actions("Rate #", "inline")).values())))
    assert "cents // 100 # é😀" in author.text
    await eventually(
        lambda: (push := editor.last_push(author.app)) and push.version == editor.versions[push.uri]
    )
    assert [one for one in editor.last_push(author.app).diagnostics if one.severity == 1] == []


async def test_an_action_is_never_applied_to_text_that_has_changed(author, offered):
    await author.start(offered)
    extract = await author.extract()
    # The same refactoring is still offered at the same place.
    author.editor.replace(author.app, "= 50", "= 60")
    with pytest.raises(JsonRpcInvalidParams, match="out of date"):
        await author.choose(extract)
    assert not author.asked


@pytest.mark.parametrize("name", ["resolves edits and commands", "cannot resolve"])
async def test_the_new_name_is_selected_after_an_extract(author, name):
    await author.start(CLIENTS[name])
    await author.choose(await author.extract())
    await eventually(lambda: author.editor.client.shown_documents)
    (shown,) = author.editor.client.shown_documents
    start, end = shown.selection.start, shown.selection.end
    selected = author.text.split("\n")[start.line][start.character : end.character]
    assert (shown.uri, selected != "Total") == (author.app.as_uri(), True)
    assert f"function {selected}\n" in author.text


async def test_nothing_is_selected_if_the_client_rejects_the_edit(author):
    author.accepts_edits = False
    await author.start(CLIENTS["cannot resolve"])
    await author.choose(await author.extract())
    await author.editor.hover(author.app, "Total")
    assert (len(author.asked), author.editor.client.shown_documents) == (1, [])


async def test_a_client_that_cannot_get_an_edit_later_gets_it_at_once(author):
    await author.start(without("resolve_support", "apply_edit"))
    apply(author.editor, (await author.extract()).edit)
    assert author.text.count("function ") == 2


async def test_an_action_that_is_not_a_refactoring_resolves_to_itself(author):
    await author.start()
    author.editor.replace(author.app, "give total", "give totl")
    fix = (await actions_at(author.editor, author.app, "totl", "quickfix"))["Change to `total`"]
    assert await author.editor.client.code_action_resolve_async(fix) == fix


async def test_only_a_selection_gets_refactorings_unasked_and_none_of_them_is_disabled(author):
    await author.start()
    editor, moved = author.editor, types.CodeActionTriggerKind.Automatic
    assert not await actions_at(editor, author.app, "Cap as", trigger=moved)
    assert await actions_at(editor, author.app, STATEMENTS, trigger=moved, is_selected=True)
    found = await actions_at(editor, author.app, EARLY_GIVE, trigger=moved, is_selected=True)
    assert not any(action.disabled for action in found.values())


def test_the_server_and_its_quick_fixes_load_no_refactoring():
    code = "import sys, touba_lsp.features, touba_lsp.handlers.actions; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert [name for name in loaded.split() if "refactorings" in name] == []


async def test_a_move_to_a_new_module_is_one_versioned_edit(author):
    await author.start()
    edit = await author.move("Cap as", "shop.caps", version=1)
    created = (author.folder / "src/shop/caps.tb").as_uri()
    source, creation, content = edit.document_changes
    assert (source.text_document.uri, source.text_document.version) == (author.app.as_uri(), 1)
    assert creation.uri == content.text_document.uri == created
    apply(author.editor, edit)
    assert author.editor.texts[created] == "module shop.caps\n\ndefine Cap as Int = 50\n"
    assert "import define Cap from shop.caps\n" in author.text


async def test_a_client_that_asks_for_the_module_gets_one_action_and_a_list(author):
    offered = modern()
    offered.experimental = {"toubaAsksForModule": True}
    await author.start(offered)
    ((title, action),) = (await author.actions("Cap as", "move")).items()
    assert (title, action.command.command) == ("Move to module…", "touba.move")
    (place,) = action.command.arguments
    assert place == author.place("Cap as", version=1)
    targets = await author.editor.execute("touba.moveTargets", place)
    assert sorted(one["module"] for one in targets if not one.get("isNew")) == ["other", "rates"]

    author.editor.replace(author.app, "= 50", "= 60")
    with pytest.raises(JsonRpcInvalidParams, match="out of date"):
        await author.editor.execute("touba.move", {**place, "module": "rates"})


async def test_a_move_says_what_is_left_to_do_by_hand(author):
    write_files(author.folder, HANDLED)
    await author.start()
    await author.move("Ping", "rates")
    await eventually(lambda: author.editor.client.messages)
    assert "ping.py:1" in author.editor.client.messages[0].message


HANDLED = """
    # file: touba.manifest.json
    {"manifest_version": "touba-manifest-v1", "bindings": {"tool:app/Ping": {
      "handler": {"kind": "process", "command": "python3", "args": ["ping.py"]}, "grants": [],
      "effect_contract": {"kind": "none"}, "timeout_ms": 1, "max_payload_bytes": 1}}}
    # file: ping.py
    TOOL = "tool:app/Ping"
"""


async def test_bad_requests_are_refused_with_their_cause(author):
    await author.start(client_capabilities("emacs"))
    for needle, module, cause in [
        ("Cap as", "shop.caps", "does not let a server create files"),
        ("Cap as", "Not a name", "Not a name"),
        ("module app", "rates", "declaration"),
    ]:
        with pytest.raises(JsonRpcException, match=cause):
            await author.move(needle, module)
    for command, argument, cause in [
        ("touba.move", author.place("Cap as"), "module: string"),
        ("touba.move", author.place("Cap as", module="rates", position=3), "takes one object"),
        ("touba.moveTargets", author.place("Cap as", uri="untitled:none"), "not a Touba source"),
        ("touba.moveTargets", None, "takes one object"),
        ("touba.finishRefactoring", {"notes": [], "rename": 1}, "takes one object"),
    ]:
        with pytest.raises(JsonRpcInvalidParams, match=cause):
            await author.editor.execute(command, argument)
    with pytest.raises(JsonRpcInvalidParams, match="takes the arguments"):
        await author.editor.client.code_action_resolve_async(types.CodeAction("Extract", data={"x": 1}))


async def test_only_a_request_that_the_author_makes_searches_other_files(author):
    bank = "module bank\n\nlimits run\n    max_tool_calls as 1\n\ntool Pay\n    gives Text\n"
    (path := author.folder / "src/bank.tb").write_text(bank)
    (author.folder / "src/main.tb").write_text("module main\n\nimport tool Pay from bank\n")
    await author.start()
    author.editor.open(path)

    async def move(trigger):
        found = await actions_at(author.editor, path, "Pay", trigger=trigger, is_selected=True)
        return found["Move `Pay` to `pay` (a new module)"]

    assert "`max_tool_calls`" in (await move(types.CodeActionTriggerKind.Invoked)).disabled.reason
    unsearched = await move(types.CodeActionTriggerKind.Automatic)
    assert unsearched.disabled is None
    with pytest.raises(JsonRpcException, match="`max_tool_calls`"):
        await author.choose(unsearched)
