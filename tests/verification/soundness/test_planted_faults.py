"""The soundness property catches each planted fault, by a run that contradicts a proof.

Each seed is an early one that catches its fault. A change to the generator needs new ones.
"""

import pytest

from tests.verification.soundness import faults
from tests.verification.soundness.campaign import Trial

CASES = [
    (faults.division_rounds_down, 19, Trial.check_rules),
    (faults.floats_are_exact, 77, Trial.check_rules),
    (faults.filter_is_inverted, 152, Trial.check_rules),
    (faults.rejected_branch_is_skipped, 52, Trial.check_rules),
    (faults.rejection_counts_as_approval, 82, Trial.check_rules),
    (faults.fallback_is_skipped, 7, Trial.check_rules),
    (faults.loop_runs_once, 14, Trial.check_rules),
    (faults.parallel_has_one_branch, 7, Trial.check_rules),
    (faults.agent_takes_one_step, 3, Trial.check_rules),
    (faults.reads_share_a_reply_whatever_they_ask, 56, Trial.check_changes),
    (faults.any_approval_replaces_another, 17, Trial.check_changes),
]


@pytest.mark.parametrize(("plant", "seed", "check"), CASES, ids=[case[0].__name__ for case in CASES])
def test_a_run_contradicts_what_a_faulty_encoding_proves(plant, seed, check, monkeypatch):
    trial = Trial(seed, has_witnesses=False)
    check(trial)
    assert not trial.problems, trial.problems[0]

    plant(monkeypatch)
    check(trial)
    assert {problem.kind for problem in trial.problems} == {"contradiction"}
