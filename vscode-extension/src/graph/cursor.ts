import * as vscode from "vscode";

import { onDidChangeJson, onDidChangeSources } from "../shared/changes";
import { isSameUri, isSource, reveal, toRange, toWire } from "../shared/sources";
import type { Location, Position } from "../shared/wire";

const TYPING_PAUSE_MS = 400;
const CURSOR_PAUSE_MS = 60;

/** Calls back once edits and moves of the cursor have paused. */
export class Cursor implements vscode.Disposable {
  /** Those that the view itself made do not count, or a click would carry the view away. */
  moves = 0;

  private editor: vscode.TextEditor | undefined;
  private revealed: Location | undefined;
  private reveals = 0;
  private typingEnds = 0;
  private timer: NodeJS.Timeout | undefined;
  private readonly listeners: vscode.Disposable;

  constructor(private readonly onPause: () => void) {
    const edited = () => {
      this.typingEnds = Date.now() + TYPING_PAUSE_MS;
      this.wait();
    };
    this.listeners = vscode.Disposable.from(
      onDidChangeSources(edited),
      onDidChangeJson(edited),
      vscode.window.onDidChangeActiveTextEditor((editor) => this.moved(editor)),
      vscode.window.onDidChangeTextEditorSelection(({ textEditor }) => this.moved(textEditor)),
    );
  }

  get place(): { positionUri: string; position: Position } | undefined {
    if (!this.editor || this.editor.document.isClosed) return undefined;
    return {
      positionUri: this.editor.document.uri.toString(),
      position: toWire(this.editor.selection.active),
    };
  }

  moveTo(editor: vscode.TextEditor): void {
    this.editor = editor;
    this.revealed = undefined;
    this.moves += 1;
  }

  async reveal(location: Location, options: Parameters<typeof reveal>[1]): Promise<void> {
    this.revealed = location;
    this.reveals += 1;
    try {
      await reveal(location, options);
    } finally {
      this.reveals -= 1;
    }
  }

  private moved(editor: vscode.TextEditor | undefined): void {
    if (!editor || !isSource(editor.document)) return;
    const isAsRevealed =
      this.revealed &&
      isSameUri(this.revealed.uri, editor.document.uri) &&
      editor.selection.active.isEqual(toRange(this.revealed.range).start);
    if (this.reveals > 0 || isAsRevealed) this.editor = editor;
    else this.moveTo(editor);
    this.wait();
  }

  private wait(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(this.onPause, Math.max(CURSOR_PAUSE_MS, this.typingEnds - Date.now()));
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.listeners.dispose();
  }
}
