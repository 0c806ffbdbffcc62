"""F5 on a source with no launch file, with real handlers."""

import json
import re

from playwright.sync_api import expect

from tests.editors.vscode.window import spaced
from tests.lsp.bank import Bank


def expect_stop(window, line, frames):
    rows = window.page.locator(".debug-call-stack .stack-frame")
    expect(rows.first.locator(".line-number")).to_have_text(re.compile(rf"^{line}:"))
    expect(rows.locator(".label")).to_have_text(frames)
    expect(window.editor.locator(".debug-top-stack-frame-line")).to_be_visible()


def fork(window, answer):
    window.command("Touba: Fork from a Wait…")
    for text in ("The answer was", answer):
        window.page.locator(".quick-input-list .monaco-list-row:visible", has_text=text).first.click()


def write_launch(bank, **keys):
    launch = {"type": "touba", "request": "launch", "name": "Bank", "program": "src/bank.tb", **keys}
    (bank.root / ".vscode").mkdir()
    (bank.root / ".vscode/launch.json").write_text(json.dumps({"configurations": [launch]}))


def test_f5_stops_at_a_breakpoint_steps_back_takes_an_approval_and_forks(vscode, tmp_path):
    bank = Bank(tmp_path / "bank")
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
    # A toast goes away by itself, and the list of notifications does not.
    window.command("Notifications: Show Notifications")
    asked = window.notification("Real run: `Pay` asks for approval")
    expect(asked).to_contain_text("250")
    asked.get_by_role("button", name="Approve").click()
    expect_stop(window, paid, ["Pay"])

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
