"""A project of any number of modules, of 100 lines each.

Every module imports `core` and the module before it, and calls into both. So one interface has every
other module as a user, and the last module's program is the whole project.
"""

from __future__ import annotations

import json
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


_PAY = """
tool Pay
    description "Pays out."
    takes amount as Money
    gives Text
    requires network
"""
_PAYING = """
{kind} Pay{n}
    description "Pays out, with an approval if it is much."
    takes amount as Money
    gives Text
    uses Pay
    do
        if amount.cents > 1000
            human.approve
                with context as amount
                into _approval
        Pay
            with amount as amount
            into receipt
        give receipt
"""
_BINDING = {
    "handler": {"kind": "process", "command": "true", "args": []},
    "grants": ["network"],
    "timeout_ms": 5000,
    "max_payload_bytes": 65536,
}
_RULES = [
    {
        "name": "Much takes an approval",
        "tool": "tool:core/Pay",
        "when": "amount.cents > 1000",
        "approvals": 1,
    },
    {"name": "All of it takes an approval", "tool": "tool:core/Pay", "approvals": 1},
]


def write_paying_project(folder: Path, modules: int) -> list[Path]:
    """`write_project`, with a write in `core` that every module calls, a strategy, a manifest and rules.

    One rule holds, and the other is violated.
    """
    core, *parts = write_project(folder, modules)
    core.write_text(core.read_text() + _PAY)
    for n, part in enumerate(parts, 1):
        text = part.read_text().replace("import function", "import tool Pay from core\nimport function", 1)
        part.write_text(text + _PAYING.format(n=n, kind="strategy" if part is parts[-1] else "skill"))
    write = {"kind": "external_write", "retry_mode": "none"}
    bindings = {"tool:core/Pay": _BINDING | {"effect_contract": write}}
    bindings |= {
        f"tool:{path.stem}/Charge{n}": _BINDING | {"effect_contract": {"kind": "none"}}
        for path in (parts[-1], core)
        for n in range(2)
    }
    manifest = {"manifest_version": "touba-manifest-v1", "bindings": bindings}
    (folder / "touba.manifest.json").write_text(json.dumps(manifest))
    (folder / "touba.rules.json").write_text(json.dumps({"rules_version": "touba-rules-v1", "rules": _RULES}))
    return [core, *parts]
