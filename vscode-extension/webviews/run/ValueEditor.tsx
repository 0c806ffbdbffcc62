// Edits a typed value, as a form with a control for each type or as raw JSON.

import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import type { JsonPath, Schema, ValidationError, ValidationResult } from "../../src/run/serverProtocol";
import { Icon } from "../shared/Icon";
import { Prose } from "../timeline/components";
import { ask } from "../timeline/host";
import { TextBox, useId } from "./controls";
import {
  adaptDraft,
  blank,
  type Defs,
  type Draft,
  fitsControl,
  formIndex,
  formLabel,
  hasSeparator,
  hintOf,
  parseDraft,
  pathText,
  RawJson,
  resolved,
  tagsOf,
  textOf,
} from "./draft";

const AFTER_TYPING_MS = 120;

/** A form's content. `json` is set while it is edited as raw JSON. */
export interface FormContent {
  draft: Draft;
  json?: string;
}

export interface FormState extends FormContent {
  schema: Schema;
  text: string;
  misfits: ValidationError[];
  /** The last verdict, which may be of a slightly older text. */
  verdict: ValidationResult | undefined;
  set: (filled: FormContent) => void;
  /** The server's verdict on the text as it is now. */
  check: () => Promise<ValidationResult>;
}

/** The state of a form. The server validates it, so that the form accepts exactly what a run does. */
export function useForm(schema: Schema, initial: FormContent, fresh: Draft): FormState {
  const shape = JSON.stringify(schema);
  const [held, setHeld] = useState({ ...initial, shape: "" });
  const [verdict, setVerdict] = useState<ValidationResult>();
  const draft = held.shape === shape ? held.draft : adaptDraft(held.draft, fresh, schema, schema.$defs ?? {});
  const text = held.json ?? textOf(draft);
  const check = async () => {
    const found = await ask("check", { text, schema });
    setVerdict(found);
    return found;
  };

  useEffect(() => {
    // Sending checks again, and says so if the server is down.
    const timer = setTimeout(() => void check().catch(() => undefined), AFTER_TYPING_MS);
    return () => clearTimeout(timer);
  }, [text, shape]);

  const set = (filled: FormContent) => setHeld({ ...filled, shape });
  return { schema, draft, json: held.json, text, verdict, misfits: verdict?.misfits ?? [], set, check };
}

/** Switches between form and JSON. Undefined while the JSON is invalid, since no form could show it. */
export function inOtherMode({ draft, json }: FormContent): FormContent | undefined {
  if (json === undefined) return { draft, json: textOf(draft) };
  const parsed = parseDraft(json);
  return parsed === undefined ? undefined : { draft: parsed };
}

export interface FieldProps {
  label: string;
  schema: Schema;
  draft: Draft;
  path: JsonPath;
  defs: Defs;
  misfits: ValidationError[];
  onChange: (draft: Draft) => void;
  /** Values to start from when another form of a choice is picked. */
  presets?: Draft[];
  isOptional?: boolean;
  tool?: ComponentChildren;
}

/** A longer list is edited as JSON, since its controls would make each keystroke slow. */
const MAX_ITEMS = 200;

export function Field(props: FieldProps) {
  const { label, draft, path, defs, isOptional } = props;
  const id = useId();
  const schema = resolved(props.schema, defs);
  const fits = fitsControl(draft, schema) && !(Array.isArray(draft) && draft.length > MAX_ITEMS);
  const isGroup = fits && !schema.anyOf && (schema.type === "object" || schema.type === "array");
  // A field that is shown as JSON also shows the errors of everything inside it.
  const own = props.misfits.filter(
    (one) => path.every((step, at) => one.path[at] === step) && (!fits || one.path.length === path.length),
  );
  const named = {
    id,
    "aria-invalid": own.length > 0,
    "aria-describedby": own.length ? `${id}-why` : undefined,
  };
  const hint = [hintOf(props.schema, defs), isOptional && "optional"].filter(Boolean).join(", ");
  return (
    <div class="field" role={isGroup ? "group" : undefined} aria-label={isGroup ? label : undefined}>
      <div class={path.length ? "caption" : "caption unseen"}>
        <label for={isGroup ? undefined : id}>{label}</label>
        <span class="muted">{hint}</span>
        {props.tool}
      </div>
      {!fits ? (
        <TextBox
          {...named}
          isCode
          value={draft instanceof RawJson ? draft.text : textOf(draft)}
          onChange={(text) => props.onChange(new RawJson(text))}
        />
      ) : schema.anyOf ? (
        <Choice {...props} schema={schema} named={named} />
      ) : schema.type === "object" ? (
        <Members {...props} schema={schema} />
      ) : schema.type === "array" ? (
        <Items {...props} schema={schema} />
      ) : (
        <Scalar {...props} schema={schema} named={named} />
      )}
      <ValidationErrors
        id={`${id}-why`}
        misfits={fits && hasSeparator(draft) ? own.map((one) => withSeparatorHint(one, schema)) : own}
        depth={path.length}
      />
    </div>
  );
}

/** Adds a hint on separators, since "must be a number" would puzzle someone who typed `1,000`. */
function withSeparatorHint(error: ValidationError, { type }: Schema): ValidationError {
  const example = type === "integer" ? "1000" : "1000.5";
  return { ...error, complaint: `${error.complaint}, with no comma or space, as in \`${example}\`` };
}

type Named = { named: { id: string } };

export function ValidationErrors({
  id,
  misfits,
  depth,
}: {
  id: string;
  misfits: ValidationError[];
  depth: number;
}) {
  if (!misfits.length) return null;
  const subject = ({ path }: ValidationError) =>
    path.length > depth ? `\`${pathText(path.slice(depth))}\`` : "This";
  return (
    <div id={id} class="complaints" role="alert">
      {misfits.slice(0, 10).map((error) => (
        <p>
          <Prose text={`${subject(error)} ${error.complaint}.`} />
        </p>
      ))}
    </div>
  );
}

function Scalar({ schema, draft, onChange, named }: FieldProps & Named) {
  if (draft instanceof RawJson) {
    const onInput = (event: { currentTarget: HTMLInputElement }) =>
      onChange(new RawJson(event.currentTarget.value));
    return (
      <input {...named} type="text" class="number" inputMode="decimal" value={draft.text} onInput={onInput} />
    );
  }
  const words = schema.enum ?? (schema.type === "boolean" ? [false, true] : undefined);
  if (words) {
    const [labels, index] = [words.map(String), words.indexOf(draft as string)];
    return <Select {...{ named, labels, index }} onPick={(picked) => onChange(words[picked]!)} />;
  }
  const placeholder = schema.format === "date" ? "YYYY-MM-DD" : undefined;
  return <TextBox {...named} value={draft as string} placeholder={placeholder} onChange={onChange} />;
}

function Select({
  named,
  labels,
  index,
  onPick,
}: Named & { labels: string[]; index: number; onPick: (index: number) => void }) {
  return (
    <select {...named} value={index} onChange={({ currentTarget }) => onPick(currentTarget.selectedIndex)}>
      {labels.map((label, value) => (
        <option value={value}>{label}</option>
      ))}
    </select>
  );
}

function Choice(props: FieldProps & Named) {
  const { draft, defs, named, presets = [], onChange } = props;
  const forms = props.schema.anyOf!;
  const index = formIndex(draft, forms);
  const pick = (picked: number) =>
    onChange(presets.find((one) => formIndex(one, forms) === picked) ?? blank(forms[picked]!, defs));
  return (
    <>
      <Select named={named} labels={forms.map(formLabel)} index={index} onPick={pick} />
      <Members key={index} {...props} schema={forms[index]!} hidden={tagsOf(forms[index]!)} />
    </>
  );
}

function Members({
  schema,
  path,
  defs,
  misfits,
  hidden,
  ...props
}: FieldProps & { hidden?: Map<string, unknown> }) {
  const draft = props.draft as Map<string, Draft>;
  const members = Object.entries(schema.properties ?? {}).filter(([name]) => !hidden?.has(name));
  const field = ([name, member]: [string, Schema]) => {
    const isOptional = !schema.required?.includes(name);
    const onChange = (value: Draft) => {
      const changed = new Map(draft).set(name, value);
      if (isOptional && value === "") changed.delete(name);
      props.onChange(changed);
    };
    const inner = { schema: member, draft: draft.get(name) ?? blank(member, defs), path: [...path, name] };
    return <Field key={name} label={name} {...{ ...inner, defs, misfits, isOptional, onChange }} />;
  };
  return members.length ? (
    <div class={path.length ? "fields nested" : "fields"}>{members.map(field)}</div>
  ) : null;
}

function Items({ label, schema: { items: schema = {} }, path, defs, misfits, ...props }: FieldProps) {
  const items = props.draft as Draft[];
  const remove = (index: number, button: HTMLElement) => {
    // The last item's button goes with it, and the keyboard must not lose its place.
    button.closest(".fields")?.querySelector<HTMLElement>(":scope > .add")?.focus();
    props.onChange(items.toSpliced(index, 1));
  };
  return (
    <div class="fields nested">
      {items.map((draft, index) => (
        <Field
          {...{ schema, draft, defs, misfits }}
          label={`${label}[${index}]`}
          path={[...path, index]}
          onChange={(value) => props.onChange(items.with(index, value))}
          tool={
            <button
              class="quiet"
              aria-label={`Remove ${label}[${index}]`}
              title="Remove"
              onClick={({ currentTarget }) => remove(index, currentTarget)}
            >
              <Icon name="trash" />
            </button>
          }
        />
      ))}
      <button
        class="link add"
        aria-label={`Add an item to ${label}`}
        onClick={() => props.onChange([...items, blank(schema, defs)])}
      >
        Add an item
      </button>
    </div>
  );
}

interface ValueEditorProps {
  title: string;
  filling: FormState;
  presets?: Draft[];
  tools?: ComponentChildren;
}

/** A value as a form or as raw JSON. */
export function ValueEditor({ title, filling, presets, tools }: ValueEditorProps) {
  const { schema, draft, json, misfits, set } = filling;
  const id = useId();
  const other = inOtherMode(filling);
  const mode = (name: string, isOn: boolean) => (
    <button
      class="quiet"
      aria-pressed={isOn}
      disabled={!isOn && !other}
      title={isOn || other ? undefined : "Fix the JSON first"}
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
          <ValidationErrors id={id} misfits={misfits} depth={0} />
        </div>
      )}
    </div>
  );
}

/** Sends the text if it is valid, and otherwise focuses the first invalid field. */
export function useSubmit(filling: FormState, send: (text: string) => void) {
  const box = useRef<HTMLDivElement>(null);
  const submit = async () => {
    // If the server is down, sending says so.
    const verdict = await filling.check().catch(() => undefined);
    if (!verdict?.misfits.length) return send(filling.text);
    // The errors are rendered after this task.
    setTimeout(() => box.current?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus());
  };
  return { box, submit: () => void submit() };
}

export function isSendKey(event: KeyboardEvent): boolean {
  return event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat;
}
