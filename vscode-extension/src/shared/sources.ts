// Finds Touba sources among the editors, reveals places in them, and watches them for changes.

import { posix } from "node:path";

import * as vscode from "vscode";

import { errorText } from "./messages";
import type { Location, Position, Range } from "./protocol";

export const LANGUAGE = "touba";

/** Whether a document is a source that the server is given. The old side of a diff is not. */
export function isSource({ languageId, uri }: vscode.TextDocument): boolean {
  // By its name too, since another extension may have given `.tb` files its own language.
  if (uri.scheme === "file") return languageId === LANGUAGE || uri.path.endsWith(".tb");
  return uri.scheme === "untitled" && languageId === LANGUAGE;
}

/** The editor that a command is about: the focused source, or else one that is on screen. */
export function sourceEditor(uri?: unknown): vscode.TextEditor {
  const { activeTextEditor, visibleTextEditors } = vscode.window;
  const sources = [activeTextEditor ?? [], visibleTextEditors]
    .flat()
    .filter(({ document }) => isSource(document));
  const named = uri instanceof vscode.Uri && sources.find(({ document }) => isSameUri(document.uri, uri));
  const editor = named || sources[0];
  if (!editor) throw new Error("Open a Touba source (.tb) first.");
  return editor;
}

/** Compares two URIs. The server and VS Code escape different characters. */
export function isSameUri(one: vscode.Uri | string, other: vscode.Uri | string): boolean {
  const normal = (uri: vscode.Uri | string) =>
    (typeof uri === "string" ? vscode.Uri.parse(uri) : uri).toString();
  return normal(one) === normal(other);
}

export function toWire({ line, character }: vscode.Position): Position {
  return { line, character };
}

export function toRange({ start, end }: Range): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
}

/** Shows a place where its file already is, or else beside the view that asks, so that the view stays in sight. */
export async function reveal(
  location: Location,
  options: { from?: vscode.ViewColumn; preserveFocus?: boolean } = {},
): Promise<void> {
  const uri = vscode.Uri.parse(location.uri);
  const others = vscode.window.tabGroups.all.filter((group) => group.viewColumn !== options.from);
  const holder = others.find(({ tabs }) =>
    tabs.some(({ input }) => input instanceof vscode.TabInputText && isSameUri(input.uri, uri)),
  );
  const range = toRange(location.range);
  const editor = await vscode.window.showTextDocument(uri, {
    viewColumn: (holder ?? others[0])?.viewColumn ?? vscode.ViewColumn.Beside,
    preserveFocus: options.preserveFocus,
    selection: new vscode.Range(range.start, range.start),
  });
  editor.revealRange(range, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
}

/** Calls back when any source changes, since any may be, or become, one of a program's imports. */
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

/** Calls back when any JSON file changes, saved or not. A manifest may have any name, and affects routes. */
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
  // Unlike `path`, a URI's text always has a drive letter in lower case.
  const rename = files.find(({ oldUri }) => `${source.toString()}/`.startsWith(`${oldUri.toString()}/`));
  return rename?.newUri.with({ path: rename.newUri.path + source.path.slice(rename.oldUri.path.length) });
}

/** Whether an error says that the source is unreadable. Only then does the server name its URI. */
export function isSourceGone(error: unknown, source: string): boolean {
  return errorText(error).includes(source);
}
