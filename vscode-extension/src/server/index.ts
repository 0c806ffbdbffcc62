// Decides when the server starts and restarts, and shows its status item, menu and notifications.

import * as vscode from "vscode";

import { escapeLinks, registerCommand, reportingErrors } from "../shared/messages";
import type { Services } from "../shared/services";
import { isSource } from "../shared/sources";
import { BUNDLED_ORIGIN, SETTINGS_FILES } from "./install";
import { BUNDLED } from "./locate";
import type { Server, ServerState } from "./server";

const OWN_NAME = /\/touba\.[^/]*\.json$/;
const OWN_VERSION = /_version"\s*:\s*"touba-/;
const SNIFFED_CHARACTERS = 2000;

export function registerAutoStart({ context, server }: Services): void {
  const startFor = (document: vscode.TextDocument) => {
    if (server.state === "idle" && (isSource(document) || looksLikeOurJson(document))) server.ensureStarted();
  };
  const settingsFiles = vscode.workspace.createFileSystemWatcher(SETTINGS_FILES);
  // An import record comes with bindings. The record itself often lies in a new folder, where watchers miss it.
  const manifests = vscode.workspace.createFileSystemWatcher("**/touba.manifest.json");
  const addExtras = () => server.addNeededExtras();

  context.subscriptions.push(
    settingsFiles,
    settingsFiles.onDidCreate(addExtras),
    settingsFiles.onDidChange(addExtras),
    manifests,
    manifests.onDidCreate(addExtras),
    manifests.onDidChange(addExtras),
    vscode.workspace.onDidOpenTextDocument(startFor),
    vscode.workspace.onDidGrantWorkspaceTrust(() => server.restartIfSettingsChanged()),
    vscode.workspace.onDidChangeWorkspaceFolders(() => server.searchAgain()),
    server.provider.onDidChoosePython(() => server.searchAgain()),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      await server.restartIfSettingsChanged();
      if (change.affectsConfiguration("touba.model")) await addExtras();
    }),
  );
  vscode.workspace.textDocuments.forEach(startFor);
}

/** Guesses whether a JSON file is Touba's, so that a window with no Touba in it starts no Python. */
function looksLikeOurJson(document: vscode.TextDocument): boolean {
  const { scheme, path } = document.uri;
  if (scheme !== "file" || !path.endsWith(".json")) return false;
  const beginning = new vscode.Range(document.positionAt(0), document.positionAt(SNIFFED_CHARACTERS));
  return OWN_NAME.test(path) || OWN_VERSION.test(document.getText(beginning));
}

const STATUS_STYLES: Record<ServerState, { text: string; background?: string }> = {
  idle: { text: "Touba" },
  starting: { text: "$(loading~spin) Touba: starting" },
  installing: { text: "$(loading~spin) Touba: installing" },
  running: { text: "$(check) Touba" },
  missing: { text: "$(cloud-download) Touba: no server", background: "statusBarItem.warningBackground" },
  failed: { text: "$(error) Touba: stopped", background: "statusBarItem.errorBackground" },
};

type Choices = Record<string, () => unknown>;

export function registerStatus({ context, server }: Services): void {
  const item = vscode.window.createStatusBarItem("server", vscode.StatusBarAlignment.Left);
  item.name = "Touba Server";
  item.command = "toubaLsp.serverMenu";
  const showLog = () => server.log.show(true);
  const restart = () => server.restart();
  const install = () => installAndUse(server);
  const choose = () => vscode.commands.executeCommand("workbench.action.openSettings", "touba.serverPath");

  const announce = async (state: ServerState) => {
    if (state === "missing") {
      const offer =
        "Touba needs its language server, touba-lsp. Install the bundled one? It needs uv, or Python " +
        "3.11 or later, and fetches its libraries into an environment of its own.";
      await ask(vscode.window.showInformationMessage, offer, { Install: install, "Set Its Path": choose });
    } else if (state === "failed") {
      const ways: Choices =
        server.previous === "installing"
          ? { Retry: install }
          : { "Use the Bundled Server": () => useBundled(server), Retry: restart };
      await ask(vscode.window.showErrorMessage, server.errorMessage, { "Show Log": showLog, ...ways });
    }
  };
  const menu = async () => {
    const choices: Choices = {
      "$(output) Show Log": showLog,
      "$(debug-restart) Restart Server": restart,
      "$(cloud-download) Install the Bundled Server": install,
      "$(gear) Set the Server's Path": choose,
    };
    const chosen = await vscode.window.showQuickPick(Object.keys(choices), {
      placeHolder: describeServer(server),
    });
    await choices[chosen ?? ""]?.();
  };

  registerCommand(context, "serverMenu", menu);
  registerCommand(context, "showLog", showLog);
  registerCommand(context, "restartServer", restart);
  registerCommand(context, "installServer", install);
  registerCommand(context, "useBundledServer", () => useBundled(server));
  context.subscriptions.push(
    item,
    server.onDidChangeState(() => draw(item, server)),
    server.onDidChangeState(reportingErrors(announce)),
  );
}

function draw(item: vscode.StatusBarItem, server: Server): void {
  const { text, background } = STATUS_STYLES[server.state];
  item.text = server.running && !vscode.workspace.isTrusted ? "$(shield) Touba: editing only" : text;
  item.backgroundColor = background && new vscode.ThemeColor(background);
  item.tooltip = describeServer(server);
  item.show();
}

function describeServer({ running, errorMessage, state }: Server): string {
  if (!running) return errorMessage || `The Touba server is ${state}.`;
  const limit = vscode.workspace.isTrusted ? "" : " Nothing runs until you trust this workspace.";
  return `touba-lsp ${running.version ?? ""} is running, from ${running.origin}: ${running.program}.${limit}`;
}

async function ask(
  show: (message: string, ...items: string[]) => Thenable<string | undefined>,
  message: string,
  choices: Choices,
): Promise<void> {
  await choices[(await show(escapeLinks(message), ...Object.keys(choices))) ?? ""]?.();
}

async function installAndUse(server: Server): Promise<void> {
  if (server.state === "installing") return;
  await server.restart({ install: true });
  const { running } = server;
  if (running && running.origin !== BUNDLED_ORIGIN) {
    const message = `The bundled server is installed, but the one from ${running.origin} comes first.`;
    await ask(vscode.window.showInformationMessage, message, {
      "Use the Bundled Server": () => useBundled(server),
    });
  }
}

async function useBundled(server: Server): Promise<void> {
  const settings = vscode.workspace.getConfiguration("touba");
  const isOfWorkspace =
    vscode.workspace.isTrusted && settings.inspect("serverPath")?.workspaceValue !== undefined;
  if (settings.get("serverPath") === BUNDLED) return server.restart({ install: true });
  if (!(await server.provider.bundle.server())) await server.provider.install();
  await settings.update("serverPath", BUNDLED, !isOfWorkspace);
}
