"""An editor, played by pytest-lsp against the real server."""

import asyncio
import sys
from copy import deepcopy
from pathlib import Path

from lsprotocol import types
from pytest_lsp import client_capabilities

SERVER = [sys.executable, "-P", "-m", "touba_lsp", "--stdio"]
PATIENCE_SECONDS = 60

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def uri_of(place):
    return place.as_uri() if isinstance(place, Path) else place


def capabilities(*, encoding="utf-16", pull=False, refresh=False, watch=False):
    """VS Code's, with the choices that tests vary."""
    offered = client_capabilities("visual-studio-code")
    offered.general = types.GeneralClientCapabilities(position_encodings=[encoding])
    offered.text_document.diagnostic = types.DiagnosticClientCapabilities() if pull else None
    offered.workspace.diagnostics = types.DiagnosticWorkspaceClientCapabilities(refresh_support=refresh)
    offered.workspace.did_change_watched_files.dynamic_registration = watch
    return offered


async def eventually(condition):
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not condition():
            await asyncio.sleep(0.005)


class Editor:
    def __init__(self, client):
        self.client = client
        self.texts, self.versions = {}, {}
        self.pushes, self.registrations = [], []
        self.refreshes = self.lens_refreshes = 0
        self.redraws = []
        self.server = None
        for method in (types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, types.WORKSPACE_DIAGNOSTIC_REFRESH):
            del client.protocol.fm.features[method]

        @client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def published(params):
            self.pushes.append(params)

        @client.feature(types.CLIENT_REGISTER_CAPABILITY)
        def registered(params):
            self.registrations += params.registrations

        @client.feature(types.WORKSPACE_DIAGNOSTIC_REFRESH)
        def refreshed(params):
            self.refreshes += 1

        for method in (types.WORKSPACE_INLAY_HINT_REFRESH, types.WORKSPACE_SEMANTIC_TOKENS_REFRESH):
            client.protocol.fm.features[method] = lambda params, method=method: self.redraws.append(method)

        @client.feature(types.WORKSPACE_CODE_LENS_REFRESH)
        def lenses_refreshed(params):
            self.lens_refreshes += 1

    async def start(self, *folders, offered=None, options=None, verifies=False):
        """Verification is off unless it is asked for, since its process and its warnings come at any time."""
        if not verifies:
            options = deepcopy(options or {})
            options.get("touba", options)["verify"] = {"enabled": False}
        params = types.InitializeParams(
            offered or capabilities(),
            initialization_options=options,
            workspace_folders=[types.WorkspaceFolder(folder.as_uri(), folder.name) for folder in folders],
        )
        self.server = (await self.client.initialize_session(params)).capabilities

    def position(self, place, needle, *, after=False):
        """Where `needle` first stands, worked out apart from the server's code."""
        text = self.texts[uri_of(place)]
        before = text[: text.index(needle) + (len(needle) if after else 0)]
        codec, unit = _CODECS[self.server.position_encoding]
        return types.Position(before.count("\n"), len(before.rpartition("\n")[2].encode(codec)) // unit)

    def range(self, place, needle):
        return types.Range(self.position(place, needle), self.position(place, needle, after=True))

    def open(self, place, text=None):
        uri = uri_of(place)
        self.texts[uri] = place.read_bytes().decode() if text is None else text
        self.versions[uri] = 1
        item = types.TextDocumentItem(uri, "json" if uri.endswith(".json") else "touba", 1, self.texts[uri])
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def change(self, place, *changes):
        uri = uri_of(place)
        self.versions[uri] += 1
        document = types.VersionedTextDocumentIdentifier(version=self.versions[uri], uri=uri)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, list(changes)))

    def replace(self, place, old, new):
        self.change(place, types.TextDocumentContentChangePartial(self.range(place, old), new))
        self.texts[uri_of(place)] = self.texts[uri_of(place)].replace(old, new, 1)

    def close(self, place):
        del self.versions[uri_of(place)]
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(self.identifier(place)))

    def identifier(self, place):
        return types.TextDocumentIdentifier(uri_of(place))

    def last_push(self, place):
        return next((push for push in reversed(self.pushes) if push.uri == uri_of(place)), None)

    async def expect(self, place, *codes):
        """Waits until the last push has just these codes, and the current version if the file is open."""

        def state():
            push = self.last_push(place)
            return push and (push.version, [diagnostic.code for diagnostic in push.diagnostics])

        wanted = (self.versions.get(uri_of(place)), list(codes))
        try:
            await eventually(lambda: state() == wanted)
        except TimeoutError:
            raise AssertionError(f"expected {wanted}, last got {state()}") from None
        return self.last_push(place).diagnostics

    async def pull(self, place):
        params = types.DocumentDiagnosticParams(self.identifier(place))
        report = await self.client.text_document_diagnostic_async(params)
        return [diagnostic.code for diagnostic in report.items]

    async def hover(self, place, needle):
        params = types.HoverParams(self.identifier(place), self.position(place, needle))
        return await self.client.text_document_hover_async(params)

    async def definition(self, place, needle):
        params = types.DefinitionParams(self.identifier(place), self.position(place, needle))
        return await self.client.text_document_definition_async(params)

    async def execute(self, command, *arguments):
        params = types.ExecuteCommandParams(command, list(arguments))
        return await self.client.workspace_execute_command_async(params)

    async def preview(self, place, needle=None, **others):
        if needle:
            at = self.position(place, needle)
            others["position"] = {"line": at.line, "character": at.character}
        return await self.execute("touba.previewAir", {"uri": uri_of(place), **others})
