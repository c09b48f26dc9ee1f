import childProcess from "node:child_process";
import { Console } from "node:console";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { isRecord, member } from "../core/json.ts";

/** The real standard output, once it is reserved. */
export interface Stdout {
  write(text: string): void;
  readonly writableLength: number;
  /** Resolves when all that was written has left the process, or no longer can. */
  flush(): Promise<void>;
}

let reserved: Stdout | undefined;

/**
 * Keeps standard output for results and protocol messages, for the rest of the process. Whatever else would write
 * there goes to stderr: `console`, `process.stdout`, writes to descriptor 1, and child processes that inherit it.
 * With `stdin`, children do not inherit that either, as they would eat the client's messages.
 */
export function reserveStdout(options: { stdin: boolean }): Stdout {
  if (reserved) return reserved;
  const { stdout, stderr } = process;
  const write = stdout.write.bind(stdout);
  // A reader that has gone away is no reason to crash.
  for (const stream of [stdout, stderr]) stream.on("error", () => {});
  stdout.write = stderr.write.bind(stderr);
  // A stream that is piped to stdout waits for its "drain".
  stderr.on("drain", () => stdout.emit("drain"));

  rewriteArguments(fs, ["write", "writeSync", "writev", "writevSync", "writeFileSync"], ([descriptor, ...rest]) => [
    descriptor === 1 ? 2 : descriptor,
    ...rest,
  ]);
  const redirect = (args: unknown[]): unknown[] =>
    args.map((arg) =>
      isRecord(arg) && arg["stdio"] ? { ...arg, stdio: childStdio(arg["stdio"], options.stdin) } : arg,
    );
  rewriteArguments(childProcess, ["spawnSync", "execSync", "execFileSync"], redirect);
  rewriteArguments(childProcess.ChildProcess.prototype, ["spawn"], redirect);
  syncBuiltinESMExports();
  if (process.versions["bun"]) divertBun(member(globalThis, "Bun") as Bun, options.stdin);

  reserved = {
    write: (text) => void write(text),
    get writableLength() {
      return stdout.writableLength;
    },
    flush: () => new Promise((resolve) => write("", () => resolve())),
  };
  return reserved;
}

interface Bun {
  stdout: unknown;
  readonly stderr: unknown;
  readonly $: { readonly ShellPromise: { readonly prototype: { quiet(): unknown } } };
}

/** Under Bun, the console, the shell and Bun's own ways to start a process all pass `process.stdout` by. */
function divertBun(bun: Bun, withholdStdin: boolean): void {
  const { stderr } = process;
  Object.assign(console, new Console(stderr), { write: (...texts: string[]) => stderr.write(texts.join("")) });
  bun.stdout = bun.stderr;
  rewriteArguments(bun, ["spawn", "spawnSync"], (args) =>
    args.map((arg) => {
      if (!isRecord(arg)) return arg;
      const slots = arg["stdio"] ?? [arg["stdin"], arg["stdout"], arg["stderr"]];
      const redirected = childStdio(slots, withholdStdin) as unknown[];
      return arg["stdio"] ? { ...arg, stdio: redirected } : { ...arg, stdin: redirected[0], stdout: redirected[1] };
    }),
  );

  // A command echoes its output unless it is made quiet, which can be done only before it starts.
  const { prototype } = bun.$.ShellPromise;
  const started = new WeakSet<object>();
  rewriteArguments(prototype, ["then", "run"], (args, command) => {
    if (!started.has(command)) prototype.quiet.call(command);
    started.add(command);
    return args;
  });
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

function rewriteArguments(
  owner: object,
  names: readonly string[],
  rewrite: (args: unknown[], self: object) => unknown[],
): void {
  const functions = owner as Record<string, (...args: unknown[]) => unknown>;
  for (const name of names) {
    // A proxy keeps the function's own properties, which `promisify` reads.
    functions[name] = new Proxy(functions[name]!, {
      apply: (target, self, args) => target.apply(self, rewrite(args, self)),
    });
  }
}
