// The state that the features share.

import * as vscode from "vscode";

import type { Server } from "../server/server";
import type { RunPath } from "./protocol";

/** The path of the run that is shown. The run view sets it, and the graph highlights it. */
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

/** The services that all the features share. */
export interface Services {
  context: vscode.ExtensionContext;
  server: Server;
  paths: RunPaths;
  /** Saves the debugger's last run as a scenario. It is unset once the run view shows another. */
  saveDebugged?: () => Promise<void>;
}

/**
 * Ticks a step of the walkthrough, once what it describes has happened, by its button or otherwise.
 * By default VS Code ticks every step that links to a command as soon as that command starts.
 */
export function completeTourStep(step: "sample" | "air" | "graph" | "run"): void {
  void vscode.commands.executeCommand("setContext", `toubaLsp.tour.${step}`, true);
}
