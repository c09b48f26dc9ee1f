import { authenticate, challengeFor, type Admission, type Refusal } from "../access/authenticate.ts";
import { builtInCheck, CredentialHeaders, type RequestHead } from "../access/credentials.ts";
import { isUser, type Authenticator, type User } from "../core/access.ts";
import type { AppConfig } from "../core/app.ts";
import { SetupError } from "../core/errors.ts";
import { digest } from "../store/digest.ts";
import type { Catalog } from "./catalog/catalog.ts";
import type { RuntimeDeps } from "./deps.ts";
import { RefusalLog } from "./refusals.ts";

export type { RequestHead };

/** Says who a caller is, as the server's app sees it. */
export class Users {
  /** False if every HTTP caller is let in as anonymous, without a look at the request. */
  readonly checksRequests: boolean;
  /** The check answers from memory, so requests never wait for it. */
  readonly isImmediate: boolean;
  /** False if no HTTP request can be checked, because an API key is not set. */
  readonly canCheck: boolean;
  readonly authenticator: Authenticator | undefined;
  readonly refusals: RefusalLog;
  readonly #app: AppConfig;
  readonly #deps: RuntimeDeps;
  readonly #credentials = new CredentialHeaders();

  constructor({ app, apps }: Catalog, deps: RuntimeDeps) {
    // Its tools would be served without the check that their author relies on.
    const other = [...apps].find(
      (candidate) => candidate !== app && (candidate.config.authenticate ?? candidate.config.profile),
    );
    if (other) {
      throw new SetupError(
        `Only the first app of a server can have "authenticate" or "profile", but ${other.config.name ?? "a later one"} has. Serve that one first, or alone.`,
      );
    }
    this.#app = app;
    this.#deps = deps;
    this.authenticator = app.config.authenticate;
    this.checksRequests = Boolean(app.config.authenticate ?? app.config.auth);
    const builtIn = builtInCheck(this.authenticator);
    this.isImmediate = builtIn?.isImmediate ?? false;
    this.canCheck = builtIn?.setupProblem === undefined;
    this.refusals = new RefusalLog(deps);
  }

  /** Says who sent an HTTP request. A refusal is logged and audited. */
  async admit(request: RequestHead): Promise<Admission> {
    const services = await this.#deps.services.of(this.#app);
    const admission = await authenticate(this.#app.config, request, services, this.#credentials);
    if (admission.refusal) this.refusals.record(admission.refusal, request);
    return admission;
  }

  /** The `WWW-Authenticate` header that goes with a refusal, if it has one. */
  challengeFor(refusal: Refusal): string | undefined {
    return challengeFor(refusal, this.authenticator?.resource);
  }

  /** A digest of the credentials or else the cookies that a request carries, unchecked. Undefined if it has neither. */
  fingerprintOf(request: RequestHead): string | undefined {
    const credentials = this.#credentials.read(request) || request.header("cookie");
    return credentials ? digest(credentials) : undefined;
  }

  /** Who is calling on stdio and from the command line. */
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
