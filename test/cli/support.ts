import { createRequire } from "node:module";
import { vi } from "vitest";
import { runProgram } from "../../src/cli/run.ts";
import * as shutdown from "../../src/server/shutdown.ts";
import * as stdout from "../../src/server/stdout.ts";
import { forgetModules } from "../../src/sources/project/watched-modules.ts";
import { repository } from "../support/process.ts";

const moduleCache = createRequire(import.meta.url).cache;
let lastRun: Promise<unknown> = Promise.resolve();

/**
 * Runs a command line in this process, and returns its exit code and output as `run` in support/process.ts does.
 * It changes the working folder and the environment meanwhile, so commands are run one at a time. The process is
 * not guarded, so what a tool prints with `console` is not captured.
 */
export function run(args, options = {}) {
  const result = lastRun.then(() => runNow(args, options));
  lastRun = result.catch(() => {});
  return result;
}

async function runNow(args, { cwd = repository, env = {} }: any) {
  const output = { stdout: "", stderr: "" };
  const spies = [
    vi.spyOn(stdout, "reserveStdout").mockReturnValue(undefined as any),
    vi.spyOn(shutdown, "surviveStrayErrors").mockReturnValue(() => {}),
    ...(["stdout", "stderr"] as const).map((name) =>
      vi.spyOn(process[name], "_write").mockImplementation((chunk, _encoding, done) => {
        output[name] += String(chunk);
        done();
      }),
    ),
  ];
  const restoreProcess = saveProcess();
  try {
    // Each command loads its own instances of a project's modules, as a new process would.
    forgetModules(Object.values<any>(moduleCache));
    Object.assign(process.env, env);
    process.chdir(cwd);
    await runProgram(args);
    return { code: process.exitCode ?? 0, ...output };
  } finally {
    restoreProcess();
    for (const spy of spies) spy.mockRestore();
  }
}

/** Returns a function that undoes what a command does to its process. */
function saveProcess() {
  const folder = process.cwd();
  const variables = { ...process.env };
  const listeners = (["SIGINT", "SIGTERM"] as const).map((signal) => ({ signal, before: process.listeners(signal) }));
  return () => {
    process.exitCode = undefined;
    process.chdir(folder);
    for (const name of Object.keys(process.env)) if (!(name in variables)) delete process.env[name];
    Object.assign(process.env, variables);
    for (const { signal, before } of listeners) {
      for (const listener of process.listeners(signal)) if (!before.includes(listener)) process.off(signal, listener);
    }
  };
}
