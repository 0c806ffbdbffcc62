"""The tree-sitter grammar and its scanner."""

import os
import re
import shutil
import subprocess
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.editors.tools import REPOSITORY, tool
from tests.grammars.oracle import WORDS, keywords_as_names, valid_texts
from tests.grammars.tree_sitter_parser import FOLDER, language, nodes, parse, reparse
from tests.programs import all_programs
from tests.support import project
from touba_core.syntax import source_file

CORPUS = REPOSITORY.parent / "shared/corpus"
PAYOUTS = (REPOSITORY / "examples/payouts/payouts.tb").read_text(encoding="utf-8")
PIECES = [*'\n\r\t\0 #"{}()[]\\.,1Aé\ufeff', "", "\r\n", "    ", "\n    ", "# c\n", 'f"', "not ", *WORDS]


@pytest.fixture(autouse=True)
def _compiled():
    """A missing compiler skips the test before Hypothesis starts it."""
    language()


def tree_sitter(*arguments, folder, cache):
    done = subprocess.run(
        [tool("tree-sitter"), *arguments],
        cwd=folder,
        env={**os.environ, "XDG_CACHE_HOME": str(cache), "TREE_SITTER_LIBDIR": str(cache), "CC": tool("cc")},
        capture_output=True,
        encoding="utf-8",
        timeout=60,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def is_well_formed(text):
    return not any(chunk.diagnostics for chunk in source_file.parse(text).chunks)


def faults(text):
    """The lines that hold an error or an open bracket, or start a block that nothing opened."""
    tree, lines = parse(text), text.split("\n")
    found = [
        lines[node.start_point.row]
        for node in nodes(tree)
        if node.is_error or node.is_missing or node.type in ("stray_block", "unclosed")
    ]
    # A missing line end is hidden, so no walk finds it.
    return found or ([text] if tree.root_node.has_error else [])


def shape(text):
    return re.sub(r" \(comment\)", "", str(parse(text).root_node))


def spans(tree):
    return [(node.type, node.start_byte, node.end_byte) for node in nodes(tree)]


def test_its_own_corpus_and_highlight_tests(tmp_path):
    output = tree_sitter("test", folder=FOLDER, cache=tmp_path)
    assert re.search(r"successful parses: [1-9]", output)
    assert re.search(r"statements\.tb.*\([1-9]\d* assertions\)", output)


def test_the_committed_parser_is_what_the_grammar_generates(tmp_path):
    copy = shutil.copytree(FOLDER, tmp_path / "grammar", ignore=shutil.ignore_patterns("src"))
    tree_sitter("generate", "--js-runtime", "native", folder=copy, cache=tmp_path)
    generated = [path.relative_to(copy) for path in copy.glob("src/**/*.*")]
    assert "parser.c" in [path.name for path in generated]
    stale = [path for path in generated if (copy / path).read_bytes() != (FOLDER / path).read_bytes()]
    assert stale == [], "Run `tree-sitter generate`."


def test_every_well_formed_file_of_the_tests_docs_and_examples():
    files = {text for sample in all_programs() for name, text in sample.files.items() if name.endswith(".tb")}
    texts = {*valid_texts(), *filter(is_well_formed, files)}
    assert [line for text in texts for line in faults(text)] == []


@pytest.mark.skipif(not CORPUS.is_dir(), reason="There is no corpus beside the checkout.")
def test_every_well_formed_file_of_the_corpus():
    texts = {path: path.read_bytes().decode(errors="replace") for path in CORPUS.rglob("*.tb")}
    rows = [line.split("\t") for line in (CORPUS / "expected.tsv").read_text().splitlines()]
    # The corpus has its own verdicts, which count even if our parser disagrees.
    valid = {CORPUS / entry for entry, verdict, *_ in rows if verdict == "ok"}
    assert valid
    valid |= {path for path, text in texts.items() if is_well_formed(text)}
    assert [path for path in valid if faults(texts[path])] == []


def test_a_keyword_may_be_a_name():
    assert [line for text in keywords_as_names() for line in faults(text)] == []


SAVED = {
    "byte order mark": lambda text: "\ufeff" + text,
    "byte order mark before code": lambda text: "\ufeff" + text[text.index("module") :],
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "mixed line ends": lambda text: text.replace("s\n", "s\r\n"),
    "no last line end": str.rstrip,
    "blanks at the end": lambda text: text + "\n      ",
    "a last comment without a line end": lambda text: text + "        # end",
    "blank lines first": lambda text: "\n  \n  # c\n" + text,
    "accents": lambda text: text.replace("The ", "Thé 😀 "),
    "spaces after code": lambda text: text.replace("\n", "  \n"),
    "comments after code": lambda text: text.replace("\n", ' # "é {\n'),
    "blank lines": lambda text: text.replace("\n", "\n\n  \n\t\r\n" + " " * 23 + "\n"),
    **{
        f"comments {width} in": lambda text, width=width: text.replace("\n", f"\n{' ' * width}# do\n")
        for width in (0, 2, 4, 8, 30)
    },
}


@pytest.mark.parametrize("habit", SAVED)
def test_a_file_has_one_tree_however_it_is_saved(habit):
    text = SAVED[habit](PAYOUTS)
    assert text != PAYOUTS
    assert is_well_formed(text)
    assert shape(text) == shape(PAYOUTS)


@pytest.mark.parametrize("text", ["", "\n", "   ", "#", "\ufeff", "\r\n\r\n"])
def test_a_file_may_hold_nothing(text):
    assert shape(text) == "(source_file)"


NESTED_FORMS = """\
skill Nest
    do
        bind a as T = record R { a as 1, b as copy [c] { d as [e for e in sort([(f + 1), none(Int)]) if g] } }
        if present some(record R { a as f"x{join([record S { b as "y" }.b], f"{(c)}")}" }) as d
            stop
        stop
tool After
"""


@pytest.mark.parametrize("text", [PAYOUTS, NESTED_FORMS], ids=["payouts", "nested forms"])
def test_a_half_typed_line_spoils_no_other(text):
    def elsewhere(tree, row):
        """The other lines' tokens, and the declarations that do not hold this line."""
        return {
            (node.type, node.start_point, node.end_point)
            for node in nodes(tree)
            if (node.child_count == 0 or node.parent == tree.root_node)
            and not node.start_point.row <= row <= node.end_point.row
        }

    lines, whole = text.split("\n"), parse(text)
    for row, line in enumerate(lines):
        expected = elsewhere(whole, row)
        # Each word is cut after its first letter and at its end.
        for cut in re.finditer(r"\b\w|\w\b|[^\w ]", line.partition("#")[0]):
            typed = line[: cut.end()]
            tree = parse("\n".join([*lines[:row], typed, *lines[row + 1 :]]))
            errors = [node for node in nodes(tree) if node.is_error or node.is_missing]
            assert all(node.start_point.row == node.end_point.row == row for node in errors), typed
            assert expected <= elsewhere(tree, row), typed


def nested(depth):
    levels = "".join(f"{'    ' * level}while a\n" for level in range(2, depth))
    return f"skill Deep\n    do\n{levels}{'    ' * depth}stop\ntool After\n"


@pytest.mark.parametrize(("depth", "blocks"), [(63, 63), (255, 255), (256, 255), (1200, 255)])
def test_blocks_nest_up_to_a_limit_and_all_close(depth, blocks):
    tree = parse(nested(depth))
    assert not tree.root_node.has_error
    assert [node.type for node in tree.root_node.children] == ["skill_declaration", "tool_declaration"]
    assert sum(node.type == "block" for node in nodes(tree)) == blocks


@pytest.mark.parametrize(
    "piece", [" ", "\t", "\r", "\n", "# c\n", "(", "[a, ", "not ", '"', 'f"{', "é", "?\n"]
)
def test_a_long_run_of_anything_ends(piece):
    # The blanks are more than the scanner's 16-bit widths can count.
    run = piece * (70_000 if piece.isspace() else 2000)
    for line in (run, f"        give {run}"):
        text = f"skill Long\n    do\n{line}x\ntool After\n"
        assert parse(text).root_node.end_byte == len(text.encode())


@pytest.mark.parametrize(
    "opener", ["(", "[a, ", 'f"{', "sum(1 + ", "record R { a as ", "[a for a in ", "copy ("]
)
@pytest.mark.parametrize("last", ["", "a", "a +", "?", '"a'])
def test_open_brackets_end_with_their_line(opener, last):
    tree = parse(f"skill Open\n    do\n        give {opener * 40}{last}\n        stop\ntool After\n")
    skill, after = tree.root_node.children
    assert (skill.end_point.row, after.text) == (3, b"tool After")
    assert "stop_statement" in str(skill)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_gets_a_tree(text):
    assert parse(text).root_node.end_byte == len(text.encode())


def test_edits_agree_with_a_fresh_parse_and_with_our_parser():
    def edit(start, end, replacement):
        nonlocal tree, data
        tree, data = reparse(tree, data, start, end, replacement)
        fresh = parse(data)
        errors = [node for node in nodes(fresh) if node.is_error or node.is_missing]
        # Among many errors, the nodes that tree-sitter reuses can change which recovery it finds cheapest.
        if len({point.row for node in errors for point in (node.start_point, node.end_point)}) > 2:
            assert tree.root_node.has_error, data
        else:
            assert spans(tree) == spans(fresh), data
        # A comment may hold NUL, but no pattern of tree-sitter's can match it.
        if b"\0" not in data and is_well_formed(text := data.decode(errors="replace")) and faults(text):
            assert project(text).program.errors, faults(text)

    random = Random(0)
    # Our tests' fixtures are small, and between them they hold every form.
    texts = [text for text in valid_texts() if len(text) < 2000]
    for text in random.choices(texts, k=500):
        data = text.encode()
        tree, undo = parse(data), []
        for _ in range(3):
            # Half of the edits fall where the scanner works.
            places = re.finditer(random.choice([rb"^|\n *|(?=\n)", rb""]), data)
            start = random.choice([place.end() for place in places])
            end = min(start + random.choice([0, 0, 1, 4, 20]), len(data))
            replacement = random.choice(random.choice([PIECES, ["", "\n", "    ", "#"]])).encode()
            undo.append((start, start + len(replacement), data[start:end]))
            edit(start, end, replacement)
        for step in reversed(undo):
            edit(*step)
