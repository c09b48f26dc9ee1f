import { accessRules, type AccessFields, type User } from "./access.ts";
import type { Context, Middleware } from "./context.ts";
import { SetupError } from "./errors.ts";
import { is } from "./fields.ts";
import type { MaybePromise } from "./infer.ts";
import { convertToJson } from "./json.ts";
import type { Duration } from "./units.ts";

export interface Icon {
  src: string;
  mimeType?: string;
  sizes?: string[];
  theme?: "light" | "dark";
}

/** The fields that tools, prompts and resources have in common. */
export interface CommonFields<
  Services = unknown,
  Args = Record<string, unknown>,
  Who = User,
> extends AccessFields<Who> {
  /** Defaults to the file's stem, or to `stem_export` for a named export. */
  name?: string;
  /** A name for people. */
  title?: string;
  /** What it does and when to use it, written for the model. */
  description?: string;
  icons?: readonly Icon[];
  /** Listed as it is. */
  _meta?: Record<string, unknown>;
  /** How long a call may go without progress, such as "5m". `Infinity` switches the time-out off. */
  timeout?: Duration;
  /** Middleware, run inside the app's. */
  use?: Middleware<Services, Args, Who> | readonly Middleware<Services, Args, Who>[];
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

/** The definition with its `_meta` as JSON data. One value that JSON cannot carry would otherwise spoil the whole list. */
export function withJsonMeta(maker: string, definition: Pick<CommonFields, "_meta">): object {
  if (!definition._meta) return definition;
  const converted = convertToJson(definition._meta, false);
  if (converted.fault === undefined) return { ...definition, _meta: converted.data };
  throw new SetupError(`${maker}: "_meta" holds ${converted.fault}, which JSON cannot carry.`);
}

/** Suggests values for an argument: a list to filter by what was typed, or a function that does its own search. */
export type Completer<Services = unknown, Caller = User | undefined> =
  | readonly string[]
  | ((
      typed: string,
      ctx: Context<Services, Caller> & { readonly args: Readonly<Record<string, string>> },
    ) => MaybePromise<readonly string[]>);

/** Captures from a definition whether it needs a user: the value of `auth`, and whether it has an `allow`. */
export type Guarded<Auth, Given extends PropertyKey> = { auth?: Auth } & { [Field in Given]?: unknown };

/** The type of `ctx.user`. `Anonymous` is `undefined`, or `never` in an app that needs a user for everything. */
export type CallerOf<Who, Anonymous, Auth, Given> = [Auth] extends [true]
  ? Who
  : "allow" extends Given
    ? Who
    : Who | Anonymous;
