// Keeps an editor's scroll position and cursor, which VS Code moves when it replaces a text of over
// 100,000 characters.

import * as vscode from "vscode";

import { findMovedLine } from "./airText";

/** Keeps the same AIR at the top of each editor, and under its cursor, while `change` replaces the text. */
export async function preservePositions(
  editors: vscode.TextEditor[],
  before: string,
  after: string,
  change: () => Promise<void>,
): Promise<void> {
  const [old, fresh] = [before.split("\n"), after.split("\n")];
  const moved = (at: vscode.Position) => at.with(before ? findMovedLine(old, fresh, at.line) : 0);
  const places = editors.map((editor) => ({
    editor,
    top: moved(topOf(editor)).line,
    selection: new vscode.Selection(moved(editor.selection.anchor), moved(editor.selection.active)),
  }));
  await change();
  await flushEditorEvents();
  for (const { editor, top, selection } of places) {
    if (!editor.selection.isEqual(selection)) editor.selection = selection;
    if (topOf(editor).line !== top) scrollTo(editor, top);
  }
  await flushEditorEvents();
}

/** Waits for all pending editor events. The window's messages keep their order, so a no-op is enough. */
export async function flushEditorEvents(): Promise<void> {
  await vscode.commands.executeCommand("noop");
}

export function isPeek(editor: vscode.TextEditor): boolean {
  return editor.viewColumn === undefined;
}

export function topOf(editor: vscode.TextEditor): vscode.Position {
  return editor.visibleRanges[0]?.start ?? new vscode.Position(0, 0);
}

/** How many lines VS Code keeps above one that it reveals at the top. Sticky headings may cover them. */
export function marginOf({ document }: vscode.TextEditor): number {
  const settings = vscode.workspace.getConfiguration("editor", document);
  const sticky = settings.get("stickyScroll.enabled") ? settings.get("stickyScroll.maxLineCount", 0) : 0;
  return Math.max(sticky, settings.get("cursorSurroundingLines", 0));
}

function scrollTo(editor: vscode.TextEditor, top: number): void {
  const line = top + marginOf(editor);
  editor.revealRange(new vscode.Range(line, 0, line, 0), vscode.TextEditorRevealType.AtTop);
}

/** Scrolls a range into view if needed. For a range taller than the editor, it shows the start. */
export function bringIntoView(editor: vscode.TextEditor, { start, end }: vscode.Range): void {
  const first = topOf(editor).line;
  const last = editor.visibleRanges.at(-1)?.end.line ?? first;
  const covered = first === 0 ? 0 : marginOf(editor);
  const room = last - first - covered;
  if (start.line >= first + covered && Math.min(end.line, start.line + room / 2) <= last) return;
  const fits = end.line - start.line < room - covered;
  const { InCenter, AtTop } = vscode.TextEditorRevealType;
  editor.revealRange(
    new vscode.Range(start.line, 0, fits ? end.line : start.line, 0),
    fits ? InCenter : AtTop,
  );
}
