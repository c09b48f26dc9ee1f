import { checkPolicies, checkProfiles, isSyncFunction, isUser, type User } from "./access.ts";
import type { AppConfig, AppDefinition, SearchOptions } from "./app-config.ts";
import { brand } from "./brand.ts";
import { checkFields, is, type FieldRule } from "./fields.ts";
import { isRecord } from "./json.ts";
import { resolveLimits } from "./limits.ts";
import { prompt, type DefinePrompt } from "./prompt.ts";
import { isProvider } from "./provider.ts";
import { publicUrl } from "./public-url.ts";
import { resource, type DefineResource } from "./resource.ts";
import { checkRoutes } from "./routes.ts";
import { targets } from "./target.ts";
import { tool, type DefineTool } from "./tool.ts";

/** What `defineApp()` returns. Definitions that are made with its members know the types of its services and users. */
export interface App<
  Services = unknown,
  AppUser = User,
  AnonymousUser = undefined,
  TaskUser = AppUser,
> extends AppConfig {
  /** Defines a tool that belongs to this app. */
  readonly tool: DefineTool<Services, AppUser, AnonymousUser, TaskUser>;
  /** Defines a prompt that belongs to this app. */
  readonly prompt: DefinePrompt<Services, AppUser, AnonymousUser>;
  /** Defines a resource that belongs to this app. */
  readonly resource: DefineResource<Services, AppUser, AnonymousUser>;
}

/** The user that an app's middleware sees if there is no `loadUser`: a whole one in a call, and only the id in a task. */
type MaybeOnlyId<AppUser extends User> = Pick<AppUser, "id"> & Partial<AppUser>;

const rules: Record<keyof AppDefinition, FieldRule> = {
  name: is.name,
  title: is.string,
  version: is.name,
  url: publicUrl,
  fileAccess: is.oneOf(["owner", "link"]),
  icons: is.objects,
  instructions: is.string,
  services: is.function,
  shutdown: is.function,
  authenticate: ["a function. To combine several, use anyOf()", is.function[1]],
  accounts: [
    'an object of providers, such as { github: github({ … }) }, whose names have only letters, digits, "_" and "-", and are not "callback"',
    (value) => isRecord(value) && Object.entries(value).every(isAccount),
  ],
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
  search: ["true, false or an object", (value) => typeof value === "boolean" || isRecord(value)],
  code: is.boolean,
  sources: is.list,
  limits: is.object,
  routes: is.object,
  approvalUrl: is.function,
  trustProxy: [
    "true, a number of proxies or a list of their addresses",
    (value) => typeof value === "boolean" || (Number.isInteger(value) && Number(value) >= 0) || is.strings[1](value),
  ],
  allowedOrigins: is.strings,
  allowedHosts: is.strings,
};

function isAccount([name, provider]: [string, unknown]): boolean {
  return /^[\w-]+$/.test(name) && name !== "callback" && isProvider(provider);
}

const searchRules: Record<keyof SearchOptions, FieldRule> = {
  keep: is.strings,
  keywords: [
    "an object with a list of strings for each name",
    (value) => isRecord(value) && Object.values(value).every(is.strings[1]),
  ],
};

/**
 * Defines what a project's tools share. Export it as the default of `toolwright.config.ts`.
 *
 * @example
 * ```ts
 * const app = defineApp({ name: "notes", services: () => ({ notes: new Map<string, string>() }) });
 * export default app;
 *
 * // In a tool's file, `app.tool` gives `ctx.services` its type.
 * export const count = app.tool({ execute: (_, { services }) => services.notes.size });
 * ```
 */
export function defineApp<
  Services = Record<never, never>,
  AppUser extends User = User,
  RequiresAuth extends boolean = false,
  GivenFields extends keyof AppDefinition = never,
>(
  definition: AppDefinition<
    Services,
    AppUser,
    RequiresAuth,
    "loadUser" extends GivenFields ? AppUser : MaybeOnlyId<AppUser>
  > & { [Field in GivenFields]?: unknown } = {},
): App<
  Services,
  AppUser,
  [RequiresAuth] extends [true] ? never : undefined,
  "loadUser" extends GivenFields ? AppUser : Pick<AppUser, "id">
> {
  checkFields("defineApp()", definition, rules);
  resolveLimits(definition.limits);
  checkProfiles(definition.profiles);
  checkPolicies(definition.policies);
  checkRoutes(definition.routes);
  if (isRecord(definition.audit))
    checkFields("audit", definition.audit, { file: is.name, maxBytes: is.positiveSize, keep: is.positive });
  if (isRecord(definition.search)) checkFields("search", definition.search, searchRules);
  // The casts hold because a definition that names its app is always run with that app's services.
  const bind =
    <Value>(define: (definition: never) => Value) =>
    (member: unknown): Value => ({ ...define(member as never), app });
  const app: App<Services, AppUser, never, never> = {
    config: definition as unknown as AppDefinition,
    tool: bind(tool),
    prompt: bind(prompt),
    resource: bind(resource),
    [brand]: "app",
  };
  return app;
}
