// A cheap guess at the rows of a layout, for the choices that must come before it.

import type { Drawing, GraphEdge } from "../../src/graph/wire";

/** Gives each node's row, counted from the bottom. Nodes without an edge share one of their own. */
export function rowsOf(edges: GraphEdge[]): (id: string) => number {
  const heights = new Map<string, number>();
  function heightOf(id: string): number {
    if (!heights.has(id)) {
      // Set first, so that a cycle ends here.
      heights.set(id, 0);
      heights.set(
        id,
        Math.max(0, ...edges.filter(({ from }) => from === id).map(({ to }) => heightOf(to) + 1)),
      );
    }
    return heights.get(id) ?? 0;
  }
  // An end, such as a `give`, is drawn just below the last node that leads to it.
  const sources = new Set(edges.map(({ from }) => from));
  return (id) =>
    sources.has(id)
      ? heightOf(id)
      : Math.min(...edges.filter(({ to }) => to === id).map(({ from }) => heightOf(from))) - 1;
}

const WIDEST_UPRIGHT_ROW = 5;

/** Labels are wide, so many declarations take less room in a column than in a row. */
export function goesSideways({ form, nodes, edges }: Drawing): boolean {
  if (form === "flow") return false;
  const rowOf = rowsOf(edges);
  const rows = nodes.map(({ id }) => rowOf(id));
  return rows.some((row) => rows.filter((other) => other === row).length > WIDEST_UPRIGHT_ROW);
}
