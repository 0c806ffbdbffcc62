// First use: the sample project, the walkthrough, and the warning about a conflicting extension.

import { existsSync, readdirSync, statSync } from "node:fs";
import { cp } from "node:fs/promises";
import { homedir } from "node:os";
import path from "node:path";

import * as vscode from "vscode";

import { escapeLinks, registerCommand, reportingErrors } from "./shared/messages";
import { completeTourStep, type Services } from "./shared/services";
import { isSource } from "./shared/sources";
import { poll } from "./shared/timing";

const SOURCE = "src/shop/complaints.tb";
/** A state key that tells the window which opens the new folder to show the sample's source. */
const JUST_CREATED = "sampleToOpen.v1";

export function registerSample({ context }: Services): void {
  registerCommand(context, "newProject", () => create(context));
  void reportingErrors(async () => {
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
    validateInput: (text) => validateFolder(expanded(text)),
  });
  if (typed === undefined) return;
  const folder = vscode.Uri.file(path.resolve(expanded(typed)));
  await cp(context.asAbsolutePath("sample"), folder.fsPath, { recursive: true, force: false });
  await cp(context.asAbsolutePath("gitignore.txt"), path.join(folder.fsPath, ".gitignore"));
  await context.globalState.update(JUST_CREATED, folder.fsPath);
  completeTourStep("sample");
  const forceNewWindow = Boolean(vscode.workspace.workspaceFolders?.length);
  await vscode.commands.executeCommand("vscode.openFolder", folder, { forceNewWindow });
}

function expanded(typed: string): string {
  return typed.trim().replace(/^~(?=[/\\]|$)/, homedir);
}

function validateFolder(folder: string): string | undefined {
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

export function registerWalkthrough({ context, paths }: Services): void {
  context.subscriptions.push(paths.onDidChange((path) => path && completeTourStep("run")));
  registerCommand(context, "getStarted", async () => {
    const walkthrough = `${context.extension.id}#start`;
    await poll(() => isKnown(`${walkthrough}#loaded`));
    await vscode.commands.executeCommand("workbench.action.openWalkthrough", walkthrough);
  });
  registerCommand(context, "step", async (command: string) => {
    await showSource();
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

/** Brings a source on screen. The walkthrough's tab usually covers the one that its buttons act on. */
async function showSource(): Promise<void> {
  if (vscode.window.visibleTextEditors.some(({ document }) => isSource(document))) return;
  const uri =
    vscode.workspace.textDocuments.findLast(isSource)?.uri ??
    (await vscode.workspace.findFiles("**/*.tb", "**/{.*,node_modules}/**", 1))[0];
  if (!uri) throw new Error("There is no Touba source here yet. The first step creates a sample.");
  await vscode.window.showTextDocument(uri, { viewColumn: vscode.ViewColumn.One, preview: false });
}

const WARNED_ABOUT = "toldOfRivals.v1";
const SHOW = "Show That Extension";

interface PackageJson {
  displayName?: string;
  contributes?: { languages?: { extensions?: string[] }[] };
}

/** Warns once about each other extension that also claims `.tb` files. */
export function registerConflictWarning({ context, server }: Services): void {
  const warn = reportingErrors(async () => {
    const warned = context.globalState.get<string[]>(WARNED_ABOUT, []);
    const other = vscode.extensions.all.find(
      ({ id, packageJSON }) =>
        id !== context.extension.id && !warned.includes(id) && claims(packageJSON as PackageJson),
    );
    if (server.state !== "running" || !other) return;
    await context.globalState.update(WARNED_ABOUT, [...warned, other.id]);
    const name = (other.packageJSON as PackageJson).displayName ?? other.id;
    const message =
      `The extension "${name}" also claims .tb files. touba-lsp runs beside it, ` +
      "so you may see some things twice until you disable one of them.";
    if (await vscode.window.showWarningMessage(escapeLinks(message), SHOW)) {
      await vscode.commands.executeCommand("extension.open", other.id);
    }
  });
  context.subscriptions.push(server.onDidChangeState(warn), vscode.extensions.onDidChange(warn));
}

function claims({ contributes }: PackageJson): boolean {
  const languages = contributes?.languages;
  return Array.isArray(languages) && languages.some(({ extensions }) => extensions?.includes(".tb"));
}
