// How the view names a run's state. The words for its events come from the server.

import { nameOf } from "../shared/refs";
import type { RunRecord } from "./record";
import type { Json, RunResult, Wait } from "./serverProtocol";
import { endingStatus } from "./timeline/events";

/** From `answer_directly` to "Answer directly". */
export function humanize(code: string): string {
  return code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");
}

const ENDED_STATES = { done: "Finished", failed: "Failed", stopped: "Stopped", waiting: "Paused" };

/** Names the state in which a run has ended, or in which its trace does. */
export function endedState({ status, reason }: RunResult): string {
  return status === "cancelled" ? "Cancelled" : ENDED_STATES[endingStatus(status, reason)];
}

const AWAITED = {
  approval: "an approval",
  question: "an answer",
  tool: "a tool's reply",
  decision: "a decision",
};

interface StateSummary {
  state: string;
  waits: Pick<Wait, "kind">[];
  isElsewhere?: boolean;
  ending?: RunResult | null;
}

/** Describes a run's state, such as "waiting for an approval". */
export function describeState({ state, waits, isElsewhere, ending }: StateSummary): string {
  if (isElsewhere || state === "elsewhere") return "running in another process";
  if (ending?.status === "failure") return `failed with ${ending.reason}`;
  if (ending?.status === "cancelled") return "cancelled before its end";
  if (state !== "waiting" || !waits[0]) return state;
  return `waiting for ${waits.length > 1 ? `${waits.length} answers` : AWAITED[waits[0].kind]}`;
}

const MAX_INPUTS_LENGTH = 120;

/** A run's inputs in one line, to tell it from others of its entry. */
export function summarizeInputs(inputs: Json | undefined): string {
  const text = JSON.stringify(inputs ?? {}).slice(1, -1);
  return text.length > MAX_INPUTS_LENGTH
    ? `${text.slice(0, MAX_INPUTS_LENGTH).replace(/[-\d.]+$/, "")}…`
    : text;
}

/**
 * The notification for a run that has paused or ended, in the past tense since it stays on screen.
 * `why` is the server's note on the ending.
 */
export function noticeOf(
  record: RunRecord,
  why?: string | null,
): { text: string; isBad: boolean } | undefined {
  const { subject, state, ending, writes } = record;
  const endings: Record<string, string | undefined> = {
    Failed: describeState(record),
    Cancelled: "was cancelled",
    Stopped: why ? `stopped: ${why.toLowerCase().replaceAll("`", "")}` : "stopped",
  };
  const happenings: Record<string, string | undefined> = {
    waiting: `paused, ${describeState(record)}`,
    interrupted: "was interrupted",
    gone: "is over",
    ended: (ending && endings[endedState(ending)]) ?? "finished",
  };
  if (!happenings[state]) return undefined;
  const names = (isMade: boolean) => {
    const some = writes.filter((write) => (write.state === "applied") === isMade);
    const tools = [...new Set(some.map((write) => nameOf(write.tool_ref)))].join(", ");
    return tools && `${some.length} ${some.length > 1 ? "writes" : "write"} through ${tools}`;
  };
  const [made, unknown] = [names(true), names(false)];
  const sentences = [
    `The ${subject.isRehearsal ? "rehearsal" : "run"} of ${nameOf(subject.entry)} ${happenings[state]}.`,
    made && `It made ${made}.`,
    unknown && `It may ${made ? "also " : ""}have made ${unknown}.`,
  ];
  const isBad = Boolean(unknown) || state === "interrupted" || ending?.status === "failure";
  return { text: sentences.filter(Boolean).join(" "), isBad };
}
