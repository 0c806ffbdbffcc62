// What a live view must follow: edits, changes on the disk, and sources that move or go.

import { posix } from "node:path";

import * as vscode from "vscode";

import { reasonOf } from "./messages";
import { isSource } from "./sources";

/** Any source may be, or become, one of a program's imports, so all of them count. */
export function onDidChangeSources(listener: () => void): vscode.Disposable {
  const { workspace } = vscode;
  const files = workspace.createFileSystemWatcher("**/{*.tb,touba.*.json}");
  // A folder that is deleted is reported without its files. Builds and runs delete many files, which must not count.
  const deletions = workspace.createFileSystemWatcher("**", true, true, false);
  const ifSource = (document: vscode.TextDocument) => isSource(document) && listener();
  return vscode.Disposable.from(
    files,
    deletions,
    files.onDidChange(listener),
    files.onDidCreate(listener),
    files.onDidDelete(listener),
    deletions.onDidDelete(({ path }) => posix.extname(path) === "" && listener()),
    workspace.onDidChangeTextDocument(({ document }) => ifSource(document)),
    workspace.onDidOpenTextDocument(ifSource),
    workspace.onDidCloseTextDocument(ifSource),
  );
}

/** A manifest may have any name, and its approvals count in a program's routes, saved or not. */
export function onDidChangeJson(listener: () => void): vscode.Disposable {
  const files = vscode.workspace.createFileSystemWatcher("**/*.json");
  const ifJson = ({ uri }: vscode.TextDocument) =>
    uri.scheme === "file" && uri.path.endsWith(".json") && listener();
  return vscode.Disposable.from(
    files,
    files.onDidChange(listener),
    files.onDidCreate(listener),
    files.onDidDelete(listener),
    vscode.workspace.onDidChangeTextDocument(({ document }) => ifJson(document)),
    vscode.workspace.onDidCloseTextDocument(ifJson),
  );
}

/** Where a source is after it, or a folder above it, was renamed. Undefined if it has not moved. */
export function movedTo(source: vscode.Uri, { files }: vscode.FileRenameEvent): vscode.Uri | undefined {
  const rename = files.find(
    ({ oldUri }) => oldUri.scheme === source.scheme && `${source.path}/`.startsWith(`${oldUri.path}/`),
  );
  return rename?.newUri.with({ path: rename.newUri.path + source.path.slice(rename.oldUri.path.length) });
}

/** The server names a source by its URI only when it cannot read it. */
export function saysGone(error: unknown, source: string): boolean {
  return reasonOf(error).includes(source);
}
