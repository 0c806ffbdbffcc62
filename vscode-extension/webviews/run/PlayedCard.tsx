import type { Json } from "../../src/run/replies";
import { textAt, valueAt } from "../../src/run/timeline/events";
import { nameOf } from "../../src/run/timeline/wording";
import { Icon } from "../shared/Icon";
import { visible } from "../timeline/texts";
import { Card, type CardProps, Shown } from "./Card";
import { draftOf } from "./draft";
import { useFilling } from "./useFilling";
import { isSendKey, useSending, ValueEditor } from "./ValueEditor";

const FAILURE = { ok: false, error: { code: "Rehearsed", message: "The author let it fail." } };

/** In a rehearsal, a tool's reply or an agent's decision. */
export function PlayedCard({ wait, onAnswer }: CardProps) {
  const context = wait.context ?? {};
  const isTool = wait.kind === "tool";
  const sample = draftOf(wait.sample);
  const filling = useFilling(wait.schema, { draft: sample }, sample);
  const { box, submit } = useSending(filling, onAnswer);
  const presets = isTool ? [wait.sample, FAILURE] : (context.choices as Json[]);
  const about = textAt(context.description ?? context.responsibility);
  const seen = ((context.observations ?? []) as Json[]).at(-1);
  const source = textAt(seen, "target_ref");
  return (
    <Card wait={wait} title={wait.prompt}>
      {about && <p class="muted">{visible(about)}</p>}
      {context.is_external_write && <p>In a real run, this is an external write.</p>}
      <Shown
        title={isTool ? "It is called with" : "It is given"}
        value={context.arguments ?? context.inputs}
      />
      <Shown
        title={source ? `It last saw, from ${nameOf(source)}` : "It last saw"}
        value={valueAt(seen, "value") ?? seen}
      />
      <div class="start" ref={box} onKeyDown={(event) => isSendKey(event) && submit()}>
        <ValueEditor title={isTool ? "Reply" : "Decision"} filling={filling} presets={presets.map(draftOf)} />
        <div class="buttons pinned">
          {filling.misfits.length > 0 && filling.verdict?.isExact && (
            <button title="To see how the program refuses it" onClick={() => onAnswer(filling.text)}>
              Send It Anyway
            </button>
          )}
          <button class="primary" title="Ctrl+Enter" onClick={submit}>
            <Icon name="beaker" /> {isTool ? "Play the Reply" : "Play the Decision"}
          </button>
        </div>
      </div>
    </Card>
  );
}
