import type { GraphNode, Lighting } from "../../src/graph/wire";
import { Icon } from "../shared/Icon";
import { partsOf } from "../shared/kinds";
import { send } from "./host";
import { lookOf, visitWords } from "./looks";
import { Tool } from "./Tool";

interface Props {
  node: GraphNode;
  lit: Lighting["nodes"][string] | undefined;
  /** Absent where a drawing cannot be narrowed. */
  onIsolate: (() => void) | undefined;
  onClose: () => void;
}

export function Details({ node, lit, onIsolate, onClose }: Props) {
  const { id, label, target, location } = node;
  const [look, callee] = [lookOf(node), target && partsOf(target)];
  return (
    <section class={`details ${look.class}`} aria-label="Details">
      <header>
        <Icon name={look.icon} class="sign" />
        <h2>
          {label} {callee && <small>{`${callee.kind} in ${callee.module}`}</small>}
        </h2>
        {onIsolate && <Tool icon="filter" label="Show only its routes" onClick={onIsolate} />}
        {target && (
          <Tool
            icon="type-hierarchy-sub"
            label="Go into it"
            shortcut="Shift+Enter"
            onClick={() => send({ type: "enter", ref: target })}
          />
        )}
        {location && (
          <Tool
            icon="go-to-file"
            label="Open the source"
            shortcut="Enter"
            onClick={() => send({ type: "reveal", id, label, takesFocus: true })}
          />
        )}
        <Tool icon="close" label="Close the details" shortcut="Escape" onClick={onClose} />
      </header>
      <ul>
        {node.details.map((line) => (
          <li>{line}</li>
        ))}
        {lit && <li>This run: {visitWords(lit)}.</li>}
      </ul>
    </section>
  );
}
