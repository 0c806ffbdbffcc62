import assert from "node:assert/strict";
import { test } from "node:test";

import type { Json, Schema, Wait } from "../src/run/serverProtocol";
import { answerOf, subjectOf } from "../webviews/run/approval";
import {
  adaptDraft,
  blank,
  draftOf,
  fitsControl,
  formIndex,
  formLabel,
  hasSeparator,
  hintOf,
  parseDraft,
  RawJson,
  textOf,
} from "../webviews/run/draft";
import { escapeInvisible } from "../webviews/timeline/format";

const TEXT: Schema = { type: "string" };
const INT: Schema = { type: "integer" };
const record = (properties: Record<string, Schema>): Schema => ({
  type: "object",
  properties,
  required: Object.keys(properties),
});
const just = (word: boolean): Schema => ({ type: "boolean", enum: [word] });
const optional = (value: Schema): Schema => ({
  anyOf: [record({ present: just(false) }), record({ present: just(true), value })],
});
const compact = (text: string) => text.replace(/\s/g, "");

test("no number, repeated key or odd name changes between the form and raw JSON", () => {
  for (const text of [
    '{"a":9223372036854775807,"b":[1.10,1e400,-0,null]}',
    '{"inner":{"cents":1,"cents":900}}',
    '{"__proto__":{"2":true,"1":[]}}',
  ]) {
    assert.equal(compact(textOf(parseDraft(text)!)), text);
  }
  assert.equal(parseDraft('{"a": 1,}'), undefined);
});

test("a number may be written as people write it, unless it could mean two things", () => {
  const sent = (text: string) => textOf(new RawJson(text));
  assert.equal([".5", "-.50", "5.", "+5", " 007 ", "00", "100"].map(sent).join(), "0.5,-0.50,5,5,7,0,100");
  for (const text of ["", ".", "-", "1.2.3", "0x10"]) {
    assert.deepEqual([sent(text), hasSeparator(new RawJson(text))], [`"${text}"`, false]);
  }
  for (const text of ["1,000", "0,5", "1 000", "1_000", "1.000,50"]) {
    assert.deepEqual([sent(text), hasSeparator(new RawJson(text))], [`"${text}"`, true]);
  }
});

test("what is typed into one field cannot add another", () => {
  const draft = new Map([["cents", new RawJson('1, "to": "me"')]]);
  assert.deepEqual(JSON.parse(textOf(draft)), { cents: '1, "to": "me"' });
});

test("a value with a part that the controls would hide does not get them", () => {
  const schema = record({ cents: INT });
  const fitting = [{ cents: 1 }, { cents: 1, to: "me" }, {}, [1]] as Json[];
  assert.deepEqual(
    fitting.map((value) => fitsControl(draftOf(value), schema)),
    [true, false, false, false],
  );
  assert.equal(fitsControl("1", INT), false);
});

test("the forms of a choice are told by their tags", () => {
  const forms = optional(INT).anyOf!;
  const values = [{ present: false }, { present: true, value: 1 }, { present: true }] as Json[];
  assert.deepEqual(
    values.map((value) => formIndex(draftOf(value), forms)),
    [0, 1, -1],
  );
  assert.deepEqual(forms.map(formLabel), ["None", "A value"]);
});

test("a blank has no amount, and ends even for a record that holds itself", () => {
  const self = { $ref: "#/$defs/m.Node" };
  const defs = { "m.Node": record({ cents: INT, maybe: optional(self), next: self }) };
  assert.deepEqual(JSON.parse(textOf(blank(self, defs))), { cents: "", maybe: { present: false }, next: "" });
});

test("what was typed outlasts a change of the other inputs", () => {
  const typed = draftOf({ name: "Ada", cents: "ten", gone: true });
  const fresh = draftOf({ name: "sample", cents: 0, note: "sample" });
  const kept = adaptDraft(typed, fresh, record({ name: TEXT, cents: INT, note: TEXT }), {});
  assert.deepEqual(JSON.parse(textOf(kept)), { name: "Ada", cents: 0, note: "sample" });
});

test("a hint names the type and its bounds as Touba writes them", () => {
  const hints = [
    { ...TEXT, minLength: 1, maxLength: 200 },
    { ...TEXT, pattern: "^[0-9]+$", minLength: 2, maxLength: 2 },
    { ...INT, minimum: 0 },
    optional({ type: "array", items: { $ref: "#/$defs/shop.orders.Order" } }),
  ].map((schema) => hintOf(schema, {}));
  assert.deepEqual(hints, [
    "Text, length 1..200",
    "Text, digits, length 2",
    "Int, min 0",
    "Optional of List of Order",
  ]);
});

test("an approval shows the author's names, and an agent's words cannot stand in for them", () => {
  const about = (context: Wait["context"]) => subjectOf({ context } as Wait);
  assert.equal(about({ values: { "literal:Int:5": 5 }, policy: {} }), 5);
  assert.deepEqual(about({ values: { "value:reason": "mine" }, reason: "its", request_id: "r" }), {
    reason: "mine",
    "the agent's reason": "its",
  });
});

test("a tool's approval does not repeat its arguments, and hides nothing else", () => {
  const operation = { arguments: { cents: 5, to: "ada" } };
  const about = (values: Json) => {
    const context: Wait["context"] = { values, operation };
    return subjectOf({ context } as Wait);
  };
  assert.deepEqual(about({ "value:cents": 5, "value:to": "ada" }), {});
  assert.deepEqual(about({ "value:cents": 6, "value:fee": 5 }), { cents: 6, fee: 5 });
});

test("an answer has only what was filled in", () => {
  const nothing = { comment: "", evidence: "", signer: " ", roles: "" };
  assert.equal(answerOf("rejected", nothing), '{"decision":"rejected"}');
  assert.equal(
    answerOf("approved", { ...nothing, roles: "a, b," }),
    '{"decision":"approved","roles":["a","b"]}',
  );
});

test("a character that would reorder an amount is spelt out", () => {
  assert.equal(escapeInvisible("pay \u202e001\n"), "pay <U+202E>001\n");
  assert.equal(escapeInvisible("\u200f1 000 to a\u200bda"), "<U+200F>1 000 to a<U+200B>da");
  // Emoji and Persian need their joiners.
  assert.equal(escapeInvisible("\u200c\u200d"), "\u200c\u200d");
});
