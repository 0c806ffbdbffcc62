// Reads {scope, texts, grammars} on standard input, and prints each text's tokens as [start, end, scopes].

const { readFileSync } = require("node:fs");
const { createRequire } = require("node:module");

const installed = createRequire(require.resolve("../../vscode-extension/package.json"));
const oniguruma = installed("vscode-oniguruma");
const textmate = installed("vscode-textmate");

function tokens(grammar, text) {
  const found = [];
  let state = textmate.INITIAL;
  let offset = 0;
  for (const line of text.split("\n")) {
    const content = line.replace(/\r$/, "");
    const result = grammar.tokenizeLine(content, state);
    for (const { startIndex, endIndex, scopes } of result.tokens) {
      found.push([offset + startIndex, offset + Math.min(endIndex, content.length), scopes]);
    }
    state = result.ruleStack;
    offset += line.length + 1;
  }
  return found;
}

async function main({ scope, texts, grammars }) {
  await oniguruma.loadWASM(readFileSync(installed.resolve("vscode-oniguruma/release/onig.wasm")).buffer);
  const raw = grammars.map((path) => JSON.parse(readFileSync(path, "utf8")));
  const registry = new textmate.Registry({
    onigLib: Promise.resolve(oniguruma),
    loadGrammar: async (name) => raw.find((one) => one.scopeName === name),
    getInjections: () => raw.filter((one) => one.injectionSelector).map((one) => one.scopeName),
  });
  const grammar = await registry.loadGrammar(scope);
  const results = texts.map((text) => {
    const before = process.cpuUsage();
    return { tokens: tokens(grammar, text), seconds: process.cpuUsage(before).user / 1e6 };
  });
  process.stdout.write(JSON.stringify(results));
}

main(JSON.parse(readFileSync(0, "utf8")));
