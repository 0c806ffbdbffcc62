// The page that shows a trace file.

import "../shared/base.css";
import "../timeline/page.css";
import "../timeline/timeline.css";

import { render } from "preact";

import type { TraceScreen } from "../../src/run/pageProtocol";
import { Note } from "../timeline/components";
import { escapeInvisible } from "../timeline/format";
import { ErrorBanner, Frame, Loading, Notice } from "../timeline/Frame";
import { act, connect, type Trace } from "../timeline/host";
import { Failure, Result, ShownMessages } from "../timeline/Outcome";
import { Timeline } from "../timeline/Timeline";

export function TraceView({ screen, trace }: { screen: TraceScreen; trace: Trace }) {
  const { ending, trouble } = screen;
  return (
    <Frame
      entry={screen.entry ?? screen.name}
      isRehearsal={screen.isRehearsal}
      standing="Recorded"
      actions={<button onClick={() => act("openAsText")}>Open as Text</button>}
    >
      <div class="panes">
        <div class="stack">
          {screen.notes.map((note) => (
            <Note tone="info">{escapeInvisible(note)}</Note>
          ))}
          <ShownMessages messages={screen.messages} />
          {trouble?.event ? <Failure trouble={trouble} /> : ending && <Result ending={ending} />}
        </div>
        <Timeline key={trace.generation} trace={trace} isLive={false} explained={trouble?.event} />
      </div>
    </Frame>
  );
}

connect(({ screen, trace, mishap }) => {
  render(
    <>
      {!screen && <Loading />}
      {screen?.kind === "notice" && <Notice screen={screen} />}
      {screen?.kind === "trace" && <TraceView screen={screen} trace={trace} />}
      <ErrorBanner text={mishap} />
    </>,
    document.body,
  );
});
