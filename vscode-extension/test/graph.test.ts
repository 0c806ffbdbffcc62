import assert from "node:assert/strict";
import { test } from "node:test";

import type { Drawing, GraphTarget } from "../src/graph/protocol";
import { entered, followed, highlightOf, renamed, restored, wentBack } from "../src/graph/state";
import type { RunPath } from "../src/shared/protocol";
import { isolated, matching } from "../webviews/graph/filters";
import { type Box, DIRECTIONS, initialCamera, nextToward, panToShow } from "../webviews/graph/geometry";
import { goesSideways, layOut, tooLargeReason } from "../webviews/graph/layout";

const PRINT = { file: "here", code: "first" };
const SCREEN = { width: 500, height: 400 };

/** From edges such as `a>b`. */
function drawingOf(form: Drawing["form"], arrows: string[]): Drawing {
  const pairs = arrows.map((arrow) => arrow.split(">") as [string, string]);
  const ids = [...new Set(pairs.flat())];
  const rest = { kind: "tool", note: null, details: [], target: null, needsApproval: false, location: null };
  return {
    form,
    nodes: ids.map((id) => ({ id, label: id, ...rest })),
    edges: pairs.map(([from, to]) => ({ from, to, role: from === "S" ? "start" : "next", label: null })),
    atCursor: null,
    fingerprints: Object.fromEntries(ids.map((id) => [id, PRINT])),
  };
}

function laidOut(arrows: string[], isSideways: boolean) {
  const { nodes, edges } = drawingOf("map", arrows);
  return layOut({
    isSideways,
    nodes: nodes.map(({ id }) => ({ id, width: 60 + 10 * id.length, height: 26 })),
    edges: edges.map((edge) => ({ ...edge, isMain: false, label: null })),
  });
}

function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

const FLOW = drawingOf("flow", ["S>1", "1>2", "1>3", "2>3", "3>4"]);
const PATH: RunPath = {
  runId: "run",
  uri: "file:///a.tb",
  isRehearsal: false,
  visits: { S: 1, 1: 1, 2: 3, 3: 1 },
  steps: [
    ["1", "2"],
    ["2", "3"],
  ],
  current: ["S", "3"],
  failed: ["2"],
};

test("a run lights the steps that it took, and not each edge between nodes that it visited", () => {
  const lighting = highlightOf(FLOW, PATH, { S: PRINT });
  assert.deepEqual(lighting?.steps, ["S 1", "1 2", "2 3"]);
  assert.deepEqual(lighting.nodes, {
    S: { visits: 1, state: "taken" },
    1: { visits: 1, state: "taken" },
    2: { visits: 3, state: "failed" },
    3: { visits: 1, state: "current" },
  });
});

test("a run lights nothing in another project, and no statement after an edit", () => {
  assert.equal(highlightOf(FLOW, PATH, { S: { ...PRINT, file: "elsewhere" } }), null);
  assert.equal(highlightOf(FLOW, PATH, {}), null);
  const edited = highlightOf(FLOW, PATH, { S: { ...PRINT, code: "second" } });
  assert.deepEqual([edited?.isOutdated, Object.keys(edited?.nodes ?? {}), edited?.steps], [true, ["S"], []]);
});

test("drilling leaves a trail, which the cursor clears only by going elsewhere", () => {
  const map: GraphTarget = { mode: "map", uri: "u", ref: null, isPinned: false, trail: [] };
  const deep = entered(entered(entered(map, "a"), "b"), "b");
  assert.deepEqual(wentBack(wentBack(deep)), map);
  assert.deepEqual(wentBack(map), map);
  assert.equal(followed(deep, "u", "b").trail.length, 2);
  assert.equal(followed(deep, "u", "c").trail.length, 0);
  assert.deepEqual(restored({ subject: deep }), deep);
  for (const state of [undefined, null, {}, { subject: { ...map, mode: "other" } }])
    assert.equal(restored(state), undefined);
});

test("the subject and its trail follow a rename, and nothing else", () => {
  const [pay, send] = ["skill:app/Pay", "skill:app/Send"];
  const subject: GraphTarget = { mode: "graph", uri: "u", ref: pay, isPinned: true, trail: [] };
  const after = (...refs: string[]) => {
    const now = renamed(entered(subject, send), [pay, send], refs);
    return [now.trail[0]?.ref, now.ref];
  };
  for (const refs of [
    ["skill:app/Settle", send],
    ["skill:app/Settle", "skill:app/Post"],
    ["skill:shop.app/Pay", "skill:shop.app/Send"],
  ])
    assert.deepEqual(after(...refs), refs);
  for (const refs of [[send], ["tool:app/Settle", send], ["skill:app/A", "skill:app/B", send]])
    assert.deepEqual(after(...refs), [pay, send]);
});

test("the routes through a node leave out its siblings and the edges around it", () => {
  const { nodes, edges } = isolated(drawingOf("map", ["a>b", "b>c", "a>c", "a>d", "e>c", "c>c"]), "b");
  assert.deepEqual(
    nodes.map(({ id }) => id),
    ["a", "b", "c"],
  );
  assert.deepEqual(
    edges.map(({ from, to }) => from + to),
    ["ab", "bc", "cc"],
  );
});

test("a search takes words in any case, and kinds", () => {
  const { nodes } = drawingOf("map", ["PayRefund>FindOrder"]);
  assert.deepEqual(matching(nodes, " TOOL ref "), ["PayRefund"]);
  assert.deepEqual([matching(nodes, " "), matching(nodes, ".*")], [[], []]);
});

test("no two nodes overlap and all lie inside, with cycles, long edges and shared callees", () => {
  const arrows = times(9, (n) => [`t${n}>s${n}`, `s${n}>own${n}`, `s${n}>shared`, `own${n}>m`]).flat();
  for (const isSideways of [true, false]) {
    const { boxes, routes, width, height } = laidOut([...arrows, "s1>s1", "own2>s2", "t3>m"], isSideways);
    const overlap = (a: Box, b: Box) =>
      Math.abs(a.x - b.x) < (a.width + b.width) / 2 && Math.abs(a.y - b.y) < (a.height + b.height) / 2;
    for (const box of boxes.values()) {
      assert.deepEqual(
        [...boxes.values()].filter((other) => overlap(box, other)),
        [box],
      );
      assert.ok(box.x > box.width / 2 && box.x + box.width / 2 < width);
      assert.ok(box.y > box.height / 2 && box.y + box.height / 2 < height);
    }
    for (const { path } of routes) assert.match(path, /^M[-\d.,C e]+$/);
  }
});

test("the arrow keys reach every node", () => {
  const arrows = ["a>b", "b>c", "b>d", "d>e", "e>b", "b>f", "x>y"];
  const { boxes } = laidOut(arrows, false);
  const reached = new Set(["a"]);
  for (const id of reached) {
    const joined = new Set(arrows.filter((arrow) => arrow.includes(id)).flatMap((arrow) => arrow.split(">")));
    for (const direction of Object.values(DIRECTIONS))
      reached.add(nextToward(direction, id, boxes, direction.y ? joined : new Set()) ?? id);
  }
  assert.equal(reached.size, boxes.size);
});

test("a drawing opens whole if it can be read so, and else at its start", () => {
  assert.deepEqual(initialCamera({ width: 100, height: 200 }, SCREEN, { x: 0, y: 0 }), {
    k: 1,
    x: 200,
    y: 100,
  });
  assert.deepEqual(initialCamera({ width: 500, height: 9000 }, SCREEN, { x: 250, y: 20 }), {
    k: 0.9,
    x: 25,
    y: 0,
  });
});

test("an overview opens whole at a scale at which a flow would not", () => {
  const scale = (isOverview: boolean) =>
    initialCamera({ width: 1000, height: 400 }, SCREEN, { x: 0, y: 0 }, isOverview).k;
  assert.deepEqual([scale(true), scale(false)], [0.5, 0.7]);
});

test("a map turns sideways for a long row, and not for its number of nodes", () => {
  const fan = times(6, (n) => `agent>tool${n}`);
  const chains = times(5, (n) => [`t${n}>s${n}`, `s${n}>k${n}`, `k${n}>shared`]).flat();
  const drawings = [drawingOf("map", fan), drawingOf("map", chains), drawingOf("flow", fan)];
  assert.deepEqual(drawings.map(goesSideways), [true, false, false]);
});

test("showing a node pans only if it is off the screen, and never zooms", () => {
  const [camera, size] = [
    { k: 2, x: 0, y: 0 },
    { width: 40, height: 20 },
  ];
  assert.deepEqual(panToShow(camera, { x: 100, y: 100, ...size }, SCREEN), camera);
  assert.deepEqual(panToShow(camera, { x: 100, y: 300, ...size }, SCREEN), { k: 2, x: 0, y: -244 });
});

test("what would take too long to lay out is refused, with the limit", () => {
  const chain = (count: number) => times(count - 1, (n) => `${n}>${n + 1}`);
  assert.equal(tooLargeReason(drawingOf("flow", chain(300))), undefined);
  assert.equal(
    tooLargeReason(drawingOf("flow", [...chain(150), ...times(150, (n) => `${n}>give${n}`)])),
    undefined,
  );
  assert.match(tooLargeReason(drawingOf("flow", chain(301))) ?? "", /301 nodes, and the limit is 300/);
  assert.match(
    tooLargeReason(drawingOf("flow", [...chain(100), ...times(98, (n) => `${n}>99`)])) ?? "",
    /rows/,
  );
});
