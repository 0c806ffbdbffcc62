"""Reads a scenario's text, and says why it is not one."""

from __future__ import annotations

import re
from functools import lru_cache

from touba_core.base.codes import HostError
from touba_core.ide.running.typed import check_typed
from touba_core.manifest import plain
from touba_core.manifest.problems import JsonPath, Problem
from touba_core.manifest.shapes import validated
from touba_core.runtime.values import read_json
from touba_core.scenarios.model import VERSION, Scenario
from touba_core.syntax.limits import MAX_CHARACTERS
from touba_core.syntax.source_file import BYTE_ORDER_MARK

_ANY_VERSION = re.compile(r"touba-scenario-v[1-9]\d*")


@lru_cache(maxsize=256)
def read_scenario(text: str) -> tuple[object, list[Problem]]:
    """The value is None if nothing more can be said of it."""

    def refusal(message: str, path: JsonPath = (), offset: int | None = None) -> tuple[None, list[Problem]]:
        return None, [Problem(HostError.ScenarioInvalid, path, message, offset=offset)]

    if len(text) > MAX_CHARACTERS:
        return refusal(f"A scenario has at most {MAX_CHARACTERS:,} characters.", offset=0)
    try:
        plain.parse(text)
        value = read_json(text.removeprefix(BYTE_ORDER_MARK))
    except plain.NotJsonError as error:
        return None, error.problems(HostError.ScenarioInvalid)
    except (ValueError, OverflowError) as error:
        return refusal(f"The file cannot be used: {error}.", offset=0)
    version = plain.string_at(value, "scenario_version") or ""
    if version != VERSION and _ANY_VERSION.fullmatch(version):
        return refusal("A later release of touba-lsp wrote this. Upgrade to use it.", ("scenario_version",))
    # A long number would otherwise be rounded in silence.
    changes = [
        Problem(HostError.ScenarioInvalid, path, f"This {complaint}.")
        for path, complaint, _ in check_typed(text, {}).misfits
    ]
    loaded = validated(Scenario, value, HostError.ScenarioInvalid)
    return value, [*changes, *(loaded if isinstance(loaded, list) else ())]
