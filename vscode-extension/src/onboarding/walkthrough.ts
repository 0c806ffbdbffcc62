import { setTimeout } from "node:timers/promises";

import * as vscode from "vscode";

import { registerCommand } from "../shared/messages";
import type { Parts } from "../shared/parts";
import { isSource } from "../shared/sources";

const LOADING_MS = 1000;

export function registerWalkthrough({ context }: Parts): void {
  const open = () =>
    vscode.commands.executeCommand("workbench.action.openWalkthrough", `${context.extension.id}#start`);
  let isLoaded = false;
  registerCommand(context, "getStarted", async () => {
    await open();
    if (isLoaded) return;
    isLoaded = true;
    // VS Code reads the extensions' walkthroughs only when one is first asked for, and misses that one.
    await setTimeout(LOADING_MS);
    await open();
  });
  registerCommand(context, "step", async (command: string) => {
    await uncoverSource();
    await vscode.commands.executeCommand(`toubaLsp.${command}`);
  });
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
