// What an approval is about, and the answer to it.

import type { Json, Wait } from "../../src/run/serverProtocol";
import { valueAt } from "../../src/run/timeline/events";

const BOOKKEEPING = ["refs", "values", "operation", "request_id", "policy", "deadline_at", "needs_evidence"];

type Members = Record<string, Json>;

/** The call's arguments, if the approval is for a tool call. */
export function argumentsOf(context: Wait["context"]): Members | undefined {
  return valueAt(context, "operation", "arguments") as Members | undefined;
}

/** The values to approve, under the author's names. Literals and expressions are numbered instead. */
export function subjectOf({ context }: Wait): Json | undefined {
  const given = Object.entries(argumentsOf(context) ?? {});
  // The same amount in two boxes would look like two payments.
  const isArgument = ([ref, value]: [string, Json]) =>
    given.some(([name, one]) => ref === `value:${name}` && JSON.stringify(one) === JSON.stringify(value));
  const values = Object.entries((context?.values ?? {}) as Members).filter((one) => !isArgument(one));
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
