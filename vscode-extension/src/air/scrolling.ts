// VS Code replaces a text of over 100,000 characters whole, which moves the view and the cursor.

import * as vscode from "vscode";

import { sameLine } from "./sameLine";

/** Keeps the same AIR at the top of each editor, and under its cursor, while `change` replaces the text. */
export async function holdPlaces(
  editors: vscode.TextEditor[],
  before: string,
  after: string,
  change: () => Promise<void>,
): Promise<void> {
  const [old, fresh] = [before.split("\n"), after.split("\n")];
  const moved = (at: vscode.Position) => at.with(before ? sameLine(old, fresh, at.line) : 0);
  const places = editors.map((editor) => ({
    editor,
    top: moved(topOf(editor)).line,
    selection: new vscode.Selection(moved(editor.selection.anchor), moved(editor.selection.active)),
  }));
  await change();
  await editorsHaveReported();
  for (const { editor, top, selection } of places) {
    if (!editor.selection.isEqual(selection)) editor.selection = selection;
    if (topOf(editor).line !== top) scrollTo(editor, top);
  }
  await editorsHaveReported();
}

/** Messages from the window keep their order, so its answer comes after all earlier events. */
export async function editorsHaveReported(): Promise<void> {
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

/** Scrolls only if it must. Of a range that is taller than the editor, it shows the start. */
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
