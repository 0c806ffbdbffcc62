import * as vscode from "vscode";

import { errorText } from "../shared/messages";
import { nameOf } from "../shared/refs";
import type { Services } from "../shared/services";
import { throttled } from "../shared/timing";
import { chooseEntry, saveScenario, saveTrace } from "./dialogs";
import type { PathHighlighter } from "./highlight";
import { type Handlers, PageBridge } from "./pageBridge";
import type { FormScreen, RunRequests, RunTarget, Screen } from "./pageProtocol";
import { type AcceptedVersions, confirmRealRun, onFilesChange, onUnsavedChange } from "./preflight";
import { requireTrust, type Run, type Runs, UNTRUSTED } from "./runs";
import type { Json, Schema, ValidationResult, WriteOutcome } from "./serverProtocol";

const REFRESH_EVERY_MS = 600;

/** The run view. It shows either the form of one entry or one run. */
export class RunPanel {
  subject: RunTarget | undefined;
  recording: Run | undefined;
  private form: FormScreen | undefined;
  /** A question before a real run is open. */
  private isAsking = false;
  private readonly bridge: PageBridge;
  private listener: vscode.Disposable | undefined;

  constructor(
    readonly panel: vscode.WebviewPanel,
    private readonly services: Services,
    private readonly runs: Runs,
    private readonly highlighter: PathHighlighter,
  ) {
    this.bridge = new PageBridge(panel, services.context, "run", this, this.handlers());
    const refreshSoon = throttled(REFRESH_EVERY_MS, async () => {
      if (this.subject && panel.visible) await this.refresh();
    });
    const listeners = vscode.Disposable.from(
      onFilesChange(refreshSoon, { json: true }),
      onUnsavedChange(refreshSoon),
      runs.onDidChange(refreshSoon),
      vscode.workspace.onDidChangeConfiguration(
        (change) => change.affectsConfiguration("touba") && refreshSoon(),
      ),
      vscode.workspace.onDidGrantWorkspaceTrust(() => this.subject && this.show(this.subject)),
      vscode.window.onDidChangeWindowState(({ focused }) => focused && refreshSoon()),
      services.server.onDidChangeState((state) => state === "running" && refreshSoon()),
      panel.onDidChangeViewState(() => {
        if (panel.active && this.recording) highlighter.show(this.recording);
        refreshSoon();
      }),
    );
    panel.onDidDispose(() => {
      listeners.dispose();
      this.subject = undefined;
      this.attach(undefined);
    });
  }

  get screen(): Screen | undefined {
    if (vscode.workspace.isTrusted) return this.recording?.screen ?? this.form;
    const title = "This workspace is not trusted";
    return { kind: "notice", title, text: UNTRUSTED, offer: "trust", subject: this.subject };
  }

  async show(given: RunTarget, complaint?: string): Promise<void> {
    // Runs and inputs are kept by URI, and the server escapes other characters in one than VS Code does.
    const subject = { ...given, uri: vscode.Uri.parse(given.uri).toString() };
    this.setSubject(subject);
    this.form = subject.runId ? undefined : { kind: "form", subject, complaint, unfinished: [] };
    this.attach(undefined);
    if (subject.runId && vscode.workspace.isTrusted) {
      const run = await this.runs.find({ ...subject, runId: subject.runId });
      if (subject === this.subject) this.attach(run);
    }
    await this.refresh(complaint);
  }

  async saveScenario(): Promise<void> {
    if (this.recording)
      await saveScenario(this.services.server, this.recording.record.subject, this.panel.viewColumn);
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

  private setSubject(subject: RunTarget): void {
    this.subject = subject;
    this.panel.title = `${subject.isRehearsal ? "Rehearsal" : "Real run"}: ${nameOf(subject.entry)}`;
    const name = subject.isRehearsal ? "rehearsed" : "current";
    const icon = (theme: string) =>
      vscode.Uri.joinPath(this.services.context.extensionUri, `media/run/${name}-${theme}.svg`);
    this.panel.iconPath = { light: icon("light"), dark: icon("dark") };
  }

  private attach(run: Run | undefined): void {
    this.listener?.dispose();
    this.highlighter.release(this.recording);
    this.recording = run;
    this.listener = run?.onDidChange(this.bridge.update);
    if (run) this.highlighter.show(run);
    this.bridge.update();
  }

  /** Reloads the run or the form, which depends on the source and the manifest. */
  private async refresh(complaint?: string): Promise<void> {
    const { subject, recording, runs } = this;
    if (!subject || !vscode.workspace.isTrusted) return;
    if (subject.runId) return recording?.refresh();
    const [form, unfinished] = await Promise.all([
      runs.form(subject).catch((error) => void (complaint = errorText(error))),
      runs.unfinished(subject.uri).catch(() => []),
    ]);
    if (subject !== this.subject) return;
    // The reason for a refused start stays across refreshes, until the form changes.
    if (form && JSON.stringify(form) === JSON.stringify(this.form?.form)) complaint ??= this.form?.complaint;
    this.form = { kind: "form", subject, form, complaint, unfinished };
    this.bridge.update();
  }

  private check(text: string, schema: Schema): Promise<ValidationResult> {
    return this.services.server.execute("touba.checkValue", { uri: this.subject?.uri, text, schema });
  }

  /** Parses JSON text, but only once the server confirms that no number in it would be rounded. */
  private async exactValue(text: string, schema: Schema): Promise<Json> {
    const { isExact, misfits } = await this.check(text, schema);
    const name = misfits[0]?.path.length ? `\`${misfits[0].path.join(".")}\`` : "a value";
    if (!isExact) throw new Error(`Nothing was sent: ${name} ${misfits[0]?.complaint}.`);
    return JSON.parse(text.replace(/^\ufeff/, "")) as Json;
  }

  private async start(text: string, setupId: string): Promise<void> {
    requireTrust();
    const { subject, form } = this.form ?? {};
    if (!subject || !form) return;
    const inputs = await this.exactValue(text, form.schema);
    const agreed: AcceptedVersions = new Map();
    const rehearse = () => this.show({ ...subject, isRehearsal: true });
    const ask = () =>
      confirmRealRun((unsaved) => this.runs.form(subject, unsaved), "Run", { agreed, rehearse });
    // A second click must not start a second run.
    if (subject !== this.subject || !(await this.confirm(subject, ask)) || subject !== this.subject) return;
    const run = this.runs.create(subject, form, inputs);
    run.agreed = agreed;
    this.setSubject(run.record.subject);
    this.attach(run);
    try {
      await run.start(setupId);
    } catch (error) {
      if (run === this.recording) await this.show(subject, errorText(error));
    }
  }

  /** Whether the user goes ahead. A rehearsal asks nothing, since it starts nothing. */
  private async confirm({ isRehearsal }: RunTarget, ask: () => Promise<unknown>): Promise<boolean> {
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

  private async confirmContinue(run: Run, verb: string, skipsLacks: boolean): Promise<boolean> {
    const ask = () =>
      confirmRealRun((unsaved) => run.setup(unsaved), verb, { agreed: run.agreed, skipsLacks });
    try {
      return await this.confirm(run.record.subject, ask);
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
        requireTrust();
        const run = this.recording;
        if (run?.record.subject.runId !== runId) return;
        const answers = answer ? { [answer.id]: await this.exactValue(answer.text, {}) } : {};
        if (await this.confirmContinue(run, answer ? "Answer" : "Resume", Boolean(answer)))
          await run.resume(answers, setupId);
      },
      retry: async ({ runId, setupId, generation, outcomes }) => {
        requireTrust();
        const run = this.recording;
        if (run?.record.subject.runId !== runId) return;
        const stated: Record<string, WriteOutcome> = {};
        for (const [id, text] of Object.entries(outcomes)) {
          const value = text === null ? {} : ((await this.exactValue(text, {})) as object);
          stated[id] = { ...value, applied: text !== null };
        }
        if (await this.confirmContinue(run, "Retry", false)) await run.retry(stated, setupId, generation);
      },
      cancel: () => this.cancel(),
      saveScenario: () => this.saveScenario(),
      saveTrace: async () => {
        const record = this.recording?.record;
        if (record) await saveTrace(this.services.server, record.subject, record.segments.flat());
      },
      show: (subject) => this.show(subject),
      chooseEntry: async () => {
        const { subject } = this;
        const entry = subject && (await chooseEntry(this.services.server, subject.uri));
        if (entry) await this.show({ uri: subject.uri, isRehearsal: subject.isRehearsal, entry });
      },
      manageTrust: () => vscode.commands.executeCommand("workbench.trust.manage"),
    };
  }
}
