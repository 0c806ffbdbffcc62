// What a real run does, or may have done, to the world outside.

import type { Setup, UnknownWrite } from "../../src/run/replies";
import { nameOf } from "../../src/run/timeline/wording";
import { Note } from "../timeline/Note";
import { Prose } from "../timeline/Prose";

const LIST = new Intl.ListFormat("en");

function names(refs: string[]): string {
  return LIST.format(refs.map((ref) => `\`${nameOf(ref)}\``));
}

function usesOf({ uses }: Setup): string {
  const parts = Object.entries(uses).map(([what, name]) => `the ${what} \`${name}\``);
  return parts.length ? `It uses ${LIST.format(parts)}.` : "";
}

export function SetupNote({ setup, hasChanged }: { setup: Setup; hasChanged?: boolean }) {
  const { externalWrites } = setup;
  const change = hasChanged && <p>The manifest or a setting has changed since this run last went on.</p>;
  const uses = usesOf(setup) && (
    <p class={externalWrites.length ? undefined : "muted"}>
      <Prose text={usesOf(setup)} />
    </p>
  );
  if (!externalWrites.length && !change) return uses || null;
  return (
    <Note tone="warning">
      {externalWrites.length > 0 && (
        <p>
          <strong>This run can write to the outside</strong>, through <Prose text={names(externalWrites)} />.
        </p>
      )}
      {change}
      {uses}
    </Note>
  );
}

export function UnknownWrites({ writes }: { writes: UnknownWrite[] }) {
  if (!writes.length) return null;
  return (
    <Note tone="warning">
      <p>
        <strong>It is not known whether these writes were made.</strong> Look before you run again.
      </p>
      {writes.map((write) => (
        <p>
          <Prose text={`${names([write.tool_ref])}, with the effect id \`${write.effect_id}\``} />
        </p>
      ))}
    </Note>
  );
}
