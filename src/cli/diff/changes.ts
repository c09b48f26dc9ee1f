import type { Rules } from "../../access/rules.ts";
import { getOwn, isRecord, preview, type JsonSchema } from "../../core/json.ts";
import { isViewOnly } from "../../core/view.ts";
import type { Catalog } from "../../runtime/catalog/catalog.ts";
import { compareSchemas } from "../../schema/compare.ts";
import { subschemas } from "../../schema/keywords.ts";
import { constraintsInProse } from "../../schema/lower/prose.ts";
import type { Side } from "../../schema/standard-schema.ts";
import { propertiesOf } from "../../schema/tree.ts";
import { sameJson } from "../../schema/values.ts";
import { ajvValidator } from "../../server/ajv.ts";
import { keyFields, type Guards, type ListName, type Snapshot } from "./snapshot.ts";

interface Difference {
  readonly verdict: "breaking" | "undecided" | "safe";
  /** The part that has changed, such as `input.stops[].by`. It is empty for the whole item. */
  readonly path: string;
  readonly message: string;
  /** The two versions of a text. */
  readonly before?: unknown;
  readonly after?: unknown;
}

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
      const found = compareItems(list, olds.get(name), news.get(name));
      const differences = after.guards ? found : found.map(doubtLoweredText);
      if (olds.has(name) && news.has(name) && before.guards && after.guards) {
        differences.push(
          ...compareRules(before.guards.entryOf(list, name).rules, after.guards.entryOf(list, name).rules),
          ...compareCode("allow", allowsOf(before.guards, list, name), allowsOf(after.guards, list, name)),
          ...compareProfiles(before.guards.profilesOf(list, name), after.guards.profilesOf(list, name)),
        );
      }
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

function compareTexts(before: JsonSchema, after: JsonSchema, fields: readonly string[], path: string): Difference[] {
  return fields
    .filter((field) => !sameJson(before[field], after[field]))
    .map((field) => ({
      verdict: "safe",
      path,
      message: `${field} changed`,
      before: before[field],
      after: after[field],
    }));
}

function compareValue(path: string, before: unknown, after: unknown, verdict: Difference["verdict"]): Difference[] {
  const show = (value: unknown): string => (value === undefined ? "not set" : preview(value));
  return sameJson(before, after) ? [] : [{ verdict, path, message: `was ${show(before)}, and is now ${show(after)}` }];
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

const consentLevels: readonly unknown[] = [false, true, "always"];

function compareRules(before: Rules, after: Rules): Difference[] {
  const asksLess = consentLevels.indexOf(after.consent) < consentLevels.indexOf(before.consent);
  // A window that is no longer than another can still admit its calls several times within that other.
  const keepsLimits = before.rateLimits.every((old) =>
    after.rateLimits.some(({ calls, period }) => calls * Math.ceil(old.period / period) <= old.calls),
  );
  const keepsScopes = before.scopes.every((scope) => after.scopes.includes(scope));
  const scopesOf = ({ scopes }: Rules): string | undefined => scopes.toSorted().join(" ") || undefined;
  const limitsOf = ({ rateLimits }: Rules): string | undefined =>
    rateLimits.map(({ calls, period }) => `${calls} per ${period / 1000}s`).join(", ") || undefined;
  return [
    ...compareValue("auth", before.needsUser, after.needsUser, after.needsUser ? "safe" : "breaking"),
    ...compareValue("scopes", scopesOf(before), scopesOf(after), keepsScopes ? "safe" : "breaking"),
    ...compareValue("consent", before.consent, after.consent, asksLess ? "breaking" : "safe"),
    ...compareValue("rateLimit", limitsOf(before), limitsOf(after), keepsLimits ? "safe" : "breaking"),
  ];
}

/** Guards that are functions, with the code that makes them. */
interface GuardCode {
  readonly functions: readonly unknown[];
  readonly sources: readonly string[];
}

function allowsOf(guards: Guards, list: ListName, name: string): GuardCode {
  const { rules, origin } = guards.entryOf(list, name);
  return { functions: rules.allows, sources: rules.allows.length > 0 ? guards.sources.of("allow", origin) : [] };
}

function authenticatorOf({ catalog, sources }: Guards): GuardCode {
  const { authenticate } = catalog.app.config;
  return { functions: authenticate ? [authenticate] : [], sources: sources.of("authenticate") };
}

/** Compares guards that are functions by their text, which is all that can be known without users to try them on. */
function compareCode(path: string, before: GuardCode, after: GuardCode): Difference[] {
  const textOf = (guard: unknown): string => String(guard).replace(/\s*\n\s*/g, "\n");
  const olds = new Set(before.functions.map(textOf));
  const news = new Set(after.functions.map(textOf));
  const hasLost = [...olds].some((text) => !news.has(text));
  const hasGained = [...news].some((text) => !olds.has(text));
  if (hasLost && !hasGained) return [{ verdict: "breaking", path, message: "is gone" }];
  if (hasLost || before.sources.some((source) => !after.sources.includes(source)))
    return [{ verdict: "undecided", path, message: "has other code, which may admit more" }];
  return hasGained ? [{ verdict: "safe", path, message: "is new" }] : [];
}

function compareProfiles(before: readonly string[], after: readonly string[]): Difference[] {
  const left = before.filter((name) => !after.includes(name));
  const joined = after.filter((name) => !before.includes(name));
  return [
    ...left.map((name): Difference => ({ verdict: "breaking", path: "", message: `has left the profile "${name}"` })),
    ...joined.map((name): Difference => ({ verdict: "safe", path: "", message: `has joined the profile "${name}"` })),
  ];
}

function compareRoutes(before: readonly string[], after: readonly string[]): Difference[] {
  const onlyIn = (one: readonly string[], other: readonly string[]): string[] => {
    const unnamed = (route: string): string => route.replace(/\/:[^/]+/g, "/:");
    return one.filter((route) => !other.map(unnamed).includes(unnamed(route)));
  };
  return [
    ...onlyIn(before, after).map((path): Difference => ({ verdict: "breaking", path, message: "is gone" })),
    ...onlyIn(after, before).map((path): Difference => ({ verdict: "safe", path, message: "is new" })),
  ];
}

function compareServers(olds: Guards, news: Guards): Difference[] {
  const before = olds.catalog;
  const after = news.catalog;
  const profileOf = ({ app, defaultProfile }: Catalog): string | undefined =>
    (app.config.profile ?? defaultProfile)?.toString();
  const admitsAnonymous = ({ app }: Catalog): boolean => !app.config.authenticate || app.config.auth === false;
  const isOpen = admitsAnonymous(after);
  const fileAccessOf = ({ app }: Catalog): string => app.config.fileAccess ?? "owner";
  const access = fileAccessOf(after);
  return [
    ...compareCode("authenticate", authenticatorOf(olds), authenticatorOf(news)),
    ...compareValue("anonymous access", admitsAnonymous(before), isOpen, isOpen ? "breaking" : "safe"),
    ...compareValue("fileAccess", fileAccessOf(before), access, access === "link" ? "breaking" : "safe"),
    ...(["trustProxy", "allowedOrigins", "allowedHosts"] as const).flatMap((field) =>
      compareValue(field, before.app.config[field], after.app.config[field], "undecided"),
    ),
    ...compareRoutes(Object.keys(before.app.config.routes ?? {}), Object.keys(after.app.config.routes ?? {})),
    ...compareValue("profile", profileOf(before), profileOf(after), "undecided"),
    ...compareTexts({ instructions: before.instructions }, { instructions: after.instructions }, ["instructions"], ""),
  ];
}
