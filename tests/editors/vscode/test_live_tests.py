"""The Testing view's profile for a live model, against a mock of the model's server."""

import json

from playwright.sync_api import expect

from tests.editors.vscode.test_scenarios import row
from tests.editors.vscode.window import spaced
from tests.runtime.plugins.mock_server import counted, deciding, failing, serving

SOURCE = """module desk

agent Judge
    responsibility "Say whether to pay."
    takes claim as Text
    gives Text
    callable_by strategy Decide

strategy Decide
    takes claim as Text
    gives Text
    uses Judge
    do
        Judge
            with claim as claim
            into verdict
        give verdict
"""
MARKUP = "**pay** [now](command:x) $(bug)"


def scenario(**keys):
    head = {"scenario_version": "touba-scenario-v1", "program": "desk.tb", "entry": "strategy:desk/Decide"}
    script = {"inputs": {"claim": "None."}, "agents": {"agent:desk/Judge": [{"answer": "refuse"}]}}
    return json.dumps(head | script | keys | {"expect": {"status": "success", "result": "refuse"}}, indent=2)


def answers(*texts):
    return [counted(deciding(action="answer_directly", result=text), 100, 10) for text in texts]


def run_live(window):
    """Chooses the profile in the menu beside the view's Run button."""
    window.command("Testing: Focus on Test Explorer View")
    window.page.locator(".sidebar .monaco-dropdown-with-primary .dropdown-action-container").first.click()
    entry = window.page.get_by_role("menuitem", name="Run with a Live Model")
    # A menu ignores a click that comes right after it has opened.
    entry.hover()
    window.keyboard.press("Enter")


def test_a_live_model_is_asked_for_judged_and_stopped_and_a_failure_is_saved(vscode, tmp_path, monkeypatch):
    project = tmp_path / "desk"
    files = {
        "refuses.scenario.json": scenario(),
        "replay.scenario.json": scenario(skip_live="It is a replay."),
    }
    project.mkdir()
    for name, text in {"desk.tb": SOURCE, **files}.items():
        (project / name).write_text(text)
    monkeypatch.delenv("TOUBA_MODEL", raising=False)
    with serving(monkeypatch) as model:
        settings = {
            "testing.automaticallyOpenTestResults": "neverOpen",
            "touba.liveTests.repeat": 4,
            "touba.liveTests.jobs": 1,
        }
        window = vscode(project, settings=settings)
        page, box = window.page, window.page.locator(".quick-input-box input")
        summary, prompt = page.locator(".test-explorer .result-summary"), page.locator(".quick-input-widget")

        window.command("Testing: Focus on Test Explorer View")
        expect(row(window, "desk")).to_be_visible()
        window.command("Test: Run All Tests")
        expect(summary).to_contain_text("2/2")

        model.replies = answers("refuse", MARKUP, "refuse", "refuse")
        run_live(window)
        expect(prompt).to_contain_text("No setting names a model")
        assert model.bodies == []
        box.fill("openai:tiny")
        box.press("Enter")
        expect(summary).to_contain_text("0/1")
        window.command("Test Results: Focus on Test Results View")
        messages = page.locator(".panel .test-output-peek-tree .monaco-list-row")
        messages.filter(has_text="In 1 of 4 attempts").click()
        expect(page.locator(".panel .monaco-diff-editor")).to_contain_text(spaced(MARKUP))
        expect(row(window, "refuses")).to_contain_text("3 of 4 passed (75%), 400 tokens in, 40 out")
        expect(row(window, "replay")).to_contain_text("It is a replay.")

        page.locator(".panel").get_by_text("Save Attempt…").click()
        page.locator(".monaco-dialog-box").get_by_role("button", name="Continue").click()
        expect(box).to_have_value("refuses-failed.scenario.json")
        box.press("Enter")
        expect(page.locator(".tab.active")).to_contain_text("refuses-failed.scenario.json")
        saved = json.loads((project / "refuses-failed.scenario.json").read_text())
        assert saved["agents"] == {"agent:desk/Judge": [{"answer": MARKUP}]}
        expect(row(window, "refuses-failed")).to_be_visible()

        window.command("Touba: Configure Live Tests…")
        window.pick("Minimum Pass Rate")
        expect(prompt).to_contain_text("The share of its attempts")
        box.fill("0.75")
        box.press("Enter")
        stored = project / ".vscode/settings.json"
        window.until(lambda: "0.75" in stored.read_text())
        model.replies = answers("refuse", "pay", "refuse", "refuse")
        window.command("Touba: Run Scenarios with a Live Model")
        expect(summary).to_contain_text("1/1")

        model.replies = [failing(401)]
        window.command("Touba: Run Scenarios with a Live Model")
        expect(window.notification("does not accept the key")).to_have_count(1)
        expect(row(window, "3 of 4 passed")).to_have_count(0)

        model.replies = [None]
        window.command("Touba: Run Scenarios with a Live Model")
        window.until(lambda: not model.replies)
        window.command("Test: Cancel Test Run")
        window.until(model.client_has_left.is_set)
        assert len(model.bodies) == 10
