import type { IncomingMessage, ServerResponse } from "node:http";
import type { Readable } from "node:stream";
import type { ConsentApi } from "../access/approvals.ts";
import { builtInCheck } from "../access/credentials.ts";
import type { AppDefinition } from "../core/app-config.ts";
import { withTimeout } from "../core/async.ts";
import type { Notify } from "../core/context.ts";
import { randomId } from "../core/crypto.ts";
import { SetupError } from "../core/errors.ts";
import { checkFields, is, type FieldRule } from "../core/fields.ts";
import { Dispatcher } from "../mcp/dispatcher.ts";
import type { Extension } from "../mcp/extension.ts";
import { Endpoint, isLoopback, isPublicHost } from "../mcp/http/endpoint.ts";
import { fetchHandler } from "../mcp/http/fetch.ts";
import { viewOf } from "../runtime/catalog/visible-catalog.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { listen, nodeHandler } from "./node-http.ts";
import { createRuntime, toOptions, type CommonOptions } from "./runtime.ts";
import { Shutdown } from "./shutdown.ts";
import { serveStreams } from "./stdio.ts";
import { divertingStdoutOf, reserveStdout, type Stdout } from "./stdout.ts";

/** What `createServer()` takes. */
export interface ServerOptions extends CommonOptions {
  /** Added to the app's. */
  allowedOrigins?: readonly string[];
  /** Added to the app's. */
  allowedHosts?: readonly string[];
  /** `false` only accepts tasks, and leaves running them to other processes on the same store. */
  worker?: boolean;
}

/** Where `listen()` serves. */
export interface ListenOptions {
  /** 62770 unless given; 0 takes a free one. */
  port?: number;
  /** 127.0.0.1 unless given. */
  host?: string;
  /** `/mcp` unless given. */
  path?: string;
  /** Needed to listen beyond loopback, or under a public name in `allowedHosts`, when the app has no `authenticate`. */
  allowAnonymous?: boolean;
}

/** One set of tools, to be served in any number of ways. Every member may be destructured. */
export interface Server {
  /** Answers a web-standard request, whatever its path. Pass `parsedBody` if something has read the body already. */
  readonly fetch: (request: Request, options?: { parsedBody?: unknown }) => Promise<Response>;
  /** Answers a request of `node:http` or Express, whatever its path. It works behind a body parser too. */
  readonly handler: (request: IncomingMessage, response: ServerResponse) => void;
  /** Serves HTTP on a port of its own, and gives the endpoint's URL. */
  readonly listen: (options?: ListenOptions) => Promise<{ url: string }>;
  /** Serves the process that started this one. Resolves once that client has left and the server has closed. */
  readonly stdio: () => Promise<void>;
  /** Tells the clients that a list or a resource has changed. */
  readonly notify: Notify;
  /** Grants, revokes and checks standing consent. */
  readonly consent: ConsentApi;
  /** Lets the calls in flight finish, within the grace period, then shuts the services down. */
  readonly close: () => Promise<void>;
}

/** A client that closes stdin signals the process two seconds later, while a shell pipe still wants its answers. */
const GRACE_AFTER_STDIN = 1500;

const serverRules = { allowedOrigins: is.strings, allowedHosts: is.strings, worker: is.boolean };
const listenRules: Record<keyof ListenOptions, FieldRule> = {
  // Digits count too, since a port so often comes from the environment.
  port: ["a whole number from 0 to 65535", (value) => /^\d+$/.test(String(value)) && Number(value) <= 65_535],
  host: is.string,
  path: is.string,
  allowAnonymous: is.boolean,
};

/** Loads a project, or takes definitions as they are, and opens the app's services. */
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

/** For the commands, which load the runtime themselves and have checked their flags. */
export async function startServer(
  runtime: Runtime<Extension>,
  options: ServerOptions,
  openStdio = reserveStdio,
): Promise<Server> {
  const { limits, log, catalog } = runtime;
  const dispatcher = new Dispatcher(runtime);
  const allowedOrigins = [catalog.app.config, options].flatMap((layer) => layer.allowedOrigins ?? []);
  const allowedHosts = [catalog.app.config, options].flatMap((layer) => layer.allowedHosts ?? []);
  const endpoint = new Endpoint(dispatcher, { allowedOrigins, allowedHosts });
  for (const { origin, message } of catalog.problems) log("error", `${origin}: ${message}`);
  for (const { origin, message } of viewOf(catalog, runtime.target).problems) log("warn", `${origin}: ${message}`);
  await runtime.start({ isWorker: options.worker ?? true }).catch(async (error: unknown) => {
    await runtime.close();
    throw error;
  });

  const shutdown = new Shutdown(dispatcher, endpoint);
  const checkOpen = (): void => {
    if (shutdown.hasBegun) throw new SetupError("The server is closed. Make another with createServer().");
  };

  return {
    notify: runtime.deps.notify,
    consent: runtime.approvals.api,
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
      const { stdin, stdout } = openStdio();
      shutdown.transports.push(() => stdout.flush().then(() => void stdin.destroy()));
      shutdown.ownProcess();
      try {
        // Its one client started this process, so it is trusted with the text of errors.
        const principal = { remote: false, session: randomId(), user: await runtime.users.local() };
        shutdown.lastWrites.push(() => runtime.endSession(principal));
        await serveStreams(dispatcher, stdin, stdout, principal);
      } finally {
        await shutdown.run(Math.min(GRACE_AFTER_STDIN, limits.shutdownGrace));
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
  /** The app's own, unless given. */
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
  const name = allowedHosts?.find(isPublicHost);
  if (name !== undefined && app.auth !== false)
    throw new SetupError(`allowedHosts has ${name}, so anyone who can reach that name could call every tool. ${fix}`);
}
