"""The lenses of authority, the list that they lead to, and the routes on the map."""

from playwright.sync_api import expect

from tests.authority.repository import APP, Repository


def test_a_lens_leads_to_an_open_route_and_to_what_has_changed(vscode, tmp_path):
    repository = Repository(tmp_path / "project")
    repository.edit('            with role as "boss"\n', "")
    window = vscode(repository.root)
    window.open_source("src/app.tb")
    rows = window.page.locator(".quick-input-list .monaco-list-row:visible")

    window.click_lens("Since HEAD: 2 gains of authority", brings=rows)
    expect(window.page.locator(".quick-input-title")).to_have_text("Authority widened since HEAD")
    expect(rows.filter(has_text="Settle has a weaker approval before Pay, without role boss")).to_be_visible()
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
