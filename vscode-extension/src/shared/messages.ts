import * as vscode from "vscode";

export function reasonOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A notification turns `[text](command:…)` into a link, and has no escape for it. */
export function unlinked(text: string): string {
  return text.replaceAll("](", "]\u200b(");
}

/** An error that comes with ways to fix it. Each is the title of a button, and the command behind it. */
export class FixableError extends Error {
  constructor(
    message: string,
    readonly fixes: Record<string, string>,
  ) {
    super(message);
  }
}

/** Shows a failure as a notification, with a button for each of its fixes. */
export function showFailure(error: unknown): void {
  if (error instanceof vscode.CancellationError) return;
  const fixes = error instanceof FixableError ? error.fixes : {};
  void vscode.window.showErrorMessage(unlinked(reasonOf(error)), ...Object.keys(fixes)).then((chosen) => {
    const command = chosen && fixes[chosen];
    if (command) void vscode.commands.executeCommand(command);
  });
}

/** For work that nobody awaits, such as a command: its failure becomes a notification. */
export function reporting<Args extends unknown[]>(
  work: (...args: Args) => unknown,
): (...args: Args) => Promise<void> {
  return async (...args) => {
    try {
      await work(...args);
    } catch (error) {
      showFailure(error);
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
