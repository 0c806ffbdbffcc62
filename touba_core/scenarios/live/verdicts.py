"""What came of a scenario's attempts with a live model, as plain data that can be sent as JSON."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from typing import Any, Literal, NamedTuple, assert_never

from touba_core.scenarios.past_run import PastRun
from touba_core.scenarios.verdicts import Verdict

State = Literal["passed", "failed", "skipped", "errored"]


class Usage(NamedTuple):
    """What was asked of models. The tokens are 0 where a server does not count them."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    @classmethod
    def total(cls, parts: Iterable[Usage]) -> Usage:
        return cls(*map(sum, zip(*parts, strict=True)))


class Attempt(NamedTuple):
    """One play of a scenario. It has passed if its verdict has no mismatch."""

    verdict: Verdict
    usage: Usage = Usage()
    # The run's `reason`, such as `completed` or the code of a failure.
    ending: str = ""
    # For a failed attempt that can be saved as a scenario.
    run: PastRun | None = None
    # For a failed attempt, how its scenario could suit a live model, if it seems not to.
    advice: str = ""

    @classmethod
    def from_json(cls, value: list[Any]) -> Attempt:
        verdict, usage, ending, run, advice = value
        return cls(Verdict.from_json(verdict), Usage(*usage), ending, run and PastRun(*run), advice)


class LiveVerdict(NamedTuple):
    # `live`: a model decided. `scripted`: the run needs no decision, and was played once as usual.
    # `skipped`: it scripts a misbehaving model. `errored`: not every attempt could be made.
    kind: Literal["live", "scripted", "skipped", "errored"]
    attempts: list[Attempt]
    # Why it is skipped or errored.
    reason: str = ""
    # From the start of its first attempt to the end of its last.
    seconds: float = 0

    @classmethod
    def from_json(cls, value: list[Any]) -> LiveVerdict:
        kind, attempts, reason, seconds = value
        return cls(kind, list(map(Attempt.from_json, attempts)), reason, seconds)

    @property
    def passes(self) -> int:
        return sum(not attempt.verdict.mismatches for attempt in self.attempts)

    @property
    def usage(self) -> Usage:
        return Usage.total(attempt.usage for attempt in self.attempts)

    def state(self, min_pass_rate: Fraction = Fraction(1)) -> State:
        match self.kind:
            case "skipped" | "errored":
                return self.kind
            case "scripted":
                return "passed" if self.passes else "failed"
            case "live":
                return "passed" if self.passes >= min_pass_rate * len(self.attempts) else "failed"
        assert_never(self.kind)

    def failures(self) -> list[list[Attempt]]:
        """Groups the failed attempts by their ending and what they did not meet, the largest group first.

        Messages cannot tell the groups apart, since they quote a model's words.
        """
        groups: dict[object, list[Attempt]] = {}
        for attempt in self.attempts:
            if paths := frozenset(mismatch.path for mismatch in attempt.verdict.mismatches):
                groups.setdefault((attempt.ending, paths), []).append(attempt)
        return sorted(groups.values(), key=len, reverse=True)

    @property
    def summary(self) -> str:
        """Its pass rate, tokens and time, as in "4 of 5 passed (80%), 812 tokens in, 40 out, 1.2 s"."""
        return summary(self.passes, len(self.attempts), self.usage, self.seconds)


def summary(passes: int, attempts: int, usage: Usage, seconds: float) -> str:
    # The rate is rounded down, so that 100% means all.
    rate = f"{passes} of {attempts} passed ({100 * passes // max(attempts, 1)}%)"
    has_tokens = usage.input_tokens or usage.output_tokens
    tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
    return f"{rate}, {tokens if has_tokens else 'tokens not reported'}, {seconds:.1f} s"
