// The Touba Runs view: every stored run of the workspace's projects, whichever process ran it, and its steps.

import path from "node:path";

import * as vscode from "vscode";

import type { Server } from "../server/server";
import { errorText, registerCommand } from "../shared/messages";
import type { Services } from "../shared/services";
import { reveal } from "../shared/sources";
import { throttled } from "../shared/timing";
import { saveScenario, saveTrace } from "./dialogs";
import {
  keyOf,
  lookOfRun,
  lookOfStep,
  merged,
  type PastRun,
  type PastStep,
  type RowLook,
  targetOf,
} from "./history";
import type { RunTarget } from "./pageProtocol";
import { requireTrust, type Runs } from "./runs";
import type { SourcePlaces } from "./serverProtocol";

const VIEW = "toubaLsp.runs";
const RUNS_PER_PAGE = 100;
const REFRESH_EVERY_MS = 300;

type RunNode = { kind: "run"; run: PastRun };
type StepNode = { kind: "step"; run: PastRun; step: PastStep };
type Node = RunNode | StepNode | { kind: "note"; text: string; command?: string };

class History implements vscode.TreeDataProvider<Node> {
  private runs: PastRun[] = [];
  private limit = RUNS_PER_PAGE;
  private hasMore = false;
  /** The steps of the runs that were unfolded. Each takes a process, so they are kept until the run changes. */
  private readonly steps = new Map<string, { revision: string; nodes: Promise<Node[]> }>();

  readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;

  constructor(private readonly server: Server) {}

  async load({ more = false } = {}): Promise<void> {
    if (more) this.limit += RUNS_PER_PAGE;
    const { limit } = this;
    const replies = await Promise.all(
      (vscode.workspace.workspaceFolders ?? []).map(({ uri }) =>
        this.server.execute<{ runs: PastRun[]; count: number }>("touba.runHistory", {
          uri: uri.toString(),
          limit,
        }),
      ),
    );
    const [runs, hasMore] = [
      merged(replies.map((one) => one.runs)),
      replies.some(({ count }) => count > limit),
    ];
    if (JSON.stringify([runs, hasMore]) === JSON.stringify([this.runs, this.hasMore])) return;
    [this.runs, this.hasMore] = [runs, hasMore];
    this.changed.fire();
  }

  getChildren(parent?: Node): Node[] | Promise<Node[]> {
    if (parent) return parent.kind === "run" ? this.stepsOf(parent.run) : [];
    const nodes = this.runs.map((run): Node => ({ kind: "run", run }));
    if (this.hasMore)
      nodes.push({ kind: "note", text: "Show older runs", command: "toubaLsp.showOlderRuns" });
    return nodes;
  }

  getTreeItem(node: Node): vscode.TreeItem {
    if (node.kind === "note") {
      return {
        label: node.text,
        command: node.command ? { title: node.text, command: node.command } : undefined,
      };
    }
    if (node.kind === "step") {
      const command = { title: "Show Statement", command: "toubaLsp.revealStep", arguments: [node] };
      return { ...itemOf(lookOfStep(node.step)), command };
    }
    const { run } = node;
    const isOneOfSeveral = this.runs.some(({ project }) => project !== run.project);
    const project = isOneOfSeveral ? path.posix.basename(vscode.Uri.parse(run.project).path) : undefined;
    return {
      ...itemOf(lookOfRun(run, new Date(), project)),
      id: keyOf(run),
      collapsibleState: vscode.TreeItemCollapsibleState.Collapsed,
      command: { title: "Open Run", command: "toubaLsp.openPastRun", arguments: [node] },
    };
  }

  private stepsOf(run: PastRun): Promise<Node[]> {
    const known = this.steps.get(keyOf(run));
    if (known?.revision === run.revision) return known.nodes;
    const nodes = this.fetchSteps(run);
    this.steps.set(keyOf(run), { revision: run.revision, nodes });
    return nodes;
  }

  private async fetchSteps(run: PastRun): Promise<Node[]> {
    try {
      const asked = { uri: run.uri, runId: run.runId };
      const { steps, count } = await this.server.execute<{ steps: PastStep[]; count: number }>(
        "touba.runSteps",
        asked,
      );
      const nodes = steps.map((step): Node => ({ kind: "step", run, step }));
      if (count > steps.length)
        nodes.unshift({ kind: "note", text: `${count - steps.length} earlier steps` });
      return count ? nodes : [{ kind: "note", text: "It has called and asked nothing." }];
    } catch (error) {
      this.steps.delete(keyOf(run));
      return [{ kind: "note", text: errorText(error) }];
    }
  }
}

function itemOf({ label, description, tooltip, icon: [id, colour], abilities }: RowLook): vscode.TreeItem {
  const iconPath = new vscode.ThemeIcon(id, colour === undefined ? undefined : new vscode.ThemeColor(colour));
  return { label, description, tooltip, iconPath, contextValue: abilities };
}

/** `show` opens a run in the run view, where a resume or a retry is confirmed. */
export function registerHistory(
  { context, server }: Services,
  runs: Runs,
  show: (subject: RunTarget) => Promise<unknown>,
): void {
  const history = new History(server);
  const view = vscode.window.createTreeView(VIEW, { treeDataProvider: history });
  const setContext = (name: string) => vscode.commands.executeCommand("setContext", `toubaLsp.${name}`, true);
  const refreshSoon = throttled(REFRESH_EVERY_MS, async () => {
    if (!view.visible) return;
    try {
      await history.load();
      view.message = undefined;
      await setContext("hasListedRuns");
    } catch (error) {
      view.message = `The runs cannot be listed. ${errorText(error)}`;
    }
  });
  // The server follows the projects that it knows of. This finds a project's first run.
  const watcher = vscode.workspace.createFileSystemWatcher(
    "**/.touba/state/runs/*.sqlite",
    false,
    true,
    true,
  );
  context.subscriptions.push(
    view,
    history.changed,
    watcher,
    watcher.onDidCreate(() => refreshSoon()),
    view.onDidChangeVisibility(() => refreshSoon()),
    vscode.workspace.onDidChangeWorkspaceFolders(() => refreshSoon()),
    runs.onDidChange(refreshSoon),
    // The view stays out of workspaces in which Touba is not used.
    server.onDidChangeState(() => setContext("isInUse")),
  );
  refreshSoon();

  registerCommand(context, "showHistory", async () => {
    await setContext("isInUse");
    await vscode.commands.executeCommand(`${VIEW}.focus`);
  });
  registerCommand(context, "refreshHistory", refreshSoon);
  registerCommand(context, "showOlderRuns", () => history.load({ more: true }));
  for (const name of ["openPastRun", "resumePastRun", "retryPastRun"]) {
    registerCommand(context, name, ({ run }: RunNode) => {
      requireTrust();
      return show(targetOf(run));
    });
  }
  registerCommand(context, "savePastTrace", ({ run }: RunNode) => saveTrace(server, run));
  registerCommand(context, "savePastScenario", ({ run }: RunNode) => saveScenario(server, run));
  registerCommand(context, "copyRunId", ({ run }: RunNode) => vscode.env.clipboard.writeText(run.runId));
  registerCommand(context, "revealStep", async ({ run: { uri, runId }, step: { nodeId } }: StepNode) => {
    if (!nodeId) return;
    const { places } = await server.execute<SourcePlaces>("touba.runPlaces", { uri, runId, ids: [nodeId] });
    const place = places[nodeId];
    if (place) await reveal(place.location, { preserveFocus: true });
    if (!place || place.isStale)
      vscode.window.setStatusBarMessage("The source is not the one that ran.", 5000);
  });
}
