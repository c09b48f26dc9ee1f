import { createInterface } from "node:readline";
import { expect, onTestFinished } from "vitest";
import { eventually, serve } from "./process.ts";
import { serveInProcess } from "./server.ts";
import { violations } from "./spec.ts";

export const MODERN = "2026-07-28";
export const LEGACY = "2025-11-25";
export const META = "io.modelcontextprotocol/";

export const transports = ["stdio", "http"];
export const everyWire = transports.flatMap((transport) => [MODERN, LEGACY].map((version) => ({ transport, version })));

export const accept = (content) => ({ action: "accept", content });
export const textOf = ({ result }) => result.content.flatMap((block) => block.text ?? []).join("\n");

/**
 * A client with nothing between the test and the wire. Every message that it receives is checked against the
 * specification's schema when the test ends.
 */
export class Wire {
  /** Notifications, server requests, and errors with no id, in order. */
  inbox: any[] = [];
  /** Answers the server's requests, and the questions in `input_required` results for `converse`. */
  onQuestion: (request) => any = () => new Promise(() => {});
  session: string | undefined;
  headers = {};
  lastId = 0;
  #pending = new Map();
  #aborts = new Map();
  #violations: string[] = [];

  server;
  version;
  capabilities;

  constructor(server, version, capabilities: any = { elicitation: {}, sampling: {}, roots: {} }) {
    [this.server, this.version, this.capabilities] = [server, version, capabilities];
    if (!server.url) createInterface(server.pipes.stdout).on("line", (line) => this.#receive(line));
    onTestFinished(() => {
      for (const controller of this.#aborts.values()) controller.abort();
      expect(this.#violations).toEqual([]);
    });
  }

  async open() {
    if (this.version === MODERN) return this.request("server/discover");
    const clientInfo = { name: "wire", version: "1" };
    const reply = await this.request("initialize", {
      protocolVersion: this.version,
      capabilities: this.capabilities,
      clientInfo,
    });
    await this.send({ method: "notifications/initialized" });
    return reply;
  }

  /** Resolves with the response, and on HTTP its `status`. */
  request(method, params: any = {}): Promise<any> {
    const message = this.message(method, params);
    return new Promise((resolve, reject) => {
      this.#pending.set(message.id, { method, resolve });
      this.send(message).catch((error) => error.name === "AbortError" || reject(error));
    });
  }

  message(method, params: any = {}) {
    const envelope = { [`${META}protocolVersion`]: MODERN, [`${META}clientCapabilities`]: this.capabilities };
    const full = this.version === MODERN ? { ...params, _meta: { ...envelope, ...params._meta } } : params;
    return { jsonrpc: "2.0", id: ++this.lastId, method, params: full };
  }

  call(name, args = {}, more = {}) {
    return this.request("tools/call", { name, arguments: args, ...more });
  }

  /** Calls a tool, and answers its questions with `onQuestion` on either era. */
  async converse(name, args = {}) {
    let reply = await this.call(name, args);
    while (reply.result?.resultType === "input_required") {
      const { inputRequests, requestState } = reply.result;
      const inputResponses = {};
      for (const key in inputRequests) inputResponses[key] = await this.onQuestion(inputRequests[key]);
      reply = await this.call(name, args, { requestState, inputResponses });
    }
    return reply;
  }

  /** Cancels a request in the way that this transport and era do. */
  async cancel(id) {
    if (this.server.url && this.version === MODERN) this.disconnect(id);
    else await this.send({ method: "notifications/cancelled", params: { requestId: id } });
  }

  disconnect(id) {
    this.#aborts.get(id).abort();
  }

  /** Waits for a message with this method. */
  seen(method) {
    return eventually(() => this.inbox.find((message) => message.method === method) ?? expect.unreachable(method));
  }

  send(message) {
    return this.sendText(JSON.stringify({ jsonrpc: "2.0", ...message }), message);
  }

  /** Gives the HTTP status, once the whole response is read. */
  async sendText(body, { id, method, params }: any = {}) {
    if (!this.server.url)
      return void this.server.pipes.stdin.write(Buffer.concat([Buffer.from(body), Buffer.from("\n")]));
    const name = params?.name ?? params?.uri ?? params?.taskId;
    const mirrored =
      this.version === MODERN && method ? { "mcp-method": method, ...(name && { "mcp-name": name }) } : {};
    const response = await this.#fetch(method ? id : Symbol(), { method: "POST", body }, mirrored);
    await this.#read(response);
    return response.status;
  }

  /** Opens a 2025-era session's own stream. */
  async openStream() {
    this.#read(await this.#fetch(Symbol(), { method: "GET" }, {})).catch(() => {});
  }

  async #fetch(key, init, mirrored) {
    this.#aborts.set(key, new AbortController());
    const headers = {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": this.version,
      ...(this.session && { "mcp-session-id": this.session }),
      ...mirrored,
      ...this.headers,
    };
    const sent = Object.entries<any>(headers).filter(([, value]) => value !== undefined);
    const response = await fetch(this.server.url, { ...init, headers: sent, signal: this.#aborts.get(key).signal });
    this.session ??= response.headers.get("mcp-session-id") ?? undefined;
    return response;
  }

  async #read(response) {
    if (response.headers.get("content-type") !== "text/event-stream") {
      const text = await response.text();
      return text && this.#receive(text, response.status);
    }
    let buffered = "";
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
      const lines = (buffered + text).split("\n");
      buffered = lines.pop();
      for (const line of lines) if (line.startsWith("data: ")) this.#receive(line.slice(6), response.status);
    }
  }

  #receive(text, status?) {
    for (const message of [JSON.parse(text)].flat()) {
      const pending = message.method ? undefined : this.#pending.get(message.id);
      this.#violations.push(...violations(this.version, message, pending?.method));
      if (pending) pending.resolve({ ...message, status });
      else this.inbox.push(message);
      if (message.method && "id" in message) void this.#answer(message);
    }
  }

  async #answer(request) {
    const reply = await Promise.resolve(request)
      .then(this.onQuestion)
      .then(
        (result) => ({ result }),
        ({ message }) => ({ error: { code: -32603, message } }),
      );
    await this.send({ id: request.id, ...reply }).catch(() => {});
  }
}

/** Starts a server in this process, and opens a client on it. The other options are those of `serveInProcess()`. */
export async function connect({ transport, version, capabilities, user, ...options }: any) {
  return join(await serveInProcess(transport, options), { version, capabilities, user });
}

/** Starts `toolwright serve` as a child process, and opens a client on it. It is for end-to-end tests only. */
export async function connectToProcess({ transport, version, capabilities, user, ...options }: any) {
  return join(await serve(transport, options), { version, capabilities, user });
}

/** Opens one more client on a server. `user` is sent as a bearer token. */
export async function join(server, { version, capabilities, user }: any) {
  const wire = new Wire(server, version, capabilities);
  if (user) wire.headers = { authorization: `Bearer ${user}` };
  expect((await wire.open()).error).toBeUndefined();
  return wire;
}
