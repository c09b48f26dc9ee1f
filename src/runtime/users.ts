import { authenticate, type Admission } from "../access/authenticate.ts";
import { bindAuthenticator, builtInCheck, CredentialHeaders, type RequestHead } from "../access/credentials.ts";
import type { Principal } from "../access/principal.ts";
import type { SignInServer } from "../access/sign-in.ts";
import { isUser, type Authenticator, type User } from "../core/access.ts";
import type { AppConfig, AppDefinition } from "../core/app-config.ts";
import { digest } from "../core/crypto.ts";
import { SetupError } from "../core/errors.ts";
import { isSecureUrl, linkTo, secureUrl } from "../core/public-url.ts";
import type { Catalog } from "./catalog/catalog.ts";
import type { RuntimeDeps } from "./deps.ts";
import { createRefusalLog, type RecordRefusal } from "./refusal-log.ts";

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
