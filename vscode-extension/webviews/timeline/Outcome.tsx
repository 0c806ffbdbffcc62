// How a run has ended, and what it has shown on its way.

import { useState } from "preact/hooks";

import type { FailureInfo, Messages } from "../../src/run/pageProtocol";
import type { RunResult } from "../../src/run/serverProtocol";
import { endedState } from "../../src/run/status";
import { endingStatus, isRefusal, payloadText, textAt } from "../../src/run/timeline/events";
import { nameOf } from "../../src/shared/refs";
import { Icon } from "../shared/Icon";
import { LongText, Prose, Value } from "./components";
import { escapeInvisible, pluralize } from "./format";
import { act, ask, useRequest } from "./host";

const LATEST_MESSAGES = 5;

export function Result({ ending }: { ending: RunResult }) {
  const { status, reason, result } = ending;
  const [title, look] = [endedState(ending), endingStatus(status, reason)];
  const note = useRequest(`${status} ${reason}`, () => ask("endingNote", { status, reason }));
  const icon = { done: "pass", failed: "error", waiting: "debug-pause" }[look as string] ?? "circle-slash";
  return (
    <section class={`card ${look}`} aria-label="Result">
      <h2>
        <Icon name={icon} /> {title}
      </h2>
      {note && note !== title && (
        <p>
          <Prose text={`${note}.`} />
        </p>
      )}
      {result !== null && (
        <div class="value">
          <Value value={result} />
        </div>
      )}
    </section>
  );
}

export function Failure({ trouble: { event, failure } }: { trouble: FailureInfo }) {
  // A journal of an earlier release has the failure, and no event of it.
  const asked =
    event ?? (failure && { kind: "failure_detected", payload: { runtime_error_code: failure.code } });
  const found = useRequest(JSON.stringify(asked ?? null), async () => asked && ask("explain", asked));
  const code = failure?.code ?? found?.code ?? (event && payloadText(event, "runtime_error_code"));
  // A failure that is read from a journal lacks the calls and the names that its event has.
  const isFuller = found?.chain.length && !failure?.chain.length;
  const { chain = [], remedy, nodeId } = (isFuller ? found : failure) ?? found ?? {};
  const isRefused = event && isRefusal(event);
  return (
    <section class="card failed" aria-label="Failure">
      <h2>
        <Icon name={isRefused ? "shield" : "error"} /> {isRefused ? "Refused" : "Failed"}
        {code && <span class="code">{escapeInvisible(code)}</span>}
      </h2>
      <p>
        <Prose
          text={failure?.cause ?? found?.cause ?? textAt(event?.message) ?? "The trace does not say more."}
        />
      </p>
      <dl class="facts">
        {(nodeId || chain.length > 0) && <dt>Where</dt>}
        {(nodeId || chain.length > 0) && (
          <dd>
            {chain.map((ref, index) => [index > 0 && " → ", <SourceLink id={ref} label={nameOf(ref)} />])}
            {nodeId && chain.length > 0 && ", at "}
            {nodeId && <SourceLink id={nodeId} label="this statement" />}
          </dd>
        )}
        {found?.rules.map(({ name, location }, index) => [
          <dt>Rule</dt>,
          <dd>
            <Prose text={name} />, in{" "}
            <button class="link" onClick={() => act("revealRule", { event: asked!, index })}>
              {decodeURIComponent(location.uri.split("/").at(-1)!)}:{location.range.start.line + 1}
            </button>
          </dd>,
        ])}
        {remedy && <dt>How to fix</dt>}
        {remedy && (
          <dd>
            <Prose text={remedy} /> {found?.setting && <SettingLink name={found.setting} />}
          </dd>
        )}
      </dl>
      {found?.actions?.length ? (
        <div class="buttons">
          {found.actions.map(({ title }, index) => (
            <button onClick={() => act("applyRemedy", { event: asked!, index })}>
              {escapeInvisible(title)}
            </button>
          ))}
        </div>
      ) : null}
    </section>
  );
}

function SourceLink({ id, label }: { id: string; label: string }) {
  return (
    <button class="link" onClick={() => act("reveal", { id, takesFocus: true })}>
      {escapeInvisible(label)}
    </button>
  );
}

export function SettingLink({ name }: { name: string }) {
  return (
    <button class="link" onClick={() => act("openSetting", name)}>
      Open the setting
    </button>
  );
}

export function ShownMessages({ messages: { latest, count } }: { messages: Messages }) {
  const [isWhole, setWhole] = useState(false);
  if (!count) return null;
  const listed = isWhole ? latest : latest.slice(-LATEST_MESSAGES);
  const earlier = pluralize(count - listed.length, "earlier message");
  return (
    <section class="messages" aria-label="Messages">
      {listed.length < latest.length ? (
        <button class="link" onClick={() => setWhole(true)}>
          {earlier}
        </button>
      ) : (
        listed.length < count && <p class="muted">Not kept: {earlier}.</p>
      )}
      <ol>
        {listed.map((text, index) => (
          <li key={count - listed.length + index}>
            <Icon name="comment" />
            <div>
              <LongText text={text} />
            </div>
          </li>
        ))}
      </ol>
    </section>
  );
}
