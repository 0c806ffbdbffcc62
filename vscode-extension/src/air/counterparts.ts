// The cursor in one pane marks its counterpart in the other.

import * as vscode from "vscode";

import { isSameUri, isSource, toRange } from "../shared/sources";
import { SCHEME } from "./address";
import { type Link, linkAtAirLine, linkAtSource } from "./links";
import type { Preview } from "./preview";
import type { Previews } from "./previews";
import { bringIntoView, isPeek } from "./scrolling";

type Mark = [editor: vscode.TextEditor, range: vscode.Range];

const IN_RULER = {
  overviewRulerColor: new vscode.ThemeColor("focusBorder"),
  overviewRulerLane: vscode.OverviewRulerLane.Full,
};

export class Counterparts implements vscode.Disposable {
  // High contrast themes have no backgrounds, so each mark also has a border.
  private readonly inAir = vscode.window.createTextEditorDecorationType({
    ...IN_RULER,
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("editor.foldBackground"),
    borderColor: new vscode.ThemeColor("focusBorder"),
    borderStyle: "solid",
    borderWidth: "0 0 0 3px",
  });
  private readonly inSource = vscode.window.createTextEditorDecorationType({
    ...IN_RULER,
    backgroundColor: new vscode.ThemeColor("editor.wordHighlightStrongBackground"),
    borderColor: new vscode.ThemeColor("contrastActiveBorder"),
    borderStyle: "dashed",
    borderWidth: "0 0 1px 0",
  });
  private readonly subscriptions: vscode.Disposable;
  /** The editor whose cursor is followed. */
  private leader: vscode.TextEditor | undefined;
  private marked: vscode.TextEditor[] = [];

  constructor(private readonly previews: Previews) {
    const { window, workspace, languages } = vscode;
    this.subscriptions = vscode.Disposable.from(
      this.inAir,
      this.inSource,
      window.onDidChangeTextEditorSelection((change) => isEcho(change) || this.follow(change.textEditor)),
      window.onDidChangeActiveTextEditor((editor) => editor && this.follow(editor, { reveal: false })),
      window.onDidChangeVisibleTextEditors(() => this.draw()),
      workspace.onDidChangeTextDocument(({ document }) => isSource(document) && this.draw()),
      previews.onDidRefresh(() => this.draw()),
      languages.registerDefinitionProvider(
        { scheme: SCHEME },
        { provideDefinition: (document, at) => this.sourceOf(document.uri, at.line) },
      ),
    );
  }

  follow(editor: vscode.TextEditor, { reveal = true } = {}): void {
    const preview = this.previews.find(editor.document.uri);
    if (preview ? this.previews.isChanging(preview) : !isSource(editor.document)) return;
    this.leader = editor;
    const marks = this.draw();
    // A peek lies inside its source, so scrolling that would take the peek out of sight.
    if (!reveal || (preview && isPeek(editor))) return;
    for (const [other, range] of marks) {
      bringIntoView(other, range);
      // Whoever goes over by keyboard then starts at the mark. A source's cursor is the author's alone.
      if (!preview && !isPeek(other)) other.selection = new vscode.Selection(range.start, range.start);
    }
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private draw(): Mark[] {
    const { visibleTextEditors, activeTextEditor } = vscode.window;
    const leader = visibleTextEditors.find((editor) => editor === this.leader) ?? activeTextEditor;
    const shown = this.previews.all.filter((preview) => !this.previews.isChanging(preview));
    const marks = leader ? shown.flatMap((preview) => marksFor(leader, preview)) : [];
    for (const editor of visibleTextEditors) {
      const ranges = marks.filter(([marked]) => marked === editor).map(([, range]) => range);
      if (ranges.length > 0 || this.marked.includes(editor)) {
        editor.setDecorations(isSource(editor.document) ? this.inSource : this.inAir, ranges);
      }
    }
    this.marked = marks.map(([editor]) => editor);
    return marks;
  }

  private async sourceOf(address: vscode.Uri, line: number): Promise<vscode.Location | undefined> {
    const preview = await this.previews.current(address);
    const link = linkAtAirLine(preview.links, line);
    const uri = link && preview.uriOf(link);
    return uri && new vscode.Location(uri, toRange(link.source));
  }
}

/** A cursor that we have moved must not lead, or the panes would chase each other. */
function isEcho({ textEditor, kind }: vscode.TextEditorSelectionChangeEvent): boolean {
  const isByPerson =
    kind === vscode.TextEditorSelectionChangeKind.Mouse || textEditor === vscode.window.activeTextEditor;
  return !isByPerson && !isPeek(textEditor);
}

function marksFor(leader: vscode.TextEditor, preview: Preview): Mark[] {
  if (isSameUri(leader.document.uri, preview.address)) {
    const link = linkAtAirLine(preview.links, leader.selection.active.line);
    if (!link) return [];
    return vscode.window.visibleTextEditors
      .filter(({ document }) => preview.fileNumberOf(document) === link.file)
      .map((editor) => [editor, toRange(link.source)]);
  }
  const link = linkAtCursor(leader, preview);
  if (!link) return [];
  return preview.editors.map((editor) => [editor, new vscode.Range(link.firstLine, 0, link.lastLine, 0)]);
}

export function linkAtCursor({ document, selection }: vscode.TextEditor, preview: Preview): Link | undefined {
  const { line, character } = selection.active;
  const { text, firstNonWhitespaceCharacterIndex } = document.lineAt(line);
  // In a line's indentation, its own statement is meant, and not the block around it.
  const inCode = Math.min(Math.max(character, firstNonWhitespaceCharacterIndex), text.trimEnd().length);
  return linkAtSource(preview.links, preview.fileNumberOf(document), { line, character: inCode });
}
