"""Ordinary functions that are run in steps."""

from functools import cached_property

import pytest

from touba_core.base import cooperative
from touba_core.base.cooperative import checkpoint, finished, in_steps


@pytest.fixture(autouse=True)
def every_checkpoint_pauses(monkeypatch):
    monkeypatch.setattr(cooperative, "_STEP_SECONDS", -1)


def test_work_advances_only_while_it_is_stepped():
    done = []

    def work():
        done.append("first")
        checkpoint()
        finished(done.append(name) for name in ("second", "third"))
        return "result"

    steps = in_steps(work)
    next(steps)
    assert done == ["first"]
    next(steps)
    assert done == ["first", "second"]
    assert finished(steps) == "result"


def test_closing_unwinds_the_work():
    done = []

    def work():
        try:
            checkpoint()
            done.append("the rest")
        finally:
            done.append("unwound")

    next(steps := in_steps(work))
    steps.close()
    assert done == ["unwound"]


def test_an_error_reaches_the_caller():
    with pytest.raises(ValueError, match="invalid literal"):
        finished(in_steps(lambda: int("one")))


def test_work_never_pauses_inside_a_cached_property():
    class Holder:
        @cached_property
        def value(self):
            checkpoint()

    assert list(in_steps(lambda: Holder().value)) == []
