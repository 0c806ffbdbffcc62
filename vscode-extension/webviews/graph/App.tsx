import { useEffect, useLayoutEffect, useState } from "preact/hooks";

import type { Scene } from "../../src/graph/wire";
import { partsOf } from "../shared/kinds";
import { Canvas } from "./Canvas";
import { Details } from "./Details";
import { send } from "./host";
import { Legend } from "./Legend";
import { excessOf } from "./limits";
import { Empty, NoDrawing, Notice, RunNotice, StaleNotice } from "./Notices";
import { isolated, matching } from "./reach";
import { Search } from "./Search";
import { Toolbar } from "./Toolbar";

export function App({ scene }: { scene: Scene }) {
  const { subject, answer, cursorMoves } = scene;
  const [selectedId, select] = useState<string>();
  const [isolatedId, isolate] = useState<string>();
  const [query, setQuery] = useState("");
  const [hidesPath, setHidesPath] = useState(false);

  const isMap = subject.mode === "map";
  const name = `${subject.uri} ${isMap ? "" : subject.ref}`;
  const title = isMap ? (answer?.module ?? "") : partsOf(subject.ref ?? "").name;
  const whole = answer?.drawing?.nodes.length ? answer.drawing : undefined;
  const centre = isMap ? whole?.nodes.find(({ id }) => id === isolatedId) : undefined;
  const drawing = whole && centre ? isolated(whole, centre.id) : whole;
  const excess = drawing && excessOf(drawing);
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
