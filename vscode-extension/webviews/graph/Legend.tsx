import type { Drawing } from "../../src/graph/wire";
import { Icon } from "../shared/Icon";
import { KIND_ICONS } from "../shared/kinds";
import { ROLE_WORDS, ROUTE_WORDS } from "./looks";

/** Of what this drawing has. Triggers and calls share a plain line. */
export function Legend({ drawing: { nodes, edges } }: { drawing: Drawing }) {
  const kinds = Object.entries(KIND_ICONS).filter(([kind]) => nodes.some((node) => node.kind === kind));
  const roles = Object.entries(ROLE_WORDS).filter(
    ([role]) => role !== "runs" && edges.some((edge) => edge.role === role),
  );
  const routes = Object.entries(ROUTE_WORDS).filter(([route]) => edges.some((edge) => edge.route === route));
  return (
    <ul class="legend" aria-label="Legend">
      {kinds.map(([kind, icon]) => (
        <li class={`kind-${kind}`}>
          <Icon name={icon} class="sign" /> {kind}
        </li>
      ))}
      {nodes.some((node) => node.needsApproval) && (
        <li>
          <Icon name="shield" class="shield" /> approval
        </li>
      )}
      {roles.map(([role, words]) => (
        <li>
          <svg width="24" height="8" aria-hidden="true">
            <path class={`edge role-${role} ${role === "fallback" ? "unhappy" : "plain"}`} d="M0,4H24" />
          </svg>
          {words}
        </li>
      ))}
      {routes.map(([route, words]) => (
        <li>
          <svg width="24" height="8" aria-hidden="true">
            <path class={`edge ${route}`} d="M0,4H24" />
          </svg>
          {words}
        </li>
      ))}
    </ul>
  );
}
