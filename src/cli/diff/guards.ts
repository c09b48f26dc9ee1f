// Compares the settings that control access, in two versions of a server.
import type { Rules } from "../../access/rules.ts";
import type { Catalog } from "../../runtime/catalog/catalog.ts";
import type { Entry } from "../../runtime/catalog/entries.ts";
import { compareTexts, compareValue, type Difference } from "./difference.ts";
import type { Guards, ListName } from "./snapshot.ts";

/** Compares the guards of a tool, prompt or resource that both versions have. */
export function compareGuards(olds: Guards, news: Guards, list: ListName, key: string): Difference[] {
  const before = olds.entryOf(list, key);
  const after = news.entryOf(list, key);
  return [
    ...compareRules(before.rules, after.rules),
    ...compareCode("allow", allowsOf(olds, before), allowsOf(news, after)),
    ...compareCode("use", middlewareOf(olds, before), middlewareOf(news, after)),
    ...compareProfiles(olds.profilesOf(list, key), news.profilesOf(list, key), olds.catalog),
  ];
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

/** The fields of a config that may be functions which refuse a caller. */
type Setting = "authenticate" | "profile" | "use";

/** Guards that are functions, with the code that makes them. */
interface GuardCode {
  readonly functions: readonly unknown[];
  readonly sources: readonly string[];
}

function codeOf(functions: readonly unknown[], readSources: () => readonly string[]): GuardCode {
  return { functions, sources: functions.length > 0 ? readSources() : [] };
}

function allowsOf({ sources }: Guards, { rules, origin }: Entry): GuardCode {
  return codeOf(rules.allows, () => [...sources.ofServer("allow"), ...sources.ofDefinition("allow", origin)]);
}

/** Leaves out the server's own middleware, which is compared once and not for each definition. */
function middlewareOf(guards: Guards, { middleware, origin }: Entry): GuardCode {
  const shared = functionsIn(guards.catalog.app.config.use);
  const own = middleware.filter((one) => !shared.includes(one));
  return codeOf(own, () => guards.sources.ofDefinition("use", origin));
}

function settingOf({ catalog, sources }: Guards, field: Setting): GuardCode {
  return codeOf(functionsIn(catalog.app.config[field]), () => sources.ofServer(field));
}

function routeOf({ catalog, sources }: Guards, route: string): GuardCode {
  return codeOf([catalog.app.config.routes![route]], () => sources.ofRoute(route));
}

function functionsIn(setting: unknown): unknown[] {
  return [setting].flat().filter((value) => typeof value === "function");
}

/** Compares guards that are functions by their text, which is all that can be known without users to try them on. */
function compareCode(path: string, before: GuardCode, after: GuardCode): Difference[] {
  const textOf = (guard: unknown): string => String(guard).replace(/\s*\n\s*/g, "\n");
  const olds = new Set(before.functions.map(textOf));
  const news = new Set(after.functions.map(textOf));
  const hasLost = [...olds].some((text) => !news.has(text));
  const hasGained = [...news].some((text) => !olds.has(text));
  // Nothing shows whether a function of another field, such as middleware, has ever refused a caller.
  const isCertainGuard = path === "allow" || path === "authenticate";
  if (hasLost && !hasGained) return [{ verdict: isCertainGuard ? "breaking" : "undecided", path, message: "is gone" }];
  if (hasLost || before.sources.some((source) => !after.sources.includes(source)))
    return [{ verdict: "undecided", path, message: "has other code, which may admit more" }];
  return hasGained ? [{ verdict: "safe", path, message: "is new" }] : [];
}

function compareProfiles(before: readonly string[], after: readonly string[], old: Catalog): Difference[] {
  const left = before.filter((name) => !after.includes(name));
  const joined = after.filter((name) => !before.includes(name));
  return [
    ...left.map((name): Difference => ({ verdict: "breaking", path: "", message: `has left the profile "${name}"` })),
    // A profile that existed may be what has kept some callers from it.
    ...joined.map((name): Difference => {
      const verdict = old.profiles.has(name) ? "undecided" : "safe";
      return { verdict, path: "", message: `has joined the profile "${name}"` };
    }),
  ];
}

function compareRoutes(before: Guards, after: Guards): Difference[] {
  const olds = routesOf(before);
  const news = routesOf(after);
  const differences: Difference[] = [];
  for (const [shape, old] of olds) {
    const path = news.get(shape);
    if (path === undefined) differences.push({ verdict: "breaking", path: old, message: "is gone" });
    else differences.push(...compareCode(path, routeOf(before, old), routeOf(after, path)));
  }
  for (const [shape, path] of news)
    if (!olds.has(shape)) differences.push({ verdict: "safe", path, message: "is new" });
  return differences;
}

/** Returns each route by its method and path without the names of its variables, which callers do not see. */
function routesOf({ catalog }: Guards): Map<string, string> {
  return new Map(
    Object.keys(catalog.app.config.routes ?? {}).map((route) => [route.replace(/\/:[^/]+/g, "/:"), route]),
  );
}

export function compareServers(olds: Guards, news: Guards): Difference[] {
  const before = olds.catalog;
  const after = news.catalog;
  const profileOf = ({ app, defaultProfile }: Catalog): string | undefined =>
    typeof app.config.profile === "function" ? "a function" : (app.config.profile ?? defaultProfile);
  const admitsAnonymous = ({ app }: Catalog): boolean => !app.config.authenticate || app.config.auth === false;
  const isOpen = admitsAnonymous(after);
  const fileAccessOf = ({ app }: Catalog): string => app.config.fileAccess ?? "owner";
  const access = fileAccessOf(after);
  const compareSetting = (field: Setting): Difference[] =>
    compareCode(field, settingOf(olds, field), settingOf(news, field));
  const profileChanges = compareValue("profile", profileOf(before), profileOf(after), "undecided");
  return [
    ...compareSetting("authenticate"),
    ...compareSetting("use"),
    ...compareValue("anonymous access", admitsAnonymous(before), isOpen, isOpen ? "breaking" : "safe"),
    ...compareValue("fileAccess", fileAccessOf(before), access, access === "link" ? "breaking" : "safe"),
    ...(["trustProxy", "allowedOrigins", "allowedHosts"] as const).flatMap((field) =>
      compareValue(field, before.app.config[field], after.app.config[field], "undecided"),
    ),
    ...compareRoutes(olds, news),
    ...(profileChanges.length > 0 ? profileChanges : compareSetting("profile")),
    ...compareTexts({ instructions: before.instructions }, { instructions: after.instructions }, ["instructions"], ""),
  ];
}
