import type { Completer } from "../core/definition.ts";
import { member } from "../core/json.ts";
import { constantsOf, schemasAt } from "../schema/tree.ts";
import type { Caller, Running } from "./caller.ts";
import { createContext } from "./context.ts";
import type { PromptEntry, ResourceEntry } from "./entries.ts";
import type { Host } from "./host.ts";
import { startRequest } from "./request.ts";
import { Run } from "./run.ts";

export interface CompletionRequest {
  /** A prompt's name, or a template's URI. */
  readonly of: { readonly prompt: string } | { readonly resource: string };
  readonly argument: string;
  readonly typed: string;
  /** The arguments that are already filled in. */
  readonly args: Readonly<Record<string, string>>;
}

export function complete(
  host: Host,
  entry: PromptEntry | ResourceEntry,
  { argument, typed, args }: CompletionRequest,
  caller: Caller,
): Running<string[]> {
  const run = new Run(host, caller, entry);
  const completer = (member(entry.definition.complete, argument) as Completer | undefined) ?? choices(entry, argument);
  return startRequest(run, async () => {
    if (typeof completer !== "function") {
      return completer.filter((value) => value.toLowerCase().startsWith(typed.toLowerCase()));
    }
    const values = await completer(typed, createContext(run, await host.services.of(entry.app), { args }));
    return values.map(String);
  });
}

function choices(entry: PromptEntry | ResourceEntry, argument: string): string[] {
  if (entry.kind !== "prompt") return [];
  const constants = schemasAt(entry.arguments.json, [argument]).flatMap((schema) => constantsOf(schema) ?? []);
  return constants.filter((value) => value !== null).map(String);
}
