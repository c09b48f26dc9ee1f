import { SetupError } from "../core/errors.ts";

/** A user's headers, by lower-case name. The error for a bad one leaves out its value, which is usually a token. */
export function checkHeaders(given: Readonly<Record<string, unknown>> = {}): Record<string, string> {
  const headers = new Headers();
  for (const [name, value] of Object.entries(given)) {
    // As when it comes from an environment variable that is not set.
    if (typeof value !== "string") throw new SetupError(`The header "${name}" needs text as its value.`);
    try {
      headers.set(name, value);
    } catch {
      throw new SetupError(`The header "${name}" has a character that HTTP does not allow.`);
    }
  }
  return Object.fromEntries(headers);
}
