// The parts of a refactoring that LSP leaves to the editor: asking for a module, and renaming a new name.

import * as vscode from "vscode";

import { CONTINUE_REFACTORING, takeServerCommand } from "./server/refactoringActions";
import type { Server } from "./server/server";
import { escapeIcons, reportingErrors, requireAnswer } from "./shared/messages";
import type { Location, Position } from "./shared/protocol";
import type { Services } from "./shared/services";

const MOVE = "touba.move";
const FINISH = "touba.finishRefactoring";
const MODULE_NAME = /^[a-z_]\w*(\.[a-z_]\w*)*$/;

interface Place {
  uri: string;
  position: Position;
  version: number | null;
}

interface Target {
  module: string;
  isLikely?: boolean;
  isNew?: boolean;
  disabled?: string | null;
}

interface Remainder {
  notes: string[];
  rename?: Location;
}

export function registerRefactorings({ context, server }: Services): void {
  const proceed = async () => {
    const chosen = takeServerCommand();
    if (chosen?.command === MOVE) await move(server, chosen.arguments?.[0] as Place);
    if (chosen?.command === FINISH) await finish(server, chosen.arguments?.[0] as Remainder);
  };
  context.subscriptions.push(vscode.commands.registerCommand(CONTINUE_REFACTORING, reportingErrors(proceed)));
}

async function finish(server: Server, { notes, rename }: Remainder): Promise<void> {
  if (notes.length) await server.execute(FINISH, { notes });
  if (rename) await startRename(rename);
}

async function startRename({ uri, range: { start } }: Location): Promise<void> {
  const selection = new vscode.Range(start.line, start.character, start.line, start.character);
  await vscode.window.showTextDocument(vscode.Uri.parse(uri), { selection });
  await vscode.commands.executeCommand("editor.action.rename");
}

async function move(server: Server, place: Place): Promise<void> {
  const targets = await server.execute<Target[]>("touba.moveTargets", place);
  const { module, typed } = await requireAnswer(pickModule(targets));
  await server.refactor(MOVE, { ...place, module: module ?? (await askForNewModule(typed, targets)) });
}

/** Gives no module if the user wants a new one, and then what they have typed so far. */
function pickModule(targets: Target[]): Promise<{ module: string | undefined; typed: string } | undefined> {
  const picker = vscode.window.createQuickPick<vscode.QuickPickItem & { module?: string }>();
  picker.title = "Move to module";
  picker.placeholder = "Choose a module, or type the name of a new one";
  picker.items = [
    ...targets.map(({ module, isLikely, isNew, disabled }) => ({
      module,
      label: module,
      description: disabled ? "not possible" : isNew ? "new module" : isLikely ? "suggested" : "",
      detail: escapeIcons(disabled ?? ""),
    })),
    { label: "New module…", iconPath: new vscode.ThemeIcon("add"), alwaysShow: true },
  ];
  return new Promise((resolve) => {
    picker.onDidAccept(() => {
      resolve({ module: picker.selectedItems[0]?.module, typed: picker.value.trim() });
      picker.hide();
    });
    picker.onDidHide(() => {
      resolve(undefined);
      picker.dispose();
    });
    picker.show();
  });
}

function askForNewModule(typed: string, targets: Target[]): Promise<string> {
  const validateInput = (name: string) => {
    if (!MODULE_NAME.test(name))
      return "A module's name is one or more words joined by dots, such as shop.payments. Each starts with a lowercase letter or _.";
    const exists = targets.some(({ module, isNew }) => module === name && !isNew);
    const message = "This module exists. The declaration will be added to it.";
    return exists ? { message, severity: vscode.InputBoxValidationSeverity.Info } : undefined;
  };
  const prompt = "The name of the new module, such as shop.payments";
  return requireAnswer(
    vscode.window.showInputBox({ title: "Move to module", prompt, value: typed, validateInput }),
  );
}
