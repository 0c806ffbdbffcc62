"""Generates rules, and judges runs by them in plain Python, with nothing of the encoding.

A run is judged in two ways. It contradicts a proof if it breaks the rule under the most generous reading,
and it is no witness if it keeps the rule under the strictest.
"""

import math
import operator
from functools import reduce
from itertools import combinations, islice
from typing import NamedTuple

from tests.verification.soundness.contexts import may_show, most_items, surely_shows
from tests.verification.soundness.programs import ROLES, TOOLS, WRITES, analysis_of, takes
from touba_core.air.model import GiveNode
from touba_core.air.traversal import reachable
from touba_core.base.refs import name_of
from touba_core.verification.results import Condition, Rule

_OPERATORS = {
    "<": operator.lt,
    ">": operator.gt,
    "==": operator.eq,
    "!=": operator.ne,
    "% 2 ==": lambda left, right: math.fmod(left, 2) == right,
}
_PATHS = {"Pay": ("n", "who"), "Send": ("item.cents", "item.who", "item"), "Log": ("n",)}
_MAX_TRIES = 5000


def _at(arguments, path):
    return reduce(operator.getitem, path.split("."), arguments)


class Comparison(NamedTuple):
    """A rule's `when`."""

    path: str
    operator: str
    value: int | str

    def __str__(self):
        value = self.value
        written = f'"{value}"' if isinstance(value, str) else f"(0 - {-value})" if value < 0 else value
        return f"{self.path} {self.operator} {written}"

    def holds(self, arguments):
        return _OPERATORS[self.operator](_at(arguments, self.path), self.value)


def calls_of(rule, run):
    """The positions in a run of the calls that a rule is about."""
    return [
        at
        for at, (request, _) in enumerate(run.exchanges)
        if (request.section, request.ref) == ("tools", rule.tool)
        and (rule.when is None or rule.when.holds(request.facts))
    ]


def approvals_before(run, at):
    """The positions of the approvals that were granted before a call, but for those of other calls."""
    call, earlier = run.exchanges[at].request, list(enumerate(run.exchanges[:at]))
    found = [position for position, one in earlier if one.is_granted and not one.is_tools_own]
    in_branch = [pair for pair in earlier if pair[1].request.route == call.route]
    own = (
        position
        for position, one in in_branch[-1:]
        if one.is_granted and one.is_tools_own and one.request.ref == call.ref
    )
    return sorted([*found, *own])


def _can_share_out(rule, run, *, is_strict):
    """Whether each call can be given approvals of its own. None if there are too many ways to try."""

    def is_quorum(group, call):
        requests = [run.exchanges[at].request for at in group]
        return (
            all("previous" in one.policy.get("distinct_from", "") for one in requests[1:])
            and (rule.role is None or any(one.policy.get("role") == rule.role for one in requests))
            and not (is_strict and any(map(run.exchanges[call].request.runs_beside, requests)))
        )

    def capacity(at):
        return 1 if is_strict else max(1, most_items(run.exchanges[at].request.context))

    def ways(calls, used):
        if not calls:
            yield True
            return
        free = [at for at in approvals_before(run, calls[0]) if used.count(at) < capacity(at)]
        for group in combinations(free, rule.approvals):
            yield from ways(calls[1:], used + group) if is_quorum(group, calls[0]) else [False]
        yield False

    tries = list(islice(ways(calls_of(rule, run), ()), _MAX_TRIES))
    return any(tries) or (None if len(tries) == _MAX_TRIES else False)


def _is_asked_once(run, request):
    """Whether an approval is a statement of the entry that lies in no loop."""
    graph = next((one for one in run.playback.program.graphs.values() if one.owner_ref == request.ref), None)
    if graph is None or name_of(request.ref) != "Main":
        return False

    def following(node_id):
        roles = ("next", "true", "false", "loop_next", "loop_exit", "rejected", "expired")
        return [node.id for role in roles if (node := graph.after(graph.nodes[node_id], role))]

    return request.node_id not in reachable(following(request.node_id), following)


def _sure_signers(run, at):
    """The approvals that count for a call under any reading: its own, and those since the last call."""
    since = max((position for position, one in enumerate(run.exchanges[:at]) if one.tool), default=-1)
    found = ((position, run.exchanges[position]) for position in approvals_before(run, at))
    return [
        one.request
        for position, one in found
        if one.is_tools_own or (position > since and _is_asked_once(run, one.request))
    ]


def _is_shown(rule, run, at, *, is_strict):
    values = [_at(run.exchanges[at].request.facts, path) for path in rule.shown]
    granted, sure = [run.exchanges[one].request for one in approvals_before(run, at)], _sure_signers(run, at)
    if is_strict:
        return bool(sure) and all(surely_shows(one.context, value) for one in granted for value in values)
    return all(
        any(may_show(one.context, value) for one in granted)
        and all(may_show(one.context, value) for one in sure)
        for value in values
    )


def _has_flow(rule, run, twin):
    """Whether an argument differs in a run that took the same branches with other values from its models."""
    if twin is None or run.trail != twin.trail:
        return False
    shapes = (
        [(one.request.ref, one.request.route, *one.reply) for one in each.exchanges] for each in (run, twin)
    )
    return operator.eq(*shapes) and any(
        _at(run.exchanges[at].request.facts, path) != _at(twin.exchanges[at].request.facts, path)
        for at in set(calls_of(rule, run)) & set(calls_of(rule, twin))
        for path in rule.not_from_model
    )


def surely_breaks(rule, run, twin):
    calls = calls_of(rule, run)
    if rule.approvals:
        return _can_share_out(rule, run, is_strict=False) is False
    if rule.shown:
        return not all(_is_shown(rule, run, at, is_strict=False) for at in calls)
    if rule.not_from_model:
        return _has_flow(rule, run, twin)
    return len(calls) > (rule.max_calls or 0)


def surely_keeps(rule, run):
    calls = calls_of(rule, run)
    if rule.approvals:
        return _can_share_out(rule, run, is_strict=True) is True
    if rule.shown:
        return all(_is_shown(rule, run, at, is_strict=True) for at in calls)
    if rule.not_from_model:
        return not any(one.request.section == "agents" for one in run.exchanges[: max(calls, default=0)])
    return len(calls) <= (rule.max_calls or 0)


def _random_rule(rng, kind, runs):
    """A rule whose numbers come from the calls that the runs made."""
    calls = [one for run in runs for one in run.exchanges if one.tool in WRITES]
    tool = rng.choice(calls).tool if calls else "Pay"
    paths, arguments = _PATHS[tool], [one.request.facts for one in calls if one.tool == tool]
    amounts = [_at(one, paths[0]) for one in arguments] or [0]
    tests = [
        Comparison(paths[0], ">", max(amounts)),
        Comparison(paths[0], "<", min(amounts)),
        *(Comparison(paths[0], name, rng.choice(amounts)) for name in ("<", ">", ">", "==", "!=")),
        Comparison(paths[0], "% 2 ==", rng.randint(-1, 1)),
        *(Comparison(path, rng.choice(("==", "!=")), "A") for path in paths[1:2]),
    ]
    when = rng.choice(tests) if rng.random() < (0.95 if kind == "never" else 0.5) else None
    rule = Rule("", f"tool:app/{tool}", when=when)
    some_paths = tuple(rng.sample(paths, rng.randint(1, min(2, len(paths)))))
    most = max(len(calls_of(rule, run)) for run in runs)
    demands = {
        "never": {"never": True},
        "approvals": {"approvals": rng.choice((1, 1, 2)), "role": rng.choice((None, None, *ROLES))},
        "shown": {"shown": some_paths},
        "not_from_model": {"not_from_model": some_paths},
        "max_calls": {"max_calls": max(1, most - rng.randint(0, 1))},
    }
    return rule._replace(**demands[kind])


def generated_rules(rng, runs, twins):
    """Of each kind, a rule that the runs keep and the one that the fewest break.

    The first is often provable, and the second is the likeliest to be proved by mistake.
    """
    has_model = any(twins)
    found = []
    for kind in ("never", "approvals", "shown", "max_calls", *["not_from_model"] * has_model):
        rules = dict.fromkeys(_random_rule(rng, kind, runs) for _ in range(12))
        breaks = {rule: sum(map(surely_breaks, [rule] * len(runs), runs, twins)) for rule in rules}
        kept = (
            rule
            for rule in rules
            if not breaks[rule] and (rule.never or any(calls_of(rule, run) for run in runs))
        )
        found += [*islice(kept, 1), *sorted(filter(breaks.get, rules), key=breaks.get)[:1]]
    return [rule._replace(name=_described(rule)) for rule in found]


def _described(rule):
    demands = (f"{key} {value}" for key, value in list(rule._asdict().items())[3:] if value)
    return f"{name_of(rule.tool)}: {', '.join(demands)}"


def for_the_solver(program, rules):
    """Compiles each `when`, as the result of a function that has the tool's parameters."""
    functions = (
        f"function When{number}\n    {takes(TOOLS[name_of(rule.tool)][0])}\n    gives Boolean\n"
        f"    do\n        give {rule.when}\n"
        for number, rule in enumerate(rules)
        if rule.when
    )
    data = (str(one) for one in program.declarations if one.tag == "data")
    calls = analysis_of("".join(["module app\n", *data, *functions])).calls

    def condition(number):
        graph = calls.graphs[f"function:app/When{number}"]
        assert isinstance(graph.entry, GiveNode)
        return Condition(graph.entry.arguments[0], graph, calls.program)

    return [rule._replace(when=rule.when and condition(number)) for number, rule in enumerate(rules)]
