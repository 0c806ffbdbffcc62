import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";

import type { Draft } from "./draft";
import { Complaints, Field } from "./Field";
import { TextBox } from "./TextBox";
import { type Filling, inOtherMode } from "./useFilling";
import { useId } from "./useId";

interface Props {
  title: string;
  filling: Filling;
  presets?: Draft[];
  tools?: ComponentChildren;
}

/** A value as a form or as raw JSON. */
export function ValueEditor({ title, filling, presets, tools }: Props) {
  const { schema, draft, json, misfits, set } = filling;
  const id = useId();
  const other = inOtherMode(filling);
  const mode = (name: string, isOn: boolean) => (
    <button
      class="quiet"
      aria-pressed={isOn}
      disabled={!isOn && !other}
      title={isOn || other ? undefined : "Mend the JSON first"}
      onClick={() => !isOn && other && set(other)}
    >
      {name}
    </button>
  );
  return (
    <div class="editor">
      <div class="heading">
        <h3>{title}</h3>
        {tools}
        <div class="modes" role="group" aria-label={`How to edit the ${title.toLowerCase()}`}>
          {mode("Form", json === undefined)}
          {mode("JSON", json !== undefined)}
        </div>
      </div>
      {json === undefined ? (
        <Field
          {...{ schema, draft, misfits, presets }}
          label={title}
          path={[]}
          defs={schema.$defs ?? {}}
          onChange={(changed) => set({ draft: changed })}
        />
      ) : (
        <div class="field">
          <TextBox
            isCode
            aria-label={`${title} as JSON`}
            aria-invalid={misfits.length > 0}
            aria-describedby={id}
            value={json}
            onChange={(text) => set({ draft, json: text })}
          />
          <Complaints id={id} misfits={misfits} depth={0} />
        </div>
      )}
    </div>
  );
}

/** Sends the text if it fits, and else leads to the first field that does not. */
export function useSending(filling: Filling, send: (text: string) => void) {
  const box = useRef<HTMLDivElement>(null);
  const submit = async () => {
    // If the server is down, sending says so.
    const verdict = await filling.check().catch(() => undefined);
    if (!verdict?.misfits.length) return send(filling.text);
    // The complaints are drawn after this turn.
    setTimeout(() => box.current?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus());
  };
  return { box, submit: () => void submit() };
}

export function isSendKey(event: KeyboardEvent): boolean {
  return event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat;
}
