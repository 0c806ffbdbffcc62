import { useState } from "preact/hooks";

import { counted, visible } from "./texts";

const FIRST_CHARACTERS = 300;
const FIRST_MEMBERS = 30;
const FIRST_LEVELS = 5;

/** A long text, which a model may have written, must not push an amount out of sight. */
export function LongText({ text, isQuoted = false }: { text: string; isQuoted?: boolean }) {
  const [isWhole, setWhole] = useState(false);
  const start = isWhole ? text : text.slice(0, FIRST_CHARACTERS).split("\n", 6).join("\n");
  return (
    <>
      <span class={isQuoted ? "text quoted" : "text"}>{visible(start)}</span>
      {start.length < text.length && (
        <button class="link more" onClick={() => setWhole(true)}>
          … {counted(text.length - start.length, "more character")}
        </button>
      )}
    </>
  );
}

/** Any JSON value. Only a text has quotation marks, so that "4500" cannot pass for 4500. */
export function Value({ value, depth = 0 }: { value: unknown; depth?: number }) {
  const [most, setMost] = useState(depth && depth % FIRST_LEVELS === 0 ? 0 : FIRST_MEMBERS);
  if (typeof value === "string") return <LongText text={value} isQuoted />;
  if (typeof value !== "object" || value === null)
    return <span class="literal">{JSON.stringify(value)}</span>;
  const members = Object.entries(value as Record<string, unknown>);
  if (!members.length) return <span class="muted">{Array.isArray(value) ? "an empty list" : "nothing"}</span>;
  return (
    <>
      <dl class="members">
        {members.slice(0, most).map(([name, member]) => (
          <div key={name} class={isCompound(member) ? "compound" : undefined}>
            <dt>{visible(name)}</dt>
            <dd>
              <Value value={member} depth={depth + 1} />
            </dd>
          </div>
        ))}
      </dl>
      {members.length > most && (
        <button class="link" onClick={() => setMost(most * 4 || FIRST_MEMBERS)}>
          {(members.length - most).toLocaleString("en")} more
        </button>
      )}
    </>
  );
}

function isCompound(value: unknown): boolean {
  return typeof value === "object" && value !== null && Object.keys(value).length > 0;
}
