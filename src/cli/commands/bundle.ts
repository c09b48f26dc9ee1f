import { join, resolve } from "node:path";
import type { Command } from "commander";
import { messageOf, SetupError } from "../../core/errors.ts";
import { printable } from "../../core/text.ts";
import { writeFileAtomically } from "../../sources/atomic-write.ts";
import { displayPath, isFolder } from "../../sources/paths.ts";
import { mcpbFiles, sizeOf, toZip, verifyBundle } from "../bundle/archive.ts";
import { gatherDependencies } from "../bundle/dependencies.ts";
import { checkSize, type BundlePlan } from "../bundle/plan.ts";
import { variableSetting } from "../bundle/settings.ts";
import { BUNDLE_FLAGS } from "../flags/commands.ts";
import type { OpenFlags } from "../open/sources.ts";
import { passedFlags, toServerSpec, type ServerSpec } from "../server-spec.ts";
import { paint, plural, print, printNote, UsageError, warn } from "../terminal.ts";

type Flags = OpenFlags & { out?: string; env?: string[]; dryRun?: boolean };

export default async function bundle(source: string | undefined, flags: Flags, command: Command): Promise<void> {
  const served = toServerSpec(source === undefined ? [] : [source], flags);
  // The path is resolved before the source runs, since the source may change the working folder.
  const out = resolve(flags.out ?? ".");
  if (!isFolder(out) && !/\.mcpb$/i.test(out))
    throw new UsageError("--out is a folder that exists, or a file that ends in .mcpb.");

  const plan = await toPlan(served, flags, command);
  const { native, linked, ...dependencies } = gatherDependencies(plan.dependents, plan.secrets);
  const contents = new Map([...mcpbFiles(plan, native.length > 0), ...plan.contents, ...dependencies.contents]);
  checkSize(contents.size, sizeOf(contents));
  for (const line of [...plan.withheld, ...dependencies.withheld]) printNote(`Left out ${line}`);
  if (native.length > 0) warn(`It runs only on ${process.platform} ${process.arch}, because of ${native.join(", ")}.`);

  const file = isFolder(out) ? join(out, `${plan.about.name.replace(/[^\p{L}\p{N}_.-]+/gu, "-")}.mcpb`) : out;
  if (flags.dryRun) {
    print(`Would write ${displayPath(file)}: ${summary(plan)}`);
    for (const path of [...plan.contents.keys(), ...linked]) print(`  ${printable(path)}`);
    return print(`  and ${dependencies.contents.size - linked.length} files of Toolwright and the dependencies`);
  }

  if (served !== "gramps") await verifyBundle(contents, plan);
  const zip = toZip(contents);
  try {
    writeFileAtomically(file, zip, 0o644);
  } catch (error) {
    throw new SetupError(`Cannot write ${displayPath(file)}: ${messageOf(error)}`);
  }
  print(`${paint("green", `Wrote ${displayPath(file)}`)} (${(zip.length / 1e6).toFixed(1)} MB): ${summary(plan)}`);
  print("To install it, open it with Claude Desktop.");
}

async function toPlan(served: ServerSpec, flags: Flags, command: Command): Promise<BundlePlan> {
  const passed = passedFlags(command, BUNDLE_FLAGS, served === "gramps");
  const asked = (flags.env ?? []).map(variableSetting);
  if (served === "gramps") return (await import("../bundle/plan-gramps.ts")).planGramps(passed, flags.profile, asked);
  if (served.length > 1)
    throw new UsageError('A bundle has one source. Name the others under "sources" in its config.');
  return (await import("../bundle/plan-source.ts")).planSource(served[0]!, flags, passed, asked);
}

function summary({ tools, settings }: BundlePlan): string {
  const asks = settings.length > 0 ? ` It asks for: ${settings.map(({ title }) => title).join(", ")}.` : "";
  return printable(`${plural(tools.length, "tool")}.${asks}`);
}
