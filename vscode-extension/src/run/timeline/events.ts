/** An event of a `touba-trace-v1`. A file may come from anywhere, so only `kind` is trusted. */
export interface TraceEvent {
  kind: string;
  event_id?: unknown;
  run_id?: unknown;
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

export function payloadText(event: TraceEvent, key: string): string | undefined {
  return textAt(event.payload, key);
}

/** The id of an event's AIR node. Nodes that the runtime invents for a tool's approval are left out. */
export function nodeOf(event: TraceEvent): string | undefined {
  const id = payloadText(event, "origin_node_id") ?? textAt(event.air_ref, "node_id");
  return id?.startsWith("node:") ? id : undefined;
}

export function timeOf(event: TraceEvent): number | undefined {
  return Date.parse(textAt(event.observed_at) ?? "") || undefined;
}

/** An event without the nested objects that make up most of its size, and that its words never depend on. */
export function withoutNesting({ kind, run_id, sequence_index, message, payload }: TraceEvent): TraceEvent {
  const isScalar = (value: unknown) => typeof value !== "object";
  const flat = (fields: object) =>
    Object.fromEntries(
      Object.entries(fields).filter(([, value]) =>
        Array.isArray(value) ? value.every(isScalar) : isScalar(value),
      ),
    );
  return {
    kind,
    ...flat({ run_id, sequence_index, message }),
    payload: isScalar(payload) ? {} : flat(payload ?? {}),
  };
}

export function isPause(reason: string | undefined): boolean {
  return reason?.endsWith("_pending") ?? false;
}

export function endingStatus(status?: string, reason?: string): "done" | "failed" | "stopped" | "waiting" {
  if (isPause(reason)) return "waiting";
  return status === "success" ? "done" : status === "failure" ? "failed" : "stopped";
}

export function isFailure(event: TraceEvent): boolean {
  return event.kind === "failure_detected" || event.kind === "admission_refused";
}

/** Finds the first report of the last failure. A failure is reported again by each call that it exits. */
export function lastFailure(events: TraceEvent[]): TraceEvent | undefined {
  const failures = events.filter(isFailure);
  let first = failures.pop();
  while (first && failures.length && isPropagated(failures.at(-1)!, first)) first = failures.pop();
  return first;
}

export function isPropagated(earlier: TraceEvent, later: TraceEvent): boolean {
  return (
    !["fallback", "stop"].includes(payloadText(earlier, "failure_mode") ?? "") &&
    payloadText(earlier, "runtime_error_code") === payloadText(later, "runtime_error_code") &&
    earlier.message === later.message
  );
}

export function isRefusal(event: TraceEvent): boolean {
  return event.kind === "admission_refused" || payloadText(event, "failure_family") === "authority";
}
