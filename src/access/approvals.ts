import type { ConsentApi, Grantee } from "../core/consent-api.ts";
import { SetupError } from "../core/errors.ts";
import { expiryAfter, type ResolvedLimits } from "../core/limits.ts";
import { DURATION, readDuration, type Duration } from "../core/units.ts";
import type { RequestRow } from "../store/consents.ts";
import type { Store } from "../store/store.ts";
import type { Actor, Audit } from "./audit.ts";
import { detailsOf } from "./consent.ts";
import { inWords, LOCAL, userKey } from "./principal.ts";
import { grantedTopics, pinTopic } from "./remembered-consent.ts";

/** What a server knows of the tool that a grant is for. */
export interface GrantableTools {
  /** Throws or warns if a grant for the tool would have no effect. */
  check(tool: string): void;
  fingerprint(tool: string): string | undefined;
}

/** What the operator of a server can do about consent. None of it can be reached over MCP. */
export class Approvals {
  readonly #store: Store;
  readonly #limits: ResolvedLimits;
  readonly #audit: Audit | undefined;
  readonly #tools: GrantableTools | undefined;

  /** `tools` is left out when only the store is known. */
  constructor(store: Store, limits: ResolvedLimits, audit: Audit | undefined, tools?: GrantableTools) {
    this.#store = store;
    this.#limits = limits;
    this.#audit = audit;
    this.#tools = tools;
  }

  async grant(tool: string, { user, ttl = this.#limits.grantTtl }: Grantee & { ttl?: Duration } = {}): Promise<void> {
    if (tool.includes("*")) throw new SetupError("A grant is for one tool, by its name. It takes no glob.");
    this.#tools?.check(tool);
    const ttlMs = readDuration(ttl);
    if (!ttlMs) throw new SetupError(`A grant's ttl must be ${DURATION}, and above 0.`);
    const holder = user === undefined ? LOCAL : userKey(user);
    const question = pinTopic("*", this.#tools?.fingerprint(tool));
    await this.#store.consents.addGrant({ holder, tool, question, expires_at: expiryAfter(ttlMs) });
    this.#record(tool, "granted", holder);
  }

  async revoke(tool: string, { user }: Grantee = {}): Promise<number> {
    return this.revokeHolder(tool, user === undefined ? undefined : userKey(user));
  }

  /** Like `revoke`, for the key of a user or session as it is stored. */
  async revokeHolder(tool: string, holder: string | undefined): Promise<number> {
    const count = await this.#store.consents.revoke(tool, holder);
    this.#record(tool, "revoked", holder ?? "everyone");
    return count;
  }

  async check(tool: string, { user }: Grantee = {}): Promise<boolean> {
    const person = user === undefined ? LOCAL : userKey(user);
    const grants = await this.#store.consents.grantsFor(tool);
    const stored = grants.filter(({ holder }) => holder.split("\n")[0] === person).map(({ question }) => question);
    return grantedTopics(stored, this.#tools?.fingerprint(tool)).some((topic) => topic === "" || topic === "*");
  }

  /** Returns a copy that checks each grant against `tools`, and ties it to the tool's definition. */
  knowing(tools: GrantableTools): Approvals {
    return new Approvals(this.#store, this.#limits, this.#audit, tools);
  }

  get api(): ConsentApi {
    return { grant: this.grant.bind(this), revoke: this.revoke.bind(this), check: this.check.bind(this) };
  }

  /** Allows the same call to run once. Returns false if the request is no longer pending. */
  async approve(request: RequestRow, actor?: Actor): Promise<boolean> {
    const { consents } = this.#store;
    const expires_at = expiryAfter(this.#limits.approvalTtl);
    if (!(await consents.approve(request.id, expires_at))) return false;
    for (const [index, { digest, question, message }] of detailsOf(request).earlier.entries()) {
      const details = JSON.stringify({ ...detailsOf(request), question, message, earlier: [] });
      await consents.addRequest({
        ...request,
        id: `${request.id}-${index + 1}`,
        state: "approved",
        digest,
        details,
        expires_at,
      });
    }
    this.#record(request.tool, "approved", request.owner, actor);
    return true;
  }

  /** Refuses the call, which is told so when it next looks. Returns false if the request has changed since it was read. */
  async deny(request: RequestRow, actor?: Actor): Promise<boolean> {
    const isDenied = await this.#store.consents.deny(request, expiryAfter(this.#limits.approvalTtl));
    if (isDenied) this.#record(request.tool, "denied", request.owner, actor);
    return isDenied;
  }

  #record(name: string, outcome: string, holder: string, actor?: Actor): void {
    this.#audit?.({ event: "consent", kind: "tool", name, outcome }, actor ?? { operatorFor: inWords(holder) });
  }
}
