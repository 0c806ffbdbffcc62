// The graph page: the drawing, the details of the selected node, and the legend.

import { useEffect, useLayoutEffect, useState } from "preact/hooks";

import type { Drawing, GraphNode, PathHighlight, Scene } from "../../src/graph/protocol";
import { parseRef } from "../../src/shared/refs";
import { Icon, KIND_ICONS } from "../shared/Icon";
import { ROLE_WORDS, ROUTE_WORDS, styleOf, visitWords } from "./appearance";
import { Canvas } from "./Canvas";
import { isolated, matching } from "./filters";
import { send } from "./host";
import { tooLargeReason } from "./layout";
import { Empty, NoDrawing, Notice, RunNotice, StaleNotice } from "./Notices";
import { IconButton, Search, Toolbar } from "./Toolbar";

interface DetailsProps {
  node: GraphNode;
  lit: PathHighlight["nodes"][string] | undefined;
  /** Absent where a drawing cannot be narrowed. */
  onIsolate: (() => void) | undefined;
  onClose: () => void;
}

export function Details({ node, lit, onIsolate, onClose }: DetailsProps) {
  const { id, label, target, location } = node;
  const [look, callee] = [styleOf(node), target && parseRef(target)];
  return (
    <section class={`details ${look.class}`} aria-label="Details">
      <header>
        <Icon name={look.icon} class="sign" />
        <h2>
          {label} {callee && <small>{`${callee.kind} in ${callee.module}`}</small>}
        </h2>
        {onIsolate && <IconButton icon="filter" label="Show only its routes" onClick={onIsolate} />}
        {target && (
          <IconButton
            icon="type-hierarchy-sub"
            label="Go into it"
            shortcut="Shift+Enter"
            onClick={() => send({ type: "enter", ref: target })}
          />
        )}
        {location && (
          <IconButton
            icon="go-to-file"
            label="Open the source"
            shortcut="Enter"
            onClick={() => send({ type: "reveal", id, label, takesFocus: true })}
          />
        )}
        <IconButton icon="close" label="Close the details" shortcut="Escape" onClick={onClose} />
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

/** The legend of the kinds, roles and routes in a drawing. Triggers and calls share a plain line. */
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

export function App({ scene }: { scene: Scene }) {
  const { subject, answer, cursorMoves } = scene;
  const [selectedId, select] = useState<string>();
  const [isolatedId, isolate] = useState<string>();
  const [query, setQuery] = useState("");
  const [hidesPath, setHidesPath] = useState(false);

  const isMap = subject.mode === "map";
  const name = `${subject.uri} ${isMap ? "" : subject.ref}`;
  const title = isMap ? (answer?.module ?? "") : parseRef(subject.ref ?? "").name;
  const whole = answer?.drawing?.nodes.length ? answer.drawing : undefined;
  const centre = isMap ? whole?.nodes.find(({ id }) => id === isolatedId) : undefined;
  const drawing = whole && centre ? isolated(whole, centre.id) : whole;
  const excess = drawing && tooLargeReason(drawing);
  const selected = drawing?.nodes.find(({ id }) => id === selectedId);
  const found = matching(drawing?.nodes ?? [], query);
  const lighting = hidesPath ? null : scene.lighting;

  useLayoutEffect(() => select(undefined), [name, cursorMoves]);
  useLayoutEffect(() => setQuery(""), [name]);
  // The element that had the focus goes when another drawing comes.
  useLayoutEffect(() => focusNodeIfNone(), [name, centre?.id, selected?.id]);
  useEffect(() => {
    const onFocus = () => focusNodeIfNone();
    addEventListener("focus", onFocus);
    return () => removeEventListener("focus", onFocus);
  }, []);

  function onKeyDown(event: KeyboardEvent): void {
    const { key } = event;
    const isTyping = event.target instanceof HTMLInputElement;
    if (key === "Escape") {
      if (query) setQuery("");
      else if (selected) select(undefined);
      else isolate(undefined);
      focusNode();
    } else if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    else if (key === "/") document.querySelector("input")?.select();
    else if (key === "p") send({ type: "pin" });
    else if (key === "Backspace") send({ type: "back" });
    else return;
    event.preventDefault();
  }

  function search(text: string): void {
    const matches = matching(drawing?.nodes ?? [], text);
    setQuery(text);
    select(matches[0]);
  }

  return (
    <main onKeyDown={onKeyDown}>
      <Toolbar subject={subject} title={title}>
        {drawing && !excess && (
          <Search query={query} found={found} selected={selected?.id} onQuery={search} onSelect={select} />
        )}
      </Toolbar>
      {centre && (
        <Notice icon="filter">
          <span>Only the routes through {centre.label}.</span>
          <button onClick={() => isolate(undefined)}>Show all</button>
        </Notice>
      )}
      {!drawing ? (
        <NoDrawing scene={scene} />
      ) : excess ? (
        <Empty icon="warning" title="Too large to draw">
          <p>{excess}</p>
          <p>
            {drawing.form === "flow"
              ? "Moving a part of it into a skill or a function makes it smaller."
              : "The graph of one agent, tool or trigger shows just the routes through it."}
          </p>
        </Empty>
      ) : (
        <Canvas
          key={`${name} ${centre?.id}`}
          name={`${name} ${centre?.id}`}
          title={`${isMap ? "Map" : "Graph"} of ${title}`}
          drawing={drawing}
          lighting={lighting}
          cursorMoves={cursorMoves}
          selected={selected?.id}
          found={query.trim() ? found : null}
          onSelect={select}
        />
      )}
      {selected && (
        <Details
          node={selected}
          lit={lighting?.nodes[selected.id]}
          onIsolate={isMap ? () => isolate(selected.id) : undefined}
          onClose={() => select(undefined)}
        />
      )}
      {/* Below the drawing, which would otherwise jump each time that an error comes or goes. */}
      {drawing && answer?.errors && <StaleNotice errors={answer.errors} />}
      {!excess &&
        drawing?.notices?.map(({ kind, text }) => (
          <Notice icon={kind === "open" ? "unlock" : "warning"}>{text}</Notice>
        ))}
      {scene.isUpdating && <Notice icon="sync">Updating: this may no longer be what the source says.</Notice>}
      {scene.lighting && (
        <RunNotice lighting={scene.lighting} isHidden={hidesPath} onToggle={() => setHidesPath(!hidesPath)} />
      )}
      {drawing && !excess && drawing.form !== "flow" && <Legend drawing={drawing} />}
    </main>
  );
}

function focusNode(): void {
  document.querySelector<HTMLElement>('.node[tabindex="0"]')?.focus({ preventScroll: true });
}

function focusNodeIfNone(): void {
  if (document.hasFocus() && document.activeElement === document.body) focusNode();
}
