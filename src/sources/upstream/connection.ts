import { AsyncLocalStorage } from "node:async_hooks";
import {
  Client,
  ProtocolError,
  ProtocolErrorCode,
  SdkError,
  type ClientOptions,
  type PriorDiscovery,
  type RequestOptions,
  type Tool,
  type Transport,
} from "@modelcontextprotocol/client";
import { z } from "zod";
import { asDelay } from "../../core/async.ts";
import { listNames, type Context } from "../../core/context.ts";
import { getOwn, preview } from "../../core/json.ts";
import type { ServerLocation } from "../../core/location.ts";
import type { Logger, LogLevel } from "../../core/log.ts";
import { mapNumerals, toNumeral } from "../../core/numerals.ts";
import type { Change } from "../../core/source.ts";
import { currentCarrier } from "../../core/telemetry.ts";
import { packageJson } from "../paths.ts";
import { Attribution, relayClientRequest, type ClientRequest } from "./client-requests.ts";
import { withExactData, withoutNulls } from "./rewrite.ts";
import { Subscriptions } from "./subscriptions.ts";
import { createTransport, labelOf, statusOf } from "./transport.ts";

export type Fields = Record<string, unknown>;

interface ConnectionEvents {
  change(change: Change): void;
  /** Is called when the connection has ended, whichever side ended it. */
  close(): void;
  log: Logger;
}

/** Results are taken as they come. The client's own schemas would refuse a whole list for one odd tool. */
const anyResult = z.looseObject({});
const levels: Readonly<Record<string, LogLevel>> = { debug: "debug", info: "info", notice: "info", warning: "warn" };
const MAX_ROUNDS = 50;
const MODERN_VERSION = "2026-07-28";
/** A session that has not answered for this long is pinged before the next call. */
const PING_AFTER_MS = 2000;
const PING_TIMEOUT_MS = 2000;

/** One connection to another MCP server, through the official client. It is never reopened. */
export class Connection {
  readonly subscriptions: Subscriptions;
  readonly #client: Client;
  readonly #location: ServerLocation;
  readonly #events: ConnectionEvents;
  /** The calls in flight, by their progress tokens. */
  readonly #calls = new Map<unknown, Context>();
  /** On HTTP, what a server sends during a call arrives on that call's own stream, and so in its async context. */
  readonly #current: AsyncLocalStorage<Context> | undefined;
  readonly #attribution = new Attribution();
  #probe: Transport | undefined;
  #isClosed = false;
  #count = 0;
  #isDraining = false;
  #answeredAt = performance.now();
  #pinging: Promise<void> | undefined;

  constructor(location: ServerLocation, events: ConnectionEvents) {
    this.#location = location;
    this.#events = events;
    this.#current = "url" in location ? new AsyncLocalStorage() : undefined;
    this.#client = createClient({ mode: "auto", probe: { timeoutMs: 20_000 } });
    this.subscriptions = new Subscriptions(this.#client);
    this.#listen();
  }

  get server(): { name?: string; version?: string; instructions?: string; capabilities: Fields } {
    const client = this.#client;
    const capabilities = client.getServerCapabilities() ?? {};
    return { ...client.getServerVersion(), instructions: client.getInstructions(), capabilities };
  }

  /** Whether the server can remember something for this connection alone: in its process, or in a session. */
  get keepsState(): boolean {
    return !("url" in this.#location) || this.#hasSession;
  }

  /** Returns how many milliseconds have passed since the last answer, or 0 while a call is in flight. */
  get idleTime(): number {
    return this.#calls.size > 0 ? 0 : performance.now() - this.#answeredAt;
  }

  get #isModern(): boolean {
    return this.#client.getProtocolEra() === "modern";
  }

  /** Only HTTP servers of the 2025 protocol versions have sessions. */
  get #hasSession(): boolean {
    return this.#client.transport?.sessionId !== undefined;
  }

  async open(): Promise<void> {
    const client = this.#client;
    const prior = "url" in this.#location ? undefined : await this.#discoverEra();
    if (this.#isClosed) throw new Error("the connection was closed.");
    const rewrite = (json: string): string => withoutNulls(withExactData(json), this.#isModern);
    await client.connect(createTransport(this.#location, rewrite), { prior });
    client.onclose = () => this.#events.close();
    const changing = listNames.filter((list) => getOwn(this.server.capabilities[list], "listChanged"));
    if (!this.#isModern || changing.length === 0) return;
    const filter = Object.fromEntries(changing.map((list) => [`${list}ListChanged`, true]));
    // Without a connection of its own, the end of this stream is the only sign that an HTTP server has gone.
    await client.listen(filter).then(
      ({ closed }) => void closed.then(() => this.drain()),
      () => {},
    );
  }

  /** The specification says 404 for a session that is not known; servers built on the official SDKs often say 400. */
  isSessionLost(error: unknown): boolean {
    return this.#hasSession && [400, 404].includes(statusOf(error) ?? 0);
  }

  /** Whether this connection can take a call. A session that has been idle is pinged first. */
  async isLive(): Promise<boolean> {
    if (this.#hasSession && performance.now() - this.#answeredAt > PING_AFTER_MS)
      await (this.#pinging ??= this.#ping());
    return !this.#isDraining;
  }

  request(method: string, params: Fields = {}): Promise<Fields> {
    return this.#client.request({ method, params }, anyResult);
  }

  /** Sends a call once, and passes its progress, logs, questions and cancellation between the server and `ctx`. */
  async relay(method: string, params: Fields, ctx: Context, tool?: Fields): Promise<Fields> {
    const progressToken = `call-${++this.#count}`;
    const _meta = { progressToken, ...currentCarrier(), ...(this.#isModern && modernMeta(ctx)) };
    // Our own time-out applies, through the signal.
    const options = { signal: ctx.signal, timeout: asDelay(Infinity), allowInputRequired: true };
    this.#calls.set(progressToken, ctx);
    this.#attribution.begin(ctx);
    try {
      let retry = {};
      for (let round = 0; round < MAX_ROUNDS; round++) {
        const sent = mapNumerals({ ...params, ...retry, _meta }, toNumeral) as Fields;
        const send = (): Promise<Fields> => this.#send(method, sent, options, tool);
        const result = await (this.#current ? this.#current.run(ctx, send) : send());
        this.#answeredAt = performance.now();
        if (result["resultType"] !== "input_required") return result;
        const questions = Object.entries((result["inputRequests"] ?? {}) as Record<string, ClientRequest>);
        const answers = await Promise.all(
          questions.map(async ([key, question]) => [key, await relayClientRequest(key, question, ctx)]),
        );
        retry = { requestState: result["requestState"], inputResponses: Object.fromEntries(answers) };
      }
      throw new Error(`The server asked more than ${MAX_ROUNDS} rounds of questions.`);
    } finally {
      this.#calls.delete(progressToken);
      this.#attribution.end(ctx);
      if (this.#isDraining) this.drain();
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#probe?.close();
    await this.#client.close().catch(() => {});
  }

  /** Stops taking calls, and closes after the last one, since a server that is shutting down still finishes those. */
  drain(): void {
    this.#isDraining = true;
    this.#events.close();
    if (this.#calls.size === 0) void this.close();
  }

  /** Some older servers exit on a request that they do not know, or never answer it, so a separate process is asked. */
  async #discoverEra(): Promise<PriorDiscovery> {
    const client = createClient({ mode: { pin: MODERN_VERSION }, probe: { timeoutMs: 5000 } });
    this.#probe = createTransport(this.#location, (json) => withoutNulls(json, true), true);
    try {
      await client.connect(this.#probe);
      return { kind: "modern", discover: client.getDiscoverResult()! };
    } catch {
      // If the command does not work at all, its second start says why.
      return { kind: "legacy" };
    } finally {
      await this.#probe.close();
    }
  }

  async #ping(): Promise<void> {
    try {
      await this.#client.request({ method: "ping" }, anyResult, { timeout: PING_TIMEOUT_MS });
    } catch (error) {
      // A server that is busy, or that does not know `ping`, is still there.
      const isUnreachable = !(error instanceof SdkError || error instanceof ProtocolError);
      if (isUnreachable || this.isSessionLost(error)) this.drain();
    }
    this.#answeredAt = performance.now();
    this.#pinging = undefined;
  }

  #send(method: string, params: Fields, options: RequestOptions, tool: Fields | undefined): Promise<Fields> {
    if (!tool) return this.#client.request({ method, params }, anyResult, options);
    // With a definition the client mirrors arguments into headers, and never retries. The output is ours to check.
    const toolDefinition = { ...tool, outputSchema: undefined } as Tool;
    return this.#client.callTool(params as { name: string }, { ...options, toolDefinition });
  }

  async #answer<Answer>(request: ClientRequest): Promise<Answer> {
    const ctx = this.#current?.getStore() ?? this.#attribution.forQuestion();
    if (ctx)
      return mapNumerals(await relayClientRequest(`question-${++this.#count}`, request, ctx), toNumeral) as Answer;
    const fix = this.#current
      ? "Send it on the stream of its call: in the official SDKs, with relatedRequestId."
      : "On stdio, only MCP 2026-07-28 says which call is asking.";
    throw new Error(`Toolwright cannot tell which of its callers this request is for. ${fix}`);
  }

  #listen(): void {
    const client = this.#client;
    client.setRequestHandler("sampling/createMessage", (request) => this.#answer(request));
    client.setRequestHandler("roots/list", (request) => this.#answer(request));
    // The client checks what a handler of its own gives for a form, and would refuse a `Numeral` in the answer.
    client.fallbackRequestHandler = async (request) => {
      if (request.method === "elicitation/create") return this.#answer(request);
      throw new ProtocolError(ProtocolErrorCode.MethodNotFound, "Method not found");
    };
    for (const list of listNames)
      client.setNotificationHandler(`notifications/${list}/list_changed`, () => this.#events.change({ list }));
    client.setNotificationHandler("notifications/resources/updated", ({ params }) =>
      this.#events.change({ resource: params.uri }),
    );
    // This replaces the client's own handler, which drops a notification that arrives together with the result.
    client.setNotificationHandler("notifications/progress", ({ params: { progressToken, progress, total, message } }) =>
      this.#calls.get(progressToken)?.progress({ percent: total ? (100 * progress) / total : undefined, message }),
    );
    client.setNotificationHandler("notifications/message", ({ params: { level, data } }) => {
      const ours = levels[level] ?? "error";
      const message = typeof data === "string" ? data : preview(data, 10_000);
      const ctx = this.#current?.getStore() ?? this.#attribution.forLog();
      if (ctx) ctx.log[ours](message);
      else this.#events.log(ours, `${labelOf(this.#location)}: ${message}`);
    });
  }
}

function createClient(versionNegotiation: ClientOptions["versionNegotiation"]): Client {
  const capabilities = { elicitation: { form: {} }, sampling: {}, roots: {} };
  const info = { name: "toolwright", version: packageJson.version };
  return new Client(info, { capabilities, versionNegotiation, logger: {} });
}

/** With protocol version 2026-07-28, each request declares what its own caller is able to answer. */
function modernMeta({ client: { capabilities } }: Context): Fields {
  const { elicitation, sampling, roots } = capabilities;
  return {
    "io.modelcontextprotocol/logLevel": "debug",
    "io.modelcontextprotocol/clientCapabilities": {
      elicitation: elicitation && { form: {} },
      sampling: sampling && {},
      roots: roots && {},
    },
  };
}
