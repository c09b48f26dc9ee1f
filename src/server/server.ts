import type { IncomingMessage, ServerResponse } from "node:http";
import type { Readable } from "node:stream";
import { builtInCheck } from "../access/credentials.ts";
import type { AppDefinition } from "../core/app-config.ts";
import { withTimeout } from "../core/async.ts";
import type { ApprovalApi } from "../core/consent-api.ts";
import type { Notify } from "../core/context.ts";
import { randomId } from "../core/crypto.ts";
import { SetupError } from "../core/errors.ts";
import { checkFields, is, type FieldRule } from "../core/fields.ts";
import { Dispatcher } from "../mcp/dispatcher.ts";
import type { Extension } from "../mcp/extension.ts";
import { Endpoint, isLoopback, isPublicHost } from "../mcp/http/endpoint.ts";
import { fetchHandler } from "../mcp/http/fetch.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { listen, nodeHandler } from "./node-http.ts";
import { createRuntime, startRuntime, toOptions, type CommonOptions } from "./runtime.ts";
import { Shutdown } from "./shutdown.ts";
import { serveStreams } from "./stdio.ts";
import { divertingStdoutOf, reserveStdout, type Stdout } from "./stdout.ts";

/** The options that `createServer()` takes. */
export interface ServerOptions extends CommonOptions {
  /** The web origins that may call over HTTP, in addition to the app's. */
  allowedOrigins?: readonly string[];
  /** The host names that the server accepts over HTTP, in addition to the app's. */
  allowedHosts?: readonly string[];
  /** With `false`, the server only accepts tasks, and other processes on the same store run them. */
  worker?: boolean;
}

/** The options that `listen()` takes. */
export interface ListenOptions {
  /** The port, which is 62770 by default. With 0, the system picks a free one. */
  port?: number;
  /** The address to listen on. The default is 127.0.0.1. */
  host?: string;
  /** The endpoint's path. The default is `/mcp`. */
  path?: string;
  /** Lets an app without `authenticate` listen beyond loopback, or under a public name in `allowedHosts`. */
  allowAnonymous?: boolean;
}

/** An MCP server, which can serve on several transports at once. Every member may be destructured. */
export interface Server {
  /** Answers a web-standard request, whatever its path. Pass `parsedBody` if something has read the body already. */
  readonly fetch: (request: Request, options?: { parsedBody?: unknown }) => Promise<Response>;
  /** Answers a request of `node:http` or Express, whatever its path. It works behind a body parser too. */
  readonly handler: (request: IncomingMessage, response: ServerResponse) => void;
  /** Serves HTTP on a port of its own, and resolves with the endpoint's URL. */
  readonly listen: (options?: ListenOptions) => Promise<{ url: string }>;
  /** Serves the process that started this one. Resolves once that client has left and the server has closed. */
  readonly stdio: () => Promise<void>;
  /** Tells the clients that a list or a resource has changed. */
  readonly notify: Notify;
  /** Manages standing consent, and the calls that wait for approval. */
  readonly consent: ApprovalApi;
  /** Shuts down gracefully. Calls in flight get `shutdownGrace` to finish, and then the services are closed. */
  readonly close: () => Promise<void>;
}

/** The grace period on stdio. A client signals the process 2 s after it closes stdin, but a pipe still wants its answers. */
const GRACE_AFTER_STDIN_MS = 1500;

const serverRules = { allowedOrigins: is.strings, allowedHosts: is.strings, worker: is.boolean };
const listenRules: Record<keyof ListenOptions, FieldRule> = {
  // A string of digits is accepted too, since a port often comes from the environment.
  port: ["a whole number from 0 to 65535", (value) => /^\d+$/.test(String(value)) && Number(value) <= 65_535],
  host: is.string,
  path: is.string,
  allowAnonymous: is.boolean,
};

/**
 * Creates a server from a project folder or from definitions, and opens the app's services.
 *
 * @example
 * ```ts
 * const server = await createServer({ tools: { now: tool({ execute: () => new Date().toISOString() }) } });
 * const { url } = await server.listen({ port: 3000 });
 *
 * // Or mount a project in an Express app.
 * const { handler } = await createServer("./my-tools");
 * app.use("/mcp", handler);
 * ```
 */
export async function createServer(source: string | URL | ServerOptions = "."): Promise<Server> {
  const options = toOptions("createServer()", source, serverRules);
  // It is not known yet whether stdout will carry the protocol, and a file may print as it loads.
  const server = await divertingStdoutOf(async () => startServer(await createRuntime(options), options));
  return {
    ...server,
    async listen(address = {}) {
      checkFields("listen()", address, listenRules);
      return server.listen(address);
    },
  };
}

/** Starts a server on a runtime that is already loaded. The CLI uses this directly, so `options` are not validated here. */
export async function startServer(
  runtime: Runtime<Extension>,
  options: ServerOptions,
  openStdio = reserveStdio,
): Promise<Server> {
  const { limits, catalog } = runtime;
  const allowedOrigins = [catalog.app.config, options].flatMap((layer) => layer.allowedOrigins ?? []);
  const allowedHosts = [catalog.app.config, options].flatMap((layer) => layer.allowedHosts ?? []);
  let dispatcher: Dispatcher;
  let endpoint: Endpoint;
  try {
    dispatcher = new Dispatcher(runtime);
    endpoint = new Endpoint(dispatcher, { allowedOrigins, allowedHosts });
  } catch (error) {
    // A wrapped command is already running, and would keep the process alive.
    await runtime.close();
    throw error;
  }
  await startRuntime(runtime, { isWorker: options.worker ?? true });

  const shutdown = new Shutdown(dispatcher, endpoint);
  const checkOpen = (): void => {
    if (shutdown.hasBegun) throw new SetupError("The server is closed. Make another with createServer().");
  };

  return {
    notify: runtime.deps.notify,
    consent: runtime.pendingApprovals.api,
    close: () => shutdown.run(),

    handler: nodeHandler(endpoint),
    fetch: fetchHandler(endpoint),

    async listen({ port = 62770, host = "127.0.0.1", path: given = "/mcp", allowAnonymous = false } = {}) {
      checkOpen();
      const path = toPath(given);
      const exposure = { host, allowAnonymous, allowedHosts, loginRequiredBy: runtime.catalog.loginRequiredBy };
      checkExposure(runtime.catalog.app.config, exposure);
      await endpoint.prepare().finally(checkOpen);
      const listener = await listen(nodeHandler(endpoint, path), host, port, limits.transferTimeout);
      if (shutdown.hasBegun) await listener.close();
      checkOpen();
      shutdown.transports.push(() => listener.close());
      shutdown.ownProcess();
      return { url: listener.origin + path };
    },

    async stdio() {
      checkOpen();
      const { stdin, stdout } = openStdio();
      shutdown.transports.push(() => stdout.flush().then(() => void stdin.destroy()));
      shutdown.ownProcess();
      try {
        // The only client started this process, so it may see the messages of errors.
        const principal = { remote: false, session: randomId(), user: await runtime.users.local() };
        shutdown.lastWrites.push(() => runtime.endSession(principal));
        await serveStreams(dispatcher, stdin, stdout, principal);
      } finally {
        await shutdown.run(Math.min(GRACE_AFTER_STDIN_MS, limits.shutdownGrace));
        await withTimeout(limits.transferTimeout, stdout.flush());
      }
    },
  };
}

/** Reserves the standard streams of this process for the protocol. */
function reserveStdio(): { stdin: Readable; stdout: Stdout } {
  return { stdout: reserveStdout({ stdin: true }), stdin: process.stdin };
}

function toPath(given: string): string {
  const path = `/${given.replace(/^\/|\/$/g, "")}`;
  if (/^[\w/.~%@:-]+$/.test(path)) return path;
  throw new SetupError(`"${given}" is not a URL path. Use one such as /mcp.`);
}

interface Exposure {
  readonly host?: string | undefined;
  /** The default is the app's `allowedHosts`. */
  readonly allowedHosts?: readonly string[] | undefined;
  readonly allowAnonymous?: boolean | undefined;
  /** The file and line of another framework's setting that demands a login. */
  readonly loginRequiredBy?: string | undefined;
}

/** Throws if an app with these settings must not listen for HTTP in that way. */
export function checkExposure(app: AppDefinition, exposure: Exposure): void {
  const { host, allowedHosts = app.allowedHosts, allowAnonymous } = exposure;
  const problem = builtInCheck(app.authenticate)?.setupProblem;
  if (problem) throw new SetupError(problem);
  if (app.authenticate) return;
  if (app.auth)
    throw new SetupError('The app needs a user for everything, but has no "authenticate" to know one over HTTP.');
  if (allowAnonymous) return;

  const fix = 'Give the app an "authenticate", or pass --allow-anonymous (allowAnonymous in code).';
  if (exposure.loginRequiredBy)
    throw new SetupError(
      `${exposure.loginRequiredBy}: "authentication" demands a login, but nothing checks one. ${fix}`,
    );
  if (host !== undefined && !isLoopback(host))
    throw new SetupError(`On ${host || "every address"} anyone on the network could call every tool. ${fix}`);
  if (app.url !== undefined && isPublicHost(new URL(app.url).hostname) && app.auth !== false)
    throw new SetupError(`The app's "url" is public, so anyone who can reach it could call every tool. ${fix}`);
  const name = allowedHosts?.find(isPublicHost);
  if (name !== undefined && app.auth !== false)
    throw new SetupError(`allowedHosts has ${name}, so anyone who can reach that name could call every tool. ${fix}`);
}
