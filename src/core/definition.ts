import { accessRules, type AccessFields, type User } from "./access.ts";
import type { Context, Middleware } from "./context.ts";
import { SetupError } from "./errors.ts";
import { is } from "./fields.ts";
import type { MaybePromise } from "./infer.ts";
import { convertToJson } from "./json.ts";
import type { Duration } from "./units.ts";

/** An image that a client can show for a server, tool, prompt or resource. */
export interface Icon {
  /** The image's URL, which may be a `data:` URL. */
  src: string;
  /** The image's MIME type, such as `image/png`. */
  mimeType?: string;
  /** The sizes that it suits, such as "48x48" or "any". */
  sizes?: string[];
  /** The background that it is designed for. */
  theme?: "light" | "dark";
}

/** The fields that tools, prompts and resources have in common. */
export interface CommonFields<
  Services = unknown,
  Args = Record<string, unknown>,
  AppUser = User,
  MiddlewareUser = AppUser,
> extends AccessFields<AppUser> {
  /** The name that clients use. The default is the file's stem, or `stem_export` for a named export. */
  name?: string;
  /** A display name for people. */
  title?: string;
  /** What it does and when to use it, written for the model. */
  description?: string;
  /** Icons that a client can show beside the name. */
  icons?: readonly Icon[];
  /** Metadata that is listed to clients as it is. */
  _meta?: Record<string, unknown>;
  /** How long a call may go without progress, such as "5m". `Infinity` switches the time-out off. */
  timeout?: Duration;
  /** Middleware for this definition. It runs inside the app's middleware. */
  use?: Middleware<Services, Args, MiddlewareUser> | readonly Middleware<Services, Args, MiddlewareUser>[];
}

export const commonRules = {
  ...accessRules,
  name: is.name,
  title: is.string,
  description: is.string,
  icons: is.objects,
  _meta: is.object,
  timeout: is.positiveDuration,
  use: is.middleware,
  execute: is.function,
};

/** Returns the definition with its `_meta` as JSON data. One value that JSON cannot carry would break the whole list. */
export function withJsonMeta(maker: string, definition: Pick<CommonFields, "_meta">): object {
  if (!definition._meta) return definition;
  const converted = convertToJson(definition._meta, false);
  if (converted.fault === undefined) return { ...definition, _meta: converted.data };
  throw new SetupError(`${maker}: "_meta" holds ${converted.fault}, which JSON cannot carry.`);
}

/** Suggests values for an argument: a list to filter by what was typed, or a function that does its own search. */
export type Completer<Services = unknown, ContextUser = User | undefined> =
  | readonly string[]
  | ((
      typed: string,
      ctx: Context<Services, ContextUser> & { readonly args: Readonly<Record<string, string>> },
    ) => MaybePromise<readonly string[]>);

/** Infers whether a definition needs a user, from the value of its `auth` and the names of its other fields. */
export type Guarded<RequiresAuth, GivenFields extends PropertyKey> = { auth?: RequiresAuth } & {
  [Field in GivenFields]?: unknown;
};

/** The type of `ctx.user`. `AnonymousUser` is `undefined`, or `never` in an app that needs a user for everything. */
export type ContextUserOf<AppUser, AnonymousUser, RequiresAuth, GivenFields> = [RequiresAuth] extends [true]
  ? AppUser
  : [Extract<GivenFields, "allow" | "scopes">] extends [never]
    ? AppUser | AnonymousUser
    : AppUser;
