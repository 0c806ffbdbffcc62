"""Rehearsals, in which the user plays the tools, the model and the signers."""

import json

from playwright.sync_api import expect

from tests.editors.vscode.large_program import write_large_project
from tests.editors.vscode.running import (
    COMPLAINTS,
    copy_of_complaints,
    line_of,
    marked_lines,
    open_form,
    payments,
)


def test_a_rehearsal_is_played_to_its_end_and_a_forbidden_decision_is_refused(vscode, tmp_path):
    project = copy_of_complaints(tmp_path)
    (project / "touba.settings.json").unlink()
    source, window = project / COMPLAINTS, vscode(project, theme="light")
    view = open_form(window, COMPLAINTS, "strategy Settle")
    view.fill(order_id="1001", complaint="The teapot arrived broken.")
    expect(view.frame.locator(".start")).to_contain_text(
        "no model or provider. Adviser will call QuoteRefund"
    )
    view.button("Rehearse instead").click()
    expect(view.mode).to_have_text("Rehearsal")
    view.button("Rehearse").click()

    expect(view.card).to_contain_text("What does Adviser decide?")
    expect(view.field("order_id")).to_have_value("1001")
    view.button("Play the Decision").click()
    expect(view.card).to_contain_text("What does QuoteRefund reply?")
    view.fill(cents="-1")
    expect(view.card).to_contain_text("must be at least 0")
    view.fill(cents="900", reason="Played.")
    view.button("Play the Reply").click()
    expect(view.card).to_contain_text("It last saw, from QuoteRefund")
    expect(view.field("cents")).to_have_value("900")
    view.button("Play the Decision").click()
    view.button("Approve in Rehearsal").click()
    expect(view.card).to_contain_text("In a real run, this is an external write.")
    view.fill(value="played-1")
    view.field("value").press("Control+Enter")
    expect(view.result).to_contain_text("We have refunded 900 cents.")
    expect(view.part("Messages")).to_contain_text("Paid as played-1.")
    expect(view.row("PayRefund")).to_contain_text("played")
    expect(view.rows.filter(has_text="Adviser")).to_have_count(1)
    window.until(lambda: line_of(source, "if refund.cents") in marked_lines(window, "rehearsed"))
    assert (payments(project), marked_lines(window, "taken")) == ([], [])

    view.button("Rehearse Again…").click()
    view.button("Rehearse").click()
    expect(view.card).to_be_visible()
    view.button("JSON").click()
    paying = {"action": "select_capability", "target_ref": "tool:shop.complaints/PayRefund", "arguments": {}}
    view.field("Decision as JSON").fill(json.dumps(paying))
    view.button("Send It Anyway").click()
    expect(view.failure).to_contain_text("The uses of Adviser")
    view.button(f"complaints.tb:{line_of(source, '    uses QuoteRefund')}").click()
    window.expect_cursor(line_of(source, "    uses QuoteRefund"))


def test_branches_wait_side_by_side_in_a_large_program_and_light_its_graph(vscode, tmp_path):
    write_large_project(tmp_path)
    window = vscode(tmp_path, theme="contrast")
    view = open_form(window, "src/market/office.tb", "strategy ChaseOverdue", "Rehearse")
    view.button("Rehearse").click()
    for _ in range(3):
        view.button("Add an item to value").click()
    view.button("Remove value[2]").click()
    for index in range(2):
        item = view.frame.get_by_role("group", name=f"value[{index}]")
        for name, text in {
            "id": f"c{index}",
            "customer_id": f"k{index}",
            "message": "Late.",
            "cents": "0",
        }.items():
            item.get_by_label(name, exact=True).fill(text)
    view.card.get_by_role("heading", level=2).scroll_into_view_if_needed()
    expect(view.button("Play the Reply")).to_be_in_viewport()
    view.button("Play the Reply").click()

    expect(view.card).to_have_count(2)
    expect(view.row("Branch 2")).to_be_visible()
    view.button("Play the Reply").first.click()
    expect(view.card).to_have_count(1)
    view.field("value").select_option("A value")
    expect(view.card.locator("textarea")).to_have_value("")
    view.field("Reply").select_option("It fails")
    view.button("Play the Reply").click()
    expect(view.card).to_contain_text("What does SendLetter reply?")
    view.button("Play the Reply").click()
    expect(view.standing).to_have_text("Finished")
    view.field("Filter the timeline").fill("fallback")
    expect(view.rows.locator(".title")).to_have_text(
        ["ChaseOverdue", "Parallel", "Branch 2", "NotifyCustomer", "Took the fallback", "SendLetter"]
    )
    view.field("Filter the timeline").press("Escape")

    view.row("ListOverdue").click()
    window.command("Touba: Show Graph")
    taken = window.view("graph").locator(".node.taken")
    expect(taken.filter(has_text="ListOverdue")).to_be_visible()
    expect(taken.filter(has_text="HandleRefund")).to_have_count(0)
    window.command("Touba: Clear the Path of the Last Run")
    expect(taken).to_have_count(0)
