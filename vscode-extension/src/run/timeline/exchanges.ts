// The rows of a run's requests to a model. Events say that one was made, and the journal says how it went.

import type { ExchangeSummary } from "../serverProtocol";
import { payloadText, textAt, type TraceEvent } from "./events";
import type { Row, Rows } from "./rows";

export function tokensOf({ inputTokens, outputTokens }: ExchangeSummary): string | undefined {
  if (inputTokens === null || outputTokens === null) return undefined;
  return `${inputTokens.toLocaleString("en")} tokens in, ${outputTokens.toLocaleString("en")} out`;
}

export function isRequestToModel(event: TraceEvent): boolean {
  return (
    event.kind === "agent_decision_provider_call_attempted" &&
    textAt(event.payload, "provider_metadata", "provider_kind") === "model"
  );
}

export class ExchangeRows {
  private readonly byEvent = new Map<string, Row>();
  private readonly noted = new Set<Row>();

  constructor(private readonly rows: Rows) {}

  /** Whether some row has not been given its tokens and time. */
  get lacksSummaries(): boolean {
    return this.noted.size < this.byEvent.size;
  }

  add(parent: Row | undefined, event: TraceEvent): Row {
    const model = textAt(event.payload, "provider_metadata", "model_id") ?? "the model";
    const title = `Asked ${model}${Number(payloadText(event, "provider_attempt")) > 0 ? " again" : ""}`;
    const exchange = String(event.event_id);
    const row = this.rows.add(parent, { kind: "exchange", title, exchange, status: "running" });
    this.byEvent.set(exchange, row);
    return row;
  }

  note(summary: ExchangeSummary): void {
    const row = this.byEvent.get(summary.eventId ?? "");
    if (!row) return;
    this.noted.add(row);
    this.rows.change(row, { note: tokensOf(summary), durationMs: summary.durationMs });
  }
}
