import { messageOf, SetupError } from "../../core/errors.ts";
import type { ManifestOptions, SourceLocation } from "../../core/location.ts";
import { closeSources } from "../../core/source.ts";
import { didYouMean } from "../../core/spelling.ts";
import { targets, type Target } from "../../core/target.ts";
import { adaptTool } from "../../mcp/encode.ts";
import { negotiate } from "../../mcp/revisions.ts";
import { stderrLogger } from "../../runtime/logger.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { lint as findProblems, lintTargets, type Finding, type LintTarget } from "../../schema/lint/index.ts";
import { toolsIn } from "../../schema/lint/subject.ts";
import { restricted } from "../../schema/lint/targets.ts";
import { createRuntime } from "../../server/runtime.ts";
import { loadSources } from "../../sources/load.ts";
import { toLocation } from "../../sources/locations.ts";
import { toLocations, type SourceFlags } from "../flags/locations.ts";
import { toManifestOptions } from "../flags/manifest-options.ts";
import { guardProcess } from "../open/guard.ts";
import { readJsonFile } from "../open/json-file.ts";
import { printReport } from "../print/lint-report.ts";
import { reportProblems } from "../print/problems.ts";
import { printJson, remark } from "../terminal.ts";
import { UsageError } from "../usage.ts";

export default async function lint(
  sources: string[],
  flags: SourceFlags & { target?: string[]; json?: boolean },
): Promise<void> {
  const asked = [...new Set(flags.target?.flatMap((names) => names.split(",")))].map(toLintTarget);
  const locations = toLocations(sources, flags);
  guardProcess();
  const { foreign, server, runtime } = await gather(locations, toManifestOptions(flags));
  await runtime?.close();

  // Our own tools are judged as they would be served for the target; anyone else's as they are listed.
  const listedFor = (target?: LintTarget): Target | undefined => targets.find((name) => name === target);
  const viewFor = (target?: LintTarget) => runtime?.catalogue.view(listedFor(target) ?? runtime.target);
  const toolsFor = (target?: LintTarget): unknown[] => [
    ...(viewFor(target)?.items.map((tool) => adaptTool(tool, negotiate())) ?? []),
    ...foreign,
  ];
  const passes = asked.length > 0 ? asked : [undefined];
  const judge = (target?: LintTarget): Finding[] => findProblems(toolsFor(target), { target, server });
  // A restricted mode is served with a target of its own, so what that target's lowering settles is not worth a warning.
  const lowered: LintTarget[] = restricted.filter((target) => listedFor(target));
  const findings =
    asked.length > 0 || !runtime
      ? passes.flatMap(judge)
      : [
          ...judge().filter(({ target }) => !lowered.includes(target)),
          ...lowered.flatMap(judge).map((finding): Finding => ({ ...finding, severity: "warning" })),
        ];

  const unlisted = passes.flatMap((target) => viewFor(target)?.problems ?? []);
  const hasProblems = reportProblems([...(runtime?.catalogue.problems ?? []), ...unlisted]);
  if (hasProblems || findings.some(({ severity }) => severity === "error")) process.exitCode = 1;
  if (flags.json) return printJson(findings);

  printReport(toolsFor(passes[0]), findings);
  for (const target of asked.map(listedFor)) {
    if (runtime && target && target !== runtime.target)
      remark(`For ${target}, judged as served with --target ${target}.`);
  }
}

function toLintTarget(name: string): LintTarget {
  const target = lintTargets.find((known) => known === name);
  if (target) return target;
  throw new UsageError(
    `There is no target "${name}".${didYouMean(name, lintTargets) || ` Use one of: ${lintTargets.join(", ")}.`}`,
  );
}

/** The tools of JSON files and other servers, untouched, and a runtime for the rest. */
async function gather(
  locations: readonly SourceLocation[],
  manifests: ManifestOptions,
): Promise<{ foreign: unknown[]; server?: string; runtime?: Runtime }> {
  const foreign: unknown[] = [];
  const own: SourceLocation[] = [];
  let server: string | undefined;
  for (const location of locations.map((given) => toLocation(given))) {
    if ("manifest" in location) {
      own.push(location);
    } else if (!("path" in location)) {
      const sources = await loadSources({ source: location }, stderrLogger);
      foreign.push(...sources.flatMap(({ listedTools = [] }) => listedTools));
      server ??= sources[0]?.name;
      await closeSources(sources);
    } else if (/\.json$/i.test(location.path)) {
      foreign.push(...toolsInFile(location.path));
    } else {
      own.push(location);
    }
  }
  const runtime = own.length > 0 ? await createRuntime({ source: own, manifests, audit: false }) : undefined;
  return { foreign, runtime, server: runtime?.catalogue.name ?? server };
}

function toolsInFile(path: string): readonly unknown[] {
  const json = readJsonFile(path);
  try {
    return toolsIn(json);
  } catch (error) {
    throw new SetupError(`${path}: ${messageOf(error)}`);
  }
}
