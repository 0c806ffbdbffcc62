import assert from "node:assert/strict";
import { test } from "node:test";

import { isLineFinished, isOneKeyShort } from "../src/completion/lineEndings";

const endings = { start: 8, words: ["Pay", "PayRefund", "else", "stop"], newName: "(?:^|[ .])[A-Z]\\w*$" };
const offers = [
  { label: "PayRefund", isPlain: false },
  { label: "else", isPlain: false },
  { label: "else if", isPlain: false },
  { label: "stop", isPlain: true },
];

void test("a whole word or a new name finishes the line, and part of a label does not", () => {
  const typed = ["", "Pa", "Pay", "PayR", "PayRefund", "Price", "sp", "stop", "else ", "else i"];
  assert.deepEqual(
    typed.filter((text) => isLineFinished(endings, offers, text)),
    ["Pay", "PayRefund", "Price", "stop", "else "],
  );
  assert.equal(isLineFinished({ ...endings, newName: null }, offers, "Price"), false);
});

void test("the key before the end matters only where VS Code cannot see that the word is whole", () => {
  assert.deepEqual(
    ["P", "Pa", "PayRefun", "els", "sto"].filter((text) => isOneKeyShort(endings, offers, text)),
    ["Pa", "PayRefun", "els"],
  );
});
