"""A program's AIR as a run gets it, and what can be told from it before the run."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from touba_core.base.diagnostic import shortened
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.ide.running.entries import CannotRunError
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot

# In the order in which a name is looked for. The first three can be the default entry.
_ARRAYS = ("strategies", "skills", "functions", "tools", "triggers", "agents")


class Air:
    def __init__(self, text: str) -> None:
        self.text = text
        self.document: dict[str, Any] = json.loads(text)

    @cached_property
    def definitions(self) -> dict[str, dict[str, Any]]:
        """Those that can be called or can start a run, by ref."""
        declared = self.document["definitions"]
        return {one["id"]: one for array in _ARRAYS for one in declared.get(array, ())}

    @cached_property
    def graphs(self) -> dict[str, dict[str, Any]]:
        """By the ref of their owner."""
        return {graph["owner_ref"]: graph for graph in self.document.get("execution_graphs", ())}

    def entry(self, wanted: str | None) -> str:
        """An agent is found too, so that the run can refuse it as it would anywhere else."""
        if wanted is None:
            for ref in self.definitions:
                if ref.startswith(("strategy:", "skill:", "function:")):
                    return ref
            raise CannotRunError("The program has no strategy, skill or function. Name an `entry`.")
        if wanted in self.definitions:
            return wanted
        named = [ref for ref, one in self.definitions.items() if one["name"] == wanted]
        own = self.document["module"]["id"].removeprefix("module:")
        if len(found := [ref for ref in named if ref.endswith(f":{own}/{wanted}")] or named) == 1:
            return found[0]
        refs = {one["name"]: ref for ref, one in self.definitions.items()}
        help = did_you_mean(refs.get(nearest(wanted.rpartition("/")[2], refs) or "")) or ""
        complaint = "several entries named" if named else "no entry"
        raise CannotRunError(f"The program has {complaint} `{shortened(wanted, 200)}`. {help}".strip())

    def reached(self, entry: str, kind: str) -> list[str]:
        """It errs towards too many, since a warning of an external write rests on it."""
        found = {entry: None}
        pending = [entry]
        while pending:
            ref = pending.pop()
            definition = self.definitions.get(ref, {})
            for text in _strings(
                [definition.get("uses"), definition.get("target_ref"), self.graphs.get(ref)]
            ):
                if text in self.definitions and text not in found:
                    found[text] = None
                    pending.append(text)
        return sorted(ref for ref in found if ref.startswith(f"{kind}:"))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)


_compiled: WeakKeyDictionary[Program, Air] = WeakKeyDictionary()


def air_of(program: Program) -> Air:
    """Any thread may call it, once the program's `errors` have shown that all of it is checked."""
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.compiler.linker import program_text

    if program not in _compiled:
        _compiled[program] = Air(program_text(program))
    return _compiled[program]


def refuse_errors(snapshot: Snapshot, program: Program) -> None:
    if errors := program.errors:
        path, start, _ = errors[0].span
        line = snapshot.source(path).line_at(start)[0] + 1
        count = "an error" if len(errors) == 1 else f"{len(errors)} errors"
        raise CannotRunError(
            f"The program has {count}, so it cannot run. {path.name}:{line}: {errors[0].message}"
        )
