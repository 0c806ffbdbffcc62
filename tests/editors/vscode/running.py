"""The run view, as a person uses it."""

import shutil
import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from tests.editors.tools import REPOSITORY

COMPLAINTS = "src/shop/complaints.tb"


def copy_of_complaints(folder):
    ignored = shutil.ignore_patterns(".touba", "__pycache__")
    return shutil.copytree(REPOSITORY / "examples/complaints", folder / "complaints", ignore=ignored)


def payments(project):
    path = project / ".touba/payments.sqlite"
    if not path.exists():
        return []
    with closing(sqlite3.connect(path)) as service:
        return service.execute("SELECT order_id, cents FROM payments").fetchall()


def line_of(path, needle):
    text = path.read_text()
    return text[: text.index(needle)].count("\n") + 1


def open_form(window, source, declaration, command="Run"):
    """`declaration` is its first line, such as `strategy Settle`."""
    window.open_source(source)
    window.go_to(line_of(window.folder / source, f"\n{declaration}\n") + 1)
    window.command(f"Touba: {command}…")
    view = View(window, "run")
    expect(view.frame.get_by_role("heading", level=1)).to_contain_text(declaration.split()[1])
    expect(view.frame.locator(".start")).to_be_visible()
    return view


def answer_dialog(window, choice):
    """Returns the text of the modal dialog."""
    dialog = window.page.locator(".monaco-dialog-box")
    button = dialog.get_by_role("button", name=choice, exact=True)
    expect(button).to_be_visible()
    text = dialog.inner_text()
    button.click()
    return text


def marked_lines(window, mark):
    """The numbers of the lines in sight whose gutter has the mark, such as `taken`."""
    return window.page.evaluate(
        """(mark) => {
            const top = (element) => Math.round(element.getBoundingClientRect().top);
            const tops = [...document.querySelectorAll(".glyph-margin-widgets > *")]
                .filter((glyph) => getComputedStyle(glyph).backgroundImage.match(`${mark}-(dark|light)`))
                .map(top);
            return [...document.querySelectorAll(".margin-view-overlays .line-numbers")]
                .filter((number) => tops.includes(top(number)))
                .map((number) => Number(number.textContent));
        }""",
        mark,
    )


class View:
    def __init__(self, window, name):
        self.frame = frame = window.view(name)
        self.standing, self.mode = frame.locator(".standing"), frame.locator(".mode")
        self.rows, self.card = frame.get_by_role("treeitem"), frame.locator(".card.wait:visible")
        self.result, self.failure = self.part("Result"), self.part("Failure")

    def part(self, name):
        return self.frame.get_by_role("region", name=name, exact=True)

    def button(self, name):
        return self.frame.get_by_role("button", name=name, exact=True)

    def field(self, name):
        return self.frame.get_by_label(name, exact=True).and_(self.frame.locator("input, textarea, select"))

    def fill(self, **texts):
        for name, text in texts.items():
            self.field(name).fill(text)

    def row(self, text):
        return self.rows.filter(has_text=text).first
