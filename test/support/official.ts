import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as OldStdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as OldHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { StdioServerTransport as StreamTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import * as old from "@modelcontextprotocol/sdk/types.js";
import { onTestFinished } from "vitest";
import { cli } from "./process.ts";

export const officialClients = ["2.6 on 2026-07-28", "2.6 on 2025-11-25", "1.32"];

const oldSchemas = {
  "elicitation/create": old.ElicitRequestSchema,
  "sampling/createMessage": old.CreateMessageRequestSchema,
  "roots/list": old.ListRootsRequestSchema,
};

/**
 * Connects an official client to a URL or to a server from `serveInProcess()`. Given a list of arguments instead, the
 * client starts `toolwright serve` with them as a child process.
 * `handlers` answer the server's questions, by method.
 */
export async function connectOfficial(
  kind,
  target,
  handlers = {},
  { elicitation = { form: {} }, name: clientName = "official", ...httpOptions }: any = {},
) {
  const isOld = kind === "1.32";
  const capabilities = {
    ...("elicitation/create" in handlers && { elicitation }),
    ...("sampling/createMessage" in handlers && { sampling: {} }),
    ...("roots/list" in handlers && { roots: {} }),
  };
  const negotiation = kind.includes("2026") ? { versionNegotiation: { mode: "auto" } } : {};
  const client: any = new (isOld ? OldClient : Client)(
    { name: clientName, version: "1" },
    { capabilities, ...negotiation },
  );
  for (const [method, handler] of Object.entries(handlers))
    client.setRequestHandler(isOld ? oldSchemas[method] : method, handler);
  await client.connect(transportTo(target, isOld, httpOptions));
  onTestFinished(() => client.close());
  const call = (name, args = {}, options = {}) =>
    isOld
      ? client.callTool({ name, arguments: args }, undefined, options)
      : client.callTool({ name, arguments: args }, options);
  return { client, call };
}

function transportTo(target, isOld, httpOptions) {
  if (Array.isArray(target)) {
    const args = [cli, "serve", ...target];
    return new (isOld ? OldStdio : StdioClientTransport)({ command: process.execPath, args, stderr: "ignore" });
  }
  // Both ends of stdio frame their messages alike, and only the server's transport accepts streams.
  if (target.pipes && !target.url) return new StreamTransport(target.pipes.stdout, target.pipes.stdin);
  return new (isOld ? OldHttp : StreamableHTTPClientTransport)(new URL(target.url ?? target), httpOptions);
}
