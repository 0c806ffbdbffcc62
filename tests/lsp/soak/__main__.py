"""A long soak: `python -m tests.lsp.soak --seed 1 --seeds 10 --steps 2000`."""

import shutil
import tempfile
from pathlib import Path

import click

from tests.lsp.connection import PATIENCE_SECONDS, server_with
from tests.lsp.soak.soaking import STEPS_BETWEEN_CHECKPOINTS, soak


@click.command(context_settings={"show_default": True})
@click.option("--seed", default=1, help="The first seed.")
@click.option("--seeds", default=1, help="How many seeds to run.")
@click.option("--steps", default=2000, help="Steps for each seed.")
@click.option("--every", default=STEPS_BETWEEN_CHECKPOINTS, help="Steps between two comparisons.")
@click.option("--patience", default=PATIENCE_SECONDS, help="Seconds that a server has to catch up.")
@click.option(
    "--alter", default="", help="Python to run first in the soaked servers, as to lower a threshold."
)
def main(seed, seeds, steps, every, patience, alter):
    """Works at random against real servers. A failure leaves its folder to be looked at."""
    for one in range(seed, seed + seeds):
        root = Path(tempfile.mkdtemp(prefix="touba-soak-")).resolve()
        click.echo(f"Seed {one} in {root}")
        codes = soak(root, one, steps, every=every, server=server_with(alter), patience=patience)
        click.echo(f"  {steps} steps agree with a fresh server, on {', '.join(sorted(codes))}.")
        shutil.rmtree(root)


main()
