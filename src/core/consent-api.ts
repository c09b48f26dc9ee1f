import type { User } from "./access.ts";
import type { Duration } from "./units.ts";

/** The id of the user whom a grant is for. Without one, it is for local callers: stdio, the CLI and the test client. */
export interface Grantee {
  user?: User["id"];
}

/** Manages standing consent for tools. A grant does not count for a tool that asks `"always"`. */
export interface ConsentApi {
  /** Lets a user call the tool without being asked for consent. `ttl` defaults to the `grantTtl` limit. */
  readonly grant: (tool: string, options?: Grantee & { ttl?: Duration }) => Promise<void>;
  /** Removes a user's grants and unused approvals for the tool, or everyone's if no user is given. Returns their number. */
  readonly revoke: (tool: string, options?: Grantee) => Promise<number>;
  /** Whether the user, or one of their sessions, has a grant for the tool. */
  readonly check: (tool: string, options?: Grantee) => Promise<boolean>;
}

/** Limits an operation to the requests of one user. Without it, everyone's count. */
export interface RequestFilter {
  user: User["id"];
}

/** A call or a task that waits for a person's approval. All of its text may come from a model, so show it as text. */
export interface PendingApproval {
  readonly id: string;
  readonly tool: string;
  /** The id of the user who made the call, as a string. It is undefined for a caller without a user. */
  readonly user: string | undefined;
  /** The questions that the tool has worded, and that an approval answers. It is empty for `consent: true`. */
  readonly questions: readonly string[];
  /** The call's arguments in full, as indented JSON in which invisible characters are written as escapes. */
  readonly arguments: string;
  readonly expiresAt: Date;
}

/**
 * Manages standing consent, and the calls that wait for approval.
 *
 * @example
 * ```ts
 * const [request] = await server.consent.list({ user: session.userId });
 * if (request) await server.consent.approve(request.id, { user: session.userId });
 * ```
 */
export interface ApprovalApi extends ConsentApi {
  /** Returns the calls and tasks that wait for approval. */
  readonly list: (filter?: RequestFilter) => Promise<PendingApproval[]>;
  /** Returns one request, or undefined if it is not waiting or is another user's. */
  readonly show: (id: string, filter?: RequestFilter) => Promise<PendingApproval | undefined>;
  /** Lets the call run once. Returns false if the request is not waiting or is another user's. */
  readonly approve: (id: string, filter?: RequestFilter) => Promise<boolean>;
  /** Refuses the call, and the model is told so. Returns false if the request is not waiting or is another user's. */
  readonly deny: (id: string, filter?: RequestFilter) => Promise<boolean>;
}
