"""The floor: pygls keeps the document. This publishes an empty list after a change, and answers nothing."""

from lsprotocol import types
from pygls.lsp.server import LanguageServer

server = LanguageServer("empty", "0")


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def publish(params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams) -> None:
    document = params.text_document
    server.text_document_publish_diagnostics(
        types.PublishDiagnosticsParams(document.uri, [], document.version)
    )


@server.feature(types.TEXT_DOCUMENT_HOVER)
@server.feature(types.TEXT_DOCUMENT_COMPLETION)
def answer(params: types.HoverParams | types.CompletionParams) -> None:
    return None


if __name__ == "__main__":
    server.start_io()
