import { useLayoutEffect, useRef } from "preact/hooks";

import type { RunScreen } from "../../src/run/screens";
import { endingOf, inWords, standingOf } from "../../src/run/timeline/wording";
import { Icon } from "../shared/Icon";
import { Frame } from "../timeline/Frame";
import { act, type Trace } from "../timeline/host";
import { Note } from "../timeline/Note";
import { Failure, Result, ShownMessages } from "../timeline/Outcome";
import { Prose } from "../timeline/Prose";
import { Timeline } from "../timeline/Timeline";
import { Value } from "../timeline/Value";
import { Waits } from "./Waits";
import { UnknownWrites } from "./Writes";

/** The gap between cards, so that no sliver of the one above is left in sight. */
const MARGIN = 10;

export function RunView({ screen, trace }: { screen: RunScreen; trace: Trace }) {
  const { subject, state, setup, inputs, waits, ending, trouble, complaint } = screen;
  const isOver = state === "ended" || state === "gone";
  const stack = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    // The focus goes to the whole pane and never to a control, where the next key would answer.
    const pane = stack.current!;
    if (document.hasFocus() && !document.activeElement?.closest(".timeline, header")) pane.focus();
    const news = pane.querySelector<HTMLElement>(".note.error, .note.warning, .card");
    // `scrollIntoView` would move VS Code's own frames too.
    if (news && state !== "running") pane.scrollTop = news.offsetTop - MARGIN;
  }, [state, waits[0]?.id]);

  return (
    <Frame
      {...subject}
      standing={<Standing screen={screen} />}
      actions={<Actions screen={screen} isOver={isOver} />}
    >
      <div class="panes split">
        <div class="stack" ref={stack} tabIndex={-1}>
          {Object.keys(inputs ?? {}).length > 0 && (
            <details class="inputs">
              <summary class="muted">{subject.entry.startsWith("trigger:") ? "Event" : "Inputs"}</summary>
              <Value value={inputs} />
            </details>
          )}
          {screen.notes.map((note) => (
            <Note tone="info">{note}</Note>
          ))}
          <ShownMessages messages={screen.messages} />
          {complaint && (
            <Note tone="error">
              <Prose text={complaint} />
            </Note>
          )}
          {state === "gone" && (
            <Note tone="info">This run has ended elsewhere, or the project no longer has it.</Note>
          )}
          <UnknownWrites writes={screen.unknownWrites} />
          {trouble ? <Failure trouble={trouble} /> : ending && <Result ending={ending} />}
          {trouble && state === "waiting" && (
            <Note tone="info">The run still waits. Mend the cause, and answer again.</Note>
          )}
          {setup && !isOver && <Waits screen={screen} setup={setup} />}
          {isOver && (
            <div>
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

function Standing({ screen }: { screen: RunScreen }) {
  const { state, ending } = screen;
  if (ending) return <>{endingOf(ending.status, ending.reason).title}</>;
  return (
    <>
      {(state === "running" || state === "cancelling") && (
        <Icon name="loading" class="codicon-modifier-spin" />
      )}
      {inWords(state === "gone" ? "ended" : standingOf(screen))}
    </>
  );
}

/** All that can be done with the run as a whole. */
function Actions({ screen: { subject, state }, isOver }: { screen: RunScreen; isOver: boolean }) {
  if (isOver) {
    return (
      <button key="again" onClick={() => act("show", { ...subject, runId: undefined })}>
        <Icon name="debug-restart" /> {subject.isRehearsal ? "Rehearse Again…" : "Run Again…"}
      </button>
    );
  }
  return (
    <button key="cancel" disabled={state === "cancelling"} onClick={() => act("cancel")}>
      <Icon name="debug-stop" /> Cancel
    </button>
  );
}
