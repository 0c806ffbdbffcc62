import type { TraceScreen } from "../../src/run/screens";
import { Frame } from "../timeline/Frame";
import { act, type Trace } from "../timeline/host";
import { Note } from "../timeline/Note";
import { Failure, Result, ShownMessages } from "../timeline/Outcome";
import { visible } from "../timeline/texts";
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
            <Note tone="info">{visible(note)}</Note>
          ))}
          <ShownMessages messages={screen.messages} />
          {trouble?.event ? <Failure trouble={trouble} /> : ending && <Result ending={ending} />}
        </div>
        <Timeline key={trace.generation} trace={trace} isLive={false} explained={trouble?.event} />
      </div>
    </Frame>
  );
}
