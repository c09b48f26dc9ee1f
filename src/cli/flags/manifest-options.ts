import { omitUndefined } from "../../core/json.ts";
import type { ManifestLocation, ManifestOptions, SandboxLimits } from "../../core/location.ts";
import { readDuration, readSize } from "../../core/units.ts";
import { warn } from "../terminal.ts";

export interface ManifestFlags extends Partial<Record<keyof SandboxLimits | "rateLimit", string>> {
  manifest?: string;
  manifestHash?: string;
  trustChanged?: boolean;
  manifestHeader?: string[];
  actionCodeHeader?: string[];
  resourceHeader?: string[];
  headerOrigin?: string[];
  secret?: string[];
  revealSecret?: string[];
  allowHost?: string[];
  allowHttp?: boolean;
}

/** Reads the flags that apply to every manifest. The loader checks the range of each number. */
export function toManifestOptions(flags: ManifestFlags): ManifestOptions {
  return {
    secrets: toPairs(flags.secret, /^([^=]+)=(.*)$/s, "--secret NAME=value"),
    revealSecrets: flags.revealSecret,
    allowHosts: flags.allowHost,
    allowHttp: flags.allowHttp,
    trustChanged: flags.trustChanged,
    rateLimit: toAmount(flags.rateLimit),
    timeout: toAmount(flags.timeout, readDuration),
    cpuLimit: toAmount(flags.cpuLimit, readDuration),
    memoryLimit: toAmount(flags.memoryLimit, readSize),
    maxResponse: toAmount(flags.maxResponse, readSize),
    maxConcurrent: toAmount(flags.maxConcurrent),
    maxQueued: toAmount(flags.maxQueued),
  };
}

/** Reads a plain number, or one with a unit that `readUnit` knows. Any other text is NaN, which the loader refuses. */
function toAmount(text: string | undefined, readUnit?: (text: string) => number | undefined): number | undefined {
  if (text === undefined) return undefined;
  return readUnit?.(text.trim()) ?? Number(text.trim() || NaN);
}

/** The flags that are about one manifest's downloads. */
export function toDownloadOptions(flags: ManifestFlags): Partial<ManifestLocation> {
  const header = /^\s*([^:\s]+)\s*:\s*(.*\S|)\s*$/s;
  return omitUndefined({
    hash: flags.manifestHash,
    headers: toPairs(flags.manifestHeader, header, '--manifest-header "Name: value"'),
    actionHeaders: toPairs(flags.actionCodeHeader, header, '--action-code-header "Name: value"'),
    resourceHeaders: toPairs(flags.resourceHeader, header, '--resource-header "Name: value"'),
    headerOrigins: flags.headerOrigin,
  });
}

/** A malformed one is skipped, as git-doc-mcp does. It is not shown, since it may be a bare token. */
function toPairs(texts: string[] | undefined, pattern: RegExp, form: string): Record<string, string> | undefined {
  const pairs = texts?.flatMap((text) => {
    const [, name, value = ""] = pattern.exec(text) ?? [];
    if (name === undefined) warn(`Ignored a flag that is not of the form ${form}.`);
    return name === undefined ? [] : [[name, value] as const];
  });
  return pairs && Object.fromEntries(pairs);
}
