// What F5 must know before it can start. It asks only what has more than one answer.

import * as vscode from "vscode";

import { confirmRealRun } from "../run/confirming";
import type { Setup } from "../run/replies";
import type { Server } from "../server/server";
import { reasonOf, unlinked } from "../shared/messages";
import { answered, withoutIcons } from "./prompts";

type Values = Record<string, unknown>;

interface Entry {
  ref: string;
  parameters: string[];
}

interface Schema {
  type?: string;
  properties?: Record<string, Schema>;
  $defs?: object;
}

interface Form extends Pick<Setup, "unsaved" | "lacks"> {
  entry: string;
  schema: Schema;
  values: Values;
  tools: string[];
  agents: string[];
  externalWrites: string[];
  setupId: string;
}

/** What a user most likely wants to start comes first. */
const KINDS = ["strategy", "trigger", "skill", "function", "tool"];

const kindOf = (ref: string) => ref.slice(0, ref.indexOf(":"));
const nameOf = (ref: string) => ref.slice(ref.lastIndexOf("/") + 1);

function formArguments(uri: string, launch: Values): Values {
  const { entry, manifest, secrets, provider, model, approvalHost } = launch;
  return { uri, entry, manifest, secrets, provider, model, approvalHost };
}

export class Interview {
  /** For each file, the entry that was last launched. It only comes first in the list. */
  private readonly lastEntries = new Map<string, string>();
  // Only in memory, since inputs may hold a secret.
  private readonly lastValues = new Map<string, Values>();

  constructor(private readonly server: Server) {}

  /** The keys of `launch` that `given` lacks. */
  async about(uri: string, given: Values, offersEveryEntry: boolean): Promise<Values> {
    const entry = given.entry ?? (await this.entry(uri, offersEveryEntry));
    const key = `${uri} ${JSON.stringify(entry)}`;
    const asked = formArguments(uri, { ...given, entry });
    const inputs = this.lastValues.get(key);
    const isTrigger = typeof entry === "string" && kindOf(entry) === "trigger";
    const last = isTrigger ? { event: inputs } : { inputs };
    const form = await this.server.execute<Form>("touba.runForm", { ...asked, ...last, rehearse: true });
    const mode = given.rehearse === undefined ? await this.mode(asked, form) : {};
    if (!(given.rehearse ?? mode.rehearse)) await this.confirm(uri, { ...given, entry });
    const values = (given.inputs ?? given.event) ? undefined : await this.values(form);
    this.lastEntries.set(uri, form.entry);
    if (!values) return { entry, ...mode };
    this.lastValues.set(key, values);
    return { entry, ...mode, [kindOf(form.entry) === "trigger" ? "event" : "inputs"]: values };
  }

  /** Says what a real run would read unsaved or would lack, and throws if the user then declines. */
  async confirm(uri: string, launch: Values): Promise<void> {
    const asked = { ...formArguments(uri, launch), event: launch.event };
    await confirmRealRun(
      (unsaved) => this.server.execute<Form>("touba.runForm", { ...asked, unsaved }),
      "Debug",
    );
  }

  private async entry(uri: string, offersEveryEntry: boolean): Promise<string> {
    const { entries } = await this.server.execute<{ entries: Entry[] }>("touba.entries", { uri });
    const strategies = entries.filter(({ ref }) => kindOf(ref) === "strategy");
    const last = entries.find(({ ref }) => ref === this.lastEntries.get(uri));
    const [only, second] = strategies.length === 1 && !offersEveryEntry ? strategies : entries;
    if (!only) throw new Error("This file has no strategy, skill, function, tool or trigger to debug.");
    if (!second) return only.ref;
    const rank = (one: Entry) => (one === last ? -1 : KINDS.indexOf(kindOf(one.ref)));
    const items = entries
      .toSorted((one, other) => rank(one) - rank(other))
      .map(({ ref, parameters }) => ({
        ref,
        label: nameOf(ref),
        description: kindOf(ref) + (parameters.length ? ` of ${parameters.join(", ")}` : ""),
      }));
    const options = { placeHolder: "Where should it start?", ignoreFocusOut: true };
    return (await answered(vscode.window.showQuickPick(items, options))).ref;
  }

  private async mode(asked: Values, { entry, tools, agents }: Form): Promise<Values> {
    if (!tools.length && !agents.length && kindOf(entry) !== "trigger") return {};
    const real = await this.server.execute<Form>("touba.runForm", asked).catch(reasonOf);
    const rehearsal = {
      label: "Rehearse",
      detail: "You play the tools and the model. Nothing real is called.",
      description: typeof real === "string" ? withoutIcons(real) : "",
      keys: { rehearse: true },
    };
    const items: (vscode.QuickPickItem & { keys: Values })[] = [rehearsal];
    if (typeof real !== "string") {
      const writes = real.externalWrites.map(nameOf).join(", ");
      const detail = writes
        ? `$(warning) It can write to the outside, through ${writes}.`
        : "It calls real handlers.";
      const description = withoutIcons(real.lacks.map(({ text }) => text).join(" "));
      items.push({ label: "Run for Real", description, detail, keys: { setupId: real.setupId } });
    }
    const options = { placeHolder: `How should ${nameOf(entry)} run?`, ignoreFocusOut: true };
    return (await answered(vscode.window.showQuickPick(items, options))).keys;
  }

  private async values({ entry, schema, values }: Form): Promise<Values> {
    const filled: [string, unknown][] = [];
    for (const [name, value] of Object.entries(values)) {
      const own = { ...schema.properties?.[name], $defs: schema.$defs ?? {} };
      const isText = typeof value === "string";
      const json = (typed: string) => (isText ? JSON.stringify(typed) : typed);
      const options = {
        title: `${nameOf(entry)}: ${name} (${filled.length + 1} of ${Object.keys(values).length})`,
        prompt: isText ? "As plain text." : "As JSON.",
        ignoreFocusOut: true,
        validateInput: (typed: string) => this.complaint(name, json(typed), own),
      };
      let typed = isText ? value : JSON.stringify(value);
      // Enter can overtake the check of the last key, and `JSON.parse` would let a repeated key through.
      do typed = await answered(vscode.window.showInputBox({ ...options, value: typed }));
      while (await options.validateInput(typed));
      filled.push([name, JSON.parse(json(typed))]);
    }
    return Object.fromEntries(filled);
  }

  private async complaint(name: string, text: string, schema: Schema): Promise<string | undefined> {
    type Verdict = { misfits: { path: (string | number)[]; complaint: string }[] };
    const [wrong] = (await this.server.execute<Verdict>("touba.checkValue", { uri: "", text, schema }))
      .misfits;
    return wrong && unlinked(`${[name, ...wrong.path].join(".")} ${wrong.complaint}.`);
  }
}
