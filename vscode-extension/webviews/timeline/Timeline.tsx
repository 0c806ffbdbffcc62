// The timeline: a filterable tree of rows, and the events of the selected one.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import type { Actor } from "../../src/run/serverProtocol";
import { isFailure, type TraceEvent } from "../../src/run/timeline/events";
import type { Row } from "../../src/run/timeline/rows";
import { parseRef } from "../../src/shared/refs";
import { Icon, KIND_ICONS } from "../shared/Icon";
import { Prose, Value } from "./components";
import { ExchangeView } from "./Exchange";
import { duration, escapeInvisible, pluralize } from "./format";
import { act, ask, type Trace, useRequest } from "./host";
import { Failure } from "./Outcome";
import { type Line, moveFor, outline } from "./outline";

export const ROW_HEIGHT = 22;

const DEEPEST_INDENT = 16;
const ICONS: Record<Row["kind"], string> = {
  run: "debug-start",
  call: "arrow-right",
  group: "list-tree",
  branch: "git-branch",
  step: "circle-small-filled",
  choice: "git-compare",
  exit: "newline",
  message: "comment",
  question: "question",
  approval: "shield",
  exchange: "comment-discussion",
  decision: "sparkle",
  failure: "error",
  other: "info",
};
const STATUSES = {
  running: ["loading", "Running"],
  waiting: ["debug-pause", "Waiting"],
  done: ["check", "Done"],
  failed: ["close", "Failed"],
  stopped: ["circle-slash", "Stopped"],
  unfinished: ["ellipsis", "Unfinished"],
} as const;
const ACTORS: Partial<Record<Actor, string>> = { model: "model", person: "person", you: "played" };
/** The kinds of row that show their statement, which says more than our title. */
const QUOTED = new Set<Row["kind"]>(["step", "choice", "exit", "message"]);

interface RowProps {
  line: Line;
  index: number;
  statement: string | undefined;
  isSelected: boolean;
  onChoose: () => void;
  onToggle: () => void;
}

export function RowView({
  line: { row, depth, isOpen },
  index,
  statement,
  isSelected,
  onChoose,
  onToggle,
}: RowProps) {
  const kind = row.kind === "call" && row.ref ? parseRef(row.ref).kind : "";
  const icon = row.kind === "run" && row.status ? "debug-stop" : (KIND_ICONS[kind] ?? ICONS[row.kind]);
  // One word, such as `show`, says less.
  const isQuoted = statement && statement.includes(" ") && QUOTED.has(row.kind);
  const [title, note] = [
    escapeInvisible(isQuoted ? statement : row.title),
    escapeInvisible(row.note ?? "").replaceAll("`", ""),
  ];
  const ms = row.durationMs ?? (row.endedAt ?? NaN) - (row.startedAt ?? NaN);
  const status = row.status && row.kind !== "failure" && STATUSES[row.status];
  const toggle = (event: Event) => {
    event.stopPropagation();
    onToggle();
  };
  return (
    <div
      id={`row-${row.id}`}
      class={`row is-${row.kind} ${row.status ?? ""}`}
      role="treeitem"
      aria-level={depth + 1}
      aria-expanded={isOpen}
      aria-selected={isSelected}
      style={{ top: index * ROW_HEIGHT, height: ROW_HEIGHT, "--depth": Math.min(depth, DEEPEST_INDENT) }}
      title={note ? `${title}: ${note}` : title}
      onClick={onChoose}
    >
      <span class="indent" />
      <span class="twistie" onClick={isOpen === undefined ? undefined : toggle}>
        {isOpen !== undefined && <Icon name={isOpen ? "chevron-down" : "chevron-right"} />}
      </span>
      <Icon name={icon} class={`sign kind-${kind}`} />
      <span class="words">
        <span class={isQuoted ? "statement" : "title"}>{title}</span>
        {note && <span class="muted"> {note}</span>}
      </span>
      {row.by && ACTORS[row.by] && <span class="tag">{ACTORS[row.by]}</span>}
      {ms > 0 && <span class="time">{duration(ms)}</span>}
      <span class="status">
        {status && (
          <Icon
            name={status[0]}
            label={status[1]}
            class={row.status === "running" ? "codicon-modifier-spin" : ""}
          />
        )}
      </span>
    </div>
  );
}

const SPARE_ROWS = 10;

interface TreeProps {
  lines: Line[];
  statements: Record<string, string>;
  selected: number | undefined;
  /** It keeps the newest row in sight, unless the user has scrolled away from it. */
  isLive: boolean;
  /** When it changes, the rows have moved or have less room, and the chosen one is brought back into sight. */
  arrangement: string;
  onSelect: (row: Row) => void;
  onOpen: (row: Row, isOpen: boolean) => void;
  onGo: (row: Row, takesFocus: boolean) => void;
  onDetails: () => void;
}

/** A virtualised tree, which renders only the visible rows. */
export function Tree(props: TreeProps) {
  const { lines, statements, selected, isLive, arrangement, onSelect, onOpen, onGo, onDetails } = props;
  const box = useRef<HTMLDivElement>(null);
  const follows = useRef(isLive);
  const [{ top, height }, setSight] = useState({ top: 0, height: 0 });
  const look = () => {
    const element = box.current!;
    if (follows.current) element.scrollTop = element.scrollHeight;
    setSight({ top: element.scrollTop, height: element.clientHeight });
  };
  useLayoutEffect(look, [lines.length]);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(look);
    observer.observe(box.current!);
    return () => observer.disconnect();
  }, []);

  const onScroll = () => {
    const { scrollTop, clientHeight, scrollHeight } = box.current!;
    const isAtEnd = scrollTop + clientHeight >= scrollHeight - ROW_HEIGHT / 2;
    // Rows may have come since our own scroll, so only a move upwards is the user's wish to stay.
    follows.current = isLive && (isAtEnd || (follows.current && scrollTop >= top));
    setSight({ top: scrollTop, height: clientHeight });
  };
  const at = lines.findIndex(({ row }) => row.id === selected);
  const scrollTo = (index: number) => {
    const element = box.current!;
    const highest = (index + 1) * ROW_HEIGHT - element.clientHeight;
    element.scrollTop = Math.min(index * ROW_HEIGHT, Math.max(element.scrollTop, highest));
  };
  const moveTo = (index: number) => {
    scrollTo(index);
    if (lines[index]) onSelect(lines[index].row);
  };
  useLayoutEffect(() => {
    if (at < 0) return;
    look();
    const before = box.current!.scrollTop;
    scrollTo(at);
    if (box.current!.scrollTop < before) follows.current = false;
  }, [arrangement]);
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const row = lines[at]?.row;
    const move = moveFor(event.key, lines, at, Math.max(1, Math.floor(height / ROW_HEIGHT) - 1));
    if (typeof move === "number") moveTo(move);
    else if (move !== undefined && row) onOpen(row, move);
    else if (event.key === "Enter" && row) onGo(row, true);
    else if (event.key === " ") onDetails();
    else return;
    event.preventDefault();
  };

  const first = Math.max(0, Math.floor(top / ROW_HEIGHT) - SPARE_ROWS);
  const inSight = lines.slice(first, Math.ceil((top + height) / ROW_HEIGHT) + SPARE_ROWS);
  return (
    <div
      class="tree"
      ref={box}
      role="tree"
      aria-label="Timeline"
      aria-activedescendant={at < 0 ? undefined : `row-${selected}`}
      tabIndex={0}
      onScroll={onScroll}
      onKeyDown={onKeyDown}
      onFocus={({ currentTarget }) => {
        if (at < 0 && currentTarget.matches(":focus-visible")) moveTo(Math.ceil(top / ROW_HEIGHT));
      }}
    >
      <div style={{ height: lines.length * ROW_HEIGHT }}>
        {inSight.map((line, offset) => (
          <RowView
            key={line.row.id}
            line={line}
            index={first + offset}
            statement={line.row.node && statements[line.row.node]}
            isSelected={line.row.id === selected}
            onToggle={() => onOpen(line.row, !line.isOpen)}
            onChoose={() => {
              onSelect(line.row);
              onGo(line.row, false);
            }}
          />
        ))}
      </div>
    </div>
  );
}

/** The events that are folded into one row. */
export function Details({ row, explained }: { row: Row | undefined; explained: TraceEvent | undefined }) {
  const found = useRequest(JSON.stringify(row ?? null), async () => row && ask("details", row.id));
  const failure = found?.events.find(isFailure);
  return (
    <section class="details" aria-label="Events of the row">
      {!row && <p class="muted">Choose a row to see its events.</p>}
      {row?.kind === "other" && row.note && (
        <p>
          <Prose text={row.note} />
        </p>
      )}
      {row?.exchange && <ExchangeOf row={row} eventId={row.exchange} />}
      {failure && failure.event_id !== explained?.event_id && <Failure trouble={{ event: failure }} />}
      {found?.events.map((event, index) => (
        <EventView key={index} event={event} startsOpen={found.count === 1 && !row?.exchange} />
      ))}
      {found && found.count > found.events.length && (
        <p class="muted">And {pluralize(found.count - found.events.length, "more event")}.</p>
      )}
    </section>
  );
}

function ExchangeOf({ row, eventId }: { row: Row; eventId: string }) {
  const exchange = useRequest(JSON.stringify(row), () => ask("exchange", eventId));
  if (exchange) return <ExchangeView exchange={exchange} />;
  if (exchange === undefined) return null;
  return (
    <p class="muted">
      {row.status === "running"
        ? "The model has not replied yet."
        : "The prompt and the reply are not here. Only the run's journal keeps them, and a trace never does."}
    </p>
  );
}

function EventView({ event, startsOpen }: { event: TraceEvent; startsOpen: boolean }) {
  const [isOpen, setOpen] = useState(startsOpen);
  const { kind, payload, ...rest } = event;
  return (
    <details open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{escapeInvisible(kind)}</summary>
      {isOpen && <Value value={{ payload: payload ?? null, ...rest }} />}
    </details>
  );
}

interface TimelineProps {
  trace: Trace;
  isLive: boolean;
  /** The failure that has a card of its own beside the timeline. */
  explained: TraceEvent | undefined;
}

export function Timeline({ trace, isLive, explained }: TimelineProps) {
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

  /** Shows a row's source. A row that has none, such as a model's decision, shows its enclosing call. */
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
        onSelect={(row) => {
          setSelected(row.id);
          if (row.exchange) setDetails(true);
        }}
        onOpen={(row, isOpen) => setOpened(new Map(opened).set(row.id, isOpen))}
        onGo={go}
        onDetails={() => setDetails(!hasDetails)}
      />
      {hasDetails && <Details row={rows[selected ?? -1]} explained={explained} />}
    </section>
  );
}
