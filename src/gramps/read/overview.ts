// Answers about the tree as a whole.
import type { Api } from "../api/api.ts";
import { asData, asHandle, asHandles, asText } from "../data.ts";
import { kinds } from "../model/kinds.ts";
import { customNames, standardNames, typeLists } from "../model/types.ts";
import { joined } from "../wording.ts";
import { listLinks } from "./describe.ts";
import type { Reader } from "./reader.ts";

export async function treeStats(reader: Reader): Promise<string> {
  const metadata = asData(await reader.api.get("/metadata/"));
  const part = (key: string, member: string): string => asText(asData(metadata[key])[member]) || "unknown";
  const home = asHandle(metadata["default_person"]);
  return joined(
    "\n",
    `Tree: ${part("database", "name")}`,
    `Records: ${kinds.map(({ plural }) => `${part("object_counts", plural)} ${plural}`).join(", ")}`,
    home && `Home person: ${await reader.label("person", home)}`,
    `Server: Gramps Web API ${part("gramps_webapi", "version")}, Gramps ${part("gramps", "version")}`,
  );
}

export async function bookmarks(reader: Reader): Promise<string> {
  const all = asData(await reader.api.get("/bookmarks/"));
  const links = kinds.flatMap(({ name, plural }) => asHandles(all[plural]).map((handle) => ({ kind: name, handle })));
  return links.length > 0 ? `Bookmarks:\n${await listLinks(reader, links, 200)}` : "No bookmarks.";
}

/** All the lists of types, unless one is named. */
export async function types(api: Api, only?: string): Promise<string> {
  const custom = await api.get("/types/custom/");
  const lists = Object.entries(typeLists).filter(([name]) => !only || name === only);
  const lines = lists.map(([name, list]) => {
    const own = customNames(list, custom).join(", ");
    return joined(". ", `${name}: ${standardNames(list).join(", ")}`, own && `This tree's own: ${own}`);
  });
  return lines.join("\n");
}
