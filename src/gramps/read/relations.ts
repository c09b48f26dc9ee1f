import { asData, asEntries, asHandles, asText, handleOf, type Data } from "../data.ts";
import { bullets, joined } from "../wording.ts";
import type { Reader } from "./reader.ts";

/** What `other` is to `person`, by every line that Gramps finds within `depth` generations. */
export async function relations(reader: Reader, person: Data, other: Data, depth: number): Promise<string> {
  const handles = [person, other].map(handleOf);
  const [first, second] = await Promise.all(handles.map((handle) => reader.label("person", handle)));
  if (handles[0] === handles[1]) return `Both are ${first}.`;

  const path = `/relations/${handles.map(encodeURIComponent).join("/")}`;
  const [nearest, all] = await Promise.all([reader.api.get(path, { depth }), reader.api.get(`${path}/all`, { depth })]);
  const relation = asText(asData(nearest)["relationship_string"]);
  if (!relation) return `No relationship between ${first} and ${second} was found within ${depth} generations.`;

  const lines = asEntries(all).map(async ({ relationship_string: name, common_ancestors: shared }) => {
    const third = asHandles(shared).filter((handle) => !handles.includes(handle));
    const ancestors = await Promise.all(third.map((handle) => reader.label("person", handle)));
    if (ancestors.length === 0 && name === relation) return "";
    return joined(", through ", name, ancestors.join(" and "));
  });
  return joined("\n", `${second} is the ${relation} of ${first}.`, bullets((await Promise.all(lines)).filter(Boolean)));
}
