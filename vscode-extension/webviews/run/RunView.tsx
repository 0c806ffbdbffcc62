// The view of one run, and the card that retries it after a failure.

import { useLayoutEffect, useRef, useState } from "preact/hooks";

import type { RunScreen, RunTarget } from "../../src/run/pageProtocol";
import type { Setup, UnsettledWrite } from "../../src/run/serverProtocol";
import { describeState, endedState, humanize } from "../../src/run/status";
import { kindOf, nameOf } from "../../src/shared/refs";
import { Icon } from "../shared/Icon";
import { Note, Prose, Value } from "../timeline/components";
import { escapeInvisible } from "../timeline/format";
import { Frame } from "../timeline/Frame";
import { act, type Trace } from "../timeline/host";
import { Failure, Result, ShownMessages } from "../timeline/Outcome";
import { Timeline } from "../timeline/Timeline";
import { GuardedButton, useId } from "./controls";
import { draftOf } from "./draft";
import { TracebackCard } from "./TracebackCard";
import { useForm, ValueEditor } from "./ValueEditor";
import { Waits } from "./Waits";
import { MissingRequirements, SetupNote, WriteDetails, Writes } from "./Writes";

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
      <MissingRequirements lacks={setup.lacks} />
      {!isRehearsal && <SetupNote setup={setup} hasChanged={screen.hasSetupChanged} />}
      <div class="buttons">
        <button title="It can then no longer be retried" onClick={() => act("cancel")}>
          Give Up
        </button>
        <GuardedButton
          class="primary"
          terms={JSON.stringify([setupId, Object.values(outcomes).map((outcome) => typeof outcome)])}
          disabled={!isComplete}
          onPress={() =>
            act("retry", { runId, setupId, generation, outcomes: outcomes as Record<string, string | null> })
          }
        >
          Retry
        </GuardedButton>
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
  const filling = useForm(write.schema, { draft: sample }, sample);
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
      <WriteDetails write={write} />
      <p>
        {isConfirmed
          ? "Its handler confirmed the write, but returned no usable result."
          : "It cannot be sent again safely, so look it up in the other system first."}
      </p>
      {choice(true, "It was made: continue without sending it")}
      {isMade && write.schema.properties?.value && (
        <div class="nested">
          <ValueEditor title="Its result" filling={filling} />
        </div>
      )}
      {!isConfirmed && choice(false, "It was not made: send it again")}
    </fieldset>
  );
}

/** The gap between cards, so that no sliver of the one above is left in sight. */
const MARGIN = 10;

export function RunView({ screen, trace }: { screen: RunScreen; trace: Trace }) {
  const { subject, state, setup, waits, ending, trouble, complaint, isPickedUp } = screen;
  const isOver = state === "ended" || state === "gone";
  const stack = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    // The focus goes to the whole pane and never to a control, where the next key would answer.
    const pane = stack.current!;
    if (document.hasFocus() && !document.activeElement?.closest(".timeline, header")) pane.focus();
    const news = pane.querySelector<HTMLElement>(".note.error, .note.warning, .card");
    // `scrollIntoView` would move VS Code's own frames too.
    // A paused run that began elsewhere opens at the top, which says which run it is.
    const startsAtTop = isPickedUp && state === "waiting" && !trouble && !complaint;
    if (news && state !== "running") pane.scrollTop = startsAtTop ? 0 : news.offsetTop - MARGIN;
  }, [state, waits[0]?.id]);

  const showRetry = () => {
    const card = stack.current!.querySelector<HTMLElement>(".retry");
    if (card) stack.current!.scrollTop = card.offsetTop - MARGIN;
    stack.current!.focus();
  };

  return (
    <Frame
      {...subject}
      standing={<RunStatus screen={screen} />}
      actions={<Actions screen={screen} isOver={isOver} onRetry={showRetry} />}
    >
      <div class="panes split">
        <div class="stack" ref={stack} tabIndex={-1}>
          <Identity screen={screen} />
          <ShownMessages messages={screen.messages} />
          {complaint && (
            <Note tone="error">
              <Prose text={complaint} />
            </Note>
          )}
          {state === "gone" && (
            <Note tone="info">This run has ended elsewhere, or the project no longer has it.</Note>
          )}
          {state === "elsewhere" && (
            <Note tone="info">
              Another process is running it: a terminal, the debugger, or one that is finishing a write after
              a reload. This view updates when the run pauses or ends.
            </Note>
          )}
          {trouble ? <Failure trouble={trouble} /> : ending && <Result ending={ending} />}
          {screen.tracebacks.map((traceback) => (
            <TracebackCard traceback={traceback} />
          ))}
          {(!isOver || screen.canRetry) && setup?.hasSourceChanged && (
            <Note tone="info">The source has changed. This run keeps the program with which it began.</Note>
          )}
          {(isOver || state === "interrupted") && <Writes writes={screen.writes} />}
          {setup && screen.canRetry && <RetryCard key={setup.generation} screen={screen} setup={setup} />}
          {trouble && state === "waiting" && (
            <Note tone="info">The run still waits. Fix the cause, and answer again.</Note>
          )}
          {setup && !isOver && <Waits screen={screen} setup={setup} />}
          {state === "waiting" && <Writes writes={screen.writes} />}
          {screen.notes.map((note) => (
            <Note tone="info">{note}</Note>
          ))}
          {isOver && (
            <div class="buttons">
              {screen.canRetry && !subject.isRehearsal && <RunAgainButton subject={subject} />}
              <button onClick={() => act("saveScenario")}>
                <Icon name="save" /> Save as Scenario…
              </button>
              <button onClick={() => act("saveTrace")}>
                <Icon name="history" /> Save as Trace…
              </button>
            </div>
          )}
        </div>
        <Timeline key={trace.generation} trace={trace} isLive explained={trouble?.event} />
      </div>
    </Frame>
  );
}

/** Which run this is. */
function Identity({ screen: { subject, inputs, startedAt, isPickedUp } }: { screen: RunScreen }) {
  return (
    <section class="identity" aria-label="Run">
      <p class="muted">
        <span class="code">{escapeInvisible(subject.runId ?? "")}</span>
        {startedAt && `, started ${new Date(startedAt).toLocaleString()}`}
      </p>
      {Object.keys(inputs ?? {}).length > 0 && (
        <details class="inputs" open={isPickedUp || undefined}>
          <summary class="muted">{kindOf(subject.entry) === "trigger" ? "Event" : "Inputs"}</summary>
          <Value value={inputs} />
        </details>
      )}
    </section>
  );
}

function RunStatus({ screen }: { screen: RunScreen }) {
  const { state, ending } = screen;
  if (ending) return <>{endedState(ending)}</>;
  return (
    <>
      {(state === "running" || state === "cancelling" || state === "elsewhere") && (
        <Icon name="loading" class="codicon-modifier-spin" />
      )}
      {humanize(state === "gone" ? "ended" : describeState(screen))}
    </>
  );
}

function RunAgainButton({ subject }: { subject: RunTarget }) {
  return (
    <button onClick={() => act("show", { ...subject, runId: undefined })}>
      <Icon name="debug-restart" /> {subject.isRehearsal ? "Rehearse Again…" : "Run Again…"}
    </button>
  );
}

/** The header's buttons. A failed run offers Retry, since starting again would repeat its writes. */
function Actions({ screen, isOver, onRetry }: { screen: RunScreen; isOver: boolean; onRetry: () => void }) {
  const { subject, state, canRetry } = screen;
  if (canRetry && !subject.isRehearsal) {
    return (
      <button key="retry" onClick={onRetry}>
        <Icon name="debug-continue" /> Retry…
      </button>
    );
  }
  if (isOver) return <RunAgainButton subject={subject} />;
  if (state === "elsewhere") return null;
  return (
    <button key="cancel" disabled={state === "cancelling"} onClick={() => act("cancel")}>
      <Icon name="debug-stop" /> Cancel
    </button>
  );
}
