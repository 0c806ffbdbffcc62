"""How an entry's name is resolved in a program of several modules."""

import json

import pytest

from tests.support import compiled
from touba_core.runtime.admission import find_entry, load_program
from touba_core.runtime.errors import AdmissionError


@pytest.fixture
def program():
    """`Total` is in the main module and in another, and `Sum` is in two others."""
    loaded = load_program(json.dumps(compiled("tool Total\n    gives Int\ntool Sum\n    gives Int\n")))
    total, other = loaded.callables["tool:app/Total"], loaded.callables.pop("tool:app/Sum")
    loaded.callables |= {"tool:a/Total": total, "tool:a/Sum": other, "tool:b/Sum": other}
    return loaded


def test_the_main_modules_declaration_wins_and_a_ref_names_any(program):
    assert find_entry(program, "Total") == "tool:app/Total"
    assert find_entry(program, "tool:a/Total") == "tool:a/Total"


def test_a_name_of_several_other_modules_lists_their_refs(program):
    with pytest.raises(AdmissionError, match="`tool:a/Sum` or `tool:b/Sum`"):
        find_entry(program, "Sum")
