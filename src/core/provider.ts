import { getOwn } from "./json.ts";

/** A service at which users have accounts. `oidc()`, `github()`, `google()` and `entra()` each make one. */
export interface Provider {
  /** The name that pages show, such as "GitHub". */
  readonly title: string;
}

/** Where a provider keeps its settings. This is a registry symbol, since a config may import another copy of the package. */
export const providerSettings: unique symbol = Symbol.for("toolwright.provider");

/** Where a provider keeps the extension for `accounts`. A handler takes it from there, so a bundle with no provider lacks it. */
export const accountsExtension: unique symbol = Symbol.for("toolwright.accountsExtension");

export function isProvider(value: unknown): value is Provider {
  return getOwn(value, "title") !== undefined && providerSettings in (value as object);
}
