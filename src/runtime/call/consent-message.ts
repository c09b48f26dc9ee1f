import type { User } from "../../core/access.ts";
import { preview } from "../../core/json.ts";
import { shorten } from "../../core/text.ts";
import type { ToolEntry } from "../catalog/entries.ts";
import type { RuntimeDeps } from "../deps.ts";

/** A message may quote an argument of any length, and must not push the arguments themselves out of sight. */
const MAX_MESSAGE_LENGTH = 1000;

/** Returns the author's words for the question of a tool's `consent` field, or undefined if there are none. */
export async function authorsQuestion(
  { services }: Pick<RuntimeDeps, "services">,
  { rules: { consentMessage: message }, app, name }: ToolEntry,
  args: Record<string, unknown>,
  user: User | undefined,
): Promise<string | undefined> {
  if (typeof message !== "function") return message;
  const words: unknown = await message(args, { services: await services.of(app), user });
  if (typeof words === "string" && words !== "") return shorten(words, MAX_MESSAGE_LENGTH);
  throw new TypeError(`The consent message of ${name} must be a string that is not empty, and not ${preview(words)}.`);
}
