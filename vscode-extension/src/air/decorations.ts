// Highlights the AIR and the source that match the cursor, and marks a preview that is stale.

import * as vscode from "vscode";

import { isSameUri, isSource, toRange } from "../shared/sources";
import { type Link, linkAtAirLine, linkAtSource } from "./airText";
import { type Preview, type Previews, SCHEME } from "./previews";
import { bringIntoView, isPeek, marginOf, topOf } from "./scrolling";

type Highlight = [editor: vscode.TextEditor, range: vscode.Range];

const IN_RULER = {
  overviewRulerColor: new vscode.ThemeColor("focusBorder"),
  overviewRulerLane: vscode.OverviewRulerLane.Full,
};

export class CursorSync implements vscode.Disposable {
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
      // A keyboard user who switches panes then starts at the highlight. A source's cursor is never moved.
      if (!preview && !isPeek(other)) other.selection = new vscode.Selection(range.start, range.start);
    }
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private draw(): Highlight[] {
    const { visibleTextEditors, activeTextEditor } = vscode.window;
    const leader = visibleTextEditors.find((editor) => editor === this.leader) ?? activeTextEditor;
    const shown = this.previews.all.filter((preview) => !this.previews.isChanging(preview));
    const marks = leader ? shown.flatMap((preview) => highlightsFor(leader, preview)) : [];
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

/** Whether we moved this cursor ourselves. Such a move is ignored, or the panes would chase each other. */
function isEcho({ textEditor, kind }: vscode.TextEditorSelectionChangeEvent): boolean {
  const isByPerson =
    kind === vscode.TextEditorSelectionChangeKind.Mouse || textEditor === vscode.window.activeTextEditor;
  return !isByPerson && !isPeek(textEditor);
}

function highlightsFor(leader: vscode.TextEditor, preview: Preview): Highlight[] {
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

const WARNING = new vscode.ThemeColor("list.warningForeground");
const LINES_TRIED = 8;

export function registerStaleness(previews: Previews): vscode.Disposable {
  const faded = vscode.window.createTextEditorDecorationType({ opacity: "0.6", dark: { opacity: "0.75" } });
  const label = vscode.window.createTextEditorDecorationType({
    after: {
      margin: "0 0 0 2ch",
      color: new vscode.ThemeColor("foreground"),
      backgroundColor: new vscode.ThemeColor("inputValidation.warningBackground"),
      border: "1px solid",
      borderColor: new vscode.ThemeColor("inputValidation.warningBorder"),
    },
  });
  const tabChanged = new vscode.EventEmitter<vscode.Uri>();

  const draw = ({ editors, staleReason }: Preview) => {
    for (const editor of editors) {
      const { document } = editor;
      if (!staleReason) {
        for (const type of [faded, label]) editor.setDecorations(type, []);
        continue;
      }
      const { end } = labelLine(editor).range;
      const renderOptions = { after: { contentText: `\u00a0${staleReason}\u00a0` } };
      editor.setDecorations(faded, [new vscode.Range(0, 0, document.lineCount, 0)]);
      editor.setDecorations(label, [{ range: new vscode.Range(end, end), renderOptions }]);
    }
  };

  return vscode.Disposable.from(
    faded,
    label,
    tabChanged,
    previews.onDidRefresh((preview) => {
      draw(preview);
      tabChanged.fire(preview.address);
    }),
    vscode.window.onDidChangeVisibleTextEditors(() => previews.all.forEach(draw)),
    vscode.window.onDidChangeTextEditorVisibleRanges(({ textEditor }) => {
      const preview = previews.find(textEditor.document.uri);
      if (preview?.staleReason) draw(preview);
    }),
    vscode.window.registerFileDecorationProvider({
      onDidChangeFileDecorations: tabChanged.event,
      provideFileDecoration(uri) {
        const staleReason = previews.find(uri)?.staleReason;
        return staleReason ? new vscode.FileDecoration("!", staleReason, WARNING) : undefined;
      },
    }),
  );
}

/** Picks the line for the "Stale" label: the shortest near the top, which leaves the most room. */
function labelLine(editor: vscode.TextEditor): vscode.TextLine {
  const top = topOf(editor).line;
  const first = top === 0 ? 0 : top + marginOf(editor);
  const inView = editor.visibleRanges.flatMap(({ start, end }) =>
    Array.from({ length: end.line - start.line + 1 }, (_, index) => start.line + index),
  );
  const lines = inView.filter((line) => line >= first && line < editor.document.lineCount);
  const tried = lines.slice(0, LINES_TRIED).map((line) => editor.document.lineAt(line));
  return tried.sort((one, other) => one.text.length - other.text.length)[0] ?? editor.document.lineAt(0);
}
