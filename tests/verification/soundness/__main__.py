"""`python -m tests.verification.soundness`."""

import re
import time
import traceback
from collections import Counter

import click

from tests.verification.soundness.campaign import Trial


def _seeds(context, parameter, text):
    if not (found := re.fullmatch(r"(\d+)\.\.(\d+)", text)):
        raise click.BadParameter("It must be the first seed and the last, as in 1..100.")
    return range(int(found[1]), int(found[2]) + 1)


def _share(counts, verdict, *kinds):
    verdicts = ("proved", "violated", "harmless", "widened", "unknown")
    total = sum(counts[f"{kind} {one}"] for kind in kinds for one in verdicts)
    part = sum(counts[f"{kind} {verdict}"] for kind in kinds)
    return f"{part} of {total} ({part / max(total, 1):.1%})"


@click.command()
@click.option("--seeds", default="1..100", show_default=True, callback=_seeds, help="One program for each.")
@click.option("--proofs-only", is_flag=True, help="Skip the search for witnesses, which is the slow part.")
@click.option("--verbose", is_flag=True, help="Print each seed's time, and what was left undecided.")
def main(seeds, proofs_only, verbose):
    """Checks the verifier against rehearsals of generated programs. Exits 1 on a problem or a crash."""
    counts = Counter()
    for seed in seeds:
        trial, started = Trial(seed, has_witnesses=not proofs_only), time.process_time()
        try:
            trial.check_all()
        except Exception:
            counts["crashes"] += 1
            click.echo(f"== seed {seed}: crash\n{trial.program}\n{traceback.format_exc()}")
        counts.update(trial.counts, programs=1, problems=len(trial.problems))
        for problem in trial.problems:
            click.echo(f"== seed {seed}: {problem}\n")
        if verbose:
            lines = [f"seed {seed}: {time.process_time() - started:.1f} s", *trial.unknowns]
            click.echo("\n  ".join(lines))
    for name, number in sorted(counts.items()):
        click.echo(f"{number:>7,}  {name}")
    if not proofs_only:
        click.echo(f"Unknown rules: {_share(counts, 'unknown', 'rules')}")
        click.echo(f"Unknown changes: {_share(counts, 'unknown', 'rewrites', 'edits')}")
    click.echo(f"Rewrites proved harmless: {_share(counts, 'harmless', 'rewrites')}")
    raise SystemExit(bool(counts["problems"] or counts["crashes"]))


if __name__ == "__main__":
    main()
