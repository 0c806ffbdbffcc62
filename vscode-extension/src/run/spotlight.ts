import * as vscode from "vscode";

import type { Parts } from "../shared/parts";
import { onFilesChange } from "./fileChanges";
import { Gutter } from "./gutter";
import type { Recording } from "./recording";
import type { Place } from "./replies";
import { throttled } from "./throttle";

const DRAW_EVERY_MS = 150;
const AFTER_TYPING_MS = 500;

/** Lights the path of one recording in the gutter and the graph, as far as the sources are still those that ran. */
export class Spotlight implements vscode.Disposable {
  private readonly gutter: Gutter;
  private readonly held: vscode.Disposable;
  private recording: Recording | undefined;
  private listener: vscode.Disposable | undefined;
  /** A new map after each edit, so that an answer about the older text is dropped with the older map. */
  private places = new Map<string, Place | undefined>();
  private source: string | null = null;
  private typing: NodeJS.Timeout | undefined;
  private readonly drawSoon = throttled(DRAW_EVERY_MS, () => this.draw());

  constructor(private readonly parts: Parts) {
    this.gutter = new Gutter(parts.context.extensionUri);
    this.held = vscode.Disposable.from(
      this.gutter,
      onFilesChange(() => this.doubt()),
      parts.server.onDidChangeState((state) => state === "running" && this.doubt()),
    );
  }

  show(recording: Recording | undefined): void {
    if (recording === this.recording) return;
    this.listener?.dispose();
    this.recording = recording;
    this.listener = recording?.onDidChange(this.drawSoon);
    this.darken();
    this.drawSoon();
  }

  release(recording: Recording | undefined): void {
    if (recording === this.recording) this.show(undefined);
  }

  dispose(): void {
    clearTimeout(this.typing);
    this.listener?.dispose();
    this.held.dispose();
  }

  private darken(): void {
    this.places = new Map();
    this.gutter.clear();
    if (this.parts.paths.shown) this.parts.paths.show(undefined);
  }

  private doubt(): void {
    if (!this.recording) return;
    this.darken();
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
      // The status bar tells of a server that is down, and its return draws again.
      const found = await recording.places(unknown).catch(() => undefined);
      if (!found || places !== this.places) return;
      for (const id of unknown) places.set(id, found.places[id]);
      this.source = found.source;
    }
    if (!this.source || !places.size) return;
    const path = recording.path((id) => places.get(id)?.isStale === false);
    this.gutter.show(path, places, recording.isRehearsal);
    const { isRehearsal, id: runId } = recording;
    this.parts.paths.show({ ...path, runId, uri: this.source, isRehearsal });
  }
}
