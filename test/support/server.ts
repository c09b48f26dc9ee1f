import { createRequire } from "node:module";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { format } from "node:util";
import { onTestFinished, vi } from "vitest";
import { stderrLogger } from "../../src/server/logger.ts";
import { createRuntime } from "../../src/server/runtime.ts";
import { startServer } from "../../src/server/server.ts";
import { forgetModules } from "../../src/sources/project/watched-modules.ts";
import { folderWith, kitchen } from "./process.ts";

/**
 * Serves a project from this process, and closes it after the test. "http" listens on a free port and gives `url`.
 * "stdio" serves a pair of streams and gives them as `pipes`.
 *
 * The options are those of `createServer()`, with `listen` for the options of `listen()` and `env` for variables that
 * stay set until the test ends, also for its child processes.
 * `stderr` collects the server's log and what its tools pass to `console.error`.
 */
export async function serveInProcess(
  transport,
  { source = kitchen, store = join(folderWith(), "store.db"), env = {}, listen, args, ...options }: any = {},
) {
  if (args) throw new Error("A server in this process takes options, not flags. Use connectToProcess() for flags.");
  stubEnv(env);
  const pipes = { stdin: new PassThrough(), stdout: new PassThrough() };
  const handle: any = { pipes, url: undefined, stdout: "", stderr: "" };
  // The stream itself has to give bytes, which the official clients need.
  const decoder = new StringDecoder();
  pipes.stdout.on("data", (bytes) => (handle.stdout += decoder.write(bytes)));
  captureConsole(handle);

  const log = (...entry) => (handle.stderr += logLine(entry));
  const runtime = await loadAfresh({ source, store, log, ...options });
  const server = await startServer(runtime, options, () => ({ stdin: pipes.stdin, stdout: toStdout(pipes.stdout) }));
  onTestFinished(async () => {
    // The calls that the test left running get no grace period.
    Object.assign(runtime.limits, { shutdownGrace: 1 });
    pipes.stdout.resume();
    await server.close();
    await runtime.close();
  });
  handle.close = server.close;
  if (transport === "http") {
    const { url } = await server.listen({ port: 0, ...listen });
    handle.url = url.replace("0.0.0.0", "127.0.0.1");
  } else {
    handle.closed = server.stdio();
  }
  return handle;
}

/** Sets environment variables until the test ends. */
export function stubEnv(env) {
  for (const [name, value] of Object.entries<any>(env)) vi.stubEnv(name, value);
  onTestFinished(() => {
    // A server that is still open may read them as it closes.
    if (handles.size === 0) vi.unstubAllEnvs();
  });
}

const moduleCache = createRequire(import.meta.url).cache;
let lastLoad: Promise<unknown> = Promise.resolve();

/** Gives each server its own instances of the project's modules, as a new process would. Loads run one at a time. */
function loadAfresh(options) {
  const load = lastLoad.then(async () => {
    forgetModules(Object.values<any>(moduleCache));
    const printing = vi.spyOn(console, "log").mockImplementation(console.error);
    return createRuntime(options).finally(() => printing.mockRestore());
  });
  lastLoad = load.catch(() => {});
  return load;
}

const handles = new Set<{ stderr: string }>();

/** The console does not say which server a tool belongs to, so every server of the test gets the text. */
function captureConsole(handle) {
  handles.add(handle);
  const printing = vi.spyOn(console, "error").mockImplementation((...parts) => {
    for (const each of handles) each.stderr += `${format(...parts)}\n`;
  });
  onTestFinished(() => {
    handles.delete(handle);
    if (handles.size === 0) printing.mockRestore();
  });
}

/** Returns what the default logger would write for an entry. */
function logLine([level, message, data]: any[]) {
  const writing = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  stderrLogger(level, message, data);
  const text = writing.mock.calls.map(([chunk]) => chunk).join("");
  writing.mockRestore();
  return text;
}

function toStdout(stream: PassThrough) {
  return {
    write: (text) => void stream.write(text),
    get writableLength() {
      return stream.writableLength;
    },
    flush: () => new Promise<void>((resolve) => stream.write("", () => resolve())),
  };
}
