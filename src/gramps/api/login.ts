import { setTimeout as sleep } from "node:timers/promises";
import { ToolError } from "../../index.ts";
import { asData, asNumber, asText, parseJson } from "../data.ts";
import { missingSettings } from "../missing-settings.ts";
import type { Settings } from "../settings.ts";
import { ApiError, send, type ApiResponse, type ApiRequest } from "./transport.ts";

export interface Session {
  readonly token: string;
  readonly treeId: string;
  readonly role: Role;
  readonly renewAt: number;
}

/** The API takes one login a second, and does not say when to try again. */
const LOGIN_RETRY_MS = 1100;
const MAX_LOGIN_ATTEMPTS = 5;
/** The part of a token's life after which it is renewed. */
const RENEW_AFTER_FRACTION = 0.9;

/** The one login that all calls share. */
export class Login {
  readonly #settings: Settings;
  #session: Session | undefined;
  #renewal: Promise<Session> | undefined;
  #refreshToken = "";

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** Returns the current session, or a new one if that is about to expire or is the `rejected` one. */
  async session(rejected?: Session): Promise<Session> {
    const current = this.#session;
    if (current && current !== rejected && Date.now() < current.renewAt) return current;
    this.#renewal ??= this.#renew().finally(() => (this.#renewal = undefined));
    return this.#renewal;
  }

  async #renew(): Promise<Session> {
    const token = (await this.#refresh()) || (await this.#logIn());
    const claims = asData(parseJson(Buffer.from(token.split(".")[1] ?? "", "base64url").toString()));
    // The lifetime is counted from now, since the two machines' clocks may differ.
    const lifetime = claims["iat"] && claims["exp"] ? asNumber(claims["exp"]) - asNumber(claims["iat"]) : Infinity;
    this.#session = {
      token,
      treeId: asText(claims["tree"]),
      role: roleOf(claims["permissions"]),
      renewAt: Date.now() + lifetime * 1000 * RENEW_AFTER_FRACTION,
    };
    return this.#session;
  }

  /** Returns a new access token, or an empty string if the refresh token is missing or has expired. */
  async #refresh(): Promise<string> {
    if (!this.#refreshToken) return "";
    const { json } = await this.#post({ path: "/token/refresh/", token: this.#refreshToken });
    return asText(asData(json)["access_token"]);
  }

  async #logIn(): Promise<string> {
    const { url, username, password } = this.#settings;
    const missing = missingSettings(this.#settings);
    if (missing) throw new ToolError(missing);

    const answer = await this.#post({ path: "/token/", json: { username, password } });
    const { access_token: token, refresh_token: refreshToken } = asData(answer.json);
    this.#refreshToken = asText(refreshToken);
    if (typeof token === "string") return token;
    if (answer.status === 403 && answer.json) {
      // A server that takes only single sign-on refuses every password, and says so.
      const { detail } = new ApiError(answer);
      if (detail && !/password|^Forbidden$/i.test(detail))
        throw new ToolError(`Gramps Web refused the login: ${detail}`);
      const fix = "Check GRAMPS_USERNAME and GRAMPS_PASSWORD by signing in with them in a browser.";
      throw new ToolError(`Gramps Web did not accept the user name "${username}" with that password. ${fix}`);
    }
    if (answer.status >= 500 || answer.status === 429) throw new ToolError(new ApiError(answer).message);
    const fix = "GRAMPS_API_URL should be the address of its home page.";
    throw new ToolError(`What answers at ${url} is not Gramps Web (its login gave status ${answer.status}). ${fix}`);
  }

  async #post(request: Omit<ApiRequest, "method">): Promise<ApiResponse> {
    for (let attempt = 1; ; attempt++) {
      const answer = await send(this.#settings.url, { ...request, method: "POST" });
      if (answer.status !== 429 || attempt === MAX_LOGIN_ATTEMPTS) return answer;
      await sleep(LOGIN_RETRY_MS);
    }
  }
}

/** Gramps Web's roles, each with the permissions that it adds. For these tools, an owner is the same as an editor. */
const roles = {
  guest: [],
  member: ["ViewPrivate"],
  contributor: ["AddObject"],
  editor: ["EditObject", "DeleteObject"],
};

export type Role = keyof typeof roles;

const ranks = Object.keys(roles) as Role[];

/** The role that a token's permissions amount to. If the token does not say, it is left to the server to refuse. */
function roleOf(permissions: unknown): Role {
  if (!Array.isArray(permissions)) return "editor";
  return ranks.findLast((role) => roles[role].every((permission) => permissions.includes(permission)))!;
}

export function requireRole(role: Role, needed: "contributor" | "editor"): void {
  if (ranks.indexOf(role) >= ranks.indexOf(needed)) return;
  const limit =
    role === "contributor"
      ? "add records. To change one, even by linking something to it, or to add a family or a file,"
      : "read. To make changes";
  throw new ToolError(`Nothing was saved: this Gramps Web user may only ${limit} takes the role of editor.`);
}
