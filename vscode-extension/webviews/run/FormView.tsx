import { useEffect } from "preact/hooks";

import type { FormScreen, RunTarget } from "../../src/run/pageProtocol";
import type { Form, ListedRun } from "../../src/run/serverProtocol";
import { describeState, summarizeInputs } from "../../src/run/status";
import { kindOf, nameOf } from "../../src/shared/refs";
import { Icon } from "../shared/Icon";
import { Note, Prose } from "../timeline/components";
import { escapeInvisible } from "../timeline/format";
import { Frame, Loading } from "../timeline/Frame";
import { act } from "../timeline/host";
import { GuardedButton } from "./controls";
import { draftOf } from "./draft";
import { type FormContent, isSendKey, useForm, useSubmit, ValueEditor } from "./ValueEditor";
import { MissingRequirements, SetupNote } from "./Writes";

const MAX_UNFINISHED = 10;

/** What has been typed for each entry. It outlasts a run and a source with errors, but is never stored. */
const typed = new Map<string, FormContent>();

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

function keyOf({ uri, entry }: RunTarget): string {
  return `${uri} ${entry}`;
}

function Start({ subject, form, unfinished }: { subject: RunTarget; form: Form; unfinished: ListedRun[] }) {
  const { isRehearsal } = subject;
  const remembered = draftOf(form.values);
  const filling = useForm(form.schema, typed.get(keyOf(subject)) ?? { draft: remembered }, remembered);
  typed.set(keyOf(subject), { draft: filling.draft, json: filling.json });
  const { box, submit } = useSubmit(filling, (text) => act("start", { text, setupId: form.setupId }));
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
      {form.description && <p>{escapeInvisible(form.description)}</p>}
      {Object.keys(form.schema.properties ?? {}).length ? (
        <ValueEditor
          title={kindOf(subject.entry) === "trigger" ? "Event" : "Inputs"}
          filling={filling}
          tools={reset}
        />
      ) : (
        <p class="muted">It takes no inputs.</p>
      )}
      <MissingRequirements lacks={form.lacks}>
        <button class="link" onClick={() => act("show", { ...subject, isRehearsal: true })}>
          Rehearse instead
        </button>
      </MissingRequirements>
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
          <GuardedButton class="primary" terms={form.setupId} onPress={submit}>
            <Icon name="play" /> Run for Real
          </GuardedButton>
        ) : (
          <button class="primary" title="Ctrl+Enter" onClick={submit}>
            <Icon name={isRehearsal ? "beaker" : "play"} /> {isRehearsal ? "Rehearse" : "Run"}
          </button>
        )}
      </div>
    </div>
  );
}

/** Warns of earlier runs that began to write, since starting again could make a payment twice. */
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
        {summarizeInputs(inputs) && (
          <>
            {" "}
            with <code>{escapeInvisible(summarizeInputs(inputs))}</code>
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
          {isRehearsal ? "Rehearsal" : "Real run"} of {escapeInvisible(nameOf(entry))}
        </button>
        <span class="muted">{describeState(run)}</span>
        {startedAt && (
          <span class="time">
            {new Date(startedAt).toLocaleString([], { dateStyle: "short", timeStyle: "short" })}
          </span>
        )}
        {summarizeInputs(run.inputs) && (
          <span class="given muted">{escapeInvisible(summarizeInputs(run.inputs))}</span>
        )}
      </li>
    );
  };
  return (
    <section class="open-runs" aria-label="Unfinished runs">
      <h3>
        Unfinished runs{runs.length > MAX_UNFINISHED && `: the latest ${MAX_UNFINISHED} of ${runs.length}`}
      </h3>
      <ol>{runs.slice(-MAX_UNFINISHED).toReversed().map(line)}</ol>
    </section>
  );
}
