"""The lenses of authority, the list that they lead to, and the routes on the map."""

from playwright.sync_api import expect

from tests.authority.repository import APP, Repository
from tests.editors.vscode.test_graph import Graph
from tests.lsp.test_callers import caller


def test_a_lens_leads_to_an_open_route_and_to_what_has_changed(vscode, tmp_path):
    repository = Repository(tmp_path / "project")
    repository.edit('            with role as "boss"\n', "")
    window = vscode(repository.root)
    window.open_source("src/app.tb")
    rows = window.page.locator(".quick-input-list .monaco-list-row:visible")

    window.click_lens("Since HEAD: 1 gain of authority", brings=rows)
    expect(window.page.locator(".quick-input-title")).to_have_text("Authority widened since HEAD")
    expect(rows.filter(has_text="Pay now needs no boss")).to_be_visible()
    window.keyboard.press("Escape")
    expect(rows).to_have_count(0)

    window.click_lens("Reached from 1 declaration with no approval", brings=rows)
    expect(rows.first).to_contain_text("strategy Run, with no approval")
    rows.filter(has_text="if n > 0").click()
    window.expect_cursor(APP[: APP.index("if n > 0")].count("\n"))

    window.command("Touba: Show Program Map")
    drawn = window.view("graph")
    expect(drawn.locator(".edges .edge.guarded")).to_have_count(2)
    expect(drawn.locator(".edges .edge.open")).to_have_count(1)

    graph, kiosk = Graph(window), repository.app.with_name("kiosk.tb")
    kiosk.write_text(caller("kiosk", "Quick", source="bank"))
    expect(graph.frame.locator(".notice-unlock")).to_have_text(
        "Pay is also reached with no approval from Quick."
    )
    window.screenshot(tmp_path / "map.png")
    graph.node("Pay").dblclick()
    expect(graph.labels()).to_have_text(["Quick", "Run", "Settle", "Pay"])
    expect(drawn.locator(".edges .edge.open")).to_have_count(1)
    window.screenshot(tmp_path / "callers.png")
    graph.node("Quick").dblclick()
    expect(graph.labels()).to_have_text(["Quick", "Pay", "give n"])
    graph.button("Back to Pay").click()
    expect(graph.title).to_have_text("Pay")

    kiosk.write_text(kiosk.read_text() + "type\n")
    expect(graph.frame.locator(".notice-warning")).to_contain_text("1 importing file with errors (kiosk.tb)")
    repository.edit("gives Int", "gives Nothing", "bank.tb")
    window.click_lens("Authority is stale: the program has errors", brings=rows)
    expect(rows.first).to_contain_text("last compiled")
    window.screenshot(tmp_path / "stale.png")
