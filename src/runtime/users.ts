import { authenticate, type Admission, type Refusal } from "../access/authenticate.ts";
import {
  bindAuthenticator,
  builtInCheck,
  CredentialHeaders,
  withoutCredentials,
  type RequestHead,
} from "../access/credentials.ts";
import type { Principal } from "../access/principal.ts";
import type { SignInServer } from "../access/sign-in.ts";
import { isUser, type Authenticator, type User } from "../core/access.ts";
import type { AppConfig, AppDefinition } from "../core/app-config.ts";
import { unref } from "../core/async.ts";
import { digest } from "../core/crypto.ts";
import { SetupError } from "../core/errors.ts";
import { isSecureUrl, linkTo, secureUrl } from "../core/public-url.ts";
import { shorten } from "../core/text.ts";
import type { Catalog } from "./catalog/catalog.ts";
import type { RuntimeDeps } from "./deps.ts";

/** Says who a caller is, as the server's app sees it. */
export class Users {
  /** If this is false, every HTTP caller is admitted as anonymous without a check. */
  readonly checksRequests: boolean;
  /** Whether a request can be checked from memory, so that it does not wait for that. */
  readonly isImmediate: (request: RequestHead) => boolean;
  /** This is false if no HTTP request can be checked, because an API key is not set. */
  readonly canCheck: boolean;
  readonly authenticator: Authenticator | undefined;
  /** Says who a page's visitor is. It is undefined unless the app has `signIn()`. */
  readonly signIn: SignInServer | undefined;
  /** Returns the scopes that the tools need. */
  readonly scopes: () => string[];
  readonly recordRefusal: RecordRefusal;
  readonly #settings: AppDefinition;
  readonly #app: AppConfig;
  readonly #deps: RuntimeDeps;
  readonly #credentials = new CredentialHeaders();

  constructor({ app, apps, tools }: Catalog, deps: RuntimeDeps) {
    // A later app's tools would be served without the check that their author relies on.
    const other = [...apps].find(
      (candidate) => candidate !== app && (candidate.config.authenticate ?? candidate.config.profile),
    );
    if (other) {
      throw new SetupError(
        `Only the first app of a server can have "authenticate" or "profile", but ${other.config.name ?? "a later one"} has. Serve that one first, or alone.`,
      );
    }
    const routed = [...apps].find((candidate) => candidate !== app && candidate.config.routes);
    if (routed)
      throw new SetupError(
        `Only the first app of a server can have "routes", but ${routed.config.name ?? "a later one"} has.`,
      );
    this.#app = app;
    this.#deps = deps;
    const { config } = app;
    const { store, limits, log, audit, services } = deps;
    this.scopes = () => [...new Set([...tools.values()].flatMap(({ rules }) => rules.scopes))];
    const host = {
      config,
      store,
      limits,
      log,
      audit,
      services: () => services.of(app),
      scopes: this.scopes,
      approvals: deps.pendingApprovals,
    };
    this.authenticator = config.authenticate && bindAuthenticator(config.authenticate, host);
    this.#settings = { auth: config.auth, authenticate: this.authenticator };
    this.checksRequests = Boolean(app.config.authenticate ?? app.config.auth);
    const builtIn = builtInCheck(this.authenticator);
    this.signIn = builtIn?.signIn;
    this.isImmediate = (request) =>
      Boolean(builtIn?.isImmediate || builtIn?.remembers?.((name) => request.header(name)));
    this.canCheck = builtIn?.setupProblem === undefined;
    this.recordRefusal = createRefusalLog(deps);
  }

  /** Authenticates an HTTP request. A refusal is logged and audited. With `needsUser`, no caller is anonymous. */
  async admit(request: RequestHead, needsUser = false): Promise<Admission> {
    const services = await this.#deps.services.of(this.#app);
    const admission = await authenticate(
      needsUser ? { ...this.#settings, auth: true } : this.#settings,
      request,
      services,
      this.#credentials,
    );
    if (admission.refusal) this.recordRefusal(admission.refusal, request);
    return admission;
  }

  /** Returns the page on which a caller can approve one of their own requests, if the app has one for them. */
  approvalUrl(id: string, { remote, user }: Principal): string | undefined {
    const { approvalUrl, url } = this.#app.config;
    if (!remote || !user) return undefined;
    if (!approvalUrl) return this.signIn && linkTo(url!, `approve/${id}`);
    const link = approvalUrl(id);
    if (isSecureUrl(link)) return link;
    throw new TypeError(`The app's approvalUrl() must return ${secureUrl[0]}.`);
  }

  /** Returns a digest of a request's unchecked credentials, or else of its cookies. Returns undefined if it has neither. */
  fingerprintOf(request: RequestHead): string | undefined {
    const credentials = this.#credentials.read(request) || request.header("cookie");
    return credentials ? digest(credentials) : undefined;
  }

  /** Whether a request's credentials are of a kind that could be guessed. */
  isGuessable(request: RequestHead): boolean {
    return this.#credentials.isGuessable(request);
  }

  /** Returns the user for calls on stdio and from the command line. */
  async local(): Promise<User | undefined> {
    const { localUser, auth } = this.#app.config;
    const user = typeof localUser === "function" ? await localUser(await this.#deps.services.of(this.#app)) : localUser;
    if (isUser(user)) return user;
    if (user) throw new SetupError('The app\'s "localUser" must be an object with an id.');
    if (auth)
      throw new SetupError('The app needs a user for everything. Set "localUser" to say who calls from this machine.');
    return undefined;
  }
}

type RecordRefusal = (refusal: Omit<Refusal, "message">, request: RequestHead) => void;

const WINDOW_MS = 60_000;
/** How many different reasons of one outcome are logged in a window. */
const LOGGED_REASONS = 10;
/** How many refusals of one outcome get their own audit record in a window. */
const AUDITED_REFUSALS = 60;
const MAX_REASON_LENGTH = 500;

/** The refusals of one outcome since its window began. */
interface Window {
  readonly loggedReasons: Set<string>;
  count: number;
}

/**
 * Logs and audits the HTTP requests that are refused before their caller is known. Anyone can send these, so repeats
 * are only counted: a flood must not fill the log, or rotate the users' records out of the audit log.
 */
function createRefusalLog({ log, audit }: RuntimeDeps): RecordRefusal {
  /** Each outcome has its own window, so that a flood of wrong keys cannot hide an outage. */
  const windows = new Map<Refusal["outcome"], Window>();

  return ({ outcome, status, reason }, request) => {
    const { address } = request;
    const window = windows.get(outcome) ?? openWindow(outcome);
    window.count++;
    if (window.count <= AUDITED_REFUSALS)
      audit?.({ event: "refusal", outcome }, { principal: { remote: true, address } });

    const { loggedReasons } = window;
    if (loggedReasons.size >= LOGGED_REASONS || loggedReasons.has(reason)) return;
    loggedReasons.add(reason);
    const sender = address === undefined ? "" : ` from ${address}`;
    log(status === 503 ? "error" : "warn", `A request${sender} was refused with ${status}. ${masked(reason, request)}`);
  };

  function openWindow(outcome: Refusal["outcome"]): Window {
    const window = { loggedReasons: new Set<string>(), count: 0 };
    windows.set(outcome, window);
    unref(setTimeout(() => closeWindow(outcome, window), WINDOW_MS));
    return window;
  }

  function closeWindow(outcome: Refusal["outcome"], { loggedReasons, count }: Window): void {
    windows.delete(outcome);
    const unlogged = count - loggedReasons.size;
    if (unlogged > 0) log("warn", `In the last minute, ${unlogged} more requests were refused as "${outcome}".`);
    const unaudited = count - AUDITED_REFUSALS;
    if (unaudited > 0) audit?.({ event: "refusal", outcome, count: unaudited }, { principal: { remote: true } });
  }
}

function masked(reason: string, request: RequestHead): string {
  try {
    return shorten(withoutCredentials(reason, request.withoutBody()), MAX_REASON_LENGTH);
  } catch {
    // Without the request's headers the reason cannot be masked, so it is not logged.
    return "Its Host header is not a host name.";
  }
}
