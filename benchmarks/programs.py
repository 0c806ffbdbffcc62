"""Valid Touba of any length."""

from __future__ import annotations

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
# Keystrokes go into this line.
EDITED_LINE = "        give base + 1"
# A call is typed in place of this one, since a skill may call more than a function may.
LINE_IN_SKILL = '        give f"Charged: {receipt}"'


def program(lines: int) -> str:
    groups = -(-lines // _GROUP.count("\n"))
    return "module bench\n\n" + "".join(_GROUP.format(n=n) for n in range(groups))
