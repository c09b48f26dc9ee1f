// A consent can be remembered as a grant. Plain calls and tasks both look grants up and store them through this file.
//
// A grant is stored with a topic, which says what it answers: "" for the tool's own question, ":key" for a
// `ctx.consent`, and "*" for all of them. For a tool that somebody else can change, the topic ends with the fingerprint
// of the definition that the person agreed to, so the grant stops counting when the definition changes.
import type { ConsentScope } from "../core/context.ts";
import { expiryAfter, type ResolvedLimits } from "../core/limits.ts";
import type { Store } from "../store/store.ts";
import { holderOf, type Principal } from "./principal.ts";

const PIN = "\n@";
/** Starts the topics that a `ConsentScope` keeps. */
const SCOPED = "=";

/** The tool that consent is asked for. */
export interface ConsentSubject {
  readonly tool: string;
  /** Identifies the tool's definition, if somebody else can change that. */
  readonly fingerprint: string | undefined;
  /** Whether the tool asks on each call, so that nothing is remembered and no grant counts. */
  readonly always: boolean;
}

/** One request for consent. Without a `question`, it is the tool's own `consent` field that asks. */
export interface ConsentPrompt {
  readonly key: string;
  readonly question?: string | undefined;
  /** The author's words for the question of the tool's `consent` field. */
  readonly message?: string | undefined;
  readonly scope?: ConsentScope | undefined;
}

/** Whether one of `holders` has a grant that answers the prompt. */
export async function isRemembered(
  store: Store,
  holders: readonly string[],
  { tool, fingerprint, always }: ConsentSubject,
  prompt: ConsentPrompt,
): Promise<boolean> {
  if (always) return false;
  const granted = grantedTopics(await store.consents.granted(holders, tool), fingerprint);
  if (granted.includes("*")) return true;
  if (!prompt.scope) return granted.includes(topicOf(prompt));
  const scoped = granted.filter((topic) => topic.startsWith(SCOPED));
  return prompt.scope.isAnswered(scoped.map((topic) => topic.slice(SCOPED.length)));
}

/** Returns the topics to store if the person chooses to remember a consent. With none, the form does not offer that. */
export function topicsToRemember({ fingerprint, always }: ConsentSubject, prompt: ConsentPrompt): string[] {
  if (always) return [];
  const topics = prompt.scope?.keeps.map((kept) => SCOPED + kept) ?? [topicOf(prompt)];
  return topics.map((topic) => pinTopic(topic, fingerprint));
}

/** Stores a consent as grants. Nothing can be remembered for an anonymous caller without a session. */
export async function rememberConsent(
  { store, limits }: { readonly store: Store; readonly limits: ResolvedLimits },
  principal: Principal,
  tool: string,
  topics: readonly string[],
): Promise<void> {
  const holder = holderOf(principal);
  if (!holder) return;
  const expires_at = expiryAfter(limits.grantTtl);
  for (const question of topics) await store.consents.addGrant({ holder, tool, question, expires_at });
}

/** Returns the topic to store for a tool whose definition has this fingerprint. */
export function pinTopic(topic: string, fingerprint: string | undefined): string {
  return fingerprint === undefined ? topic : topic + PIN + fingerprint;
}

/** Returns the topics, among those stored, that count for a tool whose definition has this fingerprint. */
export function grantedTopics(stored: readonly string[], fingerprint: string | undefined): string[] {
  if (fingerprint === undefined) return [...stored];
  const suffix = PIN + fingerprint;
  const current = stored.filter((topic) => topic.endsWith(suffix)).map((topic) => topic.slice(0, -suffix.length));
  // An operator who names only a store grants by the tool's name, so that grant has no fingerprint.
  return stored.includes("*") ? [...current, "*"] : current;
}

function topicOf({ key, question }: ConsentPrompt): string {
  return question === undefined ? "" : `:${key}`;
}
