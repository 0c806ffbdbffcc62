import json

from playwright.sync_api import expect

from tests.editors.vscode.running import answer_dialog, open_form
from tests.support import write_files

PROJECT = """
    # file: src/app.tb
    module app
    import define Greeting from words

    # Says hello.
    function Greet
        takes name as Text
        gives Text
        do
            give "é😀" ++ Greting

    tool Charge
        takes cents as Int
        gives Text
        requires network

    tool Refund
        takes cents as Int
        gives Text
        requires network, secret_read
        secrets BANK_KEY
    # file: src/words.tb
    module words
    define Greeting as Text = "Hello"
    # file: touba.manifest.json
    {"manifest_version": "touba-manifest-v1", "bindings": {"tool:app/Charge": {
      "handler": {"kind": "process", "command": "true", "args": []}, "grants": [],
      "effect_contract": {"kind": "none"}, "timeout_ms": 1, "max_payload_bytes": 1}}}
    # file: other.json
    {"name":"not ours"}
"""
QUOTE = """
tool Rate
    gives Int
    requires filesystem_write

strategy Quote
    gives Int
    uses Rate
    do
        Rate
            into rate
        give rate
"""


def hover_text(window):
    window.keyboard.press("Control+k")
    window.keyboard.press("Control+i")
    return window.page.locator(".monaco-hover:visible")


def test_a_mistake_is_shown_and_fixed_and_names_are_explained_completed_and_renamed(vscode, tmp_path):
    source = write_files(tmp_path / "my shöp", PROJECT)
    window = vscode(source.parents[1])
    window.open_source("src/app.tb")
    errors = window.editor.locator(".squiggly-error")
    expect(errors).to_have_count(1)

    window.go_to(9, 25)
    expect(hover_text(window)).to_contain_text("Greting")
    window.keyboard.press("Escape")
    window.keyboard.press("Control+.")
    expect(window.page.locator(".action-widget .monaco-list-row.focused")).to_contain_text("Greeting")
    window.keyboard.press("Enter")
    expect(window.line("++ Greeting")).to_be_visible()
    expect(errors).to_have_count(0)

    window.go_to(9, 25)
    expect(hover_text(window)).to_contain_text('define Greeting as Text = "Hello"')
    window.keyboard.press("Escape")

    window.keyboard.press("End")
    window.keyboard.type(" ++ na")
    window.keyboard.press("Control+Space")
    expect(window.page.locator(".suggest-widget .monaco-list-row.focused")).to_contain_text("name")
    window.keyboard.press("Tab")
    expect(window.line("++ Greeting ++ name")).to_be_visible()

    window.rename(9, 25, "Salute")
    expect(window.line("import define Salute from words")).to_be_visible()
    window.rename(11, 8, "Bill")
    expect(window.line("tool Bill")).to_be_visible()
    window.save_all_until(lambda: "tool:app/Bill" in (window.folder / "touba.manifest.json").read_text())
    window.save_all_until(lambda: "define Salute as" in (window.folder / "src/words.tb").read_text())


def test_a_manifest_alone_starts_the_server_and_binds_a_tool_and_other_json_is_left_alone(vscode, tmp_path):
    folder = write_files(tmp_path, PROJECT.replace("Greting", "Greeting")).parents[1]
    with (folder / "src/app.tb").open("a") as source:
        source.write(QUOTE)
    window = vscode(folder)
    window.open("touba.manifest.json")
    window.command("View: Focus Problems")
    expect(window.page.locator(".markers-panel")).to_contain_text("ManifestGrantMissing")

    window.open_source("src/app.tb")
    window.go_to(16, 7)
    window.keyboard.press("Control+.")
    expect(window.page.locator(".action-widget .monaco-list-row.focused")).to_contain_text("Bind")
    window.keyboard.press("Enter")
    for question, button in [
        ("Secrets: BANK_KEY", "Yes, it writes"),
        ("idempotency key", "No, or not sure"),
        ("Which language", "Python"),
        ("refund.handler.py", "Write the files"),
    ]:
        window.notification(question).get_by_role("button", name=button).click()
    expect(window.line("def handle(")).to_be_visible()
    window.save_all_until(lambda: '"retry_mode": "none"' in (folder / "touba.manifest.json").read_text())
    assert "BANK_KEY" in (folder / "touba.secrets.dev.json").read_text()

    # A run that fails for want of a binding has a button that binds.
    view = open_form(window, "src/app.tb", "strategy Quote")
    view.button("Run").click()
    answer_dialog(window, "Run Anyway")
    expect(view.failure).to_contain_text("ToolBindingMissing")
    expect(view.button("Retry")).to_have_count(0)
    view.failure.get_by_role("button", name="Bind Rate…").click()
    window.notification("Rate requires").get_by_role("button", name="No", exact=True).click()
    consent = window.notification("rate.handler.py")
    expect(consent).to_contain_text("sent again after a crash")
    consent.get_by_role("button", name="Write the files").click()
    window.until((folder / "handlers/app/rate.handler.py").exists)
    window.save_all_until(lambda: "tool:app/Rate" in (folder / "touba.manifest.json").read_text())

    # With two formatters, VS Code would ask which to use.
    window.open("other.json")
    window.command("Format Document")
    expect(window.line('"name": "not ours"')).to_be_visible()
    window.keyboard.press("Control+s")
    window.until(lambda: "\n" in (folder / "other.json").read_text().strip())
    assert json.loads((folder / "other.json").read_text()) == {"name": "not ours"}
    expect(window.page.locator(".markers-panel")).not_to_contain_text("other.json")
