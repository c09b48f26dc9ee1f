import type { Context } from "./context.ts";
import { is } from "./fields.ts";
import type { Middleware } from "./middleware.ts";

export type MaybePromise<T> = T | PromiseLike<T>;

export interface Icon {
  src: string;
  mimeType?: string;
  sizes?: string[];
  theme?: "light" | "dark";
}

/** The fields that tools, prompts and resources have in common. */
export interface CommonFields<Services = unknown, Args = Record<string, unknown>> {
  /** Defaults to the file's stem, or to `stem_export` for a named export. */
  name?: string;
  /** A name for people. */
  title?: string;
  /** What it does and when to use it, written for the model. */
  description?: string;
  icons?: readonly Icon[];
  /** Listed as it is. */
  _meta?: Record<string, unknown>;
  /** Milliseconds that a call may go without progress. `Infinity` switches the time-out off. */
  timeout?: number;
  /** Middleware, run inside the app's. */
  use?: Middleware<Services, Args> | readonly Middleware<Services, Args>[];
}

export const commonRules = {
  name: is.name,
  title: is.string,
  description: is.string,
  icons: is.objects,
  _meta: is.object,
  timeout: is.positive,
  use: is.middleware,
  execute: is.function,
};

/** Suggests values for an argument: a list to filter by what was typed, or a function that does its own search. */
export type Completer<Services = unknown> =
  | readonly string[]
  | ((
      typed: string,
      ctx: Context<Services> & { readonly args: Readonly<Record<string, string>> },
    ) => MaybePromise<readonly string[]>);
