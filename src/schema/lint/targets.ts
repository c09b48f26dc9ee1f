import { targets } from "../../core/target.ts";
import { dialects, type Dialect } from "../dialects.ts";

export const clients = ["mcp-sdk", "claude-code", "cursor", "vscode", "codex", "gemini-cli", "copilot-studio"] as const;

/** Everything that tools can be judged against: each target of lowering, and the clients. */
export const lintTargets: readonly LintTarget[] = [...targets, ...clients];

export type LintTarget = (typeof targets)[number] | (typeof clients)[number];

/** A target with rules of its own. `portable` and `raw` only stand for others. */
export type Consumer = Exclude<LintTarget, "portable" | "raw">;

export const consumers: readonly Consumer[] = lintTargets.filter((target) => target !== "portable" && target !== "raw");

export const providers: readonly Consumer[] = consumers.filter(
  (consumer) => consumer in dialects && consumer !== "flat",
);

/** Those that take only a subset of JSON Schema. What breaks only them is an error only for someone who asks. */
export const restricted: readonly Consumer[] = [
  "flat",
  "openai-strict",
  "anthropic-strict",
  "gemini-parameters",
  "copilot-studio",
];

const unrestricted = consumers.filter((consumer) => !restricted.includes(consumer));

/** Whose rules a target is held to. */
export function consumersOf(target: LintTarget): readonly Consumer[] {
  if (target === "portable") return unrestricted;
  if (target === "flat") return ["flat", ...unrestricted];
  return [target === "raw" ? "mcp-sdk" : target];
}

/** The dialect of a provider; for a client, that of the provider behind it, or else the portable one. */
export function dialectOf(consumer: Consumer): Dialect {
  if (consumer === "claude-code") return dialects.anthropic;
  return consumer in dialects ? dialects[consumer as keyof typeof dialects] : dialects.portable;
}
