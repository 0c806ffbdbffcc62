// Lists and runs scenarios in VS Code's Testing view, with their results and coverage.

import { randomUUID } from "node:crypto";

import * as vscode from "vscode";

import {
  attemptContext,
  configureLiveTests,
  confirmLiveRun,
  type FailedAttempt,
  type MessageContext,
  saveAttempt,
  testLive,
} from "./liveTests";
import type { Server } from "./server/server";
import { errorText, FixableError, registerCommand, reportingErrors, showFailure } from "./shared/messages";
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
  /** With a live model, one of the attempts that failed in this way, if it can be saved. */
  attemptId?: string | null;
}

export interface ScenarioResult {
  uri: string;
  state: "passed" | "failed" | "errored" | "skipped";
  milliseconds: number;
  failures: ScenarioFailure[];
  /** With a live model, the pass rate and the tokens in words, or why it was skipped. */
  summary?: string;
  live?: { deciders: string[] } | null;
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
  const { state, failures, milliseconds, summary } = result;
  run.appendOutput(printed(`${item.label}: ${state}${summary ? ` (${summary})` : ""}`), undefined, item);
  for (const line of result.live?.deciders ?? []) run.appendOutput(printed(`  ${line}`), undefined, item);
  for (const { message, statement } of failures) {
    // With a location, it also stands beside the statement.
    run.appendOutput(printed(`  ${message}`), statement ? toLocation(statement) : undefined, item);
  }
  if (state === "passed") run.passed(item, milliseconds);
  else if (state === "skipped") run.skipped(item);
  else run[state](item, failures.map(messageOf), milliseconds);
}

function messageOf(failure: ScenarioFailure): vscode.TestMessage {
  const { message, location, statement, expected, actual, attemptId } = failure;
  const file = statement && vscode.workspace.asRelativePath(vscode.Uri.parse(statement.uri));
  // A string, unlike Markdown, is shown as it is.
  const text = statement ? `${message}\nAt ${file}:${statement.range.start.line + 1}` : message;
  const hasValues = expected !== undefined && actual !== undefined;
  const shown = hasValues ? vscode.TestMessage.diff(text, expected, actual) : new vscode.TestMessage(text);
  shown.location = toLocation(location);
  if (attemptId) shown.contextValue = attemptContext(attemptId);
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
const NO_LIVE_TESTS =
  "The Touba server is older than this extension, and cannot use a live model. Update it.";

type Receiver = (result: ScenarioResult) => void;

/** The scenarios in VS Code's Testing view: one item for each folder, and under it one for each file. */
export class ScenarioExplorer implements vscode.Disposable {
  private readonly controller = vscode.tests.createTestController("toubaLsp.scenarios", "Touba Scenarios");
  private readonly plainProfile: vscode.TestRunProfile;
  private readonly liveProfile: vscode.TestRunProfile;
  private readonly receivers = new Map<string, Receiver>();
  // These three are by an item's id. The last two are of its latest run, if that had a live model.
  private readonly descriptions = new Map<string, string | null>();
  private readonly summaries = new Map<string, string | undefined>();
  private readonly attempts = new Map<string, FailedAttempt[]>();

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
    // With no default, VS Code takes the first profile by label, so this one must sort after "Run".
    const label = "Run with a Live Model";
    this.liveProfile = controller.createRunProfile(label, vscode.TestRunProfileKind.Run, run, false);
    const configure = reportingErrors(configureLiveTests);
    this.liveProfile.configureHandler = () => void configure();
  }

  get failedAttempts(): FailedAttempt[] {
    return [...this.attempts.values()].flat();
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
      this.descriptions.set(id, description);
      this.describe(item, this.summaries.get(id));
      item.range = new vscode.Range(0, 0, 0, 0);
      group.files.set(id, item);
      folders.set(parentId, group);
    }
    for (const { folder, files } of folders.values()) folder.children.replace([...files.values()]);
    controller.items.replace([...folders.values()].map(({ folder }) => folder));
  }

  /** Shows a live run's summary beside a test's name, where it stands before the description. */
  private describe(item: vscode.TestItem, summary: string | undefined): void {
    this.summaries.set(item.id, summary);
    // VS Code goes on showing the old text if it is set to undefined.
    item.description = [summary, this.descriptions.get(item.id)].filter(Boolean).join(" · ");
  }

  receive(runId: string, result: ScenarioResult): void {
    this.receivers.get(runId)?.(result);
  }

  async runAllLive(): Promise<void> {
    await this.run(new vscode.TestRunRequest(undefined, undefined, this.liveProfile, false, false));
  }

  async runOne(uri: string): Promise<void> {
    const item = filesOf(itemsOf(this.controller.items)).get(vscode.Uri.parse(uri).toString());
    if (item) await this.run(new vscode.TestRunRequest([item], undefined, this.plainProfile));
  }

  private async run(request: vscode.TestRunRequest): Promise<void> {
    const waiting = filesOf(request.include ?? itemsOf(this.controller.items));
    for (const id of filesOf(request.exclude ?? []).keys()) waiting.delete(id);
    const [run, runId, uris] = [this.controller.createTestRun(request), randomUUID(), [...waiting.keys()]];
    const isLive = request.profile === this.liveProfile;
    const receiver = this.receiverFor(run, waiting, isLive);
    this.receivers.set(runId, receiver);
    for (const item of waiting.values()) {
      // Live scenarios are played side by side.
      run[isLive ? "started" : "enqueued"](item);
      this.describe(item, undefined);
      this.attempts.delete(item.id);
    }
    try {
      if (!vscode.workspace.isTrusted) throw new Error(UNTRUSTED);
      if (!uris.length) return;
      if (isLive && this.liveProfile.isDefault) await confirmLiveRun();
      const coverage = request.profile?.kind === vscode.TestRunProfileKind.Coverage;
      const asked = { uri: uris[0], uris, runId, coverage };
      const reply = isLive
        ? await testLive<TestReply>(this.server, asked, run.token)
        : await this.server.execute<TestReply>("touba.test", asked, run.token);
      reply.results.forEach(receiver);
      reply.coverage?.forEach((file) => run.addCoverage(coverageOf(file)));
    } catch (error) {
      if (run.token.isCancellationRequested || error instanceof vscode.CancellationError) return;
      if (isLive) reportLiveError(run, [...waiting.values()], error);
      else waiting.forEach((item) => run.errored(item, new vscode.TestMessage(errorText(error))));
    } finally {
      this.receivers.delete(runId);
      run.end();
    }
  }

  /** Makes a receiver that reports on the `waiting` items, and removes each once it has its result. */
  private receiverFor(run: vscode.TestRun, waiting: Map<string, vscode.TestItem>, isLive: boolean): Receiver {
    return (result) => {
      const item = waiting.get(vscode.Uri.parse(result.uri).toString());
      if (!item) return;
      waiting.delete(item.id);
      // An older server ignores `live`, and plays the script.
      if (isLive && result.state !== "errored" && !result.summary)
        return run.errored(item, new vscode.TestMessage(NO_LIVE_TESTS));
      report(run, item, result);
      this.describe(item, result.summary);
      const attempts = result.failures.flatMap(({ attemptId, message }) =>
        attemptId ? [{ uri: result.uri, attemptId, name: item.label, message }] : [],
      );
      this.attempts.set(item.id, attempts);
    };
  }
}

/** Reports what stopped a live run once, since it is the fault of the model's setup and not of each test. */
function reportLiveError(run: vscode.TestRun, unplayed: vscode.TestItem[], error: unknown): void {
  const [text, [first, ...others]] = [errorText(error), unplayed];
  run.appendOutput(printed(text));
  if (first) run.errored(first, new vscode.TestMessage(text));
  others.forEach((item) => run.skipped(item));
  const fixes = { "Configure Live Tests…": "toubaLsp.configureLiveTests" };
  showFailure(
    error instanceof FixableError || !vscode.workspace.isTrusted ? error : new FixableError(text, fixes),
  );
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
  registerCommand(context, "runLiveTests", async () => {
    await refresh();
    if (!explorer) throw new Error(`The workspace has no *${SUFFIX} file to run.`);
    await explorer.runAllLive();
  });
  registerCommand(context, "configureLiveTests", configureLiveTests);
  registerCommand(context, "saveAttempt", (given?: MessageContext) =>
    saveAttempt(server, explorer?.failedAttempts ?? [], given),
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
