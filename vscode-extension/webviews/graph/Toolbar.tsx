// The toolbar above a drawing, with its icon buttons and its search box.

import type { ComponentChildren } from "preact";

import type { GraphTarget, Mode } from "../../src/graph/protocol";
import { parseRef } from "../../src/shared/refs";
import { Icon } from "../shared/Icon";
import { send } from "./host";

interface IconButtonProps {
  icon: string;
  label: string;
  /** The key that does the same. */
  shortcut?: string;
  isPressed?: boolean;
  onClick: () => void;
}

export function IconButton({ icon, label, shortcut, isPressed, onClick }: IconButtonProps) {
  const title = shortcut ? `${label} (${shortcut})` : label;
  return (
    <button class="quiet" aria-label={label} title={title} aria-pressed={isPressed} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}

interface SearchProps {
  query: string;
  found: string[];
  selected: string | undefined;
  onQuery: (query: string) => void;
  onSelect: (id: string | undefined) => void;
}

export function Search({ query, found, selected, onQuery, onSelect }: SearchProps) {
  const index = found.indexOf(selected ?? "");
  const count = index < 0 ? `${found.length} found` : `${index + 1} of ${found.length}`;
  function onKeyDown({ key, shiftKey }: KeyboardEvent): void {
    if (key === "Enter") onSelect(found.at(shiftKey ? Math.max(index, 0) - 1 : (index + 1) % found.length));
  }
  return (
    <div class="search" role="search">
      <input
        aria-label="Find a node"
        placeholder="Find (/)"
        spellcheck={false}
        value={query}
        onInput={({ currentTarget }) => onQuery(currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      <span role="status">{query.trim() && count}</span>
    </div>
  );
}

const MODES: [Mode, string][] = [
  ["graph", "Graph"],
  ["map", "Map"],
];

export function Toolbar({
  subject,
  title,
  children,
}: {
  subject: GraphTarget;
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
        <IconButton
          icon="arrow-left"
          label={`Back to ${last.mode === "graph" && last.ref ? parseRef(last.ref).name : "the map"}`}
          shortcut="Backspace"
          onClick={() => send({ type: "back" })}
        />
      )}
      <h1 title={title}>{title}</h1>
      {children}
      <IconButton
        icon={isPinned ? "pinned" : "pin"}
        label="Pin, and stop following the cursor"
        shortcut="P"
        isPressed={isPinned}
        onClick={() => send({ type: "pin" })}
      />
    </header>
  );
}
