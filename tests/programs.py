"""Every program that this repository holds: the examples, those in the docs, and the fixtures of the tests.

Fixtures are read out of the tests' source, so a new test adds to them without knowing.
"""

import ast
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tests.compiler.reading import skill_with
from tests.support import EXAMPLES, files_of, project

REPOSITORY = Path(__file__).parent.parent

_CODE_BLOCK = re.compile(r"(?ms)^```touba\n(.*?)^```$")
_ITEM = re.compile(r"(?m)^ *(module [a-z]|(define|type|enum|function|tool|skill|strategy|agent) [A-Z])")
# A longer text is padding for a test of a size limit, and some tests parse a program once for each line.
_MAX_LINES = 1000


class Sample(NamedTuple):
    # Where it is written, for the message of a test that fails.
    origin: str
    # What `tests.support.project` takes.
    fixture: str

    @property
    def files(self):
        """The text of each file by its name, the entry first."""
        return files_of(self.fixture)


@cache
def all_programs():
    """Valid or not, without repeats and without cursors."""
    distinct = {}
    for origin, text in (*_in_examples(), *_in_docs(), *_in_tests()):
        fixture = text.replace("$0", "")
        is_program = _ITEM.search(fixture) and next(iter(files_of(fixture))).endswith(".tb")
        if is_program and fixture.count("\n") <= _MAX_LINES:
            distinct.setdefault(fixture, Sample(origin, fixture))
    return list(distinct.values())


@cache
def valid_programs():
    """Those whose entry compiles. A file that the entry does not load may still have errors."""
    return [sample for sample in all_programs() if not project(sample.fixture).program.errors]


def _in_examples():
    for folder in sorted(EXAMPLES.glob("*/")):
        files = (
            f"# file: {path.relative_to(folder).as_posix()}\n{path.read_text(encoding='utf-8')}"
            for path in sorted(folder.rglob("*.tb"))
        )
        yield f"examples/{folder.name}", "".join(files)


def _in_docs():
    for path in [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]:
        page = path.read_text(encoding="utf-8")
        for block in _CODE_BLOCK.finditer(page):
            yield _origin(path, page.count("\n", 0, block.start()) + 1), block[1]


def _in_tests():
    for path in sorted(REPOSITORY.glob("tests/*/**/*.py")):
        constants = {"body_of": skill_with}
        for statement in ast.parse(path.read_bytes()).body:
            for node, text in _texts_in(statement, constants):
                yield _origin(path, node.lineno), text
                if isinstance(statement, ast.Assign) and node is statement.value:
                    constants[ast.unparse(statement.targets[0])] = text


def _texts_in(node, constants):
    """The outermost expressions that make a text out of literals and the module's constants alone."""
    value = node.value if isinstance(node, ast.Constant) else None
    is_skill = isinstance(node, ast.Call) and getattr(node.func, "id", None) == "body_of"
    if is_skill or isinstance(node, ast.JoinedStr | ast.BinOp):
        # One that needs a local, an import, a built-in or an `await` cannot be worked out here.
        with suppress(NameError, SyntaxError):
            value = eval(compile(ast.Expression(node), "", "eval"), {"__builtins__": {}, **constants})
    if isinstance(value, str):
        yield node, value
    else:
        for child in ast.iter_child_nodes(node):
            yield from _texts_in(child, constants)


def _origin(path, line):
    return f"{path.relative_to(REPOSITORY).as_posix()}:{line}"
