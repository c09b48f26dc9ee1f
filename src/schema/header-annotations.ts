// With `x-mcp-header`, a schema has clients repeat an argument in an HTTP header. MCP restricts where it may stand.
import { isRecord, preview } from "../core/json.ts";
import { toPointer, type Path } from "./values.ts";

const KEYWORD = "x-mcp-header";
/** A header's name, as RFC 9110 has it. */
const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const TYPES: readonly unknown[] = ["string", "integer", "boolean"];
/** The keywords whose values are data, in which a key of that name is no annotation. */
const DATA_KEYWORDS = new Set(["default", "const", "enum", "examples", "example"]);
/** The keywords whose keys are names that the author chose. */
const MAP_KEYWORDS = new Set(["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"]);

interface HeaderFault {
  readonly path: Path;
  readonly problem: string;
}

/** Returns the annotations of an input schema for which a client has to leave the tool out of its list. */
export function findHeaderFaults(root: unknown): HeaderFault[] {
  const faults: HeaderFault[] = [];
  const names = new Set<string>();
  const seen = new Set<unknown>();
  const path: (string | number)[] = [];

  function problemOf({ [KEYWORD]: name, type }: Record<string, unknown>): string | undefined {
    const isProperty = path.length > 0 && path.every((step, index) => index % 2 === 1 || step === "properties");
    if (!isProperty) return "has to be on a property, and not inside a list, a union (such as a nullable) or a $ref";
    if (typeof name !== "string" || !TOKEN.test(name)) return `has to be a header's name, not ${preview(name)}`;
    if (!TYPES.includes(type)) return "has to be on a property whose type is string, integer or boolean";
    if (names.has(name.toLowerCase())) return `repeats the header ${preview(name)}`;
    names.add(name.toLowerCase());
    return undefined;
  }

  function visit(node: unknown, isMap: boolean): void {
    // A schema that is built in code can contain itself.
    if (typeof node !== "object" || node === null || seen.has(node)) return;
    const problem = !isMap && isRecord(node) && node[KEYWORD] !== undefined ? problemOf(node) : undefined;
    if (problem) faults.push({ path: [...path, KEYWORD], problem: `"${KEYWORD}" at #${toPointer(path)} ${problem}.` });
    seen.add(node);
    for (const [key, child] of Object.entries(node)) {
      if (!isMap && DATA_KEYWORDS.has(key)) continue;
      path.push(key);
      visit(child, !isMap && MAP_KEYWORDS.has(key));
      path.pop();
    }
    seen.delete(node);
  }

  visit(root, false);
  return faults;
}
