// What a failed handler, provider or approval host printed or raised, with links to its source.

import type { Traceback } from "../../src/run/serverProtocol";
import type { Location } from "../../src/shared/protocol";
import { Icon } from "../shared/Icon";
import { Prose } from "../timeline/components";
import { act } from "../timeline/host";
import { SettingLink } from "../timeline/Outcome";

export function TracebackCard({
  traceback: { headline, location, lines, withheld },
}: {
  traceback: Traceback;
}) {
  // The headline ends with the file and the line, if they are known.
  const [, what = headline, where] = (location && /^(.*? at )(.*)$/.exec(headline)) ?? [];
  return (
    <section class="card failed traceback" aria-label="Traceback">
      <h2>
        <Icon name="bug" /> Traceback
      </h2>
      <p>
        <Prose text={what} />
        {location && where && <FrameLink text={where} location={location} />}.
      </p>
      {lines.length > 0 && (
        <pre class="printed">
          {lines.map(({ text, location }) => {
            const indent = text.length - text.trimStart().length;
            const rest = location ? (
              <FrameLink text={text.slice(indent)} location={location} />
            ) : (
              text.slice(indent)
            );
            return [text.slice(0, indent), rest, "\n"];
          })}
        </pre>
      )}
      <p class="muted">
        {withheld ? (
          <>
            {withheld} To see it next time, turn on <code>touba.showTracebacks</code>.{" "}
            <SettingLink name="showTracebacks" />
          </>
        ) : (
          "It is not stored, so it is gone once you open another run or reload the window."
        )}
      </p>
    </section>
  );
}

/** An anchor, since a button cannot wrap across lines as the text around it does. */
function FrameLink({ text, location }: { text: string; location: Location }) {
  const open = (event: Event) => {
    event.preventDefault();
    act("revealFrame", location);
  };
  return (
    <a href="#" onClick={open}>
      {text}
    </a>
  );
}
