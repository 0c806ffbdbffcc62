import type { Drawing, GraphNode, Lighting } from "../../src/graph/wire";
import { KIND_ICONS, partsOf } from "../shared/kinds";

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

/** A call looks like its callee. */
export function lookOf(node: GraphNode): { icon: string; class: string } {
  const kind = node.target ? partsOf(node.target).kind : undefined;
  if (kind) return { icon: KIND_ICONS[kind] ?? "circle", class: `kind-${kind}` };
  const isMatch = node.kind === "bind" && node.label.startsWith("match");
  return { icon: STATEMENT_ICONS[isMatch ? "branch" : node.kind] ?? "circle", class: "" };
}

export function isStatement(node: GraphNode): boolean {
  return node.id !== node.target;
}

export function visitWords({ visits, state }: Lighting["nodes"][string]): string {
  const times = visits === 1 ? "once" : `${visits} times`;
  const here = { taken: [], current: ["the run is here"], failed: ["the run failed here"] }[state];
  return [...(visits > 0 ? [`visited ${times}`] : []), ...here].join(", ");
}

/** All that the eye gets from a node and from the edges that leave it. */
export function spoken(node: GraphNode, drawing: Drawing, lighting: Lighting | null): string {
  const lit = lighting?.nodes[node.id];
  const onward = drawing.edges
    .filter(({ from }) => from === node.id)
    .map(({ to, role, label, route }) => {
      const target = drawing.nodes.find(({ id }) => id === to);
      return `${label ?? ROLE_WORDS[role] ?? "then"}: ${target?.label ?? ""}${route ? `, ${ROUTE_WORDS[route]}` : ""}`;
    });
  const kind = node.target && partsOf(node.target).kind;
  const parts = [
    [kind, node.label, node.note].filter(Boolean).join(" "),
    node.needsApproval && "needs approval",
    lit && visitWords(lit),
    ...onward,
  ];
  return parts.filter(Boolean).join("; ");
}
