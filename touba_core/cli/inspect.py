"""`touba inspect`: reports what the given files hold, as text or JSON, and opens no other file."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

import click

from touba_core.base.printable import visible
from touba_core.cli.console import Refusal, indented, write_output
from touba_core.cli.out_files import check_writable, write_file
from touba_core.project.disk import real_path
from touba_core.runner import artifacts as kinds
from touba_core.runner.artifacts import Artifact, compare_with_air, read_artifact
from touba_core.runner.errors import InputError
from touba_core.runner.types import Object, Value

_PATH = click.Path(path_type=Path, readable=False)
_FLAGS = {
    "source": ((kinds.SOURCE,), "A .tb file."),
    "air": ((kinds.AIR,), "An AIR file."),
    "trace": ((kinds.TRACE, kinds.RESULT), "A trace or a run result."),
    "manifest": ((kinds.MANIFEST,), "A manifest."),
    "resource_bindings": ((kinds.RESOURCES,), "Resource bindings."),
    "run_plan": ((kinds.PLAN,), "A run plan."),
}
_INDENT = "  "
# The items of these lists are sentences, or their order matters.
_ONE_TO_A_LINE = ("problems", "clauses", "calls", "imports", "comparison")
# For other keys, `false` is the usual case and is left out.
_SHOWN_WHEN_FALSE = ("enabled", "active")


def _with_kind_flags(command: Callable[..., None]) -> Callable[..., None]:
    for name, (_, help) in reversed(_FLAGS.items()):
        flag = f"--{name.replace('_', '-')}"
        command = click.option(flag, multiple=True, type=_PATH, metavar="FILE", help=help)(command)
    return command


@click.command()
@click.argument("files", metavar="[FILE]...", nargs=-1, type=_PATH)
@_with_kind_flags
@click.option("--json", "as_json", is_flag=True, help="Report in JSON.")
@click.option("--report-out", type=_PATH, metavar="FILE", help="Also write the report to this file.")
def inspect(
    files: tuple[Path, ...], as_json: bool, report_out: Path | None, **flagged: tuple[Path, ...]
) -> None:
    """Report what files hold, and why a run failed.

    Reads source, AIR, traces, run results, manifests, resource bindings, run plans and scenarios, and opens
    no other file. Exits 1 if a file has problems, and 2 if a file is none of these kinds.
    """
    given: list[tuple[Path, tuple[str, ...]]] = [(path, ()) for path in files]
    given += ((path, expected) for name, (expected, _) in _FLAGS.items() for path in flagged[name])
    if not given:
        raise click.UsageError("Name a file to inspect.")
    if report_out and real_path(report_out) in (real_path(path) for path, _ in given):
        raise Refusal(f"--report-out would overwrite {report_out}, which is being inspected.")
    try:
        if report_out:
            check_writable(report_out, "--report-out")
        found = [read_artifact(path, expected) for path, expected in given]
    except InputError as error:
        raise Refusal(str(error)) from error
    text = (indented if as_json else report_text)(_report(found))
    if report_out:
        try:
            write_file(report_out, text)
        except OSError as error:
            raise Refusal(f"{report_out} cannot be written: {error.strerror}.") from error
    write_output(text)
    raise SystemExit(1 if any(artifact.facts.get("problems") for artifact in found) else 0)


def _report(found: list[Artifact]) -> Object:
    return {
        "inspect_version": "touba-inspect-v1",
        "inputs": [str(artifact.path) for artifact in found],
        "artifact": found[0].kind if len(found) == 1 else "multi_artifacts",
        "artifacts": [{"kind": one.kind, "path": str(one.path), "facts": one.facts} for one in found],
        "comparison": compare_with_air(found),
    }


def report_text(report: Object) -> str:
    """Renders the JSON report as text, so that the two forms cannot disagree."""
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
    """Renders an object as a heading, which is its first value, and a line for each other key."""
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
