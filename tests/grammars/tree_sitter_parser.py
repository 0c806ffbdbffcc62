"""The committed tree-sitter parser, compiled and loaded into this process."""

import ctypes
import subprocess
import tempfile
from functools import cache
from itertools import count
from pathlib import Path

import tree_sitter

from tests.editors.tools import REPOSITORY, tool

FOLDER = REPOSITORY / "grammars/tree-sitter-touba"


@cache
def language():
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "touba.so")
        flags = ["-shared", "-fPIC", "-std=c11", "-Wall", "-Wextra", "-Werror", "-Isrc"]
        subprocess.run(
            [tool("cc"), *flags, "src/parser.c", "src/scanner.c", "-o", library], cwd=FOLDER, check=True
        )
        address = ctypes.CFUNCTYPE(ctypes.c_void_p)(("tree_sitter_touba", ctypes.CDLL(library)))()
    capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
    return tree_sitter.Language(
        capsule(("PyCapsule_New", ctypes.pythonapi))(address, b"tree_sitter.Language", None)
    )


def parse(text, *old_tree):
    """Raises past a budget that is linear in the text, since a scanner that loops would fill the memory."""
    data = text if isinstance(text, bytes) else text.encode()
    # The parser reports its progress once in a hundred steps.
    reports = count()
    return tree_sitter.Parser(language()).parse(
        lambda offset, _: data[offset : offset + 4096],
        *old_tree,
        progress_callback=lambda *_: next(reports) > 10 + len(data) // 4,
    )


def reparse(tree, old, start, end, replacement):
    """The tree and the bytes after an edit, which is made as an editor makes it."""
    new = old[:start] + replacement + old[end:]
    new_end = start + len(replacement)
    tree.edit(start, end, new_end, _point(old, start), _point(old, end), _point(new, new_end))
    return parse(new, tree), new


def _point(data, offset):
    return data.count(b"\n", 0, offset), offset - data.rfind(b"\n", 0, offset) - 1


def nodes(tree):
    """Parents first."""
    pending = [tree.root_node]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.children)


def captures(query, tree):
    """Each node with the name of its capture, those of earlier patterns first. `query` is a file's name."""
    matches = tree_sitter.QueryCursor(compiled(query)).matches(tree.root_node)
    for _, found in sorted(matches, key=lambda match: match[0]):
        yield from ((node, name) for name, group in found.items() for node in group)


@cache
def compiled(query):
    return tree_sitter.Query(language(), (FOLDER / "queries" / query).read_text())
