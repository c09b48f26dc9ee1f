import { hasFiles, isContent, toBlocks, type PromptResult } from "../../core/content.ts";
import type { Completer } from "../../core/definition.ts";
import { getOwn, preview, toJsonData } from "../../core/json.ts";
import { droppedNotes } from "../../schema/arguments.ts";
import { parsePromptResult } from "../../schema/result.ts";
import { constantsOf, fromText, schemasAt } from "../../schema/tree.ts";
import type { PromptEntry, ResourceEntry } from "../catalog/entries.ts";
import { BadArguments } from "../errors.ts";
import { createContext, execute } from "./context.ts";
import { performRequest, type Run } from "./run.ts";
import { checkContentSize } from "./tool-result.ts";

export function getPrompt(run: Run<PromptEntry>, given: Record<string, unknown>): Promise<PromptResult> {
  const { entry } = run;
  return performRequest(run, async () => {
    const parsed = await entry.arguments.parse(readArguments(entry, given));
    if (parsed.problem !== undefined) throw new BadArguments(entry.name, parsed.problem);
    const returned = await execute(run, parsed.args, {}, entry.definition);
    const result = { ...run.resultFields, ...toResult(returned) };
    checkContentSize(
      run,
      result.messages.map(({ content }) => content),
    );
    const description = result.description ?? (run.resultFields ?? entry.listing).description;
    // Notes go in the description, since among the messages they would become a part of the prompt.
    const lines = [description, ...droppedNotes(parsed, "prompt")].filter((line) => line !== undefined);
    return { ...result, ...(lines.length > 0 && { description: lines.join("\n") }) };
  });
}

/** Parses a prompt's arguments. Clients send each one as text, and send an empty text for an unused optional field. */
function readArguments({ arguments: args, listing }: PromptEntry, given: object): Record<string, unknown> {
  const isOptional = (name: string): boolean => listing.arguments.some((arg) => arg.name === name && !arg.required);
  return Object.fromEntries(
    Object.entries(given)
      .filter(([name, value]) => value !== "" || !isOptional(name))
      .map(([name, value]) => [name, typeof value === "string" ? fromText(args.json, [name], value) : value]),
  );
}

function toResult(returned: unknown): PromptResult {
  const messages = getOwn(returned, "messages");
  const turns = [messages ?? returned].flat();
  if (turns.some(hasFiles)) throw new TypeError("file() is for tools. A prompt can use embed().");
  if (messages === undefined) return { messages: turns.flatMap(toMessages) };
  return parsePromptResult(toJsonData(returned, "The prompt returned"), "The prompt's result");
}

function toMessages(turn: unknown): PromptResult["messages"] {
  const isBare = typeof turn === "string" || isContent(turn);
  const role = isBare ? "user" : getOwn(turn, "role");
  const blocks = toBlocks(isBare ? turn : getOwn(turn, "content"));
  if (blocks && (role === "user" || role === "assistant")) return blocks.map((content) => ({ role, content }));
  throw new TypeError(`A prompt returns strings, content or { role, content }, not ${preview(turn)}.`);
}

export interface CompletionRequest {
  /** A prompt's name, or a template's URI. */
  readonly of: { readonly prompt: string } | { readonly resource: string };
  readonly argument: string;
  readonly typed: string;
  /** The arguments that are already filled in. */
  readonly args: Readonly<Record<string, string>>;
}

/** Suggests values for an argument of a prompt, or for a variable of a resource's template. */
export function complete(
  run: Run<PromptEntry | ResourceEntry>,
  { argument, typed, args }: CompletionRequest,
): Promise<string[]> {
  const { entry } = run;
  const completer = (getOwn(entry.definition.complete, argument) as Completer | undefined) ?? choices(entry, argument);
  return performRequest(run, async () => {
    if (typeof completer !== "function") {
      return completer.filter((value) => value.toLowerCase().startsWith(typed.toLowerCase()));
    }
    const values = await completer(typed, await createContext(run, { args }));
    return values.map(String);
  });
}

function choices(entry: PromptEntry | ResourceEntry, argument: string): string[] {
  if (entry.kind !== "prompt") return [];
  const constants = schemasAt(entry.arguments.json, [argument]).flatMap((schema) => constantsOf(schema) ?? []);
  return constants.filter((value) => value !== null).map(String);
}
