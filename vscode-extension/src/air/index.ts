// Registers the AIR commands, and opens the whole program's preview in a tab of its own.

import { isDeepStrictEqual } from "node:util";

import * as vscode from "vscode";

import { registerCommand, reportingErrors } from "../shared/messages";
import type { Position } from "../shared/protocol";
import { completeTourStep, type Services } from "../shared/services";
import { isSameUri, movedTo, sourceEditor, toWire } from "../shared/sources";
import { LINKED_AIR, type LinkedAir } from "./airText";
import { CursorSync, registerStaleness } from "./decorations";
import { Peeks } from "./peek";
import { addressOf, Previews, SCHEME, targetOf } from "./previews";
import { flushEditorEvents } from "./scrolling";

const ON_SCREEN = "air.onScreen.v1";

export async function openToSide(source: vscode.Uri): Promise<void> {
  const address = addressOf({ source });
  const column = previewTabs().find(({ uri }) => isSameUri(uri, address))?.column;
  const isElsewhere = column && column !== vscode.window.tabGroups.activeTabGroup.viewColumn;
  await show(address, isElsewhere ? column : vscode.ViewColumn.Beside);
}

/** Reopens the previews of renamed sources, since a preview's address includes its source. */
export async function followRenames(renames: vscode.FileRenameEvent): Promise<void> {
  for (const { uri, column } of previewTabs()) {
    const { source, name } = targetOf(uri);
    const moved = movedTo(source, renames);
    if (!moved) continue;
    await show(addressOf({ source: moved, name }), column);
    // Opening one tab may replace the objects that stand for all the others.
    const outdated = previewTabs().find((other) => isSameUri(other.uri, uri) && other.column === column);
    if (outdated) await vscode.window.tabGroups.close(outdated.tab, true);
  }
}

/** Reopens previews after a reload. VS Code restores no virtual document, and leaves an empty group. */
export async function keepAcrossReloads({
  workspaceState,
  subscriptions,
}: vscode.ExtensionContext): Promise<void> {
  const last = workspaceState.get<[address: string, column: number][]>(ON_SCREEN, []);
  const note = () => {
    const onScreen = previewTabs().filter(({ tab }) => tab.isActive);
    const now = onScreen.map(({ uri, column }) => [uri.toString(), column]);
    if (!isDeepStrictEqual(now, workspaceState.get(ON_SCREEN, [])))
      void workspaceState.update(ON_SCREEN, now);
  };
  const { tabGroups } = vscode.window;
  subscriptions.push(tabGroups.onDidChangeTabs(note), tabGroups.onDidChangeTabGroups(note));
  for (const [address, column] of last) await show(vscode.Uri.parse(address), column);
}

async function show(address: vscode.Uri, viewColumn: vscode.ViewColumn): Promise<void> {
  await vscode.window.showTextDocument(address, { viewColumn, preserveFocus: true, preview: false });
}

function previewTabs(): { tab: vscode.Tab; uri: vscode.Uri; column: vscode.ViewColumn }[] {
  return vscode.window.tabGroups.all
    .flatMap(({ tabs }) => tabs)
    .flatMap((tab) =>
      tab.input instanceof vscode.TabInputText && tab.input.uri.scheme === SCHEME
        ? { tab, uri: tab.input.uri, column: tab.group.viewColumn }
        : [],
    );
}

export function registerAirPreviews({ context, server }: Services): void {
  const previews = new Previews(server);
  const cursorSync = new CursorSync(previews);
  const peeks = new Peeks(previews);

  async function showProgram(editor: vscode.TextEditor): Promise<void> {
    // With no server, an error that offers to install it is of more use than an empty preview.
    await server.program();
    await openToSide(editor.document.uri);
    await flushEditorEvents();
    cursorSync.follow(editor);
  }

  /** Peeks at the declaration at a position, or shows the whole program if there is none. */
  async function showDeclaration(editor: vscode.TextEditor, position: Position): Promise<void> {
    const source = editor.document.uri;
    const { name, range } = await server.execute<LinkedAir>(LINKED_AIR, { uri: source.toString(), position });
    if (!name || !range) return showProgram(editor);
    const preview = await previews.current(addressOf({ source, name }));
    if (vscode.window.visibleTextEditors.includes(editor)) await peeks.open(editor, range, preview);
  }

  context.subscriptions.push(
    previews,
    cursorSync,
    peeks,
    previews.onDidRefresh(({ staleReason }) => staleReason ?? completeTourStep("air")),
    registerStaleness(previews),
    vscode.workspace.onDidRenameFiles(reportingErrors(followRenames)),
  );
  registerCommand(context, "previewAir", (uri?: unknown) => showProgram(sourceEditor(uri)));
  registerCommand(context, "peekAir", (uri?: unknown) => {
    const editor = sourceEditor(uri);
    return showDeclaration(editor, toWire(editor.selection.active));
  });
  server.intercept("touba.previewAir", ({ uri, position }: { uri: string; position?: Position }) => {
    const editor = sourceEditor(vscode.Uri.parse(uri));
    return position ? showDeclaration(editor, position) : showProgram(editor);
  });
  void reportingErrors(keepAcrossReloads)(context);
}
