import { isUser, type User } from "../core/access.ts";
import type { Client } from "../core/client.ts";
import { SetupError } from "../core/errors.ts";
import { randomId } from "../core/random.ts";
import type { Target } from "../core/target.ts";
import type { Caller } from "../runtime/call/request.ts";
import type { Audience } from "../runtime/catalog/visible-catalog.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Persona } from "./protocol.ts";

/** All of the console's calls are one session, so that a yes can be remembered. */
export const SESSION = randomId();

/** The person at the console, as a tool's caller. The journal shows them its progress and its questions. */
export class PageCaller implements Caller {
  readonly client: Client = {
    name: "console",
    version: "1",
    capabilities: { elicitation: { form: {} }, sampling: {}, roots: {} },
  };
  readonly remote = false;
  readonly session = SESSION;
  readonly user: User | undefined;
  readonly target: Target | undefined;
  readonly profiles: readonly string[] | undefined;

  constructor({ user, target, profiles }: Pick<Audience, "user" | "target" | "profiles">) {
    this.user = user;
    this.target = target;
    this.profiles = profiles;
  }

  /** Its forms are made from the schemas as they are written, so it calls by those. */
  static async as({ user, profiles }: Persona, runtime: Runtime): Promise<PageCaller> {
    if (user && !isUser(user)) throw new SetupError('A user needs an "id", such as { "id": "ada" }.');
    // An app that needs a user and names no local one offers nothing until a user is given.
    const chosen = user === undefined ? await runtime.users.local().catch(() => undefined) : (user ?? undefined);
    return new PageCaller({ user: chosen, profiles, target: "raw" });
  }

  progress(): void {}

  log(): void {}

  ask(): Promise<never> {
    return Promise.reject(new Error("The console can be asked only during a call."));
  }
}
