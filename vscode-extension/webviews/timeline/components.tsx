// Shows the server's sentences, notes and JSON values as plain text.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

import { Icon } from "../shared/Icon";
import { escapeInvisible, pluralize } from "./format";

/** One of the server's sentences, in which names stand between backticks. */
export function Prose({ text }: { text: string }) {
  const parts = escapeInvisible(text).split(/`([^`]+)`/);
  return <>{parts.map((part, index) => (index % 2 ? <code>{part}</code> : part))}</>;
}

export function Note({
  tone,
  children,
}: {
  tone: "info" | "warning" | "error";
  children: ComponentChildren;
}) {
  return (
    <div class={`note ${tone}`} role={tone === "error" ? "alert" : "note"}>
      <Icon name={tone} />
      <div>{children}</div>
    </div>
  );
}

const FIRST_CHARACTERS = 300;
const FIRST_MEMBERS = 30;
const FIRST_LEVELS = 5;

/** A text that is truncated until expanded, so that a model's long reply cannot hide an amount. */
export function LongText({ text, isQuoted = false }: { text: string; isQuoted?: boolean }) {
  const [isWhole, setWhole] = useState(false);
  const start = isWhole ? text : text.slice(0, FIRST_CHARACTERS).split("\n", 6).join("\n");
  return (
    <>
      <span class={isQuoted ? "text quoted" : "text"}>{escapeInvisible(start)}</span>
      {start.length < text.length && (
        <button class="link more" onClick={() => setWhole(true)}>
          … {pluralize(text.length - start.length, "more character")}
        </button>
      )}
    </>
  );
}

/** Any JSON value. Only a text has quotation marks, so that "4500" cannot pass for 4500. */
export function Value({ value, depth = 0 }: { value: unknown; depth?: number }) {
  const [limit, setLimit] = useState(depth && depth % FIRST_LEVELS === 0 ? 0 : FIRST_MEMBERS);
  if (typeof value === "string") return <LongText text={value} isQuoted />;
  if (typeof value !== "object" || value === null)
    return <span class="literal">{JSON.stringify(value)}</span>;
  const members = Object.entries(value as Record<string, unknown>);
  if (!members.length) return <span class="muted">{Array.isArray(value) ? "an empty list" : "nothing"}</span>;
  return (
    <>
      <dl class="members">
        {members.slice(0, limit).map(([name, member]) => (
          <div key={name} class={isCompound(member) ? "compound" : undefined}>
            <dt>{escapeInvisible(name)}</dt>
            <dd>
              <Value value={member} depth={depth + 1} />
            </dd>
          </div>
        ))}
      </dl>
      {members.length > limit && (
        <button class="link" onClick={() => setLimit(limit * 4 || FIRST_MEMBERS)}>
          {(members.length - limit).toLocaleString("en")} more
        </button>
      )}
    </>
  );
}

function isCompound(value: unknown): boolean {
  return typeof value === "object" && value !== null && Object.keys(value).length > 0;
}
