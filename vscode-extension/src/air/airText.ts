// Finds things in the text of AIR: its links to the source, its outline, and a line after an edit.

import type { Position, Range } from "../shared/protocol";

export const LINKED_AIR = "touba.linkedAir";

export type WireLink = [
  firstLine: number,
  lastLine: number,
  file: number,
  startLine: number,
  startCharacter: number,
  endLine: number,
  endCharacter: number,
];

export interface LinkedAir {
  name: string | null;
  range: Range | null;
  stale: boolean;
  files: { uri: string; version: number | null }[];
  /** Null if there is no AIR. */
  tag: string | null;
  /** `text` and `links` are omitted if the request already had this tag. */
  text?: string;
  links?: WireLink[];
}

/** An object of the AIR, and the source that it comes from. */
export interface Link {
  firstLine: number;
  lastLine: number;
  file: number;
  source: Range;
}

export function toLink([firstLine, lastLine, file, ...place]: WireLink): Link {
  const start = { line: place[0], character: place[1] };
  return { firstLine, lastLine, file, source: { start, end: { line: place[2], character: place[3] } } };
}

/** Finds the innermost AIR object at a line. Links are sorted by their first line. */
export function linkAtAirLine(links: Link[], line: number): Link | undefined {
  return links.findLast(({ firstLine, lastLine }) => firstLine <= line && line <= lastLine);
}

/**
 * Finds the link with the innermost source range. A node wins over its edges and trace points, which come
 * later.
 */
export function linkAtSource(links: Link[], file: number, at: Position): Link | undefined {
  let best: Link | undefined;
  for (const link of links) {
    const { start, end } = link.source;
    if (link.file !== file || compare(start, at) > 0 || compare(at, end) > 0) continue;
    if (!best || (compare(start, best.source.start) || compare(best.source.end, end)) > 0) best = link;
  }
  return best;
}

function compare(one: Position, other: Position): number {
  return one.line - other.line || one.character - other.character;
}

const MEMBER = /^( +)"(\w+)": (.*)/;
const SECTION_DEPTH = 4;
const ENTRY_DEPTH = 8;
/** The member that best names an entry of each section. */
const NAMING_KEY: Record<string, string> = { nodes: "kind", fields: "name", variants: "name" };

/** Lists a peek's table of contents: the declaration's id, sections, fields, variants and nodes. */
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

const CONTEXT_LINES = 40;
const NUMBER = /: ?\d+/g;

/** Finds a line again after an edit, by its neighbours. It ignores numbers, since offsets shift. */
export function findMovedLine(before: string[], after: string[], line: number): number {
  const [old, fresh] = [withoutNumbers(before), withoutNumbers(after)];
  const agreeing = (candidate: number, step: number) => {
    let count = 0;
    while (count < CONTEXT_LINES && old(line + count * step) === fresh(candidate + count * step)) count++;
    return count;
  };
  const growth = Math.abs(after.length - before.length);
  let best = { line: Math.min(line, after.length - 1), score: 0 };
  for (let distance = 0; distance < Math.max(before.length, after.length); distance++) {
    // Further away than the text has grown, only a declaration that was moved could be a better match.
    if (best.score === 2 * CONTEXT_LINES || (distance > growth && best.score > CONTEXT_LINES)) break;
    for (const candidate of [line + distance, line - distance]) {
      if (candidate < 0 || candidate >= after.length) continue;
      const score = agreeing(candidate, 1) + agreeing(candidate, -1);
      if (score > best.score) best = { line: candidate, score };
    }
  }
  return best.line;
}

function withoutNumbers(lines: string[]): (line: number) => string | undefined {
  const known = new Map<number, string | undefined>();
  return (line) => {
    if (!known.has(line)) known.set(line, lines[line]?.replace(NUMBER, ":"));
    return known.get(line);
  };
}
