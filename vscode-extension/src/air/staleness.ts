// Says that a preview is stale without touching its text: on its tab, by fading it, and in a label.

import * as vscode from "vscode";

import type { Preview } from "./preview";
import type { Previews } from "./previews";
import { marginOf, topOf } from "./scrolling";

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

  const draw = ({ editors, trouble }: Preview) => {
    for (const editor of editors) {
      const { document } = editor;
      if (!trouble) {
        for (const type of [faded, label]) editor.setDecorations(type, []);
        continue;
      }
      const { end } = labelLine(editor).range;
      const renderOptions = { after: { contentText: `\u00a0${trouble}\u00a0` } };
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
      if (preview?.trouble) draw(preview);
    }),
    vscode.window.registerFileDecorationProvider({
      onDidChangeFileDecorations: tabChanged.event,
      provideFileDecoration(uri) {
        const trouble = previews.find(uri)?.trouble;
        return trouble ? new vscode.FileDecoration("!", trouble, WARNING) : undefined;
      },
    }),
  );
}

/** The shortest near the top of the view, since it leaves the most room. */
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
