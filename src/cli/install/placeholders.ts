import { UsageError } from "../terminal.ts";
import type { Launch, Machine } from "./machine.ts";

/** One form of placeholder that a client replaces in an entry. */
interface PlaceholderForm {
  /** The group `name` captures the environment variable, if there is one, and `fallback` the text for an unset variable. */
  readonly pattern: RegExp;
  /** True if a password can have this form by chance. The client deletes such a part if no variable of that name is set. */
  readonly isAmbiguous?: boolean;
  readonly isOnlyInVariables?: boolean;
  readonly platform?: NodeJS.Platform;
  /** Tells the user how to pass a value that has this form by chance. The default advice is a placeholder for the whole value. */
  readonly advice?: string;
}

/** How a client fills variables into an entry. */
export interface PlaceholderSyntax {
  /** The forms, in the order in which the client replaces them. */
  readonly forms: readonly PlaceholderForm[];
  /** Returns the placeholder for an environment variable. */
  referTo(name: string): string;
  /** Removes the escapes from a variable's value. */
  unescape?(value: string): string;
}

/** The part of a client's description that placeholders depend on. */
interface ClientSyntax {
  readonly title: string;
  readonly placeholders?: PlaceholderSyntax;
}

const BRACED = /\$\{(?<name>\w+)(?::-(?<fallback>[^}]*))?\}/g;

export const placeholders = {
  claudeCode: { forms: [{ pattern: BRACED }], referTo: (name) => `\${${name}}` },
  editor: { forms: [{ pattern: /\$\{(?:env:(?<name>\w+)|[^}]+)\}/g }], referTo: (name) => `\${env:${name}}` },
  opencode: { forms: [{ pattern: /\{(?:env:(?<name>\w+)|file:[^}]+)\}/g }], referTo: (name) => `{env:${name}}` },
  gemini: {
    forms: [
      { pattern: BRACED },
      {
        pattern: /%(?<name>\w+)%/g,
        isAmbiguous: true,
        isOnlyInVariables: true,
        platform: "win32",
        advice: "Set it as a variable of your account, and write the value as %NAME%.",
      },
      {
        pattern: /(?<!\\)\$(?<name>[A-Za-z_]\w*)/g,
        isAmbiguous: true,
        advice: String.raw`Write the value out, with \$ for each $.`,
      },
    ],
    referTo: (name) => `\${${name}}`,
    unescape: (value) => value.replaceAll(String.raw`\$`, "$"),
  },
} satisfies Record<string, PlaceholderSyntax>;

/** Fills in the placeholders as the client would. A placeholder whose value is not known here stays as it is. */
export function fillPlaceholders({ placeholders: syntax }: ClientSyntax, launch: Launch, machine: Machine): Launch {
  const fill = (text: string, isVariable: boolean): string => {
    let filled = text;
    for (const { pattern } of formsOf(syntax, machine, isVariable)) {
      filled = filled.replace(pattern, (whole, ...rest) => {
        const { name = "", fallback } = rest.at(-1) as Record<string, string | undefined>;
        return machine.env[name] ?? fallback ?? whole;
      });
    }
    return isVariable && syntax?.unescape ? syntax.unescape(filled) : filled;
  };
  return {
    command: launch.command,
    args: launch.args.map((arg) => fill(arg, false)),
    env: Object.fromEntries(Object.entries(launch.env).map(([name, value]) => [name, fill(value, true)])),
  };
}

export function hasPlaceholder(client: ClientSyntax, text: string, machine: Machine, isVariable: boolean): boolean {
  return formsOf(client.placeholders, machine, isVariable).some(({ pattern }) => text.search(pattern) >= 0);
}

/** Throws for a variable whose value the client would damage, by taking a part of it for a placeholder. */
export function checkPlaceholders(
  { title, placeholders: syntax }: ClientSyntax,
  { env }: Launch,
  machine: Machine,
): void {
  if (!syntax) return;
  for (const [variable, value] of Object.entries(env)) {
    // A value that was taken from the environment is meant as it is.
    const isLiteral = machine.env[variable] === value;
    const isMeant = ({ isAmbiguous }: PlaceholderForm, { 0: whole, groups }: RegExpExecArray): boolean => {
      const name = groups?.["name"] ?? "";
      const isUsualName = whole === value && name === name.toUpperCase();
      return !isLiteral && (!isAmbiguous || isUsualName || machine.env[name] !== undefined);
    };
    const mistaken = formsOf(syntax, machine, true).find((form) =>
      [...value.matchAll(form.pattern)].some((match) => !isMeant(form, match)),
    );
    if (!mistaken) continue;
    const advice = mistaken.advice ?? `Write --env '${variable}=${syntax.referTo(variable)}' instead.`;
    throw new UsageError(`${title} would take a part of ${variable} for a variable, and damage its value. ${advice}`);
  }
}

function formsOf(syntax: PlaceholderSyntax | undefined, machine: Machine, isVariable: boolean): PlaceholderForm[] {
  return (syntax?.forms ?? []).filter(
    ({ isOnlyInVariables, platform = machine.platform }) =>
      platform === machine.platform && (isVariable || !isOnlyInVariables),
  );
}
