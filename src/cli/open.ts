import { stderrLogger } from "../runtime/logger.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { surviveStrayErrors } from "../server/process.ts";
import { createRuntime, type CommonOptions } from "../server/runtime.ts";
import { reserveStdout } from "../server/stdout.ts";
import { complain, remark } from "./terminal.ts";

/** Loads a command's sources. The guards go up first, since a file can print or reject as it loads. */
export async function openSources(
  sources: readonly string[],
  { stdio = false, ...options }: CommonOptions & { stdio?: boolean } = {},
): Promise<Runtime> {
  reserveStdout({ stdin: stdio });
  surviveStrayErrors(stderrLogger);
  const runtime = await createRuntime({ ...options, source: sources.length > 0 ? sources : "." });
  const { tools, prompts, resources, problems } = runtime.catalogue;
  if (tools.size + prompts.size + resources.size + problems.length === 0) {
    remark(
      'No tools found. A file in tools/ has to import "toolwright" and export a tool. Try: toolwright generate tool Hello',
    );
  }
  return runtime;
}

/** Names each file that failed to load, and says whether there was one. */
export function reportProblems({ catalogue: { problems } }: Runtime): boolean {
  for (const { origin, message } of problems) complain(`${origin}: ${message}`);
  return problems.length > 0;
}
