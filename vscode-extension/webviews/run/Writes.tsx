// What a real run does, or may have done, to the world outside.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

import type { MissingRequirement, Setup, Write } from "../../src/run/serverProtocol";
import { nameOf } from "../../src/shared/refs";
import { Icon } from "../shared/Icon";
import { Note, Prose, Value } from "../timeline/components";
import { escapeInvisible, pluralize } from "../timeline/format";
import { SettingLink } from "../timeline/Outcome";

const LIST = new Intl.ListFormat("en");
const FIRST_WRITES = 10;

function names(refs: string[]): string {
  return LIST.format(refs.map((ref) => `\`${nameOf(ref)}\``));
}

function usesOf({ uses }: Setup): string {
  const parts = Object.entries(uses).map(([what, name]) => `the ${what} \`${name}\``);
  return parts.length ? `It uses ${LIST.format(parts)}.` : "";
}

export function SetupNote({ setup, hasChanged }: { setup: Setup; hasChanged?: boolean }) {
  const { externalWrites, unsaved } = setup;
  const change = hasChanged && (
    <p>The manifest or a setting has changed since this run was last started or resumed.</p>
  );
  const uses = usesOf(setup) && (
    <p class={externalWrites.length ? undefined : "muted"}>
      <Prose text={usesOf(setup)} />
    </p>
  );
  if (!externalWrites.length && !change && !unsaved.length) return uses || null;
  return (
    <Note tone="warning">
      {externalWrites.length > 0 && (
        <p>
          <strong>This run can write to the outside</strong>, through <Prose text={names(externalWrites)} />.
        </p>
      )}
      {change}
      {unsaved.map(({ name, role }) => (
        <p>
          <Prose text={`\`${name}\`, ${role}, has unsaved changes. The run would use its saved text.`} />
        </p>
      ))}
      {uses}
    </Note>
  );
}

/** Lists a run's missing requirements. `children` are further actions to offer. */
export function MissingRequirements({
  lacks,
  children,
}: {
  lacks: MissingRequirement[];
  children?: ComponentChildren;
}) {
  if (!lacks.length) return null;
  return (
    <Note tone="warning">
      {lacks.map(({ text, setting }) => (
        <p>
          <Prose text={text} /> {setting && <SettingLink name={setting} />}
        </p>
      ))}
      {children && <p>{children}</p>}
    </Note>
  );
}

/** Lists a run's external writes, with those of unknown outcome first. */
export function Writes({ writes }: { writes: Write[] }) {
  const [limit, setLimit] = useState(FIRST_WRITES);
  if (!writes.length) return null;
  const isMade = (write: Write) => write.state === "applied";
  const sorted = writes.toSorted((one, other) => Number(isMade(one)) - Number(isMade(other)));
  const unknownCount = writes.filter((write) => !isMade(write)).length;
  const counts = [
    unknownCount < writes.length && `${writes.length - unknownCount} made`,
    unknownCount && `${unknownCount} unknown`,
  ];
  return (
    <section class={`card writes ${unknownCount ? "waiting" : ""}`} aria-label="External writes">
      <h2>
        <Icon name={unknownCount ? "warning" : "globe"} /> External writes:{" "}
        {counts.filter(Boolean).join(", ")}
      </h2>
      {sorted.slice(0, limit).map((write) => (
        <div key={write.effect_id}>
          <p>
            <Prose text={names([write.tool_ref])} />{" "}
            {isMade(write) ? (
              write.is_stated ? (
                "was made, as a person has stated."
              ) : (
                "was made."
              )
            ) : (
              <strong>may or may not have been made.</strong>
            )}
          </p>
          <WriteDetails write={write} />
        </div>
      ))}
      {writes.length > limit && (
        <button class="link" onClick={() => setLimit(limit * 4)}>
          {pluralize(writes.length - limit, "more write")}
        </button>
      )}
    </section>
  );
}

/** A write's arguments and effect id, by which it can be found in the other system. */
export function WriteDetails({ write }: { write: Write }) {
  return (
    <div class="write-facts">
      {Object.keys(write.arguments ?? {}).length > 0 && <Value value={write.arguments} />}
      <p class="code">{escapeInvisible(write.effect_id)}</p>
    </div>
  );
}
