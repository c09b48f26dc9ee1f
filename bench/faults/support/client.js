// An HTTP client for both eras, light enough that the server is what is measured.
import { connect } from "node:net";
import { Pool } from "undici";

export const [MODERN, LEGACY] = ["2026-07-28", "2025-11-25"];
export const eras = [MODERN, LEGACY];

const META = "io.modelcontextprotocol/";
/** What every form is answered with: the name that `greet` and `errand` ask for, or a yes. */
export const answerTo = ({ params }) => ({
  action: "accept",
  content: "name" in params.requestedSchema.properties ? { name: "Ada" } : { confirm: true },
});

export const textOf = ({ result }) => result?.content?.[0]?.text;

/** Throws unless `isRight`. */
export function check(isRight, reply) {
  if (!isRight) throw new Error(`A wrong answer: ${JSON.stringify(reply).slice(0, 400)}`);
}

export class Client {
  session;
  #lastId = 0;

  /** Clients that are given one `pool` share its connections. `tasks` declares the extension of 2026-07-28. */
  constructor(url, version, { pool = new Pool(url.origin), tasks = false } = {}) {
    this.url = url;
    this.version = version;
    this.pool = pool;
    this.capabilities = { elicitation: {}, ...(tasks && { extensions: { [`${META}tasks`]: {} } }) };
  }

  static async open(url, version, options) {
    const client = new Client(url, version, options);
    if (version === MODERN) return client;
    const reply = await client.initialize();
    check(reply.result, reply);
    await client.send({ method: "notifications/initialized" });
    return client;
  }

  async initialize() {
    const { version: protocolVersion, capabilities } = this;
    const clientInfo = { name: "faults", version: "1" };
    const reply = await this.request("initialize", { protocolVersion, capabilities, clientInfo });
    this.session = reply.headers["mcp-session-id"];
    return reply;
  }

  message(method, params = {}) {
    const envelope = { [`${META}protocolVersion`]: MODERN, [`${META}clientCapabilities`]: this.capabilities };
    const full = this.version === MODERN ? { ...params, _meta: { ...envelope, ...params._meta } } : params;
    return { jsonrpc: "2.0", id: ++this.#lastId, method, params: full };
  }

  request(method, params, options) {
    return this.send(this.message(method, params), options);
  }

  /** Calls a tool, and answers its questions. */
  async call(name, args = {}, options) {
    const params = { name, arguments: args, _meta: { progressToken: 1 } };
    const answer = (message) => message.id && this.send({ id: message.id, result: answerTo(message) });
    let reply = await this.request("tools/call", params, { onMessage: answer, ...options });
    while (reply.result?.resultType === "input_required") {
      const { inputRequests, requestState } = reply.result;
      const answers = Object.entries(inputRequests).map(([key, question]) => [key, answerTo(question)]);
      reply = await this.request("tools/call", {
        ...params,
        requestState,
        inputResponses: Object.fromEntries(answers),
      });
    }
    return reply;
  }

  /** Starts a task in this era's way, and gives the reply with its `taskId`. */
  async startTask(name, args) {
    const reply = await this.request("tools/call", { name, arguments: args, ...(this.session && { task: {} }) });
    return { ...reply, taskId: (reply.result?.task ?? reply.result)?.taskId };
  }

  /** Opens this era's stream of change notifications. Resolves once it is open, with a promise of its end. */
  listen(options) {
    return new Promise((resolve, reject) => {
      const onOpen = () => resolve({ ended });
      const listen = this.message("subscriptions/listen", { notifications: { toolsListChanged: true } });
      const ended = this.send(this.session ? undefined : listen, { ...options, onOpen });
      ended.then((reply) => reject(new Error(`No stream: ${JSON.stringify(reply)}`)), reject);
    });
  }

  /** Gives the status, the headers, the response's members, and in `earlier` how many messages came ahead of it. */
  async send(message, { signal, headers: more, onOpen, onMessage } = {}) {
    const { statusCode, headers, body } = await this.pool.request({
      path: this.url.pathname,
      method: message ? "POST" : "GET",
      headers: { ...this.#headersFor(message), ...more },
      body: message && JSON.stringify({ jsonrpc: "2.0", ...message }),
      signal,
    });
    const reply = { status: statusCode, headers, earlier: 0 };
    if (headers["content-type"] !== "text/event-stream")
      return Object.assign(reply, JSON.parse((await body.text()) || "{}"));
    onOpen?.();
    let rest = "";
    for await (const chunk of body) {
      const lines = (rest + chunk.toString("latin1")).split("\n");
      rest = lines.pop();
      for (const event of lines.flatMap((line) => (line.startsWith("data: ") ? JSON.parse(line.slice(6)) : []))) {
        if (!event.method) Object.assign(reply, event);
        else if (++reply.earlier) await onMessage?.(event);
      }
    }
    return reply;
  }

  /** A request as its bytes, for a client that misbehaves. */
  encode(method, params) {
    const message = this.message(method, params);
    const body = JSON.stringify(message);
    const headers = { host: this.url.host, ...this.#headersFor(message), "content-length": Buffer.byteLength(body) };
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    return Buffer.from(`POST ${this.url.pathname} HTTP/1.1\r\n${lines.join("")}\r\n${body}`);
  }

  /** A bare connection that sends `bytes`, and reads nothing until it is told to. */
  connect(bytes) {
    const socket = connect({ host: this.url.hostname, port: this.url.port }).on("error", () => {});
    socket.pause().write(bytes);
    return socket;
  }

  #headersFor(message) {
    const name = message?.params?.name ?? message?.params?.uri ?? message?.params?.taskId;
    return {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": this.version,
      ...(this.session && { "mcp-session-id": this.session }),
      ...(this.version === MODERN && { "mcp-method": message.method, ...(name && { "mcp-name": name }) }),
    };
  }
}
