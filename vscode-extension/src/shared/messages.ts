import * as vscode from "vscode";

export function reasonOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A notification turns `[text](command:…)` into a link, and has no escape for it. */
export function unlinked(text: string): string {
  return text.replaceAll("](", "]\u200b(");
}

/** For work that nobody awaits, such as a command: its failure becomes a notification. */
export function reporting<Args extends unknown[]>(
  work: (...args: Args) => unknown,
): (...args: Args) => Promise<void> {
  return async (...args) => {
    try {
      await work(...args);
    } catch (error) {
      if (!(error instanceof vscode.CancellationError))
        void vscode.window.showErrorMessage(unlinked(reasonOf(error)));
    }
  };
}

export function registerCommand<Args extends unknown[]>(
  context: vscode.ExtensionContext,
  name: string,
  work: (...args: Args) => unknown,
): void {
  context.subscriptions.push(vscode.commands.registerCommand(`toubaLsp.${name}`, reporting(work)));
}
