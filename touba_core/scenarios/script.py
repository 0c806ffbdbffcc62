"""Chooses the reply to each request, and keeps count of their uses."""

from __future__ import annotations

from dataclasses import dataclass, field

from touba_core.manifest.problems import JsonPath
from touba_core.runtime.values import Object, Value
from touba_core.scenarios.answers import LISTING, answer_of
from touba_core.scenarios.patterns import matches
from touba_core.scenarios.requests import SECTIONS, Request

_CONDITIONS = ("when", "branch", "times")


@dataclass
class Line:
    """One reply of the file."""

    path: JsonPath
    reply: Object
    uses: list[Request] = field(default_factory=list)

    @property
    def uses_owed(self) -> int:
        times = self.reply.get("times", 1)
        return 0 if times == "any" else int(times) - len(self.uses)

    @property
    def is_spent(self) -> bool:
        return self.reply.get("times") != "any" and not self.uses_owed

    @property
    def outcome(self) -> Object:
        return {key: value for key, value in self.reply.items() if key not in _CONDITIONS}

    def is_for(self, request: Request) -> bool:
        if "halted" in self.reply and not request.route:
            return False
        is_in_branch = "branch" not in self.reply or self.reply["branch"] == request.branch
        return is_in_branch and matches(self.reply.get("when", {}), request.facts)


class Script:
    def __init__(self, scenario: Object, *, answers_stand: bool = False) -> None:
        """With `answers_stand`, an `ask` outside `parallel` keeps its first answer at each later visit."""
        self._answers_stand = answers_stand
        # By the node of each `ask` outside `parallel`, the first answer that it got.
        self._first_answers: dict[str | None, Value] = {}
        self.has_repeated_a_question = False
        self.lines = {
            (section, ref): [Line((section, ref, index), reply) for index, reply in enumerate(replies)]
            for section in SECTIONS.values()
            for ref, replies in scenario.get(section, {}).items()
        }
        # The replies that went to one branch of a group only because it asked before another.
        self.contested: dict[JsonPath, Request] = {}

    def answer(self, request: Request) -> Value:
        """Returns the answer to a request. None pauses the run."""
        if request.section != "questions" or request.route:
            return self._next_answer(request)
        if request.node_id in self._first_answers:
            self.has_repeated_a_question = True
            return self._first_answers[request.node_id] if self._answers_stand else self._next_answer(request)
        answer = self._first_answers[request.node_id] = self._next_answer(request)
        return answer

    @property
    def has_unused_answers(self) -> bool:
        return any(
            line.uses_owed for key, lines in self.lines.items() if key[0] == "questions" for line in lines
        )

    def _next_answer(self, request: Request) -> Value:
        """Takes the first reply that fits and is not spent."""
        earlier: list[Line] = []
        for line in self.lines.get((request.section, request.ref), ()):
            if line.is_spent:
                earlier.append(line)
            elif line.is_for(request):
                if "review" in line.reply and not request.has_seen_capabilities:
                    return LISTING
                self._note_contest(request, line, earlier)
                line.uses.append(request)
                return answer_of(request, line.reply)
        return None

    def _note_contest(self, request: Request, chosen: Line, spent: list[Line]) -> None:
        for line in spent if request.route else ():
            is_shared = line.is_for(request) and any(map(request.runs_beside, line.uses))
            if is_shared and line.outcome != chosen.outcome:
                self.contested.setdefault(line.path, request)
