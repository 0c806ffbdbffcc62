"""A violated rule in VS Code, from its diagnostic through its witness to the corrected program."""

import re

from playwright.sync_api import expect

from tests.editors.vscode.test_debug import expect_stop
from tests.lsp import payments


def test_a_violated_rule_is_shown_and_its_witness_is_stepped_through(vscode, tmp_path):
    root = payments.write(tmp_path / "payments")
    window = vscode(root, settings={"touba.verify.enabled": True})
    page, call = window.page, payments.CALL_LINE
    window.open(payments.RULES)
    expect(window.lens("Proved")).to_be_visible()
    window.click_lens("Violated at payments.tb", brings=page.locator(".tab.active", has_text="payments.tb"))
    window.expect_cursor(call)
    expect(window.editor.locator(".squiggly-error")).to_have_count(1)

    window.command("Quick Fix...")
    expect(page.locator(".action-widget").first).to_contain_text(f'Debug the witness of "{payments.BROKEN}"')
    window.keyboard.press("Enter")
    expect_stop(window, call - 5, ["PayInvoice"])
    expect(page.locator(".debug-variables")).to_contain_text(re.compile(r"cents\s*=\s*500000"))
    window.command("Debug: Step Over")
    expect_stop(window, call, ["PayInvoice"])
    window.command("Debug: Step Over")
    expect_stop(window, call + 4, ["PayInvoice"])
    window.command("Debug: Continue")
    expect(page.locator(".debug-toolbar")).to_be_hidden()
    assert {path.name for path in root.rglob("*")} == {"src", "payments.tb", payments.RULES}

    window.go_to(call - 5, len("        if cents >") + 1)
    window.keyboard.type("=")
    expect(window.editor.locator(".squiggly-error")).to_have_count(0)
    window.open(payments.RULES)
    expect(window.lens("Proved")).to_have_count(2)
