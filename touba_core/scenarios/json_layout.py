"""JSON as a person would lay it out: whatever fits on a line stays on one."""

from __future__ import annotations

import json
import re

from touba_core.base.printable import visible

_WIDTH = 100
_SPELT_OUT = re.compile(r"[^ -~]")


def one_line(value: object) -> str:
    """Writes JSON on one line, and escapes any character that would hide or reorder its neighbours."""

    def safe(found: re.Match[str]) -> str:
        return found[0] if visible(found[0]) == found[0] else f"\\u{ord(found[0]):04x}"

    return _SPELT_OUT.sub(safe, json.dumps(value, ensure_ascii=False))


def laid_out(value: object, indent: str = "", taken: int = 0) -> str:
    """Writes JSON over as few lines as fit. `taken` is the width of the key before the value."""
    line = one_line(value)
    if (
        not value
        or not isinstance(value, dict | list)
        or (indent and len(indent) + taken + len(line) < _WIDTH)
    ):
        return line
    keys = [f"{one_line(key)}: " for key in value] if isinstance(value, dict) else [""] * len(value)
    parts, inner = value.values() if isinstance(value, dict) else value, f"{indent}  "
    lines = (inner + key + laid_out(part, inner, len(key)) for key, part in zip(keys, parts, strict=True))
    return "\n".join([line[0], ",\n".join(lines), indent + line[-1]])
