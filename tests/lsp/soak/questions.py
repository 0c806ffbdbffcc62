"""The requests that an editor may send about a place in a file."""

_AT_A_POSITION = (
    "hover",
    "definition",
    "typeDefinition",
    "implementation",
    "documentHighlight",
    "completion",
    "signatureHelp",
    "prepareRename",
    "prepareCallHierarchy",
)
_OF_A_FILE = ("documentSymbol", "foldingRange", "documentLink", "codeLens", "semanticTokens/full")
_COMMANDS = ("previewAir", "graph", "map", "authority")


def questions(uri, start, end):
    document, span = {"textDocument": {"uri": uri}}, {"range": {"start": start, "end": end}}
    at, style = document | {"position": start}, {"options": {"tabSize": 4, "insertSpaces": True}}
    of_text = {
        **dict.fromkeys(_AT_A_POSITION, at),
        **dict.fromkeys(_OF_A_FILE, document),
        "references": at | {"context": {"includeDeclaration": True}},
        "rename": at | {"newName": "Renamed"},
        "selectionRange": document | {"positions": [start, end]},
        "codeAction": document | span | {"context": {"diagnostics": []}},
        "inlayHint": document | span,
        "semanticTokens/range": document | span,
        "semanticTokens/full/delta": document | {"previousResultId": "1"},
        "formatting": document | style,
        "rangeFormatting": document | span | style,
        "onTypeFormatting": at | style | {"ch": "\n"},
    }
    commands = [
        {"command": f"touba.{name}", "arguments": [{"uri": uri, "position": start}]} for name in _COMMANDS
    ]
    return [
        *((f"textDocument/{name}", params) for name, params in of_text.items()),
        *(("workspace/executeCommand", params) for params in commands),
        ("workspace/symbol", {"query": "Tot"}),
        ("workspace/willRenameFiles", {"files": [{"oldUri": uri, "newUri": uri.replace(".tb", "2.tb")}]}),
    ]
