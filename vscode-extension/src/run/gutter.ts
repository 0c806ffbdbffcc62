import * as vscode from "vscode";

import { isSameUri, toRange } from "../shared/sources";
import type { Place } from "./replies";
import type { Path } from "./timeline/path";

const MARKS = {
  taken: undefined,
  rehearsed: undefined,
  current: "editor.stackFrameHighlightBackground",
  failed: "diffEditor.removedLineBackground",
};

type Mark = keyof typeof MARKS;

/** Marks the statements that a run has been through. Each mark has a shape of its own, not only a colour. */
export class Gutter implements vscode.Disposable {
  private readonly types: Map<Mark, vscode.TextEditorDecorationType>;
  private readonly listener = vscode.window.onDidChangeVisibleTextEditors(() => this.draw());
  private marked: { mark: Mark; place: Place }[] = [];

  constructor(extension: vscode.Uri) {
    const icon = (name: string) => vscode.Uri.joinPath(extension, "media", "run", `${name}.svg`);
    const typeOf = (mark: Mark, background: string | undefined) =>
      vscode.window.createTextEditorDecorationType({
        light: { gutterIconPath: icon(`${mark}-light`) },
        dark: { gutterIconPath: icon(`${mark}-dark`) },
        gutterIconSize: "contain",
        isWholeLine: true,
        backgroundColor: background && new vscode.ThemeColor(background),
      });
    const marks = Object.entries(MARKS) as [Mark, string | undefined][];
    this.types = new Map(marks.map(([mark, background]) => [mark, typeOf(mark, background)]));
  }

  show(path: Path, places: Map<string, Place | undefined>, isRehearsal: boolean): void {
    const [failed, current] = [new Set(path.failed), new Set(path.current)];
    this.marked = Object.keys(path.visits).flatMap((id) => {
      const place = places.get(id);
      const isCurrent = current.has(id) && id.startsWith("node:");
      const mark: Mark = failed.has(id)
        ? "failed"
        : isCurrent
          ? "current"
          : isRehearsal
            ? "rehearsed"
            : "taken";
      return place ? [{ mark, place }] : [];
    });
    this.draw();
  }

  clear(): void {
    this.marked = [];
    this.draw();
  }

  dispose(): void {
    this.listener.dispose();
    for (const type of this.types.values()) type.dispose();
  }

  private draw(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const here = this.marked.filter(({ place }) => isSameUri(place.location.uri, editor.document.uri));
      for (const [mark, type] of this.types) {
        const ranges = here
          .filter((one) => one.mark === mark)
          .map(({ place }) => toRange(place.location.range));
        editor.setDecorations(type, ranges);
      }
    }
  }
}
