import { authenticate, challengeFor, isAuthError } from "../access/authenticate.ts";
import type { RequestHead } from "../access/credentials.ts";
import { isUser, type Authenticator, type User } from "../core/access.ts";
import type { AppConfig } from "../core/app.ts";
import { SetupError } from "../core/errors.ts";
import type { Catalogue } from "./catalogue.ts";
import type { Host } from "./host.ts";

export type { RequestHead };

export type Admission =
  | { readonly user: User | undefined; readonly refusal?: undefined }
  | { readonly refusal: { readonly status: number; readonly message: string; readonly challenge: string | undefined } };

/** Says who a caller is, as the server's app sees it. */
export class Users {
  /** False if every HTTP caller is let in as anonymous, without a look at the request. */
  readonly checksRequests: boolean;
  readonly authenticator: Authenticator | undefined;
  readonly #app: AppConfig;
  readonly #host: Host;

  constructor({ app, apps }: Catalogue, host: Host) {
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
    this.#host = host;
    this.authenticator = app.config.authenticate;
    this.checksRequests = Boolean(app.config.authenticate ?? app.config.auth);
  }

  async admit(request: RequestHead): Promise<Admission> {
    const { services, log, audit } = this.#host;
    try {
      return { user: await authenticate(this.#app.config, request, await services.of(this.#app), log) };
    } catch (error) {
      if (!isAuthError(error)) throw error;
      const { status, message, code } = error;
      const { address } = request;
      audit?.({ event: "refusal", outcome: code?.replace("_", "-") ?? "unauthenticated" }, { remote: true, address });
      return {
        refusal: {
          status,
          message,
          challenge: status === 503 ? undefined : challengeFor(error, this.authenticator?.resource),
        },
      };
    }
  }

  /** Who is calling on stdio and from the command line. */
  async local(): Promise<User | undefined> {
    const { localUser, auth } = this.#app.config;
    const user = typeof localUser === "function" ? await localUser(await this.#host.services.of(this.#app)) : localUser;
    if (isUser(user)) return user;
    if (user) throw new SetupError('The app\'s "localUser" must be an object with an id.');
    if (auth)
      throw new SetupError('The app needs a user for everything. Set "localUser" to say who calls from this machine.');
    return undefined;
  }
}
