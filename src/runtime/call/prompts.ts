import { isContent, toBlocks, type ContentBlock } from "../../core/content.ts";
import { getOwn, preview } from "../../core/json.ts";
import { droppedNotes } from "../../schema/arguments.ts";
import { fromText } from "../../schema/text.ts";
import type { PromptEntry } from "../catalog/entries.ts";
import type { RuntimeDeps } from "../deps.ts";
import { BadArguments } from "../errors.ts";
import { execute } from "../execute.ts";
import { startRequest } from "../request.ts";
import { checkContentSize } from "../size.ts";
import type { Caller, Running } from "./request.ts";
import { Run } from "./run.ts";

/** MCP's result of getting a prompt. */
export interface PromptResult {
  description?: string;
  messages: { role: "user" | "assistant"; content: ContentBlock }[];
}

export function getPrompt(
  deps: RuntimeDeps,
  entry: PromptEntry,
  given: Record<string, unknown>,
  caller: Caller,
): Running<PromptResult> {
  const run = new Run(deps, caller, entry);
  return startRequest(run, async () => {
    const parsed = await entry.arguments.parse(readArguments(entry, given));
    if (parsed.problem !== undefined) throw new BadArguments(entry.name, parsed.problem);
    const messages = [await execute(run, parsed.args, {}, entry.definition)].flat().flatMap(toMessages);
    checkContentSize(
      run,
      messages.map(({ content }) => content),
    );
    // A note among the messages would become a part of the prompt.
    const lines = [entry.listing.description, ...droppedNotes(parsed, "prompt")].filter((line) => line !== undefined);
    return { ...(lines.length > 0 && { description: lines.join("\n") }), messages };
  });
}

/** Clients send every argument as text, and an optional field that the user left alone as empty text. */
function readArguments({ arguments: args, listing }: PromptEntry, given: object): Record<string, unknown> {
  const isOptional = (name: string): boolean => listing.arguments.some((arg) => arg.name === name && !arg.required);
  return Object.fromEntries(
    Object.entries(given)
      .filter(([name, value]) => value !== "" || !isOptional(name))
      .map(([name, value]) => [name, typeof value === "string" ? fromText(args.json, [name], value) : value]),
  );
}

function toMessages(turn: unknown): PromptResult["messages"] {
  const isBare = typeof turn === "string" || isContent(turn);
  const role = isBare ? "user" : getOwn(turn, "role");
  const blocks = toBlocks(isBare ? turn : getOwn(turn, "content"));
  if (blocks && (role === "user" || role === "assistant")) return blocks.map((content) => ({ role, content }));
  throw new TypeError(`A prompt returns strings, content or { role, content }, not ${preview(turn)}.`);
}
