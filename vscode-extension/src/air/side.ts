// The preview of a whole program, in a tab of its own.

import * as vscode from "vscode";

import { isSameUri } from "../shared/sources";
import { addressOf, SCHEME, subjectOf } from "./address";

export async function openToSide(source: vscode.Uri): Promise<void> {
  const address = addressOf({ source });
  const column = previewTabs().find(({ uri }) => isSameUri(uri, address))?.tab.group.viewColumn;
  const isElsewhere = column && column !== vscode.window.tabGroups.activeTabGroup.viewColumn;
  await show(address, isElsewhere ? column : vscode.ViewColumn.Beside);
}

/** A preview's address names its source, so a new name needs a new tab. */
export async function followRenames({ files }: vscode.FileRenameEvent): Promise<void> {
  for (const { tab, uri } of previewTabs()) {
    const { source, name } = subjectOf(uri);
    const rename = files.find(
      ({ oldUri }) => oldUri.scheme === source.scheme && `${source.path}/`.startsWith(`${oldUri.path}/`),
    );
    if (!rename) continue;
    const path = rename.newUri.path + source.path.slice(rename.oldUri.path.length);
    await show(addressOf({ source: rename.newUri.with({ path }), name }), tab.group.viewColumn);
    const outdated = previewTabs().filter((other) => isSameUri(other.uri, uri));
    await vscode.window.tabGroups.close(
      outdated.filter((other) => other.tab.group === tab.group).map((other) => other.tab),
      true,
    );
  }
}

async function show(address: vscode.Uri, viewColumn: vscode.ViewColumn): Promise<void> {
  await vscode.window.showTextDocument(address, { viewColumn, preserveFocus: true, preview: false });
}

function previewTabs(): { tab: vscode.Tab; uri: vscode.Uri }[] {
  return vscode.window.tabGroups.all
    .flatMap(({ tabs }) => tabs)
    .flatMap((tab) =>
      tab.input instanceof vscode.TabInputText && tab.input.uri.scheme === SCHEME
        ? { tab, uri: tab.input.uri }
        : [],
    );
}
