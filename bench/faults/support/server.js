import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";

const cli = join(import.meta.dirname, "../../../dist/cli/main.js");
const probe = new URL("probe.js", import.meta.url).href;

/** Starts `toolwright serve` with the probe in it. On HTTP it resolves once the server listens. */
export async function startServer({ project = "project", store, limits = {}, env, port = 0, stdio = false }) {
  const args = [cli, "serve", join(import.meta.dirname, "..", project), ...(stdio ? [] : ["--port", `${port}`])];
  const child = spawn(process.execPath, ["--expose-gc", "--import", probe, ...args], {
    env: { ...process.env, TOOLWRIGHT_STORE: store, LIMITS: new URLSearchParams(limits).toString(), ...env },
    stdio: ["pipe", "pipe", "pipe", "ipc"],
  });
  const exited = once(child, "exit").then(([code, signal]) => code ?? signal);
  const server = {
    child,
    exited,
    /** The end of its log. */
    log: "",
    /** See probe.js. */
    memory: () => ask("memory"),
    cost: () => ask("cost"),
    /** Gives its exit code. */
    stop: (signal) => (child.kill(signal), exited),
  };
  const died = exited.then((code) => Promise.reject(new Error(`The server ended with ${code}:\n${server.log}`)));
  died.catch(() => {});
  async function ask(question) {
    child.send(question, () => {});
    return (await Promise.race([once(child, "message"), died]))[0];
  }

  child.stdin.on("error", () => {});
  child.stderr.setEncoding("utf8").on("data", (text) => (server.log = (server.log + text).slice(-4000)));
  while (!stdio && !server.url) {
    await Promise.race([once(child.stderr, "data"), died]);
    const url = / at (http:\S+)\n/.exec(server.log)?.[1];
    server.url = url && new URL(url);
  }
  return server;
}
