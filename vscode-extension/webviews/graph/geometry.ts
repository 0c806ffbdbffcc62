export interface Point {
  x: number;
  y: number;
}

export interface Size {
  width: number;
  height: number;
}

/** A rectangle, whose `x` and `y` are its centre. */
export type Box = Point & Size;

/** A point `p` of the drawing is at `p * k + (x, y)` on the screen. */
export type Camera = Point & { k: number };

export const DIRECTIONS: Record<string, Point> = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};

const SMALLEST_LEGIBLE_SCALE = 0.7;
const SMALLEST_OVERVIEW_SCALE = 0.45;
const MARGIN = 24;
const NECK = 7;

function clamp(value: number, least: number, limit: number): number {
  return Math.min(Math.max(value, least), limit);
}

/** An SVG path that leaves and meets each box squarely. */
export function routeOf(from: Box, bends: Point[], to: Box, isSideways: boolean): string {
  if (from === to) {
    const [x, y] = [from.x + from.width / 2, from.y];
    return `M${x},${y - 7}C${x + 22},${y - 16} ${x + 22},${y + 16} ${x},${y + 7}`;
  }
  const port = (box: Box, toward: Point): Point => {
    if (isSideways) return { x: box.x + (Math.sign(toward.x - box.x) * box.width) / 2, y: box.y };
    const reach = box.width / 2 - 16;
    const x = clamp(toward.x, box.x - reach, box.x + reach);
    return { x, y: box.y + (Math.sign(toward.y - box.y) * box.height) / 2 };
  };
  const kept = isSideways ? acrossColumns(bends) : bends;
  const before = kept.at(-1) ?? from;
  const end = port(to, before);
  // The head of the arrow needs a straight piece to sit on.
  const neck = isSideways
    ? { x: end.x + Math.sign(before.x - end.x) * NECK, y: end.y }
    : { x: end.x, y: end.y + Math.sign(before.y - end.y) * NECK };
  const points = [port(from, kept[0] ?? to), ...kept, neck, end];
  return points
    .map(({ x, y }, index) => {
      const last = points[index - 1];
      if (!last) return `M${x},${y}`;
      const [midX, midY] = [(last.x + x) / 2, (last.y + y) / 2];
      return isSideways
        ? `C${midX},${last.y} ${midX},${y} ${x},${y}`
        : `C${last.x},${midY} ${x},${midY} ${x},${y}`;
    })
    .join("");
}

/** An edge crosses a column level, in its lane, and curves only in the gaps. */
function acrossColumns(bends: Point[]): Point[] {
  return bends.flatMap(({ x, y }, index) => {
    const [before, after] = [bends[index - 1], bends[index + 1]];
    if (index % 2 === 0 || !before || !after) return [];
    return [before, after].map((gap) => ({ x: gap.x + Math.sign(x - gap.x) * 30, y }));
  });
}

export function fitCamera(drawing: Size, screen: Size): Camera {
  const k = Math.min(1, screen.width / drawing.width, screen.height / drawing.height);
  return { k, x: (screen.width - drawing.width * k) / 2, y: (screen.height - drawing.height * k) / 2 };
}

/** The first camera: the whole drawing if legible, else the part around `start`. Overviews may be smaller. */
export function initialCamera(drawing: Size, screen: Size, start: Point, isOverview = false): Camera {
  const whole = fitCamera(drawing, screen);
  if (whole.k >= (isOverview ? SMALLEST_OVERVIEW_SCALE : SMALLEST_LEGIBLE_SCALE)) return whole;
  const k = clamp(screen.width / drawing.width, SMALLEST_LEGIBLE_SCALE, 0.9);
  const along = (room: number, size: number, at: number) =>
    size * k <= room ? (room - size * k) / 2 : clamp(room / 2 - at * k, room - size * k, 0);
  return {
    k,
    x: along(screen.width, drawing.width, start.x),
    y: along(screen.height, drawing.height, start.y),
  };
}

/** The least pan that puts a box on the screen. */
export function panToShow(camera: Camera, box: Box, screen: Size): Camera {
  const along = (offset: number, at: number, size: number, room: number) => {
    const [start, end] = [(at - size / 2) * camera.k, (at + size / 2) * camera.k];
    if (start + offset >= 0 && end + offset <= room) return offset;
    return Math.max(MARGIN - start, Math.min(offset, room - MARGIN - end));
  };
  return {
    k: camera.k,
    x: along(camera.x, box.x, box.width, screen.width),
    y: along(camera.y, box.y, box.height, screen.height),
  };
}

/** Where an arrow key leads. Along the flow it keeps to the edges, and across it to the row or column. */
export function nextToward(
  direction: Point,
  id: string,
  boxes: Map<string, Box>,
  joined: Set<string>,
): string | undefined {
  const here = boxes.get(id);
  if (!here) return undefined;
  const ahead = [...boxes].flatMap(([other, { x, y }]) => {
    const forward = (x - here.x) * direction.x + (y - here.y) * direction.y;
    const aside = Math.abs((x - here.x) * direction.y + (y - here.y) * direction.x);
    return forward > 1 ? [{ other, cost: forward + aside * (joined.has(other) ? 0.5 : 20) }] : [];
  });
  const preferred = ahead.filter(({ other }) => joined.has(other));
  return (preferred.length > 0 ? preferred : ahead).sort((a, b) => a.cost - b.cost)[0]?.other;
}
