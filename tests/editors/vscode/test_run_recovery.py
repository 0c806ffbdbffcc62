"""Real runs that are cut off, fail, or belong to another process, and the questions before they go on."""

import json

import psutil
from playwright.sync_api import expect

from tests.editors.vscode.running import View, answer_dialog, marked_lines, open_form
from tests.lsp.bank import Bank
from tests.processes import is_alive
from touba_core.runtime.state.store import Store

STORED = "vscode*/**/runs/unfinished/*.json"


def is_stored_as_started(bank):
    """The pattern also finds what the windows of earlier tests have stored."""
    texts = (path.read_text() for path in bank.root.parents[1].glob(STORED))
    return any(bank.source.as_uri() in text and '"started"' in text for text in texts)


def test_edited_handlers_a_reload_during_a_write_a_retry_and_a_run_of_the_terminal(vscode, page, tmp_path):
    bank = Bank(tmp_path / "bank")
    # A handler is held for as long as a reload takes.
    bank.manifest.write_text(bank.manifest.read_text().replace("60000", "400000"))
    page.set_viewport_size({"width": 1280, "height": 800})
    window = vscode(bank.root, theme="light")
    window.open("handler.py")
    window.keyboard.type("# Edited.")

    view = open_form(window, "src/bank.tb", "strategy Delegate")
    assert view.frame.locator("h1").evaluate("name => name.scrollWidth <= name.clientWidth")
    expect(view.frame.locator(".start")).to_contain_text("handler.py, the handler of Quote, has unsaved")
    view.button("Run").click()
    assert "handler.py has unsaved changes" in answer_dialog(window, "Save and Run")
    assert "Clerk will call Quote" in answer_dialog(window, "Rehearse Instead")
    expect(view.mode).to_have_text("Rehearsal")
    assert ("# Edited." in (bank.root / "handler.py").read_text(), bank.calls) == (True, [])

    # The first write finishes after a reload, and the run is then cancelled.
    bank.hold.touch()
    view = open_form(window, "src/bank.tb", "strategy Twice")
    view.button("Run for Real").click()
    window.until(lambda: bank.calls)
    window.until(lambda: is_stored_as_started(bank))
    [(_, _, _, worker)] = bank.log
    server = psutil.Process(worker).ppid()
    window.reload()
    # While its server lives, the run would go on to its second write.
    window.until(lambda: not is_alive(server))
    view = View(window, "run")
    expect(view.standing).to_have_text("Running in another process")
    expect(view.button("Resume")).to_have_count(0)
    bank.hold.unlink()
    expect(view.standing).to_have_text("Interrupted")
    view.button("Cancel").click()
    expect(view.standing).to_have_text("Cancelled")
    expect(view.part("External writes")).to_contain_text("Send was made")
    expect(view.row("Send").get_by_label("Done")).to_be_visible()

    # The second write fails while the view is closed.
    bank.hold.touch()
    bank.crash.write_text("2")
    view.button("Run Again…").click()
    view.button("Run for Real").click()
    window.until(lambda: len(bank.calls) == 2)
    window.command("View: Close Editor")
    expect(page.locator("iframe.webview:visible")).to_have_count(0)
    bank.hold.unlink()
    notice = window.notification("The run of Twice failed with ToolHandlerNonZeroExit")
    expect(notice).to_contain_text("It may also have made 1 write through Send")
    notice.get_by_role("button", name="Show").click()
    view = View(window, "run")
    expect(view.part("External writes")).to_contain_text("1 made, 1 unknown")
    expect(view.part("Retry").get_by_role("radio", checked=False)).to_have_count(2)
    expect(view.button("Retry")).to_be_disabled()
    view.button("Retry…").click()
    expect(view.part("Retry").get_by_role("heading").first).to_be_in_viewport()
    view.frame.get_by_label("It was made").check()
    view.fill(value=", by hand")
    view.button("Retry").click()
    expect(view.result).to_contain_text("Send done, by hand")
    expect(view.part("External writes")).to_contain_text("as a person has stated")
    window.until(lambda: marked_lines(window, "taken") and not marked_lines(window, "failed"))
    assert bank.calls == [("Send", 1), ("Send", 1), ("Send", 2)]

    started = ("--entry", "Pay", "--inputs-json", '{"cents": 4711}', "--run-id", "order-7")
    bank.in_terminal("run", *started).wait()
    window.command("Touba: Show Unfinished Runs")
    expect(window.page.locator(".quick-input-list")).to_contain_text('"cents":4711')
    window.keyboard.press("Enter")
    expect(view.part("Run")).to_contain_text("order-7")
    expect(view.part("Run").get_by_text("4711")).to_be_visible()
    expect(view.part("Messages")).to_contain_text("Quote done")
    expect(view.button("Approve")).to_be_enabled()
    [wait] = Store(bank.root).find("order-7").waits
    bank.in_terminal("resume", "order-7", "--answers-json", json.dumps({wait.id: "approved"})).wait()
    expect(view.result).to_contain_text("Send done")
    expect(view.card).to_have_count(0)
