import type { ComponentChildren } from "preact";

import type { GraphReply, PathHighlight, Scene } from "../../src/graph/protocol";
import { parseRef } from "../../src/shared/refs";
import { Icon } from "../shared/Icon";
import { send } from "./host";

export function Notice({ icon, children }: { icon: string; children: ComponentChildren }) {
  return (
    <p class={`notice notice-${icon}`} role="status">
      <Icon name={icon} />
      {children}
    </p>
  );
}

function errorWords({ count }: NonNullable<GraphReply["errors"]>): string {
  return `program has ${count === 1 ? "an error" : `${count} errors`}`;
}

export function StaleNotice({ errors }: { errors: NonNullable<GraphReply["errors"]> }) {
  return (
    <Notice icon="warning">
      <span>Stale: the {errorWords(errors)}. This is how it last compiled.</span>
      <button onClick={() => send({ type: "revealError" })}>Go to the error</button>
    </Notice>
  );
}

export function RunNotice({
  lighting,
  isHidden,
  onToggle,
}: {
  lighting: PathHighlight;
  isHidden: boolean;
  onToggle: () => void;
}) {
  const run = lighting.isRehearsal ? "rehearsal" : "run";
  if (lighting.isOutdated)
    return <Notice icon="info">Edited since the {run}, so its path is not drawn.</Notice>;
  return (
    <Notice icon="play">
      <span>
        The path of the {run} is {isHidden ? "hidden" : "highlighted"}.
      </span>
      <button onClick={onToggle}>{isHidden ? "Show" : "Hide"}</button>
    </Notice>
  );
}

export function Empty({
  icon,
  title,
  children,
}: {
  icon: string;
  title: string;
  children: ComponentChildren;
}) {
  return (
    <div class="empty" role="status">
      <Icon name={icon} />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function NoDrawing({ scene: { subject, answer, trouble, fixes } }: { scene: Scene }) {
  if (!answer)
    return (
      <Empty icon="debug-disconnect" title="It cannot be drawn">
        <p>{trouble}</p>
        {fixes.map((title) => (
          <button onClick={() => send({ type: "fix", title })}>{title}</button>
        ))}
        <button onClick={() => send({ type: "retry" })}>Try again</button>
      </Empty>
    );
  if (answer.errors && !answer.drawing && (answer.ref || subject.mode === "map"))
    return (
      <Empty icon="warning" title="Nothing to draw yet">
        <p>The {errorWords(answer.errors)}. It is drawn as soon as it compiles.</p>
        <button onClick={() => send({ type: "revealError" })}>Go to the error</button>
      </Empty>
    );
  if (subject.mode === "map")
    return (
      <Empty icon="map" title="Nothing to map">
        <p>This program has no trigger, strategy, agent, skill, tool or memory.</p>
      </Empty>
    );
  return (
    <Empty
      icon="type-hierarchy-sub"
      title={
        answer.ref ? `${parseRef(answer.ref).name} is no longer declared` : "No declaration at the cursor"
      }
    >
      <p>Put the cursor in a strategy, skill, function, agent, tool, trigger or memory.</p>
      <button onClick={() => send({ type: "switch", mode: "map" })}>Show the program map</button>
    </Empty>
  );
}
