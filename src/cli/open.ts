import type { Limits } from "../core/limits.ts";
import type { Problem } from "../core/source.ts";
import type { Target } from "../core/target.ts";
import { stderrLogger } from "../runtime/logger.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { surviveStrayErrors } from "../server/process.ts";
import { createRuntime } from "../server/runtime.ts";
import { reserveStdout } from "../server/stdout.ts";
import type { DevSetting } from "../sources/load.ts";
import { isAgentProject } from "../sources/plugin/layers.ts";
import { toManifestOptions } from "./flags/manifest-options.ts";
import { toLocations, type SourceFlags } from "./locations.ts";
import { complain, remark } from "./terminal.ts";

export type OpenFlags = SourceFlags & { target?: Target; profile?: string; store?: string; audit?: string | false };

/** Loads a command's sources. The guards go up first, since a file can print or reject as it loads. */
export async function openSources(
  sources: readonly string[],
  flags: OpenFlags,
  { stdio = false, limits, through }: { stdio?: boolean; limits?: Partial<Limits> } & DevSetting = {},
): Promise<Runtime> {
  const source = toLocations(sources, flags);
  guardProcess(stdio);
  const { target, profile, store, audit } = flags;
  const runtime = await createRuntime({
    source,
    manifests: toManifestOptions(flags),
    limits,
    through,
    target,
    profile,
    store,
    audit,
    ownsProcess: true,
  });
  const { tools, prompts, resources, problems, root } = runtime.catalogue;
  // An agent's tools count on running in their project, and a client starts its servers anywhere.
  if (source.length === 1 && root !== undefined && isAgentProject(root)) process.chdir(root);
  if (tools.size + prompts.size + resources.size + problems.length === 0) {
    remark(
      'No tools found. A file in tools/ has to import "toolwright" and export a tool. Try: toolwright generate tool Hello',
    );
  }
  return runtime;
}

export function guardProcess(stdio: boolean): void {
  reserveStdout({ stdin: stdio });
  surviveStrayErrors(stderrLogger);
}

/** Names each file that failed to load, and says whether there was one. */
export function reportProblems(problems: readonly Problem[]): boolean {
  for (const { origin, message } of problems) complain(`${origin}: ${message}`);
  return problems.length > 0;
}
