import {
  checkPolicies,
  checkProfiles,
  isSyncFunction,
  isUser,
  type Authenticator,
  type Policy,
  type Profile,
  type User,
} from "./access.ts";
import { brand, type Branded } from "./brand.ts";
import type { Icon, MaybePromise } from "./definition.ts";
import { checkFields, is, type FieldRule } from "./fields.ts";
import { isRecord } from "./json.ts";
import { resolveLimits, type Limits } from "./limits.ts";
import type { SourceLocation } from "./location.ts";
import type { Middleware } from "./middleware.ts";
import { prompt, type DefinePrompt } from "./prompt.ts";
import { resource, type DefineResource } from "./resource.ts";
import { targets, type Target } from "./target.ts";
import { tool, type DefineTool } from "./tool.ts";

export interface AuditOptions {
  /** `audit.jsonl` in the state folder unless given. A relative path starts at the project. */
  file?: string;
  /** The size at which the file is rotated; 10 MiB unless given. */
  maxBytes?: number;
  /** How many rotated files are kept; 5 unless given. */
  keep?: number;
}

type IdOf<Who> = Who extends User ? Who["id"] : User["id"];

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

type AppMiddleware<Services, Who> = Middleware<Services, Record<string, unknown>, Who>;

/** An app. Its `tool`, `prompt` and `resource` are the plain ones with the types of its services and users bound. */
export interface App<Services = unknown, Who = User, Anonymous = undefined, Reloaded = Who> extends AppConfig {
  readonly tool: DefineTool<Services, Who, Anonymous, Reloaded>;
  readonly prompt: DefinePrompt<Services, Who, Anonymous>;
  readonly resource: DefineResource<Services, Who, Anonymous>;
}

const rules: Record<keyof AppDefinition, FieldRule> = {
  name: is.name,
  title: is.string,
  version: is.name,
  icons: is.objects,
  instructions: is.string,
  services: is.function,
  shutdown: is.function,
  authenticate: is.function,
  localUser: ["a user with an id, or a function", (value) => isUser(value) || typeof value === "function"],
  loadUser: is.function,
  auth: is.boolean,
  profiles: is.object,
  profile: [
    "a profile's name, or a function that is not async",
    (value) => typeof value === "string" || isSyncFunction(value),
  ],
  policies: is.object,
  store: is.name,
  audit: [
    "true, a file's path or an object",
    (value) => typeof value === "boolean" || is.name[1](value) || isRecord(value),
  ],
  use: is.middleware,
  target: is.oneOf(targets),
  repair: is.boolean,
  sources: is.list,
  limits: is.object,
  allowedOrigins: is.strings,
  allowedHosts: is.strings,
};

/** Defines what a project's tools share. Export it as the default of `toolwright.config.ts`. */
export function defineApp<
  Services = Record<never, never>,
  Who extends User = User,
  Auth extends boolean = false,
  Given extends keyof AppDefinition = never,
>(
  definition: AppDefinition<Services, Who, Auth> & { [Field in Given]?: unknown } = {},
): App<Services, Who, [Auth] extends [true] ? never : undefined, "loadUser" extends Given ? Who : Pick<Who, "id">> {
  checkFields("defineApp()", definition, rules);
  resolveLimits(definition.limits);
  checkProfiles(definition.profiles);
  checkPolicies(definition.policies);
  if (isRecord(definition.audit))
    checkFields("audit", definition.audit, { file: is.name, maxBytes: is.positive, keep: is.positive });
  // The casts hold because a definition that names its app is always run with that app's services.
  const bind =
    <Value>(define: (definition: never) => Value) =>
    (member: unknown): Value => ({ ...define(member as never), app });
  const app: App<Services, Who, never, never> = {
    config: definition as unknown as AppDefinition,
    tool: bind(tool),
    prompt: bind(prompt),
    resource: bind(resource),
    [brand]: "app",
  };
  return app;
}
