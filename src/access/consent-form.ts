import { getOwn, type JsonSchema } from "../core/json.ts";
import { withBareNumerals } from "../core/numerals.ts";
import { headOf } from "../core/text.ts";

const MAX_ARGUMENTS_LENGTH = 8000;
const MAX_STRING_LENGTH = 1000;
const ARGUMENTS = "\n\nArguments: ";

/** Formats arguments for a person to review. Characters that hide or reorder text are written as escapes. */
export function showArguments(args: object, longestText = Infinity): string {
  const json = JSON.stringify(
    args,
    (_key, value: unknown) => {
      if (typeof value === "bigint" || value instanceof RegExp) return String(value);
      if (value instanceof Set || value instanceof Map) return [...(value as Iterable<unknown>)];
      if (typeof value !== "string" || value.length <= longestText) return value;
      return `${headOf(value, longestText)}… [${value.length - longestText} more characters are not shown]`;
    },
    2,
  );
  return escapeInvisible(withBareNumerals(json));
}

export function escapeInvisible(text: string): string {
  return text.replace(/(?!\n)[\p{C}\p{Zl}\p{Zp}]/gu, (character) => `\\u{${character.codePointAt(0)!.toString(16)}}`);
}

/** Returns a consent form's message, or undefined if the arguments do not fit, since none may be hidden from the user. */
export function consentMessage(tool: string, question: string | undefined, args: object): string | undefined {
  const shown = [showArguments(args), showArguments(args, MAX_STRING_LENGTH)].find(
    ({ length }) => length <= MAX_ARGUMENTS_LENGTH,
  );
  return shown && compose(tool, question, shown);
}

/** Returns the message with its arguments in full, for the command line. */
export function wholeConsentMessage(tool: string, question: string | undefined, args: object): string {
  return compose(tool, question, showArguments(args));
}

function compose(tool: string, question: string | undefined, shown: string): string {
  return `${opening(tool, question)}${ARGUMENTS}${shown}`;
}

function opening(tool: string, question: string | undefined): string {
  const text = question === undefined ? `Allow the tool "${tool}" to run?` : `The tool "${tool}" asks: ${question}`;
  return escapeInvisible(text);
}

/** Returns the message that goes with a link to the approval page, which shows the arguments. */
export function approvalPrompt(tool: string, question: string | undefined): string {
  return `${opening(tool, question)}\nReview it and answer in your browser.`;
}

/** Returns the arguments in a consent message. Their JSON has no empty line, so the last heading is the real one. */
export function argumentsIn(message: string): string {
  return message.slice(message.lastIndexOf(ARGUMENTS) + ARGUMENTS.length);
}

/** Returns the consent form. It offers to remember the consent only if `rememberLabel` says for how long. */
export function consentForm(rememberLabel: string | undefined): JsonSchema {
  const remember = { type: "boolean", title: "Do not ask again", description: rememberLabel, default: false };
  return {
    type: "object",
    properties: { confirm: { type: "boolean", title: "Allow" }, ...(rememberLabel !== undefined && { remember }) },
    required: ["confirm"],
  };
}

/** The answer that stands for a consent which was not given through a form. */
export const YES = { action: "accept", content: { confirm: true } } as const;

/** Reads the answer to a consent form. Only an accepted form whose `confirm` is exactly true gives consent. */
export function readConsent(answer: unknown): { confirmed: boolean; remember: boolean } {
  const content = getOwn(answer, "action") === "accept" ? getOwn(answer, "content") : undefined;
  return { confirmed: getOwn(content, "confirm") === true, remember: getOwn(content, "remember") === true };
}
