// The types that a tree has, including those that its users have added.
import { textsIn } from "../data.ts";
import { kindOf } from "../model/kinds.ts";
import { customNames, standardNames, toType, typeLists, typeName, type TypeList } from "../model/types.ts";
import { joined } from "../wording.ts";
import type { Reader } from "./reader.ts";

/** The kinds of record that hold the types of each class. */
const holdersOfTypes: Readonly<Record<string, string>> = {
  EventType: "event",
  EventRoleType: "person family",
  FamilyRelType: "family",
  ChildRefType: "family",
  NameType: "person",
  AttributeType: "person family event media",
  SrcAttributeType: "source citation",
  PlaceType: "place",
  NoteType: "note",
  RepositoryType: "repository",
  SourceMediaType: "source",
  UrlType: "person place repository",
};

/** Returns a tree's own types, as `/types/custom/` does. One that only hidden records use is hidden too. */
export async function customTypes(reader: Reader, lists: readonly TypeList[]): Promise<unknown> {
  const all = await reader.tree.customTypes();
  if (!reader.privacy) return all;
  const extended = lists.filter((list) => customNames(list, all).length > 0);
  const used = new Set<string>();
  for (const name of new Set(extended.flatMap((list) => holdersOfTypes[list.class]!.split(" ")))) {
    for (const text of textsIn(await reader.scan(kindOf(name)))) used.add(text);
  }
  return Object.fromEntries(
    extended.map((list) => [list.custom[0], customNames(list, all).filter((name) => used.has(name))]),
  );
}

/** Returns the name of a type to look for. One that the tree does not have is an error, since it would match nothing. */
export async function knownType(reader: Reader, list: TypeList, text: string): Promise<string> {
  return typeName(await toType(list, text, () => customTypes(reader, [list]), false));
}

/** All the lists of types, unless one is named. */
export async function types(reader: Reader, only?: string): Promise<string> {
  const lists = Object.entries(typeLists).filter(([name]) => !only || name === only);
  const custom = await customTypes(
    reader,
    lists.map(([, list]) => list),
  );
  const lines = lists.map(([name, list]) => {
    const own = customNames(list, custom).join(", ");
    return joined(". ", `${name}: ${standardNames(list).join(", ")}`, own && `This tree's own: ${own}`);
  });
  return lines.join("\n");
}
