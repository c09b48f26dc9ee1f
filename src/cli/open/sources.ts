import { getOwn } from "../../core/json.ts";
import type { ManifestOptions } from "../../core/location.ts";
import type { Extension } from "../../mcp/extension.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { stderrLogger } from "../../server/logger.ts";
import { createRuntime, type CommonOptions, type CreateRuntimeOptions } from "../../server/runtime.ts";
import { surviveStrayErrors } from "../../server/shutdown.ts";
import { peekFirstRequest } from "../../server/stdio.ts";
import { reserveStdout } from "../../server/stdout.ts";
import type { LoadOptions } from "../../sources/load.ts";
import type { FirstRequest, LoadSettings } from "../../sources/locations.ts";
import { isAgentProject } from "../../sources/plugin/layers.ts";
import { toLocations, toManifestOptions, type SourceFlags } from "../flags/locations.ts";
import { printNote } from "../terminal.ts";
import { loadEnvFile } from "./env-file.ts";

/** The options of a runtime that are flags of the same name. */
type ServingOptions = Pick<CommonOptions, "target" | "profile" | "search" | "code" | "store" | "audit">;

export type OpenFlags = SourceFlags & ServingOptions;

export function toServingOptions({ target, profile, search, code, store, audit }: ServingOptions): ServingOptions {
  return { target, profile, search, code, store, audit };
}

/** Returns the options with which a command that runs tools loads its sources. */
export function toLoadOptions(flags: OpenFlags): LoadOptions & { manifests: ManifestOptions } {
  const manifests = toManifestOptions(flags);
  return { store: flags.store, manifests, serverTimeout: manifests.timeout, ownsProcess: true };
}

/** Loads a command's sources. */
export async function openSources(
  sources: readonly string[],
  flags: OpenFlags,
  { stdio, ...options }: { stdio?: boolean } & Pick<CreateRuntimeOptions, "limits" | "allFeatures"> & LoadSettings = {},
): Promise<Runtime<Extension>> {
  const source = toLocations(sources, flags);
  for (const location of source) {
    const path = typeof location === "string" ? location : getOwn(location, "path");
    if (typeof path === "string") loadEnvFile(path);
  }
  guardProcess({ stdio });
  let peeked: Promise<FirstRequest | undefined> | undefined;
  const firstRequest = stdio ? () => (peeked ??= peekFirstRequest(process.stdin)) : undefined;
  const settings = { ...toServingOptions(flags), ...toLoadOptions(flags), ...options };
  const runtime = await createRuntime({ ...settings, source, firstRequest });
  const { tools, prompts, resources, problems, root } = runtime.catalog;
  // An agent's tools count on running in their project, and a client starts its servers anywhere.
  if (source.length === 1 && root !== undefined && isAgentProject(root)) process.chdir(root);
  if (tools.size + prompts.size + resources.size + problems.length === 0) {
    printNote(
      'No tools found. A file in tools/ has to import "toolwright" and export a tool; .mendcode/tools/ and .opencode/tools/ are read too. Try: toolwright generate tool Hello',
    );
  }
  return runtime;
}

/** Protects stdout and catches stray errors. Call it before any of the user's code, since a file can print or reject as it loads. */
export function guardProcess({ stdio = false } = {}): void {
  reserveStdout({ stdin: stdio });
  surviveStrayErrors(stderrLogger);
}
