import type { ComponentChildren } from "preact";

import type { Setup, Wait } from "../../src/run/replies";
import { Icon } from "../shared/Icon";
import { act } from "../timeline/host";
import { Prose } from "../timeline/Prose";
import { Value } from "../timeline/Value";

export interface CardProps {
  wait: Wait;
  isRehearsal: boolean;
  setup: Setup;
  /** For the buttons that may move money. */
  terms: string;
  /** The warning that goes with an answer in a real run. */
  warning: ComponentChildren;
  onAnswer: (text: string) => void;
}

const ICONS = { approval: "shield", question: "question", tool: "tools", decision: "hubot" };

export function Card({ wait, title, children }: { wait: Wait; title: string; children: ComponentChildren }) {
  const id = wait.kind === "decision" ? wait.ref : (wait.nodeId ?? wait.ref);
  return (
    <section class="card wait" aria-label={title.replaceAll("`", "")}>
      <div class="heading">
        <h2>
          <Icon name={ICONS[wait.kind]} />
          <span>
            <Prose text={title} />
          </span>
        </h2>
        <button
          class="quiet"
          title="Go to its source"
          aria-label="Go to its source"
          onClick={() => act("reveal", { id, takesFocus: true })}
        >
          <Icon name="go-to-file" />
        </button>
      </div>
      {children}
    </section>
  );
}

/** Nothing, if there is nothing to show. */
export function Shown({ title, value }: { title?: string; value: unknown }) {
  if (value === undefined || (typeof value === "object" && !Object.keys(value ?? {}).length)) return null;
  return (
    <div class="shown">
      {title && <h3>{title}</h3>}
      <div class="value">
        <Value value={value} />
      </div>
    </div>
  );
}
