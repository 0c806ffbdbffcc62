import { useEffect } from "preact/hooks";

import type { Form, ListedRun } from "../../src/run/replies";
import type { FormScreen, Subject } from "../../src/run/screens";
import { inputsOf, nameOf, standingOf } from "../../src/run/timeline/wording";
import { Icon } from "../shared/Icon";
import { Frame, Loading } from "../timeline/Frame";
import { act } from "../timeline/host";
import { Note } from "../timeline/Note";
import { Prose } from "../timeline/Prose";
import { visible } from "../timeline/texts";
import { Deliberate } from "./Deliberate";
import { draftOf } from "./draft";
import { type Filled, useFilling } from "./useFilling";
import { isSendKey, useSending, ValueEditor } from "./ValueEditor";
import { Lacks, SetupNote } from "./Writes";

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
        {form ? <Start key={keyOf(subject)} {...{ subject, form, unfinished }} /> : !complaint && <Loading />}
        {unfinished.length > 0 && <UnfinishedRuns runs={unfinished} />}
      </div>
    </Frame>
  );
}

function keyOf({ uri, entry }: Subject): string {
  return `${uri} ${entry}`;
}

function Start({ subject, form, unfinished }: { subject: Subject; form: Form; unfinished: ListedRun[] }) {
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
      <Lacks lacks={form.lacks}>
        <button class="link" onClick={() => act("show", { ...subject, isRehearsal: true })}>
          Rehearse instead
        </button>
      </Lacks>
      {!isRehearsal && <EarlierWrites entry={subject.entry} runs={unfinished} />}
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

/** To start again after a failure is how a payment is made twice. */
function EarlierWrites({ entry, runs }: { entry: string; runs: ListedRun[] }) {
  const found = runs.filter(
    (one) => one.entry === entry && one.writes.length && (one.canRetry || one.state === "interrupted"),
  );
  return (
    <>
      {found.map((run) => (
        <EarlierRun key={run.runId} entry={entry} run={run} />
      ))}
    </>
  );
}

function EarlierRun({ entry, run }: { entry: string; run: ListedRun }) {
  const { uri, runId, canRetry, inputs } = run;
  return (
    <Note tone="warning">
      <p>
        An earlier run
        {inputsOf(inputs) && (
          <>
            {" "}
            with <code>{visible(inputsOf(inputs))}</code>
          </>
        )}{" "}
        {run.failure ? "failed" : "was interrupted"} after it had begun to write. A new run makes its writes
        again.{" "}
        <button class="link" onClick={() => act("show", { uri, entry, runId, isRehearsal: false })}>
          {canRetry ? "Retry" : "Resume"} that run instead
        </button>
      </p>
    </Note>
  );
}

function UnfinishedRuns({ runs }: { runs: ListedRun[] }) {
  const line = (run: ListedRun) => {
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
        {inputsOf(run.inputs) && <span class="given muted">{visible(inputsOf(run.inputs))}</span>}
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
