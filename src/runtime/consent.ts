import { Consents, type ConsentQuestion } from "../access/consent.ts";
import type { ConsentScope } from "../core/context.ts";
import { SetupError } from "../core/errors.ts";
import { preview } from "../core/json.ts";
import type { Logger } from "../core/log.ts";
import { didYouMean } from "../core/spelling.ts";
import type { Catalogue } from "./catalogue.ts";
import type { ToolEntry } from "./entries.ts";
import { ask, showsForms } from "./questions.ts";
import type { Run } from "./run.ts";

export type RequireConsent = (key: string, question?: string, scope?: ConsentScope) => Promise<void>;

/** Connects one call to the rules of consent. `sent` is what a yes is tied to, and `shown` what the person sees. */
export function consentFor(run: Run, entry: ToolEntry, sent: unknown, shown: object): RequireConsent {
  const { host, caller } = run;
  const record = (outcome: string): void =>
    host.audit?.({ event: "consent", kind: "tool", name: entry.name, outcome }, caller);
  if (caller.consent === "given") return async () => record("confirmed");

  const canAsk = caller.consent !== "cannot-ask" && showsForms(caller.client);
  /** For each consent that is being looked up in the store, how to say that no round need wait for it any longer. */
  const preparing = new Map<string, (() => void) | undefined>();
  const put = (question: ConsentQuestion): Promise<unknown> => {
    const answer = ask(run, { kind: "consent", ...question });
    preparing.get(question.key)?.();
    return answer;
  };
  const consents = new Consents(host.store, host.limits, {
    identity: caller,
    tool: entry.name,
    sent,
    shown,
    always: entry.rules.consent === "always",
    ask: canAsk ? put : undefined,
    redeem: (key) => caller.redeem?.(key),
    record,
  });
  return async (key, question, scope) => {
    const done = caller.expectQuestion?.();
    preparing.set(key, done);
    await consents.require(key, question, scope).finally(done);
    run.checkpoint();
  };
}

/** A misspelt name is refused. Any other may be for a tool that another server on the store has, and gets a warning. */
export function checkGrantable({ tools }: Catalogue, name: string, log: Logger): void {
  const entry = tools.get(name);
  if (entry?.rules.consent === "always")
    log("warn", `${name} asks for consent on each call, so no grant counts for it.`);
  if (entry) return;
  const [missing, hint] = [`There is no tool ${preview(name)} here.`, didYouMean(name, tools.keys())];
  if (hint) throw new SetupError(missing + hint);
  log("warn", `${missing} The grant counts only where there is one.`);
}
