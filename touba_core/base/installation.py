"""The command that adds libraries to this copy of touba-lsp, for the way in which it was installed.

No command asks a package index for `touba-lsp`: it is on none, so that name could fetch a stranger's package.
The modules that read the installation's records are slow to import, and only an error message needs them.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from touba_core.base.terminal import shell_command

_NAME = "touba-lsp"


def extra_command(extra: Literal["mcp", "models"]) -> str:
    """The command that adds one of our extras."""
    return _uv_tool_command(extras=[extra]) or _environment_command(_requirements_of(extra))


def library_command(requirement: str) -> str:
    """The command that adds another library, given as a requirement."""
    return _uv_tool_command(libraries=[requirement]) or _environment_command([requirement])


def _environment_command(requirements: Sequence[str]) -> str:
    prefix = Path(sys.prefix)
    if (prefix / "pipx_metadata.json").is_file():
        return shell_command(["pipx", "inject", prefix.name, *requirements])
    if find_spec("pip") is None:
        return shell_command(["uv", "pip", "install", "--python", sys.executable, *requirements])
    return shell_command([sys.executable, "-m", "pip", "install", *requirements])


def _requirements_of(extra: str) -> list[str]:
    from importlib.metadata import PackageNotFoundError, requires

    try:
        declared = [line.partition(";") for line in requires(_NAME) or ()]
    except PackageNotFoundError:
        declared = []
    marker = re.compile(rf"extra == ['\"]{extra}['\"]")
    found = [requirement.strip() for requirement, _, condition in declared if marker.search(condition)]
    # A checkout has no record of the extra if it was never installed, or installed before it had one.
    return found or [f"{Path(__file__).parents[2]}[{extra}]"]


def _uv_tool_command(extras: Sequence[str] = (), libraries: Sequence[str] = ()) -> str | None:
    """Repeats this copy's `uv tool install` with more, since uv removes whatever the command leaves out.

    It is None for any other install, and for one that cannot be repeated, as when its clone is gone.
    """
    import tomllib

    try:
        receipt = tomllib.loads((Path(sys.prefix) / "uv-receipt.toml").read_text(encoding="utf-8"))
        ours, *others = receipt["tool"]["requirements"]
    except (OSError, ValueError, KeyError):
        return None
    source = ours.get("directory") or ours.get("path") or ours.get("editable")
    from_index = all(other.keys() <= {"name", "extras", "specifier"} for other in others)
    if ours.get("name") != _NAME or not (source and Path(source).exists() and from_index):
        return None
    wanted = source + _bracketed([*ours.get("extras", ()), *extras])
    words = ["uv", "tool", "install", *(["--editable"] if "editable" in ours else []), wanted]
    for library in (*map(_requirement, others), *libraries):
        words += ["--with", library]
    return shell_command(words)


def _requirement(recorded: dict[str, Any]) -> str:
    return f"{recorded['name']}{_bracketed(recorded.get('extras', ()))}{recorded.get('specifier', '')}"


def _bracketed(extras: Sequence[str]) -> str:
    return f"[{','.join(sorted(set(extras)))}]" if extras else ""
