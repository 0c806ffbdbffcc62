// Shows errors and prompts, and escapes users' text for them.

import * as vscode from "vscode";

export function errorText(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Breaks up `[text](command:…)`, which a notification turns into a link and has no escape for. */
export function escapeLinks(text: string): string {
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
  void vscode.window.showErrorMessage(escapeLinks(errorText(error)), ...Object.keys(fixes)).then((chosen) => {
    const command = chosen && fixes[chosen];
    if (command) void vscode.commands.executeCommand(command);
  });
}

/** Wraps work that nobody awaits, such as a command, so that its failure becomes a notification. */
export function reportingErrors<Args extends unknown[]>(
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
  context.subscriptions.push(vscode.commands.registerCommand(`toubaLsp.${name}`, reportingErrors(work)));
}

/** Returns a prompt's answer, or throws a `CancellationError` if the prompt is dismissed. */
export async function requireAnswer<Answer>(prompt: Thenable<Answer | undefined>): Promise<Answer> {
  const answer = await prompt;
  if (answer === undefined) throw new vscode.CancellationError();
  return answer;
}

/** Escapes `$(name)`, which a quick pick would draw as an icon. */
export function escapeIcons(text: string): string {
  return text.replaceAll("$(", "\\$(");
}
