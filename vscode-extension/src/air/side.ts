// The preview of a whole program, in a tab of its own.

import { isDeepStrictEqual } from "node:util";

import * as vscode from "vscode";

import { movedTo } from "../shared/changes";
import { isSameUri } from "../shared/sources";
import { addressOf, SCHEME, subjectOf } from "./address";

const ON_SCREEN = "air.onScreen.v1";

export async function openToSide(source: vscode.Uri): Promise<void> {
  const address = addressOf({ source });
  const column = previewTabs().find(({ uri }) => isSameUri(uri, address))?.column;
  const isElsewhere = column && column !== vscode.window.tabGroups.activeTabGroup.viewColumn;
  await show(address, isElsewhere ? column : vscode.ViewColumn.Beside);
}

/** A preview's address names its source, so a new name needs a new tab. */
export async function followRenames(renames: vscode.FileRenameEvent): Promise<void> {
  for (const { uri, column } of previewTabs()) {
    const { source, name } = subjectOf(uri);
    const moved = movedTo(source, renames);
    if (!moved) continue;
    await show(addressOf({ source: moved, name }), column);
    // Opening one tab may replace the objects that stand for all the others.
    const outdated = previewTabs().find((other) => isSameUri(other.uri, uri) && other.column === column);
    if (outdated) await vscode.window.tabGroups.close(outdated.tab, true);
  }
}

/** VS Code restores no virtual document, and would leave an empty group where a preview was. */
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
