"""A project of any number of modules, of 100 lines each.

Every module imports `core` and the module before it, and calls into both. So one interface has every
other module as a user, and the last module's program is the whole project.
"""

from __future__ import annotations

from pathlib import Path

from benchmarks.programs import groups, python_program

SIGNATURE_LINE = "    takes amount as Money"

_CORE = f"""\
module core

type Money
    cents is Int
    currency is Text

function Rounded
{SIGNATURE_LINE}
    gives Int
    do
        give amount.cents // 100

function Total0
    takes owed as Money
    gives Int
    do
        give owed.cents

"""
_PART = """\
module part{n}

import type Money from core
import function Rounded from core
import function Total{before} from {module_before}

function Total{n}
    takes owed as Money
    gives Int
    do
        Total{before}
            with owed as owed
            into earlier
        Rounded
            with amount as owed
            into own
        give earlier + own

"""
_END = """\
enum Size
    small
    large

function SizeOf
    takes order as Order0, limit as Int
    gives Size
    do
        Fee0
            with order as order
            into fee
        if order.cents + fee > limit
            give Size.large
        give Size.small
"""


def write_project(folder: Path, modules: int) -> list[Path]:
    """Returns the sources, with `core` first."""
    headers = {"core": _CORE} | {
        f"part{n}": _PART.format(n=n, before=n - 1, module_before=f"part{n - 1}" if n > 1 else "core")
        for n in range(1, modules)
    }
    (folder / "src").mkdir()
    for name, header in headers.items():
        (folder / f"src/{name}.tb").write_text(header + groups(2) + _END)
    return [folder / f"src/{name}.tb" for name in headers]


_PYTHON_CORE = """\
@dataclass
class Money:
    cents: int
    currency: str


def rounded(amount: Money) -> int:
    return amount.cents // 100


def total0(owed: Money) -> int:
    return owed.cents


"""
_PYTHON_PART = """\
from core import Money
from core import rounded
from {module_before} import total{before}


def total{n}(
    owed: Money,
) -> int:
    earlier = total{before}(
        owed=owed,
    )
    own = rounded(
        amount=owed,
    )
    return earlier + own


"""
_PYTHON_END = """\
class Size(Enum):
    small = 1
    large = 2


def size_of(order: Order0, limit: int) -> Size:
    fee = fee0(
        order=order,
    )
    if order.cents + fee > limit:
        return Size.large
    return Size.small
"""


def write_python_project(folder: Path, modules: int) -> None:
    """The same declarations and imports as `write_project`, in Python."""
    imports, _, body = python_program(60).partition("\n")
    folder.mkdir()
    for n in range(modules):
        before = f"part{n - 1}" if n > 1 else "core"
        header = _PYTHON_PART.format(n=n, before=n - 1, module_before=before) if n else _PYTHON_CORE
        text = f"{imports}\nfrom enum import Enum\n{header}{body}{_PYTHON_END}"
        (folder / (f"part{n}.py" if n else "core.py")).write_text(text)
