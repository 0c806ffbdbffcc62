// Draws the nodes and edges, and handles zoom, pan and keyboard navigation.

import { select } from "d3-selection";
import { type D3ZoomEvent, zoom, zoomIdentity, zoomTransform } from "d3-zoom";
import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";

import {
  type Drawing,
  type GraphEdge,
  type GraphNode,
  type PathHighlight,
  stepKey,
} from "../../src/graph/protocol";
import { Icon } from "../shared/Icon";
import { accessibleLabel, isStatement, measure, styleOf } from "./appearance";
import { hasEdge, hasNode, reachOf } from "./filters";
import {
  type Box,
  type Camera,
  DIRECTIONS,
  fitCamera,
  initialCamera,
  nextToward,
  panToShow,
  type Point,
  type Size,
} from "./geometry";
import { send, storeCamera, storedCamera } from "./host";
import { layOut, type Layout } from "./layout";
import { IconButton } from "./Toolbar";

/** Zoom and pan. It moves the sheet itself, so a drag renders nothing anew. */
export class Viewport {
  private readonly behaviour = zoom<HTMLElement, unknown>().scaleExtent([0.02, 3]).clickDistance(4);
  private readonly selection;
  private isFitted = false;

  constructor(
    private readonly frame: HTMLElement,
    sheet: HTMLElement,
    private readonly key: string,
  ) {
    this.behaviour
      .on("zoom", ({ transform: { x, y, k } }: D3ZoomEvent<HTMLElement, unknown>) => {
        sheet.style.transform = `translate(${x}px, ${y}px) scale(${k})`;
      })
      .on("zoom.user", ({ sourceEvent }: D3ZoomEvent<HTMLElement, unknown>) => {
        if (sourceEvent) this.keep();
      });
    this.selection = select(frame).call(this.behaviour).on("dblclick.zoom", null);
  }

  /** Shows the drawing where the user left it, or else at a good place to start. */
  open(drawing: Size, start: Point, isOverview: boolean): void {
    if (this.isFitted) this.fit(drawing);
    else this.move(storedCamera(this.key) ?? initialCamera(drawing, this.screen, start, isOverview));
  }

  fit(drawing: Size): void {
    this.move(fitCamera(drawing, this.screen));
    this.keep();
    this.isFitted = true;
  }

  zoomBy(factor: number): void {
    this.behaviour.scaleBy(this.selection, factor);
    this.keep();
  }

  panBy({ x, y }: Point): void {
    const camera = this.camera;
    this.move({ k: camera.k, x: camera.x + x, y: camera.y + y });
    this.keep();
  }

  show(box: Box | undefined): void {
    if (box) this.move(panToShow(this.camera, box, this.screen));
  }

  private get camera(): Camera {
    const { x, y, k } = zoomTransform(this.frame);
    return { x, y, k };
  }

  private get screen(): Size {
    // A page that is not laid out yet has no size.
    return { width: Math.max(1, this.frame.clientWidth), height: Math.max(1, this.frame.clientHeight) };
  }

  private move({ x, y, k }: Camera): void {
    this.behaviour.transform(this.selection, zoomIdentity.translate(x, y).scale(k));
  }

  private keep(): void {
    this.isFitted = false;
    storeCamera(this.key, this.camera);
  }
}

const HEADS = ["plain", "near", "taken", "unhappy", "open", "guarded"] as const;
const MANY_CALLERS = 5;
const UNHAPPY_ROLES = ["failure", "fallback", "rejected", "expired"];

interface EdgesProps {
  edges: GraphEdge[];
  layout: Layout;
  isMap: boolean;
  steps: string[];
  emphasis: (edge: GraphEdge) => "near" | "faded" | "";
}

export function Edges({ edges, layout, isMap, steps, emphasis }: EdgesProps) {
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

const STATE_ICONS = { taken: "check", current: "debug-pause", failed: "close" };

interface NodeProps {
  node: GraphNode;
  box: Box;
  description: string;
  showsNote: boolean;
  lit: PathHighlight["nodes"][string] | undefined;
  /** Each that is true becomes a class. */
  marks: Record<"selected" | "at-cursor" | "found" | "faded", boolean>;
  isTabStop: boolean;
  onSelect: () => void;
}

export function NodeView({ node, box, description, showsNote, lit, marks, isTabStop, onSelect }: NodeProps) {
  const look = styleOf(node);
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

const ZOOM_STEP = 1.25;
const PAN_STEP = 60;

interface CanvasProps {
  /** Names what is drawn. The zoom and the pan belong to it, and outlast its edits. */
  name: string;
  title: string;
  drawing: Drawing;
  lighting: PathHighlight | null;
  cursorMoves: number;
  selected: string | undefined;
  /** Null when nothing is searched for. */
  found: string[] | null;
  onSelect: (id: string | undefined) => void;
}

export function Canvas({
  name,
  title,
  drawing,
  lighting,
  cursorMoves,
  selected,
  found,
  onSelect,
}: CanvasProps) {
  const frame = useRef<HTMLDivElement>(null);
  const sheet = useRef<HTMLDivElement>(null);
  const viewport = useRef<Viewport>();
  const clicked = useRef<string>();
  const sketch = measure(drawing);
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
                description={accessibleLabel(node, drawing, lighting)}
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
        <IconButton
          icon="zoom-in"
          label="Zoom in"
          shortcut="+"
          onClick={() => viewport.current?.zoomBy(ZOOM_STEP)}
        />
        <IconButton
          icon="zoom-out"
          label="Zoom out"
          shortcut="-"
          onClick={() => viewport.current?.zoomBy(1 / ZOOM_STEP)}
        />
        <IconButton
          icon="screen-full"
          label="Fit"
          shortcut="0"
          onClick={() => viewport.current?.fit(layout)}
        />
      </div>
    </div>
  );
}
