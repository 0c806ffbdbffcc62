// The icon, description and size of each node and edge.

import type { Drawing, GraphNode, PathHighlight } from "../../src/graph/protocol";
import { parseRef } from "../../src/shared/refs";
import { KIND_ICONS } from "../shared/Icon";
import { goesSideways, type LayoutInput } from "./layout";

const STATEMENT_ICONS: Record<string, string> = {
  bind: "symbol-variable",
  branch: "git-branch",
  loop: "sync",
  give: "arrow-right",
  stop: "debug-stop",
  end: "circle-large",
  user_interaction: "comment",
  human_approval: "person",
};

export const ROLE_WORDS: Record<string, string> = {
  runs: "runs",
  calls: "calls",
  uses: "may use",
  fallback: "falls back to",
  reads: "reads",
  writes: "writes",
};

export const ROUTE_WORDS = { open: "with no approval", guarded: "behind an approval" };

/** A node's icon and class. A call has those of its callee. */
export function styleOf(node: GraphNode): { icon: string; class: string } {
  const kind = node.target ? parseRef(node.target).kind : undefined;
  if (kind) return { icon: KIND_ICONS[kind] ?? "circle", class: `kind-${kind}` };
  const isMatch = node.kind === "bind" && node.label.startsWith("match");
  return { icon: STATEMENT_ICONS[isMatch ? "branch" : node.kind] ?? "circle", class: "" };
}

export function isStatement(node: GraphNode): boolean {
  return node.id !== node.target;
}

export function visitWords({ visits, state }: PathHighlight["nodes"][string]): string {
  const times = visits === 1 ? "once" : `${visits} times`;
  const here = { taken: [], current: ["the run is here"], failed: ["the run failed here"] }[state];
  return [...(visits > 0 ? [`visited ${times}`] : []), ...here].join(", ");
}

/** Describes a node and its outgoing edges for a screen reader. */
export function accessibleLabel(node: GraphNode, drawing: Drawing, lighting: PathHighlight | null): string {
  const lit = lighting?.nodes[node.id];
  const onward = drawing.edges
    .filter(({ from }) => from === node.id)
    .map(({ to, role, label, route }) => {
      const target = drawing.nodes.find(({ id }) => id === to);
      return `${label ?? ROLE_WORDS[role] ?? "then"}: ${target?.label ?? ""}${route ? `, ${ROUTE_WORDS[route]}` : ""}`;
    });
  const kind = node.target && parseRef(node.target).kind;
  const parts = [
    [kind, node.label, node.note].filter(Boolean).join(" "),
    node.needsApproval && "needs approval",
    lit && visitWords(lit),
    ...onward,
  ];
  return parts.filter(Boolean).join("; ");
}

const WIDEST_NODE = 300;
const WIDEST_EDGE_LABEL = 200;
// As in drawing.css: borders, padding and the icon, and then each further icon.
const FRAME = 44;
const ICON = 20;

const measuringContext = document.createElement("canvas").getContext("2d")!;

/** Sizes each part by its text, in the fonts of the theme. */
export function measure(drawing: Drawing): LayoutInput {
  const style = getComputedStyle(document.body);
  const [prose, code] = [
    style.fontFamily,
    style.getPropertyValue("--vscode-editor-font-family") || "monospace",
  ];
  const widthOf = (text: string, font: string) => {
    measuringContext.font = font;
    return Math.ceil(measuringContext.measureText(text.slice(0, 200)).width);
  };
  const isSideways = goesSideways(drawing);
  const sized = (node: GraphNode) => {
    const note = isSideways ? null : node.note;
    const label = widthOf(node.label, isStatement(node) ? `12px ${code}` : `500 13px ${prose}`);
    const text = Math.max(label, note ? widthOf(note, `11px ${code}`) : 0);
    const icons = Number(node.needsApproval) + Number(isStatement(node) && node.target !== null);
    const width = Math.min(WIDEST_NODE, FRAME + text + icons * ICON);
    const hasTwoLines = note || (isStatement(node) && width === WIDEST_NODE);
    return { id: node.id, width, height: hasTwoLines ? 46 : isSideways ? 26 : 30 };
  };
  return {
    isSideways,
    nodes: drawing.nodes.map(sized),
    edges: drawing.edges.map(({ from, to, role, label }) => ({
      from,
      to,
      isMain: role === "start" || role === "next" || role === "runs",
      label: label
        ? { width: Math.min(WIDEST_EDGE_LABEL, widthOf(label, `11px ${prose}`) + 10), height: 16 }
        : null,
    })),
  };
}
