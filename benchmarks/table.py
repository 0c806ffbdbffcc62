"""The figures as a Markdown table."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from benchmarks.servers import ALL, OURS, Server

HEADING = (
    f"| Work | {' | '.join(server.name for server in ALL)} | Ratio | Target |\n{'|---' * (len(ALL) + 3)}|"
)

Times = Mapping[Server, Sequence[float]]


class Against(NamedTuple):
    name: str
    figure: float
    # The highest ratio that meets the target, if there is one.
    most: float | None = None


def medians(times: Times) -> dict[Server, float]:
    return {server: statistics.median(found) for server, found in times.items()}


def percentiles_95(times: Times) -> dict[Server, float]:
    return {server: statistics.quantiles(found, n=20)[-1] for server, found in times.items()}


def compared(work: str, figures: Mapping[Server, float], peer: Server, most: float | None = None) -> str:
    return row(work, figures, Against(peer.name, figures[peer], most))


def row(work: str, figures: Mapping[Server, float], against: Against | None, unit: str = "ms") -> str:
    cells = [_shown(figures[server], unit) if server in figures else "" for server in ALL]
    ratio = target = ""
    if against:
        times = figures[OURS] / against.figure
        ratio = f"{times:.2f} \N{MULTIPLICATION SIGN} {against.name}"
        if against.most is not None:
            target = f"{against.most:g}, {'met' if times <= against.most else 'missed'}"
    return f"| {work} | {' | '.join(cells)} | {ratio} | {target} |"


def _shown(figure: float, unit: str) -> str:
    return f"{figure:,.{1 if figure < 100 else 0}f} {unit}"
