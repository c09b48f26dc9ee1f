import type { ChildProcess, IOType } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { constants } from "node:os";
import { delimiter, resolve } from "node:path";
import { PassThrough, Readable } from "node:stream";
import spawnChild from "cross-spawn";
import which from "which";
import { BodyReader, BunFile, chunkOf, isBinary, sinkOf, toBuffer, type Body, type Sink } from "./file.ts";

type Stdio = IOType | number | Exclude<Body, string> | null | undefined;

interface SpawnOptions {
  cmd?: readonly string[];
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  argv0?: string;
  detached?: boolean;
  stdin?: Stdio;
  stdout?: Stdio;
  stderr?: Stdio;
  stdio?: readonly Stdio[];
  signal?: AbortSignal;
  timeout?: number;
  /** Only `spawnSync` honours it. */
  maxBuffer?: number;
  killSignal?: NodeJS.Signals | number;
  onExit?: (subprocess: Subprocess, exitCode: number | null, signalCode: NodeJS.Signals | null) => unknown;
}

type Command = readonly string[] | SpawnOptions;

/** Reads the two forms in which Bun takes a command. */
function readCommand(
  command: Command,
  given: SpawnOptions | undefined,
): SpawnOptions & { program: string; args: string[] } {
  const options: SpawnOptions = Array.isArray(command) ? { ...given, cmd: command } : (command as SpawnOptions);
  const { cmd = [], cwd, env, stdin, stdout, stderr, stdio = [stdin, stdout, stderr] } = options;
  const [program, ...args] = cmd.map(String);
  if (program === undefined) throw new TypeError("Bun.spawn() needs a list of a program and its arguments.");
  // cross-spawn would hand a missing program to cmd.exe, which starts, and fails only later.
  if (process.platform === "win32" && !isInstalled(program, cwd, env)) throw cannotStart(program, cwd);
  return { ...options, program, args, stdin: stdio[0], stdout: stdio[1], stderr: stdio[2] };
}

/** Starts a process with Node's form of the three streams. The files among them are open only while `start` runs. */
function withStdio<Started>(slots: readonly Stdio[], start: (stdio: (IOType | number)[]) => Started): Started {
  const opened: number[] = [];
  const toSlot = (slot: Stdio, index: number): IOType | number => {
    if (!(slot instanceof BunFile)) return isBinary(slot) ? "pipe" : ((slot ?? "ignore") as IOType | number);
    opened.push(openSync(slot.name, index === 0 ? "r" : "w"));
    return opened.at(-1)!;
  };
  try {
    return start(slots.map(toSlot));
  } finally {
    for (const descriptor of opened) closeSync(descriptor);
  }
}

interface SyncSubprocess {
  pid: number;
  exitCode: number | null;
  signalCode: NodeJS.Signals | undefined;
  success: boolean;
  stdout: Buffer | undefined;
  stderr: Buffer | undefined;
  exitedDueToTimeout: boolean;
  exitedDueToMaxBuffer: boolean;
}

export function spawnSync(command: Command, given?: SpawnOptions): SyncSubprocess {
  const options = readCommand(command, given);
  const { program, args, cwd, env, argv0, timeout, killSignal, maxBuffer = Infinity } = options;
  const { stdin, stdout = "pipe", stderr = "pipe" } = options;
  const input = stdin instanceof ArrayBuffer || ArrayBuffer.isView(stdin) ? chunkOf(stdin) : undefined;
  if (!input && isBinary(stdin) && !(stdin instanceof BunFile))
    throw new TypeError("On Node, the stdin of Bun.spawnSync() has to be bytes or a Bun.file().");
  const ended = withStdio([stdin, stdout, stderr], (stdio) =>
    spawnChild.sync(program, args, { cwd, env, argv0, timeout, killSignal, maxBuffer, input, stdio }),
  );
  if (!ended.pid) throw cannotStart(program, cwd);
  const code = (ended.error as NodeJS.ErrnoException | null | undefined)?.code;
  return {
    pid: ended.pid,
    exitCode: ended.status,
    signalCode: ended.signal ?? undefined,
    success: ended.status === 0,
    stdout: ended.stdout ?? undefined,
    stderr: ended.stderr ?? undefined,
    exitedDueToTimeout: code === "ETIMEDOUT",
    exitedDueToMaxBuffer: code === "ENOBUFS",
  };
}

export function spawn(command: Command, given?: SpawnOptions): Subprocess {
  const options = readCommand(command, given);
  const { program, args, cwd, env, argv0, detached, signal, timeout, killSignal, onExit } = options;
  const { stdin, stdout = "pipe", stderr = "inherit" } = options;
  const child = withStdio([stdin, stdout, stderr], (stdio) =>
    spawnChild(program, args, { cwd, env, argv0, detached, signal, timeout, killSignal, stdio }),
  );
  // A failure to start is thrown at once, as Bun does. An abort shows in how the process exits.
  child.on("error", () => {});
  if (child.pid === undefined) throw cannotStart(program, cwd);

  const subprocess = toSubprocess(child);
  if (child.stdin && isBinary(stdin)) void feed(subprocess.stdin!, stdin).catch(() => child.kill());
  if (onExit) child.on("exit", (code, signalCode) => void onExit(subprocess, code, signalCode));
  return subprocess;
}

/** Looks where Windows does: in the working folder, and then on the PATH, whose name may be in any case. */
function isInstalled(program: string, cwd = ".", env = process.env): boolean {
  const [, folders = process.env["PATH"]] = Object.entries(env).findLast(([name]) => /^path$/i.test(name)) ?? [];
  const name = /[\\/]/.test(program) ? resolve(cwd, program) : program;
  return which.sync(name, { path: [resolve(cwd), folders].join(delimiter), nothrow: true }) !== null;
}

function cannotStart(program: string, cwd: string | undefined): Error {
  const message = `Cannot start "${program}". Is it installed${cwd === undefined ? "" : `, and does ${cwd} exist`}?`;
  return Object.assign(new Error(message), { code: "ENOENT" });
}

async function feed(sink: Sink, body: Body): Promise<void> {
  if (body instanceof ReadableStream) for await (const chunk of body) sink.write(chunk as Uint8Array);
  else sink.write(await toBuffer(body));
  await sink.end();
}

type Subprocess = ReturnType<typeof toSubprocess>;

function toSubprocess(child: ChildProcess) {
  return {
    pid: child.pid,
    stdin: child.stdin ? sinkOf(child.stdin) : undefined,
    stdout: child.stdout ? toWebStream(child.stdout) : undefined,
    stderr: child.stderr ? toWebStream(child.stderr) : undefined,
    /** The exit code, or 128 plus the number of the signal. */
    exited: new Promise<number>((settle) => child.on("exit", (code, signal) => settle(exitStatus(code, signal)))),
    get exitCode(): number | null {
      return child.exitCode;
    },
    get signalCode(): NodeJS.Signals | null {
      return child.signalCode;
    },
    /** Whether the process has ended, in any way. */
    get killed(): boolean {
      return child.exitCode !== null || child.signalCode !== null;
    },
    kill: (signal?: NodeJS.Signals | number): void => void child.kill(signal),
    ref: (): void => child.ref(),
    unref: (): void => child.unref(),
  };
}

export function exitStatus(code: number | null, signal: NodeJS.Signals | null): number {
  return code ?? 128 + (signal ? constants.signals[signal] : 0);
}

/** As in Bun, output is taken without waiting for a reader, so that awaiting `exited` first cannot block the process. */
function toWebStream(output: Readable): ReadableStream & BodyReader {
  const buffered = output.pipe(new PassThrough({ highWaterMark: 2 ** 30 }));
  const stream = Readable.toWeb(buffered, { strategy: { highWaterMark: 1 } }) as ReadableStream;
  return Object.assign(stream, new BodyReader(() => toBuffer(stream)));
}
