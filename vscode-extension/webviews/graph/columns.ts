// dagre counts an edge to a tool that everything shares like any other, and so pulls apart what belongs together.

import type { Box, Point } from "./geometry";

export interface Wire {
  from: Box;
  to: Box;
  bends: Point[];
}

const SWEEPS = 24;
const GAP = 8;

/** Moves each node level with its closest kin, and gives a column one width. Returns the new height. */
export function tidyColumns(boxes: Box[], wires: Wire[], margin: number): number {
  const pulls = new Map<Point, { toward: Point; weight: number }[]>(boxes.map((box) => [box, []]));
  for (const { from, to, bends } of wires.filter(({ from, to }) => from !== to)) {
    const weight = 1 / wires.filter((wire) => wire.to === to).length ** 2;
    const chain = [from, ...bends.filter((_, index) => index % 2 === 1), to];
    chain.forEach((point, index) => {
      const beside = [chain[index - 1] ?? [], chain[index + 1] ?? []].flat();
      pulls.set(point, [...(pulls.get(point) ?? []), ...beside.map((toward) => ({ toward, weight }))]);
    });
  }
  const wanted = (point: Point) => {
    const all = [{ toward: point, weight: 1e-6 }, ...(pulls.get(point) ?? [])];
    return sum(all.map(({ toward, weight }) => toward.y * weight)) / sum(all.map(({ weight }) => weight));
  };

  const points = [...pulls.keys()];
  const xs = [...new Set(points.map(({ x }) => x))].sort((a, b) => a - b);
  const columns = xs.map((x) => points.filter((point) => point.x === x));
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of columns) stack(column.map((point) => ({ point, y: wanted(point) })));
    columns.reverse();
  }

  const top = Math.min(...points.map((point) => point.y - heightOf(point) / 2));
  for (const point of points) point.y += margin - top;
  // An edge that left a narrow node would run behind a wider one below it.
  for (const box of boxes)
    box.width = Math.max(...boxes.filter(({ x }) => x === box.x).map(({ width }) => width));
  return Math.max(...points.map((point) => point.y + heightOf(point) / 2)) + margin;
}

/** Puts each as near to its `y` as it can be without overlap: those that collide move as one block. */
function stack(wishes: { point: Point; y: number }[]): void {
  const blocks: { points: Point[]; top: number; height: number }[] = [];
  for (const { point, y } of wishes.sort((a, b) => a.y - b.y)) {
    let block = { points: [point], top: y - heightOf(point) / 2, height: heightOf(point) + GAP };
    for (let above; (above = blocks.at(-1)) && above.top + above.height > block.top; blocks.pop()) {
      const points = [...above.points, ...block.points];
      const tops = above.top * above.points.length + (block.top - above.height) * block.points.length;
      block = { points, top: tops / points.length, height: above.height + block.height };
    }
    blocks.push(block);
  }
  for (const block of blocks) {
    let { top } = block;
    for (const point of block.points) {
      point.y = top + heightOf(point) / 2;
      top += heightOf(point) + GAP;
    }
  }
}

function heightOf(point: Point | Box): number {
  return "height" in point ? point.height : 0;
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, one) => total + one, 0);
}
