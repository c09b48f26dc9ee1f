import { isRecord, type JsonSchema } from "../core/json.ts";
import { fromPointer, valueAt } from "./path.ts";

/** Gives what a `$ref` points at; undefined if it dangles or is remote. Nothing is ever fetched. */
export type Resolve = (ref: string) => unknown;

/** The schemas in a document that have names of their own. The first to have a name keeps it. */
interface Names {
  readonly byAddress: ReadonlyMap<string, JsonSchema>;
  readonly byAnchor: ReadonlyMap<unknown, JsonSchema>;
}

/** Resolves the references within `root`. It is searched for names only once, and only if a reference needs one. */
export function resolverFor(root: JsonSchema): Resolve {
  let searched: Map<unknown, Names> | undefined;
  const namesIn = (resource: unknown): Names => {
    searched ??= new Map();
    if (!searched.has(resource)) searched.set(resource, findNames(resource));
    return searched.get(resource)!;
  };
  return (ref) => {
    const [address = "", encoded = ""] = ref.split("#", 2);
    const resource = address === "" ? root : resourceAt(namesIn(root), address);
    let fragment: string;
    try {
      fragment = decodeURIComponent(encoded);
    } catch {
      return undefined;
    }
    if (fragment === "" || fragment.startsWith("/")) return valueAt(resource, fromPointer(fragment));
    return namesIn(resource).byAnchor.get(fragment);
  };
}

/** Either the address or the id may be the relative one. */
function resourceAt({ byAddress }: Names, address: string): JsonSchema | undefined {
  if (byAddress.has(address)) return byAddress.get(address);
  for (const [own, resource] of byAddress)
    if (own.endsWith(`/${address}`) || address.endsWith(`/${own}`)) return resource;
  return undefined;
}

function findNames(root: unknown): Names {
  const [byAddress, byAnchor] = [new Map<string, JsonSchema>(), new Map<unknown, JsonSchema>()];
  const nodes = new Set<unknown>([root]);
  for (const node of nodes) {
    if (typeof node === "object" && node !== null) for (const child of Object.values(node)) nodes.add(child);
    if (!isRecord(node)) continue;
    const id = node["$id"] ?? node["id"];
    const address = typeof id === "string" ? id.replace(/#$/, "") : undefined;
    if (address !== undefined && !byAddress.has(address)) byAddress.set(address, node);
    for (const anchor of [node["$anchor"], node["$dynamicAnchor"], address?.startsWith("#") && address.slice(1)]) {
      if (!byAnchor.has(anchor)) byAnchor.set(anchor, node);
    }
  }
  return { byAddress, byAnchor };
}
