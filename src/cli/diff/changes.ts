import { getOwn, isRecord, type JsonSchema } from "../../core/json.ts";
import { isViewOnly } from "../../core/view.ts";
import { compareSchemas } from "../../schema/compare.ts";
import { subschemas } from "../../schema/keywords.ts";
import { constraintsInProse } from "../../schema/lower/prose.ts";
import type { Side } from "../../schema/standard-schema.ts";
import { propertiesOf } from "../../schema/tree.ts";
import { sameJson } from "../../schema/values.ts";
import { ajvValidator } from "../../server/ajv.ts";
import { compareTexts, compareValue, type Difference } from "./difference.ts";
import { compareGuards, compareServers } from "./guards.ts";
import { keyFields, type ListName, type Snapshot } from "./snapshot.ts";

export interface Change extends Difference {
  readonly kind: "server" | "tool" | "prompt" | "resource";
  readonly name: string;
}

const kinds = { tools: "tool", prompts: "prompt", resources: "resource", resourceTemplates: "resource" } as const;

export function findChanges(before: Snapshot, after: Snapshot): Change[] {
  const changes: Change[] = [];
  if (before.guards && after.guards) {
    const differences = compareServers(before.guards, after.guards);
    const { name } = after.guards.catalog;
    changes.push(...differences.map((difference): Change => ({ kind: "server", name, ...difference })));
  }
  for (const list of Object.keys(keyFields) as ListName[]) {
    const olds = before.lists[list];
    const news = after.lists[list];
    if (!olds || !news) continue;
    for (const name of new Set([...olds.keys(), ...news.keys()])) {
      const template = list === "resources" && !news.has(name) ? after.templateListing?.(name) : undefined;
      if (template !== undefined) {
        changes.push({ kind: "resource", name, verdict: "safe", path: "", message: `is left to ${template} to list` });
        continue;
      }
      const found = compareItems(list, olds.get(name), news.get(name));
      const differences = after.guards ? found : found.map(doubtLoweredText);
      if (olds.has(name) && news.has(name) && before.guards && after.guards)
        differences.push(...compareGuards(before.guards, after.guards, list, name));
      changes.push(...differences.map((difference) => ({ kind: kinds[list], name, ...difference })));
    }
  }
  return changes;
}

/** In a list that was lowered, a changed description of a schema may hide a changed keyword. */
function doubtLoweredText(difference: Difference): Difference {
  const { path, before, after } = difference;
  if (path === "" || constraintsInProse(before) === constraintsInProse(after)) return difference;
  return { ...difference, verdict: "undecided", message: "has a changed constraint in its description" };
}

function compareItems(list: ListName, before: JsonSchema | undefined, after: JsonSchema | undefined): Difference[] {
  if (!before) return [{ verdict: "safe", path: "", message: "is new" }];
  if (!after) return [{ verdict: "breaking", path: "", message: "is gone" }];
  const texts = compareTexts(before, after, ["title", "description"], "");
  if (list === "prompts") return [...compareSide(promptSchema(before), promptSchema(after), "input"), ...texts];
  if (list !== "tools")
    return [
      ...compareValue("mimeType", before["mimeType"], after["mimeType"], "breaking"),
      ...compareViews(before, after),
      ...texts,
    ];
  // A tool that declares no arguments takes none, unless it says otherwise.
  const inputOf = (tool: JsonSchema): JsonSchema => ({ properties: {}, ...(tool["inputSchema"] as JsonSchema) });
  const taskSupportOf = (tool: JsonSchema): unknown => getOwn(tool["execution"], "taskSupport");
  const support = taskSupportOf(after);
  return [
    ...compareSide(inputOf(before), inputOf(after), "input"),
    ...compareOutputs(before["outputSchema"], after["outputSchema"]),
    ...compareHints(before["annotations"], after["annotations"]),
    ...compareValue("taskSupport", taskSupportOf(before), support, support === "optional" ? "safe" : "breaking"),
    // The model either loses the tool, or is offered one that was kept from it.
    ...compareValue("viewOnly", isViewOnly(before), isViewOnly(after), "breaking"),
    ...texts,
  ];
}

/** Compares what two versions of a view may reach. Any other resource has the same URI in both, and reaches nothing. */
function compareViews(before: JsonSchema, after: JsonSchema): Difference[] {
  const reachOf = (resource: JsonSchema): string[] => {
    const ui = getOwn(resource["_meta"], "ui");
    const origins = Object.entries(getOwn(ui, "csp") ?? {}).flatMap(([field, list]) =>
      [list].flat().map((origin) => `${String(origin)} in ${field}`),
    );
    return [...origins, ...Object.keys(getOwn(ui, "permissions") ?? {})];
  };
  const gained = reachOf(after).filter((one) => !reachOf(before).includes(one));
  if (gained.length > 0) return [{ verdict: "breaking", path: "", message: `may now use ${gained.join(", ")}` }];
  return before["uri"] === after["uri"] ? [] : [{ verdict: "safe", path: "", message: "has changed" }];
}

function promptSchema(prompt: JsonSchema): JsonSchema {
  const args = [prompt["arguments"]].flat().filter(isRecord);
  return {
    type: "object",
    properties: Object.fromEntries(args.map(({ name, description }) => [name, description ? { description } : {}])),
    required: args.filter(({ required }) => required).map(({ name }) => name),
  };
}

function compareOutputs(before: unknown, after: unknown): Difference[] {
  if (isRecord(before) && isRecord(after)) return compareSide(before, after, "output");
  if (isRecord(before)) return [{ verdict: "breaking", path: "output", message: "no longer has a schema" }];
  return isRecord(after) ? [{ verdict: "safe", path: "output", message: "now has a schema" }] : [];
}

function compareSide(before: JsonSchema, after: JsonSchema, side: Side): Difference[] {
  if (sameJson(before, after)) return [];
  const faults = compareSchemas(before, after, side, ajvValidator).map(({ verdict, path, message }) => ({
    verdict,
    path: side + path.map((step) => (step.startsWith("[") ? step : `.${step}`)).join(""),
    message,
  }));
  const faulty = new Set(faults.map(({ path }) => path));
  const notes = describeEdits(before, after, side).filter((note) => !faulty.has(note.path));
  const differences = [...faults, ...notes];
  return differences.length > 0 ? differences : [{ verdict: "safe", path: side, message: "has changed compatibly" }];
}

/** Lists the new keys, and the changed descriptions and defaults, of the subschemas that have kept their place. */
function describeEdits(before: JsonSchema, after: JsonSchema, path: string): Difference[] {
  const added = Object.keys(propertiesOf(after)).filter((key) => !Object.hasOwn(propertiesOf(before), key));
  const differences: Difference[] = [
    ...added.map((key): Difference => ({ verdict: "safe", path: `${path}.${key}`, message: "is new" })),
    ...compareTexts(before, after, ["description", "default"], path),
  ];
  const olds = new Map(subschemas(before).map(([steps, child]) => [steps.join("/"), child]));
  for (const [steps, child] of subschemas(after)) {
    const old = olds.get(steps.join("/"));
    if (!isRecord(old) || !isRecord(child)) continue;
    const [keyword, key] = steps;
    const step = keyword === "items" ? "[]" : typeof key === "string" ? `.${key}` : "";
    differences.push(...describeEdits(old, child, path + step));
  }
  return differences;
}

/** The value of each hint that promises something. A hint that is not set promises nothing. */
const promises = { readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: false };

function compareHints(before: unknown, after: unknown): Difference[] {
  const isReadOnly = getOwn(after, "readOnlyHint") === true;
  return Object.entries(promises).flatMap(([hint, promise]) => {
    const was = getOwn(before, hint);
    const is = getOwn(after, hint);
    const isImplied = isReadOnly && is === undefined && (hint === "destructiveHint" || hint === "idempotentHint");
    const losesPromise = was === promise && !isImplied;
    // Clients ask before a destructive call. Losing the mark stops the question, and gaining it means new harm.
    const movesWarning = hint === "destructiveHint" && (was === true || is === true);
    return compareValue(hint, was, is, losesPromise || movesWarning ? "breaking" : "safe");
  });
}
