import { createHash } from "node:crypto";
import { defineApp, file, tool, z } from "../../src/index.ts";
import { apiKeys } from "../../src/server/index.ts";
import { serveInProcess } from "../support/server.ts";
import { join, MODERN } from "../support/wire.ts";

export const KEYS = { ada: "ada-0123456789abcdef", bob: "bob-0123456789abcdef" };
export const authenticate = apiKeys(Object.entries(KEYS).map(([id, key]) => ({ key, user: { id } })));
export const as = (name, headers = {}) => ({ headers: { authorization: `Bearer ${KEYS[name]}`, ...headers } });

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** Bytes of every value, in which no stretch repeats another. */
export const bytesOf = (size) => createHash("shake256", { outputLength: size }).update("seed").digest();

export const linkOf = (result) => result.content.find(({ type }) => type === "resource_link");
export const urlIn = (result) => /http\S+/.exec(result.content.map(({ text }) => text).join("\n"))[0];

export async function describeUpload(upload) {
  return `${upload.name} ${upload.mimeType} ${upload.size} ${sha256(await upload.bytes())}`;
}

export const tools = {
  make: tool({
    args: { size: z.int().default(5), name: z.string().default("data.bin"), mimeType: z.string().optional() },
    execute: ({ size, name, mimeType }) => file(bytesOf(size), { name, mimeType }),
  }),
  take: tool({
    args: { accept: z.array(z.string()).optional(), maxBytes: z.int().optional() },
    execute: async (options, ctx) => describeUpload(await ctx.upload("sheet", "Which <b>sheet</b>?", options)),
  }),
};

/** Serves the tools over HTTP. By default the server has API keys. */
export function serveFiles({ app = { authenticate }, more = {}, ...options }: any = {}) {
  const definitions = { app: defineApp({ name: "depot", ...app }), tools: { ...tools, ...more } };
  return serveInProcess("http", { source: [], ...definitions, ...options });
}

/** Opens a client for a user, and returns a function that calls a tool and gives its result. */
export async function callerOn(server, name?, { version = MODERN, capabilities = {} } = {}) {
  const wire = await join(server, { version, capabilities, user: KEYS[name] });
  return Object.assign(async (tool, args = {}) => (await wire.converse(tool, args)).result, { wire });
}

/** Posts a file as a browser's form does. */
export function post(url, content, name, init = {}, send = fetch) {
  const body = new FormData();
  body.append("file", new Blob([content]), name);
  return send(url, { method: "POST", body, ...init });
}
