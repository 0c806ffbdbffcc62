import { randomUUID } from "node:crypto";

import * as vscode from "vscode";

import type { Server } from "../server/server";
import { reasonOf } from "../shared/messages";
import type { Parts } from "../shared/parts";
import { Archive } from "./archive";
import { unsavedUris } from "./confirming";
import { newRecord, type RunRecord } from "./record";
import type { Form, Json, ListedRun } from "./replies";
import { Run } from "./run";
import type { Subject } from "./screens";
import { throttled } from "./throttle";
import type { TraceEvent } from "./timeline/events";

const KEEP_EVERY_MS = 2000;
const FOLLOW_EVERY_MS = 200;

export const UNTRUSTED =
  "Nothing runs in Restricted Mode, since a run starts the workspace's own handlers. Trust the workspace first.";

export function insistOnTrust(): void {
  if (!vscode.workspace.isTrusted) throw new Error(UNTRUSTED);
}

/** The runs that this window has started or opened. */
export class Runs {
  private readonly server: Server;
  private readonly archive: Archive;
  private readonly byId = new Map<string, Run>();
  private readonly changed = new vscode.EventEmitter<void>();
  private readonly restored: Promise<void>;

  /** A run of some project has begun, paused or ended, in any process. */
  readonly onDidChange = this.changed.event;

  /** `follow` is given each run once, as it is started or opened. */
  constructor(
    { context, server }: Parts,
    private readonly follow: (run: Run) => void,
  ) {
    this.server = server;
    const folder = vscode.Uri.joinPath(context.storageUri ?? context.globalStorageUri, "runs").fsPath;
    this.archive = new Archive(folder, (error) => {
      void vscode.window.setStatusBarMessage(`Touba cannot keep this run: ${reasonOf(error)}`, 10_000);
    });
    // A reload gives no warning, so a run that is under way is kept as it goes.
    const keepSoon = throttled(KEEP_EVERY_MS, async () => {
      for (const run of this.byId.values()) if (run.record.state === "running") await run.keep();
    });
    server.onNotification<{ runId: string; event: TraceEvent }>("touba/runEvent", ({ runId, event }) => {
      this.byId.get(runId)?.receiveEvent(event);
      keepSoon();
    });
    server.onNotification<{ runId: string; text: string }>("touba/runMessage", ({ runId, text }) =>
      this.byId.get(runId)?.receiveMessage(text),
    );
    const refreshSoon = throttled(FOLLOW_EVERY_MS, async () => {
      this.changed.fire();
      for (const run of [...this.byId.values()]) if (!run.isOver) await run.refresh();
    });
    server.onNotification("touba/runsChanged", refreshSoon);
    context.subscriptions.push(
      this.changed,
      server.onDidChangeState((state) => state === "running" && refreshSoon()),
    );
    this.restored = this.archive.cutOff().then((records) => {
      if (!vscode.workspace.isTrusted || !records.length) return;
      for (const record of records) this.held({ ...record, setup: undefined });
      refreshSoon();
    });
  }

  async form({ uri, entry, isRehearsal }: Subject, unsaved = unsavedUris()): Promise<Form> {
    const last = {
      [entry.startsWith("trigger:") ? "event" : "inputs"]: await this.archive.inputs(uri, entry),
    };
    return this.server.execute("touba.runForm", { uri, entry, rehearse: isRehearsal, unsaved, ...last });
  }

  /** With the failed runs that can be retried. */
  unfinished(uri: string): Promise<ListedRun[]> {
    return this.server.execute("touba.runs", { uri, failed: true });
  }

  create(subject: Subject, form: Form, inputs: Json): Run {
    const { externalWrites, uses, setupId, manifest, approvalHost, unsaved, lacks } = form;
    const runId = `${subject.isRehearsal ? "rehearsal" : "run"}-${randomUUID()}`;
    const setup = { externalWrites, uses, setupId, manifest, approvalHost, unsaved, lacks };
    return this.held({ ...newRecord({ ...subject, runId }), inputs, setup });
  }

  /** One of this window, of an earlier one, or of another program such as `touba run`. */
  async find(subject: Required<Subject>): Promise<Run> {
    await this.restored;
    const kept = await this.archive.run(subject.runId);
    // Two projects of one workspace may each have a run with an id that their author chose.
    const held = this.byId.get(subject.runId);
    if (held?.record.subject.uri === subject.uri) return held;
    const record = kept?.subject.uri === subject.uri ? kept : newRecord(subject);
    // Nothing can be answered or retried until the journal has been asked.
    const isFinal = record.state === "ended" && !record.canRetry;
    return this.held({ ...record, setup: isFinal ? record.setup : undefined });
  }

  private held(record: RunRecord): Run {
    for (const [runId, run] of this.byId) if (run.isOver) this.byId.delete(runId);
    const run = new Run(this.server, this.archive, record);
    this.byId.set(record.subject.runId, run);
    this.follow(run);
    return run;
  }
}

export function subjectOf({ uri, entry, rehearsal, runId }: ListedRun): Required<Subject> {
  return { uri, entry, isRehearsal: rehearsal, runId };
}
