"""The Python that runs these tests is Windows', and has the project's native dependencies."""

import sys

import z3
from pydantic import TypeAdapter


def test_native_libraries_load() -> None:
    assert sys.platform == "win32"
    assert TypeAdapter(int).validate_python("7") == 7
    assert z3.simplify(z3.IntVal(3) + 4).as_long() == 7
