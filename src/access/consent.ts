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

/** Where a person can approve a call whose client cannot ask them: on a page, or else on the command line. */
type ApprovalPlace = { readonly url: string } | { readonly command: string };

/** A call needs a consent that its client cannot ask for. */
export class ConsentRequired extends ToolError {
  readonly id: string;
  readonly url: string | undefined;
  readonly command: string | undefined;

  constructor(tool: string, id: string, place: ApprovalPlace) {
    const advice =
      "url" in place
        ? `. Give the user this link to open in their browser. When they have answered there, make the same call again:\n${place.url}`
        : `, and this client cannot ask for it. Ask the user to run this themselves, then make the same call again:\n${place.command}`;
    super(`${tool} needs the user's consent${advice}`, { reason: "unsupported" });
    this.id = id;
    this.url = "url" in place ? place.url : undefined;
    this.command = "command" in place ? place.command : undefined;
  }
}

/** A request that waits on a page. */
export interface PageRequest {
  readonly prompt: ConsentPrompt;
  readonly url: string;
  /** Looks in the store. It returns true once the call is approved, and throws once it cannot be any more. */
  readonly check: () => Promise<true | undefined>;
  /** Takes the request back. */
  readonly withdraw: () => Promise<void>;
  /** The error to throw if the person has not answered, or cannot be sent there. */
  readonly unanswered: ConsentRequired;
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
  /** Returns the address of the page on which the caller can answer a request, if there is one. */
  readonly approvalUrl: (id: string) => string | undefined;
  /** Sends the person to that page, and returns once they have approved. */
  readonly askOnPage: (request: PageRequest) => Promise<void>;
  /** Returns the answer to a form that another process sent. It is not trusted until its ticket is found in the store. */
  readonly redeem: (key: string) => ConsentReply | undefined;
  readonly record: (outcome: string) => void;
  /** Is called when the call turns out to continue an earlier one, which was already counted against the rate limit. */
  readonly onResume: () => Promise<void>;
  /** Registers what to do if the call fails with a link to another page, and is to be made again after that. */
  readonly onLinkRequired: (listener: (actionId: string) => Promise<void>) => void;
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

/** Returns the questions that approving a request answers, with the open one last. One without words is undefined. */
export function questionsOf(row: RequestRow): (string | undefined)[] {
  const details = detailsOf(row);
  return [...details.earlier, details].map(({ question, message }) => question ?? message);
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
  /** The consents that this call has used up so far. */
  const passed: PassedConsent[] = [];
  let isResumed = false;
  call.onLinkRequired(holdPassed);

  return async (prompt) => {
    const { key, question } = prompt;
    const { consents } = store;
    const words = question ?? prompt.message;
    const binding = { owner: ownerOf(principal), tool, digest: digest([argumentsDigest, key, words ?? null]) };

    const redeemed = redeem(key);
    if (!redeemed) {
      if (await isRemembered(store, grantHolders(principal), call, prompt)) return record("remembered");
      if (await takeVerdict(binding, prompt)) return question === undefined ? undefined : noteResumed();
    }

    const reply = redeemed ?? (await showForm(binding, prompt));
    if (!reply) return askElsewhere(binding, prompt);
    const { ticket, answer } = reply;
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
    if (remember) await rememberConsent({ store, limits }, principal, tool, topicsToRemember(call, prompt));
    else passed.push({ digest: binding.digest, question, message: prompt.message });
  };

  /** Returns true if the call has been approved, and throws if it has been denied. Either verdict counts once. */
  async function takeVerdict(binding: Binding, { question, message }: ConsentPrompt): Promise<true | undefined> {
    const verdict = await store.consents.takeVerdict(binding);
    if (verdict === undefined) return undefined;
    if (verdict === "denied") throw declined(tool, question ?? message);
    passed.push({ digest: binding.digest, question, message });
    record("approved");
    return true;
  }

  /** Shows the person a form. Returns undefined if the client cannot show one, or the arguments do not fit in one. */
  async function showForm(binding: Binding, prompt: ConsentPrompt): Promise<ConsentReply | undefined> {
    const { key, question, scope } = prompt;
    const message = ask && consentMessage(tool, question ?? prompt.message, shown);
    if (!ask || message === undefined) return undefined;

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

  /** Stores a request for a page or the command line. It returns only if the person approves while the call waits. */
  async function askElsewhere(binding: Binding, prompt: ConsentPrompt): Promise<void> {
    const { consents } = store;
    const newId = randomId(6);
    // An agent's users are an app's customers, who have no command line.
    if (principal.via === "agent" && call.approvalUrl(newId) === undefined) {
      const cause = ask ? "its arguments are too long to show" : "the agent has not asked for it";
      throw new ToolError(`${tool} needs the user's consent, and ${cause}.`, { reason: "unsupported" });
    }
    const id = (await consents.findPending(binding)) ?? (await addPending(newId, binding, prompt));
    if (id === undefined)
      throw new ToolError("Too many calls wait for consent already. Try again later.", { reason: "busy" });
    record("requested");
    const unanswered = consentRequired(store, call, id);
    // An approval renews the call's earlier ones, for a new run to use. A call that went on instead would leave them over.
    if (unanswered.url === undefined || passed.length > 0) throw unanswered;

    const check = async (): Promise<true | undefined> => {
      if ((await consents.findPending(binding)) === id) return undefined;
      if (await takeVerdict(binding, prompt)) return true;
      const message =
        "The request for approval has expired, or an identical call got its answer. This call did not go on.";
      throw new ToolError(message, { reason: "expired" });
    };
    const withdraw = async (): Promise<void> => {
      await consents.deny({ id, state: "pending" }, Date.now());
      record("declined");
    };
    await call.askOnPage({ prompt, url: unanswered.url, check, withdraw, unanswered });
  }

  /** Returns the pending request's id, or undefined if the limit is reached. Identical calls that race share one request. */
  async function addPending(
    id: string,
    binding: Binding,
    { question, message }: ConsentPrompt,
  ): Promise<string | undefined> {
    const { consents } = store;
    const { own, person, all } = await consents.countPending(binding.owner, personOf(principal));
    const usage = { total: all, own: hasShare ? person : undefined };
    if (own >= MAX_PENDING || !fitsFairShare(limits.openQuestions, usage)) return undefined;
    await consents.addRequest({
      ...toRequest({ digest: binding.digest, question, message }, passed),
      id,
      state: "pending",
    });
    return consents.findPending(binding);
  }

  /**
   * Keeps the call's consents for the run that follows the person's visit to the page. They count only after that
   * visit, so that a model cannot use one consent to run the code before the link again and again.
   */
  async function holdPassed(actionId: string): Promise<void> {
    for (const consent of passed) await store.consents.hold(toRequest(consent, []), actionId);
  }

  function toRequest(consent: PassedConsent, earlier: readonly PassedConsent[]): Omit<RequestRow, "id" | "state"> {
    const { question, message } = consent;
    const details: RequestDetails = {
      question,
      message,
      arguments: showArguments(shown),
      sent: digest([sent]),
      earlier,
    };
    return {
      owner: ownerOf(principal),
      tool,
      digest: consent.digest,
      details: JSON.stringify(details),
      expires_at: expiryAfter(limits.approvalTtl),
    };
  }
}

/**
 * Whether a call repeats one that was counted against the rate limit, got as far as `ctx.consent`, and has since been
 * answered. If that call is still waiting, this throws the same `ConsentRequired` that it got.
 */
export async function resumesApprovedCall(
  store: Store,
  call: Pick<ConsentingCall, "principal" | "tool" | "sent" | "approvalUrl">,
): Promise<boolean> {
  const { principal, tool, sent } = call;
  const sentDigest = digest([sent]);
  const requests = (await store.consents.requestsOf(ownerOf(principal), tool)).filter((request) => {
    const details = detailsOf(request);
    return details.question !== undefined && details.sent === sentDigest;
  });
  const pending = requests.find(({ state }) => state === "pending");
  if (pending) throw consentRequired(store, call, pending.id);
  return requests.length > 0;
}

function consentRequired(
  { location }: Store,
  { tool, principal, approvalUrl }: Pick<ConsentingCall, "tool" | "principal" | "approvalUrl">,
  id: string,
): ConsentRequired {
  const url = approvalUrl(id);
  return new ConsentRequired(
    tool,
    id,
    url === undefined ? { command: approveCommand(id, location, principal) } : { url },
  );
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
