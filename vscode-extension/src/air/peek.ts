// One declaration's AIR, in a peek under it.

import * as vscode from "vscode";

import { reportingErrors } from "../shared/messages";
import type { Position, Range } from "../shared/protocol";
import { toRange } from "../shared/sources";
import { poll } from "../shared/timing";
import { outlineOf } from "./airText";
import { linkAtCursor } from "./decorations";
import type { Preview, Previews } from "./previews";
import { bringIntoView, flushEditorEvents, isPeek, topOf } from "./scrolling";

const { executeCommand } = vscode.commands;
/**
 * Opening a peek moves the cursor, and a few promises later takes the focus. These undo both. `runCommands`
 * runs them in the window without a return to its event loop, so that no key can come in between.
 */
const BACK_TO_TYPING = [
  ...Array<string>(20).fill("noop"),
  "cursorUndo",
  "workbench.action.focusActiveEditorGroup",
];

/** A peek on screen, and the rows that its list was made with. */
interface OpenPeek {
  inner: vscode.TextEditor;
  listed: string;
}

/** Opens peeks, and keeps their lists in step with their text. VS Code makes a list only as a peek opens. */
export class Peeks implements vscode.Disposable {
  /** The open peek of each source editor. */
  private readonly shown = new WeakMap<vscode.TextEditor, OpenPeek>();
  private readonly subscriptions: vscode.Disposable;
  private queue = Promise.resolve();

  constructor(private readonly previews: Previews) {
    const renew = reportingErrors(() => this.enqueue(() => this.renewList()));
    this.subscriptions = vscode.Disposable.from(
      previews.onDidRefresh(() => renew()),
      // A list cannot be renewed while the focus is elsewhere, so it is when the user comes back.
      vscode.window.onDidChangeActiveTextEditor(() => renew()),
      vscode.window.onDidChangeTextEditorSelection(() => renew()),
    );
  }

  open(editor: vscode.TextEditor, declaration: Range, preview: Preview): Promise<void> {
    return this.enqueue(async () => {
      const { document, selections, selection, viewColumn } = editor;
      const extent = toRange(declaration);
      const link = extent.contains(selection.active) ? linkAtCursor(editor, preview) : undefined;
      const [rows, listed] = [outlineOf(preview.text), listOf(preview)];
      const { command, args } = peekCommand(document, extent.end, preview);

      // The peek opens in the focused editor, and a second one at the same place would only close the first.
      await vscode.window.showTextDocument(document, { viewColumn });
      await executeCommand("closeReferenceSearch");
      await flushEditorEvents();
      await executeCommand(command, ...args);
      // The command returns before the peek has its editor.
      const inner = await poll(() => preview.editors.find(isPeek));
      // VS Code has moved the cursor to the peek.
      editor.selections = selections;
      if (!inner) return;
      this.shown.set(editor, { inner, listed });
      await focusRow(link ? rowOf(rows, link.firstLine, link.lastLine) : 0);
      await showInPeek(inner, link);
    });
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private enqueue(work: () => Promise<void>): Promise<void> {
    const done = this.queue.then(work);
    this.queue = done.catch(() => undefined);
    return done;
  }

  /** Reopens the peek if its rows have changed. The user may be typing, and must not lose a key. */
  private async renewList(): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    const peek = editor && this.shown.get(editor);
    // Closing a peek closes its document, so each one has a preview of its own.
    const preview = peek && this.previews.find(peek.inner.document.uri);
    if (!editor || !peek || !preview) return;
    // With this setting a new peek takes the focus at some later moment, and keys would be lost.
    if (
      vscode.workspace.getConfiguration("editor", editor.document).get("peekWidgetDefaultFocus") === "editor"
    )
      return;
    const { inner } = peek;
    const isOpen = () => vscode.window.visibleTextEditors.includes(inner);
    const isCurrent = !preview.staleReason && preview.fileNumberOf(editor.document) >= 0;
    if (!isOpen() || !isCurrent || !preview.extent || listOf(preview) === peek.listed) return;
    const [listed, link, top] = [listOf(preview), linkAtCursor(editor, preview), topOf(inner).line];
    // Away from the cursor, since with no move to undo `cursorUndo` would undo one of the user's.
    const under = new vscode.Position(
      preview.extent.end.line,
      editor.selection.active.character === 1 ? 2 : 1,
    );
    const reopen = peekCommand(editor.document, under, preview);

    // This acts only on an editor that has the focus. So the focus is never taken from a terminal or a list.
    await executeCommand("closeReferenceSearch");
    await flushEditorEvents();
    if (isOpen()) return;
    await executeCommand("runCommands", { commands: [reopen, ...BACK_TO_TYPING] });
    const reopened = await poll(() => preview.editors.find(isPeek));
    if (!reopened) return;
    this.shown.set(editor, { inner: reopened, listed });
    await showInPeek(reopened, link ?? { firstLine: top, lastLine: top });
  }
}

/** Builds the command that opens a peek. Positions are 1-based, since `runCommands` converts nothing. */
function peekCommand({ uri }: vscode.TextDocument, under: Position, preview: Preview) {
  const locations = outlineOf(preview.text).map(({ line, character }) => ({
    uri: preview.address,
    range: {
      startLineNumber: line + 1,
      startColumn: character + 1,
      endLineNumber: line + 1,
      endColumn: character + 1,
    },
  }));
  const position = { lineNumber: under.line + 1, column: under.character + 1 };
  return { command: "editor.action.peekLocations", args: [uri, position, locations, "peek"] };
}

/** A key made of the rows and their texts, which changes when the list is out of date. */
function listOf({ text }: Preview): string {
  const lines = text.split("\n");
  return JSON.stringify(outlineOf(text).map(({ line }) => [line, lines[line]]));
}

async function showInPeek(inner: vscode.TextEditor, lines?: { firstLine: number; lastLine: number }) {
  const line = lines?.firstLine ?? 0;
  inner.selection = new vscode.Selection(line, 0, line, 0);
  await flushEditorEvents();
  bringIntoView(inner, new vscode.Range(line, 0, lines?.lastLine ?? line, 0));
}

/** Finds the first row inside those lines, or else the heading above them. */
function rowOf(rows: Position[], firstLine: number, lastLine: number): number {
  const inside = rows.findIndex(({ line }) => firstLine <= line && line <= lastLine);
  const above = rows.findLastIndex(({ line }) => line < firstLine);
  return inside >= 0 ? inside : Math.max(above, 0);
}

/** VS Code starts on the row whose line number is nearest to the source's, which means nothing here. */
async function focusRow(row: number): Promise<void> {
  await executeCommand("list.clear");
  await executeCommand("list.focusFirst");
  if (row > 0) await executeCommand("list.focusDown", row);
  await flushEditorEvents();
}
