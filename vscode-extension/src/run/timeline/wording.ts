// The words of the timeline's rows.

import type { RunRecord } from "../record";
import type { Ending, Json, Wait } from "../replies";
import { fact, isPause, isRefusal, type TraceEvent, valueAt } from "./events";
import type { Row, RowFields } from "./rows";

export function nameOf(ref: string): string {
  return ref.slice(ref.indexOf("/") + 1);
}

/** From `human_approval_rejected` to "Human approval rejected". */
export function inWords(code: string): string {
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
  rehearsal_reply_pending: "When this was recorded, it waited for a played reply",
};
const ENDINGS: Record<string, Pick<Row, "title" | "status">> = {
  success: { title: "Finished", status: "done" },
  failure: { title: "Failed", status: "failed" },
  cancelled: { title: "Cancelled", status: "stopped" },
};

export function endingOf(status = "", reason = ""): Pick<Row, "title" | "status" | "note"> {
  const note = Object.hasOwn(REASONS, reason) ? REASONS[reason] : inWords(reason);
  if (isPause(reason)) return { note, title: "Paused", status: "waiting" };
  return {
    note,
    ...(Object.hasOwn(ENDINGS, status) ? ENDINGS[status]! : { title: "Stopped", status: "stopped" }),
  };
}

export function decisionOf(event: TraceEvent, isRehearsal: boolean): RowFields {
  const [action, ref] = [fact(event, "action"), fact(event, "selected_ref")];
  const isOnlyChoice = fact(event, "decision_source")?.includes("single");
  const by = isOnlyChoice ? "program" : isRehearsal ? "you" : "model";
  if (action === "answer_directly") return { kind: "decision", title: "Chose to answer", by };
  if (action === "request_human_review") return { kind: "decision", title: "Asked for a review", by };
  if (action && action !== "select_capability") return { kind: "decision", title: inWords(action), by };
  const title = `Chose ${ref ? nameOf(ref) : "something that the program lacks"}`;
  return { kind: "decision", title, by, note: isOnlyChoice ? "its only capability" : undefined };
}

export function verdictOf(event: TraceEvent, isRehearsal: boolean): Partial<Row> {
  const decision = fact(event, "decision") ?? "decided";
  const roles = valueAt(event.payload, "attested_roles");
  const role = Array.isArray(roles) && roles.length ? `as ${roles.join(", ")}` : "";
  // A rehearsal's row has a tag that says that the signer was played.
  const signer = isRehearsal ? role : `by an attested signer ${role}`.trim();
  return {
    title: decision === "expired" ? "Approval expired" : inWords(decision),
    by: decision === "expired" ? undefined : isRehearsal ? "you" : "person",
    note: fact(event, "signer_ref") ? signer : undefined,
  };
}

export function failureOf(event: TraceEvent): RowFields {
  const code = fact(event, "runtime_error_code") ?? fact(event, "code") ?? "no code";
  const title = `${isRefusal(event) ? "Refused" : "Failed"}: ${code}`;
  const note = typeof event.message === "string" ? event.message : undefined;
  return { kind: "failure", title, note, status: "failed" };
}

export function groupNoteOf(event: TraceEvent): string {
  const [count, most] = [fact(event, "count"), fact(event, "max_concurrency")];
  const parts = [count && `${count} ${count === "1" ? "branch" : "branches"}`, most && `${most} at a time`];
  return parts.filter(Boolean).join(", ");
}

/** What a tool's own events add to the row of its call. */
export function toolNoteOf(event: TraceEvent, isRehearsal: boolean): Partial<Row> | undefined {
  const isWrite = fact(event, "effect_contract_kind") === "external_write";
  if (fact(event, "effect_status") === "unknown") return { note: "it is not known whether it wrote" };
  if (fact(event, "phase") === "journal_restore") return { note: "result from the journal" };
  if (fact(event, "effect_status") === "not_dispatched") return { note: "not started" };
  if (isRehearsal) return fact(event, "phase") === "dispatch" ? { by: "you" } : undefined;
  return isWrite ? { note: "external write" } : undefined;
}

const AWAITED = {
  approval: "an approval",
  question: "an answer",
  tool: "a tool's reply",
  decision: "a decision",
};

interface Standing {
  state: string;
  waits: Pick<Wait, "kind">[];
  isElsewhere?: boolean;
  ending?: Ending | null;
}

/** As "waiting for an approval". */
export function standingOf({ state, waits, isElsewhere, ending }: Standing): string {
  if (isElsewhere || state === "elsewhere") return "running in another process";
  if (ending?.status === "failure") return `failed with ${ending.reason}`;
  if (ending?.status === "cancelled") return "cancelled before its end";
  if (state !== "waiting" || !waits[0]) return state;
  return `waiting for ${waits.length > 1 ? `${waits.length} answers` : AWAITED[waits[0].kind]}`;
}

const LONGEST_INPUTS = 120;

/** A run's inputs in one line, to tell it from others of its entry. */
export function inputsOf(inputs: Json | undefined): string {
  const text = JSON.stringify(inputs ?? {}).slice(1, -1);
  return text.length > LONGEST_INPUTS ? `${text.slice(0, LONGEST_INPUTS).replace(/[-\d.]+$/, "")}…` : text;
}

/** In the past tense, since a notification outlasts what it tells of. Undefined while the run is working. */
export function noticeOf(record: RunRecord): { text: string; isBad: boolean } | undefined {
  const { subject, state, ending, writes } = record;
  const { title, note } = endingOf(ending?.status, ending?.reason);
  const endings: Record<string, string | undefined> = {
    Failed: standingOf(record),
    Cancelled: "was cancelled",
    Stopped: `stopped: ${note?.toLowerCase()}`,
  };
  const happenings: Record<string, string | undefined> = {
    waiting: `paused, ${standingOf(record)}`,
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
