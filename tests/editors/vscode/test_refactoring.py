import json

from playwright.sync_api import expect

from tests.editors.refactoring_case import EARLY_GIVE_LINES, PROJECT, PURE_LINES
from tests.support import write_files

ONE_STEP = {
    "scenario_version": "touba-scenario-v1",
    "program": "src/app.tb",
    "entry": "function:app/Spare",
    "limits": {"max_steps": 1},
    "expect": {"status": "success"},
}


def menu_row(window, title, first, last=None):
    """Opens the Refactor menu in the ninth column of a line, or for a selection from there."""
    page = window.page
    window.go_to(first, 9)
    if last:
        for _ in range(last - first):
            window.keyboard.press("Shift+ArrowDown")
        window.keyboard.press("Shift+End")
    # 250 ms after the cursor moves, VS Code asks for its light bulb, which cancels a request that is under
    # way. This timer of the page fires after that one, however slow the machine is.
    page.evaluate("new Promise((done) => setTimeout(done, 300))")
    menu, nothing = page.locator(".action-widget .actionList"), page.locator(".monaco-editor-overlaymessage")

    def is_open():
        # New diagnostics cancel it too.
        window.keyboard.press("Control+Shift+R")
        expect(menu.or_(nothing).first).to_be_visible()
        return menu.is_visible()

    window.until(is_open)
    return menu.locator(".monaco-list-row.action", has_text=title)


def choose(window, row):
    # The menu ignores the mouse until it has moved, so the keys are surer.
    expect(row).to_be_visible()
    window.until(
        lambda: "focused" in row.get_attribute("class").split() or window.keyboard.press("ArrowDown")
    )
    window.keyboard.press("Enter")


def sources(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*.tb")}


def test_a_disabled_reason_an_extract_a_move_to_a_new_module_and_one_undo(vscode, tmp_path):
    folder = write_files(tmp_path / "my shöp", PROJECT).parents[1]
    (folder / "spare.scenario.json").write_text(json.dumps(ONE_STEP))
    window = vscode(folder)
    page = window.page
    window.open_source("src/app.tb")

    refused = menu_row(window, "function", *EARLY_GIVE_LINES)
    expect(refused).to_contain_class("option-disabled")
    expect(refused).to_contain_text("The `give` on line 10")
    window.keyboard.press("Escape")

    # Only playing the scenario, once the action is chosen, shows that it has no step to spare.
    choose(window, menu_row(window, "function", 18, 18))
    expect(window.notification("Cannot refactor")).to_contain_text("spare.scenario.json")

    choose(window, menu_row(window, "function", *PURE_LINES))
    page.locator(".rename-box input:visible").fill("WithFee")
    window.keyboard.press("Enter")
    expect(window.line("function WithFee")).to_be_visible()
    window.save_all_until(lambda: "function WithFee" in sources(folder)["src/app.tb"])
    before = sources(folder)

    line = before["src/app.tb"].split("\n").index("define Cap as Int = 50") + 1
    choose(window, menu_row(window, "Move to module…", line))
    expect(page.locator(".quick-input-list")).to_contain_text("report")
    window.pick("Shop", "New module…")
    expect(page.locator(".quick-input-message")).to_contain_text("The name of the new module")
    expect(page.locator(".quick-input-box input")).to_have_value("Shop")
    window.keyboard.press("Enter")
    expect(page.locator(".quick-input-message")).to_contain_text("starts with a lowercase letter")
    page.locator(".quick-input-box input").fill("shop.caps")
    expect(page.locator(".quick-input-message")).to_contain_text("The name of the new module")
    window.keyboard.press("Enter")
    # VS Code saves the files of a refactoring that changes several.
    window.until(lambda: sum("shop.caps" in text for text in sources(folder).values()) == 3)
    assert sources(folder)["src/shop/caps.tb"] == "module shop.caps\n\ndefine Cap as Int = 50\n"

    window.go_to(1)
    window.keyboard.press("Control+z")
    expect(window.line("define Cap as Int = 50")).to_be_visible()
    window.save_all_until(lambda: sources(folder) == before)
