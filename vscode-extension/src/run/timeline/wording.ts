// The words of the timeline's rows.

import { nameOf } from "../../shared/refs";
import type { RunRecord } from "../record";
import type { Json, RunResult, Wait } from "../serverProtocol";
import { isPause, isRefusal, payloadText, type TraceEvent, valueAt } from "./events";
import type { Row, RowFields } from "./rows";

/** From `human_approval_rejected` to "Human approval rejected". */
export function humanize(code: string): string {
  return code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");
}

const REASONS: Record<string, string> = {
  completed: "",
  explicit_stop: "The program reached a stop",
  human_approval_rejected: "An approval was rejected",
  human_approval_expired: "An approval expired",
  human_approval_cancelled: "An approval was cancelled",
  human_approval_pending: "When this was recorded, it waited for an approval",
  user_input_pending: "When this was recorded, it waited for an answer",
  rehearsal_reply_pending: "When this was recorded, it waited for a rehearsal reply",
};
const ENDINGS: Record<string, Pick<Row, "title" | "status">> = {
  success: { title: "Finished", status: "done" },
  failure: { title: "Failed", status: "failed" },
  cancelled: { title: "Cancelled", status: "stopped" },
};

export function describeResult(status = "", reason = ""): Pick<Row, "title" | "status" | "note"> {
  const note = Object.hasOwn(REASONS, reason) ? REASONS[reason] : humanize(reason);
  if (isPause(reason)) return { note, title: "Paused", status: "waiting" };
  return {
    note,
    ...(Object.hasOwn(ENDINGS, status) ? ENDINGS[status]! : { title: "Stopped", status: "stopped" }),
  };
}

export function decisionOf(event: TraceEvent, isRehearsal: boolean): RowFields {
  const [action, ref] = [payloadText(event, "action"), payloadText(event, "selected_ref")];
  const isOnlyChoice = payloadText(event, "decision_source")?.includes("single");
  const by = isOnlyChoice ? "program" : isRehearsal ? "you" : "model";
  if (action === "answer_directly") return { kind: "decision", title: "Chose to answer", by };
  if (action === "request_human_review") return { kind: "decision", title: "Asked for a review", by };
  if (action && action !== "select_capability") return { kind: "decision", title: humanize(action), by };
  const title = `Chose ${ref ? nameOf(ref) : "something that is not in the program"}`;
  return { kind: "decision", title, by, note: isOnlyChoice ? "its only capability" : undefined };
}

export function verdictOf(event: TraceEvent, isRehearsal: boolean): Partial<Row> {
  const decision = payloadText(event, "decision") ?? "decided";
  const roles = valueAt(event.payload, "attested_roles");
  const role = Array.isArray(roles) && roles.length ? `as ${roles.join(", ")}` : "";
  // A rehearsal's row has a tag that says that the signer was played.
  const signer = isRehearsal ? role : `by an attested signer ${role}`.trim();
  return {
    title: decision === "expired" ? "Approval expired" : humanize(decision),
    by: decision === "expired" ? undefined : isRehearsal ? "you" : "person",
    note: payloadText(event, "signer_ref") ? signer : undefined,
  };
}

export function failureOf(event: TraceEvent): RowFields {
  const code = payloadText(event, "runtime_error_code") ?? payloadText(event, "code") ?? "no code";
  const title = `${isRefusal(event) ? "Refused" : "Failed"}: ${code}`;
  const note = typeof event.message === "string" ? event.message : undefined;
  return { kind: "failure", title, note, status: "failed" };
}

export function groupNoteOf(event: TraceEvent): string {
  const [count, limit] = [payloadText(event, "count"), payloadText(event, "max_concurrency")];
  const parts = [count && `${count} ${count === "1" ? "branch" : "branches"}`, limit && `${limit} at a time`];
  return parts.filter(Boolean).join(", ");
}

/** What a tool's own events add to the row of its call. */
export function toolNoteOf(event: TraceEvent, isRehearsal: boolean): Partial<Row> | undefined {
  const isWrite = payloadText(event, "effect_contract_kind") === "external_write";
  if (payloadText(event, "effect_status") === "unknown") return { note: "it is not known whether it wrote" };
  if (payloadText(event, "phase") === "journal_restore") return { note: "result from the journal" };
  if (payloadText(event, "effect_status") === "not_dispatched") return { note: "not started" };
  if (isRehearsal) return payloadText(event, "phase") === "dispatch" ? { by: "you" } : undefined;
  return isWrite ? { note: "external write" } : undefined;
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

/** The notification for a run that has paused or ended, in the past tense since it stays on screen. */
export function noticeOf(record: RunRecord): { text: string; isBad: boolean } | undefined {
  const { subject, state, ending, writes } = record;
  const { title, note } = describeResult(ending?.status, ending?.reason);
  const endings: Record<string, string | undefined> = {
    Failed: describeState(record),
    Cancelled: "was cancelled",
    Stopped: `stopped: ${note?.toLowerCase()}`,
  };
  const happenings: Record<string, string | undefined> = {
    waiting: `paused, ${describeState(record)}`,
    interrupted: "was interrupted",
    gone: "is over",
    ended: endings[title] ?? "finished",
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
