import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished, vi } from "vitest";

export const repository = join(import.meta.dirname, "../..");
export const cli = join(repository, "dist/cli/main.js");
export const kitchen = join(repository, "test/fixtures/kitchen");

/** Waits, generously, until `check` stops throwing. */
export const eventually = (check) => vi.waitFor(check, { timeout: 20_000, interval: 10 });

/** Registers a clean-up. By default it runs after the test, so whatever several tests share needs another. */
export type OnEnd = (cleanUp: () => void | Promise<void>) => void;

/** A folder outside the repository, with a space in its path, that is removed after the test. */
export function folderWith(files = {}, onEnd: OnEnd = onTestFinished) {
  const root = realpathSync.native(mkdtempSync(join(tmpdir(), "tool wright ")));
  onEnd(() => rmSync(root, { recursive: true, force: true, maxRetries: 5 }));
  for (const [path, content] of Object.entries<any>(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return root;
}

/** Starts Node with `args`, and ends it after the test. */
export function startNode(args, { env = {}, cwd = repository, onEnd = onTestFinished as OnEnd } = {}) {
  const child = spawn(process.execPath, args, { cwd, env: { ...process.env, ...env } });
  const handle = { child, pipes: child, stdout: "", stderr: "", exited: once(child, "close").then(([code]) => code) };
  child.stdout.setEncoding("utf8").on("data", (text) => (handle.stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (handle.stderr += text));
  child.stdin.on("error", () => {});
  onEnd(async () => {
    child.kill("SIGKILL");
    await handle.exited;
  });
  return handle;
}

export async function run(args, { input = "", ...options }: any = {}) {
  const handle = startNode([cli, ...args], options);
  handle.child.stdin.end(input);
  const code = await handle.exited;
  return { code, stdout: handle.stdout, stderr: handle.stderr };
}

/** Starts `toolwright serve` as a child process, and gives its URL if it is on HTTP. See also `serveInProcess()`. */
export async function serve(
  transport,
  { source = kitchen, store = join(folderWith(), "store.db"), limits = {}, args = [], env = {} }: any = {},
) {
  const flags = transport === "http" ? ["--http", "--port", "0"] : [];
  const handle = startNode([cli, "serve", ...flags, ...args, ...[source].flat()], {
    env: { LIMITS: JSON.stringify(limits), TOOLWRIGHT_STORE: store, ...env },
  });
  if (transport !== "http") return Object.assign(handle, { url: undefined });
  const url = await eventually(() => {
    const found = /Serving .* at (http:\S+)\n/.exec(handle.stderr)?.[1];
    if (!found) throw new Error(`The server has not started: ${handle.stderr}`);
    return found.replace("0.0.0.0", "127.0.0.1");
  });
  return Object.assign(handle, { url });
}

/** The commands that start two servers which are not made with Toolwright. */
export const foreignServer = [process.execPath, join(repository, "test/fixtures/foreign-server.js")];
export const everythingServer = [
  process.execPath,
  join(repository, "node_modules/@modelcontextprotocol/server-everything/dist/index.js"),
];
