// An agent framework asks for approval before a call, and later says that it was given. That word comes from a history
// which a browser may hold, so it is not enough. A request is stored when the model makes the call, tied to the user, the
// tool, the arguments, the question and the call's id. The approval counts only if it can use that request up.
import type { Requester } from "../access/audit.ts";
import { consentMessage } from "../access/consent-form.ts";
import { TOOL_CONSENT_KEY } from "../access/consent.ts";
import { grantHolders, ownerOf, type Principal } from "../access/principal.ts";
import { isRemembered } from "../access/remembered-consent.ts";
import { missingScopes, scopesOf } from "../access/scopes.ts";
import type { Client } from "../core/context.ts";
import { digest } from "../core/crypto.ts";
import { messageOf, ToolError } from "../core/errors.ts";
import { getOwn } from "../core/json.ts";
import { expiryAfter } from "../core/limits.ts";
import { isViewOnly } from "../core/view.ts";
import { FORWARDING_TOOLS } from "../features/search/tools.ts";
import { authorsQuestion } from "../runtime/call/consent-message.ts";
import { consentSubjectOf } from "../runtime/call/consent.ts";
import type { ApprovalSubject, CallRequest } from "../runtime/call/request.ts";
import type { ToolEntry } from "../runtime/catalog/entries.ts";
import type { ListedTool } from "../runtime/catalog/visible-catalog.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { parseJson } from "../schema/values.ts";
import type { Binding } from "../store/consents.ts";
import { readArguments } from "./arguments.ts";

/** A call as a framework has it from the model. */
export interface ModelCall {
  readonly id: string;
  readonly name: string;
  readonly input: unknown;
}

/** What a stored request keeps of its call, by which a denial finds it. */
interface AskedCall {
  readonly callId: string;
  readonly name: string;
}

/** The tool that a call needs consent for, with the arguments that it would get. */
interface GuardedCall {
  readonly subject: ApprovalSubject;
  readonly shown: object;
}

/** The denials that each runtime is still writing. Nothing waits for a framework's event, so what follows one waits here. */
const pendingDenials = new WeakMap<Runtime, Promise<void>>();

/** The approvals of one user's calls. No method rejects, since that would end the agent's whole run. */
export class FrameworkApprovals {
  readonly #runtime: Runtime;
  readonly #principal: Principal;
  readonly #client: Client;

  constructor(runtime: Runtime, { principal, client }: Required<Requester>) {
    this.#runtime = runtime;
    this.#principal = principal;
    this.#client = client;
  }

  /** Whether a call of the tool can need an approval. */
  mayAsk(name: string): boolean {
    const entry = this.#runtime.visibleTo(this.#principal).tool(name)?.entry;
    return entry !== undefined && (entry.rules.consent !== false || isForwarding(entry));
  }

  /** Stores the request that an approval of the call will use up. It must be called only for a new call of the model. */
  async open(call: ModelCall): Promise<void> {
    const { store, limits } = this.#runtime;
    await pendingDenials.get(this.#runtime);
    await this.#ifGuarded(call, async ({ subject }) => {
      const binding = this.#bind(call, subject);
      const expires_at = expiryAfter(limits.approvalTtl);
      const details = JSON.stringify({ callId: call.id, name: call.name } satisfies AskedCall);
      await store.consents.addRequest({ ...binding, id: binding.digest, state: "asked", details, expires_at });
    });
  }

  /** Removes the stored requests of the calls that the user has denied, so that no approval can follow, and audits each once. */
  recordDenials(isDenied: (call: AskedCall) => boolean): Promise<void> {
    const earlier = pendingDenials.get(this.#runtime) ?? Promise.resolve();
    const recorded = earlier.then(() => this.#removeDenied(isDenied));
    pendingDenials.set(this.#runtime, recorded);
    return recorded;
  }

  async #removeDenied(isDenied: (call: AskedCall) => boolean): Promise<void> {
    const { store, deps, log } = this.#runtime;
    const requester = { principal: this.#principal, client: this.#client };
    try {
      for (const request of await store.consents.asked(ownerOf(this.#principal))) {
        // The same user may have been asked by an MCP client, and such a request names no call.
        const call = parseJson(request.details);
        if (!isAskedCall(call) || !isDenied(call)) continue;
        const wasOpen = await store.consents.takeAsked(request.id, request);
        if (wasOpen)
          deps.audit?.({ event: "consent", kind: "tool", name: request.tool, outcome: "declined" }, requester);
      }
    } catch (error) {
      log("error", `Cannot record a denial: ${messageOf(error)}`);
    }
  }

  /** Returns what to ask the user, or undefined if the call needs no approval or would be refused before that. */
  question(call: ModelCall): Promise<string | undefined> {
    return this.#ifGuarded(call, async ({ subject, shown }) => {
      const holders = grantHolders(this.#principal);
      if (await isRemembered(this.#runtime.store, holders, subject, { key: TOOL_CONSENT_KEY })) return undefined;
      // The framework hands the app the arguments as well, so those that are too long for the message are not hidden.
      return consentMessage(subject.tool, subject.message, shown) ?? `Allow the tool "${subject.tool}" to run?`;
    });
  }

  /** Returns a request's `takeApproval`. It uses the stored request up even without an approval, so that none can follow. */
  taker(call: ModelCall, isApproved: boolean): CallRequest["takeApproval"] {
    return async (subject) => {
      const binding = this.#bind(call, subject);
      await pendingDenials.get(this.#runtime);
      const wasOpen = await this.#runtime.store.consents.takeAsked(binding.digest, binding);
      if (!isApproved) return undefined;
      return wasOpen ? "confirmed" : "rejected";
    };
  }

  #bind({ id, name, input }: ModelCall, { tool, fingerprint, message }: ApprovalSubject): Binding {
    const owner = ownerOf(this.#principal);
    const call = [id, name, input ?? null, this.#principal.target ?? null];
    return { owner, tool, digest: digest([owner, tool, fingerprint ?? null, message ?? null, call]) };
  }

  async #ifGuarded<Result>(
    call: ModelCall,
    use: (guarded: GuardedCall) => Promise<Result>,
  ): Promise<Result | undefined> {
    try {
      const { args } = readArguments(call.input, this.#runtime.limits);
      const guarded = args && (await this.#findGuarded(this.#runtime.visibleTo(this.#principal).tool(call.name), args));
      return guarded && (await use(guarded));
    } catch (error) {
      // The call itself still needs consent, so it fails too, and the model reads why.
      if (!(error instanceof ToolError))
        this.#runtime.log("error", `Cannot prepare the approval of ${call.name}: ${messageOf(error)}`);
      return undefined;
    }
  }

  async #findGuarded(tool: ListedTool | undefined, args: Record<string, unknown>): Promise<GuardedCall | undefined> {
    if (!tool || !(tool.entry.rules.consent || isForwarding(tool.entry))) return undefined;
    const { entry, restore } = tool;
    if (!hasScopes(this.#principal, entry)) return undefined;
    const restored = restore ? (restore(args) as Record<string, unknown>) : args;
    const parsed = await entry.arguments.parse(entry.arguments.withoutClientArguments(restored));
    if (parsed.problem !== undefined) return undefined;
    if (!isForwarding(entry)) {
      const message = await authorsQuestion(this.#runtime.deps, entry, parsed.args, this.#principal.user);
      return { subject: { ...consentSubjectOf(entry), message }, shown: { ...parsed.args, ...parsed.extra } };
    }

    const inner = parsed.args as { name: string; arguments?: Record<string, unknown> };
    const raw = this.#runtime.visibleTo({ ...this.#principal, target: "raw" });
    const found = raw.tool(inner.name) ?? this.#runtime.visibleTo(this.#principal).tool(inner.name);
    // The call itself refuses each of these, so the user is not asked.
    if (!found || found.entry.isClientOnly || isViewOnly(found.listing)) return undefined;
    if (entry.definition.readOnly && found.entry.arguments.effect !== "read") return undefined;
    return this.#findGuarded(raw.tool(found.entry.name), inner.arguments ?? {});
  }
}

export function hasScopes(principal: Principal, { rules }: ToolEntry): boolean {
  return rules.scopes.length === 0 || missingScopes(rules.scopes, scopesOf(principal)).length === 0;
}

function isAskedCall(details: unknown): details is AskedCall {
  return typeof getOwn(details, "callId") === "string";
}

/** Whether the tool is one of search's, which hand their request on to the tool that they name. */
function isForwarding({ name, isClientOnly }: ToolEntry): boolean {
  return isClientOnly && FORWARDING_TOOLS.includes(name);
}
