import * as vscode from "vscode";

import { reasonOf } from "../shared/messages";
import type { Parts } from "../shared/parts";
import { Explorer } from "./explorer";
import type { Listed, Result } from "./replies";

const SUFFIX = ".scenario.json";
const PAUSE_MS = 300;
const MOST_LOOKED_AT = 50;

export function registerScenarios({ context, server }: Parts): void {
  // It is made for the first scenario, so that a window with none gets no Testing view from us.
  let explorer: Explorer | undefined;
  let turns = Promise.resolve();
  let timer: NodeJS.Timeout | undefined;

  async function discover(): Promise<void> {
    if (server.state === "idle" && !(await hasScenarios())) return;
    const places = [
      ...(vscode.workspace.workspaceFolders ?? []),
      ...vscode.workspace.textDocuments.filter(isScenario),
    ];
    const lists = places.map(({ uri }) =>
      server.execute<Listed[]>("touba.scenarios", { uri: uri.toString() }),
    );
    const found = (await Promise.all(lists)).flat();
    if (found.length && !explorer) context.subscriptions.push((explorer = new Explorer(server, refresh)));
    explorer?.show(found);
  }

  /** One at a time, so that an old list never replaces a newer one. */
  function refresh(): Promise<void> {
    return (turns = turns.then(discover).catch((error) => server.log.warn(reasonOf(error))));
  }

  function refreshSoon(): void {
    clearTimeout(timer);
    timer = setTimeout(() => void refresh(), PAUSE_MS);
  }

  server.onNotification<{ runId: string; result: Result }>("touba/scenarioResult", ({ runId, result }) =>
    explorer?.receive(runId, result),
  );
  server.intercept<{ uri: string }>("touba.test", async ({ uri }) => {
    await refresh();
    await explorer?.runOne(uri);
  });

  // A folder that is moved or deleted is reported by its own name alone.
  const watcher = vscode.workspace.createFileSystemWatcher("**/*");
  const ifScenario = (file: { uri: vscode.Uri }) => isScenario(file) && refreshSoon();
  const mayHoldScenarios = (uri: vscode.Uri) => !/\/\.|\/node_modules\/|\.\w+$/.test(relative(uri));
  const cameOrWent = (uri: vscode.Uri) =>
    explorer && mayHoldScenarios(uri) ? refreshSoon() : ifScenario({ uri });
  context.subscriptions.push(
    watcher,
    watcher.onDidCreate(cameOrWent),
    watcher.onDidDelete(cameOrWent),
    watcher.onDidChange((uri) => ifScenario({ uri })),
    vscode.workspace.onDidOpenTextDocument(ifScenario),
    vscode.workspace.onDidCloseTextDocument(ifScenario),
    vscode.workspace.onDidChangeTextDocument(({ document }) => ifScenario(document)),
    vscode.workspace.onDidChangeWorkspaceFolders(refreshSoon),
    server.onDidChangeState((state) => state === "running" && refreshSoon()),
    { dispose: () => clearTimeout(timer) },
  );
  refreshSoon();
}

function isScenario({ uri }: { uri: vscode.Uri }): boolean {
  return uri.scheme === "file" && uri.path.endsWith(SUFFIX);
}

function relative(uri: vscode.Uri): string {
  return `/${vscode.workspace.asRelativePath(uri, false)}`;
}

/** Other tools have files of this name too, and those must start no Python. */
async function hasScenarios(): Promise<boolean> {
  for (const uri of await vscode.workspace.findFiles(`**/*${SUFFIX}`, "**/node_modules/**", MOST_LOOKED_AT)) {
    if (Buffer.from(await vscode.workspace.fs.readFile(uri)).includes('"touba-scenario-')) return true;
  }
  return false;
}
