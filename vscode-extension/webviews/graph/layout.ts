import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel } from "@dagrejs/dagre";

import { tidyColumns } from "./columns";
import { type Box, type Point, routeOf, type Size } from "./geometry";

const MARGIN = 16;

export interface Sketch {
  isSideways: boolean;
  nodes: (Size & { id: string })[];
  edges: { from: string; to: string; isMain: boolean; label: Size | null }[];
}

export interface Layout extends Size {
  boxes: Map<string, Box>;
  /** In the order of the sketch's edges. */
  routes: { path: string; label: Point }[];
}

export function layOut({ isSideways, nodes, edges }: Sketch): Layout {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true });
  // Labels part the rows of a flow. Without them, edges that fan out would lie almost flat.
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
    height: isSideways ? tidyColumns([...boxes.values()], wires, MARGIN) : height,
    boxes,
    routes: wires.map(({ from, bends, to, label }) => ({
      path: routeOf(from, bends, to, isSideways),
      label,
    })),
  };
}
