// Highlights the path of a run in the gutter and the graph.

import * as vscode from "vscode";

import type { Services } from "../shared/services";
import { isSameUri, toRange } from "../shared/sources";
import { throttled } from "../shared/timing";
import { onFilesChange } from "./preflight";
import type { Recording } from "./runs";
import type { SourcePlace } from "./serverProtocol";
import type { Path } from "./timeline/rows";

const MARKER_BACKGROUNDS = {
  taken: undefined,
  rehearsed: undefined,
  current: "editor.stackFrameHighlightBackground",
  failed: "diffEditor.removedLineBackground",
};

type Marker = keyof typeof MARKER_BACKGROUNDS;

/** Marks the statements that a run has been through. Each mark has a shape of its own, not only a colour. */
export class Gutter implements vscode.Disposable {
  private readonly types: Map<Marker, vscode.TextEditorDecorationType>;
  private readonly listener = vscode.window.onDidChangeVisibleTextEditors(() => this.draw());
  private marked: { mark: Marker; place: SourcePlace }[] = [];

  constructor(extension: vscode.Uri) {
    const icon = (name: string) => vscode.Uri.joinPath(extension, "media", "run", `${name}.svg`);
    const typeOf = (mark: Marker, background: string | undefined) =>
      vscode.window.createTextEditorDecorationType({
        light: { gutterIconPath: icon(`${mark}-light`) },
        dark: { gutterIconPath: icon(`${mark}-dark`) },
        gutterIconSize: "contain",
        isWholeLine: true,
        backgroundColor: background && new vscode.ThemeColor(background),
      });
    const marks = Object.entries(MARKER_BACKGROUNDS) as [Marker, string | undefined][];
    this.types = new Map(marks.map(([mark, background]) => [mark, typeOf(mark, background)]));
  }

  show(path: Path, places: Map<string, SourcePlace | undefined>, isRehearsal: boolean): void {
    const [failed, current] = [new Set(path.failed), new Set(path.current)];
    this.marked = Object.keys(path.visits).flatMap((id) => {
      const place = places.get(id);
      const isCurrent = current.has(id) && id.startsWith("node:");
      const mark: Marker = failed.has(id)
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

const DRAW_EVERY_MS = 150;
const AFTER_TYPING_MS = 500;

/** Highlights one recording's path in the gutter and the graph, wherever the source is unchanged. */
export class PathHighlighter implements vscode.Disposable {
  private readonly gutter: Gutter;
  private readonly disposables: vscode.Disposable;
  private recording: Recording | undefined;
  private listener: vscode.Disposable | undefined;
  /** A new map after each edit, so that an answer about the older text is dropped with the older map. */
  private places = new Map<string, SourcePlace | undefined>();
  private source: string | null = null;
  private typing: NodeJS.Timeout | undefined;
  private readonly drawSoon = throttled(DRAW_EVERY_MS, () => this.draw());

  constructor(private readonly services: Services) {
    this.gutter = new Gutter(services.context.extensionUri);
    this.disposables = vscode.Disposable.from(
      this.gutter,
      onFilesChange(() => this.invalidate()),
      services.server.onDidChangeState((state) => state === "running" && this.invalidate()),
    );
  }

  show(recording: Recording | undefined): void {
    if (recording === this.recording) return;
    this.listener?.dispose();
    this.recording = recording;
    this.listener = recording?.onDidChange(this.drawSoon);
    this.clear();
    this.drawSoon();
  }

  release(recording: Recording | undefined): void {
    if (recording === this.recording) this.show(undefined);
  }

  dispose(): void {
    clearTimeout(this.typing);
    this.listener?.dispose();
    this.disposables.dispose();
  }

  private clear(): void {
    this.places = new Map();
    this.gutter.clear();
    if (this.services.paths.shown) this.services.paths.show(undefined);
  }

  private invalidate(): void {
    if (!this.recording) return;
    this.clear();
    clearTimeout(this.typing);
    this.typing = setTimeout(() => {
      this.typing = undefined;
      this.drawSoon();
    }, AFTER_TYPING_MS);
  }

  private async draw(): Promise<void> {
    const { recording, places } = this;
    if (!recording || this.typing) return;
    const { visits } = recording.path(() => true);
    const unknown = Object.keys(visits).filter((id) => !places.has(id));
    if (unknown.length) {
      // The status bar reports a server that is down, and the path is redrawn when it is back.
      const found = await recording.places(unknown).catch(() => undefined);
      if (!found || places !== this.places) return;
      for (const id of unknown) places.set(id, found.places[id]);
      this.source = found.source;
    }
    if (!this.source || !places.size) return;
    const path = recording.path((id) => places.get(id)?.isStale === false);
    this.gutter.show(path, places, recording.isRehearsal);
    const { isRehearsal, id: runId } = recording;
    this.services.paths.show({ ...path, runId, uri: this.source, isRehearsal });
  }
}
