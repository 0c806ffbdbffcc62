// The Testing view's profile that plays scenarios with a live model: its settings, prompts and saved attempts.

import * as vscode from "vscode";
import { ResponseError } from "vscode-languageclient";

import { saveAsScenario } from "./run/dialogs";
import type { Server } from "./server/server";
import { escapeIcons, requireAnswer } from "./shared/messages";

const SECTION = "touba.liveTests";
const MAX_REPEAT = 1000;
/** The settings that `touba.test` takes under the same names. */
const PASSED_ON = ["allAgents", "repeat", "minPassRate", "jobs", "timeout"];
/** Begins the `contextValue` of a failure's message, which then has the button that saves its attempt. */
const ATTEMPT = "toubaAttempt:";

interface Setting {
  label: string;
  prompt: string;
  /** Converts what was typed, or returns undefined if it is not valid. */
  parse(typed: string): string | number | undefined;
  complaint: string;
}

const SETTINGS = {
  model: {
    label: "Model",
    prompt:
      "As provider:name. An agent in agent_models keeps its own. Leave it empty to use the same models as a run.",
    parse: (typed) => (/^$|^[^:\s]+:\S/.test(typed) ? typed : undefined),
    complaint: "Write provider:name, such as ollama:llama3.2.",
  },
  repeat: {
    label: "Repeats",
    prompt: "How many times each scenario is played. Every attempt sends its own requests.",
    parse: (typed) => (/^[1-9]\d*$/.test(typed) && Number(typed) <= MAX_REPEAT ? Number(typed) : undefined),
    complaint: `Write a whole number from 1 to ${MAX_REPEAT}.`,
  },
  minPassRate: {
    label: "Minimum Pass Rate",
    prompt: "The share of its attempts that a scenario must pass, from 0 to 1.",
    parse: (typed) => (typed && Number(typed) >= 0 && Number(typed) <= 1 ? Number(typed) : undefined),
    complaint: "Write a number from 0 to 1, such as 0.8.",
  },
} satisfies Record<string, Setting>;

type Key = keyof typeof SETTINGS;

function valueOf(key: Key): string {
  return String(vscode.workspace.getConfiguration(SECTION).get<string | number>(key) ?? "").trim();
}

/** Asks for a setting's value, and stores it in the workspace, since other projects have other models. */
async function askFor(key: Key, setting: Setting): Promise<void> {
  const typed = await requireAnswer(
    vscode.window.showInputBox({
      title: `Live Tests: ${setting.label}`,
      prompt: setting.prompt,
      value: valueOf(key),
      ignoreFocusOut: true,
      validateInput: (text) => (setting.parse(text.trim()) === undefined ? setting.complaint : undefined),
    }),
  );
  const isGlobal = !vscode.workspace.workspaceFolders?.length;
  await vscode.workspace.getConfiguration(SECTION).update(key, setting.parse(typed.trim()), isGlobal);
}

export async function configureLiveTests(): Promise<void> {
  const items = (Object.keys(SETTINGS) as Key[]).map((key) => ({
    key,
    label: SETTINGS[key].label,
    description: escapeIcons(valueOf(key)) || "the same as a run's",
  }));
  const { key } = await requireAnswer(vscode.window.showQuickPick(items, { title: "Live Tests" }));
  await askFor(key, SETTINGS[key]);
}

/** Sends `touba.test` with a live model, and asks for a model if no setting names one. */
export async function testLive<Reply>(
  server: Server,
  asked: object,
  token: vscode.CancellationToken,
): Promise<Reply> {
  const send = async () => {
    // A model that any other setting names is found without this.
    if (valueOf("model")) server.provider.need("models");
    await server.addNeededExtras();
    const settings = vscode.workspace.getConfiguration(SECTION);
    const passed = Object.fromEntries(PASSED_ON.map((key) => [key, settings.get<unknown>(key)]));
    const live = { ...passed, live: true, model: valueOf("model") || undefined };
    return server.execute<Reply>("touba.test", { ...asked, ...live }, token);
  };
  try {
    return await send();
  } catch (error) {
    if (!lacksModel(error)) throw error;
  }
  await askFor("model", {
    ...SETTINGS.model,
    prompt:
      "No setting names a model. Which one should decide, as provider:name? Its requests may cost money.",
    parse: (typed) => SETTINGS.model.parse(typed) || undefined,
  });
  return send();
}

function lacksModel(error: unknown): boolean {
  return error instanceof ResponseError && (error.data as { lacks?: string } | null)?.lacks === "model";
}

/** Asks before a live run that may not be meant, since the user has made it what every Run button does. */
export async function confirmLiveRun(): Promise<void> {
  const detail =
    "Its requests may cost money. You are asked because the live profile is selected as a default.";
  await requireAnswer(
    vscode.window.showWarningMessage("Run the scenarios with a live model?", { modal: true, detail }, "Run"),
  );
}

/** A failed attempt that the server has kept, so that it can be saved. */
export interface FailedAttempt {
  uri: string;
  attemptId: string;
  name: string;
  message: string;
}

export function attemptContext(attemptId: string): string {
  return ATTEMPT + attemptId;
}

/** What VS Code passes to a command in the menu of a test's message. */
export interface MessageContext {
  test?: vscode.TestItem;
  message?: vscode.TestMessage;
}

/** Saves the attempt behind a failure's message, or else the one that the user picks of `latest`. */
export async function saveAttempt(
  server: Server,
  latest: FailedAttempt[],
  { test, message }: MessageContext = {},
): Promise<void> {
  const context = message?.contextValue;
  const { uri, attemptId } =
    test?.uri && context?.startsWith(ATTEMPT)
      ? { uri: test.uri.toString(), attemptId: context.slice(ATTEMPT.length) }
      : await chooseAttempt(latest);
  await saveAsScenario(server, "Attempt", { uri, attemptId });
}

function chooseAttempt(attempts: FailedAttempt[]): Promise<FailedAttempt> {
  if (!attempts.length) throw new Error("No attempt has failed. Run a scenario with a live model first.");
  const items = attempts.map((attempt) => ({
    ...attempt,
    label: escapeIcons(attempt.name),
    detail: escapeIcons(attempt.message),
  }));
  const options = { placeHolder: "Which failed attempt should be saved?", matchOnDetail: true };
  return requireAnswer(vscode.window.showQuickPick(items, options));
}
