"""Valid Touba of any length, and Python of the same shape."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

_GROUP = """\
type Order{n}
    number is Text format "digits"
    cents is Int min 0
    notes are List of Text default []

tool Charge{n}
    description "Charges a card."
    takes order as Order{n}
    gives Text
    requires network

function Fee{n}
    takes order as Order{n}
    gives Int
    do
        bind base as Int = order.cents // 100
        if base > 50
            give 50
        give base + 1

skill Collect{n}
    description "Charges an order with its fee."
    takes order as Order{n}
    gives Text
    uses Charge{n}
    do
        Fee{n}
            with order as order
            into fee
        Charge{n}
            with order as copy order {{ cents as order.cents + fee }}
            into receipt
        give f"Charged: {{receipt}}"

"""
# The same declarations in the same number of lines.
_PYTHON_GROUP = """\
@dataclass
class Order{n}:
    number: str
    cents: int
    notes: list[str] = field(default_factory=list)


def charge{n}(order: Order{n}) -> str:
    '''Charges a card.'''
    raise NotImplementedError(order)


def fee{n}(
    order: Order{n},
) -> int:
    base: int = order.cents // 100
    if base > 50:
        return 50
    return base + 1


def collect{n}(
    order: Order{n},
) -> str:
    '''Charges an order with its fee.'''
    fee = fee{n}(
        order=order,
    )
    receipt = charge{n}(
        order=replace(order, cents=order.cents + fee),
    )
    return f"Charged: {{receipt}}"


"""
# Keystrokes go into this line.
EDITED_LINE = "        give base + 1"
# A call is typed in place of this one, since a skill may call more than a function may.
LINE_IN_SKILL = '        give f"Charged: {receipt}"'


def program(lines: int) -> str:
    return "module bench\n\n" + groups(-(-lines // _GROUP.count("\n")))


def groups(count: int) -> str:
    return "".join(_GROUP.format(n=n) for n in range(count))


def python_program(lines: int) -> str:
    count = -(-lines // _PYTHON_GROUP.count("\n"))
    imports = "from dataclasses import dataclass, field, replace\n\n"
    return imports + "".join(_PYTHON_GROUP.format(n=n) for n in range(count))


class Language(NamedTuple):
    name: str
    edited_line: str
    # The same line with a name that is not declared.
    wrong_line: str

    def write(self, folder: Path, lines: int) -> Path:
        """Returns the path of the program."""
        if self is TOUBA:
            (path := folder / "bench.tb").write_text(program(lines))
        else:
            (path := folder / "bench.py").write_text(python_program(lines))
            # Without it, pyrefly shows no type errors.
            (folder / "pyrefly.toml").touch()
        return path


TOUBA = Language("touba", EDITED_LINE, "        give nothing")
PYTHON = Language("python", "    return base + 1", "    return nothing")
