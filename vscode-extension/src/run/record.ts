// All that the editor keeps of one run, and how each of the server's answers changes it.

import type { FailureInfo, Messages, RunState, RunTarget } from "./pageProtocol";
import type { Json, ListedRun, Reply, RunResult, Setup, Wait, Write } from "./serverProtocol";
import { lastFailure, type TraceEvent } from "./timeline/events";

const MAX_MESSAGES = 500;

export interface RunRecord {
  subject: Required<RunTarget>;
  state: RunState;
  inputs?: Json;
  /** The server has found no secret's value in them. Until then they stay off the disk and out of the view. */
  mayKeepInputs?: boolean;
  setup?: Setup;
  /** The id of the setup under which it last ran. */
  agreedSetupId?: string;
  airDigest?: string;
  startedAt?: string;
  /** The events from each start or resume to the next pause. */
  segments: TraceEvent[][];
  messages: Messages;
  waits: Wait[];
  ending?: RunResult;
  trouble?: FailureInfo;
  writes: Write[];
  canRetry?: boolean;
  /** The run's `stageOf` at its last recorded event. */
  seenStage: string;
  isAbridged?: boolean;
}

export function newRecord(subject: Required<RunTarget>): RunRecord {
  const messages = withMessages(undefined, []);
  return { subject, state: "interrupted", segments: [], messages, waits: [], writes: [], seenStage: "" };
}

/** Fills in the fields that an earlier release did not store. */
export function migrateRecord(stored: RunRecord & { unknownWrites?: Omit<Write, "state">[] }): RunRecord {
  const { unknownWrites = [], ...record } = stored;
  record.writes ??= unknownWrites.map((write) => ({ ...write, state: "unknown" }));
  record.seenStage ??= stageOf(record);
  return record;
}

/** A key that changes whenever the run reaches another state, wait or result. */
export function stageOf({ state, waits, ending }: RunRecord): string {
  return JSON.stringify([state, waits.map(({ id }) => id), ending?.reason]);
}

export function withMessages(earlier: Messages | undefined, texts: string[]): Messages {
  return {
    latest: [...(earlier?.latest ?? []), ...texts].slice(-MAX_MESSAGES),
    count: (earlier?.count ?? 0) + texts.length,
  };
}

/**
 * Applies a command's reply to the last segment. `earlier` holds the messages from before it.
 * Returns whether its events differ from those that were streamed.
 */
export function applyReply(record: RunRecord, reply: Reply, earlier: Messages): boolean {
  const { outcome, failure, waits } = reply;
  const reported = outcome?.trace.events ?? [];
  const streamed = record.segments.pop() ?? [];
  const ids = new Set(reported.map((event) => event.event_id));
  const others = streamed.filter((event) => !ids.has(event.event_id));
  // Such a failure has changed nothing, so it must not end the calls that the run is still in.
  const isUndone = Boolean(failure && reply.resumable);
  const events = isUndone ? others : [...others, ...reported];
  events.sort((one, other) => Number(one.sequence_index) - Number(other.sequence_index));
  record.segments.push(events);

  const texts = outcome?.messages.map(({ text }) => text) ?? [];
  if (earlier.count + texts.length >= record.messages.count) record.messages = withMessages(earlier, texts);
  record.waits = waits;
  record.writes = reply.writes ?? record.writes;
  record.canRetry = reply.canRetry;
  record.isAbridged ||= reply.abridged;
  record.airDigest = outcome?.trace.run.air_digest ?? record.airDigest;
  record.trouble = failure ? { failure, event: lastFailure(reported) } : undefined;
  record.state = waits.length ? "waiting" : reply.resumable ? "interrupted" : "ended";
  record.ending =
    outcome && record.state === "ended"
      ? { status: outcome.status, reason: outcome.reason, result: outcome.result }
      : undefined;
  if (!isUndone) record.seenStage = stageOf(record);
  return (
    events.length !== streamed.length || events.some((one, at) => one.event_id !== streamed[at]?.event_id)
  );
}

/** Updates a record from the journal, since another window or `touba resume` may have advanced it. */
export function reconcile(record: RunRecord, listed: ListedRun | null): void {
  const [stage, wasOver] = [stageOf(record), record.state === "ended"];
  record.canRetry = listed?.canRetry;
  if (listed) {
    record.writes = listed.writes;
    record.startedAt = listed.startedAt;
    // A run whose inputs hold a secret's value has no journal.
    if (listed.inputs !== null && !(record.mayKeepInputs && record.inputs))
      [record.inputs, record.mayKeepInputs] = [listed.inputs, true];
  }
  const isEndUnknown = !listed || (listed.state === "ended" && !listed.ending);
  if (isEndUnknown && wasOver) return;
  record.state = isEndUnknown ? "gone" : listed.isElsewhere ? "elsewhere" : listed.state;
  record.waits = listed?.waits ?? [];
  const hasSameEnding = wasOver && listed?.ending?.reason === record.ending?.reason;
  if (!hasSameEnding) record.ending = listed?.ending ?? undefined;
  if (listed?.failure) {
    if (listed.failure.cause !== record.trouble?.failure?.cause) record.trouble = { failure: listed.failure };
  } else if (stage !== stageOf(record) && (wasOver || stageOf(record) !== record.seenStage)) {
    record.trouble = undefined;
  }
  if (listed?.messages.length && stageOf(record) !== record.seenStage)
    record.messages = withMessages(undefined, listed.messages);
}

/** Takes in the events of the run's journal, which has those of the segments that other processes ran. */
export function adoptEvents(record: RunRecord, stored: TraceEvent[]): void {
  const [own, first, last] = [record.segments.flat(), stored[0], stored.at(-1)];
  if (!first || !last) return;
  const before = own.filter((event) => Number(event.sequence_index) < Number(first.sequence_index));
  // A process that was killed has told us of more than it stored.
  const seen = own.findIndex((event) => event.event_id === last.event_id);
  record.segments = [[...before, ...stored, ...(seen < 0 ? [] : own.slice(seen + 1))]];
  const hasStopped = record.state === "waiting" || record.state === "ended";
  if (hasStopped && last.kind === "run_completed") record.seenStage = stageOf(record);
  if (record.trouble && record.ending?.status === "failure") record.trouble.event ??= lastFailure(stored);
}

/** Whether some events were missed. A resume continues the numbering, so a gap means that. */
export function hasGaps(record: RunRecord): boolean {
  let next = 0;
  for (const event of record.segments.flat()) {
    if (Number(event.sequence_index) > next) return true;
    next = Math.max(next, Number(event.sequence_index) + 1);
  }
  return next === 0 && record.state !== "running" && record.state !== "cancelling";
}
