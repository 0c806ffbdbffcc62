"""A short round of the soundness property. `python -m tests.verification.soundness` runs a longer one."""

import re

import pytest

from tests.verification.soundness.campaign import Trial
from tests.verification.soundness.programs import FAMILIES, generated


def checked(trial):
    trial.check_all()
    assert not trial.problems, "\n\n".join(map(str, trial.problems))
    return trial.counts


@pytest.mark.parametrize("seed", [2, 3, 7, 10, 11])
def test_witnesses_show_what_they_claim(seed):
    counts = checked(Trial(seed))
    assert counts["rules violated"]


@pytest.mark.parametrize("seed", range(20, 32))
def test_no_rehearsal_contradicts_a_proof(seed):
    counts = checked(Trial(seed, has_witnesses=False))
    assert counts["rules proved"] + counts["rewrites harmless"]


def test_generated_programs_use_the_whole_language():
    text = "\n".join(str(generated(seed)) for seed in range(1, 101))
    statements = ("if present", "match", "for", "while", "parallel", "stop", "ask", "fallback", "else")
    clauses = ("on rejected", "on expired", "with role", "with distinct_from", "uses Junior")
    handlers = (f"on failure {family}" for family in FAMILIES)
    starts = (*statements, *clauses, *handlers, "function", "trigger", "limits run")
    assert [one for one in starts if not re.search(rf"^ *{one}\b", text, re.MULTILINE)] == []
    operations = (" // ", " % ", " / ", " ++ ", "sum(", "sort(", "concat(", "join(", "copy ", "record ")
    keys = ("payload_constraints", "approval_policy")
    assert [one for one in (*operations, *keys) if one not in text] == []
