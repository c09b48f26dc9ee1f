import { fitsFairShare } from "../core/capacity.ts";
import { digest, randomId } from "../core/crypto.ts";
import { ToolError } from "../core/errors.ts";
import type { JsonSchema } from "../core/json.ts";
import { expiryAfter, type ResolvedLimits } from "../core/limits.ts";
import type { Binding, RequestRow } from "../store/consents.ts";
import type { StoreLocation } from "../store/database.ts";
import type { Store } from "../store/store.ts";
import { consentForm, consentMessage, escapeInvisible, readConsent, showArguments } from "./consent-form.ts";
import { grantHolders, ownerOf, personOf, type Principal } from "./principal.ts";
import {
  isRemembered,
  rememberConsent,
  topicsToRemember,
  type ConsentPrompt,
  type ConsentSubject,
} from "./remembered-consent.ts";

/** A call needs a consent that its client cannot ask for. A person can give it on the command line. */
export class ConsentRequired extends ToolError {
  readonly id: string;
  readonly command: string;

  constructor(tool: string, id: string, command: string) {
    const message = `${tool} needs the user's consent, and this client cannot ask for it. Ask the user to run this themselves, then make the same call again:`;
    super(`${message}\n${command}`, { reason: "unsupported" });
    this.id = id;
    this.command = command;
  }
}

export interface ConsentRequest {
  readonly key: string;
  readonly message: string;
  readonly form: JsonSchema;
  /** The request's id in the store. */
  readonly ticket: string;
  /** Whether the tool's `consent` field is asking, so that none of the tool's code has run. */
  readonly isBeforeExecute: boolean;
}

/** A person's answer to a consent form, with the ticket of the request that it answers. */
export interface ConsentReply {
  readonly ticket: string;
  readonly answer: unknown;
  /** Is called once the ticket is used up. `renew` stores a new one, for a call that will be run again from the top. */
  readonly onUsed?: (renew: () => Promise<ConsentReply>) => void;
}

/** What the consent rules need to know about one call. */
interface ConsentingCall extends ConsentSubject {
  readonly principal: Principal;
  /** Whether callers have shares of the limits. */
  readonly hasShare: boolean;
  /** The arguments as they were sent. A consent is tied to these, and to what was shown. */
  readonly sent: unknown;
  /** The arguments as the tool will get them, which the person is shown. */
  readonly shown: object;
  /** Shows the person a form. It is undefined if the client cannot do that. */
  readonly ask: ((question: ConsentRequest) => Promise<unknown>) | undefined;
  /** Returns the answer to a form that another process sent. It is not trusted until its ticket is found in the store. */
  readonly redeem: (key: string) => ConsentReply | undefined;
  readonly record: (outcome: string) => void;
  /** Is called when the call turns out to continue an earlier one, which was already counted against the rate limit. */
  readonly onResume: () => Promise<void>;
}

/** What is stored about a call that waits for approval. */
interface RequestDetails {
  readonly question: string | undefined;
  /** The author's words for the question of the tool's `consent` field. */
  readonly message?: string | undefined;
  readonly arguments: string;
  /** A digest of the arguments as they were sent, by which the call is recognised when it comes again. */
  readonly sent?: string;
  /** The consents that the call had already passed. It will start again from the top, so approving it renews them. */
  readonly earlier: readonly PassedConsent[];
}

type PassedConsent = Pick<RequestDetails, "question" | "message"> & { readonly digest: string };

export function detailsOf({ details }: RequestRow): RequestDetails {
  return JSON.parse(details) as RequestDetails;
}

/** The key of the question that a tool's `consent` field asks. */
export const TOOL_CONSENT_KEY = "consent";
const MAX_PENDING = 100;

/** Returns once a person has consented, and throws a `ToolError` otherwise. */
export type RequireConsent = (prompt: ConsentPrompt) => Promise<void>;

/** Checks and records the consents of one tool call. */
export function callConsent(store: Store, limits: ResolvedLimits, call: ConsentingCall): RequireConsent {
  const { principal, tool, hasShare, sent, shown, ask, redeem, record } = call;
  const subject = [sent, showArguments(shown)];
  const argumentsDigest = digest(call.fingerprint === undefined ? subject : [...subject, call.fingerprint]);
  /** What this call has been approved for on the command line so far. */
  const approved: PassedConsent[] = [];
  let isResumed = false;

  return async (prompt) => {
    const { key, question } = prompt;
    const { consents } = store;
    const words = question ?? prompt.message;
    const binding = { owner: ownerOf(principal), tool, digest: digest([argumentsDigest, key, words ?? null]) };

    const redeemed = redeem(key);
    if (!redeemed) {
      if (await isRemembered(store, grantHolders(principal), call, prompt)) return record("remembered");
      if (await consents.takeApproved(binding)) {
        approved.push({ digest: binding.digest, question, message: prompt.message });
        if (question !== undefined) await noteResumed();
        return record("approved");
      }
    }

    const { ticket, answer } = redeemed ?? (await askPerson(binding, prompt));
    if (!(await consents.takeAsked(ticket, binding))) {
      record("rejected");
      throw new ToolError("That answer has expired, was used already, or is for another call. Make the call again.", {
        reason: "invalid",
      });
    }
    if (redeemed) await noteResumed();

    const { confirmed, remember } = readConsent(answer);
    record(confirmed ? "confirmed" : "declined");
    redeemed?.onUsed?.(async () => ({ ticket: await addTicket(binding), answer }));
    if (!confirmed) throw declined(tool, words);
    if (!remember) return;
    const topics = topicsToRemember(call, prompt);
    await rememberConsent({ store, limits }, principal, tool, topics);
  };

  /** Shows the person a form. If the client cannot show one, this throws and leaves a request for the command line. */
  async function askPerson(binding: Binding, prompt: ConsentPrompt): Promise<ConsentReply> {
    const { key, question, scope } = prompt;
    const message = ask && consentMessage(tool, question ?? prompt.message, shown);
    if (!ask || message === undefined) throw await defer(binding, prompt);

    const ticket = await addTicket(binding);
    const canRemember = topicsToRemember(call, prompt).length > 0;
    const form = consentForm(canRemember ? rememberLabel(principal, scope?.label) : undefined);
    return { ticket, answer: await ask({ key, message, form, ticket, isBeforeExecute: question === undefined }) };
  }

  async function addTicket(binding: Binding): Promise<string> {
    const ticket = randomId();
    const expires_at = expiryAfter(limits.questionTtl);
    await store.consents.addRequest({ ...binding, id: ticket, state: "asked", details: "", expires_at });
    return ticket;
  }

  async function noteResumed(): Promise<void> {
    if (isResumed) return;
    isResumed = true;
    await call.onResume();
  }

  /** Stores a request for `toolwright consent approve`, and returns the error to throw. */
  async function defer(binding: Binding, prompt: ConsentPrompt): Promise<ToolError> {
    const { consents, location } = store;
    if (location.isBinding) {
      const message = `${tool} needs the user's consent, and this client cannot ask for that. Use one that shows forms (MCP elicitation).`;
      return new ToolError(message, { reason: "unsupported" });
    }
    // An agent's users are an app's customers, who have no command line.
    if (principal.via === "agent") {
      const cause = ask ? "its arguments are too long to show" : "the agent has not asked for it";
      return new ToolError(`${tool} needs the user's consent, and ${cause}.`, { reason: "unsupported" });
    }
    const id = (await consents.findPending(binding)) ?? (await addPending(binding, prompt));
    if (id === undefined)
      return new ToolError("Too many calls wait for consent already. Try again later.", { reason: "busy" });
    record("requested");
    return new ConsentRequired(tool, id, approveCommand(id, location, principal));
  }

  /** Returns the pending request's id, or undefined if the limit is reached. Identical calls that race share one request. */
  async function addPending(binding: Binding, { question, message }: ConsentPrompt): Promise<string | undefined> {
    const { consents } = store;
    const { own, person, all } = await consents.countPending(binding.owner, personOf(principal));
    const usage = { total: all, own: hasShare ? person : undefined };
    if (own >= MAX_PENDING || !fitsFairShare(limits.openQuestions, usage)) return undefined;
    const details: RequestDetails = {
      question,
      message,
      arguments: showArguments(shown),
      sent: digest([sent]),
      earlier: approved,
    };
    await consents.addRequest({
      ...binding,
      id: randomId(6),
      state: "pending",
      details: JSON.stringify(details),
      expires_at: expiryAfter(limits.approvalTtl),
    });
    return consents.findPending(binding);
  }
}

/**
 * Whether a call repeats one that was counted against the rate limit, got as far as `ctx.consent`, and has since been
 * approved. If that call is still waiting, this throws the same `ConsentRequired` that it got.
 */
export async function resumesApprovedCall(
  store: Store,
  { principal, tool, sent }: Pick<ConsentingCall, "principal" | "tool" | "sent">,
): Promise<boolean> {
  const sentDigest = digest([sent]);
  const requests = (await store.consents.requestsOf(ownerOf(principal), tool)).filter((request) => {
    const details = detailsOf(request);
    return details.question !== undefined && details.sent === sentDigest;
  });
  const pending = requests.find(({ state }) => state === "pending");
  if (pending) throw new ConsentRequired(tool, pending.id, approveCommand(pending.id, store.location, principal));
  return requests.length > 0;
}

export function declined(tool: string, question: string | undefined): ToolError {
  const message = `The user did not allow ${question === undefined ? tool : `this: ${question}`}`;
  return new ToolError(message.replace(/(?<![.?!])$/, "."), { reason: "declined" });
}

export function approveCommand(id: string, store: StoreLocation, caller: Pick<Principal, "remote">): string {
  return `toolwright consent approve ${id}${storeFlag(store, caller)}`;
}

function rememberLabel({ session, user }: Principal, what = "with any arguments"): string {
  const covered = `For this tool, ${escapeInvisible(what)}`;
  if (session !== undefined) return `${covered}, until this session ends.`;
  return user ? `${covered}, for a limited time.` : "This has no effect unless you are signed in.";
}

/** Returns the flag that makes a command work from any folder. A remote caller is not told the server's paths. */
export function storeFlag({ flag }: StoreLocation, { remote }: Pick<Principal, "remote">): string {
  return remote || flag === undefined ? "" : ` ${flag}`;
}
