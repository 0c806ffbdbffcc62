import type { GraphNode, Lighting } from "../../src/graph/wire";
import { Icon } from "../shared/Icon";
import type { Box } from "./geometry";
import { send } from "./host";
import { isStatement, lookOf } from "./looks";

const STATE_ICONS = { taken: "check", current: "debug-pause", failed: "close" };

interface Props {
  node: GraphNode;
  box: Box;
  description: string;
  showsNote: boolean;
  lit: Lighting["nodes"][string] | undefined;
  /** Each that is true becomes a class. */
  marks: Record<"selected" | "at-cursor" | "found" | "faded", boolean>;
  isTabStop: boolean;
  onSelect: () => void;
}

export function NodeView({ node, box, description, showsNote, lit, marks, isTabStop, onSelect }: Props) {
  const look = lookOf(node);
  const classes = [
    "node",
    isStatement(node) ? `statement is-${node.kind}` : "declaration",
    look.class,
    node.needsApproval && "gated",
    lit?.state,
    ...Object.entries(marks).map(([name, isOn]) => isOn && name),
  ];
  const enter = (event: Event) => {
    event.stopPropagation();
    if (node.target) send({ type: "enter", ref: node.target });
  };
  return (
    <div
      class={classes.filter(Boolean).join(" ")}
      style={{
        left: box.x - box.width / 2,
        top: box.y - box.height / 2,
        width: box.width,
        height: box.height,
      }}
      data-id={node.id}
      role="option"
      aria-label={description}
      aria-selected={marks.selected}
      aria-current={marks["at-cursor"] ? "location" : undefined}
      title={[node.label, ...node.details].join("\n")}
      tabIndex={isTabStop ? 0 : -1}
      onClick={(event) => {
        event.stopPropagation();
        onSelect();
        if (event.detail < 2) send({ type: "reveal", id: node.id, label: node.label, takesFocus: false });
      }}
      onDblClick={enter}
    >
      <Icon name={look.icon} class="sign" />
      <span class="words">
        <span class="label">{node.label}</span>
        {showsNote && node.note && <span class="note">{node.note}</span>}
      </span>
      {node.needsApproval && <Icon name="shield" class="shield" />}
      {isStatement(node) && node.target && (
        <span class="enter" title="Go into it (Shift+Enter)" onClick={enter}>
          <Icon name="chevron-right" />
        </span>
      )}
      {lit && (
        <span class="visits">
          <Icon name={STATE_ICONS[lit.state]} />
          {lit.visits > 1 && `×${lit.visits}`}
        </span>
      )}
    </div>
  );
}
