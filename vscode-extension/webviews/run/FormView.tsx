import { useEffect } from "preact/hooks";

import type { Form, Unfinished } from "../../src/run/replies";
import type { FormScreen, Subject } from "../../src/run/screens";
import { nameOf, standingOf } from "../../src/run/timeline/wording";
import { Icon } from "../shared/Icon";
import { Frame, Loading } from "../timeline/Frame";
import { act } from "../timeline/host";
import { Note } from "../timeline/Note";
import { SettingLink } from "../timeline/Outcome";
import { Prose } from "../timeline/Prose";
import { visible } from "../timeline/texts";
import { Deliberate } from "./Deliberate";
import { draftOf } from "./draft";
import { type Filled, useFilling } from "./useFilling";
import { isSendKey, useSending, ValueEditor } from "./ValueEditor";
import { SetupNote } from "./Writes";

const MOST_UNFINISHED = 10;

/** What has been typed for each entry. It outlasts a run and a source with errors, but is never stored. */
const typed = new Map<string, Filled>();

export function FormView({ screen: { subject, form, complaint, unfinished } }: { screen: FormScreen }) {
  const actions = (
    <>
      <button onClick={() => act("show", { ...subject, isRehearsal: !subject.isRehearsal })}>
        {subject.isRehearsal ? "Switch to a Real Run" : "Switch to a Rehearsal"}
      </button>
      <button
        class="quiet"
        title="Choose another entry"
        aria-label="Choose another entry"
        onClick={() => act("chooseEntry")}
      >
        <Icon name="list-selection" />
      </button>
    </>
  );
  return (
    <Frame {...subject} actions={actions}>
      <div class="stack form">
        {complaint && (
          <Note tone="error">
            <Prose text={complaint} />
          </Note>
        )}
        {form ? <Start key={keyOf(subject)} subject={subject} form={form} /> : !complaint && <Loading />}
        {unfinished.length > 0 && <UnfinishedRuns runs={unfinished} />}
      </div>
    </Frame>
  );
}

function keyOf({ uri, entry }: Subject): string {
  return `${uri} ${entry}`;
}

function Start({ subject, form }: { subject: Subject; form: Form }) {
  const { isRehearsal } = subject;
  const remembered = draftOf(form.values);
  const filling = useFilling(form.schema, typed.get(keyOf(subject)) ?? { draft: remembered }, remembered);
  typed.set(keyOf(subject), { draft: filling.draft, json: filling.json });
  const { box, submit } = useSending(filling, (text) => act("start", { text, setupId: form.setupId }));
  const canWrite = !isRehearsal && form.externalWrites.length > 0;
  useEffect(() => {
    // The form may come back while its source is being typed in.
    if (document.hasFocus())
      box.current?.querySelector<HTMLElement>(".field :is(input, textarea, select)")?.focus();
  }, []);

  const reset = (
    <button
      class="quiet"
      title="Reset to the samples"
      aria-label="Reset to the samples"
      onClick={() => filling.set({ draft: draftOf(form.sample) })}
    >
      <Icon name="discard" />
    </button>
  );
  return (
    <div class="start" ref={box} onKeyDown={(event) => isSendKey(event) && !canWrite && submit()}>
      {form.description && <p>{visible(form.description)}</p>}
      {Object.keys(form.schema.properties ?? {}).length ? (
        <ValueEditor
          title={subject.entry.startsWith("trigger:") ? "Event" : "Inputs"}
          filling={filling}
          tools={reset}
        />
      ) : (
        <p class="muted">It takes no inputs.</p>
      )}
      {form.lack && <Lack subject={subject} lack={form.lack} />}
      {isRehearsal ? (
        <Note tone="info">
          No handler or model is started. You play the tools, the agents and the signers.
        </Note>
      ) : (
        <SetupNote setup={form} />
      )}
      <div class="buttons">
        {canWrite ? (
          <Deliberate class="primary" terms={form.setupId} onPress={submit}>
            <Icon name="play" /> Run for Real
          </Deliberate>
        ) : (
          <button class="primary" title="Ctrl+Enter" onClick={submit}>
            <Icon name={isRehearsal ? "beaker" : "play"} /> {isRehearsal ? "Rehearse" : "Run"}
          </button>
        )}
      </div>
    </div>
  );
}

function Lack({ subject, lack }: { subject: Subject; lack: string }) {
  return (
    <Note tone="error">
      <p>
        <Prose text={`\`${nameOf(subject.entry)}\` ${lack}.`} />
      </p>
      <p class="links">
        <button class="link" onClick={() => act("show", { ...subject, isRehearsal: true })}>
          Rehearse instead
        </button>
        {lack.includes("model") && <SettingLink name="model" />}
      </p>
    </Note>
  );
}

function UnfinishedRuns({ runs }: { runs: Unfinished[] }) {
  const line = (run: Unfinished) => {
    const { uri, entry, runId, rehearsal: isRehearsal, startedAt } = run;
    return (
      <li key={runId}>
        <Icon name={isRehearsal ? "beaker" : "play"} class={isRehearsal ? "rehearsal" : "real"} />
        <button class="link" onClick={() => act("show", { uri, entry, runId, isRehearsal })}>
          {isRehearsal ? "Rehearsal" : "Real run"} of {visible(nameOf(entry))}
        </button>
        <span class="muted">{standingOf(run)}</span>
        {startedAt && (
          <span class="time">
            {new Date(startedAt).toLocaleString([], { dateStyle: "short", timeStyle: "short" })}
          </span>
        )}
      </li>
    );
  };
  return (
    <section class="open-runs" aria-label="Unfinished runs">
      <h3>
        Unfinished runs{runs.length > MOST_UNFINISHED && `: the latest ${MOST_UNFINISHED} of ${runs.length}`}
      </h3>
      <ol>{runs.slice(-MOST_UNFINISHED).toReversed().map(line)}</ol>
    </section>
  );
}
