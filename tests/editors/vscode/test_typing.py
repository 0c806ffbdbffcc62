"""Programs are typed key by key under the default settings, and come out exactly as they were meant."""

import re
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.editors.vscode.other_extensions import copy_of_extensions, other_extension
from tests.support import EXAMPLES, write_files

# About 200 words a minute. A slower typist gives the editor more time, which the pauses below stand for.
KEY_MS = 60
PAUSE_MS = 350
EXAMPLE = EXAMPLES / "complaints/src/shop/complaints.tb"
# No list opens inside a comment or a text, so their middles are typed without delay, to save time.
PROSE = re.compile(r'((?<=# ).{20,}(?=.{4}$)|(?<= ")[^"{]{20,}(?=.{4}"$))')
# Its names start other names, or are used before they are declared.
AWKWARD = """\
module awkward

enum Step
    stop

type Orders
    count is Int min 0 default 1

tool PayRefund
    gives Text

strategy Run
    takes p as Boolean, order as Order, order_id as Text
    gives Text
    uses Pay
    do
        if p
            Pay
            give "Hello."
        else
            give order_id  # or order

type Order
    note is Text

tool Pay
    gives Order
"""
UNFINISHED = """
    # file: app.tb
    module app

    tool PayRefund
        takes cents as Int
        gives Text

    strategy Run
        takes order as Text, order_id as Text
        uses PayRefund
        do
            show
                with message as
"""
# Extensions hear of keys in order, so when this one counts a press, ours has acted on all that came before.
# The server answers in order too. A list that arrives may ask for another, hence the second question.
WITNESS = """
    const { commands, window } = require("vscode");
    exports.activate = () => {
        const item = window.createStatusBarItem("presses");
        let presses = 0;
        item.text = "0";
        item.show();
        commands.registerCommand("catchUp", async () => {
            const { document, selection } = window.activeTextEditor;
            for (let asked = 0; asked < 2; asked++)
                await commands.executeCommand("vscode.executeHoverProvider", document.uri, selection.active);
            item.text = `${++presses}`;
        });
    };
"""
_HAS_COUNTED = "([item, presses]) => Number(item.innerText) === presses"


@pytest.fixture
def witnessed(extensions, tmp_path_factory):
    folder = copy_of_extensions(extensions, tmp_path_factory.mktemp("witnessed"))
    keys = [{"key": "F7", "command": "catchUp"}]
    other_extension(folder, "test.witness", {"keybindings": keys}, WITNESS)
    return folder


def catch_up(window):
    """Waits until the extension and the server have caught up with the keys. An open list stays open."""
    item = window.page.locator("[id='test.witness.presses']")
    presses = int(item.inner_text())
    window.keyboard.press("F7")
    # Playwright's own assertions poll too seldom for something that is awaited hundreds of times.
    window.page.wait_for_function(_HAS_COUNTED, arg=[item.element_handle(), presses + 1])


def type_program(window, text):
    """Enter ends each line, every other time after a pause. Backspace and Tab choose a line's block."""
    keyboard = window.keyboard
    for number, line in enumerate(text.splitlines()):
        code = line.lstrip(" ")
        if code:
            indent_to(window, number + 1, len(line) - len(code))
            *parts, last = PROSE.split(code)
            for index, part in enumerate(parts):
                keyboard.type(part, delay=0 if index % 2 else KEY_MS)
            type_last_words(window, last)
            window.page.wait_for_timeout(PAUSE_MS if number % 2 else 0)
            catch_up(window)
        keyboard.press("Enter")
        window.expect_cursor(number + 2)


def type_last_words(window, text):
    """A list opens before a word or at its first letter, and may span three words.

    One that is asked for while the next keys overtake it is made for a cursor in the middle of a word.
    """
    starts = [word.start() for word in re.finditer(r"\w+", text)][-3:]
    cuts = sorted({0, *starts, *(start + 1 for start in starts)})
    for start, end in pairwise(cuts):
        window.keyboard.type(text[start:end], delay=KEY_MS)
        catch_up(window)
    window.keyboard.type(text[cuts[-1] :], delay=KEY_MS)


def indent_to(window, line, width):
    window.expect_cursor(line)
    status = window.page.locator("[id='status.editor.selection']")
    while (column := int(re.search(r"Col (\d+)", status.inner_text())[1])) != width + 1:
        window.keyboard.press("Backspace" if column > width else "Tab")
        expect(status).to_contain_text(f"Ln {line}, Col {column + (-4 if column > width else 4)}")


def saved(window, path):
    window.keyboard.press("Control+s")
    expect(window.page.locator(".tab.active.dirty")).to_have_count(0)
    return path.read_text()


# It types hundreds of keys, which takes minutes on a busy machine.
@pytest.mark.timeout(900)
def test_enter_ends_a_finished_line_and_accepts_an_item_on_an_unfinished_one(vscode, witnessed, tmp_path):
    folder = write_files(tmp_path / "src", UNFINISHED).parent
    programs = {"shop/complaints.tb": EXAMPLE.read_text(), "awkward.tb": AWKWARD}
    for name in programs:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("")
    window = vscode(tmp_path, extensions=witnessed)
    keyboard, selected = (
        window.keyboard,
        window.page.locator(".suggest-widget.visible .monaco-list-row.focused"),
    )

    def accept(typed, label, key):
        type_last_words(window, typed)
        catch_up(window)
        expect(selected.locator(".label-name")).to_have_text(label)
        keyboard.press(key)

    window.open_source("src/app.tb")
    window.go_to(12, 99)
    accept(" order", "order", "ArrowDown")
    accept("", "order_id", "Enter")
    catch_up(window)
    keyboard.press("Enter")
    indent_to(window, 13, 8)
    accept("Pay", "PayRefund", "Tab")
    keyboard.type("1", delay=KEY_MS)
    keyboard.press("Tab")
    type_last_words(window, "paid")
    catch_up(window)
    keyboard.press("Enter")
    indent_to(window, 16, 8)
    accept("st", "stop", "Enter")
    assert saved(window, folder / "app.tb").endswith(
        "as order_id\n        PayRefund\n            with cents as 1\n            into paid\n        stop\n"
    )

    for name, text in programs.items():
        window.open(f"src/{name}")
        type_program(window, text)
        # The last Enter may have indented a line that stays empty.
        assert saved(window, folder / name).rstrip(" ") == text
