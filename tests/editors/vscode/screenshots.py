"""Takes pictures of the sample in real VS Code, in a light and a dark theme."""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect

from tests.editors.tools import REPOSITORY
from tests.editors.vscode import code_server
from tests.editors.vscode.running import COMPLAINTS, copy_of_complaints, open_form
from tests.editors.vscode.window import THEMES, Window, browser_page
from tests.lsp import payments

SETTINGS = {
    "workbench.activityBar.location": "hidden",
    "workbench.layoutControl.enabled": False,
    "breadcrumbs.enabled": False,
    "editor.stickyScroll.enabled": False,
    "editor.cursorBlinking": "solid",
    "editor.fontSize": 13,
    "debug.internalConsoleOptions": "neverOpen",
    "touba.verify.enabled": True,
}
LAUNCH = {
    "type": "touba",
    "request": "launch",
    "name": "Settle",
    "program": COMPLAINTS,
    "inputs": {"order_id": "1001", "complaint": "The teapot arrived broken."},
}


def go_to_text(window, text):
    lines = (window.folder / COMPLAINTS).read_text().splitlines()
    number, line = next((number, line) for number, line in enumerate(lines, 1) if text in line)
    window.go_to(number, line.index(text) + 1)


def editing(window):
    go_to_text(window, "refund.cents == 0")
    window.keyboard.press("End")
    window.keyboard.insert_text(" or refund.cnts > 10000")
    window.keyboard.press("Escape")
    expect(window.editor.locator(".squiggly-error")).to_have_count(1)
    for _ in range(10):
        window.keyboard.press("ArrowLeft")
    window.keyboard.press("Control+k")
    window.keyboard.press("Control+i")
    expect(window.page.locator(".monaco-hover:visible")).to_contain_text("Quick Fix")


def air(window):
    window.command("Touba: Open AIR Preview to the Side")
    expect(window.page.locator(".view-line", has_text="air_schema_version")).to_be_visible()
    go_to_text(window, "human.approve")
    expect(window.page.locator(".view-line", has_text="human_approval").first).to_be_visible()


def program_map(window):
    window.open_source(window.folder.parent / "desk/src/support/app.tb")
    window.command("Touba: Show Program Map")
    expect(window.view("graph").locator(".node").first).to_be_visible()


def graph(window):
    go_to_text(window, "human.approve")
    window.command("Touba: Show Graph")
    expect(window.view("graph").locator(".node", has_text="PayRefund")).to_be_visible()


def run(window):
    view = open_form(window, COMPLAINTS, "strategy Settle")
    view.fill(order_id="1001", complaint="The teapot arrived broken.")
    view.button("Run for Real").click()
    expect(view.button("Approve")).to_be_enabled()


def authority(window):
    go_to_text(window, "human.approve")
    window.command("Touba: Show Authority")
    expect(window.page.locator(".quick-input-list")).to_contain_text("behind an approval")


def debug(window):
    window.command("Touba: Clear the Path of the Last Run")
    go_to_text(window, "human.approve")
    window.keyboard.press("F9")
    window.keyboard.press("F5")
    expect(window.editor.locator(".debug-top-stack-frame-line")).to_be_visible()


def counterexample(window):
    """Shows a violated rule, and its witness stopped at the call."""
    window.open_source(payments.SOURCE)
    window.open(payments.RULES)
    window.command("View: Move Editor into Group Below")
    groups, mouse = window.page.locator(".editor-group-container"), window.page.mouse
    expect(groups).to_have_count(2)
    below = groups.last.bounding_box()
    mouse.move(below["x"] + 400, below["y"])
    mouse.down()
    mouse.move(below["x"] + 400, below["y"] + below["height"] - 210, steps=4)
    mouse.up()
    window.click_lens("Debug the witness", brings=window.page.locator(".debug-top-stack-frame-line"))
    window.command("Debug: Continue")
    window.expect_cursor(payments.CALL_LINE)
    window.keyboard.press("Alt+F8")
    expect(window.page.locator(".marker-widget")).to_contain_text("is violated")


SCENES = {
    "editing": editing,
    "air": air,
    "map": program_map,
    "graph": graph,
    "authority": authority,
    "run": run,
    "debug": debug,
}


def snap(window, path):
    window.page.mouse.move(0, 0)
    # Colours, lenses and hints arrive one after another, with no event for the last.
    window.page.wait_for_timeout(1500)
    window.screenshot(path)


def take(theme, extensions, home, pictures, names):
    project = copy_of_complaints(home)
    (project / ".vscode").mkdir()
    (project / ".vscode/launch.json").write_text(json.dumps({"configurations": [LAUNCH]}))
    shutil.copytree(REPOSITORY / "examples/support_desk", home / "desk")
    settings = SETTINGS | {"workbench.colorTheme": THEMES[theme]}
    with (
        browser_page(width=1280, height=760) as page,
        code_server.serving(home, extensions, settings=settings) as address,
    ):
        window = Window(page, address, project)
        window.command("View: Close Primary Side Bar")
        for name, scene in ((name, SCENES[name]) for name in names if name in SCENES):
            window.open_source(COMPLAINTS)
            scene(window)
            snap(window, pictures / f"{name}-{theme}.png")
            window.keyboard.press("Escape")
            window.open(COMPLAINTS)
            window.command("File: Revert File")
            window.command("View: Close All Editors")
        if "counterexample" in names:
            window = Window(page, address, payments.write(home / "payments"))
            counterexample(window)
            snap(window, pictures / f"counterexample-{theme}.png")


def main(pictures, names):
    with TemporaryDirectory() as scratch:
        extensions = Path(scratch, "extensions")
        code_server.install(code_server.build_vsix(Path(scratch)), extensions)
        for theme in ("dark", "light"):
            take(theme, extensions, Path(scratch, theme), pictures, names)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or [*SCENES, "counterexample"])
