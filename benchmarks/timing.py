"""Times work fairly on a machine that is not quiet."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import click

K = TypeVar("K")

WARM_UP = 20


def timed(work: Callable[[], object]) -> float:
    """In milliseconds."""
    started_at = time.perf_counter()
    work()
    return (time.perf_counter() - started_at) * 1000


def in_turns(
    works: Mapping[K, Callable[[], object]], rounds: int, pauses: Iterable[float] = ()
) -> dict[K, list[float]]:
    """They take turns, so that a busy moment of the machine hits them all."""
    times: dict[K, list[float]] = {key: [] for key in works}
    waits = iter(pauses)
    for _ in range(WARM_UP + rounds):
        time.sleep(next(waits, 0))
        for key, work in works.items():
            times[key].append(timed(work))
    return {key: found[WARM_UP:] for key, found in times.items()}


def require(condition: object, what: str) -> None:
    """Shows that the times are those of a server that did the work."""
    if not condition:
        raise click.ClickException(f"The benchmark is void: {what}.")
