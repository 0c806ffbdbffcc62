// One declaration's AIR, in a peek under it.

import * as vscode from "vscode";

import { polled } from "../shared/polling";
import { toRange } from "../shared/sources";
import type { Position, Range } from "../shared/wire";
import { linkAtCursor } from "./counterparts";
import { outlineOf } from "./outline";
import type { Preview } from "./preview";
import { bringIntoView, editorsHaveReported, isPeek } from "./scrolling";

export async function peekUnder(
  editor: vscode.TextEditor,
  declaration: Range,
  preview: Preview,
): Promise<void> {
  const { executeCommand } = vscode.commands;
  const { document, selections, selection, viewColumn } = editor;
  const extent = toRange(declaration);
  const link = extent.contains(selection.active) ? linkAtCursor(editor, preview) : undefined;
  const rows = outlineOf(preview.text);
  const locations = rows.map(
    ({ line, character }) => new vscode.Location(preview.address, new vscode.Position(line, character)),
  );

  // The peek opens in the focused editor, and a second one at the same place would only close the first.
  await vscode.window.showTextDocument(document, { viewColumn });
  await executeCommand("closeReferenceSearch");
  await editorsHaveReported();
  await executeCommand("editor.action.peekLocations", document.uri, extent.end, locations, "peek");
  // The command returns before the peek has its editor.
  const inner = await polled(() => preview.editors.find(isPeek));
  // VS Code has moved the cursor to the peek.
  editor.selections = selections;
  if (!inner) return;
  await focusRow(link ? rowOf(rows, link.firstLine, link.lastLine) : 0);
  const line = link?.firstLine ?? 0;
  inner.selection = new vscode.Selection(line, 0, line, 0);
  await editorsHaveReported();
  bringIntoView(inner, new vscode.Range(line, 0, link?.lastLine ?? line, 0));
}

/** The first inside those lines, or else the heading above them. */
function rowOf(rows: Position[], firstLine: number, lastLine: number): number {
  const inside = rows.findIndex(({ line }) => firstLine <= line && line <= lastLine);
  const above = rows.findLastIndex(({ line }) => line < firstLine);
  return inside >= 0 ? inside : Math.max(above, 0);
}

/** VS Code starts on the row whose line number is nearest to the source's, which means nothing here. */
async function focusRow(row: number): Promise<void> {
  const { executeCommand } = vscode.commands;
  await executeCommand("list.clear");
  await executeCommand("list.focusFirst");
  if (row > 0) await executeCommand("list.focusDown", row);
  await editorsHaveReported();
}
