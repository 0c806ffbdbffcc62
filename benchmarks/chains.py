"""Chains of modules above something that the link checks must look at in every program."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

_STEP = """\
skill Step{n}
    description "Passes it on."
    gives Int
    uses {callee}
    do
        {callee}
            into found
        give found
"""
_TOOL = 'tool Base\n    description "Reads."\n    gives Int\n'
_AGENT = 'agent Base\n    responsibility "Decides."\n    gives Int\n    callable_by strategy other.Run\n'
_CALLER = "strategy Run\n    do\n        stop\n"


class Bottom(NamedTuple):
    """The first module, without its `module` line and its skill."""

    text: str
    callee: str = "Base"
    is_valid: bool = False


BOTTOMS = {
    "an import cycle": Bottom(f"import skill Step1 from link1\n{_TOOL}"),
    "a memory tool": Bottom(
        f"memory Notes\n{_TOOL}    requires memory_read\n    uses memory Notes read\n"
        'skill Read\n    description "Reads."\n    gives Int\n    uses Base\n    memory Notes read\n'
        "    do\n        Base\n            into found\n        give found\n",
        "Read",
        is_valid=True,
    ),
    "an agent with a foreign caller": Bottom(
        f"import strategy Run from other\n{_AGENT}    callable_by strategy Ask\n"
        'strategy Ask\n    description "Asks."\n    gives Int\n    uses Base\n'
        "    do\n        Base\n            into found\n        give found\n",
        "Ask",
        is_valid=True,
    ),
    "an error": Bottom(f"{_TOOL}    requires nothing\n"),
    "a missing import": Bottom(f"import type Gone from gone\n{_TOOL}"),
    "a recursive type": Bottom(
        "type Tree\n    parts are List of Tree\n"
        + _TOOL.replace("Base", "Grow").replace("Int", "Tree")
        + "skill Base\n    gives Int\n    uses Grow\n    do\n        Grow\n        give 1\n"
    ),
}


def write_chain(folder: Path, modules: int, bottom: Bottom) -> list[Path]:
    """Each module's skill calls that of the module before it."""
    (folder / "src").mkdir(parents=True)
    (folder / "src/other.tb").write_text(f"module other\n{_CALLER}")
    paths = [folder / f"src/link{n}.tb" for n in range(modules)]
    for n, path in enumerate(paths):
        head = f"import skill Step{n - 1} from link{n - 1}\n" if n else bottom.text
        step = _STEP.format(n=n, callee=f"Step{n - 1}" if n else bottom.callee)
        path.write_text(f"module link{n}\n{head}{step}")
    return paths
