// Serves an ES module over the channel that `Channel` in `loader.py` describes.

import { readFileSync, realpathSync } from "node:fs";
import { connect, Socket } from "node:net";
import { pathToFileURL } from "node:url";
import { inspect } from "node:util";

const MAX_TEXT = 1_000_000;

const [address, path, maxBytes, sendsTracebacks] = process.argv.splice(2);
const url = pathToFileURL(realpathSync(path)).href;
const channel = connected();
const exported = {};
const controllers = new Map();

// The socket to the runtime: a descriptor, or on Windows a port that wants the token on our input.
function connected() {
  const [host, port] = address.split(":");
  if (!port) return new Socket({ fd: Number(address), readable: true, writable: true });
  const socket = connect(Number(port), host).setNoDelay();
  socket.write(readFileSync(0));
  return socket;
}

// Providers may call the two recorders, but our traces have no place for what they report.
const ignore = () => {};
const ARGUMENTS = {
  decide: (request, signal) => [request, { signal, recordProviderCost: ignore, recordProviderMetadata: ignore }],
  attest: (question, signal) => [{ ...question, signal }],
  resolve_initiator: (facts) => [facts],
};

// `JSON.stringify` would quietly write `null` for NaN and `{}` for a Map.
function onlyJson(_key, value) {
  const isLost =
    ["function", "symbol"].includes(typeof value) ||
    (typeof value === "number" && !Number.isFinite(value)) ||
    (value === undefined && Array.isArray(this)) ||
    [Map, Set, Promise, Error].some((kind) => value instanceof kind);
  if (isLost) throw new TypeError();
  return value;
}

function send(call, verb, value) {
  let payload;
  try {
    payload = JSON.stringify(value, onlyJson) ?? "null";
  } catch {
    [verb, payload] = ["not_json", "null"];
  }
  if (Buffer.byteLength(payload) > Number(maxBytes)) [verb, payload] = ["too_large", "null"];
  channel.write(`${call} ${verb} ${payload}\n`);
}

// The file and line of each frame, innermost first. The message comes before them, and may look like one.
function framesOf({ stack, message }) {
  if (typeof stack !== "string") return [];
  const at = stack.indexOf(`: ${message}\n`);
  const rest = at < 0 ? stack : stack.slice(at + `: ${message}`.length);
  return [...rest.matchAll(/^ {4}at (?:[^\n(]* \(|async )?((?:(?:file:\/\/)?\/|[A-Za-z]:\\|\\\\).*):(\d+):\d+\)?$/gm)]
    .map(([, file, line]) => [file, Number(line)])
    .filter(([file]) => file !== import.meta.url);
}

// The text of an exception may hold a secret, so it is left out unless it was asked for.
function described(error) {
  const kind = [SyntaxError, TypeError, RangeError, ReferenceError].find((one) => error instanceof one) ?? Error;
  const frames = error instanceof Error ? framesOf(error) : [];
  const text = sendsTracebacks === "1" ? inspect(error) : "";
  return {
    error: kind.name,
    line: frames.find(([file]) => file === url)?.[1] ?? null,
    // Unlike `error.name`, the name of a class is never copied from a server's reply.
    type: (error instanceof Error && error.constructor.name) || kind.name,
    frames,
    // A buffer replaces half of a surrogate pair, which the runtime would refuse.
    text: Buffer.from(text.slice(0, MAX_TEXT)).toString(),
    is_cut_off: text.length > MAX_TEXT,
  };
}

async function load(wanted) {
  const module = await import(url);
  // `decide.metadata` is a property of whichever export was found for the role `decide`.
  const lookUp = ([name, property]) => (property ? exported[name]?.[property] : module[name]);
  const present = {};
  for (const [role, names] of Object.entries(wanted)) {
    exported[role] = names.map((name) => lookUp(name.split("."))).find((one) => one != null);
    if (exported[role] !== undefined) present[role] = typeof exported[role] === "function";
  }
  return present;
}

function perform(verb, payload, signal) {
  if (verb === "load") return load(payload);
  if (verb === "read") return exported[payload];
  const callback = exported[verb];
  return callback(...ARGUMENTS[verb](payload, signal));
}

async function take(line) {
  const [call, verb] = line.split(" ", 2);
  if (verb === "cancel") return controllers.get(call)?.abort();
  const controller = new AbortController();
  controllers.set(call, controller);
  try {
    const payload = JSON.parse(line.slice(call.length + verb.length + 2));
    send(call, "returned", await perform(verb, payload, controller.signal));
  } catch (error) {
    send(call, "raised", described(error));
  } finally {
    controllers.delete(call);
  }
}

// An exception in a timer, or in a promise that nobody awaits, ends the process and so every open call.
process.on("uncaughtExceptionMonitor", (error) => {
  if (process.listenerCount("uncaughtException")) return;
  for (const call of controllers.keys()) send(call, "raised", described(error));
});

function leave() {
  for (const controller of controllers.values()) controller.abort();
  setImmediate(() => process.exit(0));
}

// `readline` is no use here: some versions also end a line at U+2028, which a JSON string may hold.
let unfinished = "";
function receive(chunk) {
  const lines = chunk.split("\n");
  lines[0] = unfinished + lines[0];
  unfinished = lines.pop();
  lines.forEach(take);
}

channel.setEncoding("utf8").on("data", receive).on("end", leave).on("error", leave);
