import * as vscode from "vscode";

import { reasonOf } from "../shared/messages";
import type { Parts } from "../shared/parts";
import { chooseEntry } from "./choosing";
import { type Agreed, confirmRealRun } from "./confirming";
import { onFilesChange, onUnsavedChange } from "./fileChanges";
import { type Handlers, PageLink } from "./pageLink";
import type { Json, Schema, Verdict, WriteOutcome } from "./replies";
import type { Run } from "./run";
import { insistOnTrust, type Runs, UNTRUSTED } from "./runs";
import { saveScenario } from "./saving";
import type { FormScreen, RunRequests, Screen, Subject } from "./screens";
import type { Spotlight } from "./spotlight";
import { throttled } from "./throttle";
import { nameOf } from "./timeline/wording";

const REFRESH_EVERY_MS = 600;

/** The run view. It shows either the form of one entry or one run. */
export class RunPanel {
  subject: Subject | undefined;
  recording: Run | undefined;
  private form: FormScreen | undefined;
  /** A question before a real run is open. */
  private isAsking = false;
  private readonly link: PageLink;
  private listener: vscode.Disposable | undefined;

  constructor(
    readonly panel: vscode.WebviewPanel,
    private readonly parts: Parts,
    private readonly runs: Runs,
    private readonly spotlight: Spotlight,
  ) {
    this.link = new PageLink(panel, parts.context, "run", this, this.handlers());
    const refreshSoon = throttled(REFRESH_EVERY_MS, async () => {
      if (this.subject && panel.visible) await this.refresh();
    });
    const held = vscode.Disposable.from(
      onFilesChange(refreshSoon, { json: true }),
      onUnsavedChange(refreshSoon),
      runs.onDidChange(refreshSoon),
      vscode.workspace.onDidChangeConfiguration(
        (change) => change.affectsConfiguration("touba") && refreshSoon(),
      ),
      vscode.workspace.onDidGrantWorkspaceTrust(() => this.subject && this.show(this.subject)),
      vscode.window.onDidChangeWindowState(({ focused }) => focused && refreshSoon()),
      parts.server.onDidChangeState((state) => state === "running" && refreshSoon()),
      panel.onDidChangeViewState(() => {
        if (panel.active && this.recording) spotlight.show(this.recording);
        refreshSoon();
      }),
    );
    panel.onDidDispose(() => {
      held.dispose();
      this.subject = undefined;
      this.hold(undefined);
    });
  }

  get screen(): Screen | undefined {
    if (vscode.workspace.isTrusted) return this.recording?.screen ?? this.form;
    const title = "This workspace is not trusted";
    return { kind: "notice", title, text: UNTRUSTED, offer: "trust", subject: this.subject };
  }

  async show(given: Subject, complaint?: string): Promise<void> {
    // Runs and inputs are kept by URI, and the server escapes other characters in one than VS Code does.
    const subject = { ...given, uri: vscode.Uri.parse(given.uri).toString() };
    this.turnTo(subject);
    this.form = subject.runId ? undefined : { kind: "form", subject, complaint, unfinished: [] };
    this.hold(undefined);
    if (subject.runId && vscode.workspace.isTrusted) {
      const run = await this.runs.find({ ...subject, runId: subject.runId });
      if (subject === this.subject) this.hold(run);
    }
    await this.refresh(complaint);
  }

  async saveScenario(): Promise<void> {
    if (this.recording)
      await saveScenario(this.parts.server, this.recording.record.subject, this.panel.viewColumn);
  }

  async cancel(): Promise<void> {
    const run = this.recording;
    if (run?.screen.canRetry && run.record.writes.length) {
      const detail = "It can then no longer be retried, and a new run would make its writes again.";
      if (!(await vscode.window.showWarningMessage("Give up this run?", { modal: true, detail }, "Give Up")))
        return;
    }
    await run?.cancel();
  }

  private turnTo(subject: Subject): void {
    this.subject = subject;
    this.panel.title = `${subject.isRehearsal ? "Rehearsal" : "Real run"}: ${nameOf(subject.entry)}`;
    const name = subject.isRehearsal ? "rehearsed" : "current";
    const icon = (theme: string) =>
      vscode.Uri.joinPath(this.parts.context.extensionUri, `media/run/${name}-${theme}.svg`);
    this.panel.iconPath = { light: icon("light"), dark: icon("dark") };
  }

  private hold(run: Run | undefined): void {
    this.listener?.dispose();
    this.spotlight.release(this.recording);
    this.recording = run;
    this.listener = run?.onDidChange(this.link.update);
    if (run) this.spotlight.show(run);
    this.link.update();
  }

  /** The form follows the source, and the warning of external writes follows the manifest. */
  private async refresh(complaint?: string): Promise<void> {
    const { subject, recording, runs } = this;
    if (!subject || !vscode.workspace.isTrusted) return;
    if (subject.runId) return recording?.refresh();
    const [form, unfinished] = await Promise.all([
      runs.form(subject).catch((error) => void (complaint = reasonOf(error))),
      runs.unfinished(subject.uri).catch(() => []),
    ]);
    if (subject !== this.subject) return;
    // Why a start was turned away holds until the form changes, however often it is looked at again.
    if (form && JSON.stringify(form) === JSON.stringify(this.form?.form)) complaint ??= this.form?.complaint;
    this.form = { kind: "form", subject, form, complaint, unfinished };
    this.link.update();
  }

  private check(text: string, schema: Schema): Promise<Verdict> {
    return this.parts.server.execute("touba.checkValue", { uri: this.subject?.uri, text, schema });
  }

  /** Only a text that the server has found exact may go through JavaScript's numbers. */
  private async exactValue(text: string, schema: Schema): Promise<Json> {
    const { isExact, misfits } = await this.check(text, schema);
    const name = misfits[0]?.path.length ? `\`${misfits[0].path.join(".")}\`` : "a value";
    if (!isExact) throw new Error(`Nothing was sent: ${name} ${misfits[0]?.complaint}.`);
    return JSON.parse(text.replace(/^\ufeff/, "")) as Json;
  }

  private async start(text: string, setupId: string): Promise<void> {
    insistOnTrust();
    const { subject, form } = this.form ?? {};
    if (!subject || !form) return;
    const inputs = await this.exactValue(text, form.schema);
    const agreed: Agreed = new Map();
    const rehearse = () => this.show({ ...subject, isRehearsal: true });
    const ask = () =>
      confirmRealRun((unsaved) => this.runs.form(subject, unsaved), "Run", { agreed, rehearse });
    // A second click must not start a second run.
    if (subject !== this.subject || !(await this.agrees(subject, ask)) || subject !== this.subject) return;
    const run = this.runs.create(subject, form, inputs);
    run.agreed = agreed;
    this.turnTo(run.record.subject);
    this.hold(run);
    try {
      await run.start(setupId);
    } catch (error) {
      if (run === this.recording) await this.show(subject, reasonOf(error));
    }
  }

  /** Whether the user goes ahead. A rehearsal asks nothing, since it starts nothing. */
  private async agrees({ isRehearsal }: Subject, ask: () => Promise<unknown>): Promise<boolean> {
    if (isRehearsal) return true;
    if (this.isAsking) return false;
    this.isAsking = true;
    try {
      await ask();
      return true;
    } catch (error) {
      if (error instanceof vscode.CancellationError) return false;
      throw error;
    } finally {
      this.isAsking = false;
    }
  }

  private async mayGoOn(run: Run, verb: string, skipsLacks: boolean): Promise<boolean> {
    const ask = () =>
      confirmRealRun((unsaved) => run.setup(unsaved), verb, { agreed: run.agreed, skipsLacks });
    try {
      return await this.agrees(run.record.subject, ask);
    } catch (error) {
      // It may have ended elsewhere a moment ago.
      await run.refresh();
      throw error;
    }
  }

  private handlers(): Handlers<RunRequests> {
    return {
      check: ({ text, schema }) => this.check(text, schema),
      start: ({ text, setupId }) => this.start(text, setupId),
      resume: async ({ runId, setupId, answer }) => {
        insistOnTrust();
        const run = this.recording;
        if (run?.record.subject.runId !== runId) return;
        const answers = answer ? { [answer.id]: await this.exactValue(answer.text, {}) } : {};
        if (await this.mayGoOn(run, answer ? "Answer" : "Resume", Boolean(answer)))
          await run.resume(answers, setupId);
      },
      retry: async ({ runId, setupId, generation, outcomes }) => {
        insistOnTrust();
        const run = this.recording;
        if (run?.record.subject.runId !== runId) return;
        const stated: Record<string, WriteOutcome> = {};
        for (const [id, text] of Object.entries(outcomes)) {
          const value = text === null ? {} : ((await this.exactValue(text, {})) as object);
          stated[id] = { ...value, applied: text !== null };
        }
        if (await this.mayGoOn(run, "Retry", false)) await run.retry(stated, setupId, generation);
      },
      cancel: () => this.cancel(),
      saveScenario: () => this.saveScenario(),
      show: (subject) => this.show(subject),
      chooseEntry: async () => {
        const { subject } = this;
        const entry = subject && (await chooseEntry(this.parts.server, subject.uri));
        if (entry) await this.show({ uri: subject.uri, isRehearsal: subject.isRehearsal, entry });
      },
      manageTrust: () => vscode.commands.executeCommand("workbench.trust.manage"),
    };
  }
}
