"""What is wrong in a scenario, by itself and against its program. Nothing is compiled or run to find out."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from touba_core.base.codes import HostError, HostWarn
from touba_core.base.diagnostic import listing
from touba_core.base.refs import Ref, name_of, ref_kind
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.manifest import json_values
from touba_core.manifest.json_values import JsonPath, Problem, members_at, string_at, strings_at, value_at
from touba_core.manifest.validation import validated
from touba_core.project.discovery import project_sources
from touba_core.project.disk import Unreadable
from touba_core.project.module import Item
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.runner.forms import check_text
from touba_core.runner.json_files import HostFile, program_of
from touba_core.runner.scenarios.values import (
    CALLABLES,
    ENTRIES,
    KEYED_BY,
    declared,
    indexed,
    slots,
    value_problems,
)
from touba_core.runtime.values import read_json
from touba_core.scenarios.file_format import VERSION, Scenario
from touba_core.scenarios.replies import SECTIONS
from touba_core.syntax import tree
from touba_core.syntax.limits import MAX_CHARACTERS
from touba_core.syntax.source_file import BYTE_ORDER_MARK

_MAX_PROBLEMS = 1000
_FORBIDDEN = "AgentCapabilityNotAllowed"
_ANY_VERSION = re.compile(r"touba-scenario-v[1-9]\d*")


@lru_cache(maxsize=256)
def read_scenario(text: str) -> tuple[object, list[Problem]]:
    """Parses and validates a scenario's text. The value is None if no further check makes sense."""

    def refusal(message: str, path: JsonPath = (), offset: int | None = None) -> tuple[None, list[Problem]]:
        return None, [Problem(HostError.ScenarioInvalid, path, message, offset=offset)]

    if len(text) > MAX_CHARACTERS:
        return refusal(f"A scenario has at most {MAX_CHARACTERS:,} characters.", offset=0)
    try:
        json_values.parse(text)
        value = read_json(text.removeprefix(BYTE_ORDER_MARK))
    except json_values.NotJsonError as error:
        return None, error.problems(HostError.ScenarioInvalid)
    except (ValueError, OverflowError) as error:
        return refusal(f"The file cannot be used: {error}.", offset=0)
    version = json_values.string_at(value, "scenario_version") or ""
    if version != VERSION and _ANY_VERSION.fullmatch(version):
        return refusal("A later release of touba-lsp wrote this. Upgrade to use it.", ("scenario_version",))
    # A long number would otherwise be rounded in silence.
    changes = [
        Problem(HostError.ScenarioInvalid, one.path, f"This {one.complaint}.")
        for one in check_text(text, {}).violations
    ]
    loaded = validated(Scenario, value, HostError.ScenarioInvalid)
    return value, [*changes, *(loaded if isinstance(loaded, list) else ())]


def scenario_problems(snapshot: Snapshot, file: HostFile) -> list[Problem]:
    scenario, faults = read_scenario(file.text)
    found = [*faults, *islice(_order_problems(scenario), _MAX_PROBLEMS)]
    faulty = {(fault.path, fault.is_on_key) for fault in faults}
    for problem in _against_program(snapshot, file, scenario) if isinstance(scenario, dict) else ():
        if len(found) >= _MAX_PROBLEMS:
            break
        if (problem.path, problem.is_on_key) not in faulty:
            found.append(problem)
    return found


def _order_problems(scenario: object) -> Iterator[Problem]:
    replies = [
        path
        for section in SECTIONS.values()
        for ref in members_at(scenario, section)
        for path in indexed(scenario, section, ref)
    ]
    ids = dict.fromkeys(filter(None, (string_at(scenario, *path, "id") for path in replies)))
    for reply in replies:
        for path in indexed(scenario, *reply, "after"):
            name = string_at(scenario, *path) or ""
            if name.strip() and name not in ids:
                near = nearest(name, ids)
                help = did_you_mean(near) or "Give that `id` to the reply that must come first."
                yield Problem(
                    HostError.ScenarioRefUnknown, path, "No reply has this `id`.", help, wanted=near
                )
            elif name == string_at(scenario, *reply, "id"):
                yield Problem(HostError.ScenarioNeverMatches, path, "A reply cannot come after itself.")


def _against_program(snapshot: Snapshot, file: HostFile, scenario: object) -> Iterator[Problem]:
    program, manifest = program_of(snapshot, file), file.path_at("manifest")
    if string_at(scenario, "manifest") and not (manifest and isinstance(snapshot.files.text(manifest), str)):
        yield _unreadable(snapshot, file, "manifest", "No file can be read here.")
    if program is None:
        if string_at(scenario, "program") and file.path.is_absolute():
            yield _unreadable(snapshot, file, "program", "No `.tb` file can be read here.")
        return
    yield from _RefChecks(snapshot, file, program).problems(scenario)
    reason = string_at(scenario, "expect", "reason")
    scenario = {"inputs": {}} | members_at(scenario)
    for path, slot in slots(program, scenario):
        # A scenario may well be about a wrong value.
        if reason not in slot.refusals:
            yield from value_problems(program, scenario, slot, path)


def _unreadable(snapshot: Snapshot, file: HostFile, key: str, message: str) -> Problem:
    path, help = file.path_at(key), "The path is relative to this file's folder."
    if path and snapshot.files.exists(path):
        if isinstance(text := snapshot.files.text(path), Unreadable):
            return Problem(HostError.ScenarioFileMissing, (key,), f"This file cannot be read: {text.reason}.")
        help = "The name of a source ends in `.tb`, in lower case."
    elif "\\" in (file.string_at(key) or ""):
        help = "Write `/` between folders, which works on every system."
    return Problem(HostError.ScenarioFileMissing, (key,), message, help)


class _RefChecks:
    def __init__(self, snapshot: Snapshot, file: HostFile, program: Program) -> None:
        self._snapshot, self._file, self._program = snapshot, file, program

    def problems(self, scenario: object) -> Iterator[Problem]:
        yield from self._known(("entry",), string_at(scenario, "entry"), ENTRIES)
        for section, kinds in KEYED_BY.items():
            for ref in members_at(scenario, section):
                unknown = list(self._known((section, ref), ref, kinds, is_on_key=True))
                yield from unknown or self._in_section(scenario, section, ref)
        for path, ref in strings_at(scenario, "expect", "never"):
            yield from self._known(path, ref, CALLABLES, may_be_outside=True)
        yield from self._in_calls(scenario)

    def _in_calls(self, scenario: object) -> Iterator[Problem]:
        seen: set[str] = set()
        for path in indexed(scenario, "expect", "calls"):
            callee, is_banned = string_at(scenario, *path, "to"), value_at(scenario, *path, "times") == 0
            arguments = members_at(scenario, *path, "arguments")
            unknown = list(self._known((*path, "to"), callee, CALLABLES, may_be_outside=is_banned))
            yield from unknown
            if unknown or not callee:
                continue
            if arguments and ref_kind(callee) != "tool":
                message = "Only the arguments of a tool's calls can be compared."
                yield Problem(HostError.ScenarioInvalid, (*path, "arguments"), message, is_on_key=True)
            elif (pattern := json.dumps([callee, arguments], sort_keys=True)) in seen:
                message = "This call is listed above, and one call would satisfy both."
                yield Problem(HostError.ScenarioInvalid, (*path, "to"), message, "Count them with `times`.")
            else:
                seen.add(pattern)

    def _known(
        self,
        path: JsonPath,
        written: str | None,
        kinds: tuple[str, ...],
        *,
        is_on_key: bool = False,
        may_be_outside: bool = False,
    ) -> Iterator[Problem]:
        """Checks a ref. One that must never be called `may_be_outside`, in a module that is not imported."""
        ref = Ref.parse(written or "")
        if written is None or (ref and ref.kind in kinds and self._may_exist(ref, may_be_outside)):
            return
        modules = self._program.modules.values()
        refs = [one for module in modules for one in module.scope.outline.refs if one.kind in kinds]
        by_name = {one.name: str(one) for one in reversed(refs)}
        name = name_of(written)
        near = by_name.get(name) or by_name.get(nearest(name, by_name) or "")
        nouns = listing(kinds, "or").replace("`", "")
        message = f"This is not the ref of any {nouns} in the program."
        help = did_you_mean(near) or f"A ref has the form `{kinds[0]}:module/Name`."
        yield Problem(HostError.ScenarioRefUnknown, path, message, help, is_on_key, wanted=near)

    def _may_exist(self, ref: Ref, may_be_outside: bool) -> bool:
        """Whether a ref is declared, or an error may be hiding its declaration."""
        program = self._program
        if declared(program, str(ref)):
            return True
        if module := program.modules.get(ref.module):
            return module.declaration(ref.name) is None and module.scope.outline.may_declare(ref.name)
        return bool(program.errors or (may_be_outside and self._is_in_project(ref)))

    def _is_in_project(self, ref: Ref) -> bool:
        files, paths = self._snapshot.files, project_sources(self._snapshot, self._file.path).paths
        homes = (
            path for path in paths if path in files.buffers or files.disk[path].module_name == ref.module
        )
        return any(outline and ref in outline.refs for outline in map(self._snapshot.outline, homes))

    def _in_section(self, scenario: object, section: str, ref: str) -> Iterator[Problem]:
        item = declared(self._program, ref)
        if item is None or self._program.errors:
            return
        if section in ("approvals", "questions") and not _asks(item, section):
            what = "approval" if section == "approvals" else "`ask`"
            help = "Name the declaration that contains the statement."
            message = f"`{name_of(ref)}` has no {what} of its own."
            yield Problem(HostError.ScenarioNeverMatches, (section, ref), message, help, is_on_key=True)
        if section == "agents" and ref in members_at(scenario, "choices"):
            message = "This agent is in `choices` too, so its model is never asked."
            yield Problem(HostError.ScenarioNeverMatches, (section, ref), message, is_on_key=True)
        if section in ("agents", "choices"):
            for path in indexed(scenario, section, ref) or [(section, ref)]:
                yield from self._in_choice(scenario, (*path, "call"), uses_of(item))

    def _in_choice(self, scenario: object, path: JsonPath, allowed: list[str]) -> Iterator[Problem]:
        chosen = string_at(scenario, *path)
        if chosen is None or chosen in allowed:
            return
        # A misspelt ref is refused too, and would pass for the refusal even if the agent gained the tool.
        unknown = list(self._known(path, chosen, CALLABLES, may_be_outside=True))
        yield from unknown
        if not unknown and value_at(scenario, "expect", "reason") != _FORBIDDEN:
            message = "This is not in the agent's `uses`, so the run refuses it."
            help = f"To test the refusal, expect the reason `{_FORBIDDEN}`."
            yield Problem(HostWarn.ScenarioValueRefused, path, message, help)


def uses_of(agent: Item) -> list[str]:
    return [str(site.target) for site in (agent.facts.sites if agent.facts else ()) if site.role == "uses"]


def _asks(item: Item, section: str) -> bool:
    # A manifest can give a tool an approval, and a model can ask for a review.
    if isinstance(item.node, tree.Callable) and item.node.kind in ("tool", "agent"):
        return True
    nodes = tree.descendants(item.node)
    if section == "approvals":
        return any(isinstance(node, tree.Approval) for node in nodes)
    return any(isinstance(node, tree.Interaction) and node.keyword.text == "ask" for node in nodes)
