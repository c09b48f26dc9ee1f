import type { Authenticator, Policy, Profile, User } from "./access.ts";
import type { Branded } from "./brand.ts";
import type { Middleware } from "./context.ts";
import type { Icon } from "./definition.ts";
import type { MaybePromise } from "./infer.ts";
import type { Limits } from "./limits.ts";
import type { SourceLocation } from "./location.ts";
import type { Provider } from "./provider.ts";
import type { RouteHandler } from "./routes.ts";
import type { Target } from "./target.ts";
import type { Size } from "./units.ts";

/** Where the audit log is written, and when it is rotated. */
export interface AuditOptions {
  /** The log's path, relative to the project. The default is `audit.jsonl` in the state folder. */
  file?: string;
  /** The size at which the file is rotated. The default is "10MB". */
  maxBytes?: Size;
  /** How many rotated files are kept. The default is 5. */
  keep?: number;
}

/** Switches tool search on, and adjusts it. */
export interface SearchOptions {
  /** The tools that stay listed, by name or glob. */
  keep?: readonly string[];
  /** Further words that tools are found by, for each name or glob. They add to a tool's own `keywords`. */
  keywords?: Readonly<Record<string, readonly string[]>>;
}

/** The host's variables and bindings: a Worker's `env`, or else the environment variables. */
export type Env = Readonly<Record<string, unknown>>;

type IdOf<AppUser> = AppUser extends User ? AppUser["id"] : User["id"];

type AppMiddleware<Services, AppUser> = Middleware<Services, Record<string, unknown>, AppUser>;

/** The settings that `defineApp()` takes. */
export interface AppDefinition<Services = unknown, AppUser = User, RequiresAuth = boolean, MiddlewareUser = AppUser> {
  /** The server's name, as clients see it. The default is the name of the project's folder. */
  name?: string;
  /** The server's display name. */
  title?: string;
  /** The server's version, as clients see it. */
  version?: string;
  /** The endpoint's public address, such as `https://mcp.example.com/mcp`. Links and OAuth metadata are made from it. */
  url?: string;
  /** Icons that a client can show for the server. */
  icons?: readonly Icon[];
  /** Tells the model how the tools fit together. */
  instructions?: string;
  /**
   * Opens what the tools share, such as a database pool. It runs once at the start, and its result is `ctx.services`.
   * Under `createHandler()`, a function that declares `env` runs for each request instead.
   */
  services?(this: void, env: Env): MaybePromise<Services>;
  /** Closes the services, after the last call has ended. */
  shutdown?: (services: NoInfer<Services>) => unknown;
  /** Returns the user who sent an HTTP request. Use `apiKeys()`, `oauth()` or a function of your own. */
  authenticate?: Authenticator<NoInfer<Services>, AppUser>;
  /** The third parties at which users can connect their own accounts, for `ctx.account(name)`. It needs `signIn()`. */
  accounts?: Readonly<Record<string, Provider>>;
  /** The user for calls on stdio and from the command line, where `authenticate` does not run. */
  localUser?: AppUser | ((services: NoInfer<Services>) => MaybePromise<AppUser | undefined>);
  /** Loads a task's user each time that the task resumes. Without it, a task knows only its user's id. */
  loadUser?: (
    id: IdOf<NoInfer<AppUser>>,
    services: NoInfer<Services>,
  ) => MaybePromise<NoInfer<AppUser> | null | undefined>;
  /** With `true`, every call needs a user. With `false`, anonymous callers are served although there is `authenticate`. */
  auth?: RequiresAuth;
  /** Named subsets of the tools, prompts and resources. */
  profiles?: Readonly<Record<string, Profile>>;
  /** The profile to serve, or a function that picks one for each caller. A caller with no profile sees nothing. */
  profile?: string | ((user: NoInfer<AppUser> | undefined) => string | undefined);
  /** Rules for access, consent and limits, by name or glob. They add to each definition's own rules. */
  policies?: Readonly<Record<string, Policy<NoInfer<AppUser>>>>;
  /** Where sessions, consent and tasks are stored: a SQLite file or a `postgres://` URL. */
  store?: string;
  /** Who may use the link of a download or an upload: only its `owner`, which is the default, or anyone with the `link`. */
  fileAccess?: "owner" | "link";
  /** Records each call, refusal and consent. A string names the file. */
  audit?: boolean | string | AuditOptions;
  /** Middleware that runs around every tool, prompt and resource. */
  use?:
    | AppMiddleware<NoInfer<Services>, NoInfer<MiddlewareUser>>
    | readonly AppMiddleware<NoInfer<Services>, NoInfer<MiddlewareUser>>[];
  /** The dialect in which schemas are listed. The default is `portable`. */
  target?: Target;
  /** `false` refuses near misses in arguments, such as "5" for 5, instead of repairing them. */
  repair?: boolean;
  /** Lists four tools that find and call the others, in place of those. By default only a large OpenAPI source does. */
  search?: boolean | SearchOptions;
  /** Adds `run_code`, with which a model calls many tools from one script. */
  code?: boolean;
  /** Further sources to serve beside the project's own files. Paths are relative to the config. */
  sources?: readonly SourceLocation[];
  /** Overrides the default limits, such as `{ timeout: "5m", messageBytes: "16MB" }`. */
  limits?: Partial<Limits>;
  /** Further HTTP routes, by method and path, such as "POST /hooks/paid" or "GET /orders/:id". Anyone can reach them. */
  routes?: Readonly<Record<string, RouteHandler<NoInfer<Services>>>>;
  /** Returns the address of the app's own page for approving a call. A user whose client has no forms is sent there. */
  approvalUrl?: (id: string) => string;
  /** How many proxies stand in front of the server (`true` is one), or their addresses and ranges. Their `X-Forwarded-For` is believed. */
  trustProxy?: boolean | number | readonly string[];
  /** The web origins that may call over HTTP, such as `https://app.example.com`. */
  allowedOrigins?: readonly string[];
  /** The host names that the server accepts over HTTP, in addition to the loopback names. */
  allowedHosts?: readonly string[];
}

/** An app without the types of its services and users. */
export interface AppConfig extends Branded<"app"> {
  /** The settings that were passed to `defineApp()`. */
  readonly config: Readonly<AppDefinition>;
}

export function searchOptionsOf({ config }: AppConfig): SearchOptions {
  return typeof config.search === "object" ? config.search : {};
}
