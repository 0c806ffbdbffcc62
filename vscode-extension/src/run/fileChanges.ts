import * as vscode from "vscode";

import { isSource } from "../shared/sources";
import { unsavedUris } from "./confirming";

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

/** Calls back when any file gets its first unsaved edit, or is saved, reverted or closed. */
export function onUnsavedChange(listener: () => void): vscode.Disposable {
  let known = String(unsavedUris());
  const look = () => {
    const earlier = known;
    known = String(unsavedUris());
    if (known !== earlier) listener();
  };
  const { onDidChangeTextDocument, onDidSaveTextDocument, onDidCloseTextDocument } = vscode.workspace;
  return vscode.Disposable.from(
    onDidChangeTextDocument(look),
    onDidSaveTextDocument(look),
    onDidCloseTextDocument(look),
  );
}
