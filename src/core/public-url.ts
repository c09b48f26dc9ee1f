import type { FieldRule } from "./fields.ts";

/** Whether a value is an https URL, or an http one on this machine. */
export function isSecureUrl(value: unknown): value is string {
  return (
    typeof value === "string" &&
    URL.canParse(value) &&
    /^(https:\/\/|http:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?([/?#]|$))/i.test(value)
  );
}

export const secureUrl: FieldRule = ["an https URL, or an http one on localhost", isSecureUrl];

export const publicUrl: FieldRule = [
  "the endpoint's https URL with no query, such as https://mcp.example.com/mcp, or an http one on localhost",
  (value) => isSecureUrl(value) && !/[?#\s]/.test(value) && new URL(value).username === "",
];

/** Returns the address of one of the server's pages. They lie below the endpoint, so they work wherever that is mounted. */
export function linkTo(appUrl: string, path: string): string {
  return `${new URL(appUrl).href.replace(/\/$/, "")}/${path}`;
}
