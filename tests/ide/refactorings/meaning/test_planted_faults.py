"""The property catches each planted fault by a rehearsal that differs.

Each seed is an early one that catches its fault. A change to the generator needs new ones.
"""

import pytest

from tests.ide.refactorings.meaning import faults
from tests.ide.refactorings.meaning.campaign import Trial

CASES = [
    (faults.an_early_give_is_extracted, 17),
    (faults.on_failure_guards_another_call, 1),
    (faults.a_local_passed_by_name_is_inlined, 13),
    (faults.a_failure_moves_past_a_call, 22),
]


def is_caught(plant, seed, folder, monkeypatch):
    """Tries what the fault newly offers."""
    trial = Trial(seed, folder)
    sound = {offer[:2] for offer in trial.offers()}
    plant(monkeypatch)
    for offer in (one for one in trial.offers() if one[:2] not in sound):
        trial.check(offer)
        if any(problem.kind == "behaviour" for problem in trial.problems):
            return True
    return False


@pytest.mark.parametrize(("plant", "seed"), CASES, ids=[plant.__name__ for plant, _ in CASES])
def test_a_rehearsal_shows_what_a_dropped_guard_changes(plant, seed, tmp_path, monkeypatch):
    assert is_caught(plant, seed, tmp_path, monkeypatch)
