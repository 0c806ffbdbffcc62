"""Tries case after case on a target, and keeps the first example of each fault."""

import random
import signal
import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

# The text of each file by its name. A lone surrogate from U+DC80 up stands for a byte that is not UTF-8.
Case = dict[str, str]

# Of processor time, which a busy machine does not stretch. An ordinary case takes far less than a second.
_HANG_SECONDS = 20
_MOST_SHRINKS = 400


class Target(NamedTuple):
    make: Callable[[random.Random], Case]
    # It raises if it finds a fault. Otherwise it tells how far the case got, such as `refused`.
    check: Callable[[Case], str]


class Fault(NamedTuple):
    number: int
    case: Case
    trace: str


class Findings(NamedTuple):
    outcomes: Counter
    # By the exception and the line that raised it.
    faults: dict[str, Fault]


class Hang(KeyboardInterrupt):
    """Of this family so that neither asyncio nor an `except Exception` keeps it in."""


def campaign(target, seed, numbers):
    """A case depends on the seed and its own number, and not on the cases before it."""
    findings = Findings(Counter(), {})
    for number in numbers:
        case = {}
        try:
            with _watched():
                case = target.make(random.Random(f"{seed}/{number}"))
                findings.outcomes[target.check(case)] += 1
        except (Exception, Hang) as error:
            findings.outcomes["fault"] += 1
            findings.faults.setdefault(_kind_of(error), Fault(number, case, traceback.format_exc(-12)))
    return findings


def shrunk(target, case, kind):
    """Drops runs of lines for as long as the fault stays the same."""
    tries = iter(range(_MOST_SHRINKS))
    for name in case:
        lines = case[name].splitlines(keepends=True)
        for size in (64, 16, 4, 2, 1, 1):
            for start, _ in zip(reversed(range(0, len(lines), size)), tries, strict=False):
                fewer = lines[:start] + lines[start + size :]
                if _fault_in(target, smaller := {**case, name: "".join(fewer)}) == kind:
                    case, lines = smaller, fewer
    return case


def _fault_in(target, case):
    try:
        with _watched():
            target.check(case)
    except (Exception, Hang) as error:
        return _kind_of(error)
    return None


def _kind_of(error):
    if isinstance(error, Hang | RecursionError):
        return type(error).__name__
    last = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}"


@contextmanager
def _watched():
    def give_up(*_):
        raise Hang(f"No answer in {_HANG_SECONDS} seconds.")

    before = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _HANG_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
