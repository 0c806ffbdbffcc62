"""Real Helix in a terminal, set up as docs/guides/helix.md says."""

import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.editors import documented, refactoring_case, terminal
from tests.editors.tools import REPOSITORY, missing, tool
from tests.editors.typing_cases import BELOW, KEYS, OPENED, ROWS, TYPED, UNOPENED
from tests.support import write_files

PROJECT = """
    # file: src/app.tb
    module app
    import define Greeting from words

    function Greet
        takes if as Int # why
        gives Text
        do
            give "é😀" ++ Greting
    # file: src/words.tb
    module words
    define Greeting as Text = "Hello"
    # file: touba.manifest.json
    {"manifest_version": "touba-manifest-v1", "bindngs": {}}
"""
SCOPES = [
    "keyword", "keyword.function", "keyword.control.return", "function", "variable.parameter",
    "type.builtin", "comment", "string", "operator", "constant", "namespace",
]  # fmt: skip
# A palette number for each scope, so that the screen tells which one won.
THEME = "".join(f'"{scope}" = "{100 + index}"\n' for index, scope in enumerate(SCOPES))
THEME += '"ui.selection" = { bg = "17" }\n'


@pytest.fixture(scope="module")
def configured(tmp_path_factory):
    tool("hx")
    home = tmp_path_factory.mktemp("helix")
    documented.build_parser(home, "helix.md")
    documented.configure(home, "helix.md", "toml", ".config/helix/languages.toml")
    (home / ".config/helix/themes").mkdir()
    (home / ".config/helix/themes/scopes.toml").write_text(THEME)
    return home


@pytest.fixture
def helix(configured, tmp_path):
    def start(file):
        home = shutil.copytree(configured, tmp_path / "home")
        # The server is killed with the terminal, and so leaves its temporary files behind.
        environment = documented.environment(home) | {"COLORTERM": "truecolor", "TMPDIR": str(home)}
        editor = stack.enter_context(terminal.running([tool("hx"), file], file.parent, environment))
        editor.wait_for("NOR")
        return editor

    with ExitStack() as stack:
        yield start


@pytest.fixture
def entry(tmp_path):
    return write_files(tmp_path / "my shöp", PROJECT)


def leave_insert_mode(editor):
    # A key that follows Escape at once would be read as Alt and that key.
    editor.wait_for("INS")
    editor.press("Escape")
    editor.wait_for("NOR")


def saved(editor, file):
    editor.type(":write\n")
    editor.wait_for("written")
    return file.read_text(encoding="utf-8")


def scope_of(editor, text):
    found = re.search(rf"\x1b\[38;5;(1\d\d)m(?:\x1b\[[\d;:]*m)*{re.escape(text)}", editor.screen(styled=True))
    return found and SCOPES[int(found[1]) - 100]


def test_a_diagnostic_its_fix_a_hover_and_a_definition(helix, entry):
    editor = helix(entry)
    editor.wait_for(r"● +8 ")
    editor.type("]D")
    editor.wait_for("UnsupportedExpression")
    editor.type(" a")
    editor.wait_for("Preview AIR")
    editor.press("Enter")
    editor.wait_for(r"\+\+ Greeting")
    editor.wait_until(lambda: not re.search(r"● +8 ", editor.screen()))
    editor.type("gl k")
    editor.wait_for('define Greeting as Text = "Hello"')
    editor.type("gd")
    editor.wait_for("module words")


def test_the_air_preview_opens(helix, entry):
    entry.write_text("module app\nfunction One\n    gives Int\n    do\n        give nothing\n")
    editor = helix(entry)
    # Only a diagnostic shows that the server is ready.
    editor.wait_for(r"● +5 ")
    editor.type("/nothing\nc1")
    leave_insert_mode(editor)
    editor.type(" a")
    editor.wait_for("Preview AIR of One")
    editor.press("Up", "Enter")
    editor.type(f":open {editor.wait_for('The AIR is in (.+json)')[1]}\n")
    editor.wait_for('"function:app/One"')


def test_a_run_says_how_to_go_on_without_prompts(helix, tmp_path):
    source = """
        module app
        tool Pay
            gives Int
        function Twice
            takes n as Int
            gives Int
            do
                give nothing
    """
    editor = helix(write_files(tmp_path, source))
    editor.wait_for(r"● +8 ")
    editor.type("/nothing\ncn * 2")
    leave_insert_mode(editor)
    editor.type("2G a")
    editor.wait_for("Run Pay")
    editor.press("Up", "Up", "Up", "Enter")
    editor.wait_for("cannot show prompts. Use .?touba run")
    editor.type("5G a")
    editor.wait_for("Run Twice")
    editor.press("Enter")
    sheet = editor.wait_for(r"Send (\S+) with its code action")[1]
    editor.type(f":open {sheet}\n")
    editor.wait_for('"n": 0')
    editor.type("/0\nc21")
    leave_insert_mode(editor)
    editor.type(" a")
    editor.wait_for("Run with this")
    editor.press("Enter")
    editor.type(f":open {editor.wait_for('The report is in (.+md)')[1]}\n")
    editor.wait_for(r"(?m)^ +\d+ +42 *$")


def test_a_manifest_is_checked_and_coloured(helix, entry):
    editor = helix(entry.parents[1] / "touba.manifest.json")
    editor.type(":theme scopes\n")
    editor.wait_until(lambda: scope_of(editor, '"touba-manifest-v1') == "string")
    editor.wait_for(r"● +1 ")
    editor.type("]D")
    editor.wait_for("InvalidToolBindingManifest")


def test_colours(helix, entry):
    editor = helix(entry)
    editor.type(":theme scopes\n")
    editor.wait_until(lambda: scope_of(editor, "takes"))
    expected = {
        "words": "namespace",
        "Greeting": "constant",
        "function": "keyword.function",
        "Greet\x1b": "function",
        "takes": "keyword",
        "if": "variable.parameter",
        "Int": "type.builtin",
        "# why": "comment",
        "give\x1b": "keyword.control.return",
        '"é': "string",
        "++": "operator",
    }
    assert {text: scope_of(editor, text) for text in expected} == expected


def test_every_capture_is_a_scope_that_helix_uses_itself():
    def scopes(files):
        return {name for file in files for name in re.findall(r"@([\w.]+)", file.read_text(encoding="utf-8"))}

    runtime = Path(tool("hx")).resolve().parent / "runtime/queries"
    if not runtime.is_dir():
        missing("Helix's runtime folder")
    for file in REPOSITORY.glob("grammars/tree-sitter-touba/queries/helix/*.scm"):
        assert scopes([file]) - scopes(runtime.glob(f"*/{file.name}")) == set()


@pytest.mark.parametrize("place", BELOW)
def test_new_lines_are_indented(helix, entry, place):
    entry.write_text(f"module app\n{BELOW[place]}")
    editor = helix(entry)
    editor.type("o" + KEYS.replace("<", "\x7f"))
    editor.wait_for("fallback Wrap")
    leave_insert_mode(editor)
    assert saved(editor, entry) == f"module app\n{TYPED}{BELOW[place]}"


def test_a_line_that_is_opened_between_others_is_indented(helix, entry):
    entry.write_text(UNOPENED)
    editor = helix(entry)
    for row in ROWS:
        editor.type(f"{row}Go#")
        leave_insert_mode(editor)
    assert saved(editor, entry) == OPENED


def test_comments_and_text_objects(helix, entry):
    editor = helix(entry)
    editor.type("/gives\nmaf")
    editor.press("C-c")
    lines = saved(editor, entry).splitlines()
    assert [line.startswith("# ") for line in lines] == [False] * 3 + [True] * 5


def test_a_disabled_refactoring_gives_its_reason_and_an_extract_selects_the_new_name(helix, tmp_path):
    app = write_files(tmp_path, refactoring_case.PROJECT.replace("give total", "give totl"))
    editor = helix(app)
    # Only a diagnostic shows that the server is ready.
    editor.wait_for(r"● +11 ")
    editor.type("/totl\nctotal")
    leave_insert_mode(editor)
    editor.type(f"{refactoring_case.EARLY_GIVE_LINES[0]}Gxx a")
    editor.wait_for(r"function \(disabled\)")
    editor.press("Enter")
    editor.wait_for("Cannot refactor.*give")
    editor.type(f"{refactoring_case.PURE_LINES[0]}Gxx a")
    editor.wait_for("Extract.*function")
    editor.press("Enter")
    editor.wait_for(r"with cents as cents")
    editor.wait_for(r"1 sel +14:")
    editor.type(" r")
    editor.wait_for("rename-to:")
    editor.press("C-u")
    editor.type("WithFee\n")
    editor.wait_for("function WithFee")
