// Some clients add arguments of their own to every call, which no model chose and no tool expects.
import { closest } from "../core/spelling.ts";

interface AddedArgument {
  readonly name: string;
  /** The one value that the client sends. Without it, the value is any text. */
  readonly value?: string;
  /** Whether a model might well make up this name, and mean something by it. */
  readonly isCommon?: boolean;
  /** Whether it shows by itself that the client added it, even where a tool takes any key. */
  readonly isSignature?: boolean;
}

const ADDED_BY_CLIENT: Readonly<Record<string, readonly AddedArgument[]>> = {
  n8n: [
    { name: "toolCallId", isSignature: true },
    { name: "action", value: "sendMessage" },
    { name: "chatInput" },
    { name: "sessionId", isCommon: true },
  ],
};

export const CLIENT_ARGUMENT_NAMES: readonly string[] = Object.values(ADDED_BY_CLIENT)
  .flat()
  .map(({ name }) => name);

/**
 * Returns the keys of `given` that a known client has added. `declared` are the tool's own names, and `takesOthers` says
 * whether it invites more. A key that the caller may have meant for the tool is not returned.
 */
export function findClientArguments(
  given: Readonly<Record<string, unknown>>,
  declared: ReadonlySet<string>,
  takesOthers: boolean,
): string[] {
  const absent = [...declared].filter((name) => !Object.hasOwn(given, name));
  const isPresent = ({ name, value }: AddedArgument): boolean =>
    !declared.has(name) && (value === undefined ? typeof given[name] === "string" : given[name] === value);
  const mayBeMeant = ({ name, value, isCommon = false }: AddedArgument): boolean =>
    isCommon || (value === undefined && closest(name, absent) !== undefined);

  const found: string[] = [];
  for (const added of Object.values(ADDED_BY_CLIENT)) {
    const present = added.filter(isPresent);
    if (takesOthers && !present.some(({ isSignature }) => isSignature)) continue;
    // Several of a client's arguments together leave no doubt about where they come from.
    if (present.length === 1 && mayBeMeant(present[0]!)) continue;
    found.push(...present.map(({ name }) => name));
  }
  return found;
}
