"""Our own programs, changed at random. Most changes keep the syntax sound, and so reach the checker."""

import re
from collections import defaultdict
from functools import cache
from textwrap import dedent, indent

from tests.programs import all_programs, valid_programs
from tests.support import ROOT, Project
from tests.syntax.editing import LIBRARY, ODD_CHARACTERS, random_edit
from touba_core.project.disk import file_of
from touba_core.project.workspace import Workspace
from touba_core.syntax import tree
from touba_core.syntax.source_file import parse

_NUMBERS = [
    *("0", "-0", "-1", "007", "0.0", "-0.0", "0.1", "1.0", "65537", "2592000001", "0.0000001"),
    *("9007199254740991", "9007199254740992", "-9007199254740992", "9" * 30, "9" * 400, "9" * 5000),
    *("9" * 400 + ".0", "0." + "0" * 400 + "1", "1" + "0" * 21 + ".0", "1e3", "\u0663", "\u00b2"),
]
_TEXTS = [
    *('""', '" "', '"\\n"', '"\\u0000"', '"\\ud800"', '"\\ud83e\\udd8a"', '"é🦊"', '"a:b"', '"{x}"', '"#"'),
    *('"\u2028"', '"\x1f"', '"\x85"', '"\u00a0"', '"\ufeff"', '"2030-02-30"', '"0000-01-01"', '"every 0s"'),
    *('"every 99999999999999999999d"', '"/"', '"digits"', '"previous"', f'"{"é" * 300}"', 'f""', 'f"{{}}"'),
]
# Each takes the place of an expression, which stands at `@`.
_WRAPPINGS = [
    *("(@)", "not @", "[@]", "[@, @]", "some(@)", "text(@)", "date(@)", "sum([@])", "sort([@])", "@.value"),
    *('f"{@}"', 'f"a{text(@)}"', 'join([@], "")', "concat(@, @)", "concat(@, [])", "copy @ { }", "[]"),
    *("@ + @", "@ - 1", "@ * 0.5", "@ / 0", "@ % 0", "@ ++ @", "@ == @", "@ < @", "@ and @", "@ or true"),
    *("[one for one in @]", "[@ for one in [1]]", "[one for one in [@] if one == @]", "none(Text)"),
]
_PREFIXES = ["List of ", "Optional of "]
# Around the limits on indentation, on the depth of a tree and on Python's own stack.
_DEPTHS = [2, 30, 62, 64, 84, 127, 200, 250, 255, 257, 1100]


def any_program(chance):
    """Mostly a valid one, since any error keeps a case from the compiler."""
    if chance.random() < 0.15:
        return dict(LIBRARY)
    return chance.choice(valid_programs() if chance.random() < 0.75 else all_programs()).files


def changed(chance, files, changes):
    for change in changes:
        name = chance.choice([name for name in files if name.endswith(".tb")])
        files = {**files, name: change(chance, files[name])}
    return files


def mutant(chance):
    changes = chance.choices(list(_CHANGES), list(_CHANGES.values()), k=chance.choice([1, 1, 1, 2, 2, 3, 8]))
    return changed(chance, any_program(chance), changes)


def _nodes(text):
    """The class and the span of each."""
    file = parse(text)
    return [
        (type(node), offset + node.start, offset + node.end)
        for chunk, offset in zip(file.chunks, file.offsets, strict=False)
        if chunk.item
        for node in tree.descendants(chunk.item)
    ]


def _family(kind):
    """Nodes of one family can stand in each other's places."""
    families = (tree.Expression, tree.Statement, tree.Item, tree.Clause)
    return next((family for family in families if issubclass(kind, family)), kind)


def _margin(text, offset):
    return re.match(r"[ \t]*", text[text.rfind("\n", 0, offset) + 1 :])[0]


def _pieces(text):
    pieces = defaultdict(list)
    for kind, start, end in _nodes(text):
        pieces[_family(kind)].append(dedent(_margin(text, start) + text[start:end]).strip())
    return pieces


def _at_a_node(rewrite, family=None):
    """A change out of `rewrite`, which gives new text for one node, as if that stood at the margin."""

    def change(chance, text):
        nodes = [node for node in _nodes(text) if family is None or issubclass(node[0], family)]
        if not nodes:
            return text
        kind, start, end = chance.choice(nodes)
        margin, old = _margin(text, start), text[start:end].rstrip()
        new = rewrite(chance, text, kind, dedent(margin + old))
        return text[:start] + indent(new, margin).lstrip() + text[start + len(old) :]

    return change


def _graft(chance, text, kind, old):
    donor = text if chance.random() < 0.6 else chance.choice(_donors())
    new = chance.choice(_pieces(donor)[_family(kind)] or [old])
    is_line = issubclass(kind, tree.Statement | tree.Item | tree.Clause)
    return chance.choice([new, f"{old}\n{new}", f"{new}\n{old}", ""]) if is_line else new


@cache
def _donors():
    return [text for one in valid_programs() for name, text in one.files.items() if name.endswith(".tb")]


def _wrapped(chance, _text, _kind, old):
    return chance.choice(_WRAPPINGS).replace("@", old)


def _deep_expression(chance, _text, _kind, old):
    before, _, after = chance.choice(_WRAPPINGS).partition("@")
    depth = chance.choice(_DEPTHS)
    return before * depth + old + after.replace("@", old[:20]) * depth


def _deep_type(chance, _text, _kind, old):
    return "".join(chance.choices(_PREFIXES, k=chance.choice([1, 1, 1, *_DEPTHS]))) + old


def _in_blocks(chance, _text, _kind, old):
    headers = ["if true", "while false", "for item{} in [1]", "if false\n    stop\nelse"]
    for level in range(chance.choice([1, 1, 1, 2, 3, 30, 60, 64])):
        old = f"{chance.choice(headers).format(level)}\n{indent(old, '    ')}"
    return old


def _odd_literal(chance, text):
    """Also those of limits, bounds and descriptions, which are no expressions."""
    found = list(re.finditer(r'"[^"\n]*"|\b\d+(\.\d+)?', text))
    if not found:
        return text
    old = chance.choice(found)
    new = chance.choice(_TEXTS if old[0].startswith('"') else _NUMBERS)
    return text[: old.start()] + new + text[old.end() :]


def _renamed(chance, text):
    """Everywhere at once, to a name that the compiler or a host may have a use for."""
    old = chance.choice(re.findall(r"\b[A-Za-z]\w*", text) or ["x"])
    upper = ["Text", "Approval", "List", "A" * 300, "É", "A_1"]
    lower = ["value", "present", "payload", "constructor", "__proto__", "_", "é", "text", "run", "length"]
    return re.sub(rf"\b{old}\b", chance.choice(upper if old[0].isupper() else lower), text)


def keystrokes(chance, text):
    return random_edit(chance, text).applied_to(text)


def _odd_character(chance, text):
    at = chance.randint(0, len(text))
    return text[:at] + chance.choice([*ODD_CHARACTERS[:-1], "\u00a0", "\u201c", "\x85", "\x1a"]) + text[at:]


_CHANGES = {
    _at_a_node(_graft): 8,
    _at_a_node(_wrapped, tree.Expression): 4,
    _at_a_node(_deep_expression, tree.Expression): 0.5,
    _at_a_node(_deep_type, tree.TypeName): 1,
    _at_a_node(_in_blocks, tree.Statement): 1,
    _odd_literal: 3,
    _renamed: 1,
    keystrokes: 5,
    _odd_character: 1,
}


def workspace_of(files):
    """The first file is the entry."""
    workspace = Workspace()
    for name, text in files.items():
        workspace.set_buffer(ROOT / name, file_of(ROOT / name, text))
    return Project(workspace, ROOT / next(iter(files)), None)
