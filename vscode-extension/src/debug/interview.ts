// What F5 must know before it can start. It asks only what has more than one answer.

import * as vscode from "vscode";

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

interface Form {
  entry: string;
  schema: Schema;
  values: Values;
  lack: string | null;
  tools: string[];
  agents: string[];
  externalWrites: string[];
  setupId: string;
}

/** What a user most likely wants to start comes first. */
const KINDS = ["strategy", "trigger", "skill", "function", "tool"];

const kindOf = (ref: string) => ref.slice(0, ref.indexOf(":"));
const nameOf = (ref: string) => ref.slice(ref.lastIndexOf("/") + 1);

export class Interview {
  // Only in memory, since inputs may hold a secret.
  private readonly lastEntries = new Map<string, string>();
  private readonly lastValues = new Map<string, Values>();

  constructor(private readonly server: Server) {}

  /** The keys of `launch` that `given` lacks. */
  async about(uri: string, given: Values, offersEveryEntry: boolean): Promise<Values> {
    const entry = given.entry ?? (await this.entry(uri, offersEveryEntry));
    const key = `${uri} ${JSON.stringify(entry)}`;
    const { manifest, secrets, provider, model, approvalHost } = given;
    const asked = { uri, entry, manifest, secrets, provider, model, approvalHost };
    const inputs = this.lastValues.get(key);
    const isTrigger = typeof entry === "string" && kindOf(entry) === "trigger";
    const last = isTrigger ? { event: inputs } : { inputs };
    const form = await this.server.execute<Form>("touba.runForm", { ...asked, ...last, rehearse: true });
    const mode = given.rehearse === undefined ? await this.mode(asked, form) : {};
    if (given.inputs ?? given.event) return { entry, ...mode };
    const values = await this.values(form);
    this.lastValues.set(key, values);
    return { entry, ...mode, [kindOf(form.entry) === "trigger" ? "event" : "inputs"]: values };
  }

  private async entry(uri: string, offersEveryEntry: boolean): Promise<string> {
    const { entries } = await this.server.execute<{ entries: Entry[] }>("touba.entries", { uri });
    const strategies = entries.filter(({ ref }) => kindOf(ref) === "strategy");
    const last = entries.find(({ ref }) => ref === this.lastEntries.get(uri));
    const [only, second] = strategies.length === 1 && !offersEveryEntry ? [last ?? strategies[0]] : entries;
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
    const { ref } = await answered(vscode.window.showQuickPick(items, options));
    this.lastEntries.set(uri, ref);
    return ref;
  }

  private async mode(asked: Values, { entry, tools, agents }: Form): Promise<Values> {
    if (!tools.length && !agents.length && kindOf(entry) !== "trigger") return {};
    const real = await this.server.execute<Form>("touba.runForm", asked).catch(reasonOf);
    const lack = typeof real === "string" ? real : real.lack && `${nameOf(entry)} ${real.lack}.`;
    const rehearsal = {
      label: "Rehearse",
      detail: "You play the tools and the model. Nothing real is called.",
      description: withoutIcons(lack ?? ""),
      keys: { rehearse: true },
    };
    const items: (vscode.QuickPickItem & { keys: Values })[] = [rehearsal];
    if (typeof real !== "string" && !lack) {
      const writes = real.externalWrites.map(nameOf).join(", ");
      const detail = writes
        ? `$(warning) It can write to the outside, through ${writes}.`
        : "It calls real handlers.";
      items.push({ label: "Run for Real", detail, keys: { setupId: real.setupId } });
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
      const box = vscode.window.showInputBox({
        title: `${nameOf(entry)}: ${name} (${filled.length + 1} of ${Object.keys(values).length})`,
        prompt: isText ? "As plain text." : "As JSON.",
        value: isText ? value : JSON.stringify(value),
        ignoreFocusOut: true,
        validateInput: (typed) => this.complaint(name, json(typed), own),
      });
      filled.push([name, JSON.parse(json(await answered(box)))]);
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
