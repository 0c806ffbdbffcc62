// One exchange with a model: its raw reply, and the prompt that it was sent.

import { useState } from "preact/hooks";

import type { Exchange } from "../../src/run/serverProtocol";
import { tokensOf } from "../../src/run/timeline/exchanges";
import { Note, Prose } from "./components";
import { duration, escapeInvisible, pluralize } from "./format";

const ROLES = { system: "system message", user: "user message", assistant: "its earlier reply" };

export function ExchangeView({ exchange }: { exchange: Exchange }) {
  const { model, durationMs, problem, omission, prompt, reply } = exchange;
  return (
    <section class="exchange" aria-label="Exchange with the model">
      <p class="muted">
        {[escapeInvisible(model), tokensOf(exchange), duration(durationMs)].filter(Boolean).join(" · ")}
      </p>
      {problem && (
        <Note tone="warning">
          <Prose text={problem} />
        </Note>
      )}
      {omission && <Note tone="info">{omission}</Note>}
      {reply !== null && <Passage title="Raw reply" text={reply} startsOpen />}
      {prompt.map(({ role, text }, index) => (
        <Passage key={index} title={`Prompt: ${ROLES[role]}`} text={text} startsOpen={false} />
      ))}
    </section>
  );
}

function Passage({ title, text, startsOpen }: { title: string; text: string; startsOpen: boolean }) {
  const [isOpen, setOpen] = useState(startsOpen);
  return (
    <details open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        {title} <span class="muted">{pluralize(text.length, "character")}</span>
      </summary>
      {isOpen && <pre class="printed">{escapeInvisible(text)}</pre>}
    </details>
  );
}
