import re

from hypothesis import example, given, note
from hypothesis import strategies as st

from tests.support import printed
from tests.syntax.editing import FRAGMENTS, PROGRAMS, random_edit, seeded, shape
from touba_core.syntax import tree
from touba_core.syntax.lexer import lex
from touba_core.syntax.source_file import parse

touba_like = st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join)
programs = st.sampled_from(list(PROGRAMS)).map(PROGRAMS.get)


def check_lossless(text):
    file = parse(text)
    assert printed(file) == file.text == text
    for chunk in file.chunks:
        for leaf in chunk.leaves:
            assert not chunk.item or chunk.text[leaf.start : leaf.end] == leaf.text
        nodes = tree.descendants(chunk.item) if chunk.item else ()
        for span in [*nodes, *(diagnostic.place for diagnostic in chunk.diagnostics)]:
            assert 0 <= span.start <= span.end <= len(chunk.text)


def check_reparse(text, random, edit_count):
    file = parse(text)
    for _ in range(edit_count):
        edit = random_edit(random, text)
        note(edit)
        previous, file, text = file, file.edited(*edit), edit.applied_to(text)
        fresh = shape(parse(text).chunks)
        assert shape(file.chunks) == fresh
        assert shape(parse(text, previous).chunks) == fresh


@seeded(300)
@given(st.text() | touba_like)
@example("")
@example("\ufeff")
@example("\ufeff\ufeffmodule a\r")
def test_any_text_prints_back(text):
    check_lossless(text)


@seeded(300)
@given(touba_like)
def test_any_text_in_a_body_prints_back(text):
    check_lossless(f"skill S\n    do\n        give {text}")


@seeded(30)
@given(programs, st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["", "\ufeff"]), st.booleans())
def test_a_program_prints_back_however_it_was_saved(text, line_break, mark, with_tabs):
    check_lossless(mark + text.replace("\n", line_break).replace("    ", "\t" if with_tabs else "    "))


@seeded(40)
@given(programs, st.randoms(use_true_random=True))
def test_reparsing_a_program_agrees_with_a_fresh_parse(text, random):
    check_reparse(text, random, 4)


@seeded(200)
@given(touba_like, st.randoms(use_true_random=True))
def test_reparsing_any_text_agrees_with_a_fresh_parse(text, random):
    check_reparse(text, random, 6)


@seeded(150)
@given(touba_like.filter(lambda text: not text.startswith("\ufeff")))
def test_lines_are_numbered_as_an_editor_numbers_them(text):
    file = parse(text)
    starts = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", text))]
    for number, (start, line) in enumerate(zip(starts, re.split(r"\r\n?|\n", text), strict=True)):
        assert file.line(number) == (start, line)
        assert file.line_at(start + len(line)) == (number, line)
    assert file.line(len(starts)) == (len(text), "")


def test_the_first_line_starts_after_a_byte_order_mark():
    file = parse("\ufeffa\nb")
    assert [file.line(0), file.line(1)] == [(1, "a"), (3, "b")]


def test_typing_before_a_byte_order_mark_joins_the_first_line():
    edited = parse("\ufeffmodule app\n").edited(0, 0, "# ")
    assert shape(edited.chunks) == shape(parse("# \ufeffmodule app\n").chunks)


@seeded(300)
@given(touba_like)
def test_a_line_has_the_same_tokens_when_it_is_too_long_to_be_split_into_words(text):
    def tokens(line):
        return [(one.kind, one.prefix, one.text, one.start, one.end) for one in lex(line)[0][0].tokens[:-1]]

    line = "x " + re.sub("[\r\n]", "", text)
    # A comment is no token, unless a string that is left open takes it in.
    short, long = tokens(line + " #"), tokens(line + " #" + "-" * 500)
    assert short == long or (short[:-1] == long[:-1] and short[-1][2].endswith("#"))
