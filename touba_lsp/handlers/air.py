"""Handles `touba.previewAir`, and `touba.linkedAir`, which adds links to the source for a live preview."""

from __future__ import annotations

import asyncio
import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from touba_core.base.refs import Ref
from touba_core.base.spans import FileSpan
from touba_core.ide.air_preview import air_text, declared_as, declared_at, extent_of, links_in
from touba_core.project.disk import is_json
from touba_core.project.program import Program
from touba_core.syntax.source_file import SourceFile
from touba_lsp.columns import Columns
from touba_lsp.documents import View
from touba_lsp.previews import position_from, view_for
from touba_lsp.protocol import Serialised, range_json
from touba_lsp.server import ToubaServer

COMMAND = "touba.linkedAir"
_USAGE = (
    f"{COMMAND} takes one object: {{uri, position?: {{line, character}}, name?: string, known?: string}}."
)
_KEPT_RENDERINGS = 8

# A large program takes a second to compile, and keystrokes must not wait for that. Programs are immutable.
_compiler = ThreadPoolExecutor(max_workers=1, thread_name_prefix="air")


@dataclass(frozen=True)
class _RenderingKey:
    """The cache key of a rendering. Each snapshot has its own `Program`, but equal sources give equal AIR."""

    sources: tuple[tuple[Path, SourceFile], ...]
    ref: Ref | None
    program: Program = field(compare=False)


class _Rendering(NamedTuple):
    tag: str
    text_json: str
    links_json: str


def preview_air(ls: ToubaServer, *arguments: object) -> dict[str, object]:
    return ls.previews.execute(arguments)


def linked_air(ls: ToubaServer, *arguments: object) -> asyncio.Future[Serialised] | dict[str, object]:
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.compiler.excerpts import build_models

    uri, position, name, known = _parsed(arguments)
    view = view_for(ls, uri)
    if is_json(view.path):
        raise JsonRpcInvalidParams(f"{uri} is JSON, and only a Touba source has AIR.")
    program, good = view.snapshot.program(view.path), ls.documents.last_good(view)
    if position and (found := declared_at(program, view.at(position).offset)):
        name = found.name
    extent = extent_of(program, name) if name else None
    head: dict[str, object] = {
        "name": name,
        "range": extent and range_json(view.range(extent)),
        "stale": good is not program,
        "files": [_file(view, module.path) for module in program.modules.values()],
    }
    ref = declared_as(good, name) if good and name else None
    if good is None or (name and ref is None):
        return head | {"tag": None}
    build_models()
    sources = tuple((module.path, module.file) for module in good.modules.values())
    key = _RenderingKey(sources, ref, good)
    return asyncio.wrap_future(_compiler.submit(_reply, head, key, view.documents.columns, known))


def _file(view: View, path: Path) -> dict[str, object]:
    document = view.documents.find(uri := view.uri_of(path))
    return {"uri": uri, "version": document and document.version}


def _reply(head: dict[str, object], key: _RenderingKey, columns: Columns, known: str | None) -> Serialised:
    rendering = _rendered(key, columns)
    # Stale links would point into text that is gone. The tag must differ too, so that they come back.
    tag = f"{rendering.tag}-stale" if head["stale"] else rendering.tag
    members = json.dumps(head | {"tag": tag})[1:-1]
    if tag != known:
        members += f',"text":{rendering.text_json},"links":{"[]" if head["stale"] else rendering.links_json}'
    return Serialised(f"{{{members}}}")


@lru_cache(maxsize=_KEPT_RENDERINGS)
def _rendered(key: _RenderingKey, columns: Columns) -> _Rendering:
    text = air_text(key.program, key.ref)
    assert text is not None
    files = {path: (number, file) for number, (path, file) in enumerate(key.sources)}

    @cache
    def place(span: FileSpan) -> str:
        number, file = files[span.path]
        at = columns.range(file, span.start, span.end)
        return f"{number},{at.start.line},{at.start.character},{at.end.line},{at.end.character}"

    links = ",".join(f"[{first},{last},{place(span)}]" for first, last, span in links_in(text, key.program))
    text_json = json.dumps(text)
    return _Rendering(hashlib.sha256((text_json + links).encode()).hexdigest()[:16], text_json, f"[{links}]")


def _parsed(arguments: tuple[object, ...]) -> tuple[str, types.Position | None, str | None, str | None]:
    match arguments:
        case [{"uri": str(uri), **others}]:
            match others.get("name"), others.get("known"):
                case (str() | None) as name, (str() | None) as known:
                    return uri, position_from(others.get("position"), _USAGE), name or None, known
    raise JsonRpcInvalidParams(_USAGE)
