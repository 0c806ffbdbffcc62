"""Runs that do not go smoothly: a lost server, a flood of events, and answers that are turned away."""

from playwright.sync_api import expect

from tests.editors.vscode.running import (
    COMPLAINTS,
    View,
    answer_dialog,
    copy_of_complaints,
    open_form,
)
from tests.lsp.bank import SOURCE, Bank

SIGNED = """
strategy Signed
    gives Text
    do
        human.approve
            with context as 4500
            with role as "treasurer"
            with timeout_ms as 86400000
            into _approval
        give "Signed."
"""
HOST = """
def attest_human_approval(asked):
    named = {key: asked["request"][key] for key in ("request_id", "run_id")}
    roles = ["treasurer"] if asked["evidenceRef"] == "badge-7" else []
    return {**named, "decision": asked["decision"], "subject_ref": "ada", "roles": roles}
"""


def test_a_run_is_picked_up_after_a_restart_and_a_flood_can_be_cancelled(vscode, tmp_path):
    bank = Bank(tmp_path / "bank")
    bank.hold.touch()
    window = vscode(bank.root, theme="contrast-light")
    view = open_form(window, "src/bank.tb", "strategy Pay")
    view.fill(cents="7")
    view.button("Run for Real").click()
    window.until(lambda: bank.calls)
    window.command("Touba: Restart Server")
    expect(view.standing).to_have_text("Interrupted")
    bank.hold.unlink()
    view.button("Resume").click()
    expect(view.standing).to_have_text("Waiting for an approval")
    expect(view.rows.filter(has_text="Price").locator(".title")).to_have_count(1)

    # The run does not need its view.
    window.command("View: Close Editor")
    window.click_lens("Resume the run", brings=window.page.locator("iframe.webview:visible"))
    view = View(window, "run")
    view.field("Comment").fill("Too much.")
    view.button("Reject").click()
    expect(view.result).to_contain_text("An approval was rejected")
    assert ("Send", 7) not in bank.calls

    view = open_form(window, "src/bank.tb", "function Spin")
    view.button("Run").click()
    window.until(lambda: view.frame.get_by_role("tree").evaluate("tree => tree.scrollTop") > 20_000)
    assert view.rows.count() < 100
    view.button("Cancel").click()
    expect(view.standing).to_have_text("Cancelled")
    expect(view.rows.last).to_contain_text("Cancelled")


def test_a_start_under_an_outdated_warning_is_turned_away_and_the_reason_stays(vscode, tmp_path):
    project = copy_of_complaints(tmp_path)
    unwatched = {"files.watcherExclude": {"**/touba.manifest.json": True}}
    window = vscode(project, settings=unwatched)
    view = open_form(window, COMPLAINTS, "strategy Settle")
    view.fill(order_id="1001", complaint="It is broken.")
    expect(view.button("Run for Real")).to_be_enabled()
    manifest = project / "touba.manifest.json"
    manifest.write_text(manifest.read_text().replace('"max": 10000', '"max": 30000'))
    view.button("Run for Real").click()
    expect(view.frame.get_by_role("alert")).to_contain_text("changed")

    # Any JSON file has the form looked at again.
    (project / "other.json").write_text("{}")
    window.page.wait_for_timeout(2500)
    expect(view.frame.get_by_role("alert")).to_contain_text("changed")
    expect(view.field("order_id")).to_have_value("1001")


def test_an_approval_with_a_policy_needs_the_right_signer(vscode, tmp_path):
    bank = Bank(tmp_path / "bank")
    bank.source.write_text(SOURCE + SIGNED)
    (bank.root / ".vscode").mkdir()
    window = vscode(bank.root)
    view = open_form(window, "src/bank.tb", "strategy Signed")
    view.button("Run").click()
    assert "no approval host" in answer_dialog(window, "Run Anyway")
    expect(view.card).to_contain_text("An approval host must attest this decision")
    expect(view.card).to_contain_text("treasurer")
    expect(view.button("Approve")).to_be_disabled()

    window.page.get_by_role("tab", name="bank.tb").click()
    view = open_form(window, "src/bank.tb", "strategy Signed", "Rehearse")
    expect(view.part("Unfinished runs")).to_contain_text("Real run of Signed")
    view.button("Rehearse").click()
    view.frame.get_by_text("Play another signer").click()
    view.fill(Signer="eve", Roles="intern", Comment="Mine.")
    view.button("Approve in Rehearsal").click()
    expect(view.failure).to_contain_text("treasurer")
    expect(view.field("Comment")).to_have_value("Mine.")
    view.fill(Roles="treasurer")
    view.button("Approve in Rehearsal").click()
    expect(view.result).to_contain_text("Signed.")
    expect(view.row("Approved")).to_contain_text("as treasurer")

    window.command("Touba: Show Unfinished Runs")
    expect(window.page.locator(".quick-input-list")).to_contain_text("Real run, waiting")
    window.keyboard.press("Enter")
    expect(view.mode).to_have_text("Real run")
    (bank.root / "host.py").write_text(HOST)
    (bank.root / ".vscode/settings.json").write_text('{"touba.approvalHost": "host.py"}')
    view.fill(Evidence="badge-7")
    view.button("Approve").click()
    expect(view.row("Approved")).to_contain_text("attested signer as treasurer")
