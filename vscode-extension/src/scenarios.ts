// Lists and runs scenarios in VS Code's Testing view, with their results and coverage.

import { randomUUID } from "node:crypto";

import * as vscode from "vscode";

import type { Server } from "./server/server";
import { errorText } from "./shared/messages";
import type { Location, Range } from "./shared/protocol";
import type { Services } from "./shared/services";
import { toRange } from "./shared/sources";

export interface ListedScenario {
  uri: string;
  name: string;
  description: string | null;
}

export interface ScenarioFailure {
  message: string;
  location: Location;
  statement: Location | null;
  expected?: string;
  actual?: string;
}

export interface ScenarioResult {
  uri: string;
  state: "passed" | "failed" | "errored";
  milliseconds: number;
  failures: ScenarioFailure[];
}

export interface CoveredFile {
  uri: string;
  statements: { range: Range; count: number; branches: { label: string; count: number }[] }[];
}

export interface TestReply {
  results: ScenarioResult[];
  coverage: CoveredFile[] | null;
}

const details = new WeakMap<vscode.FileCoverage, vscode.StatementCoverage[]>();

export function report(run: vscode.TestRun, item: vscode.TestItem, result: ScenarioResult): void {
  const { state, failures, milliseconds } = result;
  run.appendOutput(printed(`${item.label}: ${state}`), undefined, item);
  for (const { message, statement } of failures) {
    // With a location, it also stands beside the statement.
    run.appendOutput(printed(`  ${message}`), statement ? toLocation(statement) : undefined, item);
  }
  if (state === "passed") run.passed(item, milliseconds);
  else run[state](item, failures.map(messageOf), milliseconds);
}

function messageOf({ message, location, statement, expected, actual }: ScenarioFailure): vscode.TestMessage {
  const file = statement && vscode.workspace.asRelativePath(vscode.Uri.parse(statement.uri));
  // A string, unlike Markdown, is shown as it is.
  const text = statement ? `${message}\nAt ${file}:${statement.range.start.line + 1}` : message;
  const hasValues = expected !== undefined && actual !== undefined;
  const shown = hasValues ? vscode.TestMessage.diff(text, expected, actual) : new vscode.TestMessage(text);
  shown.location = toLocation(location);
  return shown;
}

/** Formats a line for the test terminal, without the control characters that a run's values may hold. */
function printed(line: string): string {
  return `${line.replace(/\p{Cc}/gu, " ")}\r\n`;
}

function toLocation({ uri, range }: Location): vscode.Location {
  return new vscode.Location(vscode.Uri.parse(uri), toRange(range));
}

export function coverageOf({ uri, statements }: CoveredFile): vscode.FileCoverage {
  const covered = statements.map(({ range, count, branches }) => {
    const ways = branches.map((branch) => new vscode.BranchCoverage(branch.count, undefined, branch.label));
    return new vscode.StatementCoverage(count, toRange(range), ways);
  });
  const file = vscode.FileCoverage.fromDetails(vscode.Uri.parse(uri), covered);
  details.set(file, covered);
  return file;
}

export function detailsOf(file: vscode.FileCoverage): vscode.StatementCoverage[] {
  return details.get(file) ?? [];
}

const UNTRUSTED = "Nothing runs in Restricted Mode. Trust the workspace first.";

/** The scenarios in VS Code's Testing view: one item for each folder, and under it one for each file. */
export class ScenarioExplorer implements vscode.Disposable {
  private readonly controller = vscode.tests.createTestController("toubaLsp.scenarios", "Touba Scenarios");
  private readonly plainProfile: vscode.TestRunProfile;
  private readonly receivers = new Map<string, (result: ScenarioResult) => void>();

  constructor(
    private readonly server: Server,
    refresh: () => Promise<void>,
  ) {
    const { controller } = this;
    const run = (request: vscode.TestRunRequest) => this.run(request);
    controller.refreshHandler = refresh;
    this.plainProfile = controller.createRunProfile("Run", vscode.TestRunProfileKind.Run, run, true);
    const covering = controller.createRunProfile("Coverage", vscode.TestRunProfileKind.Coverage, run, true);
    covering.loadDetailedCoverage = (_, file) => Promise.resolve(detailsOf(file));
  }

  dispose(): void {
    this.controller.dispose();
  }

  /** Updates the list. Existing items are reused, since a test run may be reporting on them. */
  show(scenarios: ListedScenario[]): void {
    const { controller } = this;
    const folders = new Map<string, { folder: vscode.TestItem; files: Map<string, vscode.TestItem> }>();
    for (const { uri: written, name, description } of scenarios) {
      const uri = vscode.Uri.parse(written);
      const parent = vscode.Uri.joinPath(uri, "..");
      const [id, parentId] = [uri.toString(), parent.toString()];
      const group = folders.get(parentId) ?? {
        folder: controller.items.get(parentId) ?? controller.createTestItem(parentId, labelOf(parent)),
        files: new Map<string, vscode.TestItem>(),
      };
      const item = group.folder.children.get(id) ?? controller.createTestItem(id, name, uri);
      item.description = description ?? undefined;
      item.range = new vscode.Range(0, 0, 0, 0);
      group.files.set(id, item);
      folders.set(parentId, group);
    }
    for (const { folder, files } of folders.values()) folder.children.replace([...files.values()]);
    controller.items.replace([...folders.values()].map(({ folder }) => folder));
  }

  receive(runId: string, result: ScenarioResult): void {
    this.receivers.get(runId)?.(result);
  }

  async runOne(uri: string): Promise<void> {
    const item = filesOf(itemsOf(this.controller.items)).get(vscode.Uri.parse(uri).toString());
    if (item) await this.run(new vscode.TestRunRequest([item], undefined, this.plainProfile));
  }

  private async run(request: vscode.TestRunRequest): Promise<void> {
    const waiting = filesOf(request.include ?? itemsOf(this.controller.items));
    for (const id of filesOf(request.exclude ?? []).keys()) waiting.delete(id);
    const [run, runId, uris] = [this.controller.createTestRun(request), randomUUID(), [...waiting.keys()]];
    const receive = (result: ScenarioResult) => {
      const item = waiting.get(vscode.Uri.parse(result.uri).toString());
      if (item && waiting.delete(item.id)) report(run, item, result);
    };
    this.receivers.set(runId, receive);
    waiting.forEach((item) => run.enqueued(item));
    try {
      if (!vscode.workspace.isTrusted) throw new Error(UNTRUSTED);
      const coverage = request.profile?.kind === vscode.TestRunProfileKind.Coverage;
      const asked = { uri: uris[0], uris, runId, coverage };
      const reply = uris.length
        ? await this.server.execute<TestReply>("touba.test", asked, run.token)
        : undefined;
      reply?.results.forEach(receive);
      reply?.coverage?.forEach((file) => run.addCoverage(coverageOf(file)));
    } catch (error) {
      if (!run.token.isCancellationRequested)
        waiting.forEach((item) => run.errored(item, new vscode.TestMessage(errorText(error))));
    } finally {
      this.receivers.delete(runId);
      run.end();
    }
  }
}

function labelOf(folder: vscode.Uri): string {
  const root = vscode.workspace.getWorkspaceFolder(folder);
  return root?.uri.toString() === folder.toString() ? root.name : vscode.workspace.asRelativePath(folder);
}

function itemsOf(collection: vscode.TestItemCollection): vscode.TestItem[] {
  return [...collection].map(([, item]) => item);
}

function filesOf(items: readonly vscode.TestItem[]): Map<string, vscode.TestItem> {
  const files = items.flatMap((item) => (item.uri ? [item] : itemsOf(item.children)));
  return new Map(files.map((item) => [item.id, item]));
}

const SUFFIX = ".scenario.json";
const PAUSE_MS = 300;
const MAX_FILES_SNIFFED = 50;

export function registerScenarios({ context, server }: Services): void {
  // It is made for the first scenario, so that a window with none gets no Testing view from us.
  let explorer: ScenarioExplorer | undefined;
  let queue = Promise.resolve();
  let timer: NodeJS.Timeout | undefined;

  async function discover(): Promise<void> {
    if (server.state === "idle" && !(await hasScenarios())) return;
    const places = [
      ...(vscode.workspace.workspaceFolders ?? []),
      ...vscode.workspace.textDocuments.filter(isScenario),
    ];
    const lists = places.map(({ uri }) =>
      server.execute<ListedScenario[]>("touba.scenarios", { uri: uri.toString() }),
    );
    const found = (await Promise.all(lists)).flat();
    if (found.length && !explorer)
      context.subscriptions.push((explorer = new ScenarioExplorer(server, refresh)));
    explorer?.show(found);
  }

  /** Queues a search for scenarios, so that an old list never replaces a newer one. */
  function refresh(): Promise<void> {
    return (queue = queue.then(discover).catch((error) => server.log.warn(errorText(error))));
  }

  function refreshSoon(): void {
    clearTimeout(timer);
    timer = setTimeout(() => void refresh(), PAUSE_MS);
  }

  server.onNotification<{ runId: string; result: ScenarioResult }>(
    "touba/scenarioResult",
    ({ runId, result }) => explorer?.receive(runId, result),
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

/** Whether the workspace has a Touba scenario. Other tools' files of this name must not start Python. */
async function hasScenarios(): Promise<boolean> {
  for (const uri of await vscode.workspace.findFiles(
    `**/*${SUFFIX}`,
    "**/node_modules/**",
    MAX_FILES_SNIFFED,
  )) {
    if (Buffer.from(await vscode.workspace.fs.readFile(uri)).includes('"touba-scenario-')) return true;
  }
  return false;
}
