"""The Touba Runs view, with runs that a terminal has started."""

import json

from playwright.sync_api import expect

from tests.editors.vscode.running import View, answer_dialog
from tests.lsp.bank import Bank
from touba_core.runtime.state.store import Store


def test_runs_of_a_terminal_are_opened_saved_resumed_and_retried(vscode, page, tmp_path):
    bank = Bank(tmp_path / "bank")

    def pay(run_id, cents, *flags):
        inputs = json.dumps({"cents": cents})
        bank.in_terminal("run", "--entry", "Pay", "--inputs-json", inputs, "--run-id", run_id, *flags).wait()

    def row(text):
        return page.get_by_role("tree", name="Touba Runs").get_by_role("treeitem").filter(has_text=text).first

    def choose(text, title):
        row(text).click(button="right")
        page.get_by_role("menuitem", name=title).hover()
        window.keyboard.press("Enter")

    def accept_path(path):
        expect(page.locator(".quick-input-box input")).to_have_value(path)
        window.keyboard.press("Enter")

    pay("paid", 70)
    approval = Store(bank.root).find("paid").waits[0].ref
    bank.in_terminal("resume", "paid", "--approve", "1").wait()
    # A row's tooltip would cover the rows above it.
    window = vscode(bank.root, settings={"workbench.hover.delay": 600_000})
    window.open_source("src/bank.tb")
    window.command("Touba: Show Run History")

    row("succeeded").click()
    view = View(window, "run")
    expect(view.result).to_contain_text("Send done")
    expect(view.row("Send").get_by_label("Done")).to_be_visible()
    expect(view.frame.get_by_text("Some events are missing")).to_have_count(0)
    row("succeeded").locator(".monaco-tl-twistie").click()
    expect(row("Quote returned")).to_contain_text('arguments: {"cents": 70}')
    row("succeeded").locator(".monaco-tl-twistie").click()

    # The list follows the terminal.
    pay("paused", 80)
    row("waits for approval 1").hover()
    row("waits for approval 1").get_by_role("button", name="Resume…").click()
    expect(view.standing).to_have_text("Waiting for an approval")
    view.button("Approve").click()
    expect(view.result).to_contain_text("Send done")
    expect(row('"cents": 80')).to_contain_text("succeeded")

    dotenv = (bank.root / ".env").read_text()
    (bank.root / ".env").write_text("")
    pay("failed", 90, "--human-decisions-json", json.dumps({approval: "approved"}))
    choose("failed with SecretNotResolved", "Retry…")
    expect(view.failure).not_to_contain_text("--")
    expect(view.failure).to_contain_text("Pay → Send")
    view.failure.get_by_role("button", name="Open the Secrets Profile").click()
    expect(window.line("secrets_version")).to_be_visible()
    (bank.root / ".env").write_text(dotenv)
    view.button("Retry").click()
    expect(row('"cents": 90')).to_contain_text("succeeded")

    choose('"cents": 70', "Save as Scenario…")
    answer_dialog(window, "Continue")
    accept_path("scenarios/pay.scenario.json")
    # The new file takes the focus as it opens, which would close the next menu.
    expect(window.page.locator(".monaco-editor.focused")).to_contain_text("scenario_version")
    assert (bank.root / "scenarios/pay.scenario.json").exists()
    choose('"cents": 70', "Save as Trace…")
    accept_path("traces/paid.trace.json")
    window.until((bank.root / "traces/paid.trace.json").exists)
    expect(View(window, "trace").row("Approved the request")).to_be_visible()
