import { useState } from "preact/hooks";

import { isFailure, type TraceEvent } from "../../src/run/timeline/events";
import type { Row } from "../../src/run/timeline/rows";
import { ask } from "./host";
import { Failure } from "./Outcome";
import { Prose } from "./Prose";
import { counted, visible } from "./texts";
import { useAnswer } from "./useAnswer";
import { Value } from "./Value";

/** The events that are folded into one row. */
export function Details({ row, explained }: { row: Row | undefined; explained: TraceEvent | undefined }) {
  const found = useAnswer(JSON.stringify(row ?? null), async () => row && ask("details", row.id));
  const failure = found?.events.find(isFailure);
  return (
    <section class="details" aria-label="Events of the row">
      {!row && <p class="muted">Choose a row to see its events.</p>}
      {row?.kind === "other" && row.note && (
        <p>
          <Prose text={row.note} />
        </p>
      )}
      {failure && failure.event_id !== explained?.event_id && <Failure trouble={{ event: failure }} />}
      {found?.events.map((event, index) => (
        <EventView key={index} event={event} startsOpen={found.count === 1} />
      ))}
      {found && found.count > found.events.length && (
        <p class="muted">And {counted(found.count - found.events.length, "more event")}.</p>
      )}
    </section>
  );
}

function EventView({ event, startsOpen }: { event: TraceEvent; startsOpen: boolean }) {
  const [isOpen, setOpen] = useState(startsOpen);
  const { kind, payload, ...rest } = event;
  return (
    <details open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{visible(kind)}</summary>
      {isOpen && <Value value={{ payload: payload ?? null, ...rest }} />}
    </details>
  );
}
