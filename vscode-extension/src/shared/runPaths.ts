import * as vscode from "vscode";

import type { RunPath } from "./wire";

/** The path of the run on show. The run view sets it, and the graph lights it up. */
export class RunPaths implements vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<RunPath | undefined>();
  private path: RunPath | undefined;

  readonly onDidChange = this.changed.event;

  get shown(): RunPath | undefined {
    return this.path;
  }

  show(path: RunPath | undefined): void {
    this.path = path;
    this.changed.fire(path);
  }

  dispose(): void {
    this.changed.dispose();
  }
}
