// What the rest of the server knows of `signIn()`. The feature itself is in `src/features/sign-in`.
import type { User } from "../core/access.ts";
import type { AppDefinition } from "../core/app-config.ts";
import type { ResolvedLimits } from "../core/limits.ts";
import type { Logger } from "../core/log.ts";
import type { Store } from "../store/store.ts";
import type { Audit } from "./audit.ts";
import type { PendingApprovals } from "./pending-approvals.ts";

/** What an authenticator that keeps state gets from its server. Under `createHandler()` there is one for each request. */
export interface AuthHost {
  readonly config: Readonly<AppDefinition>;
  readonly store: Store;
  readonly limits: ResolvedLimits;
  readonly log: Logger;
  readonly audit: Audit | undefined;
  /** The ids that the app has given to the users of its keys. A page's visitor must not be taken for one of those. */
  readonly listedIds?: ReadonlySet<string>;
  /** Returns the app's services. */
  services(): unknown;
  /** Returns the scopes that the app's tools need. */
  scopes(): readonly string[];
  approvals(): PendingApprovals;
}

/** The person at a browser. */
export interface Visitor {
  /** The same user as that person's MCP requests have. */
  readonly user: User;
  /** An email address or a name, by which a page can say who is signed in. */
  readonly label: string;
  /** The token for this browser's forms. See `src/pages/forms.ts`. */
  readonly formToken: string;
}

/** Counts wrong credentials, given a digest of them, and resolves when their refusal may be sent. */
export type HoldBack = (fingerprint: string) => Promise<void>;

export interface SignInServer {
  /** Matches the paths that `serve` answers. */
  readonly path: RegExp;
  /** Answers a request to the authorization server. `address` is that of its sender. */
  serve(request: Request, address: string | undefined, holdBack: HoldBack): Promise<Response>;
  /**
   * Returns who sent a page's request. If nobody is signed in, it returns the response to send instead, which takes the
   * browser through the provider and back to the same page.
   */
  visitor(request: Request, address?: string): Promise<Visitor | Response>;
}
