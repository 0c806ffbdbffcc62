"""Trace files in the timeline, which needs no trust."""

import json
import subprocess

from playwright.sync_api import expect

from tests.cli.command import SCRIPTS
from tests.editors.vscode.running import COMPLAINTS, View, copy_of_complaints, line_of, marked_lines

LOOPS = """module loops

skill Count
    gives Int
    do
        bind ns as List of Int = [NUMBERS]
        for a in ns
            for b in ns
                if a + b < 0
                    give 0
        give 1
""".replace("NUMBERS", ", ".join(map(str, range(100))))


def record(project, name, source, *flags):
    command = [SCRIPTS / "touba", "run", source, "--trace-out", name, "--no-prompt", *flags]
    subprocess.run(command, cwd=project, capture_output=True, check=False)
    return (project / name).read_text()


def record_refusal(project, name):
    inputs = json.dumps({"order_id": "1002", "complaint": "It is broken."})
    files = ["--manifest", "touba.manifest.json", "--secrets", "touba.secrets.dev.json"]
    answers = ["--agent-decision-provider", "provider.py", "--human-decisions", "approved.json"]
    return record(project, name, COMPLAINTS, "--inputs-json", inputs, *files, *answers)


def open_trace(window, name):
    window.page.locator(".explorer-folders-view").get_by_text(name, exact=True).dblclick()
    expect(window.page.locator(".editor-group-container.active .tab.active")).to_contain_text(name)
    window.command("Touba: Open Trace in Timeline")
    return View(window, "trace")


def test_any_trace_opens_in_the_timeline_even_without_trust(vscode, tmp_path):
    project = copy_of_complaints(tmp_path)
    source, text = project / COMPLAINTS, record_refusal(project, "refused.json")
    (project / "src/loops.tb").write_text(LOOPS)
    assert record(project, "long.json", "src/loops.tb", "--entry", "Count").count('"kind"') > 20_000
    window = vscode(
        project, asks_for_trust=True, settings={"security.workspace.trust.startupPrompt": "never"}
    )
    window.open_source(COMPLAINTS)
    expect(window.lens("Rehearse")).to_have_count(0)

    view = open_trace(window, "refused.json")
    expect(view.mode).to_have_text("Real run")
    expect(view.failure).to_contain_text("The constraint max on cents of PayRefund")
    view.row("if refund.cents == 0").click()
    window.until(lambda: line_of(source, "        PayRefund\n") in marked_lines(window, "failed"))
    view.button("Events of the chosen row").click()
    expect(view.part("Events of the row")).to_contain_text("branch_evaluated")
    view.button("Events of the chosen row").click()
    view.row("Refused").click()
    window.keyboard.press("Space")
    expect(view.part("Events of the row")).to_contain_text("failure_detected")
    expect(view.row("Refused")).to_be_in_viewport()
    expect(view.failure).to_have_count(1)
    view.row("Adviser").click()
    expect(view.row("Chose QuoteRefund")).to_be_visible()
    window.keyboard.press("ArrowLeft")
    expect(view.row("Chose QuoteRefund")).to_have_count(0)

    # The view follows the file, whoever wrote it and however far they came.
    hostile = text.replace("shop.complaints/Adviser", "shop.complaints/<img src=x>")
    (project / "refused.json").write_text(hostile[: hostile.index("human_approval_requested")])
    expect(view.frame.get_by_role("note")).to_contain_text("cut short")
    expect(view.row("<img src=x>")).to_be_visible()
    (project / "refused.json").write_text('{"name": "something else"}')
    expect(view.frame.locator(".notice")).to_contain_text("neither a Touba trace nor a run result")
    view.button("Open as Text").click()
    expect(window.line("something else")).to_be_visible()

    window.command("View: Close All Editor Groups")
    view = open_trace(window, "long.json")
    view.row("Started").click()
    window.keyboard.press("End")
    expect(view.frame.get_by_role("treeitem", selected=True)).to_contain_text("Finished")
    expect(view.row("give 1")).to_be_visible()
    assert view.rows.count() < 100
    view.field("Filter the timeline").fill("give 1")
    expect(view.rows).to_have_count(2)
    view.row("give 1").click()
    view.field("Filter the timeline").press("Escape")
    expect(view.row("Finished")).to_be_attached()
    expect(view.row("give 1")).to_be_in_viewport()
