import { combine, type Rules } from "../../access/rules.ts";
import type { Policy } from "../../core/access.ts";
import type { AppConfig } from "../../core/app-config.ts";
import { brand } from "../../core/brand.ts";
import type { ResourceLink } from "../../core/content.ts";
import type { Middleware } from "../../core/context.ts";
import type { Icon } from "../../core/definition.ts";
import { SetupError } from "../../core/errors.ts";
import { globMatcher } from "../../core/glob.ts";
import type { Schema } from "../../core/infer.ts";
import { getOwn, isRecord, omitUndefined, type JsonSchema } from "../../core/json.ts";
import type { Prompt } from "../../core/prompt.ts";
import type { Resource } from "../../core/resource.ts";
import type { Definition, Item } from "../../core/source.ts";
import { didYouMean } from "../../core/spelling.ts";
import type { Tool } from "../../core/tool.ts";
import { parseTemplate, type UriTemplate } from "../../core/uri-template.ts";
import { Arguments } from "../../schema/arguments.ts";
import { compile, compileRelayed, type Compiled } from "../../schema/compile.ts";
import { findHeaderFaults } from "../../schema/header-annotations.ts";
import { assertLinearPatterns } from "../../schema/patterns/json-schema.ts";
import type { Effect } from "../../schema/repair/index.ts";
import type { Side } from "../../schema/standard-schema.ts";
import type { Validator } from "../../schema/validator.ts";

/** A definition with everything worked out that does not depend on the call, so that no call repeats that work. */
interface BaseEntry {
  readonly name: string;
  /** How messages refer to it, such as `Tool "add"`. */
  readonly subject: string;
  /** The names by which a policy can match it. */
  readonly names: readonly string[];
  readonly origin: string;
  readonly relayed: boolean;
  /** Whether it sends a request to an HTTP API. */
  readonly callsApi: boolean;
  readonly app: AppConfig;
  readonly middleware: readonly Middleware[];
  readonly rules: Rules;
}

export interface ToolEntry extends BaseEntry {
  readonly kind: "tool";
  readonly definition: Tool;
  readonly arguments: Arguments;
  readonly output: Compiled | undefined;
  /** The tools that a built-in tool is served with. */
  readonly accompanies: readonly ToolEntry[] | undefined;
  /** Whether only a client may call it, and no other tool. */
  readonly isClientOnly: boolean;
  /** A hash of the tool's code, if its source has one. */
  readonly codeHash: string | undefined;
  readonly listing: ToolListing;
}

export interface PromptEntry extends BaseEntry {
  readonly kind: "prompt";
  readonly definition: Prompt;
  readonly arguments: Arguments;
  readonly listing: PromptListing;
}

export interface ResourceEntry extends BaseEntry {
  readonly kind: "resource";
  readonly definition: Resource;
  readonly template: UriTemplate;
  readonly listing: Omit<ResourceListing, "uri">;
  /** The tool that a built-in resource belongs to. */
  readonly tool?: ToolEntry;
}

export type Entry = ToolEntry | PromptEntry | ResourceEntry;

/** A tool that an extension adds. */
export interface BuiltInTool extends Item {
  /** A caller who sees one of these tools sees the built-in one too, and no profile needs to name it. */
  readonly accompanies: readonly ToolEntry[];
  /** Whether only a client may call it. That is for a tool whose job is to call others. */
  readonly isClientOnly?: boolean;
}

/** A resource that an extension adds for one tool. Exactly the callers who see the tool see it, and no policy or middleware applies. */
export interface BuiltInResource extends Item {
  readonly tool: ToolEntry;
}

interface Listing {
  name: string;
  title?: string;
  description?: string;
  icons?: readonly Icon[];
  _meta?: Record<string, unknown>;
}

export interface ToolListing extends Listing {
  inputSchema: JsonSchema;
  outputSchema?: JsonSchema;
  execution?: { taskSupport: "optional" | "required" };
  annotations?: {
    title?: string;
    readOnlyHint?: boolean;
    destructiveHint?: boolean;
    idempotentHint?: boolean;
    openWorldHint?: boolean;
  };
}

/** Whether a tool says that running it a second time does no harm. */
export function isSafeToRepeat({ annotations }: ToolListing): boolean {
  return Boolean(annotations?.readOnlyHint || annotations?.idempotentHint);
}

export interface PromptListing extends Listing {
  arguments: { name: string; title?: string; description?: string; required: boolean }[];
}

export interface ResourceListing extends Listing, ResourceLink {}

export interface TemplateListing extends Omit<ResourceListing, "uri"> {
  uriTemplate: string;
}

const nouns = { tool: "Tool", prompt: "Prompt", resource: "Resource" };

/** Returns the names by which a policy or a profile can match a definition. */
export function namesOf(name: string, definition: Definition): string[] {
  return definition[brand] === "resource" ? [name, definition.uri] : [name];
}

/** Builds an item's entry. `apps` are those whose settings apply to it, outermost first. The last provides its services. */
export function toEntry(item: Item | BuiltInTool, apps: readonly AppConfig[], validator: Validator): Entry {
  const { name, definition, origin, relayed = false } = item;
  const app = apps.at(-1)!;
  const configs = [...new Set(apps)].map(({ config }) => config);
  const layers = configs.map(({ use }) => use);
  // An included project's policies know its definitions by the names that they have there.
  const names = [name, ...(item.formerNames ?? [])].flatMap((known) => namesOf(known, definition));
  const policies = configs.toReversed().flatMap(({ auth, policies: byGlob = {} }): Policy[] => {
    const matching = Object.entries(byGlob).filter(([glob]) => names.some(globMatcher([glob])));
    // The tool that started the work has already asked for consent, so a policy for `*` does not ask again here.
    const applied = matching.map(([glob, policy]) =>
      glob === "*" && "accompanies" in item ? { ...policy, consent: undefined } : policy,
    );
    return [{ auth }, ...applied];
  });
  const defaults = { consent: item.asksConsent && policies.every(({ consent }) => consent === undefined) };
  const base: BaseEntry = {
    name,
    subject: `${nouns[definition[brand]]} "${name}"`,
    names,
    origin,
    relayed,
    callsApi: item.operation !== undefined,
    app,
    middleware: [...layers, definition.use].flatMap((use) => use ?? []),
    rules: combine([defaults, definition, ...policies]),
  };
  switch (definition[brand]) {
    case "tool":
      return toolEntry(base, policies.reduce(withHints, definition), configs, item, validator);
    case "prompt":
      return promptEntry(base, definition, validator);
    case "resource":
      return resourceEntry(base, definition, item.template ?? parseTemplate(definition.uri), item.size);
  }
}

/** Gives a tool a policy's hints. `readOnly` and `destructive` each switch the other off. */
function withHints(tool: Tool, { readOnly, destructive, idempotent, openWorld }: Policy): Tool {
  const hints = omitUndefined({ readOnly, destructive, idempotent, openWorld });
  if (Object.keys(hints).length === 0) return tool;
  if (destructive) hints.readOnly = false;
  else if (readOnly) hints.destructive = false;
  return { ...tool, ...hints };
}

function toolEntry(
  base: BaseEntry,
  tool: Tool,
  configs: readonly AppConfig["config"][],
  item: Item & Partial<BuiltInTool>,
  validator: Validator,
): ToolEntry {
  const { annotations, accompanies, isClientOnly = false, codeHash } = item;
  const compileSide = (schema: Schema, side: Side): Compiled =>
    base.relayed ? compileRelayed(schema as JsonSchema, validator) : compile(schema, side, validator);
  const input = compileSide(tool.args ?? tool.inputSchema ?? {}, "input");
  if (item.isSandboxed) assertLinearPatterns(input.json);
  // A wrapped tool is listed as its server lists it, so that the clients which can call it directly still can.
  const [headerFault] = base.relayed ? [] : findHeaderFaults(input.json);
  if (headerFault) throw new SetupError(`${headerFault.problem} Clients leave out such a tool.`);
  const args = new Arguments(input, validator, {
    additional: tool.additionalProperties,
    repair: [...configs, tool].findLast(({ repair }) => repair !== undefined)?.repair ?? true,
    effect: effectOf(tool),
    relayed: base.relayed,
  });
  const outputSchema = tool.output ?? tool.outputSchema;
  const output = outputSchema && compileSide(outputSchema, "output");
  const hints = omitUndefined({
    ...annotations,
    // Clients of 2025-03-26 look for the title here.
    title: annotations?.title ?? tool.title,
    readOnlyHint: tool.readOnly,
    destructiveHint: tool.destructive,
    idempotentHint: tool.idempotent,
    openWorldHint: tool.openWorld,
  });

  const listing = omitUndefined({
    ...describe(base.name, tool),
    inputSchema: args.json,
    outputSchema: output?.json,
    annotations: Object.keys(hints).length > 0 ? hints : undefined,
  });
  return {
    ...base,
    kind: "tool",
    definition: tool,
    arguments: args,
    output,
    accompanies,
    isClientOnly,
    codeHash,
    listing,
  };
}

/** Another server may give a tool both hints, and then the more cautious one counts. */
function effectOf({ readOnly, destructive }: Tool): Effect {
  if (destructive) return "destructive";
  return readOnly ? "read" : "write";
}

function promptEntry(base: BaseEntry, prompt: Prompt, validator: Validator): PromptEntry {
  const args = new Arguments(compile(prompt.args ?? {}, "input", validator), validator);
  const { properties, required } = args.json;
  const text = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);
  const listed = Object.entries(isRecord(properties) ? properties : {}).map(([name, schema]) =>
    omitUndefined({
      name,
      title: text(getOwn(schema, "title")),
      description: text(getOwn(schema, "description")),
      required: Array.isArray(required) && required.includes(name),
    }),
  );
  checkCompleters(
    prompt,
    listed.map(({ name }) => name),
  );
  const listing = omitUndefined({ ...describe(base.name, prompt), arguments: listed });
  return { ...base, kind: "prompt", definition: prompt, arguments: args, listing };
}

function resourceEntry(base: BaseEntry, resource: Resource, template: UriTemplate, size?: number): ResourceEntry {
  checkCompleters(resource, template.variables);
  const { mimeType, annotations } = resource;
  const listing = omitUndefined({ ...describe(base.name, resource), mimeType, annotations, size });
  return { ...base, kind: "resource", definition: resource, template, listing };
}

function describe(name: string, { title, description, icons, _meta }: Definition): Listing {
  return { name, title, description, icons, _meta };
}

function checkCompleters({ complete = {} }: Prompt | Resource, names: readonly string[]): void {
  const unknown = Object.keys(complete).find((name) => !names.includes(name));
  if (unknown === undefined) return;
  throw new SetupError(`"complete" names "${unknown}", which is not an argument.${didYouMean(unknown, names)}`);
}
