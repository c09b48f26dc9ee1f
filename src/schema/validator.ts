// The one part of JSON Schema validation that depends on the platform. Ajv generates code, which some hosts forbid.
import { canonicalJson } from "../core/json.ts";
import { isBase64 } from "../core/text.ts";
import type { Node } from "./bundle.ts";
import { matcherFor } from "./patterns/matcher.ts";

/**
 * Evaluates the keywords of JSON Schema 2020-12. A runtime is handed one. Older drafts, references, patterns and the
 * bound on work are dealt with in `checker.ts`, so that every implementation gives the same verdicts and messages.
 */
export interface Validator {
  /** Returns a function that compiles any node of one bundle. Either function may throw for a schema that it cannot compile. */
  createCompiler(options: CompilerOptions): (node: Node) => Validate;
}

export interface CompilerOptions {
  /** The target of each `$ref`. These nodes, like those to compile, hold only keywords that constrain a value. */
  readonly definitions: ReadonlyMap<string, Node>;
  /** Whether `format` constrains a value. */
  readonly validateFormats: boolean;
  /** Whether to report every violation. Otherwise a node stops at its first, which follows those of a union's members. */
  readonly allErrors: boolean;
  /** Must be called for each `$ref` that is followed. It throws when the check has done too much work. */
  readonly step: () => void;
  /** Returns the test for a `pattern`, or for a key of `patternProperties`. No other regex engine may run them. */
  readonly testFor: (pattern: string) => (text: string) => boolean;
}

/** Returns the violations of a value, or undefined if it is valid. It must not change the value. */
export type Validate = (value: unknown) => readonly Violation[] | undefined;

/** One keyword that a value fails. The fields and the wording of the message are those of Ajv 8. */
export interface Violation {
  readonly keyword: string;
  /** A JSON Pointer into the value. */
  readonly instancePath: string;
  /** A JSON Pointer to the keyword, such as `#/anyOf/0/required`. */
  readonly schemaPath: string;
  /** Names the key at fault, for the keywords that are about an object's keys. */
  readonly params: {
    readonly missingProperty?: string;
    readonly additionalProperty?: string;
    readonly unevaluatedProperty?: string;
  };
  readonly message?: string;
}

/** To how many decimal places a quotient must be whole. Without a tolerance, 0.07 is no multiple of 0.01. */
export const MULTIPLE_OF_DIGITS = 9;

/** Returns the checks that replace the two of ajv-formats that are wrong or slow. `url` is its pattern for that format. */
export function correctedFormats(url: RegExp): Record<string, (text: string) => boolean> {
  return {
    // The stock pattern takes quadratic time.
    url: (text) => matcherFor(url).test(text),
    // The stock pattern accepts any text that has one valid line. MIME breaks base64 into lines, so they are joined.
    byte: (text) => isBase64(text.replace(/\r?\n/g, "")),
  };
}

/** Returns the message for the first item that violates `uniqueItems`, in linear time. */
export function describeDuplicate(items: readonly unknown[]): string | undefined {
  const indexes = new Map<string, number>();
  for (const [index, item] of items.entries()) {
    const text = canonicalJson(item);
    if (indexes.has(text))
      return `must NOT have duplicate items (items ## ${indexes.get(text)} and ${index} are identical)`;
    indexes.set(text, index);
  }
  return undefined;
}
