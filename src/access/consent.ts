import { fitsFairShare } from "../core/capacity.ts";
import type { ConsentScope } from "../core/context.ts";
import { ToolError } from "../core/errors.ts";
import type { JsonSchema } from "../core/json.ts";
import { expiryAfter, type Limits } from "../core/limits.ts";
import { randomId } from "../core/random.ts";
import type { Binding } from "../store/consents.ts";
import { digest } from "../store/digest.ts";
import type { StoreLocation } from "../store/location.ts";
import type { Store } from "../store/store.ts";
import { detailsOf, type RequestDetails } from "./approvals.ts";
import { consentForm, consentMessage, escapeInvisible, readConsent, showArguments } from "./consent-form.ts";
import { grantedTopics, pinTopic } from "./grants.ts";
import { grantHolders, holderOf, ownerOf, personOf, type Identity } from "./principal.ts";

/** A call needs a yes that its client cannot ask for. A person can give it on the command line. */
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

export interface ConsentQuestion {
  readonly key: string;
  readonly message: string;
  readonly form: JsonSchema;
  /** The request's id in the store. */
  readonly ticket: string;
  /** It is the tool's `consent` field that asks, so none of the tool's code has run. */
  readonly isGate: boolean;
}

/** One call, as consent sees it. */
export interface ConsentingCall {
  readonly identity: Identity;
  /** Whether callers have shares of the limits. */
  readonly hasShare: boolean;
  readonly tool: string;
  /** Of the tool's definition, if somebody else can change that. A yes holds only for the definition that it was given for. */
  readonly fingerprint: string | undefined;
  /** The arguments as they were sent. A yes is tied to these, and to what was shown. */
  readonly sent: unknown;
  /** The arguments as the tool will get them, which the person is shown. */
  readonly shown: object;
  /** Nothing is remembered, and no grant counts. */
  readonly always: boolean;
  /** Puts a form to the person, if the client can. */
  readonly ask: ((question: ConsentQuestion) => Promise<unknown>) | undefined;
  /** An answer to a form that another process put. It is not trusted until its ticket is found in the store. */
  readonly redeem: (key: string) => { ticket: string; answer: unknown } | undefined;
  readonly record: (outcome: string) => void;
  /** Is told when the call turns out to continue an earlier one, which asked for this consent and was counted. */
  readonly onResume: () => Promise<void>;
}

/** The key of the question that a tool's `consent` field asks. */
export const GATE = "consent";
const MAX_PENDING = 100;
/** Marks the grants that a scope keeps. */
const KEPT = "=";

/** The yeses of one call. */
export class Consents {
  readonly #store: Store;
  readonly #limits: Limits;
  readonly #call: ConsentingCall;
  readonly #arguments: string;
  /** What this call has been approved for on the command line so far. */
  readonly #approved: { digest: string; question: string | undefined }[] = [];
  #isResumed = false;

  constructor(store: Store, limits: Limits, call: ConsentingCall) {
    this.#store = store;
    this.#limits = limits;
    this.#call = call;
    const subject = [call.sent, showArguments(call.shown)];
    this.#arguments = digest(call.fingerprint === undefined ? subject : [...subject, call.fingerprint]);
  }

  /** Returns once a person has said yes, and throws a `ToolError` otherwise. With no `question`, it is for the call itself. */
  async require(key: string, question?: string, scope?: ConsentScope): Promise<void> {
    const { identity, tool, fingerprint, always, ask, redeem, record } = this.#call;
    const { consents } = this.#store;
    const binding = { owner: ownerOf(identity), tool, digest: digest([this.#arguments, key, question ?? null]) };
    const topic = question === undefined ? "" : topicOf(key);
    const topics = always ? [] : (scope?.keeps.map((kept) => KEPT + kept) ?? [topic]);

    const redeemed = redeem(key);
    let reply = redeemed;
    if (!reply) {
      const stored = always ? [] : await consents.granted(grantHolders(identity), tool);
      if (!always && answers(grantedTopics(stored, fingerprint), topic, scope)) return record("remembered");
      if (await consents.takeApproved(binding)) {
        this.#approved.push({ digest: binding.digest, question });
        if (question !== undefined) await this.#noteResumed();
        return record("approved");
      }
      const message = ask && consentMessage(tool, question, this.#call.shown);
      if (!ask || message === undefined) throw await this.#defer(binding, question);
      const ticket = randomId();
      await consents.addRequest({
        ...binding,
        id: ticket,
        state: "asked",
        details: "",
        expires_at: expiryAfter(this.#limits.questionTtl),
      });
      const form = consentForm(topics.length === 0 ? undefined : remembering(identity, scope?.label));
      reply = { ticket, answer: await ask({ key, message, form, ticket, isGate: question === undefined }) };
    }

    const { confirmed, remember } = readConsent(reply.answer);
    if (!(await consents.takeAsked(reply.ticket, binding))) {
      record("rejected");
      throw new ToolError("That answer has expired, was used already, or is for another call. Make the call again.", {
        reason: "invalid",
      });
    }
    if (redeemed) await this.#noteResumed();
    record(confirmed ? "confirmed" : "declined");
    if (!confirmed) throw declined(tool, question);
    const holder = remember && holderOf(identity);
    if (!holder) return;
    const expires_at = expiryAfter(this.#limits.grantTtl);
    for (const kept of topics) {
      await consents.addGrant({ holder, tool, question: pinTopic(kept, fingerprint), expires_at });
    }
  }

  async #noteResumed(): Promise<void> {
    if (this.#isResumed) return;
    this.#isResumed = true;
    await this.#call.onResume();
  }

  /** Leaves a request for `toolwright consent approve`. */
  async #defer(binding: Binding, question: string | undefined): Promise<ToolError> {
    const { identity, tool, record } = this.#call;
    const { consents, location } = this.#store;
    const id = (await consents.findPending(binding)) ?? (await this.#addPending(binding, question));
    if (id === undefined)
      return new ToolError("Too many calls wait for consent already. Try again later.", { reason: "busy" });
    record("requested");
    return new ConsentRequired(tool, id, approveCommand(id, location, identity));
  }

  /** Undefined if there is no room. Identical calls that race get one request between them. */
  async #addPending(binding: Binding, question: string | undefined): Promise<string | undefined> {
    const { consents } = this.#store;
    const { identity, hasShare, sent, shown } = this.#call;
    const { own, person, all } = await consents.countPending(binding.owner, personOf(identity));
    const usage = { total: all, own: hasShare ? person : undefined };
    if (own >= MAX_PENDING || !fitsFairShare(this.#limits.openQuestions, usage)) return undefined;
    const details: RequestDetails = {
      question,
      arguments: showArguments(shown),
      sent: digest([sent]),
      earlier: this.#approved,
    };
    await consents.addRequest({
      ...binding,
      id: randomId(6),
      state: "pending",
      details: JSON.stringify(details),
      expires_at: expiryAfter(this.#limits.approvalTtl),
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
  { identity, tool, sent }: Pick<ConsentingCall, "identity" | "tool" | "sent">,
): Promise<boolean> {
  const sentDigest = digest([sent]);
  const requests = (await store.consents.requestsOf(ownerOf(identity), tool)).filter((request) => {
    const details = detailsOf(request);
    return details.question !== undefined && details.sent === sentDigest;
  });
  const pending = requests.find(({ state }) => state === "pending");
  if (pending) throw new ConsentRequired(tool, pending.id, approveCommand(pending.id, store.location, identity));
  return requests.length > 0;
}

/** What a remembered yes to `ctx.consent(key, …)` is kept as. */
export function topicOf(key: string): string {
  return `:${key}`;
}

export function declined(tool: string, question: string | undefined): ToolError {
  const message = `The user did not allow ${question === undefined ? tool : `this: ${question}`}`;
  return new ToolError(message.replace(/(?<![.?!])$/, "."), { reason: "declined" });
}

export function approveCommand(id: string, store: StoreLocation, caller: Pick<Identity, "remote">): string {
  return `toolwright consent approve ${id}${storeFlag(store, caller)}`;
}

/** Makes a command work from any folder. A remote caller is not told the server's paths, and nobody a database's password. */
export function storeFlag(store: StoreLocation, { remote }: Pick<Identity, "remote">): string {
  return remote || store.isPostgres || store.address === ":memory:" ? "" : ` --store ${quote(store.address)}`;
}

function answers(granted: readonly string[], topic: string, scope: ConsentScope | undefined): boolean {
  if (granted.includes("*")) return true;
  if (!scope) return granted.includes(topic);
  return scope.isAnswered(granted.flatMap((kept) => (kept.startsWith(KEPT) ? kept.slice(KEPT.length) : [])));
}

function remembering({ session, user }: Identity, what = "with any arguments"): string {
  const covered = `For this tool, ${escapeInvisible(what)}`;
  if (session !== undefined) return `${covered}, until this session ends.`;
  return user ? `${covered}, for a limited time.` : "This has no effect unless you are signed in.";
}

function quote(path: string): string {
  if (/^[\w./:-]+$/.test(path)) return path;
  return process.platform === "win32" ? `"${path}"` : `'${path.replaceAll("'", "'\\''")}'`;
}
