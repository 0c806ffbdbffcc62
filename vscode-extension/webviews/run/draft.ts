// A value while it is being filled in. A number stays the text that was typed, so that none is rounded.

import { type Node, parseTree } from "jsonc-parser";

import type { Json, Schema } from "../../src/run/replies";

/** A number, or whatever else is written as JSON. */
export class Typed {
  constructor(readonly text: string) {}
}

export type Draft = string | boolean | Typed | Draft[] | Map<string, Draft>;
export type Defs = Record<string, Schema>;

export function draftOf(value: Json): Draft {
  if (typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number" || value === null) return new Typed(JSON.stringify(value));
  if (Array.isArray(value)) return value.map(draftOf);
  return new Map(Object.entries(value).map(([name, member]) => [name, draftOf(member)]));
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** People write `.5`, `5.`, `+5` and `05`, which JSON does not allow. A comma could mean two things, so it stays. */
function withNumberAsJson(text: string): string {
  const [, sign, whole, fraction] = /^([+-]?)(\d*)(?:\.(\d*))?$/.exec(text) ?? [];
  if (!whole && !fraction) return text;
  return `${sign === "-" ? sign : ""}${whole!.replace(/^0+/, "") || "0"}${fraction ? `.${fraction}` : ""}`;
}

/** As in `1,000`, `0,5` and `1 000`. */
export function hasSeparator(draft: Draft): boolean {
  return draft instanceof Typed && /^[+-]?[\d.]+([,_'\s][\d.]+)+$/.test(draft.text.trim());
}

/** What is typed and is no JSON goes as a text, so that the server blames its field and not the whole. */
export function textOf(draft: Draft, indent = ""): string {
  if (draft instanceof Typed) {
    const text = withNumberAsJson(draft.text.trim());
    return isJson(text) ? text : JSON.stringify(draft.text);
  }
  if (typeof draft !== "object") return JSON.stringify(draft);
  const inner = `${indent}  `;
  const [open, close, lines] = Array.isArray(draft)
    ? ["[", "]", draft.map((item) => textOf(item, inner))]
    : ["{", "}", [...draft].map(([name, member]) => `${JSON.stringify(name)}: ${textOf(member, inner)}`)];
  return lines.length ? `${open}\n${inner}${lines.join(`,\n${inner}`)}\n${indent}${close}` : open + close;
}

/** Undefined unless it is JSON. */
export function parseDraft(text: string): Draft | undefined {
  const read = (node: Node): Draft => {
    const { type, children = [] } = node;
    if (type === "string" || type === "boolean") return node.value as string | boolean;
    if (type === "array") return children.map(read);
    const members = new Map(
      children.map(({ children: pair = [] }) => [pair[0]!.value as string, read(pair[1]!)] as const),
    );
    // A repeated key stays as it was typed, for the server to point out.
    const isWhole = type === "object" && members.size === children.length;
    return isWhole ? members : new Typed(text.slice(node.offset, node.offset + node.length));
  };
  try {
    return isJson(text) ? read(parseTree(text)!) : undefined;
  } catch {
    // It nests deeper than the stack.
    return undefined;
  }
}

export function resolved(schema: Schema, defs: Defs): Schema {
  return schema.$ref ? { ...defs[schema.$ref.split("/").at(-1)!], ...schema } : schema;
}

/** The members that tell one form of a choice from the others. */
export function tagsOf(form: Schema): Map<string, string | boolean> {
  const members = Object.entries(form.properties ?? {});
  return new Map(
    members.flatMap(([name, { enum: words }]) => (isTag(name, words) ? [[name, words[0]!]] : [])),
  );
}

function isTag(name: string, words: Schema["enum"]): words is (string | boolean)[] {
  return words?.length === 1 && ["present", "ok", "action", "target_ref"].includes(name);
}

/** The index of the form that the draft has, or -1. */
export function formIndex(draft: Draft, forms: Schema[]): number {
  return forms.findIndex(
    (form) => fitsControl(draft, form) && [...tagsOf(form)].every(([name, word]) => at(draft, name) === word),
  );
}

function at(draft: Draft | undefined, name: string): Draft | undefined {
  return draft instanceof Map ? draft.get(name) : undefined;
}

/** Whether the schema's own control can show all of it. If not, it is shown as JSON, so nothing is sent unseen. */
export function fitsControl(draft: Draft, schema: Schema): boolean {
  if (schema.anyOf) return formIndex(draft, schema.anyOf) >= 0;
  if (schema.enum) return schema.enum.includes(draft as string);
  switch (schema.type) {
    case "integer":
    case "number":
      return draft instanceof Typed;
    case "array":
      return Array.isArray(draft);
    case "object": {
      const { properties = {}, required = [] } = schema;
      if (!(draft instanceof Map)) return false;
      return (
        required.every((name) => draft.has(name)) &&
        [...draft.keys()].every((name) => Object.hasOwn(properties, name))
      );
    }
  }
  return typeof draft === schema.type;
}

/** For a new item or another form. It makes up no amount, so that one must be typed. */
export function blank(given: Schema, defs: Defs): Draft {
  const schema = resolved(given, defs);
  if (schema.anyOf) return blank(schema.anyOf[0]!, defs);
  if (schema.enum) return schema.enum[0]!;
  if (schema.type === "string") return "";
  if (schema.type === "boolean") return false;
  if (schema.type === "array") return [];
  if (schema.type !== "object") return new Typed("");
  const { required = [], properties = {} } = schema;
  // A record that must hold itself has no value, and would otherwise be built without end.
  const inner = given.$ref ? { ...defs, [given.$ref.split("/").at(-1)!]: {} } : defs;
  return new Map(required.map((name) => [name, blank(properties[name] ?? {}, inner)]));
}

/** After the types have changed: what was typed where it still has a control, and `fresh` elsewhere. */
export function refitted(draft: Draft | undefined, fresh: Draft, given: Schema, defs: Defs): Draft {
  const schema = resolved(given, defs);
  if (draft === undefined) return fresh;
  if (!(draft instanceof Map && fresh instanceof Map && schema.properties)) {
    return !(schema.type || schema.anyOf) || fitsControl(draft, schema) ? draft : fresh;
  }
  const members = Object.entries(schema.properties).flatMap(([name, member]) => {
    const other = fresh.get(name) ?? draft.get(name);
    return other === undefined ? [] : [[name, refitted(draft.get(name), other, member, defs)] as const];
  });
  return new Map(members);
}
