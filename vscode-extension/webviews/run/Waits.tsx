// The cards in which the user answers a paused run.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

import type { RunScreen } from "../../src/run/pageProtocol";
import type { Json, Setup, Wait } from "../../src/run/serverProtocol";
import { textAt, valueAt } from "../../src/run/timeline/events";
import { nameOf } from "../../src/shared/refs";
import { Icon } from "../shared/Icon";
import { LongText, Note, Prose, Value } from "../timeline/components";
import { escapeInvisible, pluralize } from "../timeline/format";
import { act } from "../timeline/host";
import { SettingLink } from "../timeline/Outcome";
import { answerOf, argumentsOf, type Signature, subjectOf } from "./approval";
import { GuardedButton, TextBox, useId } from "./controls";
import { draftOf } from "./draft";
import { isSendKey, useForm, useSubmit, ValueEditor } from "./ValueEditor";
import { MissingRequirements, SetupNote } from "./Writes";

export interface CardProps {
  wait: Wait;
  isRehearsal: boolean;
  setup: Setup;
  /** What a button that may move money agrees to. A change disarms the button for a moment. */
  terms: string;
  /** The warning that goes with an answer in a real run. */
  warning: ComponentChildren;
  onAnswer: (text: string) => void;
}

const ICONS = { approval: "shield", question: "question", tool: "tools", decision: "hubot" };

export function Card({ wait, title, children }: { wait: Wait; title: string; children: ComponentChildren }) {
  const id = wait.kind === "decision" ? wait.ref : (wait.nodeId ?? wait.ref);
  return (
    <section class="card wait" aria-label={title.replaceAll("`", "")}>
      <div class="heading">
        <h2>
          <Icon name={ICONS[wait.kind]} />
          <span>
            <Prose text={title} />
          </span>
        </h2>
        <button
          class="quiet"
          title="Go to its source"
          aria-label="Go to its source"
          onClick={() => act("reveal", { id, takesFocus: true })}
        >
          <Icon name="go-to-file" />
        </button>
      </div>
      {children}
    </section>
  );
}

/** A titled value, or nothing if the value is empty. */
export function LabelledValue({ title, value }: { title?: string; value: unknown }) {
  if (value === undefined || (typeof value === "object" && !Object.keys(value ?? {}).length)) return null;
  return (
    <div class="shown">
      {title && <h3>{title}</h3>}
      <div class="value">
        <Value value={value} />
      </div>
    </div>
  );
}

/** The card of an approval. Only its buttons answer, and they never take the focus by themselves. */
export function ApprovalCard({ wait, isRehearsal, setup, terms, warning, onAnswer }: CardProps) {
  const [signature, setSignature] = useState<Signature>({ comment: "", evidence: "", signer: "", roles: "" });
  const id = useId();
  const needsEvidence = Boolean(wait.context?.needs_evidence);
  const lacksHost = needsEvidence && !setup.approvalHost;
  const field = (key: keyof Signature, label: string, hint: string) => (
    <div class="field">
      <div class="caption">
        <label for={id + key}>{label}</label>
        <span class="muted">{hint}</span>
      </div>
      <TextBox
        id={id + key}
        value={signature[key]}
        onChange={(text) => setSignature({ ...signature, [key]: text })}
      />
    </div>
  );
  const decide = (decision: string) => ({
    terms,
    disabled: lacksHost,
    onPress: () => onAnswer(answerOf(decision, signature)),
  });
  return (
    <Card wait={wait} title={wait.prompt}>
      <LabelledValue title="Arguments" value={argumentsOf(wait.context)} />
      <LabelledValue value={subjectOf(wait)} />
      <LabelledValue title="Policy" value={wait.context?.policy} />
      {wait.deadline && (
        <p class="muted">From {new Date(wait.deadline).toLocaleString()}, any answer counts as expired.</p>
      )}
      {lacksHost && (
        <Note tone="error">
          An approval host must attest this decision, and none is set. <SettingLink name="approvalHost" />
        </Note>
      )}
      {needsEvidence &&
        !lacksHost &&
        field("evidence", "Evidence", "identifies the signer to the approval host")}
      {field("comment", "Comment", "optional")}
      {isRehearsal && (
        <details>
          <summary>Play another signer</summary>
          <div class="fields nested">
            {field("signer", "Signer", "use initiator for whoever started the run")}
            {field("roles", "Roles", "separated by commas")}
          </div>
        </details>
      )}
      {warning}
      <div class="buttons">
        <GuardedButton {...decide("rejected")}>Reject</GuardedButton>
        {isRehearsal && wait.deadline && <GuardedButton {...decide("expired")}>Let It Expire</GuardedButton>}
        <GuardedButton class="primary" {...decide("approved")}>
          <Icon name={isRehearsal ? "beaker" : "check"} /> {isRehearsal ? "Approve in Rehearsal" : "Approve"}
        </GuardedButton>
      </div>
    </Card>
  );
}

export function QuestionCard({ wait, isRehearsal, setup, terms, warning, onAnswer }: CardProps) {
  const [answer, setAnswer] = useState("");
  const send = () => onAnswer(JSON.stringify(answer));
  const canWrite = !isRehearsal && setup.externalWrites.length > 0;
  return (
    <Card wait={wait} title="The program asks">
      <p>
        <LongText text={wait.prompt} />
      </p>
      <div class="field" onKeyDown={(event) => isSendKey(event) && !canWrite && send()}>
        <TextBox aria-label="Your answer" placeholder="Your answer" value={answer} onChange={setAnswer} />
      </div>
      {warning}
      <div class="buttons">
        <GuardedButton class="primary" terms={terms} onPress={send}>
          Answer
        </GuardedButton>
      </div>
    </Card>
  );
}

const FAILURE = { ok: false, error: { code: "Rehearsed", message: "The author let it fail." } };

/** The card in which the user supplies a tool's reply or an agent's decision during a rehearsal. */
export function RehearsalCard({ wait, onAnswer }: CardProps) {
  const context = wait.context ?? {};
  const isTool = wait.kind === "tool";
  const sample = draftOf(wait.sample);
  const filling = useForm(wait.schema, { draft: sample }, sample);
  const { box, submit } = useSubmit(filling, onAnswer);
  const presets = isTool ? [wait.sample, FAILURE] : (context.choices as Json[]);
  const about = textAt(context.description ?? context.responsibility);
  const seen = ((context.observations ?? []) as Json[]).at(-1);
  const source = textAt(seen, "target_ref");
  return (
    <Card wait={wait} title={wait.prompt}>
      {about && <p class="muted">{escapeInvisible(about)}</p>}
      {context.is_external_write && <p>In a real run, this is an external write.</p>}
      <LabelledValue
        title={isTool ? "It is called with" : "It is given"}
        value={context.arguments ?? context.inputs}
      />
      <LabelledValue
        title={source ? `It last saw, from ${nameOf(source)}` : "It last saw"}
        value={valueAt(seen, "value") ?? seen}
      />
      <div class="start" ref={box} onKeyDown={(event) => isSendKey(event) && submit()}>
        <ValueEditor title={isTool ? "Reply" : "Decision"} filling={filling} presets={presets.map(draftOf)} />
        <div class="buttons pinned">
          {filling.misfits.length > 0 && filling.verdict?.isExact && (
            <button title="To see how the program refuses it" onClick={() => onAnswer(filling.text)}>
              Send It Anyway
            </button>
          )}
          <button class="primary" title="Ctrl+Enter" onClick={submit}>
            <Icon name="beaker" /> {isTool ? "Play the Reply" : "Play the Decision"}
          </button>
        </div>
      </div>
    </Card>
  );
}

const CARDS = {
  approval: ApprovalCard,
  question: QuestionCard,
  tool: RehearsalCard,
  decision: RehearsalCard,
};
/** How many cards are shown at first. A parallel group may have thousands of waiting branches. */
const FIRST_CARDS = 10;

/** What a paused run needs in order to go on. */
export function Waits({ screen, setup }: { screen: RunScreen; setup: Setup }) {
  const { waits, state, subject } = screen;
  const { isRehearsal, runId = "" } = subject;
  const [limit, setLimit] = useState(FIRST_CARDS);
  const isNotable = setup.externalWrites.length > 0 || setup.unsaved.length > 0 || screen.hasSetupChanged;
  // An approval's card has its own words for a missing host.
  const saysHost = waits.some((wait) => wait.context?.needs_evidence);
  const warning = !isRehearsal && (
    <>
      <MissingRequirements
        lacks={setup.lacks.filter(({ setting }) => !(saysHost && setting === "approvalHost"))}
      />
      {isNotable && <SetupNote setup={setup} hasChanged={screen.hasSetupChanged} />}
    </>
  );
  const resume = (answer?: { id: string; text: string }) =>
    act("resume", { runId, setupId: setup.setupId, answer });

  if (state === "interrupted") {
    return (
      <section class="card wait" aria-label="Interrupted">
        <h2>It was interrupted</h2>
        <p>Resuming does not repeat calls that have finished.</p>
        {warning}
        <div class="buttons">
          <GuardedButton class="primary" terms={setup.setupId} onPress={() => resume()}>
            Resume
          </GuardedButton>
        </div>
      </section>
    );
  }
  if (!waits.length) return null;
  // When one card goes, the next slides under the pointer.
  const terms = `${setup.setupId} ${state} ${waits.length}`;
  const card = (wait: Wait) => {
    const Kind = CARDS[wait.kind];
    return (
      <Kind
        key={wait.id}
        {...{ wait, isRehearsal, setup, terms, warning }}
        onAnswer={(text) => resume({ id: wait.id, text })}
      />
    );
  };
  // The cards stay while an answer is on its way, so that a refused one keeps its text.
  return (
    <div class="waits" hidden={state !== "waiting"}>
      {waits.length > 1 && (
        <Note tone="info">{waits.length} branches are waiting. The run continues when all are answered.</Note>
      )}
      {waits.slice(0, limit).map(card)}
      {waits.length > limit && (
        <button class="link" onClick={() => setLimit(limit + FIRST_CARDS)}>
          {pluralize(waits.length - limit, "more card")}
        </button>
      )}
    </div>
  );
}
