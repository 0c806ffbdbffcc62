"""A witness for people: its run told step by step, and the scenario file that it is saved as."""

from __future__ import annotations

import asyncio
import json
import os
import re
import unicodedata
from collections.abc import Iterator
from itertools import chain, count, groupby
from pathlib import Path

from touba_core.authority.findings import Witness
from touba_core.base.refs import name_of, ref_kind
from touba_core.compiler.linker import program_text
from touba_core.manifest import json_values
from touba_core.manifest.file_kinds import SCENARIO_SUFFIX
from touba_core.project.disk import real_path, replace_file
from touba_core.project.snapshot import Snapshot
from touba_core.review.verdicts import FindingResult, RuleResult
from touba_core.runtime.cancellation import Cancellation
from touba_core.runtime.values import Object, Value
from touba_core.scenarios.json_layout import laid_out, one_line
from touba_core.scenarios.playing import ScenarioSetup, play
from touba_core.scenarios.replies import ReplyRequest, Script

# How a saved witness's `description` starts. Only a file that has it may be replaced.
_MARK = "Witness written by touba verify."
_LATIN_ACCENTS = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_MAX_NAME_BYTES = 80
_MAX_VALUE_LENGTH = 200
_MAX_STEPS = 24


def account(snapshot: Snapshot, witness: Witness) -> list[str]:
    """Tells a witness's run in order: its inputs, each call, reply and decision, and its end.

    A scenario lists replies by who gives them, so it is played to learn their order and the arguments.
    """
    scenario: Object = json.loads(witness.scenario)
    manifest = snapshot.source(witness.manifest).text if witness.manifest else None
    stage = ScenarioSetup(program_text(snapshot.program(witness.source)), manifest)
    script = Script(scenario)
    outcome, playback = asyncio.run(play(stage, scenario, script.answer, Cancellation()))
    replies = {id(use): line.reply for lines in script.lines.values() for line in lines for use in line.uses}
    steps = [_step(request, replies[id(request)]) for request in playback.requests if id(request) in replies]
    steps = [step + _times(len(list(same))) for step, same in groupby(steps)]
    if (extra := len(steps) - _MAX_STEPS) > 1:
        steps[_MAX_STEPS // 2 : -_MAX_STEPS // 2] = [f"… {extra:,} more steps"]
    if outcome.failure:
        end = f"The run fails with {outcome.failure.code}: {outcome.failure.message}"
    else:
        end = "The run succeeds" if outcome.status == "success" else f"The run stops: {outcome.reason}"
    return [_start(scenario), *steps, end]


def _times(number: int) -> str:
    return f" ({number:,} times)" if number > 1 else ""


def _start(scenario: Object) -> str:
    given = scenario.get("inputs", {}) | {key: scenario[key] for key in ["payload"] if key in scenario}
    entry = scenario["entry"]
    return f"{_call(entry, given)} {'fires' if ref_kind(entry) == 'trigger' else 'starts'}"


def _step(request: ReplyRequest, reply: Object) -> str:
    name = name_of(request.ref)
    if request.section == "tools":
        return f"{_call(request.ref, request.facts)} {_outcome(reply)}"
    if request.section == "agents":
        return f"The model of {name} {_outcome(reply)}"
    if request.section == "questions":
        return f"Asked {_value(request.facts['prompt'])}, a person {_outcome(reply)}"
    signer = f"The signer {_value(reply['subject_ref'])}" if "subject_ref" in reply else "A signer"
    role = f" with the role {_value(request.policy['role'])}" if "role" in request.policy else ""
    return f"{signer}{role} is shown {_value(request.context)}: {reply.get('decision') or _outcome(reply)}"


def _outcome(reply: Object) -> str:
    match reply:
        case {"value": value}:
            return f"gives {_value(value)}"
        case {"answer": answer}:
            return f"answers {_value(answer)}"
        case {"call": ref, "arguments": dict(arguments)}:
            return f"chooses {_call(ref, arguments)}"
        case {"call": ref}:
            return f"chooses {name_of(ref)}"
        case {"failure": code}:
            return f"fails with {code}"
    others = {
        "error": "reports an error",
        "review": "asks a person for a review",
        "list_capabilities": "asks for its capabilities",
        "give_up": "gives up",
        "halted": "is halted, as another branch has ended the group",
    }
    return next(words for key, words in others.items() if key in reply)


def _call(ref: str, arguments: Object) -> str:
    return f"{name_of(ref)}({', '.join(f'{name}: {_value(value)}' for name, value in arguments.items())})"


def _value(value: Value) -> str:
    text = _written(value)
    return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[:_MAX_VALUE_LENGTH]}…"


def _written(value: Value) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_written(part)}" for name, part in value.items()) + "}"
    return f"[{', '.join(map(_written, value))}]" if isinstance(value, list) else one_line(value)


def file_stem(result: RuleResult | FindingResult) -> str:
    """Names a witness's file after its rule, or after its finding and statement. No line number is in it."""
    if isinstance(result, RuleResult):
        words = f"rule {result.name}"
    else:
        place = result.at.place
        words = f"{result.code} {place.owner.name} {place.code.partition('#')[0]}"
        words = re.sub("(?<=[a-z])(?=[A-Z])", " ", words)
    # Latin letters lose their accents. Other scripts stay, or all the rules in one would share a name.
    plain = unicodedata.normalize("NFC", _LATIN_ACCENTS.sub("", unicodedata.normalize("NFKD", words).lower()))
    kept = "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in plain)
    return "-".join(kept.split()).encode()[:_MAX_NAME_BYTES].decode(errors="ignore").rstrip("-")


class WitnessFolder:
    """A folder of witnesses. Saving one replaces an earlier witness of its name, and no other file."""

    def __init__(self, folder: Path) -> None:
        self._folder = real_path(folder)
        self._written: set[Path] = set()

    def save(self, result: RuleResult | FindingResult, witness: Witness) -> Path:
        """Writes a witness and returns its path. Raises `OSError`."""
        path = next(filter(self._is_free, self._paths(file_stem(result))))
        report = result.report()
        description = f"{_MARK} {report.message}" if report else _MARK
        scenario = witness.saved_in(self._folder)
        head = {"scenario_version": scenario["scenario_version"], "description": description}
        replace_file(path, f"{laid_out(head | scenario | head)}\n".encode())
        self._written.add(path)
        return path

    def _paths(self, stem: str) -> Iterator[Path]:
        stems = chain([stem], (f"{stem}-{number}" for number in count(2)))
        return (self._folder / f"{one}{SCENARIO_SUFFIX}" for one in stems)

    def _is_free(self, path: Path) -> bool:
        if path in self._written or path.is_symlink():
            return False
        if not os.path.isfile(path):
            return not os.path.lexists(path)
        scenario = json_values.parse_or_none(path.read_text(encoding="utf-8", errors="replace"))
        return (json_values.string_at(scenario, "description") or "").startswith(_MARK)
