from playwright.sync_api import expect

from tests.editors.vscode.test_refactoring import choose, menu_row, sources
from tests.support import write_files

PROJECT = """
    # file: src/caps.tb
    module caps

    define Cap as Int = 50
    # file: src/report.tb
    module report

    import define Cap from caps

    function Most
        gives Int
        do
            give Cap
"""


def test_a_move_deletes_the_module_that_it_empties_and_one_undo_restores_it(vscode, tmp_path):
    folder = write_files(tmp_path / "shop", PROJECT).parents[1]
    before, window = sources(folder), vscode(folder)
    window.open_source("src/caps.tb")
    tabs = window.page.locator(".tabs-container .tab")

    for typed, row, left in (("cap", "new module", {"src/cap.tb"}), ("report", "suggested", set())):
        choose(window, menu_row(window, "Move to module…", 3))
        window.pick(typed, row)
        window.until(lambda left=left: sources(folder).keys() == {"src/report.tb", *left})
        expect(window.line(f"module {typed}")).to_be_visible()
        expect(tabs.filter(has_text="caps.tb")).to_have_count(0)

        # The closing of a tab moves the focus, which would close the palette.
        window.line(f"module {typed}").click()
        window.keyboard.press("Control+z")
        window.save_all_until(lambda: sources(folder) == before)
        expect(tabs.filter(has_text="cap.tb")).to_have_count(0)
        window.open_source("src/caps.tb")
