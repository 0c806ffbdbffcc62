import * as vscode from "vscode";

import type { Parts } from "../shared/parts";
import type { RunPath } from "../shared/wire";
import { lightingOf } from "./lighting";
import type { Drawing, Fingerprints, Lighting } from "./wire";

/** Notes what the source was when a run first showed, even with no graph open, since it may be edited later. */
export class ShownRun implements vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<void>();
  private readonly listener: vscode.Disposable;
  private readonly sources = new Map<string, Fingerprints>();

  readonly onDidChange = this.changed.event;

  constructor(private readonly parts: Parts) {
    this.listener = parts.paths.onDidChange((path) => {
      if (path && !this.sources.has(path.runId)) void this.note(path);
      this.changed.fire();
    });
  }

  lighting(drawing: Drawing): Lighting | null {
    const path = this.parts.paths.shown;
    return path ? lightingOf(drawing, path, this.sources.get(path.runId) ?? {}) : null;
  }

  private async note(path: RunPath): Promise<void> {
    this.sources.set(path.runId, {});
    try {
      this.sources.set(path.runId, await this.parts.server.execute("touba.fingerprints", { uri: path.uri }));
      this.changed.fire();
    } catch {
      // Nothing is lit until the path's next change asks again.
      this.sources.delete(path.runId);
    }
  }

  dispose(): void {
    this.listener.dispose();
    this.changed.dispose();
  }
}
