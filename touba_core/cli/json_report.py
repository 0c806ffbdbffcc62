"""What `--json` prints."""

from __future__ import annotations

import json
from collections.abc import Iterable
from itertools import groupby

from touba_core.cli.streams import write_output
from touba_core.project.byte_spans import ByteIndex
from touba_core.project.program import Report, in_file_order
from touba_core.project.snapshot import Snapshot


def write_check(snapshot: Snapshot, errors: list[Report], warnings: list[Report]) -> None:
    report = {
        "ok": not errors,
        "diagnostics": _entries(snapshot, errors),
        "warnings": _entries(snapshot, warnings),
    }
    write_output(_rendered(report))


def write_compile(snapshot: Snapshot, errors: list[Report], air: str | None) -> None:
    report = {"ok": not errors, "air": air and json.loads(air), "diagnostics": _entries(snapshot, errors)}
    write_output(_rendered(report))


def _rendered(report: object) -> str:
    return json.dumps(report, indent=2, ensure_ascii=False) + "\n"


def _entries(snapshot: Snapshot, reports: Iterable[Report]) -> list[object]:
    entries: list[object] = []
    for path, in_file in groupby(in_file_order(reports), key=lambda report: report.span.path):
        index = ByteIndex(snapshot.source(path))
        entries += (
            {
                "code": report.code,
                "message": report.sentences,
                "source_ref": {"source_id": str(path), **index.span(*report.span[1:])._asdict()},
            }
            for report in in_file
        )
    return entries
