// Finds a line of AIR again after an edit, which changes every offset and count below it.

const REACH = 40;
const NUMBER = /: ?\d+/g;

/** The nearest line of `after` whose neighbours, numbers aside, are most like those of `line` in `before`. */
export function sameLine(before: string[], after: string[], line: number): number {
  const [old, fresh] = [withoutNumbers(before), withoutNumbers(after)];
  const agreeing = (candidate: number, step: number) => {
    let count = 0;
    while (count < REACH && old(line + count * step) === fresh(candidate + count * step)) count++;
    return count;
  };
  const growth = Math.abs(after.length - before.length);
  let best = { line: Math.min(line, after.length - 1), score: 0 };
  for (let distance = 0; distance < Math.max(before.length, after.length); distance++) {
    // Further away than the text has grown, only a declaration that was moved could be a better match.
    if (best.score === 2 * REACH || (distance > growth && best.score > REACH)) break;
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
