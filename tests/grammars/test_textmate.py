"""The TextMate grammars, run by the engine that VS Code uses."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.editors.tools import REPOSITORY, missing, tool
from tests.grammars.oracle import by_parser, keywords_as_names, valid_texts
from tests.support import project

FOLDER = REPOSITORY / "grammars/textmate"
GRAMMARS = sorted(FOLDER.glob("*.tmLanguage.json"))
RUNNER = REPOSITORY / "vscode-extension/node_modules/.bin/vscode-tmgrammar-test"
# The scopes by which VS Code colours these semantic tokens.
SCOPES = {
    "keyword": "keyword.control",
    "operator": "keyword.operator",
    "string": "string",
    "comment": "comment",
    "number": "constant.numeric",
}


def node(*arguments, **options):
    if not RUNNER.exists():
        missing("vscode-tmgrammar-test")
    done = subprocess.run([tool("node"), *arguments], capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def tokenized(texts, scope="source.touba", grammars=()):
    # JavaScript counts these twice.
    texts = ["".join(min(character, "\uffff") for character in text) for text in texts]
    request = {"scope": scope, "texts": texts, "grammars": [*map(str, [*GRAMMARS, *grammars])]}
    return json.loads(node(Path(__file__).with_name("textmate_tokens.cjs"), input=json.dumps(request)))


def kind_of(scopes):
    for scope in reversed(scopes):
        if scope.startswith("meta.embedded"):
            break
        for kind, prefix in SCOPES.items():
            if scope.startswith(prefix):
                return kind
    return None


def by_grammar(result):
    return {at: kind_of(scopes) for start, end, scopes in result["tokens"] for at in range(start, end)}


def disagreements(texts):
    found = set()
    for text, result in zip(texts, tokenized(texts), strict=True):
        ours, theirs = by_grammar(result), by_parser(text)
        for at, character in enumerate(text):
            if character not in "\r\n" and ours.get(at) != theirs.get(at):
                line = text.split("\n")[text.count("\n", 0, at)]
                found.add(f"{line!r}: {ours.get(at)} to the grammar, {theirs.get(at)} to the parser")
    return sorted(found)


def test_the_annotated_files():
    files = sorted(FOLDER.glob("tests/*.test"))
    output = node(RUNNER, "--grammar", FOLDER / "touba.tmLanguage.json", *files, cwd=FOLDER)
    assert output.count("run successfuly") == len(files) > 0


def test_keywords_strings_and_comments_are_where_the_parser_finds_them():
    assert disagreements(valid_texts()) == []


def test_a_keyword_that_is_used_as_a_name_stays_a_name():
    texts = keywords_as_names()
    assert [
        error for text in texts for error in project(text).program.errors if error.code == "AstError"
    ] == []
    assert disagreements(texts) == []


@pytest.mark.parametrize("start", ["", "        give ", "    takes ", "type T\n    a is ", "import tool "])
def test_a_very_long_line_is_quick(start):
    pieces = [" ", "a", "A", "1", "a ", "a.", ", a", '"', "\\", "{", "(", "List of ", "not ", 'f"{a}" ', "é "]
    # VS Code colours no line that is longer than this.
    results = tokenized([start + piece * (20_000 // len(piece)) + "?" for piece in pieces])
    assert [piece for piece, result in zip(pieces, results, strict=True) if result["seconds"] > 1.5] == []


@pytest.fixture(scope="module")
def markdown():
    installed = Path(tool("code-server")).resolve().parents[1]
    found = next(installed.glob("**/extensions/markdown-basics/syntaxes/markdown.tmLanguage.json"), None)
    return found or missing("VS Code's Markdown grammar")


FENCES = {
    "```touba\ngive 1\n```\ngive 2": ["give"],
    "~~~tb\ngive 1\n```\nstop\n~~~\ngive 2": ["give", "stop"],
    "````Touba title=a\ngive 1\n```\nstop\n`````\ngive 2": ["give", "stop"],
    "- item\n\n  ```touba\n  enum A\n      stop\n  tool B\n  ```\n  give 2": ["enum", "tool"],
    "1. a\n   - b\n\n     ```tb\n     type A\n         do is B\n     tool C\n     ```\ngive": [
        "type",
        "is",
        "tool",
    ],
    "> ```touba\n> give 1\n> ```\n\ngive 2": ["give"],
    '```touba\nenum A\n    b "open\n```\ntool B': ["enum"],
    "```toubab\ngive 1\n```": [],
    "```touba``` in a sentence\n\ngive 1": [],
    "````text\n```touba\ngive 1\n```\n````": [],
}


def test_a_fence_holds_touba_and_no_more(markdown):
    results = tokenized(FENCES, "text.html.markdown", [markdown])
    for (text, keywords), result in zip(FENCES.items(), results, strict=True):
        tokens = result["tokens"]
        coloured = [
            (text[start:end], scopes) for start, end, scopes in tokens if kind_of(scopes) == "keyword"
        ]
        assert [word for word, _ in coloured] == keywords, text
        assert all("meta.embedded.block.touba" in scopes for _, scopes in coloured)
        assert "meta.embedded.block.touba" not in tokens[-1][2], text
