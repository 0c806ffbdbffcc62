"""The peek and the side preview of AIR."""

import re

from playwright.sync_api import expect

from tests.editors.vscode.large_program import write_large_project
from tests.editors.vscode.window import spaced
from tests.support import write_files

SMALL = """
    # file: app.tb
    module app

    tool Send
        takes body as Text
        gives Boolean

    skill Greet
        takes name as Text
        gives Boolean
        uses Send
        do
            Send
                with body as "é😀 " ++ name
                into sent
            give sent

    memory Notes
    # file: broken.tb
    module broken
    define Limit as Int =
"""
_HAS_ERRORS = "Stale: the program has errors"
# Decorations have generated class names, so they are told by their looks.
_READ = """(editor) => {
    const own = (selector) =>
        [...editor.querySelectorAll(selector)].filter((one) => one.closest(".monaco-editor") === editor);
    const top = (one) => Math.round(one.getBoundingClientRect().top);
    const lines = own(".view-lines > .view-line").sort((one, other) => top(one) - top(other));
    const text = (line) => line.textContent.replaceAll("\\u00a0", " ").trim();
    const marks = own(".view-overlays [class*=TextEditorDecorationType]").map(top);
    const cursors = own(".active-line-number").map(top);
    const box = editor.getBoundingClientRect();
    return {
        lines: lines.filter((line) => top(line) >= box.top - 1 && top(line) < box.bottom).map(text),
        marked: lines.filter((line) => marks.includes(top(line))).map(text),
        cursor: lines.filter((line) => cursors.includes(top(line))).map(text),
        labels: own(".view-line span")
            .map((one) => getComputedStyle(one, "::after").content.replaceAll(/["\\u00a0]/g, ""))
            .filter((content) => content && content !== "none"),
    };
}"""


class Pane:
    def __init__(self, window, editor):
        self._window, self.editor = window, editor

    def read(self, what):
        return "\n".join(self.editor.evaluate(_READ)[what])

    def expect(self, what, text):
        """An empty text expects nothing at all."""
        try:
            self._window.until(lambda: text in self.read(what) if text else not self.read(what))
        except AssertionError:
            raise AssertionError(f"Expected {text!r} among the {what}:\n{self.read(what)}") from None

    def click(self, text):
        self.editor.locator(".view-lines > .view-line", has_text=spaced(text)).first.locator(
            "span span"
        ).last.click()


def pane(window, group):
    editors = window.page.locator(".editor-group-container").nth(group)
    return Pane(window, editors.locator(".editor-instance > .monaco-editor"))


def opened_peek(window, text):
    """The last step of opening one puts its cursor at the start of an object."""
    peek = Pane(window, window.page.locator(".peekview-widget .preview .monaco-editor"))
    peek.expect("lines", text)
    window.until(lambda: peek.read("cursor") == "{")
    return peek


def chord(window, key):
    window.keyboard.press("Control+k")
    window.keyboard.press(key)


def without_numbers(text):
    return re.sub(r"\d+", "", text)


def test_a_peek_opens_under_its_declaration_and_follows_edits(vscode, tmp_path):
    window = vscode(write_files(tmp_path / "my shöp", SMALL).parent, theme="light")
    window.open_source("app.tb")
    widget = window.page.locator(".peekview-widget")
    source, rows = pane(window, 0), widget.locator(".monaco-list-row")

    window.go_to(12, 3)
    chord(window, "a")
    expect(widget.locator(".filename")).to_have_text("Greet.air.json")
    expect(rows.and_(window.page.locator(".focused"))).to_contain_text("tool:app/Send")
    opened_peek(window, '"kind": "call_tool"')
    source.expect("marked", "into sent")
    above, below = (window.line(text).first.bounding_box()["y"] for text in ("give sent", "memory Notes"))
    assert above < widget.bounding_box()["y"] < below
    window.screenshot(tmp_path / "peek.png")

    window.keyboard.press("ArrowDown")
    window.until(lambda: source.read("marked") == "give sent")
    window.keyboard.press("Escape")
    expect(widget).to_have_count(0)
    window.expect_cursor(12)

    chord(window, "a")
    opened_peek(window, '"kind": "call_tool"')
    before = rows.all_inner_texts()
    source.click("into sent")
    window.keyboard.press("End")
    window.keyboard.type("\n")
    window.keyboard.press("Shift+Tab")
    window.keyboard.type("bind twice as Int = 2")
    expect(rows.filter(has_text='"kind": "bind"')).to_have_count(1)
    # The list was renewed without moving the focus or the cursor.
    window.keyboard.type("2")
    source.expect("cursor", "bind twice as Int = 22")
    window.screenshot(tmp_path / "peek-renewed.png")
    window.keyboard.press("Control+Shift+k")
    expect(rows).to_have_text(before)
    window.keyboard.press("Escape")
    expect(widget).to_have_count(0)

    window.click_lens("Preview AIR", above="memory Notes", brings=widget.get_by_text("Notes.air.json"))
    opened_peek(window, '"id": "memory:app/Notes"')
    window.go_to(1)
    window.click_lens("Preview AIR", above="tool Send", brings=widget.get_by_text("Send.air.json"))
    peek = opened_peek(window, '"type_ref": "builtin:Text"')
    window.screenshot(tmp_path / "peek-tool.png")
    source.click("tool Send")
    window.keyboard.press("End")
    window.keyboard.type('\ndescription "Posts it."')
    peek.expect("lines", '"description": "Posts it."')
    window.keyboard.type(" +")
    peek.expect("labels", _HAS_ERRORS)
    window.screenshot(tmp_path / "peek-stale.png")

    window.open_source("broken.tb")
    side = pane(window, 1)
    window.click_lens("Preview AIR of the program", brings=side.editor)
    side.expect("labels", "No AIR yet: the program has errors")
    window.screenshot(tmp_path / "never-compiled.png")
    window.go_to(2, 22)
    window.keyboard.type(" 7")
    side.expect("lines", '"literal_int": "7"')
    side.expect("labels", "")

    window.keyboard.press("Control+s")
    window.page.get_by_role("treeitem", name="broken.tb").click()
    window.keyboard.press("F2")
    window.page.locator(".explorer-folders-view input").fill("mended.tb")
    window.keyboard.press("Enter")
    window.page.get_by_role("dialog").get_by_role("button", name="OK").click()
    side.expect("lines", '"source_id": "mended.tb"')
    expect(window.page.locator(".tab", has_text="air.json")).to_have_text(["mended.air.json"])
    window.command("File: Save All Files")
    expect(window.page.locator(".tab.dirty")).to_have_count(0)
    window.page.locator(".tab", has_text="mended.tb").click(button="middle")
    (window.folder / "mended.tb").unlink()
    side.expect("labels", "Stale: the source is gone")


def test_the_side_preview_is_linked_both_ways_and_holds_its_place(vscode, tmp_path):
    entry = write_large_project(tmp_path / "market")
    lines = entry.read_text().split("\n")
    window = vscode(tmp_path / "market")
    window.open_source("src/market/office.tb")
    window.keyboard.press("Control+b")
    source, side = pane(window, 0), pane(window, 1)

    call = lines.index("        CloseWarranty") + 1
    window.go_to(call)
    chord(window, "v")
    side.expect("marked", '"target_ref": "tool:market.office/CloseWarranty"')
    window.screenshot(tmp_path / "side.png")
    window.keyboard.press("ArrowUp")
    side.expect("marked", '"target_ref": "tool:market.platform/MoveMoney"')

    side.click('"result_binding": "receipt"')
    source.expect("marked", "into receipt")
    side.expect("marked", "")
    window.screenshot(tmp_path / "side-to-source.png")

    # A blank line has no counterpart, so the preview has no reason to scroll.
    blank = lines.index("memory RefundRecords")
    window.keyboard.press("Control+1")
    window.go_to(blank)
    source.expect("marked", "")
    before = side.read("lines")
    # Its AIR comes thousands of lines above the view, and it changes every offset in the view.
    window.keyboard.insert_text("define Added as Int = 1")
    window.until(lambda: side.read("lines") != before)
    window.until(lambda: without_numbers(side.read("lines")) == without_numbers(before))

    window.keyboard.type(" +")
    side.expect("labels", _HAS_ERRORS)
    expect(window.page.locator(".tab", has_text="office.air.json").locator(".tab-label")).to_have_attribute(
        "aria-label", re.compile(_HAS_ERRORS)
    )
    window.go_to(call)
    window.screenshot(tmp_path / "side-stale.png")
    assert (side.read("marked"), without_numbers(side.read("lines"))) == ("", without_numbers(before))

    window.command("Touba: Restart Server")
    window.go_to(blank, 200)
    window.keyboard.press("Backspace")
    side.expect("labels", "")
    window.go_to(call)
    side.expect("marked", "CloseWarranty")
    window.keyboard.press("Control+s")
    expect(window.page.locator(".tab.dirty")).to_have_count(0)
    window.reload()
    side.expect("marked", "CloseWarranty")

    window.keyboard.press("Control+2")
    window.keyboard.press("Control+f")
    window.keyboard.insert_text('"id": "tool:market.platform/SendLetter"')
    side.expect("lines", "Prints and posts a letter.")
    window.keyboard.press("Escape")
    window.keyboard.press("F12")
    expect(window.page.locator(".editor-group-container.active .tab.active")).to_contain_text("platform.tb")
    window.expect_cursor(entry.with_name("platform.tb").read_text().split("\n").index("tool SendLetter") + 1)


def test_previews_of_several_programs_stand_side_by_side(vscode, tmp_path):
    lines = write_large_project(tmp_path / "market").read_text().split("\n")
    window = vscode(tmp_path / "market", theme="contrast")
    window.open_source("src/market/office.tb")
    window.keyboard.press("Control+b")
    source, side = pane(window, 0), pane(window, 1)

    window.go_to(lines.index("        match proposal.verdict") + 3)
    window.command("Touba: Peek AIR")
    opened_peek(window, '"kind": "call_skill"')
    expect(window.page.locator(".peekview-widget .monaco-list-row.focused")).to_contain_text("SettleRefund")
    source.expect("marked", "into outcome")
    window.screenshot(tmp_path / "peek.png")
    window.keyboard.press("Escape")

    window.page.get_by_role("button", name="Open AIR Preview to the Side").click()
    side.expect("marked", '"target_ref": "skill:market.office/SettleRefund"')
    window.open_source("src/market/cases.tb")
    window.go_to(25, 25)
    side.expect("marked", "expression:graph:function:market.cases/IsDoubtful:1")
    window.screenshot(tmp_path / "imported.png")
    window.keyboard.press("End")
    window.keyboard.type(" +")
    side.expect("labels", _HAS_ERRORS)
    window.screenshot(tmp_path / "stale.png")
    window.keyboard.type(" 0.05")
    side.expect("labels", "")

    window.command("File: New Untitled Text File")
    window.command("Change Language Mode")
    window.pick("Touba")
    window.keyboard.insert_text("module scratch\nmemory Notes")
    chord(window, "v")
    side.expect("marked", '"id": "memory:scratch/Notes"')

    # The hidden preview has missed no edit.
    window.page.locator(".tab", has_text="cases.tb").click()
    window.keyboard.type("5")
    window.page.locator(".tab", has_text="office.air.json").click()
    window.keyboard.press("Control+f")
    window.keyboard.insert_text("literal:float:0.055")
    source.expect("marked", "0.055")
