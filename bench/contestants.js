// The servers that are compared, and what every comparison of them needs.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { availableParallelism, cpus } from "node:os";

export const [MODERN, LEGACY] = ["2026-07-28", "2025-11-25"];
export const ROUNDS = Number(process.env.ROUNDS ?? 5);
export const machine = `Node ${process.versions.node}, ${availableParallelism()} cores (${cpus()[0].model})`;

export const ours = { name: "Toolwright", args: ["../dist/cli/main.js", "serve", "project"], http: ["--port", "0"] };
export const peers = [
  { name: "tmcp", args: ["servers/tmcp.js"] },
  { name: "official SDK", args: ["servers/sdk.js"] },
  { name: "fastmcp", args: ["servers/fastmcp.js"], versions: [LEGACY] },
];
export const echo = { name: "node:http echo", args: ["servers/echo.js"], versions: [MODERN] };

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
export const rounded = (value, digits = 2) => Number(value.toFixed(digits));

const children = new Set();
process.on("exit", () => children.forEach((child) => child.kill("SIGKILL")));

export function launch(args, env, stdio) {
  const child = spawn(process.execPath, args, { cwd: import.meta.dirname, env: { ...process.env, ...env }, stdio });
  children.add(child.on("exit", () => children.delete(child)));
  return child;
}

/** Starts a server on HTTP, and gives its process and URL. */
export function serve({ args, http = [] }, env) {
  const child = launch(["--require", "./support/cpu-time.cjs", ...args, ...http], env, ["pipe", "pipe", "pipe", "ipc"]);
  child.stdout.resume();
  return new Promise((resolve, reject) => {
    let output = "";
    child.stderr.on("data", (text) => {
      const url = /http:\S+(?=\n)/.exec((output += text));
      if (url) resolve({ child, url: new URL(url[0]) });
    });
    child.on("exit", () => reject(new Error(`${args[0]} did not start:\n${output}`)));
  });
}

/** Gives the CPU time that a process from `serve` has used, without its children's, in microseconds. */
export async function cpuTimeOf(child) {
  child.send("cpu");
  return (await once(child, "message"))[0];
}
