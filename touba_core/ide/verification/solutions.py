"""Keeps the solver's answers for as long as a project's AIR changes in nothing but positions."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar, cast

from touba_core.air.model import SourceRef
from touba_core.verification.results import Report, Rule, Statement, Target
from touba_core.verification.verifier import open_routes, verify

T = TypeVar("T")

# The quotes of an author's text are escaped, so no text looks like this.
_SOURCE_REF = re.compile(r'\{"source_id":"(?:[^"\\]|\\.)*+","start_byte":[^{}]*\}')


class Route(NamedTuple):
    """An `OpenRoute`, with each branch node as its place."""

    call: Statement
    conditions: list[tuple[Statement, bool]]


class _Answer(NamedTuple):
    value: Any
    # The `source_ref`s of the AIR that it was found in, as JSON and in order.
    positions: list[str]


class Solutions:
    """The answers for one project. `solve` takes the place of the solver in `verify_project`."""

    def __init__(self) -> None:
        # Those of the last `solve`.
        self.targets: list[Target] = []
        self._positions: list[str] = []
        self._programs = ""
        self._report: tuple[str, _Answer] | None = None
        self._routes: dict[tuple[int, str], _Answer] = {}

    def solve(self, targets: Iterable[Target], rules: Sequence[Rule]) -> Report:
        self.targets, self._positions = list(targets), []
        if (programs := _digest(_parts_of_targets(self.targets), self._positions)) != self._programs:
            self._programs, self._report, self._routes = programs, None, {}
        asked = _digest(_parts_of_rules(rules), [])
        if self._report is None or self._report[0] != asked:
            self._report = asked, _Answer(verify(self.targets, rules), self._positions)
        report: Report = self._moved(self._report[1])
        verdicts = [verdict._replace(rule=rule) for verdict, rule in zip(report.rules, rules, strict=True)]
        return report._replace(rules=verdicts)

    def open_routes(self, index: int, tool: str) -> list[Route] | None:
        """As `verifier.open_routes`, for the target with this index."""
        if (index, tool) not in self._routes:
            found = open_routes(self.targets[index], tool)
            routes = [
                Route(one.call, [(Statement(its, node.source_ref), way) for its, node, way in one.conditions])
                for one in found or ()
            ]
            self._routes[index, tool] = _Answer(None if found is None else routes, self._positions)
        return cast("list[Route] | None", self._moved(self._routes[index, tool]))

    def _moved(self, answer: _Answer) -> Any:
        if answer.positions == self._positions:
            return answer.value
        return _with_positions(answer.value, dict(zip(answer.positions, self._positions, strict=True)))


def _digest(parts: Iterable[str], positions: list[str]) -> str:
    """Hashes JSON texts without their `source_ref`s, which it adds to `positions`."""
    digest = hashlib.sha256()
    for part in parts:
        positions += _SOURCE_REF.findall(part)
        digest.update(f"{_SOURCE_REF.sub('{}', part)}\n".encode(errors="surrogatepass"))
    return digest.hexdigest()


def _parts_of_targets(targets: list[Target]) -> Iterator[str]:
    last = None
    for analysis, *others in targets:
        yield ascii(others)
        if analysis is not last:
            yield analysis.document.model_dump_json()
            yield analysis.manifest.model_dump_json() if analysis.manifest else ""
            yield analysis.options.model_dump_json(exclude_defaults=True)
        last = analysis


def _parts_of_rules(rules: Sequence[Rule]) -> Iterator[str]:
    for rule in rules:
        yield ascii(rule._replace(when=None))
        if rule.when:
            yield rule.when.handle
            yield from (expression.model_dump_json() for expression in rule.when.graph.expressions.values())
            yield rule.when.program.document.definitions.model_dump_json()


def _with_positions(value: T, moves: dict[str, str]) -> T:
    """Copies nested tuples and lists, with each `source_ref` in them at its new place."""
    if isinstance(value, SourceRef) and (moved := moves.get(value.model_dump_json())):
        return cast("T", SourceRef.model_validate_json(moved))
    if isinstance(value, tuple | list):
        build = getattr(value, "_make", type(value))
        return cast("T", build(_with_positions(part, moves) for part in value))
    return value
