// The runs that this window has started or opened, kept in step with the server and their journals.

import { randomUUID } from "node:crypto";

import * as vscode from "vscode";

import type { Server } from "../server/server";
import { errorText } from "../shared/messages";
import { kindOf } from "../shared/refs";
import type { Services } from "../shared/services";
import { throttled } from "../shared/timing";
import type { RunScreen, RunTarget } from "./pageProtocol";
import { type AcceptedVersions, unsavedUris } from "./preflight";
import {
  adoptEvents,
  applyReply,
  hasGaps,
  newRecord,
  reconcile,
  type RunRecord,
  stageOf,
  withMessages,
} from "./record";
import type {
  Exchange,
  ExchangeSummary,
  Explanation,
  Form,
  Json,
  Label,
  ListedRun,
  Outcome,
  Reply,
  RunResult,
  Setup,
  SourcePlaces,
  Traceback,
  WriteOutcome,
} from "./serverProtocol";
import { RunStorage } from "./storage";
import { withoutNesting, type TraceEvent } from "./timeline/events";
import { type Path, pathOf } from "./timeline/rows";
import { Timeline } from "./timeline/timeline";

/** How the server knows a run: by its source and id, or by a trace file and what that says of its AIR. */
export interface Origin {
  uri: string;
  runId?: string;
  airDigest?: string;
  moduleRef?: string;
  manifest?: string | null;
}

/** What a live run and a trace file have in common: a timeline that leads back to the sources. */
export abstract class Recording {
  protected readonly changed = new vscode.EventEmitter<void>();
  /** The first line of each statement as it ran, which later edits do not change. */
  readonly statements = new Map<string, string>();

  private serverWatch: vscode.Disposable | undefined;

  readonly onDidChange = this.changed.event;

  abstract readonly id: string;
  abstract readonly isRehearsal: boolean;
  abstract readonly origin: Origin;
  abstract timeline: Timeline;

  constructor(protected readonly server: Server) {}

  /** The run's path, limited to the ids that `isSure` accepts. */
  path(isSure: (id: string) => boolean): Path {
    return pathOf(this.timeline.rows.all, isSure);
  }

  /** Where these nodes and declarations are at this moment. */
  async places(ids: string[]): Promise<SourcePlaces> {
    const found = await this.server.execute<SourcePlaces>("touba.runPlaces", { ...this.origin, ids });
    const known = this.statements.size;
    for (const [id, { isStale, text }] of Object.entries(found.places)) {
      if (!isStale && id.startsWith("node:")) this.statements.set(id, text);
    }
    if (this.statements.size > known) this.changed.fire();
    return found;
  }

  /** Fetches the words that the timeline's rows lack. If the server is down, its return is a change. */
  async labelRows(): Promise<void> {
    const { timeline, server } = this;
    try {
      await timeline.rows.fetchLabels((events) => this.labels(events));
    } catch (error) {
      // Only the first failure is a change, since each change asks again.
      if (this.serverWatch) return;
      server.log.error(`The timeline cannot put its events in words. ${errorText(error)}`);
      this.serverWatch = server.onDidChangeState((state) => {
        if (state !== "running") return;
        this.serverWatch?.dispose();
        this.serverWatch = undefined;
        this.changed.fire();
      });
    }
    this.changed.fire();
  }

  /** Says why the run ended. The journal tells an ending even if this window saw none of its events. */
  async endingNote({ status, reason }: Omit<RunResult, "result">): Promise<string | null> {
    const [label] = await this.labels([{ kind: "run_completed", payload: { status, reason } }]);
    return label?.note ?? null;
  }

  private labels(events: TraceEvent[]): Promise<Label[]> {
    return this.server.execute("touba.labelEvents", {
      uri: this.origin.uri,
      events: events.map(withoutNesting),
    });
  }

  explain(event: TraceEvent): Promise<Explanation | null> {
    return this.server.execute("touba.explainFailure", { ...this.origin, event });
  }

  /** Reads one exchange with a model from the run's journal. A trace file has none. */
  async exchange(eventId: string): Promise<Exchange | null> {
    const { uri, runId } = this.origin;
    if (!runId) return null;
    const found = await this.server.execute<Exchange[]>("touba.runExchanges", { uri, runId, ids: [eventId] });
    return found.find((one) => one.eventId === eventId) ?? null;
  }
}

const MAX_TRACEBACKS = 5;

/** One run, from its start to its end. It goes on whether or not a view shows it. */
export class Run extends Recording {
  readonly id: string;
  readonly isRehearsal: boolean;
  timeline: Timeline;
  agreed: AcceptedVersions = new Map();
  /** It was not started from this window's form. */
  private isPickedUp = true;
  /** One of our commands is in flight, and its reply will give the run's state. */
  private isCommandInFlight = false;
  private pendingCommand = Promise.resolve();
  /** Why the last command was refused, and why the last refresh failed. */
  private commandError: string | undefined;
  private refreshError: string | undefined;
  /** Counts commands and refreshes, so that an outdated reply can be dropped. */
  private requestCount = 0;
  private fetchedStage: string | undefined;
  /** These two stay out of the record, which is stored. */
  private tracebacks: Traceback[] = [];
  private exchanges: ExchangeSummary[] = [];

  constructor(
    server: Server,
    private readonly storage: RunStorage,
    readonly record: RunRecord,
  ) {
    super(server);
    this.id = record.subject.runId;
    this.isRehearsal = record.subject.isRehearsal;
    this.timeline = this.buildTimeline();
  }

  get origin(): Origin {
    const { subject, airDigest, setup } = this.record;
    return { uri: subject.uri, runId: subject.runId, airDigest, manifest: setup?.manifest };
  }

  get isOver(): boolean {
    return this.record.state === "ended" || this.record.state === "gone";
  }

  /** Whether the run has advanced since the last event that we received. */
  private get isBehind(): boolean {
    return !this.isCommandInFlight && stageOf(this.record) !== this.record.seenStage;
  }

  get screen(): RunScreen {
    const { subject, state, setup, agreedSetupId, waits, messages, ending, trouble, writes } = this.record;
    const isPartial = this.record.isAbridged || this.isBehind || hasGaps(this.record);
    return {
      kind: "run",
      ...{ subject, state, setup, waits, messages, ending, trouble, writes },
      tracebacks: this.tracebacks,
      startedAt: this.record.startedAt,
      isPickedUp: this.isPickedUp,
      inputs: this.record.mayKeepInputs ? this.record.inputs : undefined,
      hasSetupChanged: Boolean(agreedSetupId && setup && agreedSetupId !== setup.setupId),
      canRetry: state === "ended" && Boolean(this.record.canRetry),
      notes: isPartial
        ? ["Some events are missing from the timeline: they happened elsewhere, or there were too many."]
        : [],
      complaint: this.commandError ?? this.refreshError,
    };
  }

  /** The run's path, plus the statement of a refused resume, which changed nothing and so has no row. */
  override path(isSure: (id: string) => boolean): Path {
    const [path, node] = [super.path(isSure), this.record.trouble?.failure?.nodeId];
    if (!node || this.isOver || !isSure(node)) return path;
    return { ...path, visits: { [node]: 1, ...path.visits }, failed: [...path.failed, node] };
  }

  /** Starts the run. It rejects if the server refuses the run before it begins. */
  async start(setupId: string): Promise<void> {
    const { inputs, subject } = this.record;
    this.isPickedUp = false;
    const isTrigger = kindOf(subject.entry) === "trigger";
    const given = isTrigger
      ? { event: { event_id: `editor-${randomUUID()}`, ...(inputs as object) } }
      : { inputs };
    await this.sendCommand(
      "touba.run",
      { entry: subject.entry, rehearse: this.isRehearsal, ...given },
      setupId,
    );
    if (this.commandError && this.record.state === "gone" && !this.timeline.rows.all.length) {
      throw new Error(this.commandError);
    }
    // An event's id can be used only once.
    const kept = isTrigger ? { ...(inputs as object), event_id: undefined } : inputs;
    if (this.record.mayKeepInputs) await this.storage.saveInputs(subject.uri, subject.entry, kept as Json);
  }

  async resume(answers: Record<string, Json>, setupId: string): Promise<void> {
    if (!this.isCommandInFlight) await this.sendCommand("touba.resume", { answers }, setupId);
  }

  async retry(outcomes: Record<string, WriteOutcome>, setupId: string, generation?: number): Promise<void> {
    if (!this.isCommandInFlight) await this.sendCommand("touba.retry", { outcomes, generation }, setupId);
  }

  /** Fetches the files that the run would continue with, and its missing requirements. */
  setup(unsaved = unsavedUris()): Promise<Setup> {
    return this.server.execute("touba.runSetup", { ...this.name, unsaved });
  }

  /** Cancels the run. Cancelling a failed run means that it can no longer be retried. */
  async cancel(): Promise<void> {
    if (this.isOver && !this.record.canRetry) return;
    if (this.record.state === "elsewhere")
      throw new Error("Another process is running this run, so it can be cancelled only there.");
    if (!this.isCommandInFlight) return this.sendCommand("touba.cancel", {});
    this.record.state = "cancelling";
    this.changed.fire();
    const earlier = this.pendingCommand;
    const reply = await this.server.execute<Reply>("touba.cancel", this.name).catch(() => undefined);
    await earlier;
    // The segment may have paused before the cancellation reached the server. This one then ended it.
    if (reply && !this.record.ending) await this.sendCommand("touba.cancel", {}, undefined, reply);
  }

  receiveEvent(event: TraceEvent): void {
    if (!this.isCommandInFlight) return;
    this.record.segments.at(-1)?.push(event);
    this.timeline.add(event);
    this.changed.fire();
  }

  receiveMessage(text: string): void {
    if (!this.isCommandInFlight) return;
    this.record.messages = withMessages(this.record.messages, [text]);
    this.changed.fire();
  }

  receiveTraceback(traceback: Traceback): void {
    this.tracebacks = [traceback, ...this.tracebacks].slice(0, MAX_TRACEBACKS);
    this.changed.fire();
  }

  receiveExchange(summary: ExchangeSummary): void {
    this.exchanges.push(summary);
    this.timeline.exchanges.note(summary);
    this.changed.fire();
  }

  /** Fetches the tokens and times of the exchanges that were made while this window was not listening. */
  private async fetchExchanges(): Promise<void> {
    if (!this.timeline.exchanges.lacksSummaries) return;
    this.exchanges = await this.server.execute("touba.runExchanges", this.name);
    for (const summary of this.exchanges) this.timeline.exchanges.note(summary);
  }

  /** Fetches the run's state from its journal, and the setup that it would continue with. */
  async refresh(): Promise<void> {
    const { record, server } = this;
    if (this.isCommandInFlight) return;
    const requestCount = ++this.requestCount;
    try {
      const listed = await server.execute<ListedRun | null>("touba.runState", this.name);
      const canGoOn = listed && (listed.canRetry || ["waiting", "interrupted"].includes(listed.state));
      const setup = canGoOn ? await this.setup().catch(errorText) : record.setup;
      if (requestCount !== this.requestCount) return;
      const before = JSON.stringify([stageOf(record), record.writes]);
      reconcile(record, listed);
      [record.setup, this.refreshError] = typeof setup === "string" ? [undefined, setup] : [setup, undefined];
      if (before !== JSON.stringify([stageOf(record), record.writes])) {
        this.timeline = this.buildTimeline();
        void this.save();
      }
      if (listed) await this.fetchMissedEvents(requestCount);
      await this.fetchExchanges();
    } catch (error) {
      // How a run ended is known without the server.
      if (!this.isOver) this.refreshError = errorText(error);
    }
    this.changed.fire();
  }

  /** Fills the timeline from the journal, once for each stage that the run has reached elsewhere. */
  private async fetchMissedEvents(requestCount: number): Promise<void> {
    const { record } = this;
    const stage = JSON.stringify([stageOf(record), record.writes]);
    if (stage === this.fetchedStage || !(this.isBehind || hasGaps(record))) return;
    type Trace = Outcome["trace"] | null;
    // Without it, the view still has all that is needed to go on, and says that events are missing.
    const trace = await this.server.execute<Trace>("touba.runTrace", this.name).catch(() => undefined);
    if (trace === undefined || requestCount !== this.requestCount) return;
    this.fetchedStage = stage;
    if (!trace) return;
    adoptEvents(record, trace.events);
    record.airDigest ??= trace.run.air_digest ?? undefined;
    this.timeline = this.buildTimeline();
    void this.save();
  }

  save(): Promise<void> {
    return this.storage.saveRun(this.record);
  }

  private get name(): { uri: string; runId: string } {
    return { uri: this.record.subject.uri, runId: this.record.subject.runId };
  }

  /** Sends a command and applies its reply. `known` is the reply, if the command was already sent. */
  private sendCommand(command: string, asked: object, setupId?: string, known?: Reply): Promise<void> {
    const send = async () =>
      known ?? this.server.execute<Reply>(command, { ...this.name, ...asked, setupId });
    return (this.pendingCommand = this.awaitReply(command, send, setupId));
  }

  private async awaitReply(command: string, send: () => Promise<Reply>, setupId?: string): Promise<void> {
    const { record } = this;
    const earlier = record.messages;
    const { state, ending, trouble } = record;
    this.requestCount += 1;
    this.isCommandInFlight = true;
    this.commandError = this.refreshError = record.trouble = record.ending = undefined;
    record.state = command === "touba.cancel" ? "cancelling" : "running";
    record.segments.push([]);
    if (command === "touba.retry") this.tracebacks = [];
    this.changed.fire();
    // The window may be reloaded at any moment.
    void this.save();
    let isKnown = false;
    try {
      const reply = await send();
      if (command === "touba.run") record.mayKeepInputs = reply.mayKeepInputs;
      // The run may well live on if the command was refused, as when another process has it.
      isKnown = command === "touba.run" || reply.outcome?.trace.events[0]?.kind !== "admission_refused";
      if (reply.retryRefused) {
        this.commandError = `Nothing was retried. ${reply.failure?.cause} ${reply.failure?.remedy}`;
        record.segments.pop();
        Object.assign(record, { state, ending, trouble });
        this.timeline = this.buildTimeline();
      } else {
        if (applyReply(record, isKnown ? reply : { ...reply, resumable: true }, earlier))
          this.timeline = this.buildTimeline();
        record.agreedSetupId = setupId ?? record.agreedSetupId;
      }
    } catch (error) {
      const isServerLost = record.segments.at(-1)?.length;
      this.commandError = isServerLost ? "The server stopped while this was running." : errorText(error);
      record.state = "interrupted";
      this.timeline.halt();
    }
    this.isCommandInFlight = false;
    this.timeline.noteWrites(record.writes);
    // A retry has a setup of its own, with the writes that are now in doubt.
    if (record.canRetry && record.ending !== ending) record.setup = undefined;
    const refusal = isKnown ? undefined : this.record.trouble;
    if (!isKnown || record.canRetry) await this.refresh();
    // Another process answered first, and the view now shows the result of its answer.
    if (refusal?.failure && refusal !== record.trouble)
      this.commandError ??= `What you sent was not used. ${refusal.failure.cause}`;
    await this.save();
    this.changed.fire();
  }

  private buildTimeline(): Timeline {
    const timeline = Timeline.of(this.record.segments.flat(), this.isRehearsal);
    if (this.isBehind) timeline.loseTrack();
    timeline.noteWrites(this.record.writes);
    for (const summary of this.exchanges) timeline.exchanges.note(summary);
    return timeline;
  }
}

const SAVE_EVERY_MS = 2000;
const FOLLOW_EVERY_MS = 200;

export const UNTRUSTED =
  "Nothing runs in Restricted Mode, since a run starts the workspace's own handlers. Trust the workspace first.";

export function requireTrust(): void {
  if (!vscode.workspace.isTrusted) throw new Error(UNTRUSTED);
}

/** The runs that this window has started or opened. */
export class Runs {
  private readonly server: Server;
  private readonly storage: RunStorage;
  private readonly byId = new Map<string, Run>();
  private readonly changed = new vscode.EventEmitter<void>();
  private readonly restored: Promise<void>;

  /** A run of some project has begun, paused or ended, in any process. */
  readonly onDidChange = this.changed.event;

  /** `follow` is given each run once, as it is started or opened. */
  constructor(
    { context, server }: Services,
    private readonly follow: (run: Run) => void,
  ) {
    this.server = server;
    const folder = vscode.Uri.joinPath(context.storageUri ?? context.globalStorageUri, "runs").fsPath;
    this.storage = new RunStorage(folder, (error) => {
      void vscode.window.setStatusBarMessage(`Touba cannot store this run: ${errorText(error)}`, 10_000);
    });
    // A reload gives no warning, so a run that is under way is kept as it goes.
    const saveSoon = throttled(SAVE_EVERY_MS, async () => {
      for (const run of this.byId.values()) if (run.record.state === "running") await run.save();
    });
    server.onNotification<{ runId: string; event: TraceEvent }>("touba/runEvent", ({ runId, event }) => {
      this.byId.get(runId)?.receiveEvent(event);
      saveSoon();
    });
    server.onNotification<{ runId: string; text: string }>("touba/runMessage", ({ runId, text }) =>
      this.byId.get(runId)?.receiveMessage(text),
    );
    server.onNotification<{ runId: string; traceback: Traceback }>(
      "touba/runTraceback",
      ({ runId, traceback }) => this.byId.get(runId)?.receiveTraceback(traceback),
    );
    server.onNotification<{ runId: string; exchange: ExchangeSummary }>(
      "touba/runExchange",
      ({ runId, exchange }) => this.byId.get(runId)?.receiveExchange(exchange),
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
    this.restored = this.storage.interruptedRuns().then((records) => {
      if (!vscode.workspace.isTrusted || !records.length) return;
      for (const record of records) this.held({ ...record, setup: undefined });
      refreshSoon();
    });
  }

  async form({ uri, entry, isRehearsal }: RunTarget, unsaved = unsavedUris()): Promise<Form> {
    const last = {
      [kindOf(entry) === "trigger" ? "event" : "inputs"]: await this.storage.inputs(uri, entry),
    };
    return this.server.execute("touba.runForm", { uri, entry, rehearse: isRehearsal, unsaved, ...last });
  }

  /** The unfinished runs, and the failed ones that can be retried. */
  unfinished(uri: string): Promise<ListedRun[]> {
    return this.server.execute("touba.runs", { uri, failed: true });
  }

  create(subject: RunTarget, form: Form, inputs: Json): Run {
    const { externalWrites, uses, setupId, manifest, approvalHost, unsaved, lacks } = form;
    const runId = `${subject.isRehearsal ? "rehearsal" : "run"}-${randomUUID()}`;
    const setup = { externalWrites, uses, setupId, manifest, approvalHost, unsaved, lacks };
    return this.held({ ...newRecord({ ...subject, runId }), inputs, setup });
  }

  /** Finds a run, whether this window, an earlier one or another program such as `touba run` began it. */
  async find(subject: Required<RunTarget>): Promise<Run> {
    await this.restored;
    const stored = await this.storage.run(subject.runId);
    // Two projects of one workspace may each have a run with an id that their author chose.
    const held = this.byId.get(subject.runId);
    if (held?.record.subject.uri === subject.uri) return held;
    const record = stored?.subject.uri === subject.uri ? stored : newRecord(subject);
    // Nothing can be answered or retried until the journal has been asked.
    const isFinal = record.state === "ended" && !record.canRetry;
    return this.held({ ...record, setup: isFinal ? record.setup : undefined });
  }

  private held(record: RunRecord): Run {
    for (const [runId, run] of this.byId) if (run.isOver) this.byId.delete(runId);
    const run = new Run(this.server, this.storage, record);
    this.byId.set(record.subject.runId, run);
    this.follow(run);
    return run;
  }
}

export function subjectOf({ uri, entry, rehearsal, runId }: ListedRun): Required<RunTarget> {
  return { uri, entry, isRehearsal: rehearsal, runId };
}
