"""The execution graph and the map of a program."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.cli.command import SCRIPTS
from tests.editors.tools import REPOSITORY
from tests.editors.vscode.large_program import write_large_project
from tests.editors.vscode.window import THEMES
from tests.support import write_files

MARKUP = "<img src=x onerror='document.body.remove()'><b>&amp;</b>"
MARKED_UP = f"""
    # file: app.tb
    module app

    skill Greet
        description "{MARKUP}"
        gives Text
        do
            show
                with message as "{MARKUP}"
            give "{MARKUP}"
"""
# Each address is that of the test's own code-server.
_TRY_TO_LOAD = """(address) => {
    window.refused = [];
    addEventListener("securitypolicyviolation", (event) => refused.push(event.effectiveDirective));
    const add = (tag, members) => document.head.append(Object.assign(document.createElement(tag), members));
    add("script", { textContent: "window.hasRun = true" });
    add("style", { textContent: "body { display: none }" });
    add("img", { src: address });
    fetch(address).catch(() => {});
}"""
# WCAG's ratio of each label to what lies behind it. A canvas turns any CSS colour into numbers.
_LEAST_CONTRAST = """() => {
    const pen = document.createElement("canvas").getContext("2d");
    const light = (colour) => {
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((byte) => (byte / 255) ** 2.2);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    return Math.min(...[...document.querySelectorAll(".node .label, .edge-label")].map((label) => {
        const behind = light(getComputedStyle(label.closest(".node, .edge-label")).backgroundColor);
        const ink = light(getComputedStyle(label).color);
        return Math.max(ink / behind, behind / ink);
    }));
}"""
_IS_WHOLE = """(frame) => {
    const room = frame.getBoundingClientRect();
    return [...frame.querySelectorAll(".node")].every((node) => {
        const { left, right, top, bottom } = node.getBoundingClientRect();
        return left >= room.left && right <= room.right && top >= room.top && bottom <= room.bottom;
    });
}"""


class Graph:
    def __init__(self, window):
        self.window, self.frame = window, window.view("graph")
        self.nodes = self.frame.get_by_role("option")
        self.title = self.frame.locator("h1")
        self.details = self.frame.get_by_role("region", name="Details")

    def node(self, label):
        return self.nodes.filter(has=self.frame.get_by_text(label, exact=True)).first

    def labels(self, of=".node"):
        return self.frame.locator(f"{of} .label")

    def button(self, name):
        return self.frame.get_by_role("button", name=name)

    @property
    def camera(self):
        """Its scale, and then where its corner is."""
        return self.frame.locator(".sheet").evaluate(
            "(sheet) => { const { a, e, f } = new DOMMatrix(sheet.style.transform); return [a, e, f]; }"
        )

    def is_whole(self):
        return self.frame.locator(".frame").evaluate(_IS_WHOLE)

    def press(self, key, *, reaches):
        self.window.keyboard.press(key)
        expect(self.labels(".node:focus")).to_have_text(reaches)


def line_of(source, text):
    return [line.strip() for line in source.read_text().split("\n")].index(text) + 1


def active_tab(window):
    return window.page.locator(".editor-group-container.active .tab.active")


def expect_source_at(window, name, text):
    """While the graph has the focus, the status bar does not tell where the cursor is."""
    group = window.page.locator(".editor-group-container").first
    expect(group.locator(".tab.active")).to_contain_text(name)
    line = line_of(next(window.folder.rglob(name)), text)
    expect(group.locator(".active-line-number")).to_have_text(str(line))


def expect_legible_in_each_theme(graph, shots):
    window = graph.window
    (window.folder / ".vscode").mkdir(exist_ok=True)
    window.page.mouse.move(0, 0)
    papers = set()
    for theme, name in THEMES.items():
        (window.folder / ".vscode/settings.json").write_text(json.dumps({"workbench.colorTheme": name}))
        body = graph.frame.locator("body")
        kind = theme.replace("contrast", "high-contrast")
        expect(body).to_have_attribute("data-vscode-theme-kind", f"vscode-{kind}")
        papers.add(body.evaluate("(body) => getComputedStyle(body).backgroundColor"))
        assert graph.frame.evaluate(_LEAST_CONTRAST) >= 4.5, theme
        window.screenshot(f"{shots}-{theme}.png")
    # Both light themes are white.
    assert len(papers) == 3


def test_the_graph_follows_the_cursor_and_edits_and_leads_to_the_source(vscode, tmp_path):
    folder = shutil.copytree(REPOSITORY / "examples/complaints", tmp_path / "my shöp")
    source = folder / "src/shop/complaints.tb"
    window = vscode(folder)
    window.open_source("src/shop/complaints.tb")
    window.keyboard.press("Control+b")
    window.go_to(line_of(source, "into refund"))
    window.keyboard.press("Control+k")
    window.keyboard.press("g")
    graph = Graph(window)

    expect(graph.title).to_have_text("Settle")
    expect(graph.labels(".at-cursor")).to_have_text("Adviser")
    expect(graph.labels(".gated")).to_have_text("human.approve")
    assert {"true", "false", "rejected"} <= set(graph.frame.locator(".edge-label").all_inner_texts())
    window.until(graph.is_whole)
    expect_legible_in_each_theme(graph, tmp_path / "graph")

    graph.node("PayRefund").click()
    expect_source_at(window, "complaints.tb", "PayRefund")
    expect(graph.details).to_contain_text("with cents as refund.cents")
    window.screenshot(tmp_path / "selected.png")
    graph.node("Adviser").dblclick()
    expect(graph.labels()).to_have_text(["Settle", "Adviser", "QuoteRefund"])
    graph.button("Back to Settle").click()
    expect(graph.title).to_have_text("Settle")
    graph.button("Map").click()
    expect(graph.labels()).to_have_text(["Settle", "Adviser", "QuoteRefund", "PayRefund"])
    expect_legible_in_each_theme(graph, tmp_path / "map")
    graph.button("Graph").click()

    window.page.locator(".tab", has_text="complaints.tb").click()
    window.go_to(line_of(source, "tool PayRefund"))
    expect(graph.title).to_have_text("PayRefund")
    window.go_to(line_of(source, "if refund.cents == 0"), 200)
    expect(graph.labels(".at-cursor")).to_have_text("if refund.cents == 0")
    window.keyboard.type(" +")
    expect(graph.frame.locator(".notice-warning")).to_contain_text("Stale: the program has an error")
    expect(graph.node("if refund.cents == 0")).to_be_visible()
    window.screenshot(tmp_path / "stale.png")
    window.keyboard.type(" 1")
    expect(graph.node("if refund.cents == 0 + 1")).to_be_visible()
    expect(graph.frame.locator(".notice")).to_have_count(0)
    window.keyboard.press("Control+s")
    expect(window.page.locator(".tab.dirty")).to_have_count(0)

    graph.button("Pin").click()
    expect(graph.button("Pin")).to_have_attribute("aria-pressed", "true")
    window.page.locator(".tab", has_text="complaints.tb").click()
    window.go_to(line_of(source, "tool PayRefund"))
    expect(graph.labels(".at-cursor")).to_have_count(0)
    expect(graph.title).to_have_text("Settle")
    window.rename(line_of(source, "strategy Settle"), 11, "Resolve")
    expect(graph.labels().first).to_have_text("Resolve")
    window.command("File: Save All Files")
    expect(window.page.locator(".tab.dirty")).to_have_count(0)
    graph.button("Zoom out").click()
    camera = graph.camera
    window.reload()
    graph = Graph(window)
    expect(graph.title).to_have_text("Resolve")
    window.until(lambda: graph.camera == camera)


def test_a_large_program_is_explored_by_mouse_and_by_keyboard(vscode, tmp_path):
    entry = write_large_project(tmp_path / "market")
    window = vscode(tmp_path / "market")
    window.open_source("src/market/office.tb")
    window.keyboard.press("Control+b")
    window.command("Touba: Show Program Map")
    graph, mouse = Graph(window), window.page.mouse

    expect(graph.title).to_have_text("market.office")
    counts = {"trigger": 9, "strategy": 9, "agent": 8, "skill": 9, "tool": 22, "memory": 10}
    assert {kind: graph.frame.locator(f".node.kind-{kind}").count() for kind in counts} == counts
    window.until(graph.is_whole)
    expect_legible_in_each_theme(graph, tmp_path / "map")

    graph.button("Zoom in").click()
    window.until(lambda: not graph.is_whole())
    graph.button("Fit").click()
    window.until(graph.is_whole)
    graph.node("SendLetter").click()
    expect_source_at(window, "platform.tb", "tool SendLetter")
    expect(graph.node("FindRefund")).to_have_class(re.compile("faded"))
    window.screenshot(tmp_path / "selected.png")
    graph.node("MoveMoney").click()
    graph.button("Show only its routes").click()
    expect(graph.node("SendLetter")).to_have_count(0)
    expect(graph.node("RefundReported")).to_be_visible()
    window.screenshot(tmp_path / "routes.png")
    graph.button("Show all").click()

    graph.node("SendLetter").hover()
    fitted = graph.camera[0]
    mouse.wheel(0, -300)
    window.until(lambda: graph.camera[0] > fitted)
    assert not graph.is_whole()
    (scale, left, top), room = graph.camera, graph.frame.locator(".frame").bounding_box()
    mouse.move(room["x"] + 100, room["y"] + 100)
    mouse.down()
    mouse.move(room["x"] + 160, room["y"] + 140, steps=3)
    mouse.up()
    window.until(lambda: graph.camera == pytest.approx([scale, left + 60, top + 40], abs=1))

    # From here on, no pointer touches the view.
    window.page.locator(".tab", has_text="office.tb").click()
    window.go_to(line_of(entry, "strategy HandleRefund"))
    for _ in ("to show it", "to go into it"):
        window.keyboard.press("Control+k")
        window.keyboard.press("g")
        expect(graph.title).to_have_text("HandleRefund")
    expect(graph.labels(".node:focus")).to_have_text("HandleRefund")
    expect_legible_in_each_theme(graph, tmp_path / "graph")
    graph.press("ArrowDown", reaches="RefundAdviser")
    graph.press("ArrowDown", reaches="IsDoubtful")
    window.keyboard.press("Shift+Enter")
    expect(graph.title).to_have_text("IsDoubtful")
    graph.press("Backspace", reaches="HandleRefund")

    scale, left, top = graph.camera
    window.keyboard.press("Shift+ArrowDown")
    window.until(lambda: graph.camera[2] < top)
    window.keyboard.press("+")
    window.until(lambda: graph.camera[0] > scale)
    window.keyboard.press("0")
    window.until(graph.is_whole)

    window.keyboard.press("/")
    window.keyboard.type("notify")
    expect(graph.frame.get_by_role("search")).to_have_text("1 of 1")
    graph.press("Escape", reaches="NotifyCustomer")
    window.keyboard.press("Enter")
    expect(active_tab(window)).to_contain_text("office.tb")
    window.expect_cursor(line_of(entry, "NotifyCustomer"))


def test_the_view_outlasts_its_server_and_a_rename_and_says_when_its_source_is_gone(vscode, tmp_path):
    folder = shutil.copytree(REPOSITORY / "examples/invoices", tmp_path / "shop/billing").parent
    server = tmp_path / "touba-lsp"
    (folder / ".vscode").mkdir()
    (folder / ".vscode/settings.json").write_text(json.dumps({"touba.serverPath": str(server)}))
    window = vscode(folder)
    window.open("billing/invoices.tb")
    window.go_to(line_of(folder / "billing/invoices.tb", "strategy BillAccounts"))
    window.command("Touba: Show Graph")
    graph = Graph(window)
    expect(graph.frame.locator(".empty")).to_contain_text("which is not an executable file")
    server.symlink_to(SCRIPTS / "touba-lsp")
    graph.button("Try again").click()
    expect(graph.node("end")).to_be_visible()
    window.screenshot(tmp_path / "end.png")

    window.page.locator(".tab", has_text="invoices.tb").click(button="middle")
    explorer = window.page.locator(".explorer-folders-view")
    explorer.get_by_text("billing").click()
    window.keyboard.press("F2")
    explorer.locator("input").fill("moved")
    window.keyboard.press("Enter")
    expect(explorer.get_by_text("moved")).to_be_visible()
    source = folder / "moved/invoices.tb"
    window.until(source.exists)
    source.write_text(source.read_text().replace("for invoice in due", "for invoice in drafts"))
    expect(graph.node("for invoice in drafts")).to_be_visible()

    source.parent.rename(tmp_path / "bin")
    expect(graph.frame.locator(".empty")).to_contain_text("The source is gone.")


def test_the_view_shows_markup_as_text_and_loads_only_its_own_files(vscode, tmp_path):
    window = vscode(write_files(tmp_path / "shop", MARKED_UP).parent)
    requests = []
    window.page.on("request", lambda request: requests.append(request))
    window.open_source("app.tb")
    window.command("Touba: Show Graph")
    graph = Graph(window)
    expect(graph.frame.get_by_role("status")).to_contain_text("No declaration at the cursor")
    window.screenshot(tmp_path / "empty.png")

    window.go_to(3)
    expect(graph.labels()).to_have_text(["Greet", "show", f'give "{MARKUP}"'])
    expect(graph.node("show")).to_contain_text(MARKUP)
    graph.node("Greet").click()
    expect(graph.details).to_contain_text(MARKUP)
    expect(graph.frame.locator("img, b")).to_have_count(0)

    assert graph.frame.evaluate("document.fonts.load('16px codicon').then((fonts) => fonts.length)") == 1
    loaded = {
        request.url
        for request in requests
        if request.frame == graph.frame and not request.is_navigation_request()
    }
    assert loaded
    assert [
        url for url in loaded if not re.search(r"\.vscode-resource\..*/touba-lsp[^/]*/webviews/", url)
    ] == []

    graph.frame.evaluate(_TRY_TO_LOAD, window.page.url)
    refused = {"script-src-elem", "style-src-elem", "img-src", "connect-src"}
    window.until(lambda: set(graph.frame.evaluate("refused")) == refused)
    assert graph.frame.evaluate("window.hasRun") is None
