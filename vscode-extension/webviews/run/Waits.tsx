import { useState } from "preact/hooks";

import type { Setup, Wait } from "../../src/run/replies";
import type { RunScreen } from "../../src/run/screens";
import { act } from "../timeline/host";
import { Note } from "../timeline/Note";
import { counted } from "../timeline/texts";
import { ApprovalCard } from "./ApprovalCard";
import { Deliberate } from "./Deliberate";
import { PlayedCard } from "./PlayedCard";
import { QuestionCard } from "./QuestionCard";
import { Lacks, SetupNote } from "./Writes";

const CARDS = { approval: ApprovalCard, question: QuestionCard, tool: PlayedCard, decision: PlayedCard };
/** The branches of a group may wait by the thousand. */
const FIRST_CARDS = 10;

/** What a paused run needs in order to go on. */
export function Waits({ screen, setup }: { screen: RunScreen; setup: Setup }) {
  const { waits, state, subject } = screen;
  const { isRehearsal, runId = "" } = subject;
  const [most, setMost] = useState(FIRST_CARDS);
  const isNotable = setup.externalWrites.length > 0 || setup.unsaved.length > 0 || screen.hasSetupChanged;
  // An approval's card has its own words for a missing host.
  const saysHost = waits.some((wait) => wait.context?.needs_evidence);
  const warning = !isRehearsal && (
    <>
      <Lacks lacks={setup.lacks.filter(({ setting }) => !(saysHost && setting === "approvalHost"))} />
      {isNotable && <SetupNote setup={setup} hasChanged={screen.hasSetupChanged} />}
    </>
  );
  const resume = (answer?: { id: string; text: string }) =>
    act("resume", { runId, setupId: setup.setupId, answer });

  if (state === "interrupted") {
    return (
      <section class="card wait" aria-label="Interrupted">
        <h2>It was interrupted</h2>
        <p>A resume repeats no call that has finished.</p>
        {warning}
        <div class="buttons">
          <Deliberate class="primary" terms={setup.setupId} onPress={() => resume()}>
            Resume
          </Deliberate>
        </div>
      </section>
    );
  }
  if (!waits.length) return null;
  // When one card goes, the next slides under the pointer.
  const terms = `${setup.setupId} ${state} ${waits.length}`;
  const card = (wait: Wait) => {
    const Kind = CARDS[wait.kind];
    return (
      <Kind
        key={wait.id}
        {...{ wait, isRehearsal, setup, terms, warning }}
        onAnswer={(text) => resume({ id: wait.id, text })}
      />
    );
  };
  // The cards stay while an answer is on its way, so that one that is turned away has not lost its text.
  return (
    <div class="waits" hidden={state !== "waiting"}>
      {waits.length > 1 && (
        <Note tone="info">{waits.length} branches wait. It goes on when all have an answer.</Note>
      )}
      {waits.slice(0, most).map(card)}
      {waits.length > most && (
        <button class="link" onClick={() => setMost(most + FIRST_CARDS)}>
          {counted(waits.length - most, "more card")}
        </button>
      )}
    </div>
  );
}
