import type { ConsentScope, ScopedConsent } from "../../core/context.ts";
import { ToolError } from "../../core/errors.ts";
import { is } from "../../core/fields.ts";
import { isRecord, preview } from "../../core/json.ts";
import { allows, decide, type RuleSet } from "./permissions.ts";

interface AskRequest {
  readonly permission: string;
  readonly patterns: readonly string[];
  /** The patterns that an "always" allows from then on. */
  readonly always: readonly string[];
  readonly metadata: unknown;
}

/** A promise that knows whether anything has waited for it. */
class TrackedPromise extends Promise<void> {
  isAwaited = false;
  isSettled = false;

  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  // oxlint-disable-next-line unicorn/no-thenable
  override readonly then: Promise<void>["then"] = (...handlers) => {
    this.isAwaited = true;
    return super.then(...handlers);
  };
}

/** Handles the `ask()` calls of one tool call. */
export class PermissionRequests {
  readonly #rules: RuleSet;
  readonly #consent: ScopedConsent;
  readonly #asked: TrackedPromise[] = [];

  constructor(rules: RuleSet, consent: ScopedConsent) {
    this.#rules = rules;
    this.#consent = consent;
  }

  readonly ask = (given: unknown): Promise<void> => {
    const answer = new TrackedPromise((resolve) => resolve(this.#permit(`ask-${this.#asked.length + 1}`, given)));
    const settle = (): void => {
      answer.isSettled = true;
    };
    // This bypasses `TrackedPromise.then`, because it is not the tool that waits here.
    void Promise.prototype.then.call(answer, settle, settle);
    this.#asked.push(answer);
    return answer;
  };

  /** Waits, after `execute` has ended, for the answers that it did not await. Rejects if one is a refusal. */
  async finish(): Promise<void> {
    const seen = new Set(this.#asked.filter(({ isSettled, isAwaited }) => isSettled && isAwaited));
    // The list grows if what was waiting for one answer asks again.
    for (const answer of this.#asked) if (!seen.has(answer)) await answer;
  }

  async #permit(key: string, given: unknown): Promise<void> {
    const request = toRequest(given);
    const { permission, patterns } = request;
    const judged = (action: string) => patterns.filter((one) => decide(this.#rules, permission, one) === action);
    const denied = judged("deny");
    const open = judged("ask");
    if (denied.length > 0) throw refusal(`A rule in the settings denies ${describe(permission, denied)}.`);
    if (open.length === 0) return;
    const what = describe(permission, patterns);
    try {
      await this.#consent(key, `Allow ${what}?${detailsOf(request)}`, scopeOf(request, open));
    } catch (error) {
      // The usual message repeats the question, whose details are for the user alone.
      throw error instanceof ToolError && error.reason === "declined"
        ? refusal(`The user did not allow ${what}.`)
        : error;
    }
  }
}

function toRequest(given: unknown): AskRequest {
  const { permission, patterns, always = [], metadata } = isRecord(given) ? given : {};
  if (!is.name[1](permission) || !is.strings[1](patterns) || !is.strings[1](always)) {
    throw new TypeError('ask() takes a "permission", and lists of strings as "patterns" and "always".');
  }
  const request = { permission, patterns, always, metadata } as AskRequest;
  // With no pattern there would be nothing to refuse.
  return request.patterns.length > 0 ? request : { ...request, patterns: ["*"] };
}

function detailsOf({ metadata }: AskRequest): string {
  return isRecord(metadata) && Object.keys(metadata).length > 0 ? `\n\nDetails: ${preview(metadata, 4000)}` : "";
}

function scopeOf({ permission, always }: AskRequest, open: readonly string[]): ConsentScope {
  const prefix = `${JSON.stringify(permission)} `;
  return {
    keeps: always.map((pattern) => prefix + pattern),
    label: `allow ${describe(permission, always)}`,
    isAnswered(kept) {
      const allowed = kept.filter((entry) => entry.startsWith(prefix)).map((entry) => entry.slice(prefix.length));
      return open.every((pattern) => allowed.some((wildcard) => allows(wildcard, permission, pattern)));
    },
  };
}

/** Quotes a permission and its patterns, so that a pattern cannot pass for a part of the question. */
function describe(permission: string, patterns: readonly string[]): string {
  return `${JSON.stringify(permission)} for ${patterns.map((pattern) => JSON.stringify(pattern)).join(", ")}`;
}

function refusal(message: string): ToolError {
  return new ToolError(message, { reason: "declined" });
}
