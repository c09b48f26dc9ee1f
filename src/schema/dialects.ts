import { SetupError } from "../core/errors.ts";
import { didYouMean } from "../core/spelling.ts";
import type { Target } from "../core/target.ts";

export interface NameRule {
  /** The inside of a character class. */
  readonly characters: string;
  readonly length: number;
  readonly pattern: RegExp;
  /** Whether the first character has to be a letter or an underscore. */
  readonly letterFirst: boolean;
}

function names(characters: string, length: number, letterFirst = false): NameRule {
  const pattern = new RegExp(`^${letterFirst ? "(?=[A-Za-z_])" : ""}[${characters}]{1,${length}}$`);
  return { characters, length, pattern, letterFirst };
}

export function words(list: string): ReadonlySet<string> {
  return new Set(list.split(/\s+/));
}

/** The limits on the total size of one schema. */
interface Budget {
  readonly properties: number;
  readonly enumValues: number;
  /** The total length of property names, definition names and constants. */
  readonly characters: number;
  /** An enum of more than `values` members may have only this many `characters`. */
  readonly longEnum: { readonly values: number; readonly characters: number };
}

/** Returns how many of a budget's `characters` some names and constants use. */
export function charactersOf(values: readonly unknown[]): number {
  return values.reduce<number>(
    (sum, value) => sum + (typeof value === "string" ? value : JSON.stringify(value ?? null)).length,
    0,
  );
}

/** The schema features that a target accepts. Lint reports departures from these, and lowering removes them. */
export interface Dialect {
  readonly toolName: NameRule;
  readonly propertyName?: NameRule;
  /** Whether `propertyName` holds below the top level too. */
  readonly nestedNames?: boolean;
  /** The keywords that are known to work; unset when all do. */
  readonly keywords?: ReadonlySet<string>;
  /** The keywords that the target is known to refuse. */
  readonly refused?: ReadonlySet<string>;
  readonly rootKeywords?: ReadonlySet<string>;
  readonly formats?: ReadonlySet<string>;
  /** Finds the regular expression features that are refused, once `patternFault` has blanked out literals. */
  readonly patternFaults?: RegExp | undefined;
  readonly maxMinItems?: number;
  /** How many levels of objects and arrays may nest, including the root. */
  readonly maxDepth?: number;
  readonly budget?: Budget;
  /** Whether `$ref` can be left in for what cannot be inlined. */
  readonly references?: boolean;
  /** Every value needs a type and every key a declaration, so anything looser has to travel as JSON text. */
  readonly typed?: boolean;
  /** Every object says `additionalProperties: false`. */
  readonly sealed?: boolean;
  /** Every property is required. */
  readonly allRequired?: boolean;
  /** Null is spelled `nullable: true`, enums hold only non-empty strings, and objects need a property. */
  readonly openApi?: boolean;
  /** Arguments may only be scalars and lists of scalars. */
  readonly flat?: boolean;
}

export const mcpToolName: NameRule = names("A-Za-z0-9_.-", 128);
/** The Gemini API takes more than Vertex AI does. Lowering keeps to the narrower rule. */
export const geminiApiToolName: NameRule = names("A-Za-z0-9_.:-", 128, true);

const vertexToolName = names("A-Za-z0-9_.-", 64, true);
const openai = { toolName: names("A-Za-z0-9_-", 64) };
const anthropic = { toolName: names("A-Za-z0-9_-", 128), propertyName: names("A-Za-z0-9_.-", 64) };
const everywhere = { toolName: names("A-Za-z0-9_-", 64, true), propertyName: anthropic.propertyName };

/** Lookaround, and Unicode properties such as `\p{L}`. */
const openaiPatternFaults = /\(\?<?[=!]|\\[pP]/;

const basics = "type title description properties required items";
const strictFormats = "date-time time date duration email hostname ipv4 ipv6 uuid";

export const dialects: Readonly<Record<Exclude<Target, "raw">, Dialect>> = {
  // Copilot Studio wants exclusive bounds as booleans and Anthropic as numbers, so neither form is portable.
  portable: {
    ...everywhere,
    refused: words("exclusiveMinimum exclusiveMaximum"),
    patternFaults: openaiPatternFaults,
    references: true,
  },
  flat: {
    ...everywhere,
    keywords: words(`${basics} additionalProperties default format pattern minimum maximum multipleOf minLength
      maxLength minItems maxItems uniqueItems x-mcp-header`),
    patternFaults: openaiPatternFaults,
    typed: true,
    flat: true,
  },
  openai: { ...openai, patternFaults: openaiPatternFaults, references: true },
  "openai-strict": {
    ...openai,
    keywords: words(`${basics} additionalProperties anyOf enum const $ref format pattern minimum maximum
      exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems`),
    refused: words(`oneOf allOf not if then else dependentRequired dependentSchemas dependencies patternProperties
      propertyNames prefixItems additionalItems uniqueItems contains minContains maxContains minProperties
      maxProperties unevaluatedItems unevaluatedProperties contentEncoding contentMediaType contentSchema $anchor
      $dynamicAnchor $dynamicRef $recursiveAnchor $recursiveRef`),
    formats: words(strictFormats),
    patternFaults: openaiPatternFaults,
    maxDepth: 10,
    budget: { properties: 5000, enumValues: 1000, characters: 120_000, longEnum: { values: 250, characters: 15_000 } },
    typed: true,
    sealed: true,
    allRequired: true,
  },
  anthropic: { ...anthropic, references: true },
  "anthropic-strict": {
    ...anthropic,
    keywords: words(`${basics} additionalProperties anyOf allOf enum const $ref default format pattern minItems`),
    refused: words(`oneOf not minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength
      maxItems uniqueItems contains minContains maxContains prefixItems unevaluatedItems`),
    formats: words(`${strictFormats} uri`),
    // No size is published for a repetition that is too large; three digits is our guess.
    patternFaults: /\(\?<?[=!]|\\[1-9kbB]|\{(\d*,)?\d{3,},?\}/,
    maxMinItems: 1,
    typed: true,
    sealed: true,
  },
  "gemini-parameters": {
    toolName: vertexToolName,
    propertyName: names("A-Za-z0-9_", 64, true),
    nestedNames: true,
    keywords: words(`${basics} format nullable default example enum minItems maxItems minProperties maxProperties
      minLength maxLength pattern minimum maximum anyOf propertyOrdering`),
    formats: words("date-time enum int32 int64 float double"),
    maxDepth: 32,
    typed: true,
    openApi: true,
  },
  "gemini-json": {
    toolName: vertexToolName,
    keywords: words(`${basics} $ref format enum prefixItems minItems maxItems minimum maximum anyOf oneOf
      additionalProperties default x-mcp-header`),
  },
  // Claude is among Bedrock's models, so its rule for keys holds too. The limit on root keywords is Nova's.
  bedrock: { ...openai, propertyName: anthropic.propertyName, rootKeywords: words("type properties required") },
};

/** The keywords that some provider refuses at the root of an input schema, or that a client deletes there. */
export const rootCombinators: ReadonlySet<string> = words("anyOf oneOf allOf enum not if then else");

export function unknownTarget(target: unknown, known: readonly string[]): SetupError {
  const name = String(target);
  return new SetupError(`Unknown target "${name}".${didYouMean(name, known)} Use one of: ${known.join(", ")}.`);
}

/** The first feature of a regular expression that the dialect refuses, if any. */
export function patternFault({ patternFaults }: Dialect, pattern: string): string | undefined {
  // Only a property means anything to a provider inside a class.
  const blank = (part: string): string => (/^(?:[^\\]|\\[^pP])*\\[pP]/.test(part) ? "\\p" : "_");
  return patternFaults?.exec(pattern.replace(/\\[^1-9kbB]|\[(\\.|[^\]\\])*\]?/g, blank))?.[0];
}
