"""Handles code lenses. Clients ask after every keystroke, so each declaration's are cached as JSON."""

from __future__ import annotations

import json
from collections import defaultdict

from lsprotocol import types

from touba_core.ide.air_preview import preview_target_at
from touba_core.ide.authority.inputs import Lenses
from touba_core.project.disk import is_json
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk
from touba_lsp import previews
from touba_lsp.documents import View
from touba_lsp.handlers.authority import lens_command, lenses_on, staleness_lens
from touba_lsp.handlers.caches import ItemsAsJson, PerDocument
from touba_lsp.handlers.verification import rule_lenses
from touba_lsp.protocol import Serialised, range_json
from touba_lsp.reviews import Freshness
from touba_lsp.running.code_lenses import follow_up_commands, start_commands
from touba_lsp.server import ToubaServer

# Errors come and go with each few keystrokes, so the stale lenses are kept beside the current ones.
_known: PerDocument[dict[Freshness, ItemsAsJson]] = PerDocument(lambda: defaultdict(ItemsAsJson))


def code_lenses(ls: ToubaServer, params: types.CodeLensParams) -> Serialised:
    view = ls.current_view(params.text_document)
    if view is None:
        return Serialised("[]")
    ls.has_shown_lenses = True
    can_run = ls.settings.is_trusted
    lenses = [] if is_json(view.path) else _of_declarations(ls, view, can_run=can_run)
    lenses += (_lenses(view.range(span), commands) for span, commands in rule_lenses(ls, view))
    if can_run:
        lenses += (_lenses(view.range(span), [command]) for span, command in follow_up_commands(ls, view))
    return Serialised(f"[{','.join(lenses)}]")


def _of_declarations(ls: ToubaServer, view: View, *, can_run: bool) -> list[str]:
    entry, reviewed = view.snapshot.program(view.path).entry, ls.reviews.of(view)
    freshness = ls.reviews.freshness_for_lenses(view)
    on_module = staleness_lens(view, reviewed) if freshness == "stale" else ()

    def authority(chunk: Chunk) -> Lenses:
        found = lenses_on(reviewed, chunk, freshness)
        return (*on_module, *found) if isinstance(chunk.item, tree.ModuleLine) else found

    return _known.of(view)[freshness].elements(
        entry.file,
        lambda chunk, offset: _of_item(view, offset, can_run, authority(chunk)),
        # The module's name is part of each ref.
        (entry.name, can_run, on_module, reviewed and reviewed.summary.lenses),
    )


def _of_item(view: View, offset: int, can_run: bool, authority: Lenses) -> str:
    offer = preview_target_at(view.snapshot, view.path, offset)
    if offer is None:
        return ""
    at = view.range(offer.span)
    # Authority lenses arrive later, so they go last, where they cannot push another from under the mouse.
    late = [lens_command(lens, view.uri, offer.declaration) for lens in authority]
    if offer.declaration is None:
        return _lenses(at, [previews.command("Preview AIR of the program", view.uri, None), *late])
    preview = previews.command("Preview AIR", view.uri, at.start)
    starting = start_commands(view.uri, offer.declaration) if can_run else []
    return _lenses(at, [*starting, preview, *late])


def _lenses(at: types.Range, commands: list[types.Command]) -> str:
    """Returns lenses as the elements of a JSON array, without its brackets."""
    where = range_json(at)
    plain = ({"title": one.title, "command": one.command, "arguments": one.arguments} for one in commands)
    return json.dumps([{"range": where, "command": one} for one in plain], separators=(",", ":"))[1:-1]
