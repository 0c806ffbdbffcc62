"""Scenarios in the Testing view, and saving a run as one."""

import json

from playwright.sync_api import expect

from tests.editors.vscode.running import COMPLAINTS, copy_of_complaints, open_form
from tests.editors.vscode.window import spaced


def row(window, name):
    return window.page.locator(".test-explorer .monaco-list-row", has_text=name)


def test_scenarios_are_found_run_and_covered_and_a_rehearsal_becomes_one(vscode, tmp_path):
    project = copy_of_complaints(tmp_path)
    wrong = project / "scenarios/approved-refund.scenario.json"
    wrong.write_text(wrong.read_text().replace("refunded 4500", "refunded 45"))
    window = vscode(project, settings={"testing.automaticallyOpenTestResults": "neverOpen"})
    page = window.page

    window.command("Testing: Focus on Test Explorer View")
    expect(row(window, "scenarios")).to_be_visible()
    window.command("Test: Run All Tests with Coverage")
    expect(page.locator(".test-explorer .result-summary")).to_contain_text("4/5")
    expect(page.locator(".test-coverage-list-item", has_text="complaints.tb")).to_contain_text("%")
    window.command("Test Results: Focus on Test Results View")
    page.locator(
        ".panel .test-output-peek-tree .monaco-list-row", has_text="We have refunded 4500 cents."
    ).first.click()
    expect(page.locator(".panel .monaco-diff-editor")).to_contain_text(spaced("We have refunded 4500 cents."))
    window.command("View: Toggle Panel Visibility")

    view = open_form(window, COMPLAINTS, "strategy Settle", "Rehearse")
    view.button("Rehearse").click()
    expect(view.card).to_contain_text("What does Adviser decide?")
    view.button("Play the Decision").click()
    expect(view.card).to_contain_text("What does QuoteRefund reply?")
    view.button("Play the Reply").click()
    expect(view.card).to_contain_text("It last saw, from QuoteRefund")
    view.button("Play the Decision").click()
    expect(view.result).to_contain_text("We cannot refund this.")
    view.button("Save as Scenario…").click()
    dialog = page.locator(".monaco-dialog-box")
    expect(dialog).to_contain_text("holds the run's values")
    dialog.get_by_role("button", name="Continue").click()
    name = page.locator(".quick-input-box input")
    expect(name).to_have_value("scenarios/settle.scenario.json")
    name.press("Enter")
    window.click_lens("Run Scenario", brings=page.locator(".test-explorer .result-summary", has_text="1/1"))
    saved = json.loads((project / "scenarios/settle.scenario.json").read_text())
    assert saved["expect"]["never"] == ["tool:shop.complaints/PayRefund"]
