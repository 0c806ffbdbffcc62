"""References, highlights, type definition, workspace symbols and the call hierarchy."""

from __future__ import annotations

from lsprotocol import types

from touba_core.ide.navigation import call_hierarchy
from touba_core.ide.navigation.occurrences import Role
from touba_core.ide.navigation.references import highlights, references, type_definition
from touba_core.ide.navigation.workspace_symbols import workspace_symbols
from touba_core.project.snapshot import Snapshot
from touba_lsp.conversions import Targets, locations, symbol_kind
from touba_lsp.documents import View
from touba_lsp.server import ToubaServer

_HIGHLIGHT_KINDS: dict[Role, types.DocumentHighlightKind] = {
    "declaration": types.DocumentHighlightKind.Write,
    "comment": types.DocumentHighlightKind.Text,
    "string": types.DocumentHighlightKind.Text,
}


def find_references(
    ls: ToubaServer, view: View, params: types.ReferenceParams
) -> list[types.Location] | None:
    at, with_declaration = view.at(params.position), params.context.include_declaration
    spans = references(view.snapshot, at, ls.documents.folders, with_declaration=with_declaration)
    return [view.location(span) for span in spans] or None


def highlight(
    ls: ToubaServer, view: View, params: types.DocumentHighlightParams
) -> list[types.DocumentHighlight] | None:
    return [
        types.DocumentHighlight(
            view.range(span), _HIGHLIGHT_KINDS.get(role, types.DocumentHighlightKind.Read)
        )
        for span, role in highlights(view.snapshot, view.at(params.position))
    ] or None


def go_to_type(ls: ToubaServer, view: View, params: types.TypeDefinitionParams) -> Targets | None:
    link = type_definition(view.snapshot, view.at(params.position))
    return link and locations(ls, view, link, "type_definition")


def find_symbols(
    ls: ToubaServer, snapshot: Snapshot, params: types.WorkspaceSymbolParams
) -> list[types.SymbolInformation]:
    documents = ls.documents
    found = workspace_symbols(snapshot, documents.folders, params.query)
    paths = {symbol.span.path for symbol in found}
    views = {path: View(documents.uri_of(path), path, snapshot, documents) for path in paths}
    return [
        types.SymbolInformation(
            location=views[span.path].location(span),
            name=label,
            kind=symbol_kind(ls, kind, in_workspace=True),
            container_name=container or None,
        )
        for label, kind, container, span in found
    ]


def prepare_calls(
    ls: ToubaServer, view: View, params: types.CallHierarchyPrepareParams
) -> list[types.CallHierarchyItem] | None:
    item = call_hierarchy.hierarchy_item_at(view.snapshot, view.at(params.position))
    return [_item(ls, view, item)] if item else None


def incoming_calls(
    ls: ToubaServer, view: View, params: types.CallHierarchyIncomingCallsParams
) -> list[types.CallHierarchyIncomingCall]:
    return [
        types.CallHierarchyIncomingCall(_item(ls, view, caller), [view.range(site) for site in sites])
        for caller, sites in call_hierarchy.incoming_calls(view.snapshot, view.path, params.item.name)
    ]


def outgoing_calls(
    ls: ToubaServer, view: View, params: types.CallHierarchyOutgoingCallsParams
) -> list[types.CallHierarchyOutgoingCall]:
    return [
        types.CallHierarchyOutgoingCall(_item(ls, view, callee), [view.range(site) for site in sites])
        for callee, sites in call_hierarchy.outgoing_calls(view.snapshot, view.path, params.item.name)
    ]


def _item(ls: ToubaServer, view: View, item: call_hierarchy.HierarchyItem) -> types.CallHierarchyItem:
    return types.CallHierarchyItem(
        name=item.ref.name,
        kind=symbol_kind(ls, item.ref.kind),
        uri=view.uri_of(item.span.path),
        range=view.range(item.span),
        selection_range=view.range(item.name_span),
        detail=f"{item.ref.kind} in {item.ref.module}",
    )
