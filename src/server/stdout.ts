import childProcess from "node:child_process";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { isRecord } from "../core/json.ts";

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

  reserved = {
    write: (text) => void write(text),
    get writableLength() {
      return stdout.writableLength;
    },
    flush: () => new Promise((resolve) => write("", () => resolve())),
  };
  return reserved;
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

function rewriteArguments(owner: object, names: readonly string[], rewrite: (args: unknown[]) => unknown[]): void {
  const functions = owner as Record<string, (...args: unknown[]) => unknown>;
  for (const name of names) {
    // A proxy keeps the function's own properties, which `promisify` reads.
    functions[name] = new Proxy(functions[name]!, { apply: (target, self, args) => target.apply(self, rewrite(args)) });
  }
}
