"""`python -m tests.fuzz`."""

import json
import tempfile
import time
from itertools import count, takewhile
from pathlib import Path

import click

from tests.fuzz.campaign import Hang, campaign, shrunk
from tests.fuzz.targets import TARGETS, opened


@click.command()
@click.argument("name", metavar="TARGET", type=click.Choice(list(TARGETS)))
@click.option("--seconds", type=click.IntRange(1), default=60, show_default=True, help="How long to search.")
@click.option("--seed", default="1", show_default=True, help="The same seed gives the same cases.")
@click.option("--replay", type=click.File(encoding="utf-8"), help="Only check this saved case.")
def main(name, seconds, seed, replay):
    """Fuzz TARGET: parser, formatter, air or json. Exits 1 on a fault, and saves a case that shows it."""
    with opened(name) as target:
        if replay:
            click.echo(target.check(json.load(replay)))
            return
        deadline = time.monotonic() + seconds
        outcomes, faults = campaign(target, seed, takewhile(lambda _: time.monotonic() < deadline, count()))
        click.echo(f"{name}, seed {seed}: {outcomes.total():,} cases in {seconds} s")
        for outcome, times in sorted(outcomes.items()):
            click.echo(f"{times:>9,}  {outcome}")
        folder = faults and Path(tempfile.mkdtemp(prefix="touba-fuzz-"))
        for kind, (number, case, trace) in faults.items():
            path = folder / f"{name}-{number}.json"
            path.write_text(json.dumps(case if kind == Hang.__name__ else shrunk(target, case, kind)))
            click.echo(f"\n== {kind}\n{_printable(trace)}python -m tests.fuzz {name} --replay {path}")
    raise SystemExit(bool(faults))


def _printable(text):
    """A fault's message may quote the case, with its control characters and megabytes."""
    return "".join(f"{line[:300].encode('unicode_escape').decode()}\n" for line in text.splitlines())


if __name__ == "__main__":
    main()
