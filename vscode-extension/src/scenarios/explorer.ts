import { randomUUID } from "node:crypto";

import * as vscode from "vscode";

import type { Server } from "../server/server";
import { reasonOf } from "../shared/messages";
import { coverageOf, detailsOf, report } from "./outcomes";
import type { Listed, Reply, Result } from "./replies";

const UNTRUSTED = "Nothing runs in Restricted Mode. Trust the workspace first.";

/** The scenarios in VS Code's Testing view: one item for each folder, and under it one for each file. */
export class Explorer implements vscode.Disposable {
  private readonly controller = vscode.tests.createTestController("toubaLsp.scenarios", "Touba Scenarios");
  private readonly plainProfile: vscode.TestRunProfile;
  private readonly receivers = new Map<string, (result: Result) => void>();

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

  /** An item that stays is kept as it is, since a run may be reporting on it. */
  show(scenarios: Listed[]): void {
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

  receive(runId: string, result: Result): void {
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
    const receive = (result: Result) => {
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
        ? await this.server.execute<Reply>("touba.test", asked, run.token)
        : undefined;
      reply?.results.forEach(receive);
      reply?.coverage?.forEach((file) => run.addCoverage(coverageOf(file)));
    } catch (error) {
      if (!run.token.isCancellationRequested)
        waiting.forEach((item) => run.errored(item, new vscode.TestMessage(reasonOf(error))));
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
