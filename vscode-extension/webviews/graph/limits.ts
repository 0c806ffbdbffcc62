import type { Drawing } from "../../src/graph/wire";
import { rowsOf } from "./rows";

// At each of these, a layout takes about a second, during which the page cannot answer.
const MOST_NODES = 300;
const MOST_EDGES = 600;
const MOST_ROWS_CROSSED = 3000;

/** Why a drawing is too large to lay out, if it is. */
export function excessOf(drawing: Pick<Drawing, "nodes" | "edges">): string | undefined {
  const { nodes, edges } = drawing;
  if (nodes.length > MOST_NODES) return `It has ${nodes.length} nodes, and the limit is ${MOST_NODES}.`;
  if (edges.length > MOST_EDGES) return `It has ${edges.length} edges, and the limit is ${MOST_EDGES}.`;
  const rows = rowsCrossed(drawing);
  if (rows <= MOST_ROWS_CROSSED) return undefined;
  return `Its edges would cross ${rows} rows in all, and the limit is ${MOST_ROWS_CROSSED}.`;
}

/** dagre adds a hidden node wherever an edge crosses a row, so long edges cost far more than their number. */
function rowsCrossed({ edges }: Pick<Drawing, "edges">): number {
  const rowOf = rowsOf(edges);
  return edges.reduce((sum, { from, to }) => sum + Math.abs(rowOf(from) - rowOf(to)), 0);
}
