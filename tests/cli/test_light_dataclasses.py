"""A light dataclass behaves like the standard one with the same options."""

from __future__ import annotations

import copy
from dataclasses import InitVar, asdict, dataclass, field, replace

import pytest

from touba_core.base.light_dataclasses import light_dataclass


def classes(decorator):
    @decorator
    class Base:
        name: str
        count: int = 1

    @decorator
    class Derived(Base):
        items: tuple = field(default_factory=tuple)
        secret: str = field(default="", repr=False, compare=False)
        fixed: int = field(default=7, init=False)
        flag: bool = field(default=False, kw_only=True)

    return Base, Derived


def observed(decorator):
    base, derived = classes(decorator)
    # The base class goes first, so that the derived one could inherit its `__init__` by mistake.
    plain, one = base("a"), derived("a", 2, (3,), "hidden", flag=True)
    others = [
        copy.copy(one),
        replace(one, secret="other"),
        replace(one, count=3),
        derived(name="a"),
        plain,
        ("a", 1),
    ]
    return {
        "shown": [repr(plain), repr(one)],
        "fields": [asdict(one), asdict(derived("b"))],
        "equal": [(one == other, plain == other) for other in others],
        "distinct": len({one, *others}) if derived.__hash__ else None,
        "matched": derived.__match_args__,
        "has_dict": hasattr(one, "__dict__"),
    }


@pytest.mark.parametrize("slots", [False, True])
@pytest.mark.parametrize("options", [{}, {"frozen": True}, {"eq": False}])
def test_it_agrees_with_the_standard_one(options, slots):
    options = {**options, "slots": slots}
    assert observed(light_dataclass(**options)) == observed(dataclass(**options))


@pytest.mark.parametrize("arguments", [(), ("a", 2, (), "", True)])
def test_wrong_arguments_are_refused_on_the_first_call_too(arguments):
    _, derived = classes(light_dataclass())
    with pytest.raises(TypeError, match=r"Derived\.__init__"):
        derived(*arguments)


def test_each_instance_gets_its_own_default_before_post_init_runs():
    @light_dataclass(repr=False)
    class Log:
        first: InitVar[str] = "started"
        lines: list = field(default_factory=list)

        def __post_init__(self, first):
            self.lines.append(first)

    assert [Log().lines, Log("resumed").lines] == [["started"], ["resumed"]]
    assert "started" not in repr(Log())
