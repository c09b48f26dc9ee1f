import { isScalar } from "yaml";
import type { z } from "zod";
import { SetupError } from "../../core/errors.ts";
import { isRecord, getOwn, preview } from "../../core/json.ts";
import { closest } from "../../core/spelling.ts";
import { isWebUrl } from "../locations.ts";
import { withoutBom } from "../text-file.ts";
import { ManifestDocument, type FieldError } from "./document.ts";
import { manifestSchema, type Manifest } from "./schema.ts";

const SHOWN_FAULTS = 10;
const typeNames: Readonly<Record<string, string>> = {
  string: "text",
  boolean: "true or false",
  array: "a list",
  object: "a mapping",
  record: "a mapping",
};

/** Throws a `SetupError` that gives the line and field of each mistake. */
export function parseManifest(
  text: string,
  label: string,
  { isRemote }: { isRemote: boolean },
): { manifest: Manifest; document: ManifestDocument } {
  const document = new ManifestDocument(withoutBom(text).replace(/\r\n?/g, "\n"), label);
  const refuse = (faults: readonly FieldError[]): SetupError => {
    const lines = faults.slice(0, SHOWN_FAULTS).map(([path, complaint]) => document.describe(path, complaint));
    if (faults.length > lines.length) lines.push(`and ${faults.length - lines.length} more.`);
    return new SetupError(lines.join("\n"));
  };

  let data = document.toData();
  let checked = manifestSchema.safeParse(data);
  if (checked.error && readAsText(checked.error.issues, document))
    checked = manifestSchema.safeParse((data = document.toData()));
  if (checked.error) {
    document.checkCopying();
    throw refuse(checked.error.issues.map((issue) => [issue.path, complaintOf(issue, data)]));
  }

  const manifest = checked.data;
  if (manifest.tools.length + manifest.resources.length + manifest.prompts.length === 0)
    throw new SetupError(`${label} must have at least one tool, resource or prompt.`);
  const faults = [...findRepeats(manifest), ...(isRemote ? findLocalFiles(manifest) : [])];
  if (faults.length > 0) throw refuse(faults);
  return { manifest, document };
}

/** Where text is wanted, an unquoted `1.0` is taken as it was typed. Says whether there was any such value. */
function readAsText(issues: readonly z.core.$ZodIssue[], { yaml }: ManifestDocument): boolean {
  const scalars = issues
    .filter((issue) => issue.code === "invalid_type" && issue.expected === "string")
    .map(({ path }) => yaml.getIn(path, true))
    .filter((node) => isScalar(node))
    .filter(({ value }) => value !== null);
  for (const scalar of scalars) scalar.value = scalar.source;
  return scalars.length > 0;
}

function complaintOf(issue: z.core.$ZodIssue, data: unknown): string {
  const [parentPath, key] = [issue.path.slice(0, -1), issue.path.at(-1) as string];
  const parent = parentPath.reduce((value, step) => getOwn(value, step as string), data);
  const value = getOwn(parent, key);
  if (value === undefined || value === null) {
    const typed = value === undefined && isRecord(parent) ? closest(key, Object.keys(parent)) : undefined;
    return typed === undefined ? "is missing." : `is missing. Is "${typed}" a misspelling of it?`;
  }
  const got = `not ${preview(value)}.`;
  if (issue.code === "invalid_type") return `must be ${typeNames[issue.expected] ?? issue.expected}, ${got}`;
  if (issue.code === "invalid_value") return `must be ${issue.values.map((it) => preview(it)).join(" or ")}, ${got}`;
  return `${issue.message}; it is ${preview(value)}.`;
}

function findRepeats(manifest: Manifest): FieldError[] {
  return (["tools", "prompts", "secrets", "resources"] as const).flatMap((list) => {
    const [field, has] = list === "resources" ? ["uri", "has the URI"] : ["name", "is named"];
    const keys = manifest[list].map((item) => getOwn(item, field));
    const firsts = new Map(keys.map((key, index) => [key, index] as const).toReversed());
    return keys.flatMap((key, index): FieldError[] =>
      firsts.get(key) === index
        ? []
        : [[[list, index, field], `is a duplicate: ${list}[${firsts.get(key)}] ${has} ${preview(key)} too.`]],
    );
  });
}

/** A prompt's URI is not known until it is filled in, so that one is refused when it is read. */
function findLocalFiles({ tools, resources }: Manifest): FieldError[] {
  const complaint = "is a file's path, but a remote manifest cannot read local files. Give a whole https URL.";
  return [
    ...tools.map(({ action }, index) => [action, ["tools", index, "action"]] as const),
    ...resources.map(({ uri }, index) => [uri, ["resources", index, "uri"]] as const),
  ].flatMap(([location, path]): FieldError[] => (isWebUrl(location) ? [] : [[path, complaint]]));
}
