import { omitUndefined } from "../../core/json.ts";
import type { ManifestLocation, ManifestOptions, SandboxLimits } from "../../core/location.ts";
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

/** The flags that apply to every manifest. The loader judges the numbers. */
export function toManifestOptions(flags: ManifestFlags): ManifestOptions {
  const number = (text: string | undefined): number | undefined =>
    text === undefined ? undefined : Number(text.trim() || NaN);
  return {
    secrets: toPairs(flags.secret, /^([^=]+)=(.*)$/s, "--secret NAME=value"),
    revealSecrets: flags.revealSecret,
    allowHosts: flags.allowHost,
    allowHttp: flags.allowHttp,
    trustChanged: flags.trustChanged,
    rateLimit: number(flags.rateLimit),
    timeout: number(flags.timeout),
    cpuLimit: number(flags.cpuLimit),
    memoryLimit: number(flags.memoryLimit),
    maxResponse: number(flags.maxResponse),
    maxConcurrent: number(flags.maxConcurrent),
    maxQueued: number(flags.maxQueued),
  };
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
