"""One VS Code window, driven as a person would drive it."""

import os
import re
import shutil
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import Error, expect, sync_playwright

from tests.editors.tools import missing

PATIENCE_MS = 60_000
_GLANCE_MS = 5000
# Long, since a click that times out is made again. With `no_wait_after`, one that missed would pass for made.
_CLICK_MS = 20_000
THEMES = {
    "light": "Default Light Modern",
    "dark": "Default Dark Modern",
    "contrast": "Default High Contrast",
    "contrast-light": "Default High Contrast Light",
}
# VS Code adds its parts when idle, seconds after it looks ready, and drops a call to one that is not there.
_HAS_ALL_ITS_PARTS = "() => performance.getEntriesByName('code/didCreateWorkbenchContributions/4').length"
_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def browser_page(width=1400, height=850, scale=1):
    """Playwright keeps an event loop running, so it must be gone before any asyncio test starts."""
    with sync_playwright() as playwright:
        found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
        program = next(found, playwright.chromium.executable_path)
        if not os.path.exists(program):
            missing("Chromium")
        browser = playwright.chromium.launch(executable_path=program, args=_OFFLINE)
        page = browser.new_page(viewport={"width": width, "height": height}, device_scale_factor=scale)
        page.context.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        yield page
        browser.close()


def spaced(text):
    """A pattern for text in an editor, which draws its spaces as U+00A0."""
    return re.compile(re.escape(text).replace(r"\ ", r"\s"))


class Window:
    def __init__(self, page, address, folder):
        self.page, self.keyboard, self.folder = page, page.keyboard, Path(folder)
        # With no address, VS Code itself has opened the page.
        if address:
            page.goto(f"{address}/?folder={quote(str(folder))}")
        self._wait_for_workbench()

    def _wait_for_workbench(self):
        expect(self.page.locator(".statusbar")).to_be_visible()
        expect(self.page.locator(".explorer-folders-view, .tabs-container .tab").first).to_be_visible()
        self.until(lambda: self.page.evaluate(_HAS_ALL_ITS_PARTS))

    def open_workspace(self, path):
        self.page.goto(f"{self.page.url.partition('?')[0]}?workspace={quote(str(path))}")
        # At its first opening a workspace often stays without its folders. Later ones take them from a cache.
        self.until(lambda: self.page.evaluate(_HAS_ALL_ITS_PARTS))
        self.page.reload()
        self._wait_for_workbench()

    def reload(self):
        with self.page.expect_event("load"):
            self.command("Developer: Reload Window")
        self._wait_for_workbench()

    def pick(self, typed, row=None):
        """Chooses in the list that is open at the top."""
        self.page.locator(".quick-input-box input").fill(typed)
        self._row(row or typed).click()

    def _row(self, text):
        rows = self.page.locator(".quick-input-list .monaco-list-row:visible")
        return rows.filter(has=self.page.get_by_text(text, exact=True)).first

    def _quick_open(self):
        # A key would go to a webview or a terminal that has the focus.
        self.page.locator(".command-center-center").first.click()
        # Or its tooltip would come up.
        self.page.mouse.move(0, 0)

    def command(self, title):
        # The palette lists what there is as it opens, and extensions add theirs a little after the start.
        # It also closes if a view that is still opening takes the focus.
        for _ in range(PATIENCE_MS // _GLANCE_MS):
            self._quick_open()
            with suppress(Error):
                self.page.locator(".quick-input-box input").fill(f">{title}", timeout=_GLANCE_MS)
                self._row(title).wait_for(timeout=_GLANCE_MS)
                self._row(title).click(timeout=_CLICK_MS)
                return
            self.keyboard.press("Escape")
        raise AssertionError(f"The palette does not offer {title!r}.")

    def open(self, name):
        tab = self.page.locator(".editor-group-container.active .tab.active")
        # While the workbench starts, the list may be drawn anew in the middle of a click.
        for _ in range(PATIENCE_MS // _GLANCE_MS):
            self._quick_open()
            with suppress(Error, AssertionError):
                self.page.locator(".quick-input-box input").fill(str(self.folder / name), timeout=_GLANCE_MS)
                self._row(Path(name).name).click(timeout=2 * _GLANCE_MS)
                expect(tab).to_contain_text(Path(name).name, timeout=2 * _GLANCE_MS)
                break
            self.keyboard.press("Escape")
        expect(tab).to_contain_text(Path(name).name)
        expect(self.editor.locator(".view-line").first).to_be_visible()

    def open_source(self, name):
        """Waits for the server too."""
        self.open(name)
        expect(self.lens("Preview AIR").first).to_be_visible()

    @property
    def editor(self):
        """The one that has the focus, or last had it."""
        return self.page.locator(".editor-group-container.active .editor-instance > .monaco-editor")

    def go_to(self, line, column=1):
        """Both count from 1."""
        self._quick_open()
        self.page.locator(".quick-input-box input").fill(f":{line}:{column}")
        expect(self.page.locator(".quick-input-list")).to_contain_text(f"line {line}")
        self.keyboard.press("Enter")
        self.expect_cursor(line)

    def rename(self, line, column, name):
        self.go_to(line, column)
        self.keyboard.press("F2")
        self.page.locator(".rename-box input:visible").fill(name)
        self.keyboard.press("Enter")

    def expect_cursor(self, line):
        expect(self.page.locator("[id='status.editor.selection']")).to_contain_text(f"Ln {line},")

    def line(self, text):
        return self.editor.locator(".view-line", has_text=spaced(text))

    def lens(self, title):
        return self.page.locator(".codelens-decoration a:visible", has_text=spaced(title))

    def click_lens(self, title, *, brings, above=None):
        """Waits for what it `brings`. `above` is the text of the line under it."""
        # For a moment after a scroll, VS Code shows lenses whose commands it has dropped, and says this.
        refusal = self.notification("Actual command not found")

        def is_taken():
            self.until(lambda: self._clicked_lens(title, above))
            expect(brings.or_(refusal).first).to_be_visible()
            if not refusal.count():
                return True
            refusal.hover()
            refusal.get_by_role("button", name="Clear Notification").click()
            expect(refusal).to_have_count(0)
            return False

        self.until(is_taken)

    def _clicked_lens(self, title, above):
        # Lenses are drawn anew whenever the server has more to say, and the old ones leave the page.
        with suppress(Error):
            for lens in self.lens(title).element_handles():
                if above is None or self._stands_above(lens, above):
                    lens.click(timeout=_CLICK_MS)
                    return True
        return False

    def _stands_above(self, lens, text):
        """By its place, since the page lists lenses in the order in which they came into sight."""
        line, box = self.line(text).first.bounding_box(timeout=_GLANCE_MS), lens.bounding_box()
        return line and box and 0 < line["y"] - box["y"] < 2 * line["height"]

    def notification(self, text):
        return self.page.locator(".notification-list-item", has_text=text)

    def view(self, name):
        """The page of `webviews/<name>` that is on screen."""
        return self.until(lambda: next((frame for frame in self.page.frames if _shows(frame, name)), None))

    def until(self, condition):
        """Returns its first true value."""
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while time.monotonic() < deadline:
            if value := condition():
                return value
            self.page.wait_for_timeout(100)
        raise AssertionError("What was waited for did not happen.")

    def save_all_until(self, condition):
        """Saves again and again, since an edit may still be on its way, or its file may have no tab yet."""
        self.until(lambda: self.command("File: Save All Files") or condition())

    def screenshot(self, path):
        self.page.screenshot(path=path)


def _shows(frame, name):
    outer = frame.parent_frame
    try:
        is_live = outer and frame.frame_element().get_attribute("id") == "active-frame"
        return (
            is_live
            and outer.frame_element().is_visible()
            and frame.locator(f"script[src$='/{name}.js']").count()
        )
    except Error:
        # A frame may go while it is looked at.
        return False
