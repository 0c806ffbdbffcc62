// The controls for one value, by its type.

import type { ComponentChildren } from "preact";

import type { JsonPath, Misfit, Schema } from "../../src/run/replies";
import { Icon } from "../shared/Icon";
import { Prose } from "../timeline/Prose";
import {
  blank,
  type Defs,
  type Draft,
  fitsControl,
  formIndex,
  hasSeparator,
  resolved,
  tagsOf,
  textOf,
  Typed,
} from "./draft";
import { formLabel, hintOf, pathText } from "./labels";
import { TextBox } from "./TextBox";
import { useId } from "./useId";

export interface FieldProps {
  label: string;
  schema: Schema;
  draft: Draft;
  path: JsonPath;
  defs: Defs;
  misfits: Misfit[];
  onChange: (draft: Draft) => void;
  /** Values to start from when another form of a choice is picked. */
  presets?: Draft[];
  isOptional?: boolean;
  tool?: ComponentChildren;
}

/** A longer list would make each keystroke slow. */
const MOST_ITEMS = 200;

export function Field(props: FieldProps) {
  const { label, draft, path, defs, isOptional } = props;
  const id = useId();
  const schema = resolved(props.schema, defs);
  const fits = fitsControl(draft, schema) && !(Array.isArray(draft) && draft.length > MOST_ITEMS);
  const isGroup = fits && !schema.anyOf && (schema.type === "object" || schema.type === "array");
  // A field that is shown as JSON answers for all that is inside it.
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
          value={draft instanceof Typed ? draft.text : textOf(draft)}
          onChange={(text) => props.onChange(new Typed(text))}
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
      <Complaints
        id={`${id}-why`}
        misfits={fits && hasSeparator(draft) ? own.map((one) => blamingSeparator(one, schema)) : own}
        depth={path.length}
      />
    </div>
  );
}

/** To the server it is a text, and "must be a number" would puzzle whoever typed `1,000`. */
function blamingSeparator(misfit: Misfit, { type }: Schema): Misfit {
  const example = type === "integer" ? "1000" : "1000.5";
  return { ...misfit, complaint: `${misfit.complaint}, with no comma or space, as in \`${example}\`` };
}

type Named = { named: { id: string } };

export function Complaints({ id, misfits, depth }: { id: string; misfits: Misfit[]; depth: number }) {
  if (!misfits.length) return null;
  const subject = ({ path }: Misfit) => (path.length > depth ? `\`${pathText(path.slice(depth))}\`` : "This");
  return (
    <div id={id} class="complaints" role="alert">
      {misfits.slice(0, 10).map((misfit) => (
        <p>
          <Prose text={`${subject(misfit)} ${misfit.complaint}.`} />
        </p>
      ))}
    </div>
  );
}

function Scalar({ schema, draft, onChange, named }: FieldProps & Named) {
  if (draft instanceof Typed) {
    const onInput = (event: { currentTarget: HTMLInputElement }) =>
      onChange(new Typed(event.currentTarget.value));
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
