"""`python -m tests.ide.refactorings.meaning`."""

import re
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import click

from tests.ide.refactorings.meaning.campaign import EXAMPLE_NAMES, Trial


def _projects(context, parameter, words):
    found = []
    for word in words or ("examples", "1..10"):
        if seeds := re.fullmatch(r"(\d+)(?:\.\.(\d+))?", word):
            found += range(int(seeds[1]), int(seeds[2] or seeds[1]) + 1)
        elif word in ("examples", *EXAMPLE_NAMES):
            found += EXAMPLE_NAMES if word == "examples" else [word]
        elif Path(word).is_dir():
            found.append(str(Path(word).resolve()))
        else:
            raise click.BadParameter(
                f"`{word}` is not `examples`, an example, a folder, or seeds such as 1..10."
            )
    return found


@click.command()
@click.argument("projects", nargs=-1, callback=_projects)
@click.option("--sample", type=click.IntRange(1), help="Try this many offers in each project, and not all.")
@click.option(
    "--only",
    default="",
    metavar="PATTERN",
    help="Try only the offers whose kinds, as the counts name them, match.",
)
@click.option("--keep", type=click.Path(path_type=Path), help="Leave the projects under this folder.")
def main(projects, sample, only, keep):
    """Applies each refactoring wherever it is offered in PROJECTS. Exits 1 if one changes a meaning.

    A project is an example's name, `examples`, a folder, a seed or a range of seeds. The default is
    `examples 1..10`.
    """
    counts = Counter()
    if keep:
        Path(keep).mkdir(parents=True, exist_ok=True)
    # Ctrl-C still gives the counts of the projects that are done.
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory() as scratch:
        for name in dict.fromkeys(projects):
            started, trial = time.process_time(), Trial(name, Path(tempfile.mkdtemp(dir=keep or scratch)))
            for offer in trial.sample(sample, only):
                known = len(trial.problems)
                trial.check(offer)
                for problem in trial.problems[known:]:
                    click.echo(f"== {name}: {problem}\n")
            counts.update(trial.counts, projects=1)
            counts.update(f"problems: {one.kind}: {one.offer.kind}" for one in trial.problems)
            click.echo(f"{trial.root}: {time.process_time() - started:.1f} s")
    for name, number in sorted(counts.items()):
        click.echo(f"{number:>7,}  {name}")
    raise SystemExit(any(name.startswith("problems") for name in counts))


if __name__ == "__main__":
    main()
