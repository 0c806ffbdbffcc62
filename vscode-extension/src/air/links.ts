// The reply of `touba.linkedAir`, and finding a counterpart in it.

import type { Position, Range } from "../shared/wire";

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
  /** Both are left out if the request knew the tag. */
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

/** The innermost object. Links come in the order of their first lines. */
export function linkAtAirLine(links: Link[], line: number): Link | undefined {
  return links.findLast(({ firstLine, lastLine }) => firstLine <= line && line <= lastLine);
}

/** That of the innermost source. A node wins over its edges and trace points, which come later. */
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
