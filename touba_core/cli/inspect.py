"""`touba inspect`: reports on a stored run, or on what the given files hold, as text or JSON."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from touba_core.base.printable import visible
from touba_core.base.run_ids import is_run_id
from touba_core.cli.completion import run_ids_or_files
from touba_core.cli.console import Refusal, command_line, indented, write_output
from touba_core.cli.out_files import check_writable, is_same_file, write_file, write_private_file
from touba_core.cli.run.remedies import with_flags
from touba_core.project.disk import real_path
from touba_core.runner import artifacts as kinds
from touba_core.runner.artifacts import Artifact, compare_with_air, read_artifact
from touba_core.runner.errors import CannotRunError, InputError
from touba_core.runner.history import NO_TRACE, Store, program_that_ran, stored_trace
from touba_core.runner.run_lookup import run_named
from touba_core.runner.types import AdmissionError, Object, Value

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
@click.argument("files", metavar="[RUN_ID | FILE...]", nargs=-1, type=_PATH, shell_complete=run_ids_or_files)
@_with_kind_flags
@click.option("--json", "as_json", is_flag=True, help="Report in JSON.")
@click.option("--report-out", type=_PATH, metavar="FILE", help="Also write the report to this file.")
@click.option("--full", "is_full", is_flag=True, help="For a run: cut no long value.")
@click.option("--trace-out", type=_PATH, metavar="FILE", help="For a run: also write its trace to this file.")
@click.option("--project", type=_PATH, metavar="DIR", help="For a run: the project that holds it.")
@click.option(
    "--human-checkpoint-store", "store_file", type=_PATH, metavar="FILE", help="Use FILE.runs instead."
)
def inspect(
    files: tuple[Path, ...],
    as_json: bool,
    report_out: Path | None,
    is_full: bool,
    trace_out: Path | None,
    project: Path | None,
    store_file: Path | None,
    **flagged: tuple[Path, ...],
) -> None:
    """Report what a run did, or what files hold.

    For a RUN_ID, or `last`, it shows the inputs, the calls, the writes, who decided what, the exchanges with
    models, and why the run ended. It only reads the run's journal.

    It also reads source, AIR, traces, run results, manifests, resource bindings, run plans and scenarios, and
    then opens no other file. Exits 1 if a file has problems, and 2 if a file is none of these kinds.
    """
    must_be_run = bool(is_full or trace_out or project or store_file)
    name = str(files[0]) if len(files) == 1 and not any(flagged.values()) else ""
    try:
        if is_run_id(name) and (must_be_run or not os.path.isfile(name)):
            if run := run_named(name, project, store_file, project_option="--project"):
                _inspect_run(*run, as_json, is_full, report_out, trace_out)
                return
            if must_be_run or not (os.path.lexists(name) or name.endswith((".tb", ".json"))):
                raise Refusal(*_no_such_run(name))
    except AdmissionError as error:
        raise Refusal(error.message) from error
    except CannotRunError as error:
        raise Refusal(str(error)) from error
    if must_be_run:
        raise click.UsageError("--full, --trace-out, --project and --human-checkpoint-store need one RUN_ID.")
    given: list[tuple[Path, tuple[str, ...]]] = [(path, ()) for path in files]
    given += ((path, expected) for name, (expected, _) in _FLAGS.items() for path in flagged[name])
    if not given:
        raise click.UsageError("Name a file to inspect, or a run by its id or as `last`.")
    if report_out and real_path(report_out) in (real_path(path) for path, _ in given):
        raise Refusal(f"--report-out would overwrite {report_out}, which is being inspected.")
    try:
        if report_out:
            check_writable(report_out, "--report-out")
        found = [read_artifact(path, expected) for path, expected in given]
    except InputError as error:
        raise Refusal(str(error)) from error
    for failure in filter(None, (artifact.facts.get("failure") for artifact in found)):
        failure["what_to_change"] = with_flags(failure["code"], failure["what_to_change"])
    text = (indented if as_json else report_text)(_report(found))
    if report_out:
        try:
            write_file(report_out, text)
        except OSError as error:
            raise Refusal(f"{report_out} cannot be written: {error.strerror}.") from error
    write_output(text)
    raise SystemExit(1 if any(artifact.facts.get("problems") for artifact in found) else 0)


def _no_such_run(name: str) -> tuple[str, str]:
    lack = "There are no runs here" if name == "last" else f"There is no run or file `{name}`"
    return (
        f"{lack}. `{command_line('runs')}` lists the runs, and --project names another project.",
        "A run that ended before it called a tool or a model, or asked a person, is not stored.",
    )


def _inspect_run(
    store: Store, run_id: str, as_json: bool, is_full: bool, report_out: Path | None, trace_out: Path | None
) -> None:
    # Imported here because it loads the whole runtime, which a file does not need.
    from touba_core.cli.run.inspection import run_report_text

    text = run_report_text(store, run_id, as_json=as_json, is_full=is_full)
    outputs = {}
    if report_out:
        check_writable(report_out, "--report-out")
        outputs[report_out] = text
    if trace_out:
        check_writable(trace_out, "--trace-out")
        if report_out and is_same_file(report_out, trace_out):
            raise Refusal("--report-out and --trace-out name the same file.")
        if (trace := stored_trace(store, run_id, program_that_ran(store, run_id))) is None:
            raise Refusal(NO_TRACE)
        outputs[trace_out] = indented(trace)
    for path, written in outputs.items():
        try:
            # The report has the run's values, which the journal keeps from other users.
            (write_private_file if path == report_out else write_file)(path, written)
        except OSError as error:
            raise Refusal(f"{path} cannot be written: {error.strerror}.") from error
    write_output(text)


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
