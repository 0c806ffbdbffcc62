"""The report as text. It is drawn from the JSON, so the two cannot disagree."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.base.printable import visible
from touba_core.runtime.values import Object, Value

_INDENT = "  "
# Their items are sentences, or stand in an order that matters.
_ONE_TO_A_LINE = ("problems", "clauses", "calls", "imports", "comparison")
# Elsewhere, `false` is the usual case and is left out.
_SHOWN_WHEN_FALSE = ("enabled", "active")


def report_text(report: Object) -> str:
    lines = [f"Touba Inspect {report['inspect_version']}", *(f"Input {path}" for path in report["inputs"])]
    lines.append(f"Artifact {report['artifact']}")
    for artifact in report["artifacts"]:
        mark = " (rehearsal)" if artifact["facts"].get("rehearsal") else ""
        lines += ["", f"== {artifact['kind']}{mark}: {artifact['path']}", *_section(artifact["facts"])]
    lines += _section({"comparison": report["comparison"]})
    return "".join(f"{visible(line).rstrip()}\n" for line in lines)


def _section(facts: Object) -> Iterator[str]:
    shown = _shown(facts)
    blocks = {key: value for key, value in shown.items() if _is_block(key, value)}
    short = {
        _label(key).capitalize().replace("Air", "AIR"): value
        for key, value in shown.items()
        if key not in blocks
    }
    width = max(map(len, short), default=0)
    yield from (f"{label:<{width}}  {_inline(value)}" for label, value in short.items())
    for key, value in blocks.items():
        yield from ("", _label(key).capitalize())
        yield from (_INDENT + line for line in _block(key, value))


def _shown(facts: Object) -> Object:
    return {
        key: value
        for key, value in facts.items()
        if value not in (None, "", [], {}) and (value is not False or key in _SHOWN_WHEN_FALSE)
    }


def _is_block(key: str, value: Value) -> bool:
    return key in ("failure", *_ONE_TO_A_LINE) or (isinstance(value, list) and isinstance(value[0], dict))


def _block(key: str, value: Value) -> Iterator[str]:
    for item in value if isinstance(value, list) else [value]:
        if not isinstance(item, dict):
            yield item
        elif key == "chronology":
            place = f"  ({item['place']})" if item["place"] else ""
            time = f"{item['at'].partition('T')[2]} " if item["at"] else ""
            yield f"{item['index']:>4} {time}{item['kind']}  {_inline(item['facts'])}{place}"
        elif key == "limits":
            yield f"{item['kind']} {item['value']}" + (f", set by {item['source']}" if item["source"] else "")
        elif key == "declarations":
            yield f"{item['kind']} {item['name']}  (line {item['line']})"
            yield from (_INDENT + clause for clause in item["clauses"])
        else:
            yield from _record(item)


def _record(item: Object) -> Iterator[str]:
    """Its first value is its heading."""
    (_, heading), *others = item.items()
    yield str(heading)
    for key, value in _shown(dict(others)).items():
        if key in _ONE_TO_A_LINE:
            yield from (f"{_INDENT}{_label(key)}:", *(_INDENT * 2 + line for line in value))
        else:
            yield f"{_INDENT}{_label(key)}: {_inline(value)}"


def _label(key: str) -> str:
    return key.replace("_", " ")


def _inline(value: Value) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_inline(one)}" for key, one in value.items())
    if isinstance(value, list):
        return ", ".join(map(_inline, value))
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)
