"""Random programs, and a world that answers each of their calls and waits by its content alone."""

import asyncio
import json
import random
import zlib
from textwrap import indent

TOOLS = "".join(
    f'tool {name}\n    description "It is."\n    takes n as Int\n    gives Int\n{more}'
    for name, more in (("Read", ""), ("Spare", ""), ("Pay", ""), ("Guarded", "    human.approve\n"))
)
WRITERS = ("Pay", "Guarded")
SIGNATURE = "    takes n as Int\n    gives Int\n"


def program(seed):
    """Each call has an argument that no other has, so one that is repeated can be told."""
    chance, callees, text = random.Random(seed), ["Read", "Pay", "Guarded"], TOOLS
    for name in ("Low", "Middle", "High"):
        text += _composer(chance, f"skill {name}", callees)
        if chance.random() < 0.6:
            text += f"    on failure handler\n        {chance.choice(['fallback Spare'] * 4 + ['stop'])}\n"
        callees += [name] * 2
    text += f'agent Clerk\n    responsibility "Work."\n{SIGNATURE}'
    text += "    uses Low\n    uses Guarded\n    callable_by strategy Run\n"
    return text + _composer(chance, "strategy Run", [*callees[3:], "Clerk", "Clerk"])


def _composer(chance, header, callees):
    uses = "".join(f"    uses {name}\n" for name in sorted({*callees, "Spare"}))
    body = "".join(_statement(chance, callees, index) for index in range(1, chance.randint(2, 4)))
    return f'{header}\n    description "It is."\n{SIGNATURE}{uses}    do\n' + indent(
        f"{body}give n\n", " " * 8
    )


def _statement(chance, callees, index):
    callee, own = chance.choice(callees), f"n * 16 + {index * 4}"
    call = f"{callee}\n    with n as {own} + %s\n    into r{index}\n"
    call += f"show\n    with message as text(r{index})\n"
    width = chance.randint(1, 3)
    return chance.choices(
        [
            call % 0,
            f"for i{index} in [1, 2]\n" + indent(call % f"i{index}", "    "),
            f"parallel {callee}\n    each i in [1, 2, 3]\n    with n as {own} + i\n"
            f"    max_concurrency {width}\n    max_items 3\n    into r{index}\n"
            f"show\n    with message as text(sum(r{index}))\n",
            f"human.approve\n    with context as {own}\n    into r{index}\n",
            f'ask\n    with prompt as "Why?"\n    into r{index}\nshow\n    with message as r{index}\n',
        ],
        [3, 1, 4, 1, 1],
    )[0]


class World:
    """It stands in for the handlers, the provider and the people. `trouble` is the share of refusals."""

    metadata, is_python_module, initial_modes = None, False, {"agent:app/Clerk": "capabilities"}

    def __init__(self, seed, trouble):
        self._seed, self._trouble, self._chance = seed, trouble, random.Random(seed)
        # The tool, its argument and the effect's id; and the arguments of the approved calls of `Guarded`.
        self.calls, self.approved = [], set()
        self._attempts = 0

    def _is_troubled(self, *content):
        return zlib.crc32(repr((self._seed, content)).encode()) % 100 < self._trouble

    async def _a_while(self):
        for _ in range(self._chance.choice([0, 1, 5, 20])):
            await asyncio.sleep(0)

    async def handler_output(self, binding, folder, line, secrets, watch, on_start, on_output):
        request = json.loads(line)
        name, n = request["tool_ref"].rpartition("/")[2], request["arguments"]["n"]
        effect = request.get("effect")
        assert name != "Guarded" or n in self.approved
        self.calls.append((name, n, effect and effect["effect_id"]))
        await self._a_while()
        fails = name != "Spare" and self._is_troubled(name, n)
        reply = {"ok": False} if fails else {"ok": True, "value": n + 1}
        if effect:
            del effect["attempt_index"]
            reply["effect_receipt"] = effect | {"outcome": "not_applied" if fails else "applied"}
        return json.dumps(reply).encode()

    async def unreliable_output(self, binding, folder, line, secrets, watch, on_start, on_output):
        """The first call fails, and then one in three. A write fails before it is made, or after."""
        self._attempts += 1
        if self._attempts > 1 and self._chance.random() > 1 / 3:
            return await self.handler_output(binding, folder, line, secrets, watch, on_start, on_output)
        if on_start and self._chance.random() < 0.5:
            await self.handler_output(binding, folder, line, secrets, watch, on_start, on_output)
        await self._a_while()
        return b"The connection was lost."

    def has_written(self, name, n):
        return name in WRITERS and not self._is_troubled(name, n)

    def was_spared(self, n):
        return ("Spare", n, None) in self.calls

    async def decide(self, request, schema):
        await self._a_while()
        n, step = request["inputs"]["n"], request["step_index"]
        if step == 0 and n % 2:
            return {"action": "request_human_review"}
        if step < 2:
            return {"target_ref": request["capability_refs"][step], "arguments": {"n": n * 16 + step + 1}}
        return {"action": "answer_directly", "result": request["observations"][-1]["value"]}

    def answer(self, wait):
        if wait.kind == "question":
            return "Because."
        values = list(wait.context["values"].values())
        if self._is_troubled(values) and values[0] % 3 == 0:
            return "rejected"
        if "operation" in wait.context:
            self.approved.add(values[0])
        return "approved"

    async def on_wait(self, wait):
        await self._a_while()
        return self.answer(wait)
