"""Finds a few scenarios that take given branches, and proves of the others that no run takes them."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from touba_core.air.links import reached_from
from touba_core.authority.findings import named
from touba_core.verification.logic import NotEncodableError
from touba_core.verification.prover import OUT_OF_STEPS, Prover, doubt_of
from touba_core.verification.replay import Replay
from touba_core.verification.results import Cover, Target, Turn
from touba_core.verification.terms import any_of

_NO_RUN = "the solver finds neither a run that gets there nor a proof that there is none"


def cover(targets: Sequence[Target], wanted: Collection[Turn]) -> Cover:
    left = dict.fromkeys(wanted)
    runs: list[tuple[Replay, set[Turn]]] = []
    provers = list(map(Prover, targets))
    for prover in provers:
        possible = _possible(prover, list(left), is_quick=True)
        for execution in prover.bounded() if possible else ():
            formulas = {turn: any_of(*execution.turns.get(turn, ())) for turn in possible if turn in left}
            for turn, formula in formulas.items():
                others = (formulas[one] for one in left if one in formulas)
                try:
                    played = turn in left and prover.replayed(execution, formula, then=others)
                except (NotEncodableError, RecursionError):
                    break
                if played and (taken := _taken(played)) & left.keys() and not played.outcome.waits:
                    runs.append((played, taken.intersection(wanted)))
                    left = {one: None for one in left if one not in taken}
            if left.keys().isdisjoint(possible):
                break
    scenarios, covered = [], set[Turn]()
    for played, taken in _needed(runs):
        witness = played.witness(f"A run of {named(played.target.entry)}.")
        scenarios.append((witness, [turn for turn in wanted if turn in taken and turn not in covered]))
        covered |= taken
    doubts: dict[Turn, str] = {}
    for prover in provers if left else ():
        doubts |= _possible(prover, list(left), is_quick=False)
    undecided = [(turn, doubts[turn]) for turn in left if turn in doubts]
    return Cover(scenarios, [turn for turn in left if turn not in doubts], undecided)


def _possible(prover: Prover, turns: list[Turn], *, is_quick: bool) -> dict[Turn, str]:
    """The turns that an entry may take, each with the reason to give if no scenario is found."""
    analysis = prover.target.analysis
    try:
        execution = prover.execution()
    except (NotEncodableError, RecursionError) as error:
        graphs = map(analysis.calls.graphs.get, reached_from(analysis.document, prover.target.entry))
        reached = {node_id for graph in graphs if graph for node_id in graph.nodes}
        return {turn: doubt_of(error).reason for turn in turns if turn.node_id in reached}
    logic = execution.logic
    possible = (
        turn for turn in turns if logic.is_any_possible(execution.turns.get(turn, []), is_quick=is_quick)
    )
    return dict.fromkeys(possible, OUT_OF_STEPS if logic.has_run_out else _NO_RUN)


def _taken(played: Replay) -> set[Turn]:
    return {Turn(*visit) for visit, count in played.playback.visits.items() if count}


def _needed(runs: list[tuple[Replay, set[Turn]]]) -> list[tuple[Replay, set[Turn]]]:
    """Leaves out each run whose turns the others take too."""
    kept = list(runs)
    for run in reversed(runs):
        others = [other for other in kept if other is not run]
        if run[1] <= {turn for _, taken in others for turn in taken}:
            kept = others
    return kept
