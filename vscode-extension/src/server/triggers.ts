// When the server starts, and when it starts again.

import * as vscode from "vscode";

import type { Parts } from "../shared/parts";
import { isSource } from "../shared/sources";
import { BUNDLED_ORIGIN } from "./supply";

const OWN_NAME = /\/touba\.[^/]*\.json$/;
const OWN_VERSION = /_version"\s*:\s*"touba-/;
const LOOKED_AT = 2000;

export function registerTriggers({ context, server }: Parts): void {
  const wakeFor = (document: vscode.TextDocument) => {
    if (server.state === "idle" && (isSource(document) || looksLikeOurJson(document))) server.wake();
  };
  const lacksModels = async () =>
    server.running?.origin === BUNDLED_ORIGIN && !(await server.supply.bundle.server());

  context.subscriptions.push(
    vscode.workspace.onDidOpenTextDocument(wakeFor),
    vscode.workspace.onDidGrantWorkspaceTrust(() => server.reconsider()),
    vscode.workspace.onDidChangeWorkspaceFolders(() => server.searchAgain()),
    server.supply.onDidChoosePython(() => server.searchAgain()),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      await server.reconsider();
      if (change.affectsConfiguration("touba.model") && (await lacksModels())) await server.restart();
    }),
  );
  vscode.workspace.textDocuments.forEach(wakeFor);
}

/** A rough guess, so that a window with no Touba in it starts no Python. */
function looksLikeOurJson(document: vscode.TextDocument): boolean {
  const { scheme, path } = document.uri;
  if (scheme !== "file" || !path.endsWith(".json")) return false;
  const beginning = new vscode.Range(document.positionAt(0), document.positionAt(LOOKED_AT));
  return OWN_NAME.test(path) || OWN_VERSION.test(document.getText(beginning));
}
