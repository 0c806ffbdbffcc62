"""What the extension declares: the grammars, the language configuration and the JSON Schemas."""

import json
import re
import shutil
from textwrap import dedent

import pytest
from playwright.sync_api import expect

from tests.editors.tools import REPOSITORY
from tests.editors.vscode.window import spaced
from tests.programs import valid_programs
from touba_core.syntax.formatter.on_type import after_typing
from touba_core.syntax.source_file import parse

SOURCE = r"""module desk

enum Step
    stop

type Note
    description is Text length 1..80 default "a # b"  # a field

define Most as Int = 5

function Greet
    takes if as Note, names as List of Text
    gives Text
    do
        bind step as Step = Step.stop
        if not true and Most > 2
            give f"Hi {join(names, ", ")} {if.description}"
        give "done"
"""
PAGE = """\
# Notes

- In a list:

  ```touba
  tool Charge
      description "left open
      gives Text
  ```

while this is prose.
"""
_COLOURS = """lines => lines
    .sort((a, b) => a.offsetTop - b.offsetTop)
    .map(line => [...line.querySelectorAll(':scope > span > span')]
        .filter(span => !span.className.includes('dyn-rule'))
        .flatMap(span => [...span.textContent].map(letter => [letter, getComputedStyle(span).color]))
        .filter(([letter]) => letter.trim()))"""
# Enter would accept one.
_NO_SUGGESTIONS = {"editor.quickSuggestions": {"other": "off"}, "editor.suggestOnTriggerCharacters": False}
KEYWORD = {"dark": "rgb(197, 134, 192)", "light": "rgb(175, 0, 219)"}
STRING = {"dark": "rgb(206, 145, 120)", "light": "rgb(163, 21, 21)"}


def word(window, line, text):
    return window.line(line).locator("span > span", has_text=spaced(text)).first


def colours(window):
    return window.editor.locator(".view-line").evaluate_all(_COLOURS)


def saved(window, name):
    window.keyboard.press("Control+s")
    expect(window.page.locator(".tab.active.dirty")).to_have_count(0)
    return (window.folder / name).read_text()


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_the_grammar_colours_as_the_server_will(vscode, tmp_path, theme):
    # Only the server can tell that an agent is called, so this line shows when its colours have come.
    (tmp_path / "desk.tb").write_text(
        SOURCE
        + '\nagent Clerk\n    responsibility "Help."\n\nstrategy Run\n    uses Clerk\n    do\n        stop\n'
    )
    (tmp_path / "notes.md").write_text(PAGE)
    settings = {"editor.semanticHighlighting.enabled": False, "editor.inlayHints.enabled": "off"}
    window = vscode(tmp_path, theme=theme, settings=settings)

    window.open("notes.md")
    expect(word(window, "gives Text", "gives")).to_have_css("color", KEYWORD[theme])
    expect(word(window, "left open", "left open")).to_have_css("color", STRING[theme])
    expect(word(window, "is prose", "while")).not_to_have_css("color", KEYWORD[theme])
    window.screenshot(tmp_path / "markdown.png")

    window.open_source("desk.tb")
    expect(word(window, "uses Clerk", "uses")).to_have_css("color", KEYWORD[theme])
    expect(word(window, "takes if", "if")).not_to_have_css("color", KEYWORD[theme])
    expect(word(window, "a field", "a # b")).to_have_css("color", STRING[theme])
    window.screenshot(tmp_path / "grammar.png")
    before = colours(window)[: SOURCE.count("\n")]

    (tmp_path / ".vscode").mkdir()
    (tmp_path / ".vscode/settings.json").write_text('{"editor.semanticHighlighting.enabled": true}')
    agent = word(window, "agent Clerk", "Clerk").evaluate("span => getComputedStyle(span).color")
    expect(word(window, "uses Clerk", "Clerk")).to_have_css("color", agent)
    window.screenshot(tmp_path / "server.png")
    assert colours(window)[: len(before)] == before


def type_when_idle(window, text):
    """VS Code indents and closes quotes only if the lines above are tokenized, which it does when idle."""
    for key in text:
        window.page.evaluate("() => new Promise(done => requestIdleCallback(done))")
        window.keyboard.type(key)


def test_typing_a_program(vscode, tmp_path):
    (tmp_path / "a.tb").write_text("")
    # The server is kept out, so that it cannot make up for a wrong rule.
    settings = {"[touba]": {"editor.formatOnType": False}, "editor.experimental.asyncTokenization": False}
    window = vscode(tmp_path, settings=_NO_SUGGESTIONS | settings)
    window.open("a.tb")
    window.keyboard.type("module a\n\nskill Greet")
    expect(word(window, "skill Greet", "skill")).to_have_css("color", KEYWORD["dark"])
    type_when_idle(window, '\ntakes name as Text\ngives Text\ndo  # if\nif name == "')
    window.keyboard.press("End")
    type_when_idle(window, '\nstop\nshow\nwith message as f"Hi {text(name')
    window.keyboard.press("End")
    type_when_idle(window, "\n")
    window.keyboard.press("Backspace")
    type_when_idle(window, "give name\nlater")
    window.keyboard.press("Control+/")
    assert saved(window, "a.tb") == dedent("""\
        module a

        skill Greet
            takes name as Text
            gives Text
            do  # if
                if name == ""
                    stop
                show
                    with message as f"Hi {text(name)}"
                give name
            # later""")


def test_the_server_moves_a_line_once_its_first_word_tells_where_it_belongs(vscode, tmp_path):
    (tmp_path / "b.tb").write_text(
        "module b\n\nstrategy Run\n    do\n        if (true)\n            bind a as Int = 1"
    )
    window = vscode(tmp_path, settings=_NO_SUGGESTIONS)
    window.open_source("b.tb")
    window.keyboard.press("Control+End")
    window.keyboard.type("\nelse", delay=300)
    expect(window.line("else")).to_have_text(re.compile(r"^\s{8}else$"), use_inner_text=True)
    window.keyboard.type("\nstop", delay=300)
    assert saved(window, "b.tb").endswith("\n        else\n            stop")


def test_the_schema_describes_a_manifest_and_the_server_judges_it(vscode, tmp_path):
    folder = shutil.copytree(REPOSITORY / "examples/complaints", tmp_path / "shop")
    manifest = folder / "touba.manifest.json"
    text = manifest.read_text().replace('"timeout_ms": 5000', '"timeout_ms": "soon"', 1)
    manifest.write_text(text)
    line = text[: text.index('"soon"')].count("\n") + 1
    window = vscode(folder)
    page, keyboard = window.page, window.keyboard
    window.open(manifest.name)
    expect(window.editor.locator(".squiggly-error")).to_have_count(1)

    window.go_to(line, 10)
    hover = page.locator(".monaco-hover:visible")
    keyboard.press("Control+k")
    keyboard.press("Control+i")
    expect(hover).to_contain_text("How long one call may take")
    keyboard.press("Escape")

    rows = page.locator(".suggest-widget.visible .monaco-list-row .label-name")
    keyboard.press("Control+Shift+Enter")
    keyboard.press("Control+Space")
    keys = ["approval_policy", "configuration", "memories", "payload_constraints", "sandbox", "secrets"]
    expect(rows).to_have_text(keys)
    keyboard.press("Control+Space")
    expect(page.locator(".suggest-details")).to_contain_text("wait for a person's approval")
    window.screenshot(tmp_path / "completion.png")
    keyboard.press("Enter")
    expect(window.line('"approval_policy": {},')).to_be_visible()
    keyboard.type('"distinct_from": ', delay=30)
    keyboard.press("Control+Space")
    expect(rows).to_have_text(['"initiator"', '"initiator_and_previous"', '"previous"'])
    keyboard.press("Enter")
    expect(window.line('"distinct_from": "initiator"')).to_be_visible()

    window.go_to(line + 1, 23)
    keyboard.press("Control+k")
    keyboard.press("Control+i")
    expect(hover).to_contain_text("How long one call may take")
    expect(hover.locator(".marker")).to_have_count(1)
    window.command("View: Focus Problems (Errors, Warnings, Infos)")
    problems = page.locator(".markers-panel .marker-message-details-container")
    expect(problems).to_have_text([re.compile("`timeout_ms` must be an integer")])
    window.screenshot(tmp_path / "problems.png")


def test_enter_leaves_the_server_nothing_to_correct():
    configuration = json.loads((REPOSITORY / "vscode-extension/language-configuration.json").read_bytes())
    steps = {"indent": 4, "outdent": -4, "none": 0}
    corrected = set()
    for text in {next(iter(sample.files.values())) for sample in valid_programs()}:
        lines = [line for line in text.splitlines() if not line.lstrip().startswith("#")]
        for number, line in enumerate(lines):
            rules = (
                rule
                for rule in configuration["onEnterRules"]
                if re.search(rule["beforeText"], line)
                and re.search(rule.get("previousLineText", ""), lines[number - 1])
            )
            step = next((steps[rule["action"]["indent"]] for rule in rules), 0)
            typed = "\n".join([*lines[: number + 1], " " * (len(line) - len(line.lstrip()) + step)])
            if after_typing(parse(typed), len(typed), "\n"):
                corrected.add((lines[number - 1], line))
    assert corrected == set()
