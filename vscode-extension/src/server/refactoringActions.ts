// Carries a refactoring's command, or its refusal, from `codeAction/resolve` to the moment after its edit.
//
// VS Code forgets the arguments of an action's command whenever it asks for actions again, as it does when
// diagnostics arrive. So each refactoring gets a command with no arguments, and we keep what is to be done.

import * as vscode from "vscode";
import type { Middleware } from "vscode-languageclient";

export const CONTINUE_REFACTORING = "toubaLsp.continueRefactoring";

type Outcome = { command: vscode.Command | undefined } | { refusal: unknown };

const serverCommands = new WeakMap<vscode.CodeAction, vscode.Command | undefined>();
let lastResolved: Outcome | undefined;

export function prepareRefactoring(action: vscode.CodeAction): void {
  // VS Code's menu greys such an action out, and shows its reason nowhere.
  if (action.disabled) action.title += `: ${action.disabled.reason}`;
  serverCommands.set(action, action.command);
  action.command = { title: action.title, command: CONTINUE_REFACTORING };
}

/** It shows nothing itself, since an action may be resolved only for a preview. */
export const resolveCodeAction: Middleware["resolveCodeAction"] = async (action, token, next) => {
  if (!serverCommands.has(action)) return action;
  const command = serverCommands.get(action);
  try {
    const resolved = command ? undefined : await next(action, token);
    action.edit = resolved?.edit;
    lastResolved = { command: command ?? resolved?.command };
  } catch (refusal) {
    lastResolved = { refusal };
  }
  return action;
};

/** Gives the server's command for the refactoring that was just chosen, or throws why it was refused. */
export function takeServerCommand(): vscode.Command | undefined {
  const outcome = lastResolved;
  lastResolved = undefined;
  if (!outcome) throw new Error("This action is out of date. Ask for the code actions again.");
  if ("refusal" in outcome) throw outcome.refusal;
  return outcome.command;
}
