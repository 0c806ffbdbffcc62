import * as vscode from "vscode";

import { reporting, unlinked } from "../shared/messages";
import type { Parts } from "../shared/parts";

const TOLD = "toldOfRivals.v1";
const SHOW = "Show That Extension";

interface Manifest {
  displayName?: string;
  contributes?: { languages?: { extensions?: string[] }[] };
}

/** Says once, for each other extension that claims `.tb`, that both are at work. */
export function registerRivalNotice({ context, server }: Parts): void {
  const tell = reporting(async () => {
    const told = context.globalState.get<string[]>(TOLD, []);
    const rival = vscode.extensions.all.find(
      ({ id, packageJSON }) =>
        id !== context.extension.id && !told.includes(id) && claims(packageJSON as Manifest),
    );
    if (server.state !== "running" || !rival) return;
    await context.globalState.update(TOLD, [...told, rival.id]);
    const name = (rival.packageJSON as Manifest).displayName ?? rival.id;
    const message =
      `The extension "${name}" also claims .tb files. touba-lsp runs beside it, ` +
      "so you may see some things twice until you disable one of them.";
    if (await vscode.window.showWarningMessage(unlinked(message), SHOW)) {
      await vscode.commands.executeCommand("extension.open", rival.id);
    }
  });
  context.subscriptions.push(server.onDidChangeState(tell), vscode.extensions.onDidChange(tell));
}

function claims({ contributes }: Manifest): boolean {
  const languages = contributes?.languages;
  return Array.isArray(languages) && languages.some(({ extensions }) => extensions?.includes(".tb"));
}
