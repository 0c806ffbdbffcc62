import type { ComponentChildren } from "preact";

import type { Mode, Subject } from "../../src/graph/wire";
import { partsOf } from "../shared/kinds";
import { send } from "./host";
import { Tool } from "./Tool";

const MODES: [Mode, string][] = [
  ["graph", "Graph"],
  ["map", "Map"],
];

export function Toolbar({
  subject,
  title,
  children,
}: {
  subject: Subject;
  title: string;
  children: ComponentChildren;
}) {
  const { mode, isPinned } = subject;
  const last = subject.trail.at(-1);
  return (
    <header class="toolbar">
      <div class="modes" role="group" aria-label="What to draw">
        {MODES.map(([one, label]) => (
          <button
            class="quiet"
            aria-pressed={one === mode}
            onClick={() => send({ type: "switch", mode: one })}
          >
            {label}
          </button>
        ))}
      </div>
      {last && (
        <Tool
          icon="arrow-left"
          label={`Back to ${last.mode === "graph" && last.ref ? partsOf(last.ref).name : "the map"}`}
          shortcut="Backspace"
          onClick={() => send({ type: "back" })}
        />
      )}
      <h1 title={title}>{title}</h1>
      {children}
      <Tool
        icon={isPinned ? "pinned" : "pin"}
        label="Pin, and stop following the cursor"
        shortcut="P"
        isPressed={isPinned}
        onClick={() => send({ type: "pin" })}
      />
    </header>
  );
}
