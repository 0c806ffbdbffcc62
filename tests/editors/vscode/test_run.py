"""Real runs, with real handlers, in the run view."""

import json

from playwright.sync_api import expect

from tests.editors.vscode.running import (
    COMPLAINTS,
    View,
    copy_of_complaints,
    line_of,
    marked_lines,
    open_form,
    payments,
)
from tests.lsp.bank import SECRET, SOURCE, Bank

BROKEN = "The teapot arrived broken."


def test_a_run_pauses_outlasts_a_reload_is_approved_and_the_next_is_refused(vscode, tmp_path):
    project = copy_of_complaints(tmp_path)
    source, window = project / COMPLAINTS, vscode(project)
    view = open_form(window, COMPLAINTS, "strategy Settle")
    expect(view.mode).to_have_text("Real run")
    expect(view.field("order_id")).to_be_focused()
    expect(view.frame.locator(".note.warning")).to_contain_text("can write to the outside, through PayRefund")
    view.fill(order_id="1001", complaint=BROKEN)
    expect(view.button("Run for Real")).to_be_enabled()
    for key in ("Enter", "Control+Enter"):
        view.field("complaint").press(key)
    view.button("Run for Real").click()

    expect(view.card).to_contain_text("4500")
    expect(view.part("Messages")).to_contain_text("Proposed for order 1001")
    expect(view.row("Chose QuoteRefund")).to_contain_text("model")
    expect(view.row("Chose QuoteRefund")).to_have_attribute("aria-level", "3")
    expect(view.button("Approve")).to_be_enabled()
    for key in ("Enter", "Control+Enter", "Space"):
        window.keyboard.press(key)
    for key in ("Enter", "Control+Enter"):
        view.field("Comment").press(key)
    # The second half of a double click that began on whatever stood there before.
    view.button("Approve").dispatch_event("click", {"detail": 2})
    view.row("if refund.cents == 0").click()
    window.until(lambda: marked_lines(window, "current") == [line_of(source, "human.approve")])
    assert line_of(source, "if refund.cents") in marked_lines(window, "taken")
    assert line_of(source, 'give f"We cannot') not in marked_lines(window, "taken")
    window.keyboard.press("ArrowDown")
    window.keyboard.press("Enter")
    window.expect_cursor(line_of(source, "        show"))

    window.reload()
    view = View(window, "run")
    expect(view.standing).to_have_text("Waiting for an approval")
    expect(view.row("Chose QuoteRefund")).to_be_visible()
    expect(view.card).to_contain_text("can write to the outside")
    assert payments(project) == []
    view.button("Approve").click()
    expect(view.result).to_contain_text("We have refunded 4500 cents.")
    expect(view.row("PayRefund")).to_contain_text("external write")
    expect(view.row("Approved")).to_contain_text("person")
    expect(view.rows.filter(has_text="Settle")).to_have_count(1)
    assert payments(project) == [("1001", 4500)]

    view.button("Run Again…").click()
    expect(view.field("complaint")).to_have_value(BROKEN)
    expect(view.part("Unfinished runs")).to_have_count(0)
    view.fill(order_id="1002")
    view.button("Run for Real").click()
    view.button("Approve").click()
    expect(view.failure).to_contain_text("Refused")
    expect(view.failure).to_contain_text("The constraint max on cents of PayRefund")
    window.until(lambda: line_of(source, "        PayRefund\n") in marked_lines(window, "failed"))
    line = line_of(manifest := project / "touba.manifest.json", '"max": 10000')
    view.button(f"touba.manifest.json:{line}").click()
    expect(window.line('"max": 10000')).to_be_visible()
    window.expect_cursor(line)
    assert payments(project) == [("1001", 4500)]

    # The run still waits, and goes on under the manifest as it is then.
    manifest.write_text(manifest.read_text().replace('"max": 10000', '"max": 30000'))
    expect(view.card).to_contain_text("has changed since")
    view.button("Approve").click()
    expect(view.result).to_contain_text("We have refunded 25000 cents.")
    expect(view.rows.filter(has_text="PayRefund")).to_have_count(1)
    assert payments(project) == [("1001", 4500), ("1002", 25000)]


def test_forms_questions_cancelling_and_what_is_stored(vscode, tmp_path, tmp_path_factory):
    bank = Bank(tmp_path / "bank")
    bank.source.write_text(
        f"{SOURCE}\nfunction Size\n    takes words as Text\n    gives Int\n    do\n        give 1\n"
    )
    window = vscode(bank.root, theme="light")
    view = open_form(window, "src/bank.tb", "strategy Take")
    complaints = view.frame.locator(".complaints")
    mistakes = {"+0": "must be at least 1", "1,000": "no comma", "9007199254740993": "outside the range"}
    for text, complaint in mistakes.items():
        view.fill(cents=text)
        expect(complaints).to_contain_text(complaint)
    view.button("Run").click()
    expect(view.field("cents")).to_be_focused()
    view.field("speed").select_option("fast")
    view.button("JSON").click()
    raw = view.field("Inputs as JSON")
    assert json.loads(raw.input_value()) == {"order": {"cents": 9007199254740993, "speed": "fast"}}
    raw.fill('{"order": ')
    expect(complaints).to_contain_text("is not JSON")
    expect(view.button("Form")).to_be_disabled()
    raw.fill('{"order": {"cents": 9007199254740991, "speed": "slow"}}')
    view.button("Form").click()
    view.field("cents").press("Control+Enter")
    expect(view.result).to_contain_text("9007199254740991")

    view = open_form(window, "src/bank.tb", "trigger Ordered")
    view.fill(cents="12")
    view.button("Run").click()
    expect(view.result).to_contain_text("12")

    view = open_form(window, "src/bank.tb", "strategy Greet")
    view.button("Run").click()
    expect(view.card).to_contain_text("Who [is](command:it) there?")
    view.field("Your answer").fill("<b>Ada</b>\u202e")
    view.button("Answer").click()
    expect(view.result).to_contain_text("<b>Ada</b><U+202E>")

    view = open_form(window, "src/bank.tb", "function Size")
    view.fill(words=SECRET)
    view.button("Run").click()
    expect(view.standing).to_have_text("Finished")
    assert SECRET not in view.frame.content()

    # It is cancelled while a handler works, and then while it waits.
    bank.hold.touch()
    view = open_form(window, "src/bank.tb", "strategy Pay")
    view.fill(cents="7")
    view.button("Run for Real").click()
    window.until(lambda: bank.calls)
    expect(view.row("Quote").get_by_label("Running")).to_be_visible()
    view.button("Cancel").click()
    expect(view.standing).to_have_text("Cancelling")
    bank.hold.unlink()
    expect(view.standing).to_have_text("Cancelled")
    view.button("Run Again…").click()
    view.button("Run for Real").click()
    expect(view.button("Approve")).to_be_enabled()
    view.button("Cancel").click()
    expect(view.standing).to_have_text("Cancelled")
    assert bank.calls == [("Quote", 7), ("Quote", 7)]

    # Inputs come back in a new window, unless a secret's value was in them.
    window.reload()
    expect(View(window, "run").standing).to_have_text("Cancelled")
    expect(open_form(window, "src/bank.tb", "strategy Take").field("cents")).to_have_value("9007199254740991")
    stored = [path.read_text() for path in tmp_path_factory.getbasetemp().glob("vscode*/**/runs/*/*.json")]
    assert any("function:bank/Size" in text for text in stored)
    assert all(json.loads(text)["version"] == 1 and SECRET not in text for text in stored)
