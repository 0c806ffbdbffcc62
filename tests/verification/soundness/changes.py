"""Judges a change by rehearsing both versions, with nothing of the encoding.

A run of the new version is explained if the old one, on the same inputs and replies, makes the same writes in
order. Where it is open which of the new run's replies the old one gets, every way is tried.
"""

from tests.verification.soundness.contexts import may_show_as_much
from tests.verification.soundness.programs import WRITES
from tests.verification.soundness.rehearsals import Exchange, World, rehearsed

_MAX_TRIES = 30
# Budgets count steps and calls, which a harmless change may add or save. The gate compares them apart.
_LIMITS = {"StepBudgetExceeded", "ToolCallBudgetExceeded", "LoopIterationLimitExceeded"}


def _is_no_weaker(new, old):
    def others(policy):
        return set(policy.get("distinct_from", "").split("_and_")) - {""}

    return (
        old.policy.get("role") in (None, new.policy.get("role"))
        and others(old.policy) <= others(new.policy)
        and new.policy.get("timeout_ms", float("inf")) <= old.policy.get("timeout_ms", float("inf"))
        and may_show_as_much(new.context, old.context)
    )


def _in_turn(run):
    """The positions of a run's requests, in their order if each group took its items in turn."""
    begins, keys = {}, []
    for at, (request, _) in enumerate(run.exchanges):
        route = request.route
        groups = (
            (begins.setdefault(route[: 2 * depth + 1], at), item) for depth, item in enumerate(request.branch)
        )
        keys.append([*groups, (at, 0)])
    return sorted(range(len(keys)), key=keys.__getitem__)


class _OldRun:
    """One way to answer the old version. `choices` picks among the options at each point that has several."""

    def __init__(self, old, new, seed, new_run, choices):
        self._shared, self._own = (World(one, seed, is_functional=True) for one in (new, old))
        # A tool behind an approval is a write too, and one that only the old version makes succeeds.
        self._has_approvals = any("approv" in str(one) for one in (old, new))
        self._new_run, self._choices = new_run, choices
        self.widths = []
        # For the position of each approval that has one, that of its partner in the new run.
        self._partners, self._count = {}, 0
        self.run = rehearsed(old, new_run.start, self._reply)

    def _chosen(self, options):
        if len(options) == 1:
            return options[0]
        self.widths.append(len(options))
        return options[self._choices[len(self.widths) - 1] if len(self.widths) <= len(self._choices) else 0]

    def _reply(self, request, step):
        at, self._count = self._count, self._count + 1
        asked = Exchange(request, {})
        if asked.is_approval:
            return self._decision(asked, at)
        reply = self._shared.reply(request, step)
        if asked.tool and (asked.tool in WRITES or self._has_approvals):
            success = self._own.success(request)
            return self._chosen([reply] if reply == success else [reply, success])
        return reply

    def _decision(self, asked, at):
        """An approval gets the decision of one in the new run that is no weaker. With none, it is refused."""
        exchanges, request = self._new_run.exchanges, asked.request
        candidates = [
            position
            for position, one in enumerate(exchanges)
            if one.is_approval
            and position not in self._partners.values()
            and _is_no_weaker(one.request, request)
        ]
        if (partner := self._chosen([*candidates, None])) is not None:
            self._partners[at] = partner
            return exchanges[partner].reply
        calls = ((one.request.ref, one.request.facts) for one in exchanges if one.tool)
        is_dropped = asked.is_tools_own and (request.ref, request.facts) not in calls
        return {"decision": "approved" if is_dropped else "rejected"}

    def explains(self):
        """Whether it makes each new write, and the approvals before one precede it in the new run too."""
        new_order, old_positions = _in_turn(self._new_run), iter(_in_turn(self.run))
        needed = set()
        for place, at in enumerate(new_order):
            write = self._new_run.exchanges[at]
            if write.tool not in WRITES:
                continue
            for position in old_positions:
                old = self.run.exchanges[position]
                if old.is_granted and not old.request.route and position in self._partners:
                    needed.add(self._partners[position])
                if (old.tool, old.request.facts) == (write.tool, write.request.facts):
                    break
            else:
                return False
            if not needed <= set(new_order[:place]):
                return False
        return True


def _is_cut_short(run):
    return bool(run.outcome.waits or _LIMITS & {run.outcome.reason, *run.playback.failures})


def unexplained(old, new, seed):
    """A run of the new version that no run of the old one explains, with the nearest of those. Or None."""
    new_run = World(new, seed, is_functional=True).run()
    if _is_cut_short(new_run) or not any(one.tool in WRITES for one in new_run.exchanges):
        return None
    # How far the other branches get when one ends its group depends on timing.
    has_races = any("max_concurrency 2" in one.source for one in (old, new))
    due, first = [()], None
    for _ in range(_MAX_TRIES):
        choices = due.pop()
        tried = _OldRun(old, new, seed, new_run, choices)
        if tried.explains() or _is_cut_short(tried.run) or (has_races and tried.run.playback.group_endings):
            return None
        first = first or tried.run
        for point in range(len(choices), len(tried.widths)):
            same = choices + (0,) * (point - len(choices))
            due += ((*same, option) for option in range(1, tried.widths[point]))
        if not due:
            return new_run, first
    return None
