"""Only `touba_lsp.protocol` may depend on pygls's private names, which any release can change."""

import ast
from pathlib import Path

import pygls
import pytest
from pygls.protocol import LanguageServerProtocol

import touba_lsp
from touba_lsp import protocol


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def members(node):
    """Yields each attribute that is used and each function that is defined, with the attribute's owner."""
    for one in ast.walk(node):
        if isinstance(one, ast.Attribute):
            yield one.attr, ast.unparse(one.value)
        elif isinstance(one, ast.FunctionDef | ast.AsyncFunctionDef):
            yield one.name, "self"


PYGLS_PRIVATE = {
    name
    for path in Path(pygls.__file__).parent.rglob("*.py")
    for name, owner in members(ast.parse(path.read_bytes()))
    if is_private(name) and owner == "self"
}


def private_uses(source):
    tree = ast.parse(source)
    # Our subclasses of pygls's classes inherit its private names too.
    found, inheriting = set(), {"Connection", "ToubaServer", "StrictProtocol"}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("pygls"):
            found.update(filter(is_private, [*node.module.split("."), *(one.name for one in node.names)]))
            inheriting.update(one.asname or one.name for one in node.names)
        elif isinstance(node, ast.ClassDef) and inheriting.intersection(map(ast.unparse, node.bases)):
            found.update(name for name, _ in members(node) if name in PYGLS_PRIVATE)
    return found | {name for name, owner in members(tree) if name in PYGLS_PRIVATE and owner != "self"}


def test_only_the_protocol_module_uses_private_names():
    package = Path(touba_lsp.__file__).parent
    users = [path for path in package.rglob("*.py") if private_uses(path.read_bytes())]
    assert users == [Path(protocol.__file__)]


@pytest.mark.parametrize(
    "source",
    [
        "ls.protocol._shutdown",
        "from pygls.protocol import _dict_to_object",
        "class Ours(StrictProtocol):\n    def _send_data(self): ...",
    ],
)
def test_each_kind_of_use_is_noticed(source):
    assert private_uses(source)


@pytest.mark.parametrize("name", ["_execute_handler", "_send_response"])
def test_each_overridden_method_still_exists_in_pygls(name):
    assert name in vars(protocol.StrictProtocol)
    assert hasattr(LanguageServerProtocol, name)
