"""`touba explain`."""

import re
import subprocess
import sys

import pytest

from tests.cli.command import touba
from tests.cli.screen import Screen
from touba_core.cli.explain.manual import Page, entries, pages, with_links_as_commands


@pytest.fixture
def explain(shop):
    def printed(*arguments):
        done = shop.touba("explain", *arguments)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return printed


def test_with_no_topic_it_prints_the_reference_and_lists_every_page(tmp_path):
    done = touba("explain", cwd=tmp_path)
    guide, _, topics = done.stdout.partition("\n# More topics\n")
    assert done.returncode == 0
    assert guide.startswith("# The Touba language\n")
    assert "## What does not exist" in guide
    assert [name for name in pages() if not re.search(rf"[` ]{name}`", topics)] == []


@pytest.mark.parametrize("name", ["tour", "language", "handlers"])
def test_a_page_is_printed_with_its_examples_unchanged_and_no_link_to_a_file(explain, name):
    examples = re.findall(r"(?ms)^```.*?^```$", pages()[name].text)
    printed = explain(name)
    assert examples
    assert re.findall(r"(?ms)^```.*?^```$", printed) == examples
    assert re.findall(r"\]\((?!http)", printed) == []


def test_a_diagnostic_has_its_severity_and_its_example(explain):
    printed = explain("NonExhaustiveMatch")
    assert printed.startswith("# NonExhaustiveMatch\n\n*Diagnostics: Control flow*\n\n**Error.** ")
    assert printed.count("```") == 2


def test_a_failure_has_its_family_its_cause_and_a_remedy(explain):
    title, place, cause, remedy = explain("ToolHandlerTimeout").strip().split("\n\n")
    assert title == "# ToolHandlerTimeout"
    assert "`handler` family" in place
    assert cause.startswith("The handler did not finish")
    assert remedy.startswith("**What to do:** Make")


def test_a_code_with_two_meanings_has_both(explain):
    first, second = explain("SecretNotResolved").split("\n---\n")
    assert "`authority` family" in first
    assert "**Warning.**" in second


@pytest.mark.parametrize(
    "spelling",
    ["asterror", "AST_ERROR", "ast-error", "error[AstError]:", "runtime error [AstError]", " AstError"],
)
def test_case_and_punctuation_are_forgiven(explain, spelling):
    assert explain(spelling) == explain("AstError")


def test_a_section_is_found_by_its_heading_or_a_part_of_it(explain):
    section = explain("running", "retrying-a-failed-run")
    assert section.startswith("## Retrying a failed run\n")
    assert section.count("\n## ") == 0
    assert (
        explain("Running.md", "Retrying", "a", "failed", "run") == explain("running", "retrying") == section
    )


@pytest.mark.parametrize(
    ("word", "heading"),
    [
        ("parallel", "### `parallel`"),
        ("on failure", "### `on failure`"),
        ("limits run", "## `limits run`"),
        ("enum", "### `type`, `enum` and `define`"),
        ("join", "### Built-ins"),
        ("Optional", "## Types"),
        ("len", "## What does not exist"),
    ],
)
def test_a_word_of_the_language_gives_its_section(explain, word, heading):
    assert explain(*word.split()).startswith(f"{heading}\n")


@pytest.mark.parametrize(
    ("arguments", "suggested"),
    [
        (["ToolHandlerTimout"], "ToolHandlerTimeout"),
        (["receipt"], "EffectReceiptInvalid"),
        (["toor"], "tour"),
        (["tour", "nothing"], "a-first-run"),
        (["errors", "family"], "failures-of-the-handler-family"),
    ],
)
def test_a_near_miss_exits_2_with_suggestions(shop, arguments, suggested):
    done = shop.touba("explain", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert re.search(r"(?m)^  (\S+)", done.stderr)[1] == suggested


@pytest.mark.parametrize(
    "topic", ["", "../CHANGELOG", "\x1b[2J", "zzzz", "x" * 100_000, "(["], ids=lambda text: repr(text[:9])
)
def test_anything_else_is_refused_in_a_few_words(shop, topic):
    done = shop.touba("explain", topic)
    assert (done.returncode, done.stdout) == (2, "")
    assert "There is no code or topic" in done.stderr
    assert "\x1b" not in done.stderr
    assert len(done.stderr) < 300


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("[a pause](guides/running.md#pauses)", "a pause (`touba explain running pauses`)"),
        ("[running.md](guides/running.md)", "`touba explain running`"),
        ("[`on\nfailure`](#loops)", "`on\nfailure` (`touba explain tour loops`)"),
        ("# Loops\n[here](#loops)", "# Loops\nhere"),
        ("[AstError](reference/diagnostics.md#asterror)", "AstError (`touba explain AstError`)"),
        ("[examples](../examples/README.md)", "examples (`examples/README.md` in the source)"),
        ("![The view](view.png)", "(A picture: The view)"),
        ("[LSP](https://example.com/a.md)", None),
        ("`[x](y)`", None),
        ("```\n[x](y)\n```", None),
    ],
)
def test_a_link_becomes_the_command_that_prints_its_target(written, printed):
    assert with_links_as_commands(written, pages()["tour"], "touba explain") == (printed or written)


def test_a_link_starts_at_the_folder_of_its_page():
    written = "[codes](../reference/errors.md), [examples](../../examples/README.md)"
    printed = "codes (`touba explain errors`), examples (`examples/README.md` in the source)"
    assert with_links_as_commands(written, pages()["running"], "touba explain") == printed


def test_a_comment_in_an_example_is_no_heading():
    page = Page("one", "# One\n\n```touba\n# A comment\n```\n\n## Two\n\nText.\n")
    assert [(section.title, section.text.count("Text.")) for section in page.sections] == [
        ("One", 1),
        ("Two", 1),
    ]


def test_no_page_is_hidden_by_a_code_and_no_code_by_another():
    names = [re.sub(r"\W", "", name).lower() for name in (*pages(), *entries())]
    assert len(set(names)) == len(names)


def test_it_names_the_command_that_started_it(tmp_path):
    assert "`touba-lsp explain tour`" in touba("explain", cwd=tmp_path, program="touba-lsp").stdout


def test_a_narrow_terminal_gets_it_drawn_with_nothing_cut_off(tmp_path):
    with Screen(tmp_path, "explain", "language", COLUMNS="50") as screen:
        assert screen.exit_code() == 0
    assert b"\x1b[1m" in screen.raw
    assert "```" not in screen.text
    assert "|---" not in screen.text
    assert screen.text.count("…") == pages()["language"].text.count("…")
    for example in re.findall(r"(?ms)^```touba\n(.*?)^```$", pages()["language"].text):
        assert f"\n{example}" in screen.text


def test_it_loads_neither_the_runtime_nor_the_renderer():
    script = (
        "import sys; from touba_core.cli.main import main; "
        "main(['explain', 'AstError'], standalone_mode=False); "
        "slow = {'pydantic', 'rich', 'touba_core.runtime', 'touba_core.syntax'}; "
        "print(*slow & sys.modules.keys(), file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stderr.split() == []
