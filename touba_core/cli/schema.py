"""`touba schema`, which prints the JSON Schemas of Touba's files."""

from __future__ import annotations

import json
from pathlib import Path

import click

from touba_core.cli.console import Refusal, write_output
from touba_core.cli.out_files import check_writable
from touba_core.manifest import json_schema
from touba_core.project.atomic_writes import replace_file
from touba_core.runner.errors import InputError
from touba_core.scenarios.file_format import Scenario

KINDS = (*json_schema.KINDS, "scenario")


@click.command()
@click.argument("kind", type=click.Choice(KINDS), required=False)
@click.option(
    "--out-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write KIND.schema.json here instead. With no KIND, write them all.",
)
@click.option(
    "--describe-only",
    is_flag=True,
    help="Leave out all validation, for an editor in which the language server reports mistakes.",
)
def schema(kind: str | None, out_dir: Path | None, describe_only: bool) -> None:
    """Print the JSON Schema of one kind of Touba's files."""
    if kind is None and out_dir is None:
        raise click.UsageError(f"Give --out-dir, or one of these kinds: {', '.join(KINDS)}.")
    for name in [kind] if kind else KINDS:
        text = json.dumps(_schema(name, describe_only=describe_only), indent=2) + "\n"
        if out_dir is None:
            write_output(text)
            continue
        path = out_dir / f"{name}.schema.json"
        try:
            check_writable(path, "--out-dir")
            replace_file(path, text.encode())
        except InputError as error:
            raise Refusal(str(error)) from error
        except OSError as error:
            raise Refusal(f"{path} cannot be written: {error.strerror}.") from error


def _schema(kind: str, *, describe_only: bool) -> object:
    if kind == "scenario":
        return json_schema.schema_of(Scenario, "Touba scenario", describe_only=describe_only)
    return json_schema.json_schema(kind, describe_only=describe_only)
