"""Writes a handler that speaks `touba-tool-handler-v1` by itself, and so needs no SDK."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from importlib.resources import files
from string import Template
from typing import NamedTuple

from touba_core.air import model as air
from touba_core.air.loader.type_refs import written
from touba_core.base.printable import visible
from touba_core.manifest.drafts import Language
from touba_core.manifest.needs import name_of
from touba_core.manifest.samples import sample_value

_STRING_OR_WORD = re.compile(r'"(?:[^"\\]|\\.)*+"|true|false|null')


class _Dialect(NamedTuple):
    template: str
    indent: str
    comment: str
    arguments: str
    environment: str
    words: Mapping[str, str]


_DIALECTS: dict[Language, _Dialect] = {
    "python": _Dialect(
        "handler.py.txt",
        "    ",
        "#",
        "arguments",
        "os.environ",
        {"true": "True", "false": "False", "null": "None"},
    ),
    "javascript": _Dialect("handler.mjs.txt", "  ", "//", "args", "process.env", {}),
}


def handler_stub(tool: air.Tool, types: Mapping[str, air.TypeDefinition], language: Language) -> str:
    """It gives a valid sample of the tool's result, and refuses to claim an external write."""
    dialect, output = _DIALECTS[language], tool.signature.output_type
    sample = json.dumps(sample_value(output, types) if output else None, indent=dialect.indent)
    sample = _STRING_OR_WORD.sub(lambda found: dialect.words.get(found[0], found[0]), sample)
    # A line break in the author's text would end the comment.
    notes = (f"{dialect.indent}{dialect.comment} {visible(note)}" for note in _notes(tool, dialect))
    template = files(__package__).joinpath("templates", dialect.template).read_text(encoding="utf-8")
    return Template(template).substitute(
        tool_ref=json.dumps(tool.id),
        notes="\n".join(notes),
        sample=sample.replace("\n", f"\n{dialect.indent}"),
    )


def _notes(tool: air.Tool, dialect: _Dialect) -> Iterator[str]:
    yield from textwrap.wrap(tool.description or "", 90)
    for given in tool.signature.inputs:
        yield f"{dialect.arguments}[{json.dumps(given.name)}]: {written(given.type_ref)}"
    for handle in tool.required_secrets:
        yield f"{dialect.environment}[{json.dumps(handle)}]: a secret, which must not be in the result"
    for access in tool.memory_accesses:
        yield f"May {access.access} the memory {name_of(access.memory_ref)}."
    yield f"Gives {written(tool.signature.output_type or 'nothing')}."
