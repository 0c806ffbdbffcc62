import { type GraphEdge, stepKey } from "../../src/graph/wire";
import type { Layout } from "./layout";

const HEADS = ["plain", "near", "taken", "unhappy", "open", "guarded"] as const;
const MANY_CALLERS = 5;
const UNHAPPY_ROLES = ["failure", "fallback", "rejected", "expired"];

interface Props {
  edges: GraphEdge[];
  layout: Layout;
  isMap: boolean;
  steps: string[];
  emphasis: (edge: GraphEdge) => "near" | "faded" | "";
}

export function Edges({ edges, layout, isMap, steps, emphasis }: Props) {
  const taken = new Set(steps);
  const drawn = edges.map((edge, index) => {
    const [isTaken, stress] = [taken.has(stepKey(edge.from, edge.to)), emphasis(edge)];
    const usual = stress === "near" ? "near" : UNHAPPY_ROLES.includes(edge.role) ? "unhappy" : "plain";
    const tone = isTaken ? "taken" : (edge.route ?? usual);
    const isShared = isMap && edges.filter(({ to }) => to === edge.to).length >= MANY_CALLERS;
    const marks = new Set([tone, (!isTaken || stress === "faded") && stress, isShared && "shared"]);
    const classes = [...marks].filter(Boolean).join(" ");
    return { edge, tone, classes, ...layout.routes[index]! };
  });
  return (
    <div aria-hidden="true">
      <svg class="edges" width={layout.width} height={layout.height}>
        <defs>
          {HEADS.map((tone) => (
            <marker
              key={tone}
              id={tone}
              class={tone}
              refX="7"
              refY="4"
              markerWidth="8"
              markerHeight="8"
              markerUnits="userSpaceOnUse"
              orient="auto"
            >
              {/* A bar closes a guarded route, so that nothing rests on colour alone. */}
              <path d={tone === "guarded" ? "M0,0H1.5V8H0ZM3,0L8,4L3,8Z" : "M0,0L8,4L0,8Z"} />
            </marker>
          ))}
        </defs>
        {drawn.map(({ edge, tone, classes, path }) => (
          <path class={`edge role-${edge.role} ${classes}`} d={path} marker-end={`url(#${tone})`} />
        ))}
      </svg>
      {drawn.map(
        ({ edge, classes, label }) =>
          edge.label && (
            <span class={`edge-label ${classes}`} style={{ left: label.x, top: label.y }}>
              {edge.label}
            </span>
          ),
      )}
    </div>
  );
}
