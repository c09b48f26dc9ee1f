import { messageOf, SetupError } from "../../core/errors.ts";
import type { ManifestOptions, SourceLocation } from "../../core/location.ts";
import { closeSources } from "../../core/source.ts";
import { didYouMean } from "../../core/spelling.ts";
import { targets, type Target } from "../../core/target.ts";
import { wantsSearch } from "../../features/search/extension.ts";
import { lintViews } from "../../features/views/lint.ts";
import { adaptTool } from "../../mcp/convert.ts";
import { negotiate } from "../../mcp/revisions.ts";
import { viewOf, type ToolView } from "../../runtime/catalog/visible-catalog.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { lint as findProblems, lintTargets, type Finding, type LintTarget } from "../../schema/lint/index.ts";
import { toolsIn } from "../../schema/lint/linted-tool.ts";
import { restricted } from "../../schema/lint/rule.ts";
import { stderrLogger } from "../../server/logger.ts";
import { createRuntime } from "../../server/runtime.ts";
import { toLocation } from "../../sources/kinds.ts";
import { loadSources } from "../../sources/load.ts";
import { readJsonFile } from "../files.ts";
import { toLocations, toManifestOptions, type SourceFlags } from "../flags/locations.ts";
import { loadEnvFile } from "../open/env-file.ts";
import { guardProcess } from "../open/sources.ts";
import { countFindings, printReport, withoutAdvice } from "../print/findings.ts";
import { failOnProblems, plural, printJson, printNote, UsageError } from "../terminal.ts";

/** The tools to lint. */
interface LintInput {
  /** The runtime with the tools that Toolwright serves itself. */
  readonly runtime: Runtime | undefined;
  /** The tools of JSON files and of other servers, exactly as they are listed. */
  readonly foreign: readonly unknown[];
  /** The name under which clients know the server. */
  readonly server: string | undefined;
}

export default async function lint(
  sources: string[],
  flags: SourceFlags & { target?: string[]; all?: boolean; json?: boolean; search?: boolean },
): Promise<void> {
  const asked = [...new Set(flags.target?.flatMap((names) => names.split(",")))].map(toLintTarget);
  const locations = toLocations(sources, flags);
  guardProcess();
  const input = await gather(locations, toManifestOptions(flags));
  const { runtime } = input;
  await runtime?.close();

  const findings = asked.length > 0 ? asked.flatMap((target) => lintFor(input, target)) : lintForAll(input);
  findings.push(...lintViews(runtime, input.foreign));
  if (flags.search ?? usesSearch(runtime)) {
    const { lintSearch } = await import("../../features/search/lint.ts");
    findings.push(...lintSearch(runtime, input.foreign));
  }
  const unlisted = (asked.length > 0 ? asked : [undefined]).flatMap(
    (target) => servedView(input, target)?.problems ?? [],
  );
  failOnProblems([...(runtime?.catalog.problems ?? []), ...unlisted]);
  if (findings.some(({ severity }) => severity === "error")) process.exitCode = 1;
  const shown = flags.all || asked.length > 0 ? findings : withoutAdvice(findings, runtime?.target);
  if (flags.json) return printJson(shown);

  printReport(toolsOf(input, asked[0]), shown);
  const omitted = countFindings(findings) - countFindings(shown);
  if (omitted > 0) printNote(`--all adds ${plural(omitted, "note")} on what particular modes and clients do.`);
  for (const target of asked.map(loweringFor)) {
    if (runtime && target && target !== runtime.target)
      printNote(`For ${target}, judged as served with --target ${target}.`);
  }
}

function usesSearch(runtime: Runtime | undefined): boolean {
  if (!runtime) return false;
  return wantsSearch(runtime.catalog, viewOf(runtime.catalog, runtime.target).items);
}

function lintFor(input: LintInput, target?: LintTarget): Finding[] {
  const options = { target, server: input.server };
  const asListed = findProblems(toolsOf(input, target), options);
  // A pattern that lowering has moved into a description is still enforced.
  const asWritten = findProblems(toolsOf(input, "raw"), options);
  const isSlowPattern = ({ rule }: Finding): boolean => rule === "slow-pattern";
  return [...asListed.filter((finding) => !isSlowPattern(finding)), ...asWritten.filter(isSlowPattern)];
}

/** Lints for every target. A restricted mode is linted after lowering for its own target, so what lowering fixes is not reported. */
function lintForAll(input: LintInput): Finding[] {
  const lowered: readonly LintTarget[] = input.runtime ? restricted.filter(loweringFor) : [];
  // The other rules of `flat` are those of `portable`, which each provider and client reports under its own name.
  const isRepeated = ({ target, rule }: Finding): boolean => target === "flat" && rule !== "nesting";
  const warnings = lowered.flatMap((target) => lintFor(input, target)).filter((finding) => !isRepeated(finding));
  return [
    ...lintFor(input).filter(({ target }) => !lowered.includes(target)),
    ...warnings.map((finding): Finding => ({ ...finding, severity: "warning" })),
  ];
}

/** Returns Toolwright's own tools as they would be served for the target, and all others as they are listed. */
function toolsOf(input: LintInput, target?: LintTarget): unknown[] {
  const own = servedView(input, target)?.items ?? [];
  return [...own.map((tool) => adaptTool(tool, negotiate())), ...input.foreign];
}

function servedView({ runtime }: LintInput, target?: LintTarget): ToolView | undefined {
  return runtime && viewOf(runtime.catalog, loweringFor(target) ?? runtime.target);
}

function loweringFor(target?: LintTarget): Target | undefined {
  return targets.find((name) => name === target);
}

function toLintTarget(name: string): LintTarget {
  const target = lintTargets.find((known) => known === name);
  if (target) return target;
  throw new UsageError(
    `There is no target "${name}".${didYouMean(name, lintTargets) || ` Use one of: ${lintTargets.join(", ")}.`}`,
  );
}

async function gather(locations: readonly SourceLocation[], manifests: ManifestOptions): Promise<LintInput> {
  const foreign: unknown[] = [];
  const own: SourceLocation[] = [];
  let server: string | undefined;
  for (const location of locations.map((given) => toLocation(given))) {
    if ("path" in location && /\.json$/i.test(location.path)) {
      foreign.push(...toolsInFile(location.path));
    } else if ("path" in location || "manifest" in location || "openapi" in location) {
      if ("path" in location) loadEnvFile(location.path);
      own.push(location);
    } else {
      const sources = await loadSources({ source: location }, stderrLogger);
      foreign.push(...sources.flatMap(({ listedTools = [] }) => listedTools));
      server ??= sources[0]?.name;
      await closeSources(sources);
    }
  }
  const runtime = own.length > 0 ? await createRuntime({ source: own, manifests, audit: false }) : undefined;
  return { foreign, runtime, server: runtime?.catalog.name ?? server };
}

function toolsInFile(path: string): readonly unknown[] {
  const json = readJsonFile(path);
  try {
    return toolsIn(json);
  } catch (error) {
    throw new SetupError(`${path}: ${messageOf(error)}`);
  }
}
