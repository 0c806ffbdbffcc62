import { useLayoutEffect, useRef, useState } from "preact/hooks";

import type { Row } from "../../src/run/timeline/rows";
import { type Line, moveFor } from "./outline";
import { ROW_HEIGHT, RowView } from "./RowView";

const SPARE_ROWS = 10;

interface Props {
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

/** Only the rows in sight are in the document. */
export function Tree(props: Props) {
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
