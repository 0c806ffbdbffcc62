"""Turns a command line into `Flags`. One that is wrong is an admission refusal like any other."""

from __future__ import annotations

from itertools import pairwise
from pathlib import Path
from typing import Any

import click

from touba_core.cli.out_files import is_same_file
from touba_core.cli.run.flags import NOT_OFFERED, SECTIONS, Flags, check_combination, option_of
from touba_core.cli.run.refusals import bad_usage
from touba_core.cli.run.session import session_for

_OUTPUT_FLAGS = ("--output", "--trace-out")


class RunCommand(click.Command):
    """Its callback gets the flags of the table as `flags`."""

    def __init__(self, name: str, **keys: Any) -> None:
        super().__init__(name, **keys)
        self._sections: dict[str, list[click.Parameter]] = {}
        self._gathered: list[click.Parameter] = [
            one for one in self.params if isinstance(one, click.Argument)
        ]
        for title, flags in SECTIONS.items():
            offered = (flag for flag in flags if name in (flag.only_in or name).split())
            self._sections[title] = list(map(option_of, offered))
            self.params += self._sections[title]
            self._gathered += self._sections[title]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        others = [one for one in self.get_params(ctx) if one not in self._gathered]
        for title, options in {**self._sections, "Options": others}.items():
            if records := [record for one in options if (record := one.get_help_record(ctx))]:
                with formatter.section(title):
                    formatter.write_dl(records)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            rest = super().parse_args(ctx, list(args))
            if not ctx.resilient_parsing:
                ctx.params["flags"] = flags = self._given(ctx)
                check_combination(flags)
        except click.UsageError as error:
            with session_for(_output_flags(args)):
                raise bad_usage(self._complaint(error)) from None
        return rest

    def _given(self, ctx: click.Context) -> Flags:
        values = {
            one.opts[0] if isinstance(one, click.Option) else one.human_readable_name: ctx.params.pop(
                one.name or ""
            )
            for one in self._gathered
        }
        return {
            name: value for name, value in values.items() if value not in (None, ()) and value is not False
        }

    def _complaint(self, error: click.UsageError) -> str:
        name = error.option_name if isinstance(error, click.NoSuchOption) else None
        if name in NOT_OFFERED:
            return f"touba-lsp does not offer {name}. {NOT_OFFERED[name]}"
        if any(flag.name == name for flags in SECTIONS.values() for flag in flags):
            return f"{name} is not a flag of `{self.name}`."
        return error.format_message()


def _output_flags(args: list[str]) -> Flags:
    """As far as they can be told from a command line that does not parse."""
    pairs = [*pairwise(args), *(argument.partition("=")[::2] for argument in args)]
    found = {name: value for name, value in pairs if name in _OUTPUT_FLAGS and value and value[0] != "-"}
    # The trace of the refusal must not replace a file that another flag names.
    others = (value for name, value in pairs if value and name.startswith("-") and name != "--trace-out")
    if (path := found.get("--trace-out")) and any(is_same_file(Path(other), Path(path)) for other in others):
        del found["--trace-out"]
    return {name: Path(value) if name == "--trace-out" else value for name, value in found.items()}
