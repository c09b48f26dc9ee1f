import { isUser, type User } from "../core/access.ts";
import type { ApprovalApi, PendingApproval, RequestFilter } from "../core/consent-api.ts";
import type { RequestRow } from "../store/consents.ts";
import type { Store } from "../store/store.ts";
import type { Approvals } from "./approvals.ts";
import type { Actor } from "./audit.ts";
import { escapeInvisible } from "./consent-form.ts";
import { detailsOf, questionsOf } from "./consent.ts";
import { inWords, userIdOf, userKey } from "./principal.ts";

/** Something that waits for approval, and the way to answer it. */
export interface WaitingRequest extends Omit<PendingApproval, "user" | "expiresAt"> {
  /** The key of the caller. */
  readonly owner: string;
  readonly expiresAt: number;
  /** Gives the verdict. Only one attempt returns true, across all processes. */
  decide(isApproved: boolean, actor: Actor): Promise<boolean>;
}

/** Returns the requests that wait, or only the one with `id`. */
export type FindWaiting = (id?: string) => Promise<WaitingRequest[]>;

/** The calls and tasks that wait for approval. The approval page and `server.consent` both answer them through this. */
export class PendingApprovals {
  readonly #store: Store;
  readonly #approvals: Approvals;
  readonly #findElsewhere: FindWaiting;

  /** `findElsewhere` finds the requests that the extensions hold. */
  constructor(store: Store, approvals: Approvals, findElsewhere: FindWaiting) {
    this.#store = store;
    this.#approvals = approvals;
    this.#findElsewhere = findElsewhere;
  }

  async list(filter?: RequestFilter): Promise<PendingApproval[]> {
    return (await this.#find(undefined, filter)).map(toPublic);
  }

  async show(id: string, filter?: RequestFilter): Promise<PendingApproval | undefined> {
    const [request] = await this.#find(String(id), filter);
    return request && toPublic(request);
  }

  /** With a `filter`, the verdict is audited as that user's own, and otherwise as the operator's. */
  async decide(id: string, isApproved: boolean, filter?: RequestFilter, address?: string): Promise<boolean> {
    const [request] = await this.#find(String(id), filter);
    if (!request) return false;
    const actor: Actor = filter
      ? { principal: { remote: true, user: { id: filter.user }, address } }
      : { operatorFor: inWords(request.owner) };
    return request.decide(isApproved, actor);
  }

  get api(): ApprovalApi {
    return {
      ...this.#approvals.api,
      list: (filter) => this.list(filter),
      show: (id, filter) => this.show(id, filter),
      approve: (id, filter) => this.decide(id, true, filter),
      deny: (id, filter) => this.decide(id, false, filter),
    };
  }

  async #find(id: string | undefined, filter: RequestFilter | undefined): Promise<WaitingRequest[]> {
    const owner = filter === undefined ? undefined : userKey(userOf(filter));
    if (!this.#store.mayHaveData || (id !== undefined && !/^[\w.-]{1,100}$/.test(id))) return [];
    const rows = await this.#store.consents.requests(id);
    const ofCalls = rows.filter(({ state }) => state === "pending").map((row) => this.#toRequest(row));
    const all = [...ofCalls, ...(await this.#findElsewhere(id))];
    return all.filter((request) => owner === undefined || request.owner === owner);
  }

  #toRequest(row: RequestRow): WaitingRequest {
    const approvals = this.#approvals;
    return {
      id: row.id,
      tool: row.tool,
      owner: row.owner,
      questions: questionsOf(row).filter((question) => question !== undefined),
      arguments: detailsOf(row).arguments,
      expiresAt: row.expires_at,
      decide: (isApproved, actor) => (isApproved ? approvals.approve(row, actor) : approvals.deny(row, actor)),
    };
  }
}

/** A visitor who is not logged in has no id, and must not get everyone's requests for that. */
function userOf(filter: RequestFilter): User["id"] {
  if (isUser({ id: filter?.user })) return filter.user;
  throw new TypeError('"user" must be the id of a user. To act for everyone, leave the whole object out.');
}

function toPublic({ id, tool, owner, questions, arguments: args, expiresAt }: WaitingRequest): PendingApproval {
  return {
    id,
    tool,
    user: userIdOf(owner),
    questions: questions.map(escapeInvisible),
    arguments: args,
    // A limit that is switched off gives a time past the last that a Date can hold.
    expiresAt: new Date(Math.min(expiresAt, 8.64e15)),
  };
}
