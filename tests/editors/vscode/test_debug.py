"""F5 on a source with no launch file, with real handlers."""

import json
import re

from playwright.sync_api import expect

from tests.editors.vscode.running import answer_dialog
from tests.editors.vscode.window import spaced
from tests.lsp.bank import Bank

SOLO = """module solo

tool Wire
    gives Text

strategy Main
    gives Text
    uses Wire
    do
        Wire
            into sent
        give sent
"""


def expect_stop(window, line, frames):
    rows = window.page.locator(".debug-call-stack .stack-frame")
    expect(rows.first.locator(".line-number")).to_have_text(re.compile(rf"^{line}:"))
    expect(rows.locator(".label")).to_have_text(frames)
    expect(window.editor.locator(".debug-top-stack-frame-line")).to_be_visible()


def fork(window, answer):
    window.command("Touba: Fork from a Wait…")
    for text in ("The answer was", answer):
        window.page.locator(".quick-input-list .monaco-list-row:visible", has_text=text).first.click()


def type_in_console(window, text):
    window.page.locator(".repl .repl-input-wrapper").click()
    window.keyboard.insert_text(text)
    window.keyboard.press("Enter")


def write_launch(bank, **keys):
    launch = {"type": "touba", "request": "launch", "name": "Bank", "program": "src/bank.tb", **keys}
    (bank.root / ".vscode").mkdir()
    (bank.root / ".vscode/launch.json").write_text(json.dumps({"configurations": [launch]}))


def test_f5_stops_at_a_breakpoint_steps_back_takes_an_approval_and_forks(vscode, tmp_path):
    bank = Bank(tmp_path / "bank")
    (bank.root / "src/solo.tb").write_text(SOLO)
    shown, paid = bank.line_of("        show\n") + 1, bank.line_of("give receipt") + 1
    window = vscode(bank.root)
    page = window.page
    window.open_source("src/bank.tb")
    for count, line in enumerate((shown, paid), 1):
        window.go_to(line)
        window.keyboard.press("F9")
        expect(window.editor.locator(".codicon-debug-breakpoint")).to_have_count(count)

    window.keyboard.press("F5")
    expect(page.get_by_placeholder("Where should it start?")).to_be_visible()
    window.pick("Pay")
    expect(page.locator(".quick-input-list")).to_contain_text("can write to the outside, through Send")
    window.pick("Run for Real")
    expect(page.locator(".quick-input-title")).to_contain_text("Pay: cents")
    box, note = page.locator(".quick-input-box input"), page.locator(".quick-input-message")
    box.fill("1.5")
    expect(note).to_contain_text("cents must be a whole number")
    box.fill("250")
    expect(note).to_contain_text("As JSON")
    box.press("Enter")

    expect_stop(window, shown, ["Pay"])
    price = spaced('price = "Quote done"')
    expect(window.line("into price").last).to_contain_text(price)

    page.locator(".debug-toolbar .action-label[aria-label^='Step Back']:not(.disabled)").click()
    expect_stop(window, shown - 3, ["Pay"])
    expect(window.editor).to_contain_text(spaced("cents = 250"))
    expect(window.editor).not_to_contain_text(price)
    # F5 is lost if it comes before VS Code counts the session as stopped. The palette waits for that.
    window.command("Debug: Continue")
    expect_stop(window, shown, ["Pay"])
    assert bank.calls == [("Quote", 250)]

    window.command("Debug: Continue")
    expect_stop(window, shown + 2, ["Pay"])
    asked = window.notification("Real run: `Pay` asks for approval")
    expect(asked).to_contain_text("250")
    asked.get_by_role("link", name="Approve").click()
    expect_stop(window, paid, ["Pay"])
    expect(asked).to_have_count(0)

    standing = page.locator(".pane-header .call-stack-state-message:visible")
    fork(window, "Reject")
    expect(page.locator(".repl")).to_contain_text("The fork stopped: human_approval_rejected.")
    expect(standing).to_have_text("Back from the fork")
    fork(window, "Approve")
    expect(standing).to_contain_text("In a fork")
    window.command("Touba: Leave the Fork")
    expect(standing).to_have_text("Back from the fork")
    window.command("Debug: Continue")
    expect(page.locator(".repl")).to_contain_text('The run gave "Send done"')
    assert bank.calls == [("Quote", 250), ("Send", 250)]

    # F5 starts a file's only strategy, whatever was picked under Debug…, and asks if it lacks a binding.
    window.open_source("src/solo.tb")
    window.command("Touba: Debug…")
    window.pick("Wire")
    expect(page.get_by_placeholder("How should Wire run?")).to_be_visible()
    window.keyboard.press("Escape")
    window.command("Debug: Start Debugging")
    expect(page.get_by_placeholder("How should Main run?")).to_be_visible()
    window.pick("Run for Real")
    expect(page.locator(".monaco-dialog-box")).to_contain_text("no binding for Wire")


def test_restart_after_a_write_is_a_rehearsal_and_nothing_starts_without_trust(vscode, tmp_path):
    bank = Bank(tmp_path / "bank")
    write_launch(bank, entry="Twice")
    settings = {"security.workspace.trust.startupPrompt": "never"}
    window = vscode(bank.root, asks_for_trust=True, settings=settings)
    page, second = window.page, bank.line_of("with cents as 2")
    window.open_source("src/bank.tb")
    window.go_to(second)
    window.keyboard.press("F9")
    expect(window.editor.locator(".codicon-debug-breakpoint")).to_have_count(1)
    window.keyboard.press("F5")
    dialog = page.locator(".monaco-dialog-box")
    dialog.get_by_role("button", name="Cancel").click()
    expect(dialog).to_be_hidden()
    assert not (bank.root / ".touba").exists()

    window.command("Debug: Start Debugging")
    dialog.get_by_role("button", name="Trust").click()
    expect_stop(window, second, ["Twice"])
    window.command("Debug: Restart")
    page.locator(".quick-input-list .monaco-list-row", has_text="Reply with the sample").click()
    expect(window.line("into first")).to_contain_text(spaced('first = "sample"'))
    assert bank.calls == [("Send", 1)]


def test_a_rehearsal_from_a_launch_file_is_played_in_prompts(vscode, tmp_path):
    bank = Bank(tmp_path / "bank")
    write_launch(bank, entry="Delegate", inputs={"cents": 7}, rehearse=True)
    window = vscode(bank.root, theme="light")
    page = window.page
    window.open_source("src/bank.tb")
    window.keyboard.press("F5")
    rows, box = (
        page.locator(".quick-input-list .monaco-list-row:visible"),
        page.locator(".quick-input-box input"),
    )
    rows.filter(has_text="Call Quote").click()
    rows.filter(has_text="Write the reply").click()
    for typed, note in (("nine", "the value, as JSON"), ('"nine"', "is not JSON")):
        expect(page.locator(".quick-input-message")).to_contain_text(note)
        box.fill(typed)
        box.press("Enter")
    rows.filter(has_text='Answer "nine"').click()
    expect(page.locator(".repl")).to_contain_text('The rehearsal gave "nine"')
    assert bank.calls == []

    window.command("Notifications: Show Notifications")
    window.notification("The rehearsal of Delegate has ended.").get_by_role("button", name="Save as").click()
    answer_dialog(window, "Continue")
    expect(box).to_have_value("scenarios/delegate.scenario.json")
    box.press("Enter")
    expect(window.editor).to_contain_text("scenario_version")
    saved = json.loads((bank.root / "scenarios/delegate.scenario.json").read_text())
    assert (saved["inputs"], saved["expect"]["result"]) == ({"cents": 7}, "nine")


def test_a_real_launch_asks_about_an_edited_handler_and_leaves_no_stale_approval(vscode, tmp_path):
    bank = Bank(tmp_path / "bank")
    write_launch(bank, entry="Pay", inputs={"cents": 7})
    window = vscode(bank.root, settings={"debug.saveBeforeStart": "none", "files.autoSave": "off"})
    page, handler = window.page, bank.root / "handler.py"
    dialog, asked = page.locator(".monaco-dialog-box"), window.notification("`Pay` asks for approval")
    window.open("handler.py")
    window.keyboard.insert_text("# edited")
    expect(page.locator(".tab.active.dirty")).to_be_visible()
    window.keyboard.press("F5")
    expect(dialog).to_contain_text("handler.py has unsaved changes")
    assert bank.calls == []
    answer_dialog(window, "Use the Saved Files")
    expect(asked).to_be_visible()

    window.command("Debug: Restart")
    expect(dialog).to_contain_text("handler.py has unsaved changes")
    expect(asked).to_have_count(0)
    answer_dialog(window, "Save and Debug")
    expect(asked).to_be_visible()
    assert "# edited" in handler.read_text()

    window.command("Touba: Save Run as Scenario…")
    expect(dialog).to_contain_text("Save this run's values in a file?")
    dialog.get_by_role("button", name="Cancel").click()

    type_in_console(window, ":reject")
    expect(page.locator(".repl")).to_contain_text("The run stopped: human_approval_rejected.")
    window.command("Notifications: Show Notifications")
    expect(page.locator(".notifications-center")).to_be_visible()
    expect(asked).to_have_count(0)
    assert bank.calls == [("Quote", 7)] * 2
