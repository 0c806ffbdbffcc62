import type { Drawing, GraphNode } from "../../src/graph/wire";
import type { Sketch } from "./layout";
import { isStatement } from "./looks";
import { goesSideways } from "./rows";

const WIDEST_NODE = 300;
const WIDEST_EDGE_LABEL = 200;
// As in drawing.css: borders, padding and the icon, and then each further icon.
const FRAME = 44;
const ICON = 20;

const pen = document.createElement("canvas").getContext("2d")!;

/** Sizes each part by its text, in the fonts of the theme. */
export function sketchOf(drawing: Drawing): Sketch {
  const style = getComputedStyle(document.body);
  const [prose, code] = [
    style.fontFamily,
    style.getPropertyValue("--vscode-editor-font-family") || "monospace",
  ];
  const widthOf = (text: string, font: string) => {
    pen.font = font;
    return Math.ceil(pen.measureText(text.slice(0, 200)).width);
  };
  const isSideways = goesSideways(drawing);
  const sized = (node: GraphNode) => {
    const note = isSideways ? null : node.note;
    const label = widthOf(node.label, isStatement(node) ? `12px ${code}` : `500 13px ${prose}`);
    const text = Math.max(label, note ? widthOf(note, `11px ${code}`) : 0);
    const icons = Number(node.needsApproval) + Number(isStatement(node) && node.target !== null);
    const width = Math.min(WIDEST_NODE, FRAME + text + icons * ICON);
    const hasTwoLines = note || (isStatement(node) && width === WIDEST_NODE);
    return { id: node.id, width, height: hasTwoLines ? 46 : isSideways ? 26 : 30 };
  };
  return {
    isSideways,
    nodes: drawing.nodes.map(sized),
    edges: drawing.edges.map(({ from, to, role, label }) => ({
      from,
      to,
      isMain: role === "start" || role === "next" || role === "runs",
      label: label
        ? { width: Math.min(WIDEST_EDGE_LABEL, widthOf(label, `11px ${prose}`) + 10), height: 16 }
        : null,
    })),
  };
}
