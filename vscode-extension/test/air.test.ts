import assert from "node:assert/strict";
import { test } from "node:test";

import {
  findMovedLine,
  linkAtAirLine,
  linkAtSource,
  outlineOf,
  toLink,
  type WireLink,
} from "../src/air/airText";

const WIRE: WireLink[] = [
  [0, 90, 0, 2, 0, 9, 20], // a graph
  [10, 19, 0, 4, 8, 4, 30], // its node
  [30, 39, 0, 4, 8, 4, 30], // the edge to that node
  [50, 59, 0, 4, 13, 4, 30], // the node's expression
  [95, 99, 1, 4, 8, 4, 10], // from an imported module
];
const LINKS = WIRE.map(toLink);

test("a cursor in the source finds the innermost object, and a node before its edge", () => {
  const found = (file: number, line: number, character: number) =>
    linkAtSource(LINKS, file, { line, character })?.firstLine;
  assert.deepEqual(
    [found(0, 3, 0), found(0, 4, 9), found(0, 4, 30), found(1, 4, 9), found(0, 10, 0), found(-1, 4, 9)],
    [0, 10, 50, 95, undefined, undefined],
  );
});

test("a line of AIR finds the innermost object around it", () => {
  const found = [10, 19, 20, 92].map((line) => linkAtAirLine(LINKS, line)?.firstLine);
  assert.deepEqual(found, [10, 10, 0, undefined]);
});

function air(names: string[]): string[] {
  const parts = names.map((name, index) => ({
    id: `tool:app/${name}`,
    source_ref: { source_id: "app.tb", start_byte: index * 97, end_byte: index * 97 + 40 },
  }));
  return JSON.stringify(parts, null, 2).split("\n");
}

test("a line is found again when others are added, removed or moved above it", () => {
  const names = Array.from({ length: 60 }, (_, index) => `Tool${index}`);
  const endOf = (lines: string[]) => lines.findIndex((line) => line.includes("/Tool30")) + 4;
  const edits = [
    ["New", ...names],
    [...names, "New"],
    names.slice(7),
    [...names.slice(20), ...names.slice(0, 20)],
    names.toSpliced(29, 0, "New"),
  ];
  for (const after of edits.map(air))
    assert.equal(findMovedLine(air(names), after, endOf(air(names))), endOf(after));
});

test("a line that is gone gives way to one that exists", () => {
  assert.equal(findMovedLine(["a", "b", "c", "d"], ["x", "y"], 3), 1);
});

test("the outline names sections, and each node by its callee or else its kind", () => {
  const definition = { id: "skill:app/Pay", signature: { inputs: [{ name: "n" }] }, source_ref: { line: 1 } };
  const nodes = [{ kind: "call_tool", target_ref: "tool:app/Send" }, { kind: "give" }];
  const text = JSON.stringify(
    { definition, graph: { nodes, edges: [], expressions: [{ kind: "x" }] } },
    null,
    2,
  );
  assert.deepEqual(
    outlineOf(text).map(({ line, character }) => text.split("\n")[line]?.slice(character)),
    [
      '"id": "skill:app/Pay",',
      '"signature": {',
      '"target_ref": "tool:app/Send"',
      '"kind": "give"',
      '"expressions": [',
    ],
  );
  assert.equal(outlineOf("").length, 1);
});
