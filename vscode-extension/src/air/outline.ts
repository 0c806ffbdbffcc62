// VS Code puts a list beside every peek. Ours is a table of contents, and each row shows one line.

import type { Position } from "../shared/wire";

const MEMBER = /^( +)"(\w+)": (.*)/;
const SECTION_DEPTH = 4;
const ENTRY_DEPTH = 8;
/** The member that best names an entry of each section. */
const NAMING_KEY: Record<string, string> = { nodes: "kind", fields: "name", variants: "name" };

/** Of one declaration's AIR: its id, its sections, and each field, variant and node. */
export function outlineOf(text: string): Position[] {
  const rows: Position[] = [];
  let section = "";
  text.split("\n").forEach((content, line) => {
    const [, indent = "", key = "", value = ""] = MEMBER.exec(content) ?? [];
    const row = { line, character: indent.length };
    if (indent.length === SECTION_DEPTH) {
      section = key;
      const isHeading = /^[[{]$/.test(value) && !/_refs?$/.test(key) && !NAMING_KEY[key];
      if (key === "id" || isHeading) rows.push(row);
    } else if (indent.length === ENTRY_DEPTH && key === NAMING_KEY[section]) {
      rows.push(row);
    } else if (indent.length === ENTRY_DEPTH && section === "nodes" && key === "target_ref") {
      // A callee says more than the kind of the call.
      rows.splice(-1, 1, row);
    }
  });
  return rows.length > 0 ? rows : [{ line: 0, character: 0 }];
}
