import { messageOf, SetupError } from "../../core/errors.ts";
import { getOwn, isRecord, preview, type JsonSchema } from "../../core/json.ts";
import { mapNumerals, toNative } from "../../core/numerals.ts";
import { targets, type Target } from "../../core/target.ts";
import { shorten } from "../../core/text.ts";
import { definitionName, isNever, type Node } from "../bundle.ts";
import { dialects, unknownTarget, type Dialect } from "../dialects.ts";
import { assertJsonSchema } from "../libraries.ts";
import { sizeOf } from "../values.ts";
import { bytesOf, fits, MAX_TOOL_BYTES, pruner } from "./budget.ts";
import { createContext, type Context } from "./context.ts";
import { flatten } from "./flatten.ts";
import { restore, type LoweredNode } from "./mapping.ts";
import { joinNotes, withNotes } from "./merge.ts";
import { legalNames } from "./names.ts";
import { describeShape } from "./prose.ts";
import { typesAdmitted, write, writeObject } from "./write.ts";

/** Maps arguments that a model wrote for a lowered schema back to the original. It never throws or changes its input. */
export type Restore = (args: unknown) => unknown;

/** An input schema rewritten for a target. Send `schema` to the model, and pass its arguments through `restore`. */
export interface Lowered {
  readonly schema: JsonSchema;
  readonly restore: Restore;
}

/** A tool as `tools/list` describes it. Other fields pass through. */
export interface ToolDescription {
  readonly name: string;
  readonly description?: string | undefined;
  readonly inputSchema: JsonSchema;
  readonly outputSchema?: JsonSchema | undefined;
}

/** A tool rewritten for a target. Send `tool` to the model, and pass its arguments through `restore`. */
export interface LoweredTool<GivenTool extends ToolDescription = ToolDescription> {
  readonly tool: Omit<GivenTool, keyof ToolDescription> & ToolDescription;
  readonly restore: Restore;
  /** Why a schema was refused. The tool is then listed as taking any arguments, or without its output schema. */
  readonly error?: string;
}

/** The `restore` of every schema whose arguments keep their form. */
export const unchanged: Restore = (args) => args;

/**
 * Rewrites an input schema, or a list of tools, so that a provider accepts it. The default target is `"portable"`.
 * Constraints that the target cannot express move into descriptions, so validate the restored arguments against the
 * original schema. In a list, each tool is also kept within 10,000 tokens.
 *
 * It throws for anything that is not JSON Schema, such as a zod schema. It also throws for a schema that is too large
 * or that no object fits; in a list, that becomes the tool's `error` instead.
 *
 * @example
 * const { schema, restore } = lower(tool.inputSchema, "openai-strict");
 * const args = restore(JSON.parse(toolCall.arguments));
 */
export function lower<GivenTool extends ToolDescription>(
  tools: readonly GivenTool[],
  target?: Target,
): LoweredTool<GivenTool>[];
export function lower(schema: JsonSchema, target?: Target): Lowered;
export function lower(
  input: JsonSchema | readonly ToolDescription[],
  target: Target = "portable",
): Lowered | LoweredTool[] {
  if (Array.isArray(input)) {
    for (const tool of input) {
      if (typeof getOwn(tool, "name") !== "string") throw new SetupError(`A tool needs a name: ${preview(tool)}`);
      assertJsonSchema(getOwn(tool, "inputSchema"));
      assertJsonSchema(getOwn(tool, "outputSchema"));
    }
    return lowerTools(input, target).map(withNativeNumbers);
  }
  assertJsonSchema(input);
  const schema = input as JsonSchema;
  return target === "raw" ? { schema, restore: unchanged } : withNativeNumbers(lowerInput(schema, dialectOf(target)));
}

/** Only a server's own check reads a `Numeral`. Other code gets a bigint or a number, or text if neither can hold it. */
function withNativeNumbers<Result extends { readonly restore: Restore }>(lowered: Result): Result {
  if (lowered.restore === unchanged) return lowered;
  const read = (digits: string): unknown => (Number.isFinite(Number(digits)) ? toNative(digits) : digits);
  return { ...lowered, restore: (args: unknown) => mapNumerals(lowered.restore(args), read) };
}

/** Lowers each tool, in order, under a legal name that no other has. One bad schema never fails the list. */
export function lowerTools<GivenTool extends ToolDescription>(
  tools: readonly GivenTool[],
  target: Target = "portable",
): LoweredTool<GivenTool>[] {
  if (target === "raw")
    return tools.map(
      (tool) => withinBudget(tool, (given) => ({ tool: given, restore: unchanged })) as LoweredTool<GivenTool>,
    );
  const dialect = dialectOf(target);
  const names = legalNames(
    tools.map(({ name }) => name),
    dialect.toolName,
  );
  return tools.map((tool, i) => {
    const lowerOne: LowerOne = (given, keepsReferences) => lowerTool(given, names[i]!, dialect, keepsReferences);
    return withinBudget(tool, lowerOne) as LoweredTool<GivenTool>;
  });
}

type LowerOne = (tool: ToolDescription, keepsReferences?: boolean) => LoweredTool;

const MAX_DESCRIPTION_LENGTH = 4000;
const PRUNED_NOTE =
  "The schema is too large to list, so its deep parts are left open. A call is checked against all of it.";

/** Lowers a tool, and gives up as little as it takes to fit: first inlining, then the output schema, and then detail. */
function withinBudget(original: ToolDescription, lowerOne: LowerOne): LoweredTool {
  const whole = lowerOne(original);
  if (fits(whole.tool)) return whole;

  const { outputSchema: _, ...inputOnly } = original;
  const { description } = original;
  const brief = description ? { ...inputOnly, description: shorten(description, MAX_DESCRIPTION_LENGTH) } : inputOnly;
  // Lowering seldom halves a schema, so a larger one goes straight to pruning.
  if (
    whole.error !== undefined ||
    Math.min(bytesOf(original.inputSchema), bytesOf(whole.tool.inputSchema)) < 2 * MAX_TOOL_BYTES
  ) {
    for (const candidate of [original, inputOnly, brief]) {
      for (const keepsReferences of [false, true]) {
        const lowered = lowerOne(candidate, keepsReferences);
        if (fits(lowered.tool)) return lowered;
      }
    }
  }

  const noted = { ...brief, description: joinNotes(brief.description, PRUNED_NOTE) };
  const prune = pruner(sizeOf(original.inputSchema) < Infinity ? original.inputSchema : {});
  // A dialect can make a schema larger, so each miss scales the next attempt down.
  for (let bytes = MAX_TOOL_BYTES * 0.9 - bytesOf(noted.description); ;) {
    const lowered = lowerOne({ ...noted, inputSchema: prune(bytes) });
    if (fits(lowered.tool) || bytes < 100) return lowered;
    bytes *= 0.85 * Math.min(1, MAX_TOOL_BYTES / bytesOf(lowered.tool));
  }
}

function dialectOf(target: Exclude<Target, "raw">): Dialect {
  if (Object.hasOwn(dialects, target)) return dialects[target];
  throw unknownTarget(target, targets);
}

function lowerInput(original: JsonSchema, dialect: Dialect, keepsReferences = false): Lowered {
  if (!isRecord(original)) throw new SetupError(`An input schema must be an object, not ${preview(original)}.`);
  const { schema, mapping } = planInput(original, dialect, keepsReferences);
  return { schema, restore: mapping ? (args) => restore(mapping, args) : unchanged };
}

function lowerTool(original: ToolDescription, name: string, dialect: Dialect, keepsReferences = false): LoweredTool {
  const tool: { -readonly [Field in keyof ToolDescription]: ToolDescription[Field] } = { ...original, name };
  let error: string | undefined;
  let input: Lowered;
  try {
    input = lowerInput(original.inputSchema, dialect, keepsReferences);
  } catch (thrown) {
    error = `inputSchema: ${messageOf(thrown)}`;
    input = lowerInput({ type: "object", additionalProperties: true }, dialect);
  }
  tool.inputSchema = input.schema;
  try {
    if (isRecord(original.outputSchema)) tool.outputSchema = planOutput(original.outputSchema, keepsReferences);
  } catch (thrown) {
    error ??= `outputSchema: ${messageOf(thrown)}`;
    delete tool.outputSchema;
  }

  // Bedrock refuses a description that is empty, but not one that is missing.
  if ("description" in tool && (typeof tool.description !== "string" || tool.description.trim() === ""))
    delete tool.description;
  if (dialect.rootKeywords && "description" in input.schema) {
    const { description, ...rest } = input.schema;
    tool.inputSchema = rest;
    if (description) tool.description = joinNotes(tool.description, description as string);
  }
  return { tool, restore: input.restore, ...(error !== undefined && { error }) };
}

/** Only clients read an output schema, and they take any pattern. */
const outputDialect: Dialect = { ...dialects.portable, patternFaults: undefined };

/** An input schema in a dialect, with the mapping between its arguments and the original's. */
export function planInput(schema: JsonSchema, dialect: Dialect, keepsReferences = false): LoweredNode {
  const context = createContext(schema, dialect, keepsReferences);
  const root = flatten(context.root, context);
  if (isNever(root)) throw new SetupError('No object fits the schema. Give its root "type": "object".');
  const written = writeObject(root, context, 0);
  return { schema: withDefinitions(written.schema, context), mapping: written.mapping };
}

/** Lowers an output schema to the portable dialect. Results are not mapped, so it admits all that the original does. */
function planOutput(schema: JsonSchema, keepsReferences: boolean): Node {
  const context = createContext(schema, outputDialect, keepsReferences);
  // At depth 0 it would be written as arguments are, with its keys renamed and its conditions in prose.
  const written = withDefinitions(write(context.root, context, 1).schema, context);
  // Older clients insist on the type at the root, even when every member of a union has it.
  return typesAdmitted(context.root, context, new Set())?.join() === "object"
    ? { type: "object", ...written }
    : written;
}

/** Adds the definitions that the schema refers to, or names in a description. Each may bring in more. */
function withDefinitions(root: Node, context: Context): Node {
  if (context.linked.size + context.mentioned.size === 0) return root;
  const linked: [string, Node][] = [];
  for (const ref of context.linked)
    linked.push([definitionName(ref), write(context.definition(ref), context, 1).schema]);
  const mentioned: string[] = [];
  for (const ref of context.mentioned) {
    mentioned.push(`${definitionName(ref)} = ${describeShape(context.definition(ref), context.mention)}`);
  }
  return withNotes(linked.length > 0 ? { ...root, $defs: Object.fromEntries(linked) } : root, mentioned.join("\n"));
}
