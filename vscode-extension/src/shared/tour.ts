import * as vscode from "vscode";

/**
 * Ticks a step of the walkthrough, once what it describes has happened, by its button or otherwise.
 * By default VS Code ticks every step that links to a command as soon as that command starts.
 */
export function completeTourStep(step: "sample" | "air" | "graph" | "run"): void {
  void vscode.commands.executeCommand("setContext", `toubaLsp.tour.${step}`, true);
}
