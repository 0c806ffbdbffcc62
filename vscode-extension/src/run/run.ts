import { randomUUID } from "node:crypto";

import type { Server } from "../server/server";
import { reasonOf } from "../shared/messages";
import type { Archive } from "./archive";
import { type Agreed, unsavedUris } from "./confirming";
import { hasGaps, reconcile, type RunRecord, settle, stageOf, withMessages } from "./record";
import { type Origin, Recording } from "./recording";
import type { Json, ListedRun, Reply, Setup, WriteOutcome } from "./replies";
import type { RunScreen } from "./screens";
import type { TraceEvent } from "./timeline/events";
import type { Path } from "./timeline/path";
import { Timeline } from "./timeline/timeline";

/** One run, from its start to its end. It goes on whether or not a view shows it. */
export class Run extends Recording {
  readonly id: string;
  readonly isRehearsal: boolean;
  timeline: Timeline;
  agreed: Agreed = new Map();
  /** It was not started from this window's form. */
  private isPickedUp = true;
  /** One of our commands is under way, and its reply will tell how the run stands. */
  private isDriven = false;
  private driving = Promise.resolve();
  /** Why the last command was turned away, and why the last look at the project failed. */
  private complaint: string | undefined;
  private fault: string | undefined;
  /** It grows with each command and each look, so that an answer from before one is not taken for news. */
  private turn = 0;

  constructor(
    server: Server,
    private readonly archive: Archive,
    readonly record: RunRecord,
  ) {
    super(server);
    this.id = record.subject.runId;
    this.isRehearsal = record.subject.isRehearsal;
    this.timeline = this.folded();
  }

  get origin(): Origin {
    const { subject, airDigest, setup } = this.record;
    return { uri: subject.uri, runId: subject.runId, airDigest, manifest: setup?.manifest };
  }

  get isOver(): boolean {
    return this.record.state === "ended" || this.record.state === "gone";
  }

  /** The run has gone on since the last event that we have of it. */
  private get isBehind(): boolean {
    return !this.isDriven && stageOf(this.record) !== this.record.seenStage;
  }

  get screen(): RunScreen {
    const { subject, state, setup, agreedSetupId, waits, messages, ending, trouble, writes } = this.record;
    const isPartial = this.record.isAbridged || this.isBehind || hasGaps(this.record);
    return {
      kind: "run",
      ...{ subject, state, setup, waits, messages, ending, trouble, writes },
      startedAt: this.record.startedAt,
      isPickedUp: this.isPickedUp,
      inputs: this.record.mayKeepInputs ? this.record.inputs : undefined,
      hasSetupChanged: Boolean(agreedSetupId && setup && agreedSetupId !== setup.setupId),
      canRetry: state === "ended" && Boolean(this.record.canRetry),
      notes: isPartial ? ["The timeline lacks some events: they happened elsewhere, or were too many."] : [],
      complaint: this.complaint ?? this.fault,
    };
  }

  /** A resume that was refused has no rows, since it changed nothing, but its statement is marked. */
  override path(isSure: (id: string) => boolean): Path {
    const [path, node] = [super.path(isSure), this.record.trouble?.failure?.nodeId];
    if (!node || this.isOver || !isSure(node)) return path;
    return { ...path, visits: { [node]: 1, ...path.visits }, failed: [...path.failed, node] };
  }

  /** It rejects if the server turns the run away before it begins. */
  async start(setupId: string): Promise<void> {
    const { inputs, subject } = this.record;
    this.isPickedUp = false;
    const isTrigger = subject.entry.startsWith("trigger:");
    const given = isTrigger
      ? { event: { event_id: `editor-${randomUUID()}`, ...(inputs as object) } }
      : { inputs };
    await this.drive("touba.run", { entry: subject.entry, rehearse: this.isRehearsal, ...given }, setupId);
    if (this.complaint && this.record.state === "gone" && !this.timeline.rows.all.length) {
      throw new Error(this.complaint);
    }
    // An event's id can be used only once.
    const kept = isTrigger ? { ...(inputs as object), event_id: undefined } : inputs;
    if (this.record.mayKeepInputs) await this.archive.keepInputs(subject.uri, subject.entry, kept as Json);
  }

  async resume(answers: Record<string, Json>, setupId: string): Promise<void> {
    if (!this.isDriven) await this.drive("touba.resume", { answers }, setupId);
  }

  async retry(outcomes: Record<string, WriteOutcome>, setupId: string, generation?: number): Promise<void> {
    if (!this.isDriven) await this.drive("touba.retry", { outcomes, generation }, setupId);
  }

  /** The files with which it would go on, and what it would lack. */
  setup(unsaved = unsavedUris()): Promise<Setup> {
    return this.server.execute("touba.runSetup", { ...this.name, unsaved });
  }

  /** A failed run is given up, so that it can no longer be retried. */
  async cancel(): Promise<void> {
    if (this.isOver && !this.record.canRetry) return;
    if (this.record.state === "elsewhere")
      throw new Error("Another process is running this run, so it can be cancelled only there.");
    if (!this.isDriven) return this.drive("touba.cancel", {});
    this.record.state = "cancelling";
    this.changed.fire();
    const earlier = this.driving;
    const reply = await this.server.execute<Reply>("touba.cancel", this.name).catch(() => undefined);
    await earlier;
    // The segment may have paused before the cancellation reached the server. This one then ended it.
    if (reply && !this.record.ending) await this.drive("touba.cancel", {}, undefined, reply);
  }

  receiveEvent(event: TraceEvent): void {
    if (!this.isDriven) return;
    this.record.segments.at(-1)?.push(event);
    this.timeline.add(event);
    this.changed.fire();
  }

  receiveMessage(text: string): void {
    if (!this.isDriven) return;
    this.record.messages = withMessages(this.record.messages, [text]);
    this.changed.fire();
  }

  /** Asks the project how the run stands, and with which files it would go on. */
  async refresh(): Promise<void> {
    const { record, server } = this;
    if (this.isDriven) return;
    const turn = ++this.turn;
    try {
      const listed = await server.execute<ListedRun | null>("touba.runState", this.name);
      const canGoOn = listed && (listed.canRetry || ["waiting", "interrupted"].includes(listed.state));
      const setup = canGoOn ? await this.setup().catch(reasonOf) : record.setup;
      if (turn !== this.turn) return;
      const before = JSON.stringify([stageOf(record), record.writes]);
      reconcile(record, listed);
      [record.setup, this.fault] = typeof setup === "string" ? [undefined, setup] : [setup, undefined];
      if (before !== JSON.stringify([stageOf(record), record.writes])) {
        this.timeline = this.folded();
        void this.keep();
      }
    } catch (error) {
      // How a run ended is known without the server.
      if (!this.isOver) this.fault = reasonOf(error);
    }
    this.changed.fire();
  }

  keep(): Promise<void> {
    return this.archive.keepRun(this.record);
  }

  private get name(): { uri: string; runId: string } {
    return { uri: this.record.subject.uri, runId: this.record.subject.runId };
  }

  /** With `known`, the command has been sent and answered already. */
  private drive(command: string, asked: object, setupId?: string, known?: Reply): Promise<void> {
    const send = async () =>
      known ?? this.server.execute<Reply>(command, { ...this.name, ...asked, setupId });
    return (this.driving = this.follow(command, send, setupId));
  }

  private async follow(command: string, send: () => Promise<Reply>, setupId?: string): Promise<void> {
    const { record } = this;
    const earlier = record.messages;
    const { state, ending, trouble } = record;
    this.turn += 1;
    this.isDriven = true;
    this.complaint = this.fault = record.trouble = record.ending = undefined;
    record.state = command === "touba.cancel" ? "cancelling" : "running";
    record.segments.push([]);
    this.changed.fire();
    // The window may be reloaded at any moment.
    void this.keep();
    let isKnown = false;
    try {
      const reply = await send();
      if (command === "touba.run") record.mayKeepInputs = reply.mayKeepInputs;
      // The run may well live on if the command was refused, as when another process has it.
      isKnown = command === "touba.run" || reply.outcome?.trace.events[0]?.kind !== "admission_refused";
      if (reply.retryRefused) {
        this.complaint = `Nothing was retried. ${reply.failure?.cause} ${reply.failure?.remedy}`;
        record.segments.pop();
        Object.assign(record, { state, ending, trouble });
        this.timeline = this.folded();
      } else {
        if (settle(record, isKnown ? reply : { ...reply, resumable: true }, earlier))
          this.timeline = this.folded();
        record.agreedSetupId = setupId ?? record.agreedSetupId;
      }
    } catch (error) {
      const isServerLost = record.segments.at(-1)?.length;
      this.complaint = isServerLost ? "The server stopped while this was running." : reasonOf(error);
      record.state = "interrupted";
      this.timeline.halt();
    }
    this.isDriven = false;
    this.timeline.noteWrites(record.writes);
    // A retry has a setup of its own, with the writes that are now in doubt.
    if (record.canRetry && record.ending !== ending) record.setup = undefined;
    const refusal = isKnown ? undefined : this.record.trouble;
    if (!isKnown || record.canRetry) await this.refresh();
    // Someone else was quicker, and what the view now shows is their doing.
    if (refusal?.failure && refusal !== record.trouble)
      this.complaint ??= `What you sent was not used. ${refusal.failure.cause}`;
    await this.keep();
    this.changed.fire();
  }

  private folded(): Timeline {
    const timeline = Timeline.of(this.record.segments.flat(), this.isRehearsal);
    if (this.isBehind) timeline.loseTrack();
    timeline.noteWrites(this.record.writes);
    return timeline;
  }
}
