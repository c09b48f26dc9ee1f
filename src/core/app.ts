import { brand, type Branded } from "./brand.ts";
import type { Icon, MaybePromise } from "./definition.ts";
import { checkFields, is } from "./fields.ts";
import { resolveLimits, type Limits } from "./limits.ts";
import type { SourceLocation } from "./location.ts";
import type { Middleware } from "./middleware.ts";
import { prompt, type DefinePrompt } from "./prompt.ts";
import { resource, type DefineResource } from "./resource.ts";
import { targets, type Target } from "./target.ts";
import { tool, type DefineTool } from "./tool.ts";

/** What `defineApp()` takes. */
export interface AppDefinition<Services = unknown> {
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
  /** Middleware around every tool, prompt and resource. */
  use?: Middleware<NoInfer<Services>> | readonly Middleware<NoInfer<Services>>[];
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

/** An app. Its `tool`, `prompt` and `resource` are the plain ones with the type of its services bound. */
export interface App<Services = unknown> extends AppConfig {
  readonly tool: DefineTool<Services>;
  readonly prompt: DefinePrompt<Services>;
  readonly resource: DefineResource<Services>;
}

const rules = {
  name: is.name,
  title: is.string,
  version: is.name,
  icons: is.objects,
  instructions: is.string,
  services: is.function,
  shutdown: is.function,
  use: is.middleware,
  target: is.oneOf(targets),
  repair: is.boolean,
  sources: is.list,
  limits: is.object,
  allowedOrigins: is.strings,
  allowedHosts: is.strings,
};

/** Defines what a project's tools share. Export it as the default of `toolwright.config.ts`. */
export function defineApp<Services = Record<never, never>>(definition: AppDefinition<Services> = {}): App<Services> {
  checkFields("defineApp()", definition, rules);
  resolveLimits(definition.limits);
  // The casts hold because a definition that names its app is always run with that app's services.
  const bind =
    <Value>(define: (definition: never) => Value) =>
    (member: unknown): Value => ({ ...define(member as never), app });
  const app: App<Services> = {
    config: definition as AppDefinition,
    tool: bind(tool),
    prompt: bind(prompt),
    resource: bind(resource),
    [brand]: "app",
  };
  return app;
}
