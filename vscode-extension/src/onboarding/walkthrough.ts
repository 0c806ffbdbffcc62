import * as vscode from "vscode";

import { registerCommand } from "../shared/messages";
import type { Parts } from "../shared/parts";
import { polled } from "../shared/polling";
import { isSource } from "../shared/sources";
import { completeTourStep } from "../shared/tour";

export function registerWalkthrough({ context, paths }: Parts): void {
  context.subscriptions.push(paths.onDidChange((path) => path && completeTourStep("run")));
  registerCommand(context, "getStarted", async () => {
    const walkthrough = `${context.extension.id}#start`;
    await polled(() => isKnown(`${walkthrough}#loaded`));
    await vscode.commands.executeCommand("workbench.action.openWalkthrough", walkthrough);
  });
  registerCommand(context, "step", async (command: string) => {
    await uncoverSource();
    await vscode.commands.executeCommand(`toubaLsp.${command}`);
  });
}

/**
 * VS Code reads the extensions' walkthroughs only when one is first asked for, and misses that one.
 * Unmarking a step starts the reading, and fails until it is over.
 */
async function isKnown(hiddenStep: string): Promise<boolean> {
  try {
    await vscode.commands.executeCommand("welcome.markStepIncomplete", hiddenStep);
    return true;
  } catch {
    return false;
  }
}

/** The walkthrough is a tab, and usually lies over the source that its buttons are about. */
async function uncoverSource(): Promise<void> {
  if (vscode.window.visibleTextEditors.some(({ document }) => isSource(document))) return;
  const uri =
    vscode.workspace.textDocuments.findLast(isSource)?.uri ??
    (await vscode.workspace.findFiles("**/*.tb", "**/{.*,node_modules}/**", 1))[0];
  if (!uri) throw new Error("There is no Touba source here yet. The first step creates a sample.");
  await vscode.window.showTextDocument(uri, { viewColumn: vscode.ViewColumn.One, preview: false });
}
