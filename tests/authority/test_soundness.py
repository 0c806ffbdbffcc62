"""Generated programs under random rehearsals, held against what the analysis says of them."""

import asyncio
import random
from collections import Counter
from itertools import count

from tests.authority.analysed import (
    TAKES,
    agent,
    analysis_of,
    approve,
    block,
    call,
    composer,
    on,
    parallel,
    source,
)
from touba_core.air.digest import render
from touba_core.review.reports import entry_json
from touba_core.runtime import runs
from touba_core.runtime.options import Controls
from touba_core.runtime.state.store import Store

PROGRAMS, REHEARSALS = 110, 3
SKILLS = ["Low", "Middle", "High"]
MOST_WAITS = 60
MAYBE_EMPTY = "[x for x in [1, 2] if x <= n]"


class Writer:
    def __init__(self, seed):
        self.chance, self.names = random.Random(seed), (f"v{number}" for number in count())

    def program(self):
        chance, callees = self.chance, ["Read", "Pay", "Signed", "Gate", "Gate"]
        text = composer("skill Gate", call("Read", "read"), approve("approval"))
        for name in SKILLS:
            handler = block(
                "on failure handler", f"fallback {chance.choice([*callees, *[f'Spare{name}'] * 5])}\n"
            )
            text += self.composer("skill", name, callees, handler * (chance.random() < 0.7))
            callees += [name] * 2
        choices = " ".join(chance.sample(["Read", "Pay", "Gate", *SKILLS], 2))
        text += agent("Junior", choices, "agent Clerk", "strategy Run")
        text += agent("Clerk", f"{chance.choice(callees)} Junior", "strategy Run")
        return source(text, self.composer("strategy", "Run", [*callees, "Clerk", "Junior", "Clerk"], ""))

    def composer(self, kind, name, callees, handler):
        """It has two tools of its own, for which no other open route can hide a wrong verdict."""
        own = [f"Last{name}", f"Spare{name}"]
        tools = "".join(f"tool {tool}\n{TAKES}" for tool in own)
        uses = " ".join(sorted({*callees, *SKILLS, *own, name}))
        # What is hardest to judge comes first, before any approval is granted.
        opening = self.chance.choice(
            [
                "",
                call("Gate", "first"),
                parallel("Gate", "first", MAYBE_EMPTY),
                approve("first") + on("rejected", call(own[1], "spare"), "give n\n"),
                block("if n > 0", call(name, "first", "n - 1")),
                block(f"for first in {MAYBE_EMPTY}", call(callees[-1], "each_one")),
            ]
        )
        body = opening, self.body(callees, self.chance.randint(0, 2)), call(own[0], "last")
        return tools + composer(f"{kind} {name}", *body, uses=uses, after=handler)

    def body(self, callees, depth):
        return "".join(self.statement(callees, depth) for _ in range(self.chance.randint(1, 3)))

    def statement(self, callees, depth):
        chance, name, callee = self.chance, next(self.names), self.chance.choice(callees)
        kind = chance.choice(
            ["call"] * 3 + ["approve", "parallel"] + ["outcome", "if", "for", "while", "again"] * (depth > 0)
        )
        inner = self.body(callees, depth - 1) if depth else ""
        leaving = chance.choice(["", "", "give n\n"])
        items = chance.choice(["[n]", "[n, n]", MAYBE_EMPTY, "concat([n], [n])"])
        match kind:
            case "call":
                return call(callee, name)
            case "approve":
                return approve(name)
            case "outcome":
                return approve(name) + on(chance.choice(["rejected", "expired"]), inner, "give n\n")
            case "parallel":
                return parallel(callee, name, items)
            case "if":
                asked = f'ask\n    with prompt as "Which?"\n    into {name}\n'
                other = chance.choice(["", block("else", self.body(callees, 0))])
                return asked + block(f'if {name} == "yes"', inner, leaving) + other
            case "for":
                return block(f"for {name} in {items}", inner, leaving)
            case "while":
                return block("while n == 2", inner, leaving)
        return block("if n > 0", call(chance.choice(SKILLS), name, "n - 1"))


class World:
    """It plays the tools, the model and the people, and checks each call as it comes."""

    def __init__(self, seed, claimed, seen):
        self.chance, self.seen, self.counts = random.Random(seed), seen, Counter()
        self.guarded = {tool["ref"]: tool["guarded"] for tool in claimed["tools"]}
        self.agents, self.faults = claimed["agents"], []
        self.has_approved, self.permits = False, 0
        self.is_eager, self.trouble = self.chance.random() < 0.5, self.chance.choice([0, 0.1, 0.5])

    async def on_wait(self, wait):
        self.counts["waits"] += 1
        return getattr(self, wait.kind)(wait) if self.counts["waits"] <= MOST_WAITS else None

    def on_event(self, event):
        payload = event["payload"]
        self.seen[event["kind"]] += 1
        if event["kind"] == "agent_capabilities_listed":
            self.counts["agent_invocations"] += 1
            if payload["agent_ref"] not in self.agents:
                self.faults.append(f"{payload['agent_ref']} is not in the reach")
        elif event["kind"] == "call_started" and payload["caller_ref"] == payload["target_ref"]:
            self.seen["recursion"] += 1

    def tool(self, wait):
        self.counts["tool_calls"] += 1
        ref = wait.ref.partition(":parallel:")[0]
        is_permitted = ref == "tool:app/Signed" and self.permits > 0
        self.permits -= is_permitted
        if ref not in self.guarded:
            self.faults.append(f"{ref} is not in the reach")
        elif self.guarded[ref] and not (self.has_approved or is_permitted):
            self.faults.append(f"{ref} was called with no approval")
        self.seen["guarded by a statement"] += self.guarded.get(ref, False) and not is_permitted
        return {"ok": False, "error": {}} if self.chance.random() < self.trouble else {"ok": True, "value": 1}

    def approval(self, wait):
        if "operation" in wait.context:
            self.permits += 1
            return "approved"
        decision = self.chance.choice(["approved"] * 4 + ["rejected", "expired"])
        self.has_approved |= decision == "approved"
        return decision

    def question(self, wait):
        return self.chance.choice(["yes", "no"])

    def decision(self, wait):
        self.counts["provider_calls"] += 1
        mode, chance = wait.context["mode"], self.chance
        if mode == "finalization" or (not self.is_eager and chance.random() < 0.3):
            return {"action": "answer_directly", "result": 1}
        if mode == "summary" and (self.is_eager or chance.random() < 0.5):
            return {"action": "request_capabilities"}
        return {"target_ref": chance.choice(wait.context["capability_refs"]), "arguments": {"n": 1}}


def test_no_rehearsal_goes_beyond_what_is_reported(tmp_path):
    seen = Counter()
    for seed in range(PROGRAMS):
        chance, text = random.Random(seed), Writer(seed).program()
        budget = chance.choice(
            [None, None, "max_steps", "max_tool_calls", "max_agent_invocations", "max_provider_calls"]
        )
        limits = {budget: chance.randint(1, 12 if budget == "max_steps" else 3)} if budget else {}
        analysis = analysis_of(text, limits=limits, rehearse=True, max_loop_iterations=2, max_agent_steps=2)
        for attempt in range(REHEARSALS):
            entry = chance.choice(["strategy:app/Run"] * 2 + [f"skill:app/{name}" for name in SKILLS])
            claimed = entry_json(analysis, entry)
            world = World(f"{seed}/{attempt}", claimed, seen)
            start = runs.Start(render(analysis.document), entry, {"n": chance.randint(0, 2)})
            controls = Controls(on_wait=world.on_wait, on_event=world.on_event)
            outcome = asyncio.run(runs.start(Store(tmp_path), start, analysis.options, controls))
            for name, most in claimed["worst_case"].items():
                seen[f"{name} at the bound"] += world.counts[name] == most != 0
                if most is not None and world.counts[name] > most:
                    world.faults.append(f"{world.counts[name]} {name} are over {most}")
            is_short = any(shortfall.ref == entry for shortfall in analysis.shortfalls)
            seen["too small a budget"] += is_short
            if is_short and outcome.status == "success":
                world.faults.append("a budget that is too small was enough")
            assert world.faults == [], f"seed {seed}, attempt {attempt}, {entry}, {limits}\n{text}"
    exercised = [
        *("human_approval_rejected", "human_approval_expired", "loop_evaluated", "parallel_join_completed"),
        *("fallback_selected", "agent_capability_selected", "budget_limit_exceeded", "recursion"),
        *("guarded by a statement", "too small a budget", "tool_calls at the bound"),
        *("agent_invocations at the bound", "provider_calls at the bound"),
    ]
    assert [name for name in exercised if not seen[name]] == []
