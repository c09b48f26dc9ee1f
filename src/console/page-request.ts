import type { Principal } from "../access/principal.ts";
import { isUser } from "../core/access.ts";
import { Cancellation } from "../core/cancellation.ts";
import type { Client } from "../core/context.ts";
import { randomId } from "../core/crypto.ts";
import { SetupError } from "../core/errors.ts";
import type { CallRequest } from "../runtime/call/request.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Persona } from "./protocol.ts";

/** All of the console's calls share one session, so that a consent can be remembered. */
export const SESSION = randomId();

/** The parts of a principal that decide which tools it has and may call. */
export type Caller = Pick<Principal, "user" | "token" | "target" | "profiles" | "urlParams">;

/** The request for a call from the console. The call history shows its progress and its questions on the page. */
export class PageRequest implements CallRequest {
  readonly client: Client = {
    name: "console",
    version: "1",
    capabilities: { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} },
  };
  readonly principal: Principal;
  readonly meta: CallRequest["meta"];
  readonly cancellation = new Cancellation();

  constructor(caller: Caller, meta?: CallRequest["meta"]) {
    this.meta = meta;
    this.principal = { ...caller, remote: false, session: SESSION };
  }

  /** Creates a request for a persona. Its target is "raw", because the page builds its forms from the schemas as they are written. */
  static async as({ user, profiles, search }: Persona, runtime: Runtime): Promise<PageRequest> {
    if (user && !isUser(user)) throw new SetupError('A user needs an "id", such as { "id": "ada" }.');
    // An app that needs a user and names no local one offers nothing until a user is given.
    const chosen = user === undefined ? await runtime.users.local().catch(() => undefined) : (user ?? undefined);
    const urlParams = search === undefined ? undefined : new URLSearchParams({ search: String(search) });
    return new PageRequest({ user: chosen, profiles, urlParams, target: "raw" });
  }

  progress(): void {}

  log(): void {}

  ask(): Promise<never> {
    return Promise.reject(new Error("The console can be asked only during a call."));
  }
}
