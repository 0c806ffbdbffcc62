// Narrows a drawing to what a node reaches, or to the nodes that match a search.

import type { Drawing, GraphEdge, GraphNode } from "../../src/graph/protocol";

/** What a node reaches and is reached by, with the edges on those routes. */
export interface Reach {
  before: Set<string>;
  after: Set<string>;
}

export function reachOf(edges: GraphEdge[], id: string): Reach {
  const spread = (near: "from" | "to", far: "from" | "to") => {
    const found = new Set([id]);
    // A set's iterator also visits what is added on the way.
    for (const one of found) for (const edge of edges) if (edge[near] === one) found.add(edge[far]);
    return found;
  };
  return { before: spread("to", "from"), after: spread("from", "to") };
}

export function hasNode({ before, after }: Reach, id: string): boolean {
  return before.has(id) || after.has(id);
}

export function hasEdge({ before, after }: Reach, { from, to }: GraphEdge): boolean {
  return after.has(from) || before.has(to);
}

export function isolated(drawing: Drawing, id: string): Drawing {
  const reach = reachOf(drawing.edges, id);
  return {
    ...drawing,
    nodes: drawing.nodes.filter((node) => hasNode(reach, node.id)),
    edges: drawing.edges.filter((edge) => hasEdge(reach, edge)),
  };
}

/** The ids of the nodes that have every word of the query in their kind, label or note. */
export function matching(nodes: GraphNode[], query: string): string[] {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return [];
  return nodes
    .filter(({ kind, label, note }) => {
      const text = `${kind} ${label} ${note ?? ""}`.toLowerCase();
      return words.every((word) => text.includes(word));
    })
    .map(({ id }) => id);
}
