// The rows of the run history, apart from the editor. docs/reference/protocol.md describes the replies.

import type { RunTarget } from "./pageProtocol";

/** A run in the reply to `touba.runHistory`. */
export interface PastRun {
  runId: string;
  entry: string;
  name: string;
  uri: string;
  project: string;
  rehearsal: boolean;
  startedAt: string;
  status: string;
  standing: string;
  inputs: string | null;
  writes: string | null;
  hasUnknownWrite: boolean;
  canResume: boolean;
  canRetry: boolean;
  revision: string;
}

/** A step in the reply to `touba.runSteps`. */
export interface PastStep {
  kind: string;
  state: string;
  title: string;
  details: string[];
  nodeId: string | null;
}

/** What a row shows. All of it is plain text. */
export interface RowLook {
  label: string;
  description: string;
  tooltip: string;
  /** A codicon, and the id of a theme's colour for it. */
  icon: [string, string?];
  /** The words that the menus in package.json test for. */
  abilities?: string;
}

const [GOOD, BAD, WAITING] = ["testing.iconPassed", "testing.iconFailed", "list.warningForeground"];
const STATUS_ICONS: Record<string, RowLook["icon"]> = {
  running: ["loading~spin"],
  waiting: ["debug-pause", WAITING],
  interrupted: ["debug-disconnect", WAITING],
  success: ["pass", GOOD],
  failure: ["error", BAD],
  finished: ["circle-large-outline"],
};
const STEP_ICONS: Record<string, string> = {
  call: "tools",
  approval: "shield",
  question: "question",
  decision: "hubot",
};

/** `project` names the run's project, if the list has several. */
export function lookOfRun(run: PastRun, now: Date, project?: string): RowLook {
  const started = new Date(run.startedAt);
  const isToday = started.toDateString() === now.toDateString();
  const time = started.toLocaleString(undefined, {
    dateStyle: isToday ? undefined : "short",
    timeStyle: "short",
  });
  const [icon, colour] = STATUS_ICONS[run.status] ?? ["circle-slash"];
  const lines = [
    `${run.rehearsal ? "Rehearsal" : "Real run"} of ${run.name}: ${run.standing}`,
    run.writes,
    run.inputs && `Inputs: ${run.inputs}`,
    `Started ${started.toLocaleString()}`,
    run.runId,
  ];
  return {
    label: run.rehearsal ? `${run.name} (rehearsal)` : run.name,
    description: [run.standing, time, project, run.inputs].filter(Boolean).join(" · "),
    tooltip: lines.filter(Boolean).join("\n"),
    // A write that may have been made matters more than how the run ended.
    icon: run.hasUnknownWrite ? ["warning", BAD] : [run.rehearsal ? "beaker" : icon, colour],
    abilities: [
      "run",
      run.canResume && "resumable",
      run.canRetry && "retryable",
      run.status !== "running" && "idle",
    ]
      .filter(Boolean)
      .join(" "),
  };
}

export function lookOfStep({ kind, state, title, details }: PastStep): RowLook {
  return {
    label: title,
    description: details.join(" · "),
    tooltip: [title, ...details].join("\n"),
    icon: [STEP_ICONS[kind] ?? "circle-outline", { failed: BAD, open: WAITING }[state]],
  };
}

/** Two projects may each have a run with an id that their author chose. */
export function keyOf({ project, runId }: PastRun): string {
  return `${project} ${runId}`;
}

/** Joins the lists of a workspace's folders, newest first. Folders inside each other list the same runs. */
export function merged(lists: PastRun[][]): PastRun[] {
  const runs = new Map(lists.flat().map((run) => [keyOf(run), run]));
  return [...runs.values()].sort((one, other) => Date.parse(other.startedAt) - Date.parse(one.startedAt));
}

export function targetOf({ uri, entry, rehearsal, runId }: PastRun): Required<RunTarget> {
  return { uri, entry, isRehearsal: rehearsal, runId };
}
