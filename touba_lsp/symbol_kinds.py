"""The icon that an editor shows beside a name."""

from __future__ import annotations

from lsprotocol.types import SymbolKind

from touba_core.ide.document_structure import Kind
from touba_lsp.server import ToubaServer

# The best kind comes first. The last is one of LSP's first eighteen, which every client knows.
_CHOICES: dict[Kind, tuple[SymbolKind, ...]] = {
    "module": (SymbolKind.Module,),
    "limits": (SymbolKind.Namespace,),
    "parameter": (SymbolKind.Variable,),
    "constant": (SymbolKind.Constant,),
    "type": (SymbolKind.Struct, SymbolKind.Class),
    "field": (SymbolKind.Field,),
    "enum": (SymbolKind.Enum,),
    "member": (SymbolKind.EnumMember, SymbolKind.Constant),
    "memory": (SymbolKind.Variable,),
    "function": (SymbolKind.Function,),
    "tool": (SymbolKind.Interface,),
    "skill": (SymbolKind.Method,),
    "strategy": (SymbolKind.Method,),
    "agent": (SymbolKind.Class,),
    "trigger": (SymbolKind.Event, SymbolKind.Function),
}


def symbol_kind(ls: ToubaServer, kind: Kind, *, in_workspace: bool = False) -> SymbolKind:
    """A client lists the kinds that it knows twice: for a document's symbols, and for the workspace's."""
    request = "workspace.symbol" if in_workspace else "text_document.document_symbol"
    known = ls.capability(f"{request}.symbol_kind.value_set") or ()
    choices = _CHOICES[kind]
    return next((choice for choice in choices if choice in known), choices[-1])
