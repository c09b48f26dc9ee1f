import type { Authenticator, Policy, Profile, User } from "./access.ts";
import type { Branded } from "./brand.ts";
import type { Middleware } from "./context.ts";
import type { Icon } from "./definition.ts";
import type { MaybePromise } from "./infer.ts";
import type { Limits } from "./limits.ts";
import type { SourceLocation } from "./location.ts";
import type { Target } from "./target.ts";
import type { Size } from "./units.ts";

export interface AuditOptions {
  /** `audit.jsonl` in the state folder unless given. A relative path starts at the project. */
  file?: string;
  /** The size at which the file is rotated; 10MB by default. */
  maxBytes?: Size;
  /** How many rotated files are kept; 5 unless given. */
  keep?: number;
}

type IdOf<Who> = Who extends User ? Who["id"] : User["id"];

type AppMiddleware<Services, Who> = Middleware<Services, Record<string, unknown>, Who>;

/** What `defineApp()` takes. */
export interface AppDefinition<Services = unknown, Who = User, Auth = boolean> {
  /** Defaults to the project folder's name. */
  name?: string;
  title?: string;
  version?: string;
  icons?: readonly Icon[];
  /** Tells the model how the tools fit together. */
  instructions?: string;
  /** Opens what the tools share. It runs once, when the server starts, and gives `ctx.services`. */
  services?: () => MaybePromise<Services>;
  /** Closes the services, after the last call has ended. */
  shutdown?: (services: NoInfer<Services>) => unknown;
  /** Says who sent an HTTP request. */
  authenticate?: Authenticator<NoInfer<Services>, Who>;
  /** Who is calling on stdio and from the command line. */
  localUser?: Who | ((services: NoInfer<Services>) => MaybePromise<Who | undefined>);
  /** Finds a task's user again, each time the task goes on. Without it, a task knows only its user's id. */
  loadUser?: (id: IdOf<NoInfer<Who>>, services: NoInfer<Services>) => MaybePromise<NoInfer<Who> | null | undefined>;
  /** Everything needs a user. */
  auth?: Auth;
  /** Named parts of what is served. */
  profiles?: Readonly<Record<string, Profile>>;
  /** The profile to serve, or a function that picks one for each caller. One that picks none offers nothing. */
  profile?: string | ((user: NoInfer<Who> | undefined) => string | undefined);
  /** Access, consent and limits by name or glob, beside what the definitions say themselves. */
  policies?: Readonly<Record<string, Policy<NoInfer<Who>>>>;
  /** A SQLite file or a `postgres://` URL. */
  store?: string;
  /** Records each call, refusal and consent. A string names the file. */
  audit?: boolean | string | AuditOptions;
  /** Middleware around every tool, prompt and resource. */
  use?: AppMiddleware<NoInfer<Services>, NoInfer<Who>> | readonly AppMiddleware<NoInfer<Services>, NoInfer<Who>>[];
  /** How schemas are listed; `portable` unless given. */
  target?: Target;
  /** `false` refuses near misses in arguments, such as "5" for 5, instead of repairing them. */
  repair?: boolean;
  /** More to serve beside the project's own files. Paths are relative to the config. */
  sources?: readonly SourceLocation[];
  limits?: Partial<Limits>;
  /** Web origins that may call over HTTP, such as `https://app.example.com`. */
  allowedOrigins?: readonly string[];
  /** Host names that the server answers to over HTTP, beside the loopback ones. */
  allowedHosts?: readonly string[];
}

/** An app's settings, whatever its services are. */
export interface AppConfig extends Branded<"app"> {
  readonly config: Readonly<AppDefinition>;
}
