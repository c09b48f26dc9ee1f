import { viewOf } from "../../runtime/catalog/visible-catalog.ts";
import { openSources, type OpenFlags } from "../open/sources.ts";
import { printListing } from "../print/listing.ts";
import { reportProblems } from "../print/problems.ts";
import { count } from "../print/words.ts";
import { printJson, remark } from "../terminal.ts";

export default async function list(sources: string[], flags: OpenFlags & { json?: boolean }): Promise<void> {
  const runtime = await openSources(sources, { ...flags, audit: false });
  const { catalog } = runtime;
  const user = await runtime.users.local().finally(() => runtime.close());
  const { tools, prompts, resources, resourceTemplates } = runtime.visibleTo({ remote: false, user });
  const listed = { tools, prompts, resources, resourceTemplates };
  if (reportProblems([...catalog.problems, ...viewOf(catalog, runtime.target).problems])) process.exitCode = 1;
  const hidden = catalog.tools.size - tools.length;
  if (hidden > 0 && (flags.profile === undefined || tools.length === 0))
    remark(`Not shown: ${count(hidden, "tool")} that a profile hides, or that this "localUser" may not use.`);
  if (flags.json) printJson(listed);
  else printListing(listed);
}
