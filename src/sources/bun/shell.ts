import { AsyncLocalStorage } from "node:async_hooks";
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import which from "which";
import { ancestry, isFolder } from "../paths.ts";
import { toScript } from "./script.ts";
import { exitStatus } from "./spawn.ts";

interface ShellSettings {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  quiet?: boolean;
  signal?: AbortSignal;
  throws: boolean;
}

function withReaders(outcome: CommandOutput) {
  const { stdout } = outcome;
  return {
    ...outcome,
    text: (encoding?: BufferEncoding): string => stdout.toString(encoding),
    json: (): unknown => JSON.parse(stdout.toString()),
    bytes: (): Uint8Array => new Uint8Array(stdout),
    arrayBuffer: (): ArrayBuffer => new Uint8Array(stdout).buffer,
    blob: (): Blob => new Blob([stdout]),
  };
}

type Output = ReturnType<typeof withReaders>;

class ShellError extends Error {
  override name = "ShellError";

  constructor(outcome: CommandOutput) {
    // Bun gives only the code, which tells a model nothing.
    const reason = outcome.stderr.toString().trim().slice(-2000);
    super(`Failed with exit code ${outcome.exitCode}${reason && `: ${reason}`}`);
    Object.assign(this, withReaders(outcome));
  }
}

class Command implements PromiseLike<Output> {
  readonly #start: () => Promise<Output>;
  readonly #settings: ShellSettings;
  #output: Promise<Output> | undefined;

  constructor(pieces: readonly string[], values: readonly unknown[], settings: ShellSettings) {
    this.#start = () => runInBash(pieces, values, settings);
    this.#settings = settings;
  }

  readonly cwd = (cwd: string): this => this.#set({ cwd });
  readonly env = (env: NodeJS.ProcessEnv | undefined): this => this.#set({ env });
  readonly quiet = (quiet = true): this => this.#set({ quiet });
  readonly throws = (throws: boolean): this => this.#set({ throws });
  readonly nothrow = (): this => this.throws(false);

  readonly text = async (encoding?: BufferEncoding): Promise<string> => (await this.quiet()).text(encoding);
  readonly json = async (): Promise<unknown> => (await this.quiet()).json();
  readonly bytes = async (): Promise<Uint8Array> => (await this.quiet()).bytes();
  readonly arrayBuffer = async (): Promise<ArrayBuffer> => (await this.quiet()).arrayBuffer();
  readonly blob = async (): Promise<Blob> => (await this.quiet()).blob();

  async *lines(): AsyncGenerator<string> {
    yield* (await this.text()).split(/\r?\n/);
  }

  // oxlint-disable-next-line unicorn/no-thenable
  readonly then: Promise<Output>["then"] = (...handlers) => this.#run().then(...handlers);
  readonly catch: Promise<Output>["catch"] = (handler) => this.#run().catch(handler);
  readonly finally: Promise<Output>["finally"] = (handler) => this.#run().finally(handler);

  #set(settings: Partial<ShellSettings>): this {
    Object.assign(this.#settings, settings);
    return this;
  }

  #run(): Promise<Output> {
    return (this.#output ??= this.#start());
  }
}

export interface Shell {
  (template: TemplateStringsArray, ...values: unknown[]): PromiseLike<unknown>;
  cwd(cwd: string | undefined): Shell;
  env(env: NodeJS.ProcessEnv | undefined): Shell;
  throws(throws: boolean): Shell;
  nothrow(): Shell;
}

/** `Bun.$`. It runs on bash, whose language includes that of Bun's shell. */
export function createShell(): Shell {
  const defaults: ShellSettings = { throws: true };
  const set = (settings: Partial<ShellSettings>): Shell => {
    Object.assign(defaults, settings);
    return shell;
  };
  const tag = (template: TemplateStringsArray, ...values: unknown[]): Command => {
    if (!Array.isArray(template?.raw)) throw new TypeError("Bun.$ is a template tag. Write: Bun.$`command`");
    return new Command(template.raw, values, { ...defaults, signal: callSignal.getStore() });
  };
  const shell: Shell = Object.assign(tag, {
    ShellError,
    cwd: (cwd: string | undefined) => set({ cwd }),
    env: (env: NodeJS.ProcessEnv | undefined) => set({ env }),
    throws: (throws: boolean) => set({ throws }),
    nothrow: () => set({ throws: false }),
  });
  return shell;
}

/** How long a cancelled command has to end by itself. */
const KILL_GRACE_MS = 5000;
const WSL_FOLDER = /[\\/](System32|Sysnative|WindowsApps)$/i;

interface CommandOutput {
  readonly stdout: Buffer;
  readonly stderr: Buffer;
  readonly exitCode: number;
}

/** Runs a template of `Bun.$` through zx. */
async function runInBash(
  pieces: readonly string[],
  values: readonly unknown[],
  settings: ShellSettings,
): Promise<Output> {
  const { cwd = process.cwd(), env = process.env, quiet } = settings;
  // A command that a tool starts after its cancellation is clean-up, and so is not aborted.
  const abort = settings.signal?.aborted ? undefined : settings.signal;
  const [{ $ }, { text, input }] = await Promise.all([import("zx/core"), toScript(pieces, values)]);
  const shell = findBash();
  if (!shell) {
    const needed = process.platform === "win32" ? "Git for Windows" : "bash";
    throw new Error(`On Node, Bun.$ needs ${needed} on the PATH. Install it, or run Toolwright under Bun.`);
  }
  if (!isFolder(cwd)) throw new Error(`Cannot run a command in ${cwd}: there is no such folder.`);
  abort?.throwIfAborted();

  const store = { stdout: [] as Buffer[], stderr: [] as Buffer[], stdall: [] };
  const hasGroup = abort !== undefined && process.platform !== "win32";
  const tag = $({
    shell,
    detached: hasGroup,
    cwd,
    // A first-level bash whose input is a socket takes itself for a remote login, and runs ~/.bashrc.
    env: { ...env, SHLVL: String(Number(env["SHLVL"]) || 1) },
    input,
    store,
    prefix: "",
    postfix: "",
    quote: String,
    nothrow: true,
    spawn: spawnUnread,
    log(entry) {
      // Both streams go to stderr, since stdout may carry the protocol.
      if (!quiet && (entry.kind === "stdout" || entry.kind === "stderr")) process.stderr.write(entry.data);
    },
  });
  const running = tag`${text}`;
  // Killing a group does not need ps, with which zx finds the children. Both ways throw if all have just ended.
  const kill = async (signal: NodeJS.Signals): Promise<unknown> =>
    hasGroup ? process.kill(-running.pid!, signal) : running.kill(signal);
  let forcedKill: NodeJS.Timeout | undefined;
  const stop = (): void => {
    kill("SIGTERM").catch(() => {});
    // A process can ignore SIGTERM, and one that is being forked at that moment misses it.
    forcedKill = setTimeout(() => void kill("SIGKILL").catch(() => {}), KILL_GRACE_MS);
  };
  abort?.addEventListener("abort", stop);
  const { exitCode, signal, cause } = await running;
  clearTimeout(forcedKill);
  abort?.removeEventListener("abort", stop);
  abort?.throwIfAborted();
  if (cause) throw new Error(`Cannot run a command in ${cwd}: ${cause.message}`, { cause });
  const outcome = {
    stdout: Buffer.concat(store.stdout),
    stderr: Buffer.concat(store.stderr),
    exitCode: exitStatus(exitCode, signal),
  };
  if (outcome.exitCode !== 0 && settings.throws) throw new ShellError(outcome);
  return withReaders(outcome);
}

/** On Windows, the first `bash` on the PATH is often WSL's, which runs in Linux, with other programs and paths. */
export function findBash(): string | undefined {
  if (process.platform !== "win32") return which.sync("bash", { nothrow: true }) ?? undefined;
  const onPath = (name: string): readonly string[] => which.sync(name, { all: true, nothrow: true }) ?? [];
  // Git puts only its cmd or mingw64\bin folder on the PATH, and keeps bash in bin.
  const ofGit = onPath("git")
    .flatMap((git) => ancestry(dirname(git)).slice(1, 3))
    .map((folder) => join(folder, "bin", "bash.exe"))
    .find((file) => existsSync(file));
  return ofGit ?? onPath("bash").find((file) => !WSL_FOLDER.test(dirname(file)));
}

/** A command need not read all of its input, but zx leaves the error that follows unhandled. */
const spawnUnread = ((...args: Parameters<typeof spawn>) => {
  const child = spawn(...args);
  child.stdin?.on("error", () => {});
  return child;
}) as typeof spawn;

/** The signal of the call whose code is running. `Bun.$` takes none, so a tool could not stop its own commands. */
export const callSignal = new AsyncLocalStorage<AbortSignal>();
