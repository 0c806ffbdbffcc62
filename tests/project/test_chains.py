"""A chain of modules costs work in proportion to its length, whatever lies under it."""

import sys

import pytest

from benchmarks.chains import BOTTOMS, write_chain
from touba_core.ide.project_check import Selection, check_selection
from touba_core.project.workspace import Workspace


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize("shape", BOTTOMS)
def test_each_further_module_costs_the_same_number_of_calls(tmp_path, shape, order):
    def calls(modules):
        paths = write_chain(tmp_path.resolve() / str(modules), modules, BOTTOMS[shape])
        count = 0

        def counting(frame, event, _):
            nonlocal count
            count += event == "call" and "touba_core" in frame.f_code.co_filename

        sys.setprofile(counting)
        try:
            result = check_selection(Workspace().snapshot, Selection(list(order(paths)), {}))
        finally:
            sys.setprofile(None)
        assert (not result.errors) == BOTTOMS[shape].is_valid, result.errors
        return count

    # This fills the caches that outlive a workspace, such as the lexer's cache of words.
    calls(31)
    short, middle, long = calls(10), calls(20), calls(30)
    assert long - middle == middle - short
