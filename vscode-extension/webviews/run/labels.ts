// The words of a form.

import type { JsonPath, Schema } from "../../src/run/replies";
import { inWords, nameOf } from "../../src/run/timeline/wording";
import { type Defs, resolved, tagsOf } from "./draft";

const TYPES: Record<string, string> = { string: "Text", integer: "Int", number: "Float", boolean: "Boolean" };
const ACTIONS: Record<string, string> = {
  answer_directly: "Answer",
  request_capabilities: "Ask what it may use",
  request_human_review: "Ask a person for a review",
  cannot_complete: "Give up",
};

/** As Touba writes it. An enum's list says all that there is to say of it. */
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

/** As "Text, length 1..200". */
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
  return ACTIONS[action] ?? inWords(action);
}

export function pathText(path: JsonPath): string {
  const steps = path.map((step) => (typeof step === "number" ? `[${step}]` : `.${step}`));
  return steps.join("").replace(/^\./, "");
}
