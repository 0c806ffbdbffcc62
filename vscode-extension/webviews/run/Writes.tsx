// What a real run does, or may have done, to the world outside.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

import type { Lack, Setup, Write } from "../../src/run/replies";
import { nameOf } from "../../src/run/timeline/wording";
import { Icon } from "../shared/Icon";
import { Note } from "../timeline/Note";
import { SettingLink } from "../timeline/Outcome";
import { Prose } from "../timeline/Prose";
import { counted, visible } from "../timeline/texts";
import { Value } from "../timeline/Value";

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
  const change = hasChanged && <p>The manifest or a setting has changed since this run last went on.</p>;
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

/** `children` are further ways out. */
export function Lacks({ lacks, children }: { lacks: Lack[]; children?: ComponentChildren }) {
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

/** All that a run has written or may have. Those in doubt come first. */
export function Writes({ writes }: { writes: Write[] }) {
  const [most, setMost] = useState(FIRST_WRITES);
  if (!writes.length) return null;
  const isMade = (write: Write) => write.state === "applied";
  const sorted = writes.toSorted((one, other) => Number(isMade(one)) - Number(isMade(other)));
  const doubts = writes.filter((write) => !isMade(write)).length;
  const counts = [doubts < writes.length && `${writes.length - doubts} made`, doubts && `${doubts} unknown`];
  return (
    <section class={`card writes ${doubts ? "waiting" : ""}`} aria-label="External writes">
      <h2>
        <Icon name={doubts ? "warning" : "globe"} /> External writes: {counts.filter(Boolean).join(", ")}
      </h2>
      {sorted.slice(0, most).map((write) => (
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
          <WriteFacts write={write} />
        </div>
      ))}
      {writes.length > most && (
        <button class="link" onClick={() => setMost(most * 4)}>
          {counted(writes.length - most, "more write")}
        </button>
      )}
    </section>
  );
}

/** What it takes to find a write in the other system. */
export function WriteFacts({ write }: { write: Write }) {
  return (
    <div class="write-facts">
      {Object.keys(write.arguments ?? {}).length > 0 && <Value value={write.arguments} />}
      <p class="code">{visible(write.effect_id)}</p>
    </div>
  );
}
