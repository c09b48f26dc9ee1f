// The one part of JSON Schema validation that depends on the platform. Ajv generates code, which some hosts forbid.
import type { Node } from "./bundle.ts";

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
