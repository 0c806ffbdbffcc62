"""Importing an MCP server's tools, and importing them again."""

import json
import shlex

from playwright.sync_api import expect

from tests.lsp.test_mcp_import import READ, SAVE, TOOLS
from tests.mcp.local import LocalServer, tool
from tests.support import write_files

_PROSE = "Saves $(trash) a **note**, see [this](command:workbench.action.quit)."


def test_tools_are_chosen_granted_and_imported_again(vscode, tmp_path):
    def shows(text):
        return expect(widget).to_contain_text(text)

    def answer(prompt, text):
        shows(prompt)
        widget.locator(".quick-input-box input").fill(text)
        window.keyboard.press("Enter")

    def row(text):
        return widget.locator(".quick-input-list .monaco-list-row:visible", has_text=text)

    def accept(ticked):
        shows(f"{ticked} Selected")
        widget.get_by_role("button", name="OK").click()

    def bindings():
        found = json.loads((folder / "touba.manifest.json").read_text())["bindings"]
        return {ref: (one["grants"], one["effect_contract"]["kind"]) for ref, one in found.items()}

    folder = write_files(tmp_path / "notes", "module app\n").parents[1]
    server = LocalServer(tmp_path / "server")
    tools = [TOOLS[0], TOOLS[1] | {"description": _PROSE}, *TOOLS[2:]]
    server.configure(tools=tools)
    window = vscode(folder)
    widget = window.page.locator(".quick-input-widget")
    window.open_source("src/app.tb")

    window.command("Touba: Import Tools from an MCP Server…")
    answer("The command that starts the server", shlex.join(server.server.command))
    answer("The handles of its secrets", "")
    answer("The module that will declare", "tools.notes")
    expect(row("SaveNote")).to_contain_text(_PROSE)
    expect(row("odd")).to_be_visible()
    shows("3 Selected")
    row("EraseAll").get_by_role("checkbox").click()
    accept(2)
    expect(row("Grant to 2 tools")).to_contain_text("Permissions: process.")
    row("Grant to 2 tools").click()
    shows("is sent again after a crash")
    shows("0 Selected")
    row("ReadNote").get_by_role("checkbox").click()
    accept(1)
    expect(window.line("module tools.notes")).to_be_visible()
    expect(window.notification("Imported `ReadNote` and `SaveNote`.")).to_be_visible()
    assert bindings() == {READ: (["process"], "none"), SAVE: (["process"], "external_write")}

    server.configure(tools=[*tools, tool("list_notes")])
    window.click_lens("Import from the MCP server again", brings=row("list_notes: the tool is new"))
    shows("2 Selected")
    row("ListNotes").get_by_role("checkbox").click()
    accept(3)
    row("Grant nothing yet").click()
    expect(window.notification("No call of `ListNotes` is allowed")).to_be_visible()
    assert bindings()["tool:tools.notes/ListNotes"] == ([], "external_write")
