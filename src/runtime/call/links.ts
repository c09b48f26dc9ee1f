// Some things have to be done in a browser: approving a call, connecting an account, uploading a file. This file asks a
// person to open a link, and waits until the store shows that they have done it.
import { ownerOf } from "../../access/principal.ts";
import { poll } from "../../core/async.ts";
import type { Client } from "../../core/context.ts";
import { digest } from "../../core/crypto.ts";
import { ToolError } from "../../core/errors.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import { expiryAfter } from "../../core/limits.ts";
import type { RuntimeDeps } from "../deps.ts";
import type { RuntimeHooks } from "../extension.ts";
import { MAX_FORM_ATTEMPTS, requestInput } from "./input-requests.ts";
import type { BrowserAction } from "./request.ts";
import type { Run } from "./run.ts";

/** A call cannot go on until a person has used a link, and the model has to pass that link on. */
export class LinkRequired extends ToolError {
  readonly url: string;
  /** The id of what has to be done there. */
  readonly actionId: string;

  constructor(message: string, url: string, actionId: string) {
    const advice =
      "Give the user this link to open in their browser. When they have finished, make the same call again:";
    super(`${message}\n${advice}\n${url}`, { reason: "unsupported" });
    this.url = url;
    this.actionId = actionId;
  }
}

/** The person has said that they will not open a link. */
export class LinkDeclined extends ToolError {
  constructor(message: string) {
    super(`The user declined the request to open a link: ${message}`, { reason: "declined" });
  }
}

/** Stands for an answer after which an earlier run of the call has already waited in vain. */
export const WAITED = { action: "accept" } as const;

const POLL_MS = { first: 100, growth: 1.5, most: 1000 };

export function opensLinks({ capabilities: { elicitation } }: Client): boolean {
  return isRecord(elicitation) && isRecord(elicitation.url);
}

/**
 * Resolves with what `action.check` finds, asking the person to open the link first if it finds nothing. Throws a
 * `LinkRequired` if the client cannot ask them, or if they do not finish in time.
 */
export async function awaitInBrowser<Value>(run: Run, action: BrowserAction<Value>): Promise<Value> {
  const { request, entry, deps } = run;
  request.onBrowserAction?.(action.key);
  if (run.awaitInBrowser) return run.awaitInBrowser(action);
  const id = action.id ?? digest([ownerOf(request.principal), entry.kind, entry.name, run.sent ?? null, action.key]);
  const stopExpecting = request.expectInput?.();
  try {
    const found = await action.check(id);
    if (found !== undefined) return found;
    const url = await action.link(id, deps.limits.approvalTtl);
    const asked = askToOpen(run, action, id, url);
    stopExpecting?.();
    return await asked;
  } finally {
    stopExpecting?.();
  }
}

/**
 * A page calls this when the action with this id is done. The calls that failed with its link get their consents back,
 * and the tasks that wait for it look in the store again.
 */
export async function finishInBrowser(
  {
    store,
    limits,
    extensions,
  }: Pick<RuntimeDeps, "store" | "limits"> & { readonly extensions: readonly RuntimeHooks[] },
  id: string,
): Promise<void> {
  await store.consents.approveHeld(id, expiryAfter(limits.approvalTtl));
  for (const extension of extensions) await extension.finishInBrowser?.(id);
}

export function linkRefused(action: "decline" | "cancel", message: string): ToolError {
  if (action === "decline") return new LinkDeclined(message);
  return new ToolError(`The user cancelled the request to open a link: ${message}`, { reason: "cancelled" });
}

/** Sends the link by URL elicitation. An `accept` only means that the person will open it, so the store has the last word. */
async function askToOpen<Value>(run: Run, action: BrowserAction<Value>, id: string, url: string): Promise<Value> {
  const { request, deps } = run;
  const { key, message, isBeforeExecute = false } = action;
  const elicitationId = digest([id, url]);
  const attempts = request.consent !== "cannot-ask" && opensLinks(request.client) ? MAX_FORM_ATTEMPTS : 0;
  for (let attempt = 1; attempt <= attempts; attempt++) {
    const text = attempt === 1 ? message : `This has not been finished yet. ${message}`;
    const input = { kind: "link", key, message: text, url, elicitationId, isBeforeExecute } as const;
    const answer = await requestInput(run, input).catch((error: unknown) => {
      const cannotAsk = error instanceof ToolError && error.reason === "unsupported";
      throw cannotAsk ? new LinkRequired(message, url, id) : error;
    });
    if (answer === WAITED) continue;
    const choice = getOwn(answer, "action");
    if (choice === "decline") throw linkRefused(choice, message);
    // A person who has finished in the browser may well dismiss the prompt that is still open.
    const found = await waitFor(run, () => action.check(id), choice === "accept" ? deps.limits.linkWait : 0);
    if (found !== undefined) {
      request.completeLink?.(elicitationId);
      return found;
    }
    if (choice !== "accept") throw linkRefused("cancel", message);
  }
  throw new LinkRequired(message, url, id);
}

function waitFor<Value>(run: Run, check: () => Promise<Value | undefined>, wait: number): Promise<Value | undefined> {
  const checkUnlessEnded = (): Promise<Value | undefined> => {
    run.throwIfEnded();
    return check();
  };
  return run.withoutTimeout(() => poll(checkUnlessEnded, POLL_MS, wait, run.signal));
}
