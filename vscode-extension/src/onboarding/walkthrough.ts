import * as vscode from "vscode";

import { registerCommand } from "../shared/messages";
import type { Parts } from "../shared/parts";
import { isSource } from "../shared/sources";

export function registerWalkthrough({ context }: Parts): void {
  const tour = `${context.extension.id}#start`;
  registerCommand(context, "getStarted", () =>
    vscode.commands.executeCommand("workbench.action.openWalkthrough", tour),
  );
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
