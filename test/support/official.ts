import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as OldStdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as OldHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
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
 * Connects an official client to a URL, or over stdio to `toolwright serve` with the arguments given as a list.
 * `handlers` answer the server's questions, by method.
 */
export async function connectOfficial(kind, target, handlers = {}, httpOptions = {}) {
  const isOld = kind === "1.32";
  const capabilities = {
    ...("elicitation/create" in handlers && { elicitation: { form: {} } }),
    ...("sampling/createMessage" in handlers && { sampling: {} }),
    ...("roots/list" in handlers && { roots: {} }),
  };
  const negotiation = kind.includes("2026") ? { versionNegotiation: { mode: "auto" } } : {};
  const client: any = new (isOld ? OldClient : Client)(
    { name: "official", version: "1" },
    { capabilities, ...negotiation },
  );
  for (const [method, handler] of Object.entries(handlers))
    client.setRequestHandler(isOld ? oldSchemas[method] : method, handler);
  await client.connect(
    Array.isArray(target)
      ? new (isOld ? OldStdio : StdioClientTransport)({
          command: process.execPath,
          args: [cli, "serve", ...target],
          stderr: "ignore",
        })
      : new (isOld ? OldHttp : StreamableHTTPClientTransport)(new URL(target), httpOptions),
  );
  onTestFinished(() => client.close());
  const call = (name, args = {}, options = {}) =>
    isOld
      ? client.callTool({ name, arguments: args }, undefined, options)
      : client.callTool({ name, arguments: args }, options);
  return { client, call };
}
