"""Names a witness's scenario file, and saves it without replacing any other file."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path

from touba_core.authority.findings import Witness
from touba_core.manifest import json_values
from touba_core.manifest.file_kinds import SCENARIO_SUFFIX
from touba_core.project.atomic_writes import replace_file
from touba_core.project.disk import real_path
from touba_core.review.verdicts import FindingResult, RuleResult
from touba_core.scenarios.json_layout import laid_out

# How a saved witness's `description` starts. Only a file that has it may be replaced.
_MARK = "Witness written by touba verify."
_LATIN_ACCENTS = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_MAX_NAME_BYTES = 80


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
