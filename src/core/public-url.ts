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
  (value) => isSecureUrl(value) && !/[?#\s]/.test(value) && !hasLogin(new URL(value)),
];

/** The URL is put in links and in public metadata, where a login would be shown to anyone. */
function hasLogin({ username, password }: URL): boolean {
  return username !== "" || password !== "";
}

/** Returns the address of one of the server's pages. They lie below the endpoint, so they work wherever that is mounted. */
export function linkTo(appUrl: string, path: string): string {
  return `${new URL(appUrl).href.replace(/\/$/, "")}/${path}`;
}
