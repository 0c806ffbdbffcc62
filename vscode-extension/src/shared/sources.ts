import * as vscode from "vscode";

import type { Location, Position, Range } from "./wire";

export const LANGUAGE = "touba";

/** One that the server is given. The old side of a diff is Touba too, but no part of a program. */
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

/** The server and VS Code escape different characters in a URI. */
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
