"""`touba verify` against `touba compile`, and on rows of conditions: `python -m benchmarks.verification`."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import click

from benchmarks.commands import HEADING, Command, measured, row
from touba_core.project.workspace import Workspace
from touba_core.review.entries import ProjectEntries

_FEW, _MANY = 10, 60
_HEAD = """\
module app

tool Note
    description "Notes a case."
    takes code as Int
    gives Int

tool Pay
    description "Pays."
    takes cents as Int
    gives Text

type Case
{fields}
strategy Decide
    takes given as Case, cents as Int
    gives Text
    uses Note
    uses Pay
    do
"""
_END = """\
        human.approve
            with context as cents
            with role as "manager"
            into _signed
        Pay
            with cents as cents
            into receipt
        give receipt
"""
# Each condition reads a field of its own, so with calls or approvals n of them make 2^n paths.
_INSIDE = {
    "a `give`": ['give "Case {n}."'],
    "a call": ["Note", "    with code as given.score{n}"],
    "an approval": [
        "human.approve",
        "    with context as cents",
        '    with distinct_from as "initiator_and_previous"',
        "    into _signed{n}",
    ],
}
_RULES: list[dict[str, object]] = [
    {"name": "A manager approves", "approvals": 1, "role": "manager"},
    {"name": "The amount is shown", "shown": ["cents"]},
    {"name": "No model sets it", "not_from_model": ["cents"]},
    {"name": "It is paid once", "max_calls": 1},
]


def _binding(**effect_contract: str) -> dict[str, object]:
    handler = {"kind": "process", "command": "true", "args": []}
    limits = {"timeout_ms": 5000, "max_payload_bytes": 65536}
    return {"handler": handler, "grants": [], "effect_contract": effect_contract, **limits}


def _write_conditions(folder: Path, count: int, inside: list[str]) -> Path:
    (folder / "src").mkdir(parents=True)
    lines = ["if given.score{n} + cents > {n}00", *(f"    {line}" for line in inside)]
    body = "".join(f"        {line.format(n=n)}\n" for n in range(1, count + 1) for line in lines)
    fields = "".join(f"    score{n} is Int\n" for n in range(1, count + 1))
    (folder / "src/app.tb").write_text(_HEAD.format(fields=fields) + body + _END)
    rules = [rule | {"tool": "tool:app/Pay"} for rule in _RULES]
    (folder / "touba.rules.json").write_text(json.dumps({"rules_version": "touba-rules-v1", "rules": rules}))
    bindings = {
        "tool:app/Note": _binding(kind="none"),
        "tool:app/Pay": _binding(kind="external_write", retry_mode="none"),
    }
    manifest = {"manifest_version": "touba-manifest-v1", "bindings": bindings}
    (folder / "touba.manifest.json").write_text(json.dumps(manifest))
    return folder


def _verifying(folder: Path) -> Command:
    rules = folder / "touba.rules.json"
    count = len(json.loads(rules.read_text())["rules"]) if rules.exists() else 0

    def is_decided(output: IO[bytes]) -> bool:
        report = json.load(output)
        is_complete = all(one["code"] != "VerificationIncomplete" for one in report["warnings"])
        return is_complete and [rule["verdict"] for rule in report["rules"]] == ["proved"] * count

    return Command(folder, ["verify", "--json"], is_decided)


def _against_compiling(work: str, folder: Path, rounds: int) -> str:
    source = ProjectEntries(Workspace().snapshot, folder.resolve()).entries[0].source
    compiling = Command(folder, ["compile", str(source), "--stdout"], lambda air: bool(json.load(air)))
    floor, usage = measured({"compile": compiling, "verify": _verifying(folder)}, rounds).values()
    return row(f"`verify`, {work}", usage, usage.seconds / floor.seconds, "`compile`", 5)


def report(projects: Iterable[Path] = (), rounds: int = 5) -> None:
    click.echo(HEADING)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        click.echo(_against_compiling("expense claims", Path(__file__).with_name("expenses"), rounds))
        for project in projects:
            click.echo(_against_compiling(project.resolve().name, project, rounds))
        for index, (what, inside) in enumerate(_INSIDE.items()):
            commands = {
                f"{count} with {what}": _verifying(
                    _write_conditions(folder / f"{index}-{count}", count, inside)
                )
                for count in (_FEW, _MANY)
            }
            few, many = measured(commands, rounds).values()
            work = f"`verify`, {_MANY} `if`s with {what} in each"
            click.echo(row(work, many, many.seconds / few.seconds, f"{_FEW} of them", 10))


@click.command()
@click.argument("projects", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--rounds", default=5, show_default=True, type=click.IntRange(1))
def main(projects: tuple[Path, ...], rounds: int) -> None:
    """Measures `touba verify` on our projects, and on these too. All their rules must be provable."""
    report(projects, rounds)


if __name__ == "__main__":
    main()
