"""The diagnostics that an editor shows in one file. A source is taken as the entry of its program."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

from touba_core.base.codes import Code, Hint
from touba_core.base.places import FileSpan
from touba_core.ide.scenarios.files import scenario_file
from touba_core.project.disk import is_json
from touba_core.project.program import Program, Related, Report, in_file_order
from touba_core.project.snapshot import Snapshot

# No editor can show more to any purpose, and each one costs time on every keystroke.
MOST_SHOWN = 1000
_MOST_RELATED = 10


def diagnostics(snapshot: Snapshot, path: Path) -> list[Report]:
    # The checks of JSON are imported here, so that a source's first diagnostics do not wait for them.
    if scenario := scenario_file(snapshot, path):
        from touba_core.ide.scenarios.checks import scenario_diagnostics

        return _capped(in_file_order(scenario_diagnostics(snapshot, scenario)))
    if is_json(path):
        from touba_core.ide.host.checks import host_diagnostics

        return _capped(in_file_order(host_diagnostics(snapshot, path)))
    program = snapshot.program(path)
    return _shown(program, program.errors, snapshot.advice(path))


def preparations(snapshot: Snapshot, path: Path) -> Iterator[Callable[[], object]]:
    """What is left to do of the bulk of a JSON file's check, in steps so short that typing need not wait."""
    if is_json(path):
        from touba_core.ide.host import checks

        yield from checks.preparations(snapshot, path)


def draft_diagnostics(snapshot: Snapshot, path: Path) -> list[Report]:
    """Those that need no look at more of the program than the file itself looks into."""
    return _capped(in_file_order(snapshot.program(path).own_reports()))


def closed_file_diagnostics(snapshot: Snapshot, path: Path) -> list[Report]:
    """For a list of the whole project's problems, in which one mistake should stand once.

    So an error that an imported file shows itself is left out, and so are hints, which only fade code.
    """
    program = snapshot.program(path)
    errors = [*program.placed(program.entry, program.entry.errors), *program.link_errors]
    warnings = [report for report in snapshot.advice(path) if not isinstance(report.code, Hint)]
    return _shown(program, errors, warnings)


def _shown(program: Program, errors: list[Report], advice: list[Report]) -> list[Report]:
    errors, path = in_file_order(errors), program.entry.path
    own = [report for report in errors if report.span.path == path]
    foreign = [report for report in errors if report.span.path != path]
    return _capped([*_on_imports(program, foreign), *own, *in_file_order(advice)])


def _capped(found: list[Report]) -> list[Report]:
    if len(found) > MOST_SHOWN:
        last, hidden = found[MOST_SHOWN - 1], len(found) - MOST_SHOWN
        found[MOST_SHOWN - 1 :] = [last._replace(help=f"{hidden:,} more diagnostics are not shown.")]
    return found


def _on_imports(program: Program, foreign: list[Report]) -> Iterator[Report]:
    """An error in another file stops this one from compiling, so the import that leads there shows it."""
    if not foreign:
        return
    entry = program.entry
    imports = {
        line.module.text: entry.item(ordinal).span(line.module)
        for ordinal, line in reversed(entry.scope.outline.imports.items())
    }
    groups: dict[tuple[FileSpan, Code], list[Report]] = {}
    for report in foreign:
        at = imports.get(program.load.reached_through.get(report.span.path, ""), entry.name_span)
        groups.setdefault((at, report.code), []).append(report)
    for (at, code), (first, *others) in groups.items():
        more = f" (and {len(others):,} more of this kind)" if others else ""
        related = [
            Related(first.span, first.message),
            *first.related,
            *(Related(other.span, other.message) for other in others[:_MOST_RELATED]),
        ]
        package = program.layout.package_of(first.span.path)
        of_package = f" of the package `{package.name}`" if package else ""
        message = f"In `{first.span.path.name}`{of_package}{more}: {first.message}"
        yield Report(at, code, message, first.help, tuple(related))
