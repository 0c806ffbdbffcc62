// Which rows of a timeline are in sight, and in what order.

import type { Row } from "../../src/run/timeline/rows";

export interface Line {
  row: Row;
  depth: number;
  /** Undefined if nothing is under it. */
  isOpen?: boolean;
}

/** Whether a row starts expanded. A finished function call does not, since it only computed. */
function startsOpen(row: Row): boolean {
  return !(row.kind === "call" && row.status === "done" && row.ref?.startsWith("function:"));
}

/** Lists the visible rows, or those that match and their ancestors. No recursion: traces nest deeply. */
export function outline(rows: Row[], opened: Map<number, boolean>, matches?: (row: Row) => boolean): Line[] {
  const kept = matches && withAncestors(rows, rows.filter(matches));
  const children = new Map<number | undefined, Row[]>();
  for (const row of rows) {
    if (kept && !kept.has(row)) continue;
    const siblings = children.get(row.parent);
    if (siblings) siblings.push(row);
    else children.set(row.parent, [row]);
  }
  const lines: Line[] = [];
  const levels = [(children.get(undefined) ?? []).values()];
  while (levels.length) {
    const row = levels.at(-1)!.next().value;
    if (!row) {
      levels.pop();
      continue;
    }
    const inner = children.get(row.id);
    const isOpen = inner && (opened.get(row.id) ?? (Boolean(kept) || startsOpen(row)));
    lines.push({ row, depth: levels.length - 1, isOpen });
    if (inner && isOpen) levels.push(inner.values());
  }
  return lines;
}

function withAncestors(rows: Row[], found: Row[]): Set<Row> {
  const kept = new Set(found);
  // A set's loop also visits what is added during it.
  for (const { parent } of kept) if (parent !== undefined) kept.add(rows[parent]!);
  return kept;
}

/** What a key does in a tree: it moves to a line, or opens or closes the current one. */
export function moveFor(key: string, lines: Line[], at: number, page: number): number | boolean | undefined {
  const line = lines[at];
  const within = (index: number) => Math.max(0, Math.min(lines.length - 1, index));
  switch (key) {
    case "ArrowDown":
      return within(at + 1);
    case "ArrowUp":
      return within(at - 1);
    case "PageDown":
      return within(at + page);
    case "PageUp":
      return within(at - page);
    case "Home":
      return 0;
    case "End":
      return lines.length - 1;
    case "ArrowRight":
      return line?.isOpen === false ? true : line?.isOpen ? at + 1 : at;
    case "ArrowLeft": {
      const outer = lines.findIndex(({ row }) => row.id === line?.row.parent);
      return line?.isOpen ? false : outer < 0 ? at : outer;
    }
  }
  return undefined;
}
