import { useState } from "preact/hooks";

import { LongText } from "../timeline/Value";
import { Card, type CardProps } from "./Card";
import { Deliberate } from "./Deliberate";
import { TextBox } from "./TextBox";
import { isSendKey } from "./ValueEditor";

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
        <Deliberate class="primary" terms={terms} onPress={send}>
          Answer
        </Deliberate>
      </div>
    </Card>
  );
}
