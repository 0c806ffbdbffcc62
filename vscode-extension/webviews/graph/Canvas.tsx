import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";

import type { Drawing, GraphEdge, Lighting } from "../../src/graph/wire";
import { Edges } from "./Edges";
import { DIRECTIONS, nextToward } from "./geometry";
import { send } from "./host";
import { layOut } from "./layout";
import { spoken } from "./looks";
import { NodeView } from "./NodeView";
import { hasEdge, hasNode, reachOf } from "./reach";
import { sketchOf } from "./sketch";
import { Tool } from "./Tool";
import { Viewport } from "./viewport";

const ZOOM_STEP = 1.25;
const PAN_STEP = 60;

interface Props {
  /** Names what is drawn. The zoom and the pan belong to it, and outlast its edits. */
  name: string;
  title: string;
  drawing: Drawing;
  lighting: Lighting | null;
  cursorMoves: number;
  selected: string | undefined;
  /** Null when nothing is searched for. */
  found: string[] | null;
  onSelect: (id: string | undefined) => void;
}

export function Canvas({ name, title, drawing, lighting, cursorMoves, selected, found, onSelect }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const sheet = useRef<HTMLDivElement>(null);
  const viewport = useRef<Viewport>();
  const clicked = useRef<string>();
  const sketch = sketchOf(drawing);
  const layout = useMemo(() => layOut(sketch), [JSON.stringify(sketch)]);
  const boxOf = (id: string | null | undefined) => layout.boxes.get(id ?? "");
  const isFlow = drawing.form === "flow";
  const atCursor = boxOf(drawing.atCursor) && drawing.atCursor;
  const tabStop = selected ?? atCursor ?? drawing.nodes[0]?.id;
  const current = drawing.nodes.findLast(({ id }) => (lighting?.nodes[id]?.state ?? "taken") !== "taken")?.id;

  const open = useRef(() => {});
  open.current = () => viewport.current?.open(layout, boxOf(tabStop) ?? { x: 0, y: 0 }, !isFlow);
  useLayoutEffect(() => {
    viewport.current = new Viewport(frame.current!, sheet.current!, name);
    const reopen = () => open.current();
    reopen();
    addEventListener("resize", reopen);
    return () => removeEventListener("resize", reopen);
  }, []);
  useEffect(() => viewport.current?.show(boxOf(atCursor)), [cursorMoves]);
  useEffect(() => viewport.current?.show(boxOf(current)), [current]);
  useEffect(() => {
    // A node must not move from under the pointer between the two halves of a double click.
    if (selected !== clicked.current) viewport.current?.show(boxOf(selected));
    clicked.current = undefined;
  }, [selected]);

  const reach = selected && !isFlow ? reachOf(drawing.edges, selected) : undefined;
  const isLit = lighting && !lighting.isOutdated;
  // A trace has no event for passing the last statement, so the end is neither lit nor faded.
  const end = drawing.nodes.find(({ kind }) => kind === "end")?.id;
  const isFaded = (id: string) => {
    if (found) return !found.includes(id) && !(reach && hasNode(reach, id));
    return reach
      ? !hasNode(reach, id)
      : Boolean(isLit && !lighting.nodes[id] && id !== selected && id !== end);
  };
  const emphasis = (edge: GraphEdge) => {
    if (reach) return hasEdge(reach, edge) ? "near" : "faded";
    return isFaded(edge.from) || isFaded(edge.to) ? "faded" : "";
  };

  function step(key: string): void {
    const direction = DIRECTIONS[key]!;
    const isAlongFlow = (direction.x !== 0) === sketch.isSideways;
    const ends = drawing.edges.filter(({ from, to }) => isAlongFlow && (from === tabStop || to === tabStop));
    const joined = new Set(ends.flatMap(({ from, to }) => [from, to]));
    focusOn(nextToward(direction, tabStop ?? "", layout.boxes, joined) ?? tabStop);
  }

  function focusOn(id: string | undefined): void {
    onSelect(id);
    sheet.current
      ?.querySelector<HTMLElement>(`[data-id="${CSS.escape(id ?? "")}"]`)
      ?.focus({ preventScroll: true });
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { key, shiftKey } = event;
    const [node, direction] = [drawing.nodes.find(({ id }) => id === tabStop), DIRECTIONS[key]];
    if (direction && shiftKey)
      viewport.current?.panBy({ x: -direction.x * PAN_STEP, y: -direction.y * PAN_STEP });
    else if (direction) step(key);
    else if (key === "Home") focusOn(drawing.nodes[0]?.id);
    else if (key === "+" || key === "=") viewport.current?.zoomBy(ZOOM_STEP);
    else if (key === "-") viewport.current?.zoomBy(1 / ZOOM_STEP);
    else if (key === "0") viewport.current?.fit(layout);
    else if (key === "Enter" && shiftKey && node?.target) send({ type: "enter", ref: node.target });
    else if ((key === "Enter" || key === " ") && node) {
      onSelect(node.id);
      send({ type: "reveal", id: node.id, label: node.label, takesFocus: key === "Enter" });
    } else return;
    event.preventDefault();
  }

  return (
    <div class="stage">
      <div ref={frame} class="frame" tabIndex={-1} onKeyDown={onKeyDown} onClick={() => onSelect(undefined)}>
        <div ref={sheet} class={`sheet ${drawing.form}`}>
          <Edges
            edges={drawing.edges}
            layout={layout}
            isMap={drawing.form === "map"}
            steps={lighting?.steps ?? []}
            emphasis={emphasis}
          />
          <div role="listbox" aria-label={title}>
            {drawing.nodes.map((node) => (
              <NodeView
                key={node.id}
                node={node}
                box={boxOf(node.id)!}
                description={spoken(node, drawing, lighting)}
                showsNote={!sketch.isSideways}
                lit={lighting?.nodes[node.id]}
                marks={{
                  selected: node.id === selected,
                  "at-cursor": node.id === atCursor,
                  found: found?.includes(node.id) ?? false,
                  faded: isFaded(node.id),
                }}
                isTabStop={node.id === tabStop}
                onSelect={() => onSelect((clicked.current = node.id))}
              />
            ))}
          </div>
        </div>
      </div>
      <div class="zoom" role="group" aria-label="Zoom">
        <Tool
          icon="zoom-in"
          label="Zoom in"
          shortcut="+"
          onClick={() => viewport.current?.zoomBy(ZOOM_STEP)}
        />
        <Tool
          icon="zoom-out"
          label="Zoom out"
          shortcut="-"
          onClick={() => viewport.current?.zoomBy(1 / ZOOM_STEP)}
        />
        <Tool icon="screen-full" label="Fit" shortcut="0" onClick={() => viewport.current?.fit(layout)} />
      </div>
    </div>
  );
}
