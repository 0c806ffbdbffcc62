/** An event of a `touba-trace-v1`. A file may be anyone's, so all but its kind is read with care. */
export interface TraceEvent {
  kind: string;
  event_id?: unknown;
  sequence_index?: unknown;
  observed_at?: unknown;
  air_ref?: unknown;
  payload?: unknown;
  message?: unknown;
}

export function valueAt(value: unknown, ...keys: string[]): unknown {
  for (const key of keys) {
    if (typeof value !== "object" || value === null) return undefined;
    value = (value as Record<string, unknown>)[key];
  }
  return value;
}

export function textAt(value: unknown, ...keys: string[]): string | undefined {
  const found = valueAt(value, ...keys);
  return typeof found === "string" || typeof found === "number" ? String(found) : undefined;
}

export function fact(event: TraceEvent, key: string): string | undefined {
  return textAt(event.payload, key);
}

/** The runtime makes up nodes for a tool's own approval, and those are in no source. */
export function nodeOf(event: TraceEvent): string | undefined {
  const id = fact(event, "origin_node_id") ?? textAt(event.air_ref, "node_id");
  return id?.startsWith("node:") ? id : undefined;
}

export function timeOf(event: TraceEvent): number | undefined {
  return Date.parse(textAt(event.observed_at) ?? "") || undefined;
}

export function isPause(reason: string | undefined): boolean {
  return reason?.endsWith("_pending") ?? false;
}

export function isFailure(event: TraceEvent): boolean {
  return event.kind === "failure_detected" || event.kind === "admission_refused";
}

/** A failure is reported again at each call that it passes. This finds the first report of the last one. */
export function lastFailure(events: TraceEvent[]): TraceEvent | undefined {
  const failures = events.filter(isFailure);
  let first = failures.pop();
  while (first && failures.length && isPassedOn(failures.at(-1)!, first)) first = failures.pop();
  return first;
}

export function isPassedOn(earlier: TraceEvent, later: TraceEvent): boolean {
  return (
    !["fallback", "stop"].includes(fact(earlier, "failure_mode") ?? "") &&
    fact(earlier, "runtime_error_code") === fact(later, "runtime_error_code") &&
    earlier.message === later.message
  );
}

export function isRefusal(event: TraceEvent): boolean {
  return event.kind === "admission_refused" || fact(event, "failure_family") === "authority";
}
