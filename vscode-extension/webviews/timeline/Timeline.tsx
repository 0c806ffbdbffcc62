import { useMemo, useState } from "preact/hooks";

import type { TraceEvent } from "../../src/run/timeline/events";
import type { Row } from "../../src/run/timeline/rows";
import { Icon } from "../shared/Icon";
import { Details } from "./Details";
import { act, type Trace } from "./host";
import { outline } from "./outline";
import { Tree } from "./Tree";

interface Props {
  trace: Trace;
  isLive: boolean;
  /** The failure that has a card of its own beside the timeline. */
  explained: TraceEvent | undefined;
}

export function Timeline({ trace, isLive, explained }: Props) {
  const { rows, statements } = trace;
  const [opened, setOpened] = useState(new Map<number, boolean>());
  const [selected, setSelected] = useState<number>();
  const [filter, setFilter] = useState("");
  const [hasDetails, setDetails] = useState(false);
  const lines = useMemo(() => {
    const wanted = filter.trim().toLowerCase();
    const matches = ({ title, note = "", node = "" }: Row) =>
      `${title} ${note} ${statements[node] ?? ""}`.toLowerCase().includes(wanted);
    return outline(rows, opened, wanted ? matches : undefined);
  }, [trace, opened, filter]);

  /** A row with no place of its own, such as a model's decision, leads to the call that it is in. */
  const go = (row: Row, takesFocus: boolean) => {
    let placed: Row | undefined = row;
    while (placed && !placed.node && !placed.ref) placed = rows[placed.parent ?? -1];
    const id = placed === row ? (row.node ?? row.ref) : (placed?.ref ?? placed?.node ?? rows[0]?.ref);
    if (id) act("reveal", { id, takesFocus });
  };
  return (
    <section class="timeline">
      <div class="bar">
        <h2>Timeline</h2>
        <input
          type="text"
          aria-label="Filter the timeline"
          placeholder="Filter"
          value={filter}
          onInput={({ currentTarget }) => {
            setFilter(currentTarget.value);
            setOpened(new Map());
          }}
          onKeyDown={({ key }) => key === "Escape" && setFilter("")}
        />
        <button
          class="quiet"
          title="Events of the chosen row (Space)"
          aria-label="Events of the chosen row"
          aria-pressed={hasDetails}
          onClick={() => setDetails(!hasDetails)}
        >
          <Icon name="json" />
        </button>
      </div>
      {filter && !lines.length && <p class="loading muted">No row matches.</p>}
      <Tree
        {...{ lines, statements, selected, isLive }}
        arrangement={`${hasDetails} ${filter}`}
        onSelect={(row) => setSelected(row.id)}
        onOpen={(row, isOpen) => setOpened(new Map(opened).set(row.id, isOpen))}
        onGo={go}
        onDetails={() => setDetails(!hasDetails)}
      />
      {hasDetails && <Details row={rows[selected ?? -1]} explained={explained} />}
    </section>
  );
}
