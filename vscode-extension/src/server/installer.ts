// Runs uv or pip to install a wheel into a new environment, and says why they fail. It knows nothing of VS Code.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";

import { childEnv, type HostEnvironment, onPath, programIn } from "./locate";

const PYTHONS = ["python3", "python", "python3.14", "python3.13", "python3.12", "python3.11", "py"];
const IS_NEW_ENOUGH = "import sys; sys.exit(sys.version_info < (3, 11))";
const PROBE_MS = 20_000;
/** What pip and uv print when a request gets no answer. pip's last line then blames a missing version. */
const NO_CONNECTION = /connection broken by|Could not fetch URL|Max retries exceeded|error sending request/i;
const CHECK_THE_NETWORK = "Check the network, and any proxy";

export interface InstallProgress {
  step(message: string): void;
  line(text: string): void;
  signal: AbortSignal;
}

interface Step {
  /** The program's name in a message. */
  name: string;
  /** The message for when it cannot reach the network. */
  offline?: string;
}

const VENV: Step = { name: "venv" };
const PIP: Step = {
  name: "pip",
  offline: `pip cannot reach the package index. ${CHECK_THE_NETWORK} or index that pip is set to use.`,
};
const UV_VENV: Step = {
  name: "uv",
  offline: `uv found no Python 3.11 or later, and cannot download one. ${CHECK_THE_NETWORK}.`,
};
const UV_PIP: Step = {
  name: "uv",
  offline: `uv cannot reach the package index. ${CHECK_THE_NETWORK} or index that uv is set to use.`,
};

export class Installer {
  private readonly extras: string;
  private readonly options: { cwd: string; env: NodeJS.ProcessEnv; signal: AbortSignal; windowsHide: true };

  /** Programs start in `folder`, so that no file of the workspace configures them. */
  constructor(
    private readonly wheel: string,
    extras: string[],
    folder: string,
    private readonly host: HostEnvironment,
    private readonly progress: InstallProgress,
  ) {
    this.extras = extras.length ? `[${extras.join(",")}]` : "";
    this.options = { cwd: folder, env: childEnv(host), signal: progress.signal, windowsHide: true };
  }

  /** uv downloads a Python if the machine has none that is new enough. */
  async withUv(uv: string, environment: string): Promise<void> {
    this.progress.step("Creating an environment with uv…");
    await this.run(UV_VENV, uv, ["venv", "--color=never", "--no-project", "--python", ">=3.11", environment]);
    this.progress.step("Fetching its libraries…");
    // Unlike pip, uv leaves the compiling to the first start unless it is asked.
    const flags = ["--color=never", "--compile-bytecode", "--only-binary", "z3-solver"];
    const wanted = `touba-lsp${this.extras} @ ${pathToFileURL(this.wheel).href}`;
    await this.run(UV_PIP, uv, [
      "pip",
      "install",
      ...flags,
      "--python",
      programIn(environment, "python"),
      wanted,
    ]);
  }

  async withPip(python: string, environment: string): Promise<void> {
    this.progress.step("Creating an environment…");
    await this.run(VENV, python, ["-I", "-m", "venv", environment]);
    this.progress.step("Fetching its libraries…");
    // If the newest z3 has no wheel for this system, pip would otherwise compile it from its C++ source.
    const flags = ["--no-input", "--disable-pip-version-check", "--prefer-binary"];
    const args = ["-I", "-m", "pip", "install", ...flags, this.wheel + this.extras];
    await this.run(PIP, programIn(environment, "python"), args);
  }

  /** The first Python that can create an environment. Given arguments, the Microsoft Store's stub just fails. */
  async findPython(): Promise<string> {
    this.progress.step("Looking for Python…");
    const options = { ...this.options, timeout: PROBE_MS };
    const passes = (program: string, code: string) =>
      promisify(execFile)(program, ["-I", "-c", code], options).then(Boolean, () => false);
    let problem = "It needs Python 3.11 or later, and there is none on the PATH. Install Python, or uv.";
    for (const program of PYTHONS.flatMap((name) => onPath(name, this.host))) {
      if (!(await passes(program, IS_NEW_ENOUGH))) continue;
      if (await passes(program, "import ensurepip, venv")) return program;
      problem = `${program} cannot create environments. On Debian and Ubuntu, install python3-venv.`;
    }
    throw new Error(problem);
  }

  private async run({ name, offline }: Step, program: string, args: string[]): Promise<void> {
    const child = spawn(program, args, this.options);
    const lines: string[] = [];
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        this.progress.line(line);
        if (line.trim()) lines.push(line.trim());
        const fetched = /^Collecting ([\w.-]+)|^Downloading ([\w.-]+)/.exec(line);
        if (fetched) this.progress.step(`Fetching ${fetched[1] ?? fetched[2]}…`);
        if (/^(Installing collected|Prepared \d)/.test(line)) this.progress.step("Unpacking…");
      });
    }
    const [code] = (await once(child, "close")) as [number | null];
    if (code === 0) return;
    if (offline && lines.some((line) => NO_CONNECTION.test(line))) throw new Error(offline);
    // uv gives its error first, and then the causes on more lines.
    const start = lines.findLastIndex((line) => /^(error:|×)/.test(line));
    throw new Error(`${name} failed: ${lines.slice(start).slice(0, 4).join(" ")}`);
  }
}
