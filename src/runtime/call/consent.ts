import type { GrantableTools } from "../../access/approvals.ts";
import { approvalPrompt } from "../../access/consent-form.ts";
import {
  callConsent,
  ConsentRequired,
  resumesApprovedCall,
  type ConsentRequest,
  type PageRequest,
  type RequireConsent,
} from "../../access/consent.ts";
import { checkRate, RateLimited, refundRate } from "../../access/rate-limit.ts";
import type { ConsentSubject } from "../../access/remembered-consent.ts";
import { digest } from "../../core/crypto.ts";
import { SetupError, ToolError } from "../../core/errors.ts";
import { preview } from "../../core/json.ts";
import type { Logger } from "../../core/log.ts";
import { didYouMean } from "../../core/spelling.ts";
import type { Catalog } from "../catalog/catalog.ts";
import { isSafeToRepeat, type ToolEntry } from "../catalog/entries.ts";
import { requestInput, showsForms } from "./input-requests.ts";
import { awaitInBrowser, LinkDeclined, LinkRequired } from "./links.ts";
import type { Run } from "./run.ts";

/**
 * Connects one tool call to the rules of consent, which are in `src/access/consent.ts`. A consent is tied to the
 * arguments as they were `sent`. The person sees them as the tool gets them, in `shown`.
 */
export function toolConsent(run: Run<ToolEntry>, sent: unknown, shown: object): RequireConsent {
  const { deps, request, entry } = run;
  const { principal } = request;
  /** For each consent that is being looked up in the store, the function that ends its `expectInput`. */
  const expected = new Map<string, (() => void) | undefined>();
  const refund = (): Promise<void> => refundRate(deps.store, entry.name, entry.rules, principal);
  const ask = (form: ConsentRequest): Promise<unknown> => {
    const answer = requestInput(run, { kind: "consent", ...form });
    expected.get(form.key)?.();
    return answer;
  };
  const askOnPage = (page: PageRequest): Promise<void> => {
    const answered = awaitApproval(run, page);
    expected.get(page.prompt.key)?.();
    return answered;
  };
  const requireConsent = callConsent(deps.store, deps.limits, {
    ...consentSubjectOf(entry),
    principal,
    hasShare: deps.shareOf(principal) !== undefined,
    sent,
    shown,
    ask: request.consent !== "cannot-ask" && showsForms(request.client) ? ask : undefined,
    approvalUrl: (id) => deps.approvalUrl(id, principal),
    askOnPage,
    redeem: (key) => request.redeem?.(key),
    record: (outcome) => auditConsent(run, outcome),
    onLinkRequired: (listener) =>
      run.afterEnd(async (error) => {
        const link = linkRequiredIn(error);
        // The repeated call starts from the top, and one consent must not cover an effect twice.
        if (link && isSafeToRepeat(run.entry.listing)) await listener(link.actionId);
      }),
    // The call that asked has been counted already.
    onResume: async () => (request.isCounted ? undefined : refund()),
  });

  return async (prompt) => {
    if (request.consent === "given") return auditConsent(run, "confirmed");
    if (request.takeApproval && prompt.question === undefined && (await takeApproval(run, prompt.message))) return;
    const stopExpecting = request.expectInput?.();
    expected.set(prompt.key, stopExpecting);
    try {
      await requireConsent(prompt).finally(stopExpecting);
    } catch (error) {
      // None of the tool's code has run, so the count is refunded, and the call can be made again once it is approved.
      if (error instanceof ConsentRequired && prompt.question === undefined) await refund();
      if (error instanceof ToolError && error.reason === "declined") request.onConsent?.(prompt.key, false);
      throw error;
    }
    request.onConsent?.(prompt.key, true);
    run.throwIfStopped();
  };
}

/** Finds the link that a call has failed with. The failure of an inner call has it as its cause. */
function linkRequiredIn(error: unknown): LinkRequired | undefined {
  if (error instanceof LinkRequired) return error;
  return error instanceof ToolError && error.reason === "unsupported" ? linkRequiredIn(error.cause) : undefined;
}

/** Sends the person to the approval page by URL elicitation. If the client lacks that, the model is given the link. */
async function awaitApproval(
  run: Run<ToolEntry>,
  { prompt, url, check, withdraw, unanswered }: PageRequest,
): Promise<void> {
  const { key, question, message } = prompt;
  const action = {
    key,
    message: approvalPrompt(run.entry.name, question ?? message),
    isBeforeExecute: question === undefined,
    check,
    link: async () => url,
  };
  try {
    await awaitInBrowser(run, action);
  } catch (error) {
    if (error instanceof LinkDeclined) await withdraw();
    throw error instanceof LinkRequired ? unanswered : error;
  }
}

/** Returns whether the request carries a framework's approval of this call. Throws if it carries one that is not good. */
async function takeApproval(run: Run<ToolEntry>, message: string | undefined): Promise<boolean> {
  const outcome = await run.request.takeApproval?.({ ...consentSubjectOf(run.entry), message });
  if (outcome === undefined) return false;
  auditConsent(run, outcome);
  if (outcome === "rejected") {
    const problem = "That approval has expired, was used already, or is for another call";
    throw new ToolError(`${problem}, so ${run.entry.name} was not run this time.`, { reason: "invalid" });
  }
  run.throwIfStopped();
  return true;
}

export function auditConsent({ deps, entry, request }: Run, outcome: string): void {
  deps.audit?.({ event: "consent", kind: "tool", name: entry.name, outcome }, request);
}

/** Counts a call against its rate limits. A call that repeats a counted one to use its approval is never refused. */
export async function checkCallRate({ deps, entry, request: { principal } }: Run, sent: unknown): Promise<void> {
  try {
    await checkRate(deps.store, entry.name, entry.rules, principal);
  } catch (error) {
    if (!(error instanceof RateLimited)) throw error;
    const approvalUrl = (id: string): string | undefined => deps.approvalUrl(id, principal);
    const isResumed = await resumesApprovedCall(deps.store, { principal, tool: entry.name, sent, approvalUrl });
    if (!isResumed) throw error;
  }
}

export function consentSubjectOf(entry: ToolEntry): ConsentSubject {
  return { tool: entry.name, fingerprint: fingerprintOf(entry), always: entry.rules.consent === "always" };
}

/** Identifies the definition of a wrapped or imported tool, which can change without its operator's knowing. */
function fingerprintOf({ relayed, codeHash, listing }: ToolEntry): string | undefined {
  if (!relayed && codeHash === undefined) return undefined;
  const { title, description, annotations, inputSchema, outputSchema } = listing;
  return digest([title, description, annotations, inputSchema, outputSchema, codeHash]);
}

/** Returns what `Approvals` needs to know about the tools in the current catalog. */
export function grantableTools(current: () => Catalog, log: Logger): GrantableTools {
  return {
    check: (name) => checkGrantable(current(), name, log),
    fingerprint(name) {
      const entry = current().tools.get(name);
      return entry && fingerprintOf(entry);
    },
  };
}

/** Refuses a misspelt name. Any other unknown name gets a warning, since another server on the store may have the tool. */
function checkGrantable({ tools }: Catalog, name: string, log: Logger): void {
  const entry = tools.get(name);
  if (entry?.rules.consent === "always")
    log("warn", `${name} asks for consent on each call, so no grant counts for it.`);
  if (entry) return;
  const missing = `There is no tool ${preview(name)} here.`;
  const hint = didYouMean(name, tools.keys());
  if (hint) throw new SetupError(missing + hint);
  log("warn", `${missing} The grant counts only where there is one.`);
}
