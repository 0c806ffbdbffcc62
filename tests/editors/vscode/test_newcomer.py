"""From the walkthrough to a paid refund."""

from playwright.sync_api import expect

from tests.editors.vscode.running import View, payments
from tests.editors.vscode.window import Window


def test_the_walkthrough_leads_through_the_sample_to_its_air_its_map_and_a_run(vscode, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/notes.txt").write_text("Mine.")
    sample = tmp_path / "my sämple"
    first = vscode(tmp_path / "elsewhere")

    def step(window, title, button):
        chosen = window.page.locator(".getting-started-step", has_text=title)
        window.command("Touba: Get Started")
        expect(window.page.locator(".getting-started-step")).to_have_count(4)
        chosen.click()
        picture = window.page.locator(".getting-started-media img")
        window.until(lambda: picture.evaluate("(image) => image.naturalWidth"))
        chosen.get_by_role("button", name=button, exact=True).click()

    def expect_ticked(window, *titles):
        window.command("Touba: Get Started")
        steps = window.page.locator(".getting-started-step")
        expect(steps).to_have_count(4)
        ticked = steps.filter(has=window.page.locator(".codicon.complete"))
        expect(ticked.locator(".step-title")).to_have_text(list(titles))

    step(first, "See its AIR", "Open the AIR Preview")
    expect(first.notification("There is no Touba source here yet")).to_be_visible()
    expect_ticked(first)
    step(first, "Open a program", "Create a Sample Project")
    box = first.page.locator(".quick-input-box input")
    box.fill(str(tmp_path / "elsewhere"))
    expect(first.page.locator(".quick-input-message")).to_contain_text("not an empty folder")
    box.fill(str(sample))
    expect(first.page.locator(".quick-input-message")).to_contain_text("A new or empty folder")
    with first.page.expect_popup() as opened:
        box.press("Enter")
    window = Window(opened.value, None, sample)
    expect(window.lens("Preview AIR").first).to_be_visible()
    assert not (sample / ".touba/payments.sqlite").exists()

    step(window, "See its AIR", "Open the AIR Preview")
    expect(window.page.locator(".view-line", has_text="air_schema_version")).to_be_visible()
    expect_ticked(window, "Open a program", "See its AIR")
    step(window, "See what it can reach", "Show the Program Map")
    expect(window.view("graph").locator(".node", has_text="PayRefund")).to_be_visible()
    step(window, "Rehearse it, then run it", "Run")
    window.pick("Settle")
    view = View(window, "run")
    view.fill(order_id="1001", complaint="The teapot arrived broken.")
    view.button("Run for Real").click()
    view.button("Approve").click()
    expect(view.result).to_contain_text("We have refunded 4500 cents.")
    assert payments(sample) == [("1001", 4500)]
    expect_ticked(
        window, "Open a program", "See its AIR", "See what it can reach", "Rehearse it, then run it"
    )
