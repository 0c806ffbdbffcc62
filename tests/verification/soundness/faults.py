"""Mistakes that an encoding could have. Each function plants one with pytest's `monkeypatch`.

A name that the encoding no longer has raises, and a fault that no longer changes it is not caught.
"""

from touba_core.verification.arithmetic import Arithmetic
from touba_core.verification.events import Request
from touba_core.verification.execution import Execution
from touba_core.verification.lists import Lists
from touba_core.verification.matching import Matching
from touba_core.verification.paths import Recorder
from touba_core.verification.terms import all_of, choice, equal, negated, smaller


def division_rounds_down(patch):
    real = Arithmetic.divided

    def divided(self, left, right):
        whole, rest = real(self, left, right)
        is_above = all_of(rest != 0, negated(equal(left < 0, right < 0)))
        return choice(is_above, whole - 1, whole), choice(is_above, rest + right, rest)

    patch.setattr(Arithmetic, "divided", divided)


def floats_are_exact(patch):
    patch.setattr(Arithmetic, "rounded", lambda self, exact: exact)


def filter_is_inverted(patch):
    real = Lists.filtered

    def filtered(self, source, is_kept, *more):
        return real(self, source, is_kept is True or negated(is_kept), *more)

    patch.setattr(Lists, "filtered", filtered)


def _never_leaves_by(patch, role):
    real = Execution._visit
    patch.setattr(Execution, "_visit", lambda *arguments: (one for one in real(*arguments) if one[0] != role))


def rejected_branch_is_skipped(patch):
    _never_leaves_by(patch, "rejected")


def rejection_counts_as_approval(patch):
    real = Request.succeeds.fget

    def succeeds(request):
        return all_of(request.happens, request.outcome <= 1) if request.kind == "approval" else real(request)

    patch.setattr(Request, "succeeds", property(succeeds))


def fallback_is_skipped(patch):
    _never_leaves_by(patch, "fallback")


def _runs_once(patch, kind):
    real = Recorder.iterate

    def iterate(self, loop, *more):
        if loop.kind == kind:
            loop.index = loop.index._replace(length=smaller(loop.index.length, 1))
        return real(self, loop, *more)

    patch.setattr(Recorder, "iterate", iterate)


def loop_runs_once(patch):
    _runs_once(patch, "for")


def parallel_has_one_branch(patch):
    _runs_once(patch, "parallel")


def agent_takes_one_step(patch):
    _runs_once(patch, "agent")


def _always_fits(patch, is_exempt):
    real = Matching._fits

    def fits(self, new, *more):
        return (isinstance(new, Request) and is_exempt(new)) or real(self, new, *more)

    patch.setattr(Matching, "_fits", fits)


def reads_share_a_reply_whatever_they_ask(patch):
    _always_fits(patch, lambda request: request.ref in ("tool:app/Read", "tool:app/Load"))


def any_approval_replaces_another(patch):
    _always_fits(patch, lambda request: request.kind == "approval")
