"""The queries, held against the server's colours and folds. `tests/editors` runs them in the editors."""

import pytest

from tests.grammars.oracle import KINDS, by_parser, keywords_as_names, valid_texts
from tests.grammars.tree_sitter_parser import captures, nodes, parse
from touba_core.ide.document_structure import folds
from touba_core.syntax import source_file

EDITORS = ["neovim", "helix"]
# The server's kind for the captures whose name does not start with it.
KIND_OF = {
    "boolean": "keyword",
    "constant.builtin.boolean": "keyword",
    "constant.numeric.integer": "number",
    "constant.numeric.float": "number",
    "constant.character.escape": "string",
    "punctuation.special": "operator",
}


def colours(editor, text):
    """The capture that wins on each byte."""
    return {
        at: name
        for node, name in captures(f"{editor}/highlights.scm", parse(text))
        if name != "spell"
        for at in range(node.start_byte, node.end_byte)
    }


def rows(node):
    return node.start_point.row, node.end_point.row


@pytest.mark.parametrize("editor", EDITORS)
def test_every_character_is_coloured_and_as_the_server_would(editor):
    wrong = set()
    for text in valid_texts() + keywords_as_names():
        ours, theirs, byte = colours(editor, text), by_parser(text), 0
        for at, character in enumerate(text):
            name = ours.get(byte, "")
            kind = KIND_OF.get(name, name.split(".")[0])
            agrees = name and (kind if kind in KINDS else None) == theirs.get(at)
            if not agrees and character not in " \t\r\n\ufeff":
                line = text.split("\n")[text.count("\n", 0, at)]
                wrong.add(f"{line!r}: @{name} to the query, {theirs.get(at)} to the parser")
            byte += len(character.encode())
    assert sorted(wrong) == []


def test_both_editors_tell_the_same_roles_apart():
    pairs = set()
    for text in valid_texts():
        helix = colours("helix", text)
        pairs |= {(name, helix[at]) for at, name in colours("neovim", text).items()}
    # Only Helix has names for an enum and its members.
    pairs -= {("type.definition", "type.enum"), ("constant", "type.enum.variant")}
    assert sorted(pairs) == sorted(dict(pairs).items())


def test_blocks_fold_as_the_server_folds_them():
    for text in valid_texts():
        # Only the grammar folds a block's last comment with it.
        text = "\n".join(line for line in text.split("\n") if not line.lstrip().startswith("#"))
        folded = {rows(node) for node, _ in captures("neovim/folds.scm", parse(text))}
        blocks = {fold[:2] for fold in folds(source_file.parse(text)) if fold.kind is None}
        assert {(first, last) for first, last in folded if first < last} == blocks, text


@pytest.mark.parametrize(("editor", "capture"), [("neovim", "indent.begin"), ("helix", "indent")])
def test_whatever_has_a_block_indents_it(editor, capture):
    owners, indented = set(), set()
    for text in valid_texts():
        tree = parse(text)
        owners |= {node.type for node in nodes(tree) if node.child_by_field_name("body")}
        indented |= {node.type for node, name in captures(f"{editor}/indents.scm", tree) if name == capture}
    assert indented == owners
