import * as vscode from "vscode";

import { isSource } from "../shared/sources";

/** Calls back when a source, or with `json` a host's file, is edited in a buffer or changes on the disk. */
export function onFilesChange(listener: () => void, { json = false } = {}): vscode.Disposable {
  const watcher = vscode.workspace.createFileSystemWatcher(json ? "**/*.{tb,json}" : "**/*.tb");
  const matters = (document: vscode.TextDocument) =>
    isSource(document) || (json && document.uri.scheme === "file" && document.uri.path.endsWith(".json"));
  return vscode.Disposable.from(
    watcher,
    ...[watcher.onDidChange, watcher.onDidCreate, watcher.onDidDelete].map((event) =>
      event(() => listener()),
    ),
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length && matters(document)) listener();
    }),
    vscode.workspace.onDidCloseTextDocument((document) => matters(document) && listener()),
  );
}
