import { useLayoutEffect, useState } from "preact/hooks";

import type { Setup, UnsettledWrite } from "../../src/run/replies";
import type { RunScreen } from "../../src/run/screens";
import { nameOf } from "../../src/run/timeline/wording";
import { Icon } from "../shared/Icon";
import { act } from "../timeline/host";
import { Prose } from "../timeline/Prose";
import { Deliberate } from "./Deliberate";
import { draftOf } from "./draft";
import { useFilling } from "./useFilling";
import { useId } from "./useId";
import { ValueEditor } from "./ValueEditor";
import { Lacks, SetupNote, WriteFacts } from "./Writes";

/** The text of a made write's value, null for one that was not made, and undefined while there is no answer. */
type Stated = string | null | undefined;

/** Continues a failed run. Its button waits until each write that cannot be resent has an outcome. */
export function RetryCard({ screen, setup }: { screen: RunScreen; setup: Setup }) {
  const { isRehearsal, runId = "" } = screen.subject;
  const { unsettledWrites = [], setupId, generation } = setup;
  const [stated, setStated] = useState<Record<string, Stated>>({});
  const outcomes = Object.fromEntries(unsettledWrites.map(({ effect_id: id }) => [id, stated[id]]));
  const isComplete = Object.values(outcomes).every((outcome) => outcome !== undefined);
  const resent = screen.writes.filter(
    ({ state, effect_id }) => state !== "applied" && !(effect_id in outcomes),
  );
  return (
    <section class="card wait retry" aria-label="Retry">
      <h2>
        <Icon name="debug-continue" />{" "}
        {screen.ending?.status === "cancelled"
          ? "Retry from where it was cut off"
          : "Retry from the call that failed"}
      </h2>
      <p>
        No call that has finished is repeated.
        {resent.length > 0 &&
          " A write of unknown outcome is sent again under the same effect id, so that its service can tell that it is a repeat."}
      </p>
      {unsettledWrites.map((write) => (
        <OutcomeQuestion
          key={write.effect_id}
          write={write}
          onChange={(outcome) => setStated((earlier) => ({ ...earlier, [write.effect_id]: outcome }))}
        />
      ))}
      <Lacks lacks={setup.lacks} />
      {!isRehearsal && <SetupNote setup={setup} hasChanged={screen.hasSetupChanged} />}
      <div class="buttons">
        <button title="It can then no longer be retried" onClick={() => act("cancel")}>
          Give Up
        </button>
        <Deliberate
          class="primary"
          terms={JSON.stringify([setupId, Object.values(outcomes).map((outcome) => typeof outcome)])}
          disabled={!isComplete}
          onPress={() =>
            act("retry", { runId, setupId, generation, outcomes: outcomes as Record<string, string | null> })
          }
        >
          Retry
        </Deliberate>
      </div>
    </section>
  );
}

function OutcomeQuestion({
  write,
  onChange,
}: {
  write: UnsettledWrite;
  onChange: (outcome: Stated) => void;
}) {
  const isConfirmed = write.state === "applied" && !write.is_stated;
  const [isMade, setMade] = useState<boolean>();
  const sample = draftOf(write.sample);
  const filling = useFilling(write.schema, { draft: sample }, sample);
  const value = filling.misfits.length ? undefined : filling.text;
  const outcome = isMade === undefined ? undefined : isMade ? value : null;
  useLayoutEffect(() => onChange(outcome), [outcome]);
  const name = useId();
  const choice = (says: boolean, label: string) => (
    <label>
      <input type="radio" name={name} checked={isMade === says} onChange={() => setMade(says)} /> {label}
    </label>
  );
  return (
    <fieldset class="outcome">
      <legend>
        <Prose text={`What became of this write of \`${nameOf(write.tool_ref)}\`?`} />
      </legend>
      <WriteFacts write={write} />
      <p>
        {isConfirmed
          ? "Its handler confirmed it, and gave no usable result."
          : "It cannot be sent again safely, so look it up in the other system first."}
      </p>
      {choice(true, "It was made: go on without sending it")}
      {isMade && write.schema.properties?.value && (
        <div class="nested">
          <ValueEditor title="Its result" filling={filling} />
        </div>
      )}
      {!isConfirmed && choice(false, "It was not made: send it again")}
    </fieldset>
  );
}
