// Lays a drawing out with dagre. Cheap estimates first choose its direction and refuse one that is too large.
// dagre lets the edges to a shared tool pull related nodes apart, so columns are then realigned.

import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel } from "@dagrejs/dagre";

import type { Drawing, GraphEdge } from "../../src/graph/protocol";
import { type Box, type Point, routeOf, type Size } from "./geometry";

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

/** Whether to lay out from left to right. Labels are wide, so many nodes fit better in a column. */
export function goesSideways({ form, nodes, edges }: Drawing): boolean {
  if (form === "flow") return false;
  const rowOf = rowsOf(edges);
  const rows = nodes.map(({ id }) => rowOf(id));
  return rows.some((row) => rows.filter((other) => other === row).length > WIDEST_UPRIGHT_ROW);
}

// At each of these limits, a layout takes about a second, during which the page cannot answer.
const MAX_NODES = 300;
const MAX_EDGES = 600;
const MAX_ROWS_CROSSED = 3000;

/** Why a drawing is too large to lay out, if it is. */
export function tooLargeReason(drawing: Pick<Drawing, "nodes" | "edges">): string | undefined {
  const { nodes, edges } = drawing;
  if (nodes.length > MAX_NODES) return `It has ${nodes.length} nodes, and the limit is ${MAX_NODES}.`;
  if (edges.length > MAX_EDGES) return `It has ${edges.length} edges, and the limit is ${MAX_EDGES}.`;
  const rows = rowsCrossed(drawing);
  if (rows <= MAX_ROWS_CROSSED) return undefined;
  return `Its edges would cross ${rows} rows in all, and the limit is ${MAX_ROWS_CROSSED}.`;
}

/** Counts the rows that edges cross. dagre adds a hidden node for each, so long edges are costly. */
function rowsCrossed({ edges }: Pick<Drawing, "edges">): number {
  const rowOf = rowsOf(edges);
  return edges.reduce((sum, { from, to }) => sum + Math.abs(rowOf(from) - rowOf(to)), 0);
}

export interface RoutedEdge {
  from: Box;
  to: Box;
  bends: Point[];
}

const SWEEPS = 24;
const GAP = 8;

/** Aligns nodes with their neighbours, and gives each column one width. Returns the new height. */
export function alignColumns(boxes: Box[], wires: RoutedEdge[], margin: number): number {
  const pulls = new Map<Point, { toward: Point; weight: number }[]>(boxes.map((box) => [box, []]));
  for (const { from, to, bends } of wires.filter(({ from, to }) => from !== to)) {
    const weight = 1 / wires.filter((wire) => wire.to === to).length ** 2;
    const chain = [from, ...bends.filter((_, index) => index % 2 === 1), to];
    chain.forEach((point, index) => {
      const beside = [chain[index - 1] ?? [], chain[index + 1] ?? []].flat();
      pulls.set(point, [...(pulls.get(point) ?? []), ...beside.map((toward) => ({ toward, weight }))]);
    });
  }
  const wanted = (point: Point) => {
    const all = [{ toward: point, weight: 1e-6 }, ...(pulls.get(point) ?? [])];
    return sum(all.map(({ toward, weight }) => toward.y * weight)) / sum(all.map(({ weight }) => weight));
  };

  const points = [...pulls.keys()];
  const xs = [...new Set(points.map(({ x }) => x))].sort((a, b) => a - b);
  const columns = xs.map((x) => points.filter((point) => point.x === x));
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of columns) stack(column.map((point) => ({ point, y: wanted(point) })));
    columns.reverse();
  }

  const top = Math.min(...points.map((point) => point.y - heightOf(point) / 2));
  for (const point of points) point.y += margin - top;
  // An edge that left a narrow node would run behind a wider one below it.
  for (const box of boxes)
    box.width = Math.max(...boxes.filter(({ x }) => x === box.x).map(({ width }) => width));
  return Math.max(...points.map((point) => point.y + heightOf(point) / 2)) + margin;
}

/** Puts each point as near to its `y` as it can be without overlap. Points that collide move together. */
function stack(targets: { point: Point; y: number }[]): void {
  const blocks: { points: Point[]; top: number; height: number }[] = [];
  for (const { point, y } of targets.sort((a, b) => a.y - b.y)) {
    let block = { points: [point], top: y - heightOf(point) / 2, height: heightOf(point) + GAP };
    for (let above; (above = blocks.at(-1)) && above.top + above.height > block.top; blocks.pop()) {
      const points = [...above.points, ...block.points];
      const tops = above.top * above.points.length + (block.top - above.height) * block.points.length;
      block = { points, top: tops / points.length, height: above.height + block.height };
    }
    blocks.push(block);
  }
  for (const block of blocks) {
    let { top } = block;
    for (const point of block.points) {
      point.y = top + heightOf(point) / 2;
      top += heightOf(point) + GAP;
    }
  }
}

function heightOf(point: Point | Box): number {
  return "height" in point ? point.height : 0;
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, one) => total + one, 0);
}

const MARGIN = 16;

export interface LayoutInput {
  isSideways: boolean;
  nodes: (Size & { id: string })[];
  edges: { from: string; to: string; isMain: boolean; label: Size | null }[];
}

export interface Layout extends Size {
  boxes: Map<string, Box>;
  /** In the order of the sketch's edges. */
  routes: { path: string; label: Point }[];
}

export function layOut({ isSideways, nodes, edges }: LayoutInput): Layout {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true });
  // Labels push the rows of a flow apart. Without them, edges that fan out would lie almost flat.
  const rowGap = edges.some(({ label }) => label) ? 36 : 52;
  const gaps = isSideways
    ? { nodesep: 8, edgesep: 3, ranksep: 72 }
    : { nodesep: 24, edgesep: 18, ranksep: rowGap };
  graph.setGraph({ rankdir: isSideways ? "LR" : "TB", marginx: MARGIN, marginy: MARGIN, ...gaps });
  for (const { id, width, height } of nodes) graph.setNode(id, { width, height });
  edges.forEach(({ from, to, isMain, label }, index) => {
    if (from !== to) graph.setEdge(from, to, { ...label, labelpos: "c", weight: isMain ? 3 : 1 }, `${index}`);
  });
  layout(graph);

  const boxes = new Map<string, Box>();
  for (const { id, width, height } of nodes) {
    const { x = 0, y = 0 } = graph.node(id);
    boxes.set(id, { x, y, width, height });
  }
  const wires = edges.map(({ from, to }, index) => {
    const { points = [], x = 0, y = 0 } = from === to ? {} : graph.edge(from, to, `${index}`);
    // Between its ends, dagre bends an edge in each gap and in each row or column by turns.
    return { from: boxes.get(from)!, to: boxes.get(to)!, bends: points.slice(1, -1), label: { x, y } };
  });
  const { width = 0, height = 0 } = graph.graph();
  return {
    width,
    height: isSideways ? alignColumns([...boxes.values()], wires, MARGIN) : height,
    boxes,
    routes: wires.map(({ from, bends, to, label }) => ({
      path: routeOf(from, bends, to, isSideways),
      label,
    })),
  };
}
