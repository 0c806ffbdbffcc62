import { existsSync, readdirSync, statSync } from "node:fs";
import { cp, mkdir, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import path from "node:path";

import * as vscode from "vscode";

import { registerCommand, reporting } from "../shared/messages";
import type { Parts } from "../shared/parts";
import { completeTourStep } from "../shared/tour";

const SOURCE = "src/shop/complaints.tb";
/** Opening a folder starts another window, which learns through this that it is to show the source. */
const JUST_CREATED = "sampleToOpen.v1";

export function registerSample({ context }: Parts): void {
  registerCommand(context, "newProject", () => create(context));
  void reporting(async () => {
    const folder = vscode.workspace.workspaceFolders?.[0]?.uri;
    if (!folder || context.globalState.get(JUST_CREATED) !== folder.fsPath) return;
    await context.globalState.update(JUST_CREATED, undefined);
    completeTourStep("sample");
    await vscode.window.showTextDocument(vscode.Uri.joinPath(folder, SOURCE), { preview: false });
  })();
}

async function create(context: vscode.ExtensionContext): Promise<void> {
  const typed = await vscode.window.showInputBox({
    title: "Create a Touba Sample Project",
    prompt: "A new or empty folder for it. The sample needs no key, and moves only pretend money.",
    value: freeFolder(),
    ignoreFocusOut: true,
    validateInput: (text) => objectionTo(expanded(text)),
  });
  if (typed === undefined) return;
  const folder = vscode.Uri.file(path.resolve(expanded(typed)));
  await cp(context.asAbsolutePath("sample"), folder.fsPath, { recursive: true, force: false });
  await mkdir(path.join(folder.fsPath, ".vscode"), { recursive: true });
  const settings = JSON.stringify({ "touba.provider": "provider.py" }, undefined, 2);
  await writeFile(path.join(folder.fsPath, ".vscode/settings.json"), `${settings}\n`);
  await writeFile(path.join(folder.fsPath, ".gitignore"), ".touba/\n.env\n");
  await context.globalState.update(JUST_CREATED, folder.fsPath);
  completeTourStep("sample");
  const forceNewWindow = Boolean(vscode.workspace.workspaceFolders?.length);
  await vscode.commands.executeCommand("vscode.openFolder", folder, { forceNewWindow });
}

function expanded(typed: string): string {
  return typed.trim().replace(/^~(?=[/\\]|$)/, homedir);
}

function objectionTo(folder: string): string | undefined {
  if (!path.isAbsolute(folder)) return "Give a full path.";
  if (!existsSync(folder)) return undefined;
  const isEmpty = statSync(folder).isDirectory() && readdirSync(folder).length === 0;
  return isEmpty ? undefined : "That exists, and is not an empty folder.";
}

function freeFolder(): string {
  for (let count = 1; ; count++) {
    const folder = path.join(homedir(), count === 1 ? "touba-sample" : `touba-sample-${count}`);
    if (!existsSync(folder)) return folder;
  }
}
