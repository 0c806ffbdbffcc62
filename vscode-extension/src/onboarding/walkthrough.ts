import { setTimeout } from "node:timers/promises";

import * as vscode from "vscode";

import { registerCommand } from "../shared/messages";
import type { Parts } from "../shared/parts";
import { isSource } from "../shared/sources";

const POLL_MS = 50;
const MOST_POLLS = 60;

export function registerWalkthrough({ context }: Parts): void {
  registerCommand(context, "getStarted", async () => {
    const walkthrough = `${context.extension.id}#start`;
    await untilKnown(`${walkthrough}#loaded`);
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
async function untilKnown(hiddenStep: string): Promise<void> {
  for (let polls = 0; polls < MOST_POLLS; polls++) {
    try {
      await vscode.commands.executeCommand("welcome.markStepIncomplete", hiddenStep);
      return;
    } catch {
      await setTimeout(POLL_MS);
    }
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
