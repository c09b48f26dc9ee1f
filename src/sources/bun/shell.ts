import { runInBash, type CommandOutput, type RunSettings } from "./bash.ts";
import { callSignal } from "./cancel.ts";

interface ShellSettings extends RunSettings {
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

/** A command, which starts when it is first awaited or read. */
class Command implements PromiseLike<Output> {
  readonly #start: (settings: ShellSettings) => Promise<CommandOutput>;
  readonly #settings: ShellSettings;
  #output: Promise<Output> | undefined;

  constructor(start: (settings: ShellSettings) => Promise<CommandOutput>, settings: ShellSettings) {
    this.#start = start;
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
    return (this.#output ??= this.#start(this.#settings).then((outcome) => {
      if (outcome.exitCode !== 0 && this.#settings.throws) throw new ShellError(outcome);
      return withReaders(outcome);
    }));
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
  const set = (settings: Partial<ShellSettings>): Shell => (Object.assign(defaults, settings), shell);
  const tag = (template: TemplateStringsArray, ...values: unknown[]): Command => {
    if (!Array.isArray(template?.raw)) throw new TypeError("Bun.$ is a template tag. Write: Bun.$`command`");
    const signal = callSignal.getStore();
    return new Command((settings) => runInBash(template.raw, values, settings), { ...defaults, signal });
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
