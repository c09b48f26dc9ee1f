import { AsyncLocalStorage } from "node:async_hooks";
import childProcess from "node:child_process";
import { Console } from "node:console";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { isRecord, getOwn } from "../core/json.ts";

/** The real standard output, once it is reserved. */
export interface Stdout {
  write(text: string): void;
  readonly writableLength: number;
  /** Resolves when all that was written has left the process, or no longer can. */
  flush(): Promise<void>;
}

const bun = process.versions["bun"] ? (getOwn(globalThis, "Bun") as Bun) : undefined;

let reserved: Stdout | undefined;
let isWritingReserved = false;

/** Marks the code that a load has started. The mark stops counting when that load ends. */
const loads = new AsyncLocalStorage<{ isRunning: boolean }>();
let runningLoads = 0;

/** Undoes the interception of standard output. It is set only while that is active. */
let restore: (() => void) | undefined;
let withholdsStdin = true;

/**
 * Reserves standard output for results and protocol messages, for the rest of the process. All other output goes to
 * stderr: that of `console`, `process.stdout`, descriptor 1 and child processes. With `stdin`, child processes do not
 * inherit standard input either, since they would consume the client's messages.
 */
export function reserveStdout(options: { stdin: boolean }): Stdout {
  if (reserved) return reserved;
  const { stdout, stderr } = process;
  // A reader that has gone away is no reason to crash.
  for (const stream of [stdout, stderr]) stream.on("error", () => {});
  withholdsStdin = options.stdin;
  restore ??= intercept();
  if (bun) bun.stdout = bun.stderr;

  const intercepted = stdout.write.bind(stdout);
  const write = (text: string, onWritten?: () => void): void => {
    isWritingReserved = true;
    try {
      intercepted(text, onWritten);
    } finally {
      isWritingReserved = false;
    }
  };
  reserved = {
    write: (text) => write(text),
    get writableLength() {
      return stdout.writableLength;
    },
    flush: () => new Promise((resolve) => write("", () => resolve())),
  };
  return reserved;
}

/**
 * Runs `load` for a server that may go on to serve stdio. What `load` and the code that it starts print meanwhile goes to
 * stderr. What the rest of the program prints is not affected, and the process is left as it was found.
 */
export async function divertingStdoutOf<Result>(load: () => Promise<Result>): Promise<Result> {
  if (reserved || !mayHaveStdioClient()) return load();
  const mark = { isRunning: true };
  runningLoads++;
  restore ??= intercept();
  try {
    return await loads.run(mark, load);
  } finally {
    mark.isRunning = false;
    runningLoads--;
    if (runningLoads === 0) endLoads();
  }
}

function endLoads(): void {
  // An enabled AsyncLocalStorage slows every promise in the process.
  loads.disable();
  if (reserved) return;
  restore?.();
  restore = undefined;
}

/** No client can be on the other end of a terminal or of /dev/null, which is what a service usually has for stdin. */
function mayHaveStdioClient(): boolean {
  try {
    return !fs.fstatSync(0).isCharacterDevice();
  } catch {
    // On Windows, a process may have no stdin at all.
    return false;
  }
}

function isDiverted(): boolean {
  return reserved ? !isWritingReserved : loads.getStore()?.isRunning === true;
}

/** Sends each write to standard output to stderr whenever `isDiverted()`. Returns a function that undoes it. */
function intercept(): () => void {
  const { stdout, stderr } = process;
  const toStderr = ([descriptor, ...rest]: unknown[]): unknown[] => [
    descriptor === 1 && isDiverted() ? 2 : descriptor,
    ...rest,
  ];
  const redirectChild = (args: unknown[]): unknown[] =>
    args.map((arg) =>
      isRecord(arg) && arg["stdio"] && isDiverted() ? { ...arg, stdio: childStdio(arg["stdio"], withholdsStdin) } : arg,
    );
  const undos = [
    wrapMethod(stdout, "write", (write, self, args) =>
      isDiverted() ? Reflect.apply(stderr.write.bind(stderr), undefined, args) : write.apply(self, args),
    ),
    ...rewriteArguments(fs, ["write", "writeSync", "writev", "writevSync", "writeFileSync"], toStderr),
    ...rewriteArguments(childProcess, ["spawnSync", "execSync", "execFileSync"], redirectChild),
    ...rewriteArguments(childProcess.ChildProcess.prototype, ["spawn"], redirectChild),
    ...(bun ? [...interceptBunConsole(), ...interceptBunProcesses(bun)] : []),
  ];
  syncBuiltinESMExports();
  // A stream that is piped to stdout waits for its "drain".
  const relayDrain = (): void => void stdout.emit("drain");
  stderr.on("drain", relayDrain);

  return () => {
    for (const undo of undos) undo();
    syncBuiltinESMExports();
    stderr.off("drain", relayDrain);
  };
}

interface Bun {
  stdout: unknown;
  readonly stderr: unknown;
  readonly $: { readonly ShellPromise: { readonly prototype: { quiet(): unknown } } };
}

/** Bun's console does not write through `process.stdout`. */
function interceptBunConsole(): (() => void)[] {
  const { stderr } = process;
  const write = (...texts: string[]): boolean => stderr.write(texts.join(""));
  const onStderr = Object.assign(new Console(stderr), { write });
  const methods = Object.entries(onStderr).filter(([name]) => typeof Reflect.get(console, name) === "function");
  return methods.map(([name, diverted]: [string, Method]) =>
    wrapMethod(console, name, (method, self, args) => (isDiverted() ? diverted(...args) : method.apply(self, args))),
  );
}

/** Bun's shell and its own ways to start a process do not use `node:child_process`. */
function interceptBunProcesses(api: Bun): (() => void)[] {
  const redirectChild = (arg: unknown): unknown => {
    if (!isRecord(arg) || !isDiverted()) return arg;
    const slots = arg["stdio"] ?? [arg["stdin"], arg["stdout"], arg["stderr"]];
    const redirected = childStdio(slots, withholdsStdin) as unknown[];
    return arg["stdio"] ? { ...arg, stdio: redirected } : { ...arg, stdin: redirected[0], stdout: redirected[1] };
  };

  // A command echoes its output unless it is made quiet, which can be done only before it starts.
  const { prototype } = api.$.ShellPromise;
  const started = new WeakSet<object>();
  const silence = (args: unknown[], command: object): unknown[] => {
    if (!started.has(command) && isDiverted()) prototype.quiet.call(command);
    started.add(command);
    return args;
  };
  return [
    ...rewriteArguments(api, ["spawn", "spawnSync"], (args) => args.map(redirectChild)),
    ...rewriteArguments(prototype, ["then", "run"], silence),
  ];
}

function childStdio(stdio: unknown, withholdStdin: boolean): unknown {
  const slots = stdio === "inherit" ? [stdio, stdio, stdio] : stdio;
  if (!Array.isArray(slots)) return stdio;
  return slots.map((slot: unknown, index) => {
    const descriptor = slot === "inherit" ? index : isRecord(slot) ? slot["fd"] : slot;
    if (descriptor === 0 && withholdStdin) return "ignore";
    return descriptor === 1 ? 2 : slot;
  });
}

type Method = (...args: unknown[]) => unknown;

function rewriteArguments(
  owner: object,
  names: readonly string[],
  rewrite: (args: unknown[], self: object) => unknown[],
): (() => void)[] {
  return names.map((name) => wrapMethod(owner, name, (method, self, args) => method.apply(self, rewrite(args, self))));
}

/** Returns a function that puts the method back, unless other code has replaced it again since. */
function wrapMethod(
  owner: object,
  name: string,
  apply: (method: Method, self: object, args: unknown[]) => unknown,
): () => void {
  const methods = owner as Record<string, Method>;
  const original = methods[name]!;
  const wasOwn = Object.hasOwn(owner, name);
  // A proxy keeps the function's own properties, which `promisify` reads.
  const wrapper = new Proxy(original, { apply });
  methods[name] = wrapper;
  return () => {
    if (methods[name] !== wrapper) return;
    if (wasOwn) methods[name] = original;
    else delete methods[name];
  };
}
