import type { GrantableTools } from "../../access/approvals.ts";
import { Consents, resumesApprovedCall, type ConsentQuestion } from "../../access/consent.ts";
import { checkRate, RateLimited, refundRate } from "../../access/rate-limit.ts";
import type { ConsentScope } from "../../core/context.ts";
import { SetupError } from "../../core/errors.ts";
import { preview } from "../../core/json.ts";
import type { Logger } from "../../core/log.ts";
import { didYouMean } from "../../core/spelling.ts";
import { digest } from "../../store/digest.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { ToolEntry } from "../catalog/entries.ts";
import { ask, showsForms } from "./input-requests.ts";
import type { Run } from "./run.ts";

export type RequireConsent = (key: string, question?: string, scope?: ConsentScope) => Promise<void>;

/** Connects one call to the rules of consent. `sent` is what a yes is tied to, and `shown` what the person sees. */
export function consentFor(run: Run, entry: ToolEntry, sent: unknown, shown: object): RequireConsent {
  const { deps, caller } = run;
  const record = (outcome: string): void =>
    deps.audit?.({ event: "consent", kind: "tool", name: entry.name, outcome }, caller);
  if (caller.consent === "given") return async () => record("confirmed");

  const canAsk = caller.consent !== "cannot-ask" && showsForms(caller.client);
  /** For each consent that is being looked up in the store, how to say that no round need wait for it any longer. */
  const preparing = new Map<string, (() => void) | undefined>();
  const put = (question: ConsentQuestion): Promise<unknown> => {
    const answer = ask(run, { kind: "consent", ...question });
    preparing.get(question.key)?.();
    return answer;
  };
  const consents = new Consents(deps.store, deps.limits, {
    identity: caller,
    hasShare: deps.shareOf(caller) !== undefined,
    tool: entry.name,
    fingerprint: fingerprintOf(entry),
    sent,
    shown,
    always: entry.rules.consent === "always",
    ask: canAsk ? put : undefined,
    redeem: (key) => caller.redeem?.(key),
    record,
    // The call that asked has been counted already.
    onResume: () => refundRate(deps.store, entry.name, entry.rules, caller),
  });
  return async (key, question, scope) => {
    const done = caller.expectQuestion?.();
    preparing.set(key, done);
    await consents.require(key, question, scope).finally(done);
    run.checkpoint();
  };
}

/** Counts a call against its rate limits. One that only repeats a counted call, to use its approval, passes a full limit. */
export async function checkCallRate({ deps, caller }: Run, entry: ToolEntry, sent: unknown): Promise<void> {
  try {
    await checkRate(deps.store, entry.name, entry.rules, caller);
  } catch (error) {
    if (!(error instanceof RateLimited)) throw error;
    const isResumed = await resumesApprovedCall(deps.store, { identity: caller, tool: entry.name, sent });
    if (!isResumed) throw error;
  }
}

/** Identifies the definition of a wrapped or imported tool, which can change without its operator's knowing. */
export function fingerprintOf({ relayed, codeHash, listing }: ToolEntry): string | undefined {
  if (!relayed && codeHash === undefined) return undefined;
  const { title, description, annotations, inputSchema, outputSchema } = listing;
  return digest([title, description, annotations, inputSchema, outputSchema, codeHash]);
}

/** What `Approvals` needs to know of the tools in the current catalog. */
export function grantableTools(current: () => Catalog, log: Logger): GrantableTools {
  return {
    check: (name) => checkGrantable(current(), name, log),
    fingerprint(name) {
      const entry = current().tools.get(name);
      return entry && fingerprintOf(entry);
    },
  };
}

/** A misspelt name is refused. Any other may be for a tool that another server on the store has, and gets a warning. */
export function checkGrantable({ tools }: Catalog, name: string, log: Logger): void {
  const entry = tools.get(name);
  if (entry?.rules.consent === "always")
    log("warn", `${name} asks for consent on each call, so no grant counts for it.`);
  if (entry) return;
  const [missing, hint] = [`There is no tool ${preview(name)} here.`, didYouMean(name, tools.keys())];
  if (hint) throw new SetupError(missing + hint);
  log("warn", `${missing} The grant counts only where there is one.`);
}
