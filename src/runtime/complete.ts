import type { Completer } from "../core/definition.ts";
import { getOwn } from "../core/json.ts";
import { constantsOf, schemasAt } from "../schema/tree.ts";
import { createContext } from "./call/context.ts";
import type { Caller, Running } from "./call/request.ts";
import { Run } from "./call/run.ts";
import type { PromptEntry, ResourceEntry } from "./catalog/entries.ts";
import type { RuntimeDeps } from "./deps.ts";
import { startRequest } from "./request.ts";

export interface CompletionRequest {
  /** A prompt's name, or a template's URI. */
  readonly of: { readonly prompt: string } | { readonly resource: string };
  readonly argument: string;
  readonly typed: string;
  /** The arguments that are already filled in. */
  readonly args: Readonly<Record<string, string>>;
}

export function complete(
  deps: RuntimeDeps,
  entry: PromptEntry | ResourceEntry,
  { argument, typed, args }: CompletionRequest,
  caller: Caller,
): Running<string[]> {
  const run = new Run(deps, caller, entry);
  const completer = (getOwn(entry.definition.complete, argument) as Completer | undefined) ?? choices(entry, argument);
  return startRequest(run, async () => {
    if (typeof completer !== "function") {
      return completer.filter((value) => value.toLowerCase().startsWith(typed.toLowerCase()));
    }
    const values = await completer(typed, createContext(run, await deps.services.of(entry.app), { args }));
    return values.map(String);
  });
}

function choices(entry: PromptEntry | ResourceEntry, argument: string): string[] {
  if (entry.kind !== "prompt") return [];
  const constants = schemasAt(entry.arguments.json, [argument]).flatMap((schema) => constantsOf(schema) ?? []);
  return constants.filter((value) => value !== null).map(String);
}
