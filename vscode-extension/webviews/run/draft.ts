// A value while it is being edited, and its labels. A number stays as typed, so that it is never rounded.

import { type Node, parseTree } from "jsonc-parser";

import type { Json, JsonPath, Schema } from "../../src/run/serverProtocol";
import { humanize } from "../../src/run/status";
import { nameOf } from "../../src/shared/refs";

/** A number, or whatever else is written as JSON. */
export class RawJson {
  constructor(readonly text: string) {}
}

export type Draft = string | boolean | RawJson | Draft[] | Map<string, Draft>;
export type Defs = Record<string, Schema>;

export function draftOf(value: Json): Draft {
  if (typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number" || value === null) return new RawJson(JSON.stringify(value));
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
  return draft instanceof RawJson && /^[+-]?[\d.]+([,_'\s][\d.]+)+$/.test(draft.text.trim());
}

/** Writes a draft as JSON. Invalid JSON is sent as a string, so that the error points at its field. */
export function textOf(draft: Draft, indent = ""): string {
  if (draft instanceof RawJson) {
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

/** Parses JSON text to a draft, or returns undefined if it is invalid. */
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
    return isWhole ? members : new RawJson(text.slice(node.offset, node.offset + node.length));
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
      return draft instanceof RawJson;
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

/** An empty draft for a new item or variant. Numbers are left blank, so that the user must type them. */
export function blank(given: Schema, defs: Defs): Draft {
  const schema = resolved(given, defs);
  if (schema.anyOf) return blank(schema.anyOf[0]!, defs);
  if (schema.enum) return schema.enum[0]!;
  if (schema.type === "string") return "";
  if (schema.type === "boolean") return false;
  if (schema.type === "array") return [];
  if (schema.type !== "object") return new RawJson("");
  const { required = [], properties = {} } = schema;
  // A record that must hold itself has no value, and would otherwise be built without end.
  const inner = given.$ref ? { ...defs, [given.$ref.split("/").at(-1)!]: {} } : defs;
  return new Map(required.map((name) => [name, blank(properties[name] ?? {}, inner)]));
}

/** Adapts a draft to changed types: it keeps what still has a control, and takes the rest from `fresh`. */
export function adaptDraft(draft: Draft | undefined, fresh: Draft, given: Schema, defs: Defs): Draft {
  const schema = resolved(given, defs);
  if (draft === undefined) return fresh;
  if (!(draft instanceof Map && fresh instanceof Map && schema.properties)) {
    return !(schema.type || schema.anyOf) || fitsControl(draft, schema) ? draft : fresh;
  }
  const members = Object.entries(schema.properties).flatMap(([name, member]) => {
    const other = fresh.get(name) ?? draft.get(name);
    return other === undefined ? [] : [[name, adaptDraft(draft.get(name), other, member, defs)] as const];
  });
  return new Map(members);
}

const TYPES: Record<string, string> = { string: "Text", integer: "Int", number: "Float", boolean: "Boolean" };
const ACTIONS: Record<string, string> = {
  answer_directly: "Answer",
  request_capabilities: "Ask what it may use",
  request_human_review: "Ask a person for a review",
  cannot_complete: "Give up",
};

/** A type's name as Touba writes it. Empty for an enum, whose drop-down list is enough. */
export function typeName(schema: Schema): string {
  if (schema.$ref) return schema.$ref.split(/[./]/).at(-1)!;
  if (schema.anyOf) {
    const inner = schema.anyOf[1]?.properties;
    return inner?.present ? wrapped("Optional", inner.value) : "";
  }
  if (schema.type === "array") return wrapped("List", schema.items);
  if (schema.enum || schema.type === "object") return "";
  return schema.format === "date" ? "Date" : (TYPES[schema.type ?? ""] ?? "JSON");
}

function wrapped(wrapper: string, inner: Schema = {}): string {
  return typeName(inner) ? `${wrapper} of ${typeName(inner)}` : wrapper;
}

/** A field's type and constraints, such as "Text, length 1..200". */
export function hintOf(given: Schema, defs: Defs): string {
  const { minimum, maximum, pattern, ...schema } = resolved(given, defs);
  const [shortest, longest] = [schema.minLength ?? schema.minItems, schema.maxLength ?? schema.maxItems];
  const length = shortest === longest ? shortest : `${shortest ?? 0}..${longest ?? ""}`;
  const parts = [
    typeName(given),
    minimum !== undefined && `min ${minimum}`,
    maximum !== undefined && `max ${maximum}`,
    pattern && "digits",
    length !== undefined && `length ${length}`,
  ];
  return parts.filter(Boolean).join(", ");
}

export function formLabel(form: Schema): string {
  const tags = tagsOf(form);
  if (tags.has("present")) return tags.get("present") ? "A value" : "None";
  if (tags.has("ok")) return tags.get("ok") ? "It succeeds" : "It fails";
  if (tags.has("target_ref")) return `Call ${nameOf(String(tags.get("target_ref")))}`;
  const action = String(tags.get("action") ?? form.type);
  return ACTIONS[action] ?? humanize(action);
}

export function pathText(path: JsonPath): string {
  const steps = path.map((step) => (typeof step === "number" ? `[${step}]` : `.${step}`));
  return steps.join("").replace(/^\./, "");
}
