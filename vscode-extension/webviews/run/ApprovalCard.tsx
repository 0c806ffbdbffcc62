import { useState } from "preact/hooks";

import { Icon } from "../shared/Icon";
import { Note } from "../timeline/Note";
import { SettingLink } from "../timeline/Outcome";
import { answerOf, argumentsOf, type Signature, subjectOf } from "./approval";
import { Card, type CardProps, Shown } from "./Card";
import { Deliberate } from "./Deliberate";
import { TextBox } from "./TextBox";
import { useId } from "./useId";

/** No key in it answers, other than on one of its buttons, and those never take the focus by themselves. */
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
      <Shown title="Arguments" value={argumentsOf(wait.context)} />
      <Shown value={subjectOf(wait)} />
      <Shown title="Policy" value={wait.context?.policy} />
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
        field("evidence", "Evidence", "by which the approval host knows the signer")}
      {field("comment", "Comment", "optional")}
      {isRehearsal && (
        <details>
          <summary>Play another signer</summary>
          <div class="fields nested">
            {field("signer", "Signer", "whoever started the run is initiator")}
            {field("roles", "Roles", "with commas between them")}
          </div>
        </details>
      )}
      {warning}
      <div class="buttons">
        <Deliberate {...decide("rejected")}>Reject</Deliberate>
        {isRehearsal && wait.deadline && <Deliberate {...decide("expired")}>Let It Expire</Deliberate>}
        <Deliberate class="primary" {...decide("approved")}>
          <Icon name={isRehearsal ? "beaker" : "check"} /> {isRehearsal ? "Approve in Rehearsal" : "Approve"}
        </Deliberate>
      </div>
    </Card>
  );
}
