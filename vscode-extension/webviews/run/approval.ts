// What an approval is about, and the answer to it.

import type { Json, Wait } from "../../src/run/replies";

const BOOKKEEPING = ["refs", "values", "operation", "request_id", "policy", "deadline_at", "needs_evidence"];

type Members = Record<string, Json>;

/** By the names that the author gave. The handle of a literal or an expression is none of those. */
export function subjectOf({ context }: Wait): Json | undefined {
  const values = Object.entries((context?.values ?? {}) as Members);
  const others = Object.entries(context ?? {}).filter(([key]) => !BOOKKEEPING.includes(key));
  if (values.length === 1 && !others.length && !values[0]![0].startsWith("value:")) return values[0]![1];
  const named = values.map(([ref, value], index) => [
    /^value:(.+)/.exec(ref)?.[1] ?? `(${index + 1})`,
    value,
  ]);
  // An agent's own `reason` must not hide an input of that name.
  const said = others.map(([key, value]) => [`the agent's ${key}`, value]);
  return Object.fromEntries([...named, ...said]) as Members;
}

export interface Signature {
  comment: string;
  evidence: string;
  signer: string;
  roles: string;
}

export function answerOf(decision: string, { comment, evidence, signer, roles }: Signature): string {
  const listed = roles.split(",").flatMap((role) => role.trim() || []);
  return JSON.stringify({
    decision,
    comment: comment || undefined,
    evidence_ref: evidence || undefined,
    subject_ref: signer.trim() || undefined,
    // Whatever is left out meets the policy.
    roles: listed.length ? listed : undefined,
  });
}
