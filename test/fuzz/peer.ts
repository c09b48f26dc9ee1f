import { Agent, request as httpRequest } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished } from "vitest";
import { withTimeout } from "../../src/core/async.ts";
import { serveInProcess } from "../support/server.ts";
import { META, MODERN } from "../support/wire.ts";
import { ERRORS, HANG } from "./support.ts";

export const project = join(import.meta.dirname, "project");

const capabilities = { elicitation: { form: {} }, sampling: {}, roots: {}, extensions: { [`${META}tasks`]: {} } };
const clientInfo = { name: "fuzz", version: "1" };

/** A client that sends anything, on a server of its own, and fails on a crash, an internal error or a hang. */
export class Peer {
  /** Gives the members of the response to a request of the server's. */
  onQuestion: (request) => any = () => ({ error: { code: -1, message: "No." } });
  session;
  server;
  version;
  #agent = new Agent({ keepAlive: true });
  #listeners = new Set<(message) => void>();
  #lastId = 0;

  static async open({ transport, version }, start = serveInProcess) {
    const peer = Object.assign(new Peer(), { version, server: await start(transport, { source: project }) });
    onTestFinished(() => peer.#agent.destroy());
    if (transport === "stdio") createInterface(peer.server.pipes.stdout).on("line", (line) => peer.#receive(line));
    if (version !== MODERN) expect((await peer.request("initialize", peer.handshake)).result).toBeDefined();
    return peer;
  }

  get handshake() {
    return { protocolVersion: this.version, capabilities, clientInfo };
  }

  message(method, params: any = {}) {
    const envelope = this.version === MODERN && {
      [`${META}protocolVersion`]: MODERN,
      [`${META}clientCapabilities`]: capabilities,
      [`${META}clientInfo`]: clientInfo,
      [`${META}logLevel`]: "info",
    };
    return {
      jsonrpc: "2.0",
      id: ++this.#lastId,
      method,
      params: { ...params, _meta: { progressToken: 1, ...envelope } },
    };
  }

  request(method, params?) {
    return this.exchange(this.message(method, params));
  }

  /** Gives the response, or the first event of a subscription. What is owed none is followed by a request that is. */
  async exchange(message, options?) {
    const { id, method, result, error } = message;
    const isOwed = (typeof id === "string" || Number.isSafeInteger(id)) && result === undefined && error === undefined;
    let listener;
    const answered = new Promise<any>((resolve) => {
      const isFirstEvent = (got) => method === "subscriptions/listen" && got.method?.endsWith("acknowledged");
      listener = (got) => ((!got.method && got.id === id) || isFirstEvent(got)) && resolve(got);
      this.#listeners.add(listener);
    });
    const work = async () => {
      const sent = this.send(message, options);
      if (this.server.url) return Promise.race([answered, sent]);
      return isOwed ? answered : this.request("prompts/list");
    };
    const reply = await withTimeout(HANG, work(), () => ({ hasHung: true }));
    this.#listeners.delete(listener);
    const faults = [
      reply.hasHung && "no answer",
      (reply.status >= 500 || reply.error?.code === -32603) && JSON.stringify(reply),
      ...(this.server.stderr.match(ERRORS) ?? []),
    ];
    this.server.stderr = "";
    expect(faults.filter(Boolean), JSON.stringify([message, options]).slice(0, 3000)).toEqual([]);
    if (reply.method && !this.server.url)
      await this.send({ method: "notifications/cancelled", params: { requestId: id } });
    return reply;
  }

  headersFor({ method, params }: any) {
    const name = params?.name ?? params?.uri ?? params?.taskId;
    const asHeader = (text) =>
      typeof text === "string" ? `=?base64?${Buffer.from(text).toString("base64")}?=` : "none";
    const region = params?.arguments?.region;
    return {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": this.version,
      ...(this.session && { "mcp-session-id": this.session }),
      ...(this.version === MODERN && { "mcp-method": asHeader(method), "mcp-name": asHeader(name) }),
      ...(region && { "mcp-param-region": asHeader(region) }),
    };
  }

  /** On HTTP it resolves with the status, once the response has ended. */
  async send(message, { headers = {}, ...options }: any = {}): Promise<any> {
    const text = JSON.stringify("id" in message || !message.method ? message : { jsonrpc: "2.0", ...message });
    if (!this.server.url) return void this.server.pipes.stdin.write(`${text}\n`);
    const all = Object.entries({ ...this.headersFor(message), ...headers }).filter(([, value]) => value !== undefined);
    const settings = { method: "POST", agent: this.#agent, headers: Object.fromEntries(all), ...options };
    const response = await new Promise<any>((resolve, reject) =>
      httpRequest(this.server.url, settings, resolve)
        .on("error", reject)
        .end(settings.method === "POST" ? text : undefined),
    );
    this.session ??= response.headers["mcp-session-id"];
    const { statusCode: status } = response;
    const isStream = response.headers["content-type"] === "text/event-stream";
    if (!isStream || settings.method === "POST") {
      for await (const line of createInterface(response)) {
        if (line.startsWith(isStream ? "data: " : "{")) this.#receive(line.replace(/^data: /, ""), status);
        if (line.includes("acknowledged")) break;
      }
    }
    if (!response.complete) response.destroy();
    return { status };
  }

  #receive(text, status?) {
    const message = { ...JSON.parse(text), status };
    for (const listener of this.#listeners) listener(message);
    if (message.method && "id" in message)
      void this.send({ ...this.onQuestion(message), jsonrpc: "2.0", id: message.id }).catch(() => {});
  }
}
