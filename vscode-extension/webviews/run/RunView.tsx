import { useLayoutEffect, useRef } from "preact/hooks";

import type { RunScreen, Subject } from "../../src/run/screens";
import { endingOf, inWords, standingOf } from "../../src/run/timeline/wording";
import { Icon } from "../shared/Icon";
import { Frame } from "../timeline/Frame";
import { act, type Trace } from "../timeline/host";
import { Note } from "../timeline/Note";
import { Failure, Result, ShownMessages } from "../timeline/Outcome";
import { Prose } from "../timeline/Prose";
import { visible } from "../timeline/texts";
import { Timeline } from "../timeline/Timeline";
import { Value } from "../timeline/Value";
import { RetryCard } from "./RetryCard";
import { Waits } from "./Waits";
import { Writes } from "./Writes";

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
    // Whoever has picked up a paused run reads from the top, where it says which run this is.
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
      standing={<Standing screen={screen} />}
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
              a reload. This view follows when that pauses or ends.
            </Note>
          )}
          {trouble ? <Failure trouble={trouble} /> : ending && <Result ending={ending} />}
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
              {screen.canRetry && !subject.isRehearsal && <Again subject={subject} />}
              <button onClick={() => act("saveScenario")}>
                <Icon name="save" /> Save as Scenario…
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
        <span class="code">{visible(subject.runId ?? "")}</span>
        {startedAt && `, started ${new Date(startedAt).toLocaleString()}`}
      </p>
      {Object.keys(inputs ?? {}).length > 0 && (
        <details class="inputs" open={isPickedUp || undefined}>
          <summary class="muted">{subject.entry.startsWith("trigger:") ? "Event" : "Inputs"}</summary>
          <Value value={inputs} />
        </details>
      )}
    </section>
  );
}

function Standing({ screen }: { screen: RunScreen }) {
  const { state, ending } = screen;
  if (ending) return <>{endingOf(ending.status, ending.reason).title}</>;
  return (
    <>
      {(state === "running" || state === "cancelling" || state === "elsewhere") && (
        <Icon name="loading" class="codicon-modifier-spin" />
      )}
      {inWords(state === "gone" ? "ended" : standingOf(screen))}
    </>
  );
}

function Again({ subject }: { subject: Subject }) {
  return (
    <button onClick={() => act("show", { ...subject, runId: undefined })}>
      <Icon name="debug-restart" /> {subject.isRehearsal ? "Rehearse Again…" : "Run Again…"}
    </button>
  );
}

/** What can be done with the run as a whole. To start a failed one again repeats its writes, so Retry leads. */
function Actions({ screen, isOver, onRetry }: { screen: RunScreen; isOver: boolean; onRetry: () => void }) {
  const { subject, state, canRetry } = screen;
  if (canRetry && !subject.isRehearsal) {
    return (
      <button key="retry" onClick={onRetry}>
        <Icon name="debug-continue" /> Retry…
      </button>
    );
  }
  if (isOver) return <Again subject={subject} />;
  if (state === "elsewhere") return null;
  return (
    <button key="cancel" disabled={state === "cancelling"} onClick={() => act("cancel")}>
      <Icon name="debug-stop" /> Cancel
    </button>
  );
}
