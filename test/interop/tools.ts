import { join } from "node:path";
import { startNode } from "../support/process.ts";

if (Number.parseInt(process.versions.node) < 22)
  throw new Error("The conformance suite and the Inspector need Node 22.19 or later.");

export const installed = (path) => join(import.meta.dirname, "node_modules/@modelcontextprotocol", path);

/** Runs one of the MCP project's own programs. */
export async function runOfficial(path, args, options = {}) {
  const handle = startNode([installed(path), ...args], options);
  return { code: await handle.exited, stdout: handle.stdout, stderr: handle.stderr };
}
